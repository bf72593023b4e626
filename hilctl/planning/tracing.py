"""Walks the reference along a path with the tick's own IK and limits, but with no regard for time."""

import math
from typing import NamedTuple

import numpy as np

from hilctl.arms.arm import Arm
from hilctl.config import Limits
from hilctl.control.limits.bounds import CLOSING_RATE, Limit
from hilctl.control.limits.ik import advance, solve_ik
from hilctl.control.reference import REFERENCE, reset_to, set_reference
from hilctl.geometry.lie import clip, norm, quaternion_at, scale, store, subtract, turn_between, vector_at
from hilctl.geometry.linalg import copy, inner
from hilctl.models.metric import LEVER
from hilctl.runtime.compiled import Boxed, Record, boxed, kernel
from hilctl.trajectory import Array

TOLERANCE = 0.0015  # m, or rad of a joint, by which a limit may keep the arm off the path
STEP = 1 / CLOSING_RATE  # s: the longest step that cannot overshoot a limit
STRIDE = 0.02  # m in one step
MOST_STEPS = 600  # steps to reach one sample
SELF_MOTION = 3.0  # rad that the joints may spend on their own comfort, for each metre of path


class Trace(NamedTuple):
    joints: Array
    """For each sample that was reached."""
    complete: bool
    limit: int
    """What stood in the way, if it is not complete."""


class Tracer:
    """Follows a path with control's own IK and limits, to find the joint angles or what is in the way.

    Poses are rows of a position, m, and `quat_xyzw`, in the base frame.
    """

    def __init__(self, arm: Arm, limits: Limits) -> None:
        self.box = boxed(REFERENCE)
        set_reference(self.box[0], arm, limits)
        self._joints = len(arm.joints)

    def poses(self, start: Array, path: Array, guide: Array | None = None, comfort: float = 1.0) -> Trace:
        """Follow tool poses from the joints `start`.

        A spare joint follows `guide`, which has a row for each pose, or else keeps clear of limits.
        """
        return self._trace(
            start, path, False, np.empty((0, self._joints)) if guide is None else guide, comfort
        )

    def joints(self, path: Array) -> Trace:
        return self._trace(path[0], path, True, path, 0.0)

    def _trace(self, start: Array, path: Array, joint_space: bool, guide: Array, comfort: float) -> Trace:
        start, path, guide = (np.require(a, float, ["C", "W"]) for a in (start, path, guide))
        joints = np.empty((len(path), self._joints))
        reached = _trace(self.box, start, path, joint_space, guide, float(comfort), joints)
        return Trace(joints[:reached], reached == len(path), int(self.box[0]["limit"]))


@kernel
def _trace(
    box: Boxed, start: Array, path: Array, joint_space: bool, guide: Array, comfort: float, joints: Array
) -> int:
    reference = box[0]
    size = reference.chain.joints
    for i in range(size):
        reference.wanted[i] = reference.dexterity[i] = 0.0
    reset_to(reference, start, reference.wanted)
    reference.cartesian = not joint_space
    for row in range(len(path)):
        error = _aim(reference, path[row], joint_space)
        if row > 0 and not joint_space:
            _plan_self_motion(reference, guide, row, error * SELF_MOTION, comfort)
        for _ in range(MOST_STEPS):
            if not joint_space:
                solve_ik(reference, 1e-7)
            for i in range(size):
                reference.dq[i] = reference.posture[i] = 0.0
            store(reference.twist, 0, (0.0,) * 6)
            advance(reference, STEP)
            before, error = error, _aim(reference, path[row], joint_space)
            if error < 2e-6 or (reference.limit >= Limit.JOINT_POSITION and error > 0.998 * before):
                break
        if not error < TOLERANCE:
            return row
        copy(reference.q, joints[row], size)
    return len(path)


@kernel
def _aim(reference: Record, target: Array, joint_space: bool) -> float:
    """Ask for one stride toward `target`. Returns how far off it is."""
    if joint_space:
        for i in range(reference.chain.joints):
            reference.wanted[i] = (target[i] - reference.q[i]) / STEP
        return math.sqrt(inner(reference.wanted, reference.wanted, reference.chain.joints)) * STEP
    tool = reference.chain.tool
    shift = subtract(vector_at(target, 0), vector_at(tool, 0))
    turn = turn_between(quaternion_at(tool, 3), quaternion_at(target, 3))
    error = math.hypot(norm(shift), LEVER * norm(turn))
    rate = min(1.0, STRIDE / (error + 1e-12)) / STEP
    store(reference.command, 0, scale(shift, rate) + scale(turn, rate))
    return error


@kernel
def _plan_self_motion(reference: Record, guide: Array, row: int, budget: float, comfort: float) -> None:
    limits = reference.limits
    for i in range(reference.chain.joints):
        q = reference.q[i]
        if len(guide):
            change = guide[row, i] - guide[row - 1, i] + clip(0.1 * (guide[row - 1, i] - q), -budget, budget)
        else:
            below, above = max(q - limits.lower[i], 0.0), max(limits.upper[i] - q, 0.0)
            push = 0.3 / (below + 0.2) ** 2 - 0.3 / (above + 0.2) ** 2 + 0.1 * reference.dexterity[i]
            change = min(budget, 0.03) * comfort * clip(push, -3.0, 3.0)
        reference.posture[i] = change / STEP
