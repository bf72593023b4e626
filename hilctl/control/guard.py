"""The checks that turn a tick into a fault, and what each tells the user."""

import math
from enum import IntEnum

from hilctl.control.compliance.estimate import AT_REST
from hilctl.control.compliance.signals import FORCE, JOINTS, MOMENT, apart, length
from hilctl.geometry.lie import norm, vector_at
from hilctl.geometry.linalg import inner
from hilctl.runtime.compiled import Record, kernel, layout

GREATEST_DEVIATION = 0.3  # m that the arm may be taken off its path
GREATEST_TURN = math.radians(75)
GREATEST_DEFLECTION = 0.08  # m at full stiffness: the check that needs no force reading
GREATEST_JOINT_DEFLECTION = 0.5  # rad
BLOCKING_FORCE = 30.0  # N along such a deflection, which show that it is real
HEADROOM = 10.0  # N above a force that was already there when the arm recovered
# A guided arm that a weight takes away.
DRIFT_TRAVEL = 0.015  # m, over which it gains
DRIFT_SPEED = 0.1  # m/s under an unchanged vertical force of at least
DRIFT_FORCE = 5.0  # N if that was there at rest, or twice as much if it came later
DRIFT_ACCELERATION = 0.4  # m/s², which no hand gives an arm unfelt


class Trip(IntEnum):
    """Why the guard stops the arm."""

    NONE = 0
    NOT_A_NUMBER = 1
    FORCE = 2
    DEFLECTION = 3
    TAKEN_AWAY = 4
    DRIFT = 5


GUARD = layout(
    force_limit=float,
    allowance=float,  # the force limit now in effect
    force=float,
    astray=bool,  # far from the reference with no force to show why: the state may be false, until a recovery
    # Of the guided tool, when the force last changed or the tool was last at rest.
    height=float,
    climb=float,  # m/s
    rested=bool,
    last=2,  # the height and the climb a tick ago
    skipped=int,  # ticks left in which they jump, because control has missed states
)


def explain(trip: int, t: Record) -> str:
    guard = t["guard"]
    match Trip(trip):
        case Trip.FORCE:
            force, limit = guard["force"], guard["force_limit"]
            return f"the force on the tool reached {force:.0f} N, and limits.force is {limit:g} N"
        case Trip.DEFLECTION:
            return "the arm is far from where it is told to be: something blocks it, or it is overloaded"
        case Trip.TAKEN_AWAY:
            turn = math.degrees(GREATEST_TURN)
            return f"the arm was taken more than {GREATEST_DEVIATION} m or {turn:.0f}° off its path"
        case Trip.DRIFT:
            return (
                "the arm drifts in guide mode with no hand on it, so its payload is wrong; "
                "set it with `hilctl payload --mass KG`"
            )
        case _:
            return "the model or the operator asked for a motion that is not a number"


@kernel
def check(guard: Record, t: Record) -> int:
    estimate, reference = t.estimate, t.reference
    if not inner(reference.wanted, reference.wanted, reference.chain.joints) < math.inf:
        return Trip.NOT_A_NUMBER.value
    if t.task.free:
        return Trip.DRIFT.value if _drifts(guard, estimate, t.yielding, reference) else Trip.NONE.value
    guard.height = math.nan

    deflection = norm(vector_at(estimate.deflection, 0))
    deflected = deflection * t.stiffness > GREATEST_DEFLECTION
    for i in range(reference.chain.joints):
        most = GREATEST_JOINT_DEFLECTION + abs(t.output.dq[i]) * 0.1
        deflected |= abs(estimate.q[i] - t.output.q[i]) > most
    blocked = inner(estimate.external, estimate.deflection, 3) > BLOCKING_FORCE * deflection
    guard.astray |= deflected and not blocked

    # A force that was there at recovery may stay, so that the arm can be moved out of it.
    guard.force = apart(estimate.unloaded, estimate.bias, FORCE, MOMENT)
    guard.allowance = min(guard.allowance, max(guard.force_limit, guard.force + HEADROOM))
    if guard.force > guard.allowance:
        return Trip.FORCE.value
    if deflected or guard.astray:
        return Trip.DEFLECTION.value

    error = t.task.error
    far = norm(vector_at(error, 0)) > GREATEST_DEVIATION or norm(vector_at(error, 3)) > GREATEST_TURN
    return Trip.TAKEN_AWAY.value if far and t.yielding.touched else Trip.NONE.value


@kernel
def _drifts(guard: Record, estimate: Record, yielding: Record, reference: Record) -> bool:
    """A free arm cannot carry a weight that it was not told of, and must stop.

    Only a weight goes on speeding it up with a vertical force that does not change.
    """
    height, climb, force = estimate.chain.tool[2], reference.twist[2], vector_at(estimate.unloaded, 0)
    if guard.skipped > 0:  # the force was not seen meanwhile, so that motion says nothing
        guard.height, guard.climb = guard.height + height - guard.last[0], guard.climb + climb - guard.last[1]
        guard.skipped -= 1
    guard.last[0], guard.last[1] = height, climb
    if yielding.steadiness.weight.unchanged == 0 or estimate.speed < AT_REST or math.isnan(guard.height):
        guard.height, guard.climb, guard.rested = height, climb, estimate.speed < AT_REST
    way = math.copysign(1.0, climb)
    travelled, gained = way * (height - guard.height), way * (climb - guard.climb)
    if guard.rested:  # nothing has touched it since. A bias can hide the weight, but not its acceleration
        weight = way * force[2] > DRIFT_FORCE or gained**2 > 2 * DRIFT_ACCELERATION * travelled
    else:
        down, sideways = -estimate.external[2], math.hypot(estimate.external[0], estimate.external[1])
        weight = way < 0 and down > max(
            2 * DRIFT_FORCE, 1.5 * sideways, length(estimate.external, MOMENT, JOINTS)
        )
    return bool(weight and travelled > DRIFT_TRAVEL and gained > DRIFT_SPEED)
