"""A UR as an arm driver: `servoJ` at the robot's rate, and freedrive for guiding."""

import os

from msgspec.structs import replace

from hilctl.arms.tables import with_payload
from hilctl.bus.sockets import socket_folder
from hilctl.config import CellConfig
from hilctl.errors import DeviceError, RefusedError
from hilctl.geometry.lie import exp
from hilctl.messages import Triple
from hilctl.messages.arm import Grip
from hilctl.runtime.home import home

from ..interface import Command, Reading, read_options
from . import readiness
from .calibration import calibrated_arm, read_geometry
from .conditions import hindrance
from .force import EstimatedForce, WristForce
from .options import UROptions
from .polyscope_x import PolyScopeX, find_dashboard
from .session import WorkerSession
from .wire import MoveFingers, Servo, Settings, Tare, ToolLoad

ROBOT_WATCHDOG = 0.1
"""The least time that the robot's watchdog allows: nothing feeds it during a change of mode."""
SILENT_LINK = 0.05
_PIPELINE = 4
"""Periods from a setpoint to its state, besides the servo's lookahead."""


class URDriver:
    diagnose = staticmethod(readiness.diagnose)

    def __init__(self, config: CellConfig) -> None:
        self._config, self._host = config, readiness.address(config)
        self._options = read_options(config, UROptions)
        self._dashboard = find_dashboard(self._host)
        self._cores = os.sched_getaffinity(0)
        self._link_timeout = max(config.watchdog, SILENT_LINK)
        self._robot_watchdog = max(config.watchdog, ROBOT_WATCHDOG)
        self._asked_grip = self._grip_done = 0
        self._under_way = False
        """Until the first command, a tare is the cell's start and nobody's request."""
        self._check_setup()
        # A protective stop is what a killed driver leaves behind. Starting in it lets the user recover.
        if self._dashboard.safety_mode() != "PROTECTIVE_STOP":
            self._check_free()
        self.arm = replace(
            calibrated_arm(config.arm, read_geometry(self._host)),
            gripper_width=self._options.gripper_width,
            delay=self._options.lookahead + _PIPELINE / config.rate,
            senses_force=config.rate == readiness.RATES[5],
        )
        self._force = WristForce(self.arm.tool)
        self._estimate = EstimatedForce(config.limits.force, 1 / config.rate)
        exp((0.0, 0.0, 0.0))  # compiles before the robot is enabled
        self._connect()

    def await_reading(self, timeout: float) -> bool:
        """The robot repeats a target that it has had, so the host keeps the robot's time and not its own."""
        return self._session.wait(timeout)

    def read(self, now: float) -> Reading:
        if sample := self._session.take():
            self._sample, self._silence = sample, 0
        else:  # counted in cycles, so that a stall of this process is not blamed on the link
            self._silence += 1
            if self._silence > self._link_timeout * self._config.rate:
                self._session.fail(
                    f"no state has come from the robot at {self._host} for {1000 * self._link_timeout:g} ms; "
                    "check the link"
                )
        sample = self._sample
        self._grip_done = self._grip_done if sample.grip_done is None else sample.grip_done
        rx, ry, rz = sample.pose[3:]
        rotation = exp((rx, ry, rz))
        reading = Reading(
            sample.q,
            sample.dq,
            gripper=sample.gripper,
            grip_done=self._grip_done,
            grasping=sample.grasping,
            speed_scale=min(max(sample.speed_scale, 0.0), 1.0),
            pose=[*sample.pose[:3], *rotation],
            fault=sample.fault,
        )
        if not self.arm.senses_force:
            reading.fault = sample.fault or self._estimate.excess(sample.wrench)
        elif sample.tares == self._tares:
            reading.wrench = self._force.at_tool(sample.wrench, rotation)
        return reading

    def write(self, command: Command) -> None:
        if command.guide:  # a hand may push as it likes
            self._estimate.restart()
        self._under_way = True
        self._session.send(Servo(command.q, command.guide, self._sample.stamp))
        self._check_zero()  # not in `read`, since a cell that starts is read once before its tare

    def grip(self, grip: Grip) -> None:
        self._asked_grip = grip.id
        if not self._session.send(MoveFingers(grip)):
            raise DeviceError("the gripper's command could not be sent to the robot; check the link")

    def stop_gripper(self) -> None:
        self.grip(Grip(self._asked_grip, 0.0, stop=True))

    def set_payload(self, mass: float, centre: Triple) -> None:
        if self._sample.fault or self._session.failure or not self._session.send(ToolLoad(mass, centre)):
            raise RefusedError("the robot is stopped; run `hilctl recover` before setting the payload")
        self.arm = with_payload(self.arm, mass, centre)
        self.tare()

    def tare(self) -> None:
        """The wrench is zero until the worker has done it."""
        if self.arm.senses_force:
            if self._session.failure or not self._session.send(Tare(vouched=self._under_way)):
                raise RefusedError("the robot is not connected; run `hilctl recover` before a tare")
            self._tares += 1

    def recover(self) -> None:
        """Always with a new worker and a new script: the old ones could be in any state."""
        self._session.close()
        self._session.failure = self._session.failure or "the robot is not connected"
        self._check_setup()
        self._dashboard.stop_program()
        if self._dashboard.safety_mode() == "PROTECTIVE_STOP":
            self._dashboard.unlock_protective_stop()
        self._check_free()
        self._grip_done = self._asked_grip
        self._connect()
        self._estimate.restart()
        self._check_zero()

    def close(self) -> None:
        self._session.close()

    def _connect(self) -> None:
        (folder := socket_folder(home())).mkdir(mode=0o700, exist_ok=True)
        settings = Settings(
            self._host,
            self._config.rate,
            self._robot_watchdog,
            self._options,
            isinstance(self._dashboard, PolyScopeX),
            str(folder / f"ur-{self._host}.zero") if self.arm.senses_force else None,
        )
        self._session = WorkerSession(settings, self._cores)
        self._sample, self._silence, self._tares = self._session.first, 0, 0
        self.arm = with_payload(self.arm, self._session.payload.mass, self._session.payload.centre)

    def _check_zero(self) -> None:
        if self._sample.doubt and self._sample.tares == self._tares:
            raise DeviceError(self._sample.doubt)

    def _check_setup(self) -> None:
        for finding in readiness.check_setup(self._config):
            if finding.level == "problem":
                raise DeviceError(f"{finding.what}; {finding.fix}")

    def _check_free(self) -> None:
        if hindered := hindrance(self._dashboard.safety_mode(), self._dashboard.robot_mode()):
            raise DeviceError("; ".join(hindered))
