"""A thing that is grasped higher up hangs lower, so the tool must carry it and put it down higher too."""

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.control.compliance.attribution import LEAST_OFFSET
from hilctl.control.compliance.leading import fade_length
from hilctl.messages.control import GripEvent
from hilctl.models import tables
from hilctl.trajectory import Array


class Carry:
    """The path from a grasp to the next grip after its release.

    Attributes:
        rows: The rows of the path that it spans.
    """

    def __init__(self, phases: Array, poses: Array, grasp: GripEvent, release: GripEvent, end: float) -> None:
        self.grasp, self.release = grasp, release
        self.rows = rows = slice(*np.searchsorted(phases, [grasp.end, end]))
        self._axes = Rotation.from_quat(poses[rows, 3:7]).as_matrix()
        self._way = tables.arc_length(poses[rows, :3]) + 1e-3 * (phases[rows] - phases[rows][0])
        self._release = np.interp([release.start, release.end], phases[rows], self._way)
        self._room = self._way[-1] - self._release[1] if end < np.inf else np.inf

    def shifts(self, offset: Array, quat_xyzw: Array) -> Array:
        """What to add to the positions of `rows`, in m along the path's own frame.

        The grasp was made at `offset` from its target, along the target's axes, and `quat_xyzw` is that
        target's orientation in the base frame. Only the height counts: a grasp is moved sideways to meet
        the thing, and closing fingers centre it.
        """
        x, y, z, w = quat_xyzw
        up = np.array([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)])
        if abs(height := up @ offset) < LEAST_OFFSET:
            return np.zeros((len(self._way), 3))
        # It comes in as the grasp's own offset fades, so the thing keeps its height above the table.
        fade, (arrives, leaves) = fade_length(float(np.linalg.norm(offset))), self._release
        rising = self._way / max(min(fade, arrives), 1e-9)
        falling = (self._way - leaves) / max(min(fade, self._room), 1e-9)
        shares = tables.minimum_jerk(rising.clip(0, 1)) - tables.minimum_jerk(falling.clip(0, 1))
        return np.asarray(shares[:, None] * (self._axes @ (height * up)))


def carries(phases: Array, poses: Array, grips: list[GripEvent]) -> list[Carry]:
    """One for each thing that the path takes hold of and lets go again. `poses` has a row for each phase."""
    found, grasp = [], None
    for grip, following in zip(grips, [*grips[1:], None], strict=False):
        if grip.holds:
            grasp = grasp or grip
        elif grasp and not grip.grasp:
            found.append(Carry(phases, poses, grasp, grip, following.start if following else np.inf))
            grasp = None
    return found


def describe(grasp: GripEvent, shifts: Array) -> str:
    """What to tell the user of a release that has gone with its grasp."""
    size = 1000 * np.linalg.norm(shifts, axis=1).max()
    return f"the release moved by {size:.0f} mm with the height of the grasp at {grasp.start:.1f} s"
