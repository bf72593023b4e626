"""From the samples of the moves to the figures of the arm. No I/O. Sweep i is that of joint i."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.signal import welch

from hilctl.arms.arm import Arm
from hilctl.arms.chain import tool_poses
from hilctl.messages.commissioning import ForceErrors
from hilctl.trajectory import Array

from .move_log import MoveLog

SLIDING = 0.03  # rad/s, above which a joint's friction is that of sliding
LONGEST_DELAY = 0.25  # s
LEAST_SLIDING = 0.5  # s each way, for a joint to count as measured
CLOCK_ERROR = 0.05
BUZZ = 10.0  # Hz, above all that the moves ask for
WRIST = slice(-3, None)


class JointFit(NamedTuple):
    friction: float | None
    """N·m; None where it does not stand out from what the fit leaves unexplained."""
    speed: Array
    loss: Array
    """At each of those speeds, the torque that went into friction."""
    residual: Array
    """N·m on a torque-controlled arm, and rad on a position servo."""


def fit_joint(arm: Arm, samples: MoveLog, joint: int, delay: float) -> JointFit | None:
    """A torque arm obeys K (q* − q) + 2 √K (q̇* − q̇) + τ* = f sign(q̇) + m q̈ + a + b q,

    where * marks the setpoint of one delay ago, and a + b q is the error of its gravity compensation.
    A position servo hides its friction, and obeys q* − q = m q̈ + a. None if the joint hardly moved,
    or if its speeds disagree with its angles, as when the robot's clock is not the cell's.
    """
    q, dq = samples.q[:, joint], samples.dq[:, joint]
    turning = np.gradient(q, samples.period)
    if not abs(turning @ dq - dq @ dq) < CLOCK_ERROR * (dq @ dq):
        return None
    goal, speed, torque = samples.commanded(delay, joint)
    # Chosen by the setpoint too, since the noise of a measured speed must not select the rows.
    sliding = (dq * np.sign(asked := samples.commanded(arm.delay, joint)[1]) > SLIDING / 2) & (
        abs(asked) > SLIDING
    )
    for rows in (sliding & samples.unbroken, sliding):
        if min((asked[rows] > 0).sum(), (asked[rows] < 0).sum()) * samples.period >= LEAST_SLIDING:
            break
    else:
        return None
    columns, error = [samples.derivative(dq), np.ones(len(q))], goal - q
    if arm.compliant:
        stiffness = arm.joints[joint].stiffness
        error = stiffness * error + 2 * math.sqrt(stiffness) * (speed - dq) + torque
        columns += [q - q.mean(), np.sign(asked)]
    system = np.column_stack(columns)[rows]
    solution = np.linalg.lstsq(system, error[rows])[0]
    residual = error[rows] - system @ solution
    friction = float(solution[-1]) if arm.compliant else 0.0
    loss = residual + friction * np.sign(asked[rows])
    return JointFit(friction if friction > residual.std() else None, dq[rows], loss, residual)


def fit_delay(arm: Arm, sweeps: list[MoveLog]) -> float | None:
    """The one delay that best explains all joints. Viscous friction lags a joint too, and counts in."""

    def residuals(delay: float) -> Array:
        fits = (fit_joint(arm, samples, joint, delay) for joint, samples in enumerate(sweeps))
        return np.concatenate([np.empty(0), *(fit.residual for fit in fits if fit)])

    if not len(residuals(arm.delay)):
        return None
    best = minimize_scalar(
        lambda delay: float(np.mean(residuals(delay) ** 2)),
        bounds=(-0.01, LONGEST_DELAY),
        method="bounded",
        options={"xatol": 2e-5},
    )
    return float(best.x) if 0 < best.x < 0.99 * LONGEST_DELAY else None


def tracking_error(arm: Arm, samples: MoveLog, delay: float) -> Array:
    """m, at each row."""
    wanted = tool_poses(arm, samples.commanded(delay)[0])[:, :3]
    return np.asarray(np.linalg.norm(samples.position - wanted, axis=1))


def wrist_spectrum(samples: MoveLog) -> tuple[Array, Array]:
    """Frequencies, and at each the greatest amplitude of a wrist joint's speed, in rad/s."""
    unasked = (samples.dq - samples.commanded(0.0)[1])[:, WRIST]
    length = min(round(0.25 / samples.period), len(samples.q))
    frequencies, power = welch(unasked, 1 / samples.period, nperseg=length, scaling="spectrum", axis=0)
    fast = frequencies >= BUZZ
    return np.asarray(frequencies[fast], float), np.sqrt(2 * power[fast].max(axis=1), dtype=float)


def buzz(samples: MoveLog) -> tuple[float, float]:
    """The amplitude, in rad/s, and the frequency, in Hz, of the wrist's strongest vibration."""
    frequencies, amplitudes = wrist_spectrum(samples)
    return float(amplitudes.max()), float(frequencies[amplitudes.argmax()])


def force_errors(resting: Array, sweeps: list[MoveLog]) -> ForceErrors | None:
    """Along each sweep, wrench = a + b q + c q² + d sign(q̇). None if the arm reports no force."""
    if not resting.any():
        return None
    postures, directions = [], []
    for joint, samples in enumerate(sweeps):
        angle = samples.q[:, joint] - samples.q[0, joint]
        system = np.column_stack([np.vander(angle, 3), np.tanh(samples.dq[:, joint] / SLIDING)])
        solution = np.linalg.lstsq(system, samples.wrench)[0]
        postures.append(system[:, :3] @ solution[:3])
        directions.append(solution[3])
    force_noise, moment_noise = resting.std(axis=0).reshape(2, 3).max(axis=1).tolist()
    return ForceErrors(
        noise=(force_noise, moment_noise),
        at_rest=_greatest(resting.mean(axis=0)),
        over_postures=_greatest(np.vstack(postures)),
        with_direction=_greatest(np.array(directions)),
    )


def inertial_gain(arm: Arm, samples: MoveLog) -> tuple[float, float]:
    """The share of −m a that a wrist sensor reads, and the standard error of that share."""
    expected = -arm.tool.mass * samples.derivative(samples.position, 2)
    expected -= expected.mean(axis=0)
    force = samples.wrench[:, :3] - samples.wrench[:, :3].mean(axis=0)
    if not (power := float((expected**2).sum())):
        return 0.0, math.inf
    # Summed over quarters of a second, since a filtered reading's rows are not independent.
    gain = float((expected * force).sum()) / power
    unexplained = (expected * (force - gain * expected)).sum(axis=1)
    blocks = np.array_split(unexplained, max(round(4 * len(force) * samples.period), 2))
    return gain, math.hypot(*(block.sum() for block in blocks)) / power


def _greatest(wrenches: Array) -> tuple[float, float]:
    force, moment = np.linalg.norm(wrenches.reshape(-1, 2, 3), axis=2).max(axis=0).tolist()
    return force, moment
