"""A thing that is grasped higher up hangs lower, so the tool must carry it and put it down higher too."""

import math

import numpy as np
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from hilctl.control.compliance.attribution import LEAST_OFFSET
from hilctl.control.compliance.leading import fade_length
from hilctl.messages.control import GripEvent
from hilctl.models import tables
from hilctl.trajectory import Array


class Carry:
    """The path round a grasp and its release: from the grip before, at `start`, to the next, at `end`."""

    def __init__(
        self,
        phases: Array,
        poses: Array,
        periodic: bool,
        grips: tuple[GripEvent, GripEvent],
        start: float,
        end: float,
    ) -> None:
        (self.grasp, self.release), self._count, self._periodic = grips, len(phases), periodic
        rows = np.arange(len(phases))
        if periodic:  # it may run on into the next cycle
            phases = np.add.outer(phases[-1] * np.arange(-1, 3), phases[:-1]).ravel()
            rows = np.tile(rows[:-1], 4)
        within = slice(*np.searchsorted(phases, [start, end]))
        self._rows, phases = rows[within], phases[within]
        self._axes = Rotation.from_quat(poses[self._rows, 3:7]).as_matrix()
        self._way = tables.arc_length(poses[self._rows, :3]) + 1e-3 * (phases - phases[0])
        self._marks = np.interp(
            [edge for grip in grips for edge in (grip.start, grip.end)], phases, self._way
        )
        self._rooms = (
            self._marks[0] if start > -math.inf else math.inf,
            self._way[-1] - self._marks[3] if end < math.inf else math.inf,
        )

    def shifts(self, offset: Array, quat_xyzw: Array, with_grasp: bool = False) -> Array:
        """What to add to each position of the path, in m along the path's own frame.

        The grasp was made at `offset` from its target, along the target's axes, and `quat_xyzw` is that
        target's orientation in the base frame. Only the height counts: a grasp is moved sideways to meet
        the thing, and closing fingers centre it. `with_grasp` moves the grasp by that height too.
        """
        x, y, z, w = quat_xyzw
        up = np.array([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)])
        shifts = np.zeros((self._count, 3))
        if abs(height := up @ offset) < LEAST_OFFSET:
            return shifts
        fade, (closes, lifts, arrives, leaves) = fade_length(float(np.linalg.norm(offset))), self._marks
        if with_grasp:
            rising = 1 + (self._way - closes) / max(min(fade, self._rooms[0]), 1e-9)
        else:  # it comes in as the grasp's own offset fades, so the thing keeps its height above the table
            rising = (self._way - lifts) / max(min(fade, arrives - lifts), 1e-9)
        falling = (self._way - leaves) / max(min(fade, self._rooms[1]), 1e-9)
        shares = tables.minimum_jerk(rising.clip(0, 1)) - tables.minimum_jerk(falling.clip(0, 1))
        np.add.at(shifts, self._rows, shares[:, None] * (self._axes @ (height * up)))
        shifts[-1] = shifts[0 if self._periodic else -1]
        return shifts


def carries(phases: Array, poses: Array, grips: list[GripEvent], periodic: bool = False) -> list[Carry]:
    """One for each thing that the path takes hold of and lets go again. `poses` has a row for each phase."""
    found, period, first = [], float(phases[-1]), None
    cycles = [-period, 0.0, period, 2 * period] if periodic else [0.0]
    grips = [replace(grip, start=grip.start + by, end=grip.end + by) for by in cycles for grip in grips]
    for n, grip in enumerate(grips):
        if grip.holds:
            first = n if first is None else first
        elif first is not None and not grip.grasp:
            if 0 <= grips[first].start < period:
                start = grips[first - 1].end if first else -math.inf
                end = grips[n + 1].start if n + 1 < len(grips) else math.inf
                found.append(Carry(phases, poses, periodic, (grips[first], grip), start, end))
            first = None
    return found


def describe(grasp: GripEvent, shifts: Array) -> str:
    """What to tell the user of a release that has gone with its grasp."""
    size = 1000 * np.linalg.norm(shifts, axis=1).max()
    return f"the release moved by {size:.0f} mm with the height of the grasp at {grasp.start:.1f} s"
