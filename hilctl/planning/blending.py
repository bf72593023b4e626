"""Plays a hot swap ahead of time, with the tick's own kernels at a coarser step."""

from hilctl.control.limits.bounds import Limit
from hilctl.control.limits.ik import advance
from hilctl.control.reference import reset_to
from hilctl.control.tracking import SWAP_TIME, TRACKING, follow
from hilctl.geometry.lie import norm, vector_at
from hilctl.models import Run
from hilctl.runtime.compiled import Boxed, boxed, kernel
from hilctl.trajectory import Array

BLEND_DISTANCE = 0.06  # m from the new path, beyond which the arm stops and approaches
STEP = 0.005  # s
WIDEST = 0.15  # m that a swap may swing off the new path


def blends(reference: Boxed, q: Array, dq: Array, run: Run, retimed: Array) -> bool:
    """Whether the arm can pass from its present motion into `run` without running into a limit."""
    return _rehearse(reference, boxed(TRACKING, drive=1), q, dq, run.copy().state, run.table, retimed)


@kernel
def _rehearse(
    box: Boxed, tracking: Boxed, q: Array, dq: Array, run: Boxed, table: Array, retimed: Array
) -> bool:
    reference = box[0]
    reset_to(reference, q, dq)
    for _ in range(round(3 * SWAP_TIME / STEP)):
        follow(tracking[0], reference, run[0], table, retimed, STEP)
        advance(reference, STEP)
        off = norm(vector_at(run[0].error, 0))
        if not off < WIDEST or (reference.limit >= Limit.JOINT_POSITION and off > 0.02):
            return False
    return True
