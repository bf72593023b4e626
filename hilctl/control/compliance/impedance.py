"""A spring along and about each of the tool's axes, made on the reference: ẋ = (F − K x) / D.

x is measured, so it includes what a torque-controlled arm's joint springs give.
"""

import math

from hilctl.control.compliance.offset import (
    TRAIL_TIME,
    UNFELT,
    across,
    beyond_error,
    comply,
    explain,
    offset_turn,
    within,
)
from hilctl.control.compliance.signals import MOMENT
from hilctl.geometry.lie import (
    Vector,
    add,
    capped,
    clip,
    dot,
    inverse,
    norm,
    quaternion_at,
    rotate,
    scale,
    store,
    subtract,
    vector_at,
)
from hilctl.runtime.compiled import Record, kernel, layout

STRONGEST = 25.0  # N of a spring that are no hand
FARTHEST, FARTHEST_TURN = 0.12, 0.5  # m and rad, beyond which a force is a hand's
SPRING_TIME = 0.15  # s: a spring's least D / K, several times the loop's delay
AT_REST, MOVING = 0.0003, 0.001  # m and m/s
STRETCHED, TWISTED = 0.01, math.radians(5)  # m and rad off its goal, beyond which a spring has not arrived
BLOW = 4.0  # N beyond the springs' and against the path, at which the tool has met something
RESTING = 2 * UNFELT  # N with which it rests there at least: it would chatter in the reading's dead band
LOST_AFTER = 0.5  # s without that thing's force: longer than a rebound
RELANDING = 0.0015  # m/s meanwhile
RIGID = 0.001  # m that it gives way at most, if it is rigid
LEARNING_TRAVEL, LEARNING_TIME = 0.001, 0.07  # m and at least s of sliding, which show how its surface lies
EASING = 5.0  # N beyond `STRONGEST`, over which the path comes to a halt: too little to count as a hand

SPRING = layout(
    force=3,  # the part of the external force that the springs explain
    halted=bool,  # they keep the path from going on
    met=bool,  # the tool is on something,
    normal=3,  # out of which this points until the path has left it,
    given=float,  # which has given way by these m,
    entering=bool,  # into which the path last went,
    felt=float,  # whose force this is, smoothed,
    unfelt=float,  # and which it has not felt for these seconds
)


@kernel
def be_springy(spring: Record, offset: Record, t: Record, taken: Vector) -> None:
    """`taken` is a direction that something else looks after, or zero."""
    estimate, lever = t.estimate, t.parameters.lever
    force = across(vector_at(estimate.external, 0), taken)
    stretch = across(vector_at(offset.measured, 0), taken)
    tension = _tension(t, stretch)
    _watch_surface(spring, offset, t, force, tension, stretch)
    if spring.met:
        velocity, own = _rest_on_surface(spring, offset, t, force, tension, stretch)
    else:
        velocity, own = _springs(offset, t, 0, beyond_error(force), stretch, 1.0)
    store(offset.wanted, 0, within(across(velocity, taken), vector_at(offset.position, 0), FARTHEST))
    store(spring.force, 0, own)
    explain(estimate, 0, own)
    moving = norm(vector_at(offset.path_velocity, 0)) > 0.005
    offset.felt |= spring.met or norm(force) > (2 * UNFELT if moving else UNFELT / 2)

    if t.task.ending and (norm(stretch) >= STRETCHED or norm(vector_at(offset.position, MOMENT)) >= TWISTED):
        offset.pace = 0.0
    spring.halted = offset.pace < 0.1
    offset.busy |= spring.halted

    if t.task.impedance[MOMENT] > 0:
        moment, turn = vector_at(estimate.external, MOMENT), vector_at(offset.position, MOMENT)
        twist = scale(offset_turn(offset, t), lever)
        velocity, own = _springs(offset, t, MOMENT, beyond_error(moment), twist, lever**-2)
        store(offset.wanted, MOMENT, within(scale(velocity, 1 / lever), turn, FARTHEST_TURN))
        offset.felt |= norm(moment) > (2 * UNFELT if moving else UNFELT / 2)
        explain(estimate, MOMENT, own)


@kernel
def relax(spring: Record) -> None:
    spring.met = spring.halted = False
    store(spring.force, 0, (0.0, 0.0, 0.0))
    store(spring.normal, 0, (0.0, 0.0, 0.0))


@kernel
def _tension(t: Record, stretch: Vector) -> Vector:
    """K x, along the base's axes."""
    R, K = quaternion_at(t.reference.chain.tool, 3), t.task.impedance
    x = rotate(inverse(R), stretch)
    return rotate(R, (K[0] * x[0], K[1] * x[1], K[2] * x[2]))


