"""How far a run is from the learned path: a chain of minimum-jerk quintics in the phase.

A new quintic starts from the present offset and its two derivatives, so acceleration stays
continuous whenever the goal, the centre or the amplitude changes.
"""

import math

from hilctl.geometry.lie import clip, dot, norm, scale, store, subtract, vector_at
from hilctl.models.execution.state import distance
from hilctl.runtime.compiled import Boxed, Record, kernel
from hilctl.trajectory import Array

# A goal that comes too late for these bounds is reached after the motion's usual end.
_LEAST_TIME = 0.4  # s; it also filters a tracked goal's noise
_SPEED = 0.5  # m/s
_ACCELERATION = 1.0  # m/s²
_STRIKE_ACCELERATION = 20.0
_LAST_CHANCE = 0.2  # s before the rigid stretch, from which a new goal cannot be met by then


@kernel
def _value(c: Array, x: float) -> float:
    return float(c[0] + x * (c[1] + x * (c[2] + x * (c[3] + x * (c[4] + x * c[5])))))


@kernel
def look_up_offset(run: Record, phase: float) -> None:
    """Write the offset at `phase` into `plan.offset`: m and rad in the task frame, or rad for each joint."""
    plan = run.plan
    x = clip(phase, plan.start, plan.end) - plan.start
    beyond = max(phase - plan.end, 0.0)
    swing = 0.0
    if abs(phase - run.duration) < plan.swing:  # zero at the goal, with a slope of one
        inside = 1 - (phase - run.duration) * (phase - run.duration) / (plan.swing * plan.swing)
        swing = (phase - run.duration) * inside * inside * inside
    for i in range(run.axes + 1):
        plan.offset[i] = _value(plan.quintic[i], x) + beyond * plan.end_slope[i] + swing * plan.strike[i]


@kernel
def replan(run: Record, phase: float) -> None:
    """Head from `phase` for the next via-point, or else for the aim."""
    plan, c = run.plan, run.plan.quintic
    x = clip(phase, plan.start, plan.end) - plan.start
    under_way = 1.0 if phase >= plan.start else 0.0
    to_via = plan.next_via < plan.vias
    plan.start = phase
    plan.end = max(plan.via_phase[plan.next_via] if to_via else plan.arrival, phase + 1e-6)
    h = plan.end - phase
    for i in range(run.axes + 1):
        p = _value(c[i], x)
        v = under_way * (
            c[i, 1] + x * (2 * c[i, 2] + x * (3 * c[i, 3] + x * (4 * c[i, 4] + x * 5 * c[i, 5])))
        )
        a = under_way * (2 * c[i, 2] + x * (6 * c[i, 3] + x * (12 * c[i, 4] + x * 20 * c[i, 5])))
        slope = plan.via_slope[plan.next_via, i] if to_via else 0.0
        gap = ((plan.via_offset[plan.next_via, i] if to_via else plan.aim[i]) - p) / h
        c[i, 0], c[i, 1], c[i, 2] = p, v, a / 2
        c[i, 3] = (10 * gap - 6 * v - 4 * slope - 1.5 * a * h) / (h * h)
        c[i, 4] = (-15 * gap + 8 * v + 7 * slope + 1.5 * a * h) / (h * h * h)
        c[i, 5] = (6 * gap - 3 * v - 3 * slope - 0.5 * a * h) / (h * h * h * h)
        plan.end_slope[i] = slope


@kernel
def pass_via_points(run: Record) -> None:
    """Head on from each via-point that the phase has reached."""
    plan = run.plan
    while plan.next_via < plan.vias and run.phase >= plan.end:
        plan.next_via += 1
        replan(run, plan.end)


@kernel
def _phase_needed(run: Record, length: float) -> float:
    """To take up an offset of this length. A quintic's peaks are 1.875 L/T and 5.77 L/T²."""
    if run.plan.swing > 0 and run.phase < run.duration:
        return float(math.sqrt(5.77 * length / _STRIKE_ACCELERATION) * run.speed)
    least = min(run.duration, 2.0) if run.periodic else _LEAST_TIME
    return max(least, 1.875 * length / _SPEED, math.sqrt(5.77 * length / _ACCELERATION))


