"""From the arm's readings to what a person or an obstacle exerts on it.

external = reading − bias − load
"""

import math

from hilctl.arms.arm import GRAVITY, MAX_JOINTS, Arm
from hilctl.arms.chain import CHAIN, chain_of, forward_kinematics
from hilctl.control.compliance.signals import JOINTS, MOMENT, SIGNAL, approach, cap, largest
from hilctl.control.output import HISTORY
from hilctl.geometry.lie import Vector, store, subtract, vector_at
from hilctl.geometry.linalg import inner
from hilctl.runtime.compiled import Record, kernel, layout

FIRST_READINGS = 0.02  # s, whose mean is the first bias
AT_REST = 0.01  # rad/s of all joints together: above the noise of their speeds
LET_GO = 0.5  # s at rest, after which a guided arm has probably been let go
STUCK = 0.7  # s
CONFIRMED = 0.05  # rad of untouched motion, which shows that the estimate is right

ESTIMATE = layout(
    compliant=bool,
    stiffness=MAX_JOINTS,
    friction=MAX_JOINTS,
    # Measured.
    q=MAX_JOINTS,
    dq=MAX_JOINTS,
    wrench=6,
    torque=MAX_JOINTS,
    has_torque=bool,
    chain=CHAIN,  # placed at the measured joints
    speed=float,  # of the joints together
    velocity=3,  # of the tool,
    acceleration=3,  # smoothed as the reading is
    expected=MAX_JOINTS,  # the reference, one pipeline delay ago
    deflection=3,  # of the tool from there
    catching_up=float,  # seconds left in which the driver may be off the reference, after a stall of control
    # Force signals.
    raw=SIGNAL,
    reading=SIGNAL,  # smoothed
    bias=SIGNAL,
    external=SIGNAL,
    unloaded=SIGNAL,  # the reading without the load: what the bias is learned from
    nothing=SIGNAL,
    age=float,
    rest=float,  # seconds for which the arm has been at rest
    unseen=float,  # N by which the bias may have changed while a touch hid it
    after_guiding=bool,  # until untouched motion has confirmed the estimate
    stuck=float,  # seconds at rest under a force that giving way has not relieved
)


def set_estimate(estimate: Record, arm: Arm) -> None:
    estimate["compliant"], estimate["chain"] = arm.compliant, chain_of(arm)
    for name in ("stiffness", "friction"):
        estimate[name][: len(arm.joints)] = [getattr(joint, name) for joint in arm.joints]


@kernel
def measure(estimate: Record, p: Record, output: Record, dt: float) -> None:
    """Find the deflection, and smooth the reading."""
    chain, raw, then = estimate.chain, estimate.raw, (output.newest - output.delay) % HISTORY
    forward_kinematics(chain, estimate.q)
    estimate.speed = math.sqrt(inner(estimate.dq, estimate.dq, chain.joints))
    store(estimate.deflection, 0, subtract(vector_at(chain.tool, 0), vector_at(output.past_tool[then], 0)))
    for k in range(6):
        raw[k] = estimate.wrench[k] / (1.0 if k < MOMENT else p.lever)
    for i in range(chain.joints):
        estimate.expected[i] = output.past_q[then, i]
        if estimate.has_torque:
            raw[JOINTS + i] = (estimate.torque[i] - inner(chain.jacobian[i], estimate.wrench, 6)) / p.lever
    for k in range(3):
        velocity = 0.0
        for i in range(chain.joints):
            velocity += chain.jacobian[i, k] * estimate.dq[i]
        estimate.acceleration[k] = (velocity - estimate.velocity[k]) / (p.filter_time + dt)
        estimate.velocity[k] += estimate.acceleration[k] * dt
    estimate.age, estimate.catching_up = estimate.age + dt, estimate.catching_up - dt
    approach(estimate.reading, raw, dt / min(estimate.age, p.filter_time + dt), p.filter_lag, math.inf)