@kernel
def _watch_surface(
    spring: Record, offset: Record, t: Record, force: Vector, tension: Vector, stretch: Vector
) -> None:
    """Note whether the path has brought the tool onto something, and how its surface lies."""
    path, blow = vector_at(offset.path_velocity, 0), subtract(force, tension)
    struck = min(norm(blow), norm(force)) > BLOW and dot(blow, force) > 0 and dot(blow, path) < -MOVING * BLOW
    if struck and not spring.met:
        spring.met, spring.entering, spring.felt, spring.given = True, True, BLOW, 0.0
        store(spring.normal, 0, scale(blow, 1 / norm(blow)))
    normal, velocity = vector_at(spring.normal, 0), vector_at(t.estimate.velocity, 0)
    spring.felt += (dot(force, normal) - spring.felt) * t.dt / TRAIL_TIME
    spring.unfelt = spring.unfelt + t.dt if spring.felt < UNFELT else 0.0
    if abs(dot(path, normal)) > MOVING and t.yielding.level == 0:
        spring.entering = dot(path, normal) < 0
    left = dot(stretch, normal) < (-3 * AT_REST if spring.entering and spring.met else 0.0)
    gone = spring.unfelt > 0 and (spring.given if spring.met else abs(spring.given)) > RIGID
    if left or gone:
        normal = (0.0, 0.0, 0.0)
        store(spring.normal, 0, normal)
    spring.met = norm(normal) > 0 and spring.unfelt < LOST_AFTER
    # Friction tilts the force, but the tool slides square to the true normal. What drives it on is a hand.
    speed, off = norm(velocity), dot(velocity, normal)
    spring.given -= off * t.dt
    sliding = speed > 2 * MOVING and abs(off) < 0.6 * speed
    if spring.met and sliding and (dot(force, normal) < UNFELT or dot(velocity, force) < 0):
        share = min(speed / LEARNING_TRAVEL, 1 / LEARNING_TIME) * t.dt
        spring.given *= 1 - share
        turned = subtract(normal, scale(velocity, share * off / speed**2))
        store(spring.normal, 0, scale(turned, 1 / norm(turned)))


@kernel
def _rest_on_surface(
    spring: Record, offset: Record, t: Record, force: Vector, tension: Vector, stretch: Vector
) -> tuple[Vector, Vector]:
    """As `_springs`, but the offset takes up the path's motion into the surface at once.

    Left to the damping, that would take a force of D times the path's speed.
    """
    normal = vector_at(spring.normal, 0)
    if spring.entering:
        offset.pace = clip(1 - (norm(tension) - STRONGEST) / EASING, 0.0, 1.0)
    counted = beyond_error(force)
    if abs(spring.given) < RIGID:
        bearing = dot(force, normal) - max(RESTING - dot(tension, normal), 0.0)
        counted = add(across(counted, normal), scale(normal, bearing))
        for k in range(3):  # an error that stays is no reason to lower D here
            offset.mobility[k, 0] = 0.0
    velocity, own = _springs(offset, t, 0, counted, stretch, 1.0)
    outward = dot(vector_at(offset.path_velocity, 0), normal)
    if t.yielding.level > 0:  # giving way is not the path's motion
        outward = min(outward, 0.0)
    if dot(force, normal) < UNFELT:  # it has rebounded, and must not strike again
        outward += min(dot(velocity, normal) + RELANDING, 0.0)
    return subtract(velocity, scale(normal, outward)), own


@kernel
def _springs(
    offset: Record, t: Record, start: int, force: Vector, stretch: Vector, unit: float
) -> tuple[Vector, Vector]:
    """The velocity, and the part of `force` that the springs explain. All are along the base's axes."""
    R = quaternion_at(t.reference.chain.tool, 3)
    F, x = rotate(inverse(R), force), rotate(inverse(R), stretch)
    velocity = own = (0.0, 0.0, 0.0)
    for k in range(3):
        K, axis = (
            unit * t.task.impedance[start + k],
            rotate(R, (1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2))),
        )
        error = F[k] - K * x[k]
        # A soft spring's way back takes little force, and would never count as an error that stays.
        free = F[k] == 0 and abs(x[k]) > AT_REST
        urge = max(1.0, 1.5 * UNFELT / (abs(error) + 1e-9)) if free else 1.0
        speed = comply(offset, start + k, t.parameters, scale(axis, urge * error), SPRING_TIME * K, t.dt)
        velocity = add(velocity, scale(speed, 1 / urge))
        own = add(own, scale(axis, clip(F[k], min(K * x[k], 0.0), max(K * x[k], 0.0))))
        offset.busy |= abs(error) > max(UNFELT, 2 * K * AT_REST) or (free and abs(x[k]) > 3 * AT_REST)
    return velocity, capped(own, STRONGEST)
