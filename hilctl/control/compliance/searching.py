"""Insertion: a part that is blocked short of its end feels for the opening, as a person does.

It lifts off, leans, and comes down behind where the opening can be, so that its low edge dips in. It slides
ahead until the opening's rim has caught and centred it. It straightens up against that rim, and goes in.
"""

import math
from enum import IntEnum

from hilctl.control.compliance.offset import (
    ACROSS,
    ALONG,
    RETURN_RATE,
    TURNING,
    across,
    beyond_error,
    comply,
    explain,
    within,
)
from hilctl.control.compliance.signals import MOMENT
from hilctl.geometry.lie import (
    Vector,
    add,
    capped,
    clip,
    cross,
    dot,
    exp,
    norm,
    quaternion_at,
    rotate,
    scale,
    store,
    subtract,
    vector_at,
)
from hilctl.runtime.compiled import Record, kernel, layout

ATTEMPTS = 3  # each leans another way
SPEED = 0.015  # m/s along the axis: a rigid part in a gripper then hits with under 25 N
ARRIVED = 0.002  # m short of the end, which count as in
LIFT, BACK_OFF = 0.002, 0.01  # m
LEAD = 0.003  # m that the path may be ahead of a part that straightens up
CLOSING_RATE = 15.0  # 1/s at which the part makes up for that
MARGIN = 0.001  # m beyond the radius
OVERHANG = 0.06  # m that the part may reach beyond the tool point, and so swing back as it leans
HEADWAY = 0.0003  # m, the least that counts as getting on
STRONGEST = 12.0  # N along the axis
LEAN = 0.13  # rad: the rim must be steep enough under the part to centre it against friction
TURNING_RATE = 0.5  # rad/s
PRESS, PUSH = 7.0, 7.0  # N down and ahead, while it feels
TOUCH = 4.0  # N, under which it comes down at a set speed
SLIDING_SPEED = 0.013  # m/s
FIRST_DAMPING, LEAST_DAMPING = 700.0, 300.0  # N·s/m sideways
CAUGHT = 0.1  # s without headway, after which the rim has caught the part
STICKING = 0.4  # s of that, if it has not dipped in: friction may hold it for a moment
BOTTOMED = 0.2  # s without headway, near its end
FARTHEST_TURN = 0.05  # rad by which the opening may turn the part


class Step(IntEnum):
    ADVANCE = 0
    LEAN = 1
    SLIDE = 2
    STRAIGHTEN = 3
    BACK_OFF = 4
    FAILED = 5


SEARCHING = layout(
    step=int,
    attempts=int,
    inside=bool,
    surface=float,  # the measured offset along the axis, where the part was blocked
    stopped_at=3,  # all of that offset
    free=bool,  # it has moved sideways since, so it is in no opening
    zero=3,  # the force that was read while it was lifted off
    landed=bool,
    best=float,  # the farthest that this step has come, in m,
    stalled=float,  # and the seconds since then
)


@kernel
def search(searching: Record, offset: Record, t: Record) -> None:
    """The task's axis is the direction of insertion."""
    axis, estimate = vector_at(t.task.axis, 0), t.estimate
    force = subtract(vector_at(estimate.external, 0), vector_at(searching.zero, 0))
    felt, sideways = -dot(force, axis), across(force, axis)
    going = not (t.task.paused or t.yielding.level > 0)
    searching.stalled += t.dt * going
    if searching.step == Step.ADVANCE:
        _advance(searching, offset, t, felt, sideways)
    else:
        offset.pace, offset.busy, offset.felt = 0.0, True, True
        if searching.step == Step.SLIDE or searching.step == Step.STRAIGHTEN:
            _feel(searching, offset, t, felt, sideways, going)
        elif going:
            _move_clear(searching, offset, t, felt, sideways)
        else:
            store(offset.wanted, 0, (0.0,) * 6)
    explain(estimate, 0, scale(axis, -clip(felt, 0.0, STRONGEST)))


