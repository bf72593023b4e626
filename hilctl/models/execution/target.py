"""Where a model is at a phase: its table, then the amplitude, the offset, the objects, the frame, the detour.

A table has one row for each even step of the phase, from 0 to the duration: the coordinates, then
their derivatives, then each object's share and its derivative. A lookup is a cubic Hermite between two
rows, whatever the table's length.
"""

import math

from hilctl.geometry.lie import (
    Vector,
    add,
    clip,
    compose,
    exp,
    inverse,
    log,
    normalised,
    quaternion_at,
    rotate,
    scale,
    store,
    subtract,
    turn_between,
    vector_at,
)
from hilctl.models.execution.offsets import look_up_offset
from hilctl.runtime.compiled import Record, kernel
from hilctl.trajectory import Array


@kernel
def _look_up(run: Record, table: Array, phase: float, out: Array) -> None:
    last = len(table) - 1
    step = run.duration / last
    place = phase / run.duration
    place = (place - math.floor(place) if run.periodic else clip(place, 0.0, 1.0)) * last
    row = max(0, min(int(place), last - 1))
    u = place - row
    share = u * u * (3 - 2 * u)
    leaving, arriving = step * u * (1 - u) * (1 - u), step * u * u * (u - 1)
    size = run.size
    for i in range(size):
        start = table[row, i]
        bulge = leaving * table[row, size + i] + arriving * table[row + 1, size + i]
        out[i] = start + share * (table[row + 1, i] - start) + bulge
    for k in range(run.objects):
        i = 2 * (size + k)
        bulge = leaving * table[row, i + 1] + arriving * table[row + 1, i + 1]
        run.object[k].share = table[row, i] + share * (table[row + 1, i] - table[row, i]) + bulge


@kernel
def _carry(run: Record, position: Vector) -> tuple[Vector, Vector]:
    """Where the objects' motion since the start takes a point of the path, and how it turns it."""
    carried, turn = position, (0.0, 0.0, 0.0)
    for k in range(run.objects):
        each = run.object[k]
        if each.share != 0 and each.frame.moving:
            q = compose(quaternion_at(each.frame.pose, 3), inverse(quaternion_at(each.tabled, 3)))
            moved = add(
                vector_at(each.frame.pose, 0), rotate(q, subtract(position, vector_at(each.tabled, 0)))
            )
            carried = add(carried, scale(subtract(moved, position), each.share))
            turn = add(turn, scale(log(q), each.share))
    return carried, turn


@kernel
def locate(run: Record, table: Array, phase: float, out: Array) -> None:
    """The target's coordinates at `phase`."""
    _look_up(run, table, phase, out)
    look_up_offset(run, phase)
    offset = run.plan.offset
    growth = offset[run.axes]
    for i in range(run.size if run.joint_space else 3):
        out[i] += growth * (out[i] - run.pivot[i]) + offset[i]
    if run.joint_space:
        return
    q = normalised(quaternion_at(out, 3))
    if growth != 0:
        q = compose(exp(scale(turn_between(quaternion_at(run.pivot, 3), q), growth)), q)
    frame, position, turn = run.frame.pose, vector_at(out, 0), exp(vector_at(offset, 3))
    if run.plan.rigid[0] < math.inf:  # the path turns about the goal
        goal = add(vector_at(run.pivot, 0), vector_at(offset, 0))
        position = add(goal, rotate(turn, subtract(position, goal)))
    if run.objects:
        position, carried = _carry(run, position)
        turn = compose(exp(carried), turn)
    position = add(vector_at(frame, 0), rotate(quaternion_at(frame, 3), position))
    store(out, 0, add(position, vector_at(run.obstacles.detour, 0)))
    store(out, 3, compose(quaternion_at(frame, 3), compose(turn, q)))
