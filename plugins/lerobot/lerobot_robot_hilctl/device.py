"""What the robot and the teleoperator share: a connection to the cell, and the names of its numbers."""

from functools import cached_property
from typing import Any

import hilctl

GRIPPER = "gripper.pos"
STEERED = "steered_in_the_cell"
"""A key of an action that only reports what the cell's own operator commands. It is never sent back."""


class CellDevice:
    """LeRobot asks for the features before it connects, so the cell is reached on first use."""

    config: Any
    is_connected = False
    is_calibrated = True

    @cached_property
    def cell(self) -> Any:
        return hilctl.connect(self.config.home)

    @cached_property
    def arm(self) -> Any:
        return self.cell.arm()

    @cached_property
    def joints(self) -> list[str]:
        return [f"joint_{i + 1}.pos" for i in range(len(self.arm.joints))]

    @property
    def action_features(self) -> dict[str, type]:
        """Joints in rad and the gripper's width in m, named as in `hilctl export`."""
        return dict.fromkeys(self.joints + [GRIPPER] * bool(self.arm.gripper_width), float)

    def named(self, q: list[float], width: float | None) -> dict[str, Any]:
        return dict(zip(self.action_features, [*q, width], strict=False))

    def calibrate(self) -> None:
        """The cell does its own."""

    def configure(self) -> None:
        """The cell file does that."""

    def disconnect(self) -> None:
        self.is_connected = False
        if cell := vars(self).pop("cell", None):
            cell.close()
