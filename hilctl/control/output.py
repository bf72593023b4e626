"""From the reference to a setpoint: smoothing, and feed-forward torque."""

import math

from hilctl.arms.arm import MAX_JOINTS, Arm
from hilctl.arms.chain import inertial_torque
from hilctl.control.limits.bounds import ACCELERATION_SHARE
from hilctl.geometry.lie import Vector, clip, dot, vector_at
from hilctl.geometry.linalg import copy
from hilctl.runtime.compiled import Record, kernel, layout

SMOOTHING = 0.01  # s of moving average, which turns the bound on acceleration into one on jerk
FRICTION_SHARE = 0.7  # compensating all of it would make the joints hunt
SLIDING = 0.02  # rad/s from which a joint's friction has its full size
HISTORY = 256  # ticks

OUTPUT = layout(
    q=MAX_JOINTS,
    dq=MAX_JOINTS,
    ddq=MAX_JOINTS,
    tau=MAX_JOINTS,
    friction=MAX_JOINTS,
    effort=MAX_JOINTS,
    window=int,
    delay=int,  # ticks from the reference to the state that shows it
    newest=int,
    past_q=(HISTORY, MAX_JOINTS),
    past_dq=(HISTORY, MAX_JOINTS),
    past_tool=(HISTORY, 7),
)


def set_output(output: Record, arm: Arm, dt: float) -> None:
    """Fill an `OUTPUT` record for ticks of `dt` s.

    A moving average over T seconds bounds the jerk by 2·acceleration / T, so the window is at least as
    long as the joints' jerk limits need.
    """
    needed = max(2 * ACCELERATION_SHARE * joint.acceleration / joint.jerk for joint in arm.joints)
    window = min(max(round(SMOOTHING / dt), math.ceil(needed / dt)), HISTORY - 1)
    output["window"] = window
    output["delay"] = min(max(round(arm.delay / dt + (window - 1) / 2) - 1, 0), HISTORY - 1)
    output["friction"][: len(arm.joints)] = [joint.friction * FRICTION_SHARE for joint in arm.joints]
    output["effort"][: len(arm.joints)] = [joint.effort for joint in arm.joints]


@kernel
def restart(output: Record, reference: Record, dt: float) -> None:
    """Forget the past, as if the reference had always moved as it does now."""
    for age in range(HISTORY):
        slot = (output.newest - age) % HISTORY
        copy(reference.chain.tool, output.past_tool[slot], len(reference.chain.tool))
        for i in range(reference.chain.joints):
            output.past_q[slot, i] = reference.q[i] - reference.dq[i] * age * dt
            output.past_dq[slot, i] = reference.dq[i]


@kernel
def smooth(output: Record, reference: Record, dt: float) -> None:
    """Average the reference over the last `window` ticks."""
    newest = output.newest = (output.newest + 1) % HISTORY
    oldest, span = (newest - output.window) % HISTORY, output.window * dt
    copy(reference.chain.tool, output.past_tool[newest], len(reference.chain.tool))
    for i in range(reference.chain.joints):
        q = output.past_q[newest, i] = reference.q[i]
        output.past_dq[newest, i] = reference.dq[i]
        behind = 0.0
        for age in range(1, output.window):
            behind += q - output.past_q[(newest - age) % HISTORY, i]
        output.q[i] = q - behind / output.window
        output.dq[i] = (q - output.past_q[oldest, i]) / span
        output.ddq[i] = (reference.dq[i] - output.past_dq[oldest, i]) / span


@kernel
def feed_forward(output: Record, chain: Record, force: Vector, friction: float) -> None:
    """τ = M q̈ + C q̇ + friction + Jᵀ force"""
    inertial_torque(chain, output.dq, output.ddq, output.tau)
    for i in range(chain.joints):
        output.tau[i] += friction * output.friction[i] * math.tanh(output.dq[i] / SLIDING)
        output.tau[i] += dot(vector_at(chain.jacobian[i], 0), force)
        output.tau[i] = clip(output.tau[i], -output.effort[i], output.effort[i])


@kernel
def overcome_stiction(output: Record, estimate: Record, p: Record, stiffness: float) -> None:
    """Stiffen each joint against small errors, with no more torque than its friction may be holding."""
    for i in range(estimate.chain.joints):
        slow = 1 / (1 + (output.dq[i] / SLIDING) ** 2)  # a joint that slides has its friction fed forward
        spring = (p.stiction_gain + p.resting_gain * slow) * stiffness * estimate.stiffness[i]
        most = p.stiction_torque * estimate.friction[i] * min(stiffness, 1.0)
        torque = output.tau[i] + clip(spring * (estimate.expected[i] - estimate.q[i]), -most, most)
        output.tau[i] = clip(torque, -output.effort[i], output.effort[i])
