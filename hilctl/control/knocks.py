"""Whether a push has swept the open fingers into the thing that they were to take, or had let go.

A light thing slides with less force than the arm can feel beside a hand's, so this goes by geometry.
"""

import math
from collections import deque

from hilctl.messages import Quaternion, Triple
from hilctl.messages.arm import ArmState

REACH = 0.03  # m from a grip's place, along the fingers and across them, to which the thing may extend
PLAY = 0.001  # m
SPACING, REMEMBERED = 0.001, 200  # m between the places that are kept, and how many


class Knocks:
    """It outlasts a run, so that a run that resumes or takes over knows what happened before.

    Attributes:
        warnings: A sentence for each grip whose thing may have been moved.
    """

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._pushed: deque[tuple[Triple, float]] = deque(maxlen=REMEMBERED)
        self._released: _Thing | None = None
        self._place: tuple[Triple, Quaternion] = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0)

    def forget(self) -> None:
        self.warnings, self._released = [], None
        self._pushed.clear()

    def pushed(self, state: ArmState) -> None:
        """The tool is off its path, because of a touch."""
        if state.grasping or state.gripper is None:
            return
        if self._released and self._released.is_hit(state.position, state.gripper):
            self._warn("after", "release", self._released.phase)
            self._released = None
        if not self._pushed or math.dist(self._pushed[-1][0], state.position) > SPACING:
            self._pushed.append((state.position, state.gripper))

    def releasing(self, state: ArmState, phase: float) -> None:
        """The fingers begin to open, at their place."""
        self._released = _Thing(state.position, state.quat_xyzw, state.gripper or 0.0, phase)

    def closing(self, state: ArmState) -> None:
        """The fingers begin to close, at their place."""
        self._place = state.position, state.quat_xyzw

    def grasped(self, state: ArmState, phase: float) -> None:
        """The fingers have closed on something. Only now is its width known."""
        thing = _Thing(*self._place, state.gripper or 0.0, phase)
        if any(thing.is_hit(*each) for each in self._pushed):
            self._warn("before", "grasp", phase)
        self._pushed.clear()

    def _warn(self, when: str, grip: str, phase: float) -> None:
        warning = f"{when} the {grip} at {phase:.1f} s, a push took a finger into the object's place"
        self.warnings = [*self.warnings[-9:], f"{warning}, so the object may not be where it should"]


class _Thing:
    """What lies between the fingers of a tool at this pose. They travel along its y axis."""

    def __init__(self, position: Triple, quat_xyzw: Quaternion, width: float, phase: float) -> None:
        x, y, z, w = quat_xyzw
        self._position, self._width, self.phase = position, width, phase
        self._axes = (
            (1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)),
            (2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)),
            (2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)),
        )

    def is_hit(self, position: Triple, opening: float) -> bool:
        """Whether a finger is in it, with the tool at `position`; or both still drag it."""
        if math.dist(position, self._position) > 2 * REACH + opening:
            return False
        dx, dy, dz = (a - b for a, b in zip(position, self._position, strict=True))
        across, sideways, deeper = (x * dx + y * dy + z * dz for x, y, z in self._axes)
        gap = (opening - self._width) / 2
        if gap < PLAY:
            return math.hypot(across, sideways, deeper) > 2 * PLAY and deeper > -REACH
        return gap + PLAY < abs(sideways) < gap + self._width + REACH and abs(across) < REACH > -deeper
