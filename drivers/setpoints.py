"""Which setpoints an arm may follow."""

import math

from hilctl.arms.arm import Arm, Joint
from hilctl.messages.arm import Setpoint

MAX_STIFFNESS = 3.0
START_DISTANCE = 0.1
"""rad from the arm at which a stream may begin, at the start of an epoch or after guiding."""
_POSITION_SLACK = 0.01
_SPEED_SLACK = 0.1
_STEP_SLACK = 0.3
"""rad/s by which the angles may disagree with the speeds."""


def speed_limit(joint: Joint, distance: float) -> float:
    """The maker's limit on the speed toward an end stop that is `distance` away."""
    if joint.taper is None:
        return joint.velocity
    offset, rate = joint.taper
    return min(joint.velocity, max(0.0, math.sqrt(2 * rate * max(distance, 0.0)) - offset))


class SetpointCheck:
    """Judges control's stream, which has a setpoint every `period` s, none older than `max_age` s."""

    def __init__(self, arm: Arm, period: float, max_age: float) -> None:
        self._joints, self._period, self._max_age = arm.joints, period, max_age
        self._max_lag = max_age / period + 3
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
        for number, (joint, torque) in enumerate(zip(self._joints, tau, strict=True), 1):
            if abs(torque) > joint.effort:
                return f"asks {abs(torque):.3g} N·m of joint {number}, over its {joint.effort:g} N·m"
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
        rows = zip(self._joints, setpoint.q, setpoint.dq, last.q, last.dq, strict=True)
        for number, (joint, q, dq, q_last, dq_last) in enumerate(rows, 1):
            step, speed = q - q_last, abs(dq)
            if abs(dq - dq_last) > 2 * joint.acceleration * span + _SPEED_SLACK:
                return f"makes joint {number}'s speed jump from {dq_last:.3g} to {dq:.3g} rad/s"
            if abs(step - span * (dq + dq_last) / 2) > (_STEP_SLACK + joint.acceleration * span) * span:
                return f"makes joint {number} jump by {abs(step):.3g} rad in {1000 * span:.0f} ms"
            # A hand can leave a joint beyond a limit, or too fast. Slowing down and going back are allowed.
            room = joint.upper - q if step > 0 else q - joint.lower
            if step and room < -_POSITION_SLACK and not speed < abs(dq_last):
                return f"takes joint {number} to {q:.4g} rad, outside {joint.lower:.4g} to {joint.upper:.4g}"
            if speed > _SPEED_SLACK and speed >= abs(dq_last):
                limit = speed_limit(joint, room)
                if speed > limit + _SPEED_SLACK:
                    return f"turns joint {number} at {speed:.3g} rad/s, over its {limit:.3g} rad/s"
        return None
