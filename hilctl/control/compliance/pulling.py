"""Moving what only goes one way, such as a drawer or a door: firm along the path, and led across it."""

import math

from hilctl.control.compliance.offset import (
    ACROSS,
    ALONG,
    RETURN_RATE,
    SETTLED,
    TURNING,
    across,
    beyond_error,
    comply,
    explain,
    offset_turn,
    with_slope,
    within,
)
from hilctl.control.compliance.signals import MOMENT
from hilctl.geometry.lie import (
    add,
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
from hilctl.geometry.linalg import copy
from hilctl.runtime.compiled import Record, kernel, layout

FARTHEST, FARTHEST_TURN = 0.05, 0.2  # m and rad by which the thing may lead the tool off its path
FARTHEST_MADE_UP = 0.02  # m
ARRIVED = 0.0007  # m
RADIUS_ERROR = 0.006  # m by which a door may be held nearer to its hinge than it was shown, or farther

PULLING = layout(
    active=bool,
    gripped=bool,  # the fingers have had hold, so it is not pulled with a hook
    start=7,  # the path's pose when the pull began,
    first_turn=3,  # and the measured tool's turn from it
    last=3,  # the measured offset, a tick ago
    ahead=float,  # m that the tool has come farther than the path, each step counted along its direction
    made_up=float,  # m that the reference has been moved on for that
    stop=3,  # the direction in which it has met the thing's end stop, or zeros
)


@kernel
def pull(pulling: Record, offset: Record, t: Record) -> None:
    """The task's axis is the direction of the path."""
    estimate, p, dt = t.estimate, t.parameters, t.dt
    axis, force, measured = (
        vector_at(t.task.axis, 0),
        vector_at(estimate.external, 0),
        vector_at(offset.measured, 0),
    )
    if pulling.active:
        pulling.ahead += dot(subtract(measured, vector_at(pulling.last, 0)), axis)
    else:
        pulling.active, pulling.gripped, pulling.ahead, pulling.made_up = True, False, 0.0, 0.0
        store(offset.slope, 0, (0.0, 0.0, 0.0))
        store(pulling.stop, 0, (0.0, 0.0, 0.0))
        copy(t.contact.here, pulling.start, len(pulling.start))
        store(pulling.first_turn, 0, offset_turn(offset, t))
    store(pulling.last, 0, measured)
    if dot(vector_at(pulling.stop, 0), axis) < 0:  # the path turns back, and the tool has less far to go
        pulling.ahead, pulling.made_up = -pulling.ahead, -pulling.made_up
        store(pulling.stop, 0, (0.0, 0.0, 0.0))

    ahead = _by_the_angle(pulling, offset, t)

    # A springy arm would stay behind its path by what the thing's resistance bends it.
    resistance, onward = dot(force, axis), clip(-RETURN_RATE * ahead, -0.02, 0.02)
    spent = pulling.made_up * onward > 0 and abs(pulling.made_up) > FARTHEST_MADE_UP
    excess, nearly_a_hand = -resistance - t.task.pull, 0.8 * p.give_force
    if spent or (resistance * onward < 0 and abs(resistance) > t.task.pull + nearly_a_hand):
        onward = 0.0
    # Near the end of a stroke, such a force is the end stop. The path then ends without the tool.
    if excess > (0.0 if spent else nearly_a_hand) and t.task.remaining < ahead:
        store(pulling.stop, 0, axis)
    stopped = norm(vector_at(pulling.stop, 0)) > 0
    if stopped:
        easing = dot(comply(offset, ALONG, p, scale(axis, -excess), 0.0, dt), axis)
        onward = min(onward, easing - dot(vector_at(offset.path_velocity, 0), axis))
    pulling.made_up += onward * dt
    offset.busy |= abs(ahead) > ARRIVED and not (stopped and excess > -SETTLED)

    relief = comply(offset, ACROSS, p, beyond_error(across(force, axis)), 0.0, dt)
    led = across(with_slope(offset, relief, norm(vector_at(offset.path_velocity, 0)), dt), axis)
    store(offset.wanted, 0, add(within(led, vector_at(offset.position, 0), FARTHEST), scale(axis, onward)))
    turning = comply(offset, TURNING, p, beyond_error(vector_at(estimate.external, MOMENT)), 0.0, dt)
    turn = vector_at(offset.position, MOMENT)
    store(offset.wanted, MOMENT, within(scale(turning, 1 / p.lever), turn, FARTHEST_TURN))
    pulling.gripped |= t.load.gripping
    if pulling.gripped and not t.load.gripping:  # open fingers would be led by the reading's error alone
        store(offset.wanted, 0, scale(axis, onward))
        store(offset.wanted, MOMENT, (0.0, 0.0, 0.0))
    explain(estimate, 0, scale(axis, clip(resistance, -t.task.pull, t.task.pull)))
    offset.felt = True


@kernel
def _by_the_angle(pulling: Record, offset: Record, t: Record) -> float:
    """`ahead`, by how far a door has turned the tool: on another radius, the same arc is another angle."""
    swing = turn_between(quaternion_at(pulling.start, 3), quaternion_at(t.contact.here, 3))
    chord, angle = subtract(vector_at(t.contact.here, 0), vector_at(pulling.start, 0)), norm(swing) + 1e-9
    radius = math.copysign(norm(chord) / (2 * math.sin(angle / 2)), dot(chord, vector_at(t.task.axis, 0)))
    beyond = dot(subtract(offset_turn(offset, t), vector_at(pulling.first_turn, 0)), swing) / angle
    return float(
        pulling.ahead + clip(beyond * radius - pulling.ahead, -RADIUS_ERROR * angle, RADIUS_ERROR * angle)
    )
