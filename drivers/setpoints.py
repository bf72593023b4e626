"""Which setpoints an arm may follow."""

import math
from enum import IntEnum
from operator import gt

import numpy as np

from hilctl.arms.arm import Arm, Joint
from hilctl.messages.arm import Setpoint
from hilctl.runtime.compiled import kernel, writer
from hilctl.trajectory import Array

MAX_STIFFNESS = 3.0
START_DISTANCE = 0.1
"""rad from the arm at which a stream may begin, at the start of an epoch or after guiding."""
_POSITION_SLACK = 0.01
_SPEED_SLACK = 0.1
_STEP_SLACK = 0.3
"""rad/s by which the angles may disagree with the speeds."""


class Breach(IntEnum):
    NONE = 0
    SPEED_JUMP = 1
    JUMP = 2
    POSITION = 3
    SPEED = 4


def speed_limit(joint: Joint, distance: float) -> float:
    """The maker's limit on the speed toward an end stop that is `distance` away."""
    return _tapered(joint.velocity, *_taper(joint), distance)


def _taper(joint: Joint) -> tuple[float, float]:
    return joint.taper or (-math.inf, 0.0)


def _tapered(velocity: float, offset: float, rate: float, distance: float) -> float:
    return min(velocity, max(0.0, math.sqrt(2 * rate * max(distance, 0.0)) - offset))


_tapered_in_kernel = kernel(_tapered)


class SetpointCheck:
    """Judges control's stream, which has a setpoint every `period` s, none older than `max_age` s."""

    def __init__(self, arm: Arm, period: float, max_age: float) -> None:
        self._joints, self._period, self._max_age = arm.joints, period, max_age
        self._max_lag = max_age / period + 3
        self._efforts = [joint.effort for joint in arm.joints]
        self._limits = np.array(
            [(j.lower, j.upper, j.velocity, j.acceleration, *_taper(j)) for j in arm.joints], float
        )
        self._motion = np.zeros((4, len(arm.joints)))
        self._write_motion = writer(self._motion.reshape(-1))
        self.last: Setpoint | None = None
        """The newest good one of this epoch."""

    def is_news(self, setpoint: Setpoint, now: float, state_seq: int) -> bool:
        """False if it is repeated, overtaken or old, or was computed from an old state."""
        return (
            (self.last is None or setpoint.seq > self.last.seq)
            and abs(now - setpoint.stamp) <= self._max_age + self._period
            and state_seq - setpoint.answers <= self._max_lag
        )

    def objection(self, setpoint: Setpoint, held: list[float], measured: list[float]) -> str | None:
        """What is wrong with it, if anything. If nothing is, it becomes `last`."""
        objection = self._malformed(setpoint)
        if objection is None and not setpoint.guide:
            if self.last is None or self.last.guide:
                objection = self._far_off(setpoint, held, measured)
            else:
                objection = self._beyond_limits(setpoint, self.last)
        if objection is None:
            self.last = setpoint
        return objection

    def _malformed(self, setpoint: Setpoint) -> str | None:
        q, dq, tau, grip = setpoint.q, setpoint.dq, setpoint.tau, setpoint.grip
        if not len(q) == len(dq) == len(tau) == len(self._joints):
            return (
                f"has {len(q)} angles, {len(dq)} speeds and {len(tau)} torques for {len(self._joints)} joints"
            )
        if not math.isfinite(sum(q) + sum(dq) + sum(tau) + (grip.width + grip.force if grip else 0.0)):
            return "holds NaN or infinity"
        if not 0 < setpoint.stiffness <= MAX_STIFFNESS:
            return f"asks for {setpoint.stiffness:g} times the stiffness, outside 0 to {MAX_STIFFNESS:g}"
        if any(over := [*map(gt, map(abs, tau), self._efforts)]):
            i = over.index(True)
            return f"asks {abs(tau[i]):.3g} N·m of joint {i + 1}, over its {self._efforts[i]:g} N·m"
        return None

    def _far_off(self, setpoint: Setpoint, held: list[float], measured: list[float]) -> str | None:
        for i, (joint, q, dq) in enumerate(zip(self._joints, setpoint.q, setpoint.dq, strict=True)):
            if (distance := min(abs(q - held[i]), abs(q - measured[i]))) > START_DISTANCE:
                return (
                    f"starts {distance:.3g} rad from where joint {i + 1} is, more than {START_DISTANCE} rad"
                )
            if abs(dq) > joint.velocity + _SPEED_SLACK:
                return f"starts joint {i + 1} at {abs(dq):.3g} rad/s, over its {joint.velocity:.3g} rad/s"
        return None

    def _beyond_limits(self, setpoint: Setpoint, last: Setpoint) -> str | None:
        # A garbled number in the sequence must not excuse a jump, so the clock has to agree.
        span = min(
            (setpoint.seq - last.seq) * self._period, abs(setpoint.stamp - last.stamp) + 3 * self._period
        )
        self._write_motion(*setpoint.q, *setpoint.dq, *last.q, *last.dq)
        breach, i, limit = _first_breach(self._limits, self._motion, span)
        if not breach:
            return None
        joint, (q, dq, q_last, dq_last) = self._joints[i], self._motion[:, i]
        match breach:
            case Breach.SPEED_JUMP:
                return f"makes joint {i + 1}'s speed jump from {dq_last:.3g} to {dq:.3g} rad/s"
            case Breach.JUMP:
                return f"makes joint {i + 1} jump by {abs(q - q_last):.3g} rad in {1000 * span:.0f} ms"
            case Breach.POSITION:
                return f"takes joint {i + 1} to {q:.4g} rad, outside {joint.lower:.4g} to {joint.upper:.4g}"
        return f"turns joint {i + 1} at {abs(dq):.3g} rad/s, over its {limit:.3g} rad/s"


@kernel
def _first_breach(limits: Array, motion: Array, span: float) -> tuple[int, int, float]:
    """A `Breach`, its joint, and the speed limit there. `motion` holds q and q̇, new and then last."""
    for i in range(len(limits)):
        q, dq, q_last, dq_last = motion[0, i], motion[1, i], motion[2, i], motion[3, i]
        lower, upper, velocity, acceleration = limits[i, 0], limits[i, 1], limits[i, 2], limits[i, 3]
        step, speed = q - q_last, abs(dq)
        room = upper - q if step > 0 else q - lower
        limit = _tapered_in_kernel(velocity, limits[i, 4], limits[i, 5], room)
        if abs(dq - dq_last) > 2 * acceleration * span + _SPEED_SLACK:
            return Breach.SPEED_JUMP.value, i, limit
        if abs(step - span * (dq + dq_last) / 2) > (_STEP_SLACK + acceleration * span) * span:
            return Breach.JUMP.value, i, limit
        # A hand can leave a joint beyond a limit, or too fast. Slowing down and going back are allowed.
        if step != 0 and room < -_POSITION_SLACK and speed >= abs(dq_last):
            return Breach.POSITION.value, i, limit
        if speed > limit + _SPEED_SLACK and speed >= abs(dq_last):
            return Breach.SPEED.value, i, limit
    return Breach.NONE.value, 0, 0.0


def warm_up() -> None:
    _first_breach(np.zeros((0, 6)), np.zeros((4, 0)), 0.0)
