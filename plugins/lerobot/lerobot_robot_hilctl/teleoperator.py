"""The cell's own teleoperation. Control follows the hand itself, and LeRobot records the commands."""

from dataclasses import dataclass
from typing import Any

from lerobot.teleoperators import Teleoperator, TeleoperatorConfig

from hilctl.errors import NoAnswerError, RefusedError

from .device import STEERED, CellDevice


@TeleoperatorConfig.register_subclass("hilctl")
@dataclass(kw_only=True)
class HilctlTeleoperatorConfig(TeleoperatorConfig):
    home: str | None = None
    """The cell's folder; by default `HILCTL_HOME`."""
    body: str | None = None
    """By default, the first whose grip is pressed."""


class HilctlTeleoperator(CellDevice, Teleoperator):
    config_class = HilctlTeleoperatorConfig
    name = "hilctl"

    def __init__(self, config: HilctlTeleoperatorConfig) -> None:
        super().__init__(config)
        self.config = config

    @property
    def feedback_features(self) -> dict[str, type]:
        return {}

    def connect(self, calibrate: bool = True) -> None:
        self.cell.teleop(self.config.body)
        self._setpoints = self.cell.link.latest("setpoint")
        self.is_connected = True

    def get_action(self) -> dict[str, Any]:
        if (status := self.cell.status()).mode != "teleop":
            raise RefusedError(f"teleoperation has ended: the arm is in {status.mode} mode")
        if (setpoint := self._setpoints.take(1.0)) is None:
            raise NoAnswerError("control has sent no setpoint for a second")
        width = status.gripper if setpoint.grip_width is None else setpoint.grip_width
        return self.named(setpoint.q, width) | {STEERED: True}

    def send_feedback(self, feedback: dict[str, Any]) -> None:
        """The cell tells the hand itself."""

    def disconnect(self) -> None:
        try:
            if self.is_connected and self.cell.status().mode == "teleop":
                self.cell.stop()
        finally:
            super().disconnect()
