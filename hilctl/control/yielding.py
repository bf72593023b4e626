"""How the reference gives way to a person: by deflection on a springy arm, by force on a stiff one."""

import math

from hilctl.arms.arm import MAX_JOINTS, Arm
from hilctl.arms.chain import CHAIN, chain_of, place
from hilctl.compiled import Record, kernel, layout
from hilctl.control.output import HISTORY
from hilctl.lie import (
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
from hilctl.models.state import LEVER

# A torque-controlled arm.
SLACK = 0.005  # m of deflection that friction and model error can explain
TURN_SLACK = math.radians(1.5)
FADE = 0.003  # m more, over which the drive fades out
GIVE_RATE = 20.0  # 1/s
TOOL_STIFFNESS = 1200.0  # N/m, in a soft posture: turns a skill's yield force into more slack
SPRING_FORCE_SLACK = 7.0  # N
HAND_STIFFNESS = 1500.0  # N/m: turns force beyond that into the deflection that it counts as
PROOF = 0.0006  # m
# A position servo.
FORCE_SLACK = 5.0  # N
FORCE_FADE = 10.0  # N
DAMPING = 400.0  # N·s/m: any less, and a stiff contact makes the servo bounce
FASTEST_GIVE = 0.15  # m/s

RECOVERY = 0.3  # s for the drive to come back, so that it does not chatter against a hand
FORCE_FILTER = 0.01  # s

SENSES = layout(
    compliant=bool,
    q=MAX_JOINTS,
    dq=MAX_JOINTS,
    raw_wrench=6,
    wrench=6,  # filtered
    chain=CHAIN,  # placed at the measured joints
    deflection=6,
    yielding=float,  # β
    give=6,  # the twist by which to give way
)


def set_senses(senses: Record, arm: Arm) -> None:
    senses["compliant"], senses["chain"] = arm.compliant, chain_of(arm)


@kernel
def feel(senses: Record, output: Record, dt: float) -> None:
    """Compare the measured tool with the reference as it was one pipeline delay ago."""
    place(senses.chain, senses.q)
    tool, then = senses.chain.tool, output.past_tool[(output.newest - output.delay) % HISTORY]
    shift = subtract(vector_at(tool, 0), vector_at(then, 0))
    store(senses.deflection, 0, shift + turn_between(quaternion_at(then, 3), quaternion_at(tool, 3)))
    for k in range(6):
        senses.wrench[k] += (senses.raw_wrench[k] - senses.wrench[k]) * dt / (FORCE_FILTER + dt)


@kernel
def give_way(
    senses: Record, weight: float, tolerance: float, stiffness: float, pressing: Vector, dt: float
) -> None:
    """Set `yielding` and `give`.

    `weight` is a known load and `tolerance` the force that the task itself explains, both in N.
    Along `pressing`, if it is a unit vector, force is the task's business and no sign of a hand.
    """
    force = _across(add(vector_at(senses.wrench, 0), (0.0, 0.0, weight)), pressing)
    if senses.compliant:
        more = tolerance / TOOL_STIFFNESS
        deflection = _across(vector_at(senses.deflection, 0), pressing)
        shift = _beyond(deflection, (SLACK + more) / stiffness)
        turn = _beyond(vector_at(senses.deflection, 3), (TURN_SLACK + more / LEVER) / stiffness)
        # Where the arm is stiff, 5 mm is already 30 N. So the estimated force counts too, but only
        # as far as a deflection the same way bears it out, since the estimate can be biased.
        borne_out = clip(dot(deflection, force) / (norm(force) + 1e-9) / PROOF - 1, 0.0, 1.0)
        as_shift = scale(_beyond(force, SPRING_FORCE_SLACK + tolerance), borne_out / HAND_STIFFNESS)
        shift = as_shift if norm(as_shift) > norm(shift) else shift
        strength = math.hypot(norm(shift), LEVER * norm(turn)) / FADE
        store(senses.give, 0, scale(shift, GIVE_RATE) + scale(turn, GIVE_RATE))
    else:
        force = _beyond(force, FORCE_SLACK + tolerance)
        at_lever = _beyond(scale(vector_at(senses.wrench, 3), 1 / LEVER), FORCE_SLACK + tolerance)
        strength = math.hypot(norm(force), norm(at_lever)) / FORCE_FADE
        velocity = capped(scale(force, 1 / DAMPING), FASTEST_GIVE)
        spin = scale(capped(scale(at_lever, 1 / DAMPING), FASTEST_GIVE), 1 / LEVER)
        store(senses.give, 0, velocity + spin)
    senses.yielding = max(min(strength, 1.0), senses.yielding - dt / RECOVERY)


@kernel
def _beyond(vector: Vector, slack: float) -> Vector:
    return subtract(vector, capped(vector, slack))


@kernel
def _across(vector: Vector, axis: Vector) -> Vector:
    return subtract(vector, scale(axis, dot(vector, axis)))
