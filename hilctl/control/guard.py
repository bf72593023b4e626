"""The checks that turn a tick into a fault, and what each tells the user."""

import math
from enum import IntEnum

from hilctl.arms.arm import GRAVITY, Arm
from hilctl.arms.chain import tool_twist
from hilctl.compiled import Record, kernel, layout
from hilctl.config import Limits
from hilctl.control.load import LEAST
from hilctl.control.qp import copy, inner
from hilctl.lie import add, dot, norm, scale, store, vector_at

LEASH = 0.3  # m that the arm may be taken off its path
TURN_LEASH = math.radians(75)
GREATEST_DEFLECTION = 0.08  # m at full stiffness: the check that needs no force reading
GREATEST_JOINT_DEFLECTION = 0.5  # rad
HEADROOM = 10.0  # N above a force that was already there when the arm recovered
DRIFT = 0.015  # m
CALM = 0.7  # N


class Trip(IntEnum):
    NONE = 0
    NOT_A_NUMBER = 1
    FORCE = 2
    DEFLECTION = 3
    TAKEN_AWAY = 4
    OVERLOAD = 5
    DRIFT = 6


GUARD = layout(
    force_limit=float,
    allowance=float,  # the force limit now in effect
    heaviest=float,  # N of unannounced load that the arm may carry
    force=float,
    calm=float,  # the vertical force, and the height, when the guided arm was last at rest
    calm_height=float,
    given=6,  # how far the reference has been taken off its way
)


def set_guard(guard: Record, arm: Arm, limits: Limits) -> None:
    guard["force_limit"] = limits.force
    guard["heaviest"] = min((arm.rated_load - arm.tool.mass) * GRAVITY, limits.force / 2)


def explain(trip: int, t: Record) -> str:
    guard, kilograms = t["guard"], t["load"]["down"] / GRAVITY
    payload = "If it is a load, set it with `hilctl payload`"
    match Trip(trip):
        case Trip.FORCE:
            force, limit = guard["force"], guard["force_limit"]
            return f"the force on the tool reached {force:.0f} N, and limits.force is {limit:g} N"
        case Trip.DEFLECTION:
            return "the arm is far from where it is told to be: something blocks it, or it is overloaded"
        case Trip.TAKEN_AWAY:
            bound = f"{LEASH} m or {math.degrees(TURN_LEASH):.0f}°"
            return f"the arm was taken more than {bound} off its path. {payload}"
        case Trip.OVERLOAD:
            return (
                f"the tool is loaded with {kilograms:.1f} kg more than the payload that is set, "
                f"and the arm carries at most {guard['heaviest'] / GRAVITY:.1f} kg unannounced. {payload}"
            )
        case Trip.DRIFT:
            return f"the arm drifts in guide mode under a steady load of {kilograms:.1f} kg. {payload}"
        case _:
            return "the model or the operator asked for a motion that is not a number"


@kernel
def check(guard: Record, t: Record, run: Record, running: bool, driven: bool, guided: bool) -> int:
    senses, reference, load = t.senses, t.reference, t.load
    if not inner(reference.wanted, reference.wanted, reference.chain.joints) < math.inf:
        return Trip.NOT_A_NUMBER.value
    # A holding arm may stay overloaded, or its gripper could never be opened to put the load down.
    if abs(load.estimate) > guard.heaviest and load.trial == 0 and (driven or guided):
        return Trip.OVERLOAD.value
    if guided:
        return Trip.DRIFT.value if _drifts(guard, senses, load) else Trip.NONE.value
    guard.calm_height = math.nan

    # A force that was there at recovery may stay, so that the arm can be moved out of it.
    guard.force = norm(add(vector_at(senses.wrench, 0), (0.0, 0.0, load.weight if load.trial == 0 else 0.0)))
    worst = max(guard.force, norm(vector_at(senses.raw_wrench, 0)) - abs(load.weight))
    guard.allowance = min(guard.allowance, max(guard.force_limit, worst + HEADROOM))
    if guard.force > guard.allowance:
        return Trip.FORCE.value
    if norm(vector_at(senses.deflection, 0)) * t.stiffness > GREATEST_DEFLECTION:
        return Trip.DEFLECTION.value
    for i in range(reference.chain.joints):
        if abs(senses.q[i] - t.output.q[i]) > GREATEST_JOINT_DEFLECTION + abs(t.output.dq[i]) * 0.1:
            return Trip.DEFLECTION.value

    return Trip.TAKEN_AWAY.value if _taken_away(guard, t, run, running, driven) else Trip.NONE.value


@kernel
def _taken_away(guard: Record, t: Record, run: Record, running: bool, driven: bool) -> bool:
    """A run measures from its path. Teleoperation has none, and adds up how far the tool has given way."""
    if running and run.joint_space:
        tool_twist(t.reference.chain, run.error, guard.given)
    elif running:
        copy(run.error, guard.given, len(guard.given))
    for start in (0, 3):
        give, made = vector_at(t.senses.give, start), vector_at(t.reference.twist, start)
        if t.senses.yielding == 0 or not driven:
            store(guard.given, start, (0.0, 0.0, 0.0))
        elif not running:
            step = scale(give, t.dt * max(dot(give, made), 0.0) / (dot(give, give) + 1e-18))
            store(guard.given, start, add(vector_at(guard.given, start), step))
    return norm(vector_at(guard.given, 0)) > LEASH or norm(vector_at(guard.given, 3)) > TURN_LEASH


@kernel
def _drifts(guard: Record, senses: Record, load: Record) -> bool:
    """A position servo takes no torque, so it cannot carry a load in freedrive, and must stop.

    Only a weight sets an arm moving from rest with a vertical force that does not change at all.
    """
    height = senses.chain.tool[2]
    if not load.vertical or abs(load.down - guard.calm) > CALM or math.isnan(guard.calm_height):
        at_rest = inner(senses.dq, senses.dq, senses.chain.joints) < 0.03**2
        guard.calm, guard.calm_height = load.down, height if at_rest else math.nan
    along = math.copysign(1.0, load.down) * (guard.calm_height - height)
    return bool(not senses.compliant and abs(load.down) > LEAST and along > DRIFT)
