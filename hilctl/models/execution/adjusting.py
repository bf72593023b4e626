"""The kernels that take a point in the base frame into a run: as its goal, or as the place to go on from."""

import math

from hilctl.geometry.lie import (
    add,
    clip,
    compose,
    exp,
    inverse,
    quaternion_at,
    rotate,
    scale,
    store,
    subtract,
    turn_between,
    vector_at,
)
from hilctl.models.execution.offsets import aim_at, look_up_offset
from hilctl.models.execution.state import difference
from hilctl.models.metric import LEVER
from hilctl.runtime.compiled import Boxed, Record, kernel
from hilctl.trajectory import Array

_LOYALTY = 0.004  # m that a point far off in phase must be nearer, to win over one at the present phase
_NEARBY = 0.3  # s


@kernel
def _into_frame(run: Record, frame: Array, point: Array) -> None:
    """Write `point`, as the model sees it, into `run.ahead`."""
    for i in range(run.size):
        run.ahead[i] = point[i] if i < len(point) else 0.0
    if not run.joint_space:
        back = inverse(quaternion_at(frame, 3))
        store(run.ahead, 0, rotate(back, subtract(vector_at(point, 0), vector_at(frame, 0))))
        store(run.ahead, 3, compose(back, quaternion_at(run.ahead, 3)))


@kernel
def move_pivot(state: Boxed, point: Array, growth: float) -> None:
    """Aim the pivot, which is the goal or the centre, at `point`. What that leaves out is kept."""
    run = state[0]
    offset, given = run.plan.offset, min(len(point), run.axes)
    if given > 0:
        _into_frame(run, run.frame.seen, point)
        difference(run, run.pivot, run.ahead, offset)
    for i in range(given, run.axes):
        offset[i] = run.plan.aim[i]
    offset[run.axes] = run.plan.aim[run.axes] if math.isnan(growth) else growth
    aim_at(run)
    look_up_offset(run, run.phase)
    run.done = False


@kernel
def _take_off(run: Record, offset: Array) -> None:
    """Undo on `run.ahead` what `offset` does to a point of the table."""
    point, shrink = run.ahead, 1 / max(1 + offset[run.axes], 1e-3) - 1
    for i in range(run.size if run.joint_space else 3):
        point[i] += shrink * (point[i] - offset[i] - run.pivot[i]) - offset[i]
    if not run.joint_space:
        back, pivot = inverse(exp(vector_at(offset, 3))), vector_at(run.pivot, 0)
        if run.plan.rigid[0] < math.inf:
            store(point, 0, add(pivot, rotate(back, subtract(vector_at(point, 0), pivot))))
        q = compose(back, quaternion_at(point, 3))
        store(point, 3, compose(exp(scale(turn_between(quaternion_at(run.pivot, 3), q), shrink)), q))


@kernel
def nearest_phase(
    state: Boxed, table: Array, here: Array, offset: Array, around: float, window: float
) -> float:
    """The phase, within `window` of `around`, at which the path with this offset is nearest to `here`."""
    run = state[0]
    _into_frame(run, run.frame.pose, here)
    _take_off(run, offset)
    point, last = run.ahead, len(table) - 1
    step = run.duration / last
    lowest, highest = max(around - window, 0.0), min(around + window, run.stop)
    if run.periodic and highest - lowest > run.duration:
        lowest = max(lowest, around - run.duration / 2) if window < math.inf else 0.0
        highest = min(lowest + run.duration, highest)
    if not run.periodic:
        lowest, highest = min(lowest, run.duration), min(highest, run.duration)
    plain = run.size if run.joint_space else 3
    unit = LEVER * LEVER if run.joint_space else 1.0
    turning = 4 * LEVER * LEVER if len(here) > plain else 0.0  # a quaternion moves half the angle
    best, least = lowest, math.inf
    first = int(lowest / step)
    row = first % last if run.periodic else min(first, last - 1)
    for count in range(first if run.periodic else row, max(math.ceil(highest / step), first + 1)):
        if count >= last and not run.periodic:
            break
        side = 0.0
        for i in range(plain, run.size):
            side += point[i] * table[row, i]
        gap, along, chord = 0.0, 0.0, 1e-30
        for i in range(run.size):
            weight = unit if i < plain else turning
            to_point = (-point[i] if i >= plain and side < 0 else point[i]) - table[row, i]
            to_next = table[row + 1, i] - table[row, i]
            gap += weight * to_point * to_point
            along += weight * to_point * to_next
            chord += weight * to_next * to_next
        phase = clip((count + clip(along / chord, 0.0, 1.0)) * step, lowest, highest)
        u = phase / step - count
        cost = math.sqrt(max(gap - 2 * u * along + u * u * chord, 0.0))
        if window < math.inf:
            cost += _LOYALTY * abs(phase - around) / (abs(phase - around) + _NEARBY)
        if cost < least - 1e-8:
            best, least = phase, cost
        row = row + 1 if row + 1 < last else 0
    return best
