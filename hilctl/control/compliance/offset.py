"""The *offset*: how far a task in contact has moved the reference from where its source wants it.

Each contact behaviour sets the offset's speed from a force error, by `comply`. A source does not see the
offset, so a path goes on as if the surface, the hole or the drawer were where it was shown.
"""

import math

from hilctl.control.output import HISTORY
from hilctl.geometry.lie import (
    Vector,
    add,
    capped,
    clip,
    dot,
    norm,
    quaternion_at,
    scale,
    store,
    subtract,
    turn_between,
    vector_at,
)
from hilctl.runtime.compiled import Record, kernel, layout

# The rows of `mobility`. The first six are the tool's axes, under an impedance.
ALONG, ACROSS, TURNING = 6, 7, 8

FASTEST = 0.12  # m/s
UNFELT = 1.5  # N that the reading's own error may explain. From twice as much, a force counts whole
SETTLED = 1.0  # N of force error
TRAIL_TIME = 0.1  # s over which an error is compared with itself
QUICKENING = 8.0  # 1/s: how fast the mobility grows under an error that stays
WARINESS = 0.5  # 1/s: how fast it falls back while there is none
RETURN_RATE, RETURN_SPEED = 5.0, 0.05  # 1/s and m/s, of an offset that is no longer needed
SLOPE_TIME = 0.4  # s: the integral time of a force loop that moves along something

OFFSET = layout(
    position=6,  # m and a rotation vector, along the base's axes
    speed=6,
    wanted=6,  # the next speed
    measured=3,  # the position, with the arm's own deflection
    path_velocity=3,  # of the reference, less the offset's
    mobility=(9, 4),  # the logarithm of its factor, then the trailing error
    slope=3,  # m of offset for each m of path, as learned so far
    # What the source is to make of it.
    pace=float,  # the share of its speed at which it may go on
    busy=bool,  # it is not at its end yet
    felt=bool,  # the task is in contact, so the reading is no bias
)


@kernel
def comply(offset: Record, row: int, p: Record, error: Vector, least_damping: float, dt: float) -> Vector:
    """The velocity that relieves a force `error`: v = error / D.

    D starts at `firm_damping`, which is stable against anything rigid. It falls while the error stays, as
    against something soft, and rises again as soon as the error vanishes quickly or turns round.
    """
    state = offset.mobility[row]
    trail = vector_at(state, 1)
    left = dot(error, trail) / (dot(trail, trail) + 1e-9)
    change = -WARINESS
    if norm(trail) > SETTLED:
        change = QUICKENING * clip((left - 0.65) / 0.35, -4.0, 1.0) * (left < 1.6)
    firm = max(p.firm_damping, least_damping)
    state[0] = clip(state[0] + change * dt, 0.0, math.log(firm / max(least_damping, p.light_damping)))
    store(state, 1, add(trail, scale(subtract(error, trail), dt / (TRAIL_TIME + dt))))
    return capped(scale(error, math.exp(state[0]) / firm), FASTEST)


@kernel
def with_slope(offset: Record, velocity: Vector, path_speed: float, dt: float) -> Vector:
    """Add what a slope or a wrong direction takes at this speed, and learn that from `velocity`."""
    learning = dt / SLOPE_TIME * path_speed / (path_speed**2 + 0.01**2)
    store(offset.slope, 0, capped(add(vector_at(offset.slope, 0), scale(velocity, learning)), 0.3))
    return add(velocity, scale(vector_at(offset.slope, 0), path_speed))


@kernel
def offset_turn(offset: Record, t: Record) -> Vector:
    """The offset's rotation vector, with the arm's own deflection."""
    expected = t.output.past_tool[(t.output.newest - t.output.delay) % HISTORY]
    bent = turn_between(quaternion_at(expected, 3), quaternion_at(t.estimate.chain.tool, 3))
    return add(vector_at(offset.position, 3), bent)


@kernel
def beyond_error(force: Vector) -> Vector:
    """`force`, or less where it may be only the reading's error."""
    return scale(force, clip(2 - 2 * UNFELT / (norm(force) + 1e-9), 0.0, 1.0))


@kernel
def across(vector: Vector, axis: Vector) -> Vector:
    return subtract(vector, scale(axis, dot(vector, axis)))


@kernel
def within(velocity: Vector, position: Vector, farthest: float) -> Vector:
    """`velocity`, without what would take `position` farther than `farthest` from zero."""
    outward = scale(position, 1 / (norm(position) + 1e-12))
    allowed = 4 * RETURN_RATE * max(farthest - norm(position), 0.0)
    return subtract(velocity, scale(outward, max(dot(velocity, outward) - allowed, 0.0)))


@kernel
def returning(position: Vector) -> Vector:
    return capped(scale(position, -RETURN_RATE), RETURN_SPEED)


@kernel
def explain(estimate: Record, start: int, own: Vector) -> None:
    """Take a force or a moment that is the task's own out of the external one. Any more may be a hand."""
    store(estimate.external, start, subtract(vector_at(estimate.external, start), own))