@kernel
def _advance(searching: Record, offset: Record, t: Record, felt: float, sideways: Vector) -> None:
    """Go on along the path, more slowly the more it resists, and let the opening lead the part."""
    axis, p, dt, position = vector_at(t.task.axis, 0), t.parameters, t.dt, vector_at(offset.position, 0)
    depth = dot(vector_at(offset.measured, 0), axis)
    short, ease = t.task.remaining - depth, clip((STRONGEST - felt) / (0.75 * STRONGEST), 0.0, 1.0)
    onward = max(dot(vector_at(offset.path_velocity, 0), axis), 0.0)
    closing = -(CLOSING_RATE if searching.inside else RETURN_RATE) * depth
    speed = clip(closing, -onward / 2, SPEED * ease - onward * searching.inside)
    speed += dot(comply(offset, ALONG, p, scale(axis, min(STRONGEST - felt, 0.0)), 0.0, dt), axis)
    if short > ARRIVED:
        offset.pace, offset.busy = ease, True
    else:  # it may have come to the bottom, so the path ends without it
        speed -= (1 - ease) * onward
        offset.busy |= searching.inside and short > HEADWAY and searching.stalled < BOTTOMED
    offset.felt |= searching.inside or felt > 3.0
    led = comply(offset, ACROSS, p, beyond_error(sideways), 0.0, dt)
    led = within(led, across(position, axis), t.task.search + MARGIN)
    store(offset.wanted, 0, add(led, scale(axis, speed)))
    turning = comply(offset, TURNING, p, beyond_error(vector_at(t.estimate.external, MOMENT)), 0.0, dt)
    turn = vector_at(offset.position, MOMENT)
    store(offset.wanted, MOMENT, within(scale(turning, 1 / p.lever), turn, FARTHEST_TURN))

    _note_headway(searching, -short)
    if short <= ARRIVED:
        return
    if felt < STRONGEST / 2:
        searching.stalled = 0.0
    if searching.stalled > (1.5 if searching.inside else 0.1):
        searching.surface, searching.free = depth, False
        store(searching.stopped_at, 0, vector_at(offset.measured, 0))
        searching.attempts += searching.inside  # what it got past may have been a hand, and no rim
        _begin(searching, Step.LEAN.value if searching.attempts < ATTEMPTS else Step.BACK_OFF.value)


@kernel
def _move_clear(searching: Record, offset: Record, t: Record, felt: float, sideways: Vector) -> None:
    """Lift off, and only then move sideways and turn: to lean, or back to the path."""
    axis, leaning = vector_at(t.task.axis, 0), searching.step == Step.LEAN
    ahead, position = _ahead(searching, t), vector_at(offset.position, 0)
    low = dot(vector_at(offset.measured, 0), axis) - searching.surface + (LIFT if leaning else BACK_OFF)
    aside = subtract(scale(ahead, -(t.task.search + MARGIN) * leaning), across(position, axis))
    turn = subtract(scale(cross(ahead, axis), LEAN * leaning), vector_at(offset.position, MOMENT))
    clear = 1.0 * (low < (LIFT / 2 if leaning else BACK_OFF / 2))
    sliding, turning = capped(scale(aside, 12 * clear), 0.03), capped(scale(turn, 12 * clear), TURNING_RATE)
    if not searching.free:  # to lean in an opening would be to lever on it, so it first tries to move aside
        moved = across(subtract(vector_at(offset.measured, 0), vector_at(searching.stopped_at, 0)), axis)
        searching.free = leaning and norm(moved) > MARGIN and norm(sideways) < TOUCH
        trying = t.parameters.feeling_speed * clear * leaning * max(1 - norm(sideways) / TOUCH, 0.0)
        relief = comply(offset, ACROSS, t.parameters, beyond_error(sideways), 0.0, t.dt)
        sliding, turning = subtract(relief, scale(ahead, trying)), (0.0, 0.0, 0.0)
    store(offset.wanted, 0, add(scale(axis, clip(-25 * low, -0.06, 0.0)), sliding))
    store(offset.wanted, MOMENT, turning)
    if leaning and clear and searching.free and abs(felt) < 4 and norm(sideways) < 4:
        error = add(scale(axis, -felt), sideways)
        store(searching.zero, 0, add(vector_at(searching.zero, 0), scale(error, t.dt / 0.1)))
    there = norm(aside) < MARGIN and norm(turn) < 0.025 if searching.free else not leaning
    patience = 0.8 if leaning and not searching.free else 3.0  # s
    if clear and there and low < MARGIN:
        searching.landed = searching.inside = False
        _begin(searching, Step.SLIDE.value if leaning else Step.FAILED.value)
    elif searching.stalled > patience or (leaning and norm(sideways) > 9.0):  # something holds the part
        _begin(searching, Step.BACK_OFF.value if leaning else Step.FAILED.value)