@kernel
def subtract_known(estimate: Record, p: Record, load: Record, output: Record, stiffness: float) -> None:
    """Set `external`. Springs that bear more than the readings explain count too: a reading can fail."""
    external, joints = estimate.external, estimate.chain.joints
    for k in range(SIGNAL):
        estimate.unloaded[k] = estimate.reading[k] - (load.force[k] if k < MOMENT else 0.0)
        external[k] = estimate.unloaded[k] - estimate.bias[k]
    for i in range(joints if estimate.compliant and estimate.catching_up <= 0 else 0):
        spring = stiffness * estimate.stiffness[i]
        torque = spring * (estimate.q[i] - estimate.expected[i])
        slack = p.spring_slack + 3 * estimate.friction[i]
        if abs(torque) > slack:
            # The masses may be 30% off, and the delay 5 ms.
            slack += 0.3 * abs(output.tau[i]) + 0.005 * spring * abs(output.dq[i])
            slack += abs(on_joint(estimate, p, i))
            external[JOINTS + i] += math.copysign(max(abs(torque) - slack, 0.0), torque) / p.lever


@kernel
def as_weight(estimate: Record) -> Vector:
    """What a hanging mass would read, as the tool now accelerates, for each newton that it weighs."""
    x, y, z = vector_at(estimate.acceleration, 0)
    return -x / GRAVITY, -y / GRAVITY, -max(1 + z / GRAVITY, 0.5)


@kernel
def on_joint(estimate: Record, p: Record, i: int) -> float:
    """The torque that `external` exerts on joint i."""
    torque = estimate.external[JOINTS + i] * p.lever
    for k in range(6):
        torque += estimate.chain.jacobian[i, k] * estimate.external[k] * (1.0 if k < MOMENT else p.lever)
    return float(torque)


@kernel
def track_bias(
    estimate: Record, p: Record, hidden: bool, force: float, guided: bool, holding: bool, dt: float
) -> None:
    """Follow the reading only as fast as a bias can change: with the posture, and slowly with time.

    While a touch or a guiding hand has `hidden` the bias, that allowance is saved up. It is spent on a
    `force` that then stays on an arm at rest, if a bias could explain all of it.
    """
    travel = estimate.speed * dt * (estimate.speed >= AT_REST)
    estimate.rest = 0.0 if travel > 0 else estimate.rest + dt
    step = p.bias_drift * dt + p.bias_slope * travel
    if hidden or guided:
        estimate.unseen += p.bias_slope * travel
    elif force < p.give_force / 2:
        estimate.unseen *= 1 - min(travel / CONFIRMED, 1.0)
    plausible = largest(estimate.unloaded) < p.most_bias + p.steady_play
    suspect = plausible and estimate.speed < 3 * AT_REST
    # An arm rests on what it has hit with just under `stop_force`. Only after guiding may that be no contact.
    estimate.after_guiding = guided or (estimate.after_guiding and estimate.unseen > p.steady_play)
    least = 0.8 * p.give_force if estimate.after_guiding else p.stop_force + p.steady_play / 2
    suspect = suspect and least < force < estimate.unseen + p.steady_play
    estimate.stuck = estimate.stuck + dt if suspect else max(estimate.stuck - dt, 0.0)
    goal = estimate.unloaded
    if estimate.age < FIRST_READINGS + dt / 2:
        step = math.inf
    elif guided and not (plausible and estimate.rest > LET_GO):
        goal = estimate.nothing  # the reading is the hand's, and in a new posture the best guess is no bias
    elif guided:
        step += p.guided_drift * dt
    elif estimate.stuck > STUCK:
        step, estimate.stuck = estimate.unseen, 0.0
    elif hidden:
        step = 0.0
    elif holding and force < max(0.9 * p.give_force, estimate.unseen):  # or its end would feel like a touch
        step += p.holding_drift * dt
    approach(estimate.bias, goal, 1.0, 0.0, step)
    cap(estimate.bias, p.most_bias)
