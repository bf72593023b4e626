"""What every arm driver shares: the setpoint check, the watchdog, the stop and the latched fault."""

import logging
import math
import secrets
import time
from typing import Any

from hilctl.arms.arm import Arm
from hilctl.arms.tables import check_load
from hilctl.config import CellConfig
from hilctl.errors import ConfigError, DeviceError, HilctlError, InputError, RefusedError
from hilctl.link import Progress, silent
from hilctl.messages import Request
from hilctl.messages.arm import (
    ArmState,
    DescribeArm,
    Grip,
    HaltArm,
    RecoverArm,
    SetPayload,
    Setpoint,
    TareArm,
)

from .follower import SetpointFollower
from .interface import ArmDriver, Reading, find_driver
from .kinematics import Kinematics, compile_kernels
from .setpoints import SetpointCheck

BRIDGE = 0.008
"""Seconds without a setpoint through which the arm carries on. Then it brakes, fault or not."""
LONGEST_TRIAL = 60.0  # s

_log = logging.getLogger(__name__)


class ArmHost:
    """One driver, and all that stands between it and control. It has no sockets and no clock."""

    def __init__(self, config: CellConfig, revived: bool = False) -> None:
        """`revived` says that it replaces a host that died, perhaps with the tool pressing on something."""
        kind = find_driver(config.arm.driver)
        if not hasattr(kind, "write"):
            raise ConfigError(f"arm.driver is {config.arm.driver!r}, which does not drive an arm")
        self._period, self._watchdog = 1 / config.rate, config.watchdog
        if self._watchdog < 2 * self._period:
            raise ConfigError(
                f"watchdog is {config.watchdog:g} s; it must be at least two periods, {2 * self._period:g} s"
            )
        self._seq, self._epoch = 0, secrets.randbelow(2**30)
        self._now, self._tares = 0.0, 0
        self._fault: str | None = None
        self._grip: Grip | None = None
        """The last that control sent."""
        self._started: int | None = None
        """The id of the last that the driver was given."""
        self._in_command = False
        self._after_trial: SetPayload | None = None
        self._trial_ends = math.inf
        compile_kernels()  # a robot's own watchdog may be running once its driver exists
        self.driver: ArmDriver = kind(config)
        try:
            self._take_hold()
            if not revived and (tare := getattr(self.driver, "tare", None)):
                tare()
        except BaseException:
            self.driver.close()
            raise

    @property
    def arm(self) -> Arm:
        return self.driver.arm

    def step(self, now: float, setpoint: Setpoint | None) -> ArmState:
        """One cycle. `setpoint` is the newest that has arrived since the last."""
        # After a stall of this process, control has had no state to answer, and is not to blame.
        elapsed, self._now = min(now - self._now, 1.5 * self._period), now
        self._read()
        if self._fault is None and setpoint is not None and self._accepts(setpoint):
            self._silence, self._missed = 0.0, 0
            self._obey(setpoint)
        else:
            self._do_without(elapsed)
        if self._in_command:
            self._write()
        if now > self._trial_ends and self._fault is None and self._holds_still:
            self._end_trial()
        return self._state()

    def handle(self, request: Request[Any], progress: Progress = silent) -> Any:
        match request:
            case DescribeArm():
                return self.arm
            case HaltArm(reason):
                return self._latch(reason)
            case RecoverArm():
                return self._recover()
            case SetPayload():
                return self._set_payload(request)
            case TareArm():
                return self._tare()
        if handle := getattr(self.driver, "handle", None):
            return handle(request, progress)
        raise RefusedError(
            f"only the simulated arm has a hand; this one cannot answer {type(request).__name__}"
        )

    def close(self) -> None:
        try:
            self._come_to_rest("the arm's driver is closing")
            self._end_trial()
        finally:
            self.driver.close()

    def _take_hold(self) -> None:
        reading = self._checked(self.driver.read(self._now))
        kinematics = Kinematics(self.arm)
        if reading.pose and (mismatch := kinematics.mismatch(reading.q, reading.pose)):
            raise DeviceError(mismatch)
        self._reading, self._kinematics, self._started = reading, kinematics, None
        self._follower = SetpointFollower(self.arm, self._period, reading.q)
        self._fault, self._in_command = reading.fault, True
        self._begin_epoch()

    def _begin_epoch(self) -> None:
        self._check = SetpointCheck(self.arm, self._period, self._watchdog)
        self._silence, self._missed = 0.0, 0
        self._epoch += 1

    def _accepts(self, setpoint: Setpoint) -> bool:
        if setpoint.epoch != self._epoch or not self._check.is_news(setpoint, self._now, self._seq):
            return False
        if objection := self._check.objection(setpoint, self._follower.command.q, self._reading.q):
            self._latch(f"control sent a setpoint that {objection}")
        return objection is None

    def _obey(self, setpoint: Setpoint) -> None:
        if setpoint.guide or self._follower.command.guide:
            self._go_with_the_hand(setpoint.tau)
        if not setpoint.guide:
            self._follower.follow(setpoint)
        if (grip := setpoint.grip) and grip != self._grip and self.arm.gripper_width:
            self._grip = grip
            if grip.stop:
                self._stop_gripper()
            else:
                self._start_gripper(grip)

    def _start_gripper(self, grip: Grip) -> None:
        try:
            self._started = grip.id
            self.driver.grip(Grip(grip.id, min(max(grip.width, 0.0), self.arm.gripper_width), grip.force))
        except Exception as error:
            self._blame_driver(error)

    def _stop_gripper(self) -> None:
        """A driver without the method finishes its move: any grip sent in its place might let go."""
        if self._fingers_moving and (stop := getattr(self.driver, "stop_gripper", None)):
            try:
                stop()
            except Exception as error:
                self._blame_driver(error)

    @property
    def _fingers_moving(self) -> bool:
        return self._started not in (None, self._reading.grip_done)

    @property
    def _grip_done(self) -> int:
        """A grip that was stopped before it got here counts too, although the driver never saw it."""
        if self._grip and self._grip.stop and not self._fingers_moving:
            return self._grip.id
        return self._reading.grip_done

    def _do_without(self, elapsed: float) -> None:
        streaming = self._check.last is not None and self._fault is None
        if streaming:
            self._silence, self._missed = self._silence + elapsed, self._missed + 1
            if self._silence >= self._watchdog - 1e-9:
                self._latch(f"no setpoint came from control for {1000 * self._watchdog:g} ms")
                streaming = False
        if self._follower.command.guide:
            self._go_with_the_hand(self._follower.command.tau)
            if streaming:
                return
        if streaming and self._missed <= max(1, round(BRIDGE / self._period)):
            self._follower.coast()
        else:
            self._follower.brake()

    def _go_with_the_hand(self, tau: list[float]) -> None:
        reading = self._reading
        # A position servo comes out of freedrive at rest.
        self._follower.guide(reading.q, reading.dq if self.arm.compliant else [0.0] * len(reading.q), tau)

    def _read(self) -> None:
        try:
            self._reading = self._checked(self.driver.read(self._now))
            if self._reading.fault:
                self._latch(self._reading.fault)
        except Exception as error:
            self._reading.dq = [0.0] * len(self._reading.q)
            self._blame_driver(error)

    def _checked(self, reading: Reading) -> Reading:
        if not len(reading.q) == len(reading.dq) == len(self.arm.joints):
            raise DeviceError(
                f"the robot has {len(reading.q)} joints, and the {self.arm.name} {len(self.arm.joints)}; "
                "correct arm.model"
            )
        if len(reading.external_torque) not in (0, len(reading.q)):
            raise DeviceError("the driver must give an external torque for every joint, or for none")
        forces = sum(reading.wrench) + sum(reading.external_torque)
        others = forces + reading.speed_scale + (reading.gripper or 0.0)
        if not math.isfinite(sum(reading.q) + sum(reading.dq) + others):
            raise DeviceError("the robot's state holds NaN or infinity")
        return reading

    def _write(self) -> None:
        try:
            self.driver.write(self._follower.command)
        except Exception as error:
            self._blame_driver(error)

    def _state(self) -> ArmState:
        reading = self._reading
        self._seq += 1
        x, y, z, qx, qy, qz, qw = self._kinematics.tool_pose(reading.q)
        return ArmState(
            self._seq,
            self._now,
            self._epoch,
            reading.q,
            reading.dq,
            (x, y, z),
            (qx, qy, qz, qw),
            reading.wrench,
            reading.gripper,
            self._grip_done,
            reading.grasping,
            reading.speed_scale,
            self._fault,
            reading.external_torque,
            self._tares,
        )

    def _latch(self, reason: str) -> None:
        """The first cause is the one to report."""
        if self._fault is None:
            self._fault = reason or "the arm was halted"
            self._stop_gripper()

    def _blame_driver(self, error: Exception) -> None:
        if isinstance(error, HilctlError):
            self._latch(str(error))
        elif self._fault is None:
            _log.exception("the arm's driver failed")
            self._latch(f"the arm's driver failed: {type(error).__name__}: {error}")

    def _come_to_rest(self, reason: str) -> None:
        """Brake here and now, since no more steps will come until the caller is done."""
        self._latch(reason)
        while self._follower.moving or self._follower.command.guide:
            time.sleep(self._period)
            self.step(self._now + self._period, None)

    def _recover(self) -> int:
        self._come_to_rest("the arm's recovery has failed")
        # Should this fail halfway, the robot may be live again, and far from the last command.
        self._in_command = False
        self.driver.recover()
        self._take_hold()
        if self._fault:
            raise DeviceError(self._fault)
        return self._epoch

    def _set_payload(self, request: SetPayload) -> None:
        if not (set_payload := getattr(self.driver, "set_payload", None)):
            raise RefusedError("this driver cannot set the payload; set it on the robot")
        check_load(request.mass, self.arm.rated_load, self.arm.name)
        if not math.hypot(*request.centre) <= 1:
            raise InputError(f"the centre of mass {list(request.centre)} must lie within 1 m of the flange")
        if not (request.seconds is None or 0 < request.seconds <= LONGEST_TRIAL):
            raise InputError(f"a payload is tried for up to {LONGEST_TRIAL:g} s, not {request.seconds:g} s")
        if not self._holds_still:
            raise RefusedError("the payload is set while the arm holds still; run `hilctl stop` first")
        earlier = self._after_trial or SetPayload(self.arm.tool.mass, self.arm.tool.centre_of_mass)
        set_payload(request.mass, request.centre)
        self._after_trial = earlier if request.seconds else None
        self._trial_ends = self._now + (request.seconds or math.inf)
        self._begin_epoch()  # which makes control ask for the arm again

    def _end_trial(self) -> None:
        """If the robot refuses, that is a fault, and it is asked again after the recovery."""
        if earlier := self._after_trial:
            try:
                self._set_payload(earlier)
            except Exception as error:
                self._latch(
                    f"the payload could not be put back to {earlier.mass:g} kg after a trial: {error}"
                )

    def _tare(self) -> None:
        if self._fault or not self._holds_still:
            raise RefusedError("the force reading is zeroed only while the arm holds still, with no fault")
        if tare := getattr(self.driver, "tare", None):
            tare()
        self._tares += 1  # in the very state whose reading changes, so control never takes that for a force

    @property
    def _holds_still(self) -> bool:
        return not self._follower.command.guide and max(map(abs, self._follower.command.dq)) <= 0.01