@kernel
def _feel(searching: Record, offset: Record, t: Record, felt: float, sideways: Vector, going: bool) -> None:
    """Press lightly down and ahead, and go wherever that leads."""
    axis, p, dt = vector_at(t.task.axis, 0), t.parameters, t.dt
    ahead, measured, turn = (
        _ahead(searching, t),
        vector_at(offset.measured, 0),
        vector_at(offset.position, MOMENT),
    )
    depth, sliding, upright = dot(measured, axis), searching.step == Step.SLIDE, norm(turn) < 0.004
    if not searching.landed:  # a part in a gripper gives sideways, so it need not set off warily
        searching.landed, offset.mobility[ACROSS, 0] = (
            felt > PRESS / 2,
            math.log(max(p.firm_damping / FIRST_DAMPING, 1.0)),
        )
    down = dot(comply(offset, ALONG, p, scale(axis, PRESS - felt), 0.0, dt), axis)
    down = min(max(down, SPEED * (1 - felt / TOUCH)) if felt < TOUCH else down, SPEED * going)
    down = min(down, 20 * (t.task.remaining - depth))

    push = scale(ahead, PUSH * (searching.landed and going and not upright))
    led = capped(comply(offset, ACROSS, p, add(sideways, push), LEAST_DAMPING, dt), SLIDING_SPEED)
    aside, farthest = (
        across(vector_at(offset.position, 0), axis),
        t.task.search + MARGIN + OVERHANG * norm(turn),
    )
    beyond = max(norm(across(measured, axis)) - farthest, 0.0)
    led = subtract(led, scale(aside, min(40 * beyond, 2 * SLIDING_SPEED) / (norm(aside) + 1e-9)))
    # The path goes on as the part sinks in, so as not to have all that way still to go once it is upright.
    offset.pace = clip((depth + LEAD) / MARGIN, 0.0, 1.0) * going * (not sliding)
    onward = dot(vector_at(offset.path_velocity, 0), axis)
    searching.surface -= onward * dt
    store(offset.wanted, 0, add(led, scale(axis, down - onward)))
    eased = clip((STRONGEST - norm(sideways)) / 4, 0.0, 1.0) * going * (not sliding)
    store(offset.wanted, MOMENT, capped(scale(turn, -20.0), TURNING_RATE * eased))
    explain(t.estimate, 0, scale(ahead, clip(dot(sideways, ahead), -PUSH, 0.0)))

    sunk = depth - searching.surface
    if sliding:
        _note_headway(searching, dot(measured, ahead) if searching.landed else depth - 1.0)
        if searching.stalled > (CAUGHT if sunk > 0 else STICKING) or sunk > 2 * ARRIVED:
            _begin(searching, Step.STRAIGHTEN.value)
        return
    _note_headway(searching, sunk - norm(turn))
    if upright and felt < STRONGEST / 2 and (sunk > ARRIVED or t.task.remaining - depth < ARRIVED / 2):
        searching.inside = True
        _begin(searching, Step.ADVANCE.value)
    elif searching.stalled > (0.4 if upright else 1.5):
        searching.attempts += 1
        _begin(searching, Step.LEAN.value if searching.attempts < ATTEMPTS else Step.BACK_OFF.value)


@kernel
def _ahead(searching: Record, t: Record) -> Vector:
    """The way that the part leans in this attempt."""
    axis, R = vector_at(t.task.axis, 0), quaternion_at(t.reference.chain.tool, 3)
    first = across(rotate(R, (1.0, 0.0, 0.0)), axis)
    first = first if norm(first) > 0.35 else across(rotate(R, (0.0, 0.0, 1.0)), axis)
    return rotate(
        exp(scale(axis, 2 * math.pi * searching.attempts / ATTEMPTS)), scale(first, 1 / norm(first))
    )


@kernel
def _note_headway(searching: Record, progress: float) -> None:
    if progress > searching.best + HEADWAY or searching.best == 0:
        searching.best, searching.stalled = progress, 0.0


@kernel
def _begin(searching: Record, step: int) -> None:
    searching.step, searching.best, searching.stalled = step, 0.0, 0.0


@kernel
def forget(searching: Record) -> None:
    _begin(searching, Step.ADVANCE.value)
    searching.attempts, searching.inside = 0, False
    store(searching.zero, 0, (0.0, 0.0, 0.0))
