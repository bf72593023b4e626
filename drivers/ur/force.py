"""What `actual_TCP_force` is good for: an e-Series measures it, and a CB3 only estimates it."""

import math

from hilctl.arms.frames import transform
from hilctl.config import Tool
from hilctl.geometry.lie import add, cross, rotate
from hilctl.messages import Quaternion, Six

ESTIMATE_ERROR = 25.0
"""N that are allowed for the error of a CB3's estimate."""
ESTIMATE_FILTER = 0.03


class WristForce:
    """The wrist sensor's reading, taken about the tool point."""

    def __init__(self, tool: Tool) -> None:
        x, y, z = (-transform(tool.xyz, tool.rpy)[:3, :3].T @ tool.xyz).tolist()
        self._flange = (x, y, z)
        """In the tool's frame."""
        self.at_tool([0.0] * 6, (0.0, 0.0, 0.0, 1.0))  # compiles before the robot is enabled

    def at_tool(self, reading: list[float], tool_rotation: Quaternion) -> Six:
        """The robot gives the wrench about the flange, along the base's axes."""
        fx, fy, fz, mx, my, mz = reading
        force = (fx, fy, fz)
        return force + add((mx, my, mz), cross(rotate(tool_rotation, self._flange), force))


class EstimatedForce:
    """From the motors' currents. Yielding to its errors would move the arm, so it can only stop it."""

    def __init__(self, limit: float, period: float) -> None:
        self._limit, self._share = limit, period / (ESTIMATE_FILTER + period)
        self.restart()

    def restart(self) -> None:
        """A force that is there already may stay, so that the arm can be moved out of it."""
        self._force: float | None = None
        self._allowance = math.inf

    def excess(self, reading: list[float]) -> str | None:
        force = math.hypot(*reading[:3])
        if self._force is not None:
            force = self._force + (force - self._force) * self._share
        self._force = force
        self._allowance = min(self._allowance, max(self._limit, force) + ESTIMATE_ERROR)
        if force <= self._allowance:
            return None
        return (
            f"the robot estimates {force:.0f} N on the tool, and limits.force is {self._limit:g} N; "
            "if nothing touches the arm, check the payload, and keep away from singular postures"
        )
