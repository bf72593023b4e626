"""The cell's arm and cameras. Actions go through a stream, so every limit of the cell holds."""

import math
import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from lerobot.robots import Robot, RobotConfig

from hilctl.errors import FaultError, RefusedError

from .device import GRIPPER, STEERED, CellDevice

PAUSE = 600.0
"""Seconds for which the arm holds its last target, while LeRobot saves an episode or loads a policy."""


@RobotConfig.register_subclass("hilctl")
@dataclass(kw_only=True)
class HilctlConfig(RobotConfig):
    home: str | None = None
    """The cell's folder; by default `HILCTL_HOME`."""


class Hilctl(CellDevice, Robot):
    config_class = HilctlConfig
    name = "hilctl"

    def __init__(self, config: HilctlConfig) -> None:
        super().__init__(config)
        self.config = config
        self._stream: Any = None

    @cached_property
    def cameras(self) -> dict[str, Any]:
        return self.cell.config().cameras

    @property
    def observation_features(self) -> dict[str, Any]:
        return self.action_features | {name: (c.height, c.width, 3) for name, c in self.cameras.items()}

    def connect(self, calibrate: bool = True) -> None:
        self.get_observation()
        self._interruptions = self.cell.status().interruptions
        self.is_connected = True

    def get_observation(self) -> dict[str, Any]:
        pictures = {name: self.cell.picture(name) for name in self.cameras}
        status = self.cell.status()
        if status.fault:
            raise FaultError(f"the arm has a fault: {status.fault}. Run `hilctl recover` first")
        return self.named(status.q, status.gripper) | pictures

    def send_action(self, action: dict[str, Any]) -> dict[str, Any]:
        """Raises once the arm has been stopped. The first action must lie near the arm."""
        if action.get(STEERED):
            return action
        q, width = [float(action[name]) for name in self.joints], None
        if self.arm.gripper_width and math.isfinite(width := float(action[GRIPPER])):
            width = min(max(width, 0.0), self.arm.gripper_width)  # a policy overshoots a little
        if self._stream is None:
            if self.cell.status().interruptions != self._interruptions:
                raise RefusedError("the arm was stopped or taken over since LeRobot connected; start again")
            self._stream = self.cell.stream(timeout=PAUSE)
        self._stream.send(joints=q, gripper=width)
        return self.named(q, width)

    def disconnect(self) -> None:
        """The arm reaches its last target and holds. After an error or Ctrl-C, it brakes at once."""
        stream, self._stream = self._stream, None
        try:
            if stream:
                stream.__exit__(*sys.exc_info())
        finally:
            super().disconnect()