@kernel
def aim_at(run: Record) -> None:
    """Take `plan.offset` as the new aim."""
    plan = run.plan
    turn = vector_at(plan.offset, 3)
    if not run.joint_space and norm(turn) > 1.0:
        # A goal that turns on past a half turn must not send the tool back the other way.
        other = scale(turn, 1 - 2 * math.pi / norm(turn))
        near, far = subtract(turn, vector_at(plan.aim, 3)), subtract(other, vector_at(plan.aim, 3))
        store(plan.offset, 3, other if dot(far, far) < dot(near, near) else turn)
    change = distance(run, plan.aim, plan.offset)
    if change < 1e-12 and plan.offset[run.axes] == plan.aim[run.axes]:
        return
    for i in range(run.axes + 1):
        plan.aim[i] = plan.offset[i]
        for n in range(plan.vias):
            if plan.rigid[0] <= plan.via_phase[n] <= plan.rigid[1]:
                plan.via_offset[n, i] = plan.aim[i]
    while (
        plan.next_via < plan.vias
        and plan.rigid[0] <= plan.via_phase[plan.next_via] < run.phase + _LAST_CHANCE
    ):
        plan.next_via += 1
    last_leg = plan.via_phase[plan.vias - 1] if plan.next_via < plan.vias else run.phase
    plan.arrival = max(plan.arrival, last_leg + _phase_needed(run, change))
    replan(run, run.phase)


@kernel
def lag(run: Record) -> float:
    """By how many metres the offset is short of the aim, where it should have reached that."""
    plan, total = run.plan, 0.0
    if plan.rigid[0] <= run.phase <= plan.rigid[1]:
        x = clip(run.phase, plan.start, plan.end) - plan.start
        for i in range(run.axes):
            total += run.weight[i] * (_value(plan.quintic[i], x) - plan.aim[i]) ** 2
    return math.sqrt(total)


@kernel
def catch_up(run: Record, seconds: float) -> None:
    """Let the offset go on toward the aim while the phase stands still."""
    plan = run.plan
    if plan.next_via == plan.vias or plan.rigid[0] <= plan.via_phase[plan.next_via] <= plan.rigid[1]:
        seconds = clip(plan.end - run.phase, 0.0, seconds)
        plan.start, plan.end = plan.start - seconds, plan.end - seconds
        if plan.next_via == plan.vias:
            plan.arrival = plan.end


@kernel
def _set_off(run: Record, unhurried: bool) -> None:
    """Head for the aim from rest at `plan.offset`."""
    plan = run.plan
    for i in range(run.axes + 1):
        for power in range(6):
            plan.quintic[i, power] = plan.offset[i] if power == 0 else 0.0
    plan.arrival = 0.0 if run.periodic else run.duration
    length = distance(run, plan.offset, plan.aim)
    if run.periodic or (unhurried and length > 1e-9):
        plan.arrival = max(plan.arrival, run.phase + _phase_needed(run, length))
    replan(run, run.phase)


@kernel
def depart(state: Boxed) -> None:
    """Begin a run. One from the very start keeps the model's duration, however far its goal has moved."""
    _set_off(state[0], state[0].phase > 0)


@kernel
def restart(state: Boxed, phase: float, offset: Array) -> None:
    """Put the run at `phase` and `offset`, and head for the same aim from there."""
    run = state[0]
    plan = run.plan
    run.phase, run.dt, run.done, run.near_for = phase, 0.0, False, 0.0
    run.origin = 0.0 if phase == 0 else -math.inf
    for i in range(run.axes + 1):
        plan.offset[i] = offset[i]
    plan.next_via = 0
    while phase > 0 and plan.next_via < plan.vias:  # give up those that are too close to reach
        length = distance(run, plan.offset, plan.via_offset[plan.next_via])
        if plan.via_phase[plan.next_via] > phase + (_phase_needed(run, length) if length > 1e-4 else 0.0):
            break
        plan.next_via += 1
    _set_off(run, phase > 0)


@kernel
def skip(state: Boxed, phase: float) -> None:
    """Put the run at `phase` of the path that it has planned, with no offset left to make up there."""
    run = state[0]
    run.phase, run.origin, run.dt, run.done, run.near_for = phase, phase, 0.0, False, 0.0
    pass_via_points(run)
    if lag(run) > 0:
        catch_up(run, math.inf)
