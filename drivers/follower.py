"""The motion that a driver is given: control's stream, made continuous across gaps, and the stop."""

import math

import ruckig

from hilctl.arms.arm import Arm, Joint
from hilctl.messages.arm import Setpoint

from .interface import Command
from .kinematics import Kinematics
from .setpoints import speed_limit

_REJOIN_RATE = 25.0
"""1/s at which an offset from the stream decays. Speed follows four times faster: critical damping."""
_CATCH_UP_SPEED = 0.1
_RAMP = 0.01
"""Seconds in which acceleration and torque build up."""
_STIFFENING = 4.0
"""The fastest change of the share of stiffness, per second."""


class SetpointFollower:
    """Each of `follow`, `coast` and `brake` advances `command` by one period."""

    def __init__(self, arm: Arm, period: float, q: list[float]) -> None:
        self._joints, self._dt = arm.joints, period
        self._kinematics = Kinematics(arm)
        self._zeros = [0.0] * len(q)
        self._fade = math.exp(-period / _RAMP)
        self.command = Command(q, self._zeros, self._zeros)
        self._dq_before = self._zeros
        self._followed: Setpoint | None = None
        """The setpoint of the period before, if there was one."""
        self._offset: list[float] | None = None
        self._stop: ruckig.Trajectory | None = None
        self._stop_time = 0.0

    @property
    def moving(self) -> bool:
        return any(self.command.dq)

    def follow(self, setpoint: Setpoint) -> None:
        """An unbroken stream passes as it is. After a gap, the command eases back onto it."""
        before, dt, share = self._followed, self._dt, self.command.stiffness
        self._stop = None
        if share != setpoint.stiffness:
            share = _clip(setpoint.stiffness, share - _STIFFENING * dt, share + _STIFFENING * dt)
        if before is None or setpoint.seq != before.seq + 1:
            rows = zip(self.command.q, setpoint.q, setpoint.dq, strict=True)
            self._offset = [q - (goal - speed * dt) for q, goal, speed in rows]
            self._rejoin(setpoint, self._offset, self._accelerations(), share)
        elif self._offset:
            lead = [(new - old) / dt for new, old in zip(setpoint.dq, before.dq, strict=True)]
            self._rejoin(setpoint, self._offset, lead, share)
        else:
            self._advance(setpoint.q, setpoint.dq, setpoint.tau, share)
        self._followed = setpoint

    def coast(self) -> None:
        """Carry on as the stream was going."""
        dq = self._limited([a * self._fade for a in self._accelerations()])
        self._followed = None
        self._advance(self._reached(dq), dq, self.command.tau, self.command.stiffness)

    def brake(self) -> None:
        """Stop as fast as the limits allow, and then hold."""
        if self._stop is None:
            self._stop, self._stop_time, self._followed = self._plan_stop(), 0.0, None
        self._stop_time += self._dt
        q, dq, torque = self.command.q, self._zeros, self._zeros
        if self._stop_time < self._stop.duration:
            _, dq, ddq = self._stop.at_time(self._stop_time)
            q = self._reached(dq)
            torque = self._kinematics.inertial_torque(q, dq, ddq)
        self._advance(q, dq, self._eased(torque), self.command.stiffness)

    def guide(self, q: list[float], dq: list[float], tau: list[float]) -> None:
        """Go along with the hand, so that whatever comes next starts from the arm's own motion."""
        dq = [_clip(v, -joint.velocity, joint.velocity) for v, joint in zip(dq, self._joints, strict=True)]
        self._followed, self._stop, self._dq_before = None, None, dq
        self.command = Command(q, dq, self._eased(tau), self.command.stiffness, guide=True)

    def _rejoin(self, setpoint: Setpoint, offset: list[float], lead: list[float], share: float) -> None:
        """`offset` is the command less the stream, and `lead` the stream's acceleration."""
        dt = self._dt
        ahead = sum(o * v for o, v in zip(offset, setpoint.dq, strict=True)) > 0
        fastest = _CATCH_UP_SPEED + (max(map(abs, setpoint.dq)) if ahead else 0.0)
        rate = min(_REJOIN_RATE, fastest / (max(map(abs, offset)) + 1e-12))
        rows = zip(offset, lead, self.command.dq, setpoint.dq, strict=True)
        dq = self._limited([a - 4 * _REJOIN_RATE * (rate * o + v + a * dt - goal) for o, a, v, goal in rows])
        slip = [v - goal for v, goal in zip(dq, setpoint.dq, strict=True)]
        offset = [o + s * dt for o, s in zip(offset, slip, strict=True)]
        self._offset = offset if max(map(abs, offset)) > 1e-9 or max(map(abs, slip)) > 1e-7 else None
        q = [goal + o for goal, o in zip(setpoint.q, offset, strict=True)]
        self._advance(q, dq, self._eased(setpoint.tau) if self._followed is None else setpoint.tau, share)

    def _limited(self, wanted: list[float]) -> list[float]:
        """The speeds after one period of the wanted accelerations, as far as every limit allows."""
        dt, speeds = self._dt, []
        for joint, a, q, v, before in zip(
            self._joints, wanted, self.command.q, self.command.dq, self._dq_before, strict=True
        ):
            soon = q + 2 * _RAMP * v
            down, up = _safe_speed(joint, soon - joint.lower), _safe_speed(joint, joint.upper - soon)
            a = _clip(a, (-down - v) / _RAMP, (up - v) / _RAMP)
            last, change = (v - before) / dt, joint.jerk * dt
            a = _clip(_clip(a, last - change, last + change), -joint.acceleration, joint.acceleration)
            speeds.append(v + a * dt)
        return speeds

    def _plan_stop(self) -> ruckig.Trajectory:
        """All joints stop together, which keeps the direction, unless that takes one past its limit."""
        count, joints = len(self._joints), self._joints
        start, stop = ruckig.InputParameter(count), ruckig.Trajectory(count)
        start.control_interface = ruckig.ControlInterface.Velocity
        start.current_position, start.current_velocity = self.command.q, self.command.dq
        start.current_acceleration = [
            _clip(a, -j.acceleration, j.acceleration)
            for a, j in zip(self._accelerations(), joints, strict=True)
        ]
        start.max_acceleration = [joint.acceleration for joint in joints]
        start.max_jerk = [min(joint.jerk, 2 * joint.acceleration / _RAMP) for joint in joints]
        for start.synchronization in (ruckig.Synchronization.Phase, ruckig.Synchronization.No):
            try:
                ruckig.Ruckig(count).calculate(start, stop)
            except ruckig.RuckigError:  # only finding a common duration can fail
                continue
            if all(
                j.lower <= q <= j.upper for j, q in zip(joints, stop.at_time(stop.duration)[0], strict=True)
            ):
                break
        return stop

    def _reached(self, dq: list[float]) -> list[float]:
        return [angle + speed * self._dt for angle, speed in zip(self.command.q, dq, strict=True)]

    def _accelerations(self) -> list[float]:
        return [(new - old) / self._dt for new, old in zip(self.command.dq, self._dq_before, strict=True)]

    def _eased(self, goal: list[float]) -> list[float]:
        return [new + (old - new) * self._fade for old, new in zip(self.command.tau, goal, strict=True)]

    def _advance(self, q: list[float], dq: list[float], tau: list[float], stiffness: float) -> None:
        self._dq_before, self.command = self.command.dq, Command(q, dq, tau, stiffness)


def _safe_speed(joint: Joint, distance: float) -> float:
    """Toward an end stop, the speed from which the joint can still brake."""
    return min(speed_limit(joint, distance), math.sqrt(1.6 * joint.acceleration * max(distance, 0.0)))


def _clip(value: float, lowest: float, highest: float) -> float:
    return lowest if value < lowest else highest if value > highest else value
