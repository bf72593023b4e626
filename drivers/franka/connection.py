"""One connection to a robot. Its thread makes every call that can block."""

import logging
import re
import threading
import time
from contextlib import suppress
from typing import Any

import numpy as np

from hilctl.arms.tables import load_arm
from hilctl.config import CellConfig
from hilctl.errors import DeviceError

from ..interface import Command
from . import threads
from .description import Load
from .library import error_type, explain, load_franky
from .options import checked_options, reflex_force
from .reflex import clear_reflex

PRIORITY = 99
"""libfranka gives this to whichever thread connects, and the torque loop inherits it from there."""
_TIMEOUT = 5.0
_POLL = 0.01
_SHORTEST_SILENCE = 0.02
"""The robot itself gives up after twenty packets."""
_GAIN_SMOOTHING = 0.01
_REFLEX_LEVER = 0.8
"""m at which the reflex's force gives a joint's threshold, unless the joint is weaker than that."""
_REFLEX_MOMENT = 30.0
_FEW_LOST = 0.95
"""The share of commands that must arrive, below which libfranka's own communication test warns."""
_SUCCESS_WINDOW, _WARNING_INTERVAL = 0.2, 10.0

_log = logging.getLogger(__name__)


class Connection:
    """Connects and reads. Only after `take_control` does it send the robot anything that could move it."""

    def __init__(self, config: CellConfig, clearing: bool = False) -> None:
        """`clearing` lets it clear a reflex, if the robot accepts no connection before that."""
        self._clearing, self._damping = clearing, np.array(checked_options(config).damping)
        self._franky, self._force = load_franky(), reflex_force(config)
        self._host, self._joints = str(config.arm.host), load_arm(config.arm).joints
        self._stiffness = np.array([joint.stiffness for joint in self._joints])
        self._timeout = max(config.watchdog, _SHORTEST_SILENCE)
        self.fault: str | None = None
        """The first reason why the robot no longer follows. Only a new connection clears it."""
        self._error_type = DeviceError
        self.state: Any = None
        self.urdf: str | None = None
        self.tracking = False
        self._robot: Any = None
        self._tracker: Any = None
        self._shares: list[float] = []
        self._load: Load | None = None
        self._aiming = threading.Lock()
        self._moving_since: float | None = None
        """When the tracker got its target, if that is not one to stand still at."""
        self._read_at, self._silence = time.monotonic(), 0.0
        self._wanted = self._closing = False
        self._ready = threading.Event()
        self._thread = threads.start(self._serve, "franka", PRIORITY)
        self._await_ready()

    def take_control(self, load: Load | None = None) -> None:
        """Clear what errors the robot can clear, and hold it where it is, in torque control."""
        self._ready.clear()
        self._load, self._wanted = load, True
        self._await_ready()

    def change_load(self, load: Load) -> None:
        """Returns at once. The robot takes a load only between motions, so `tracking` lapses briefly."""
        self._load, self.tracking = load, False

    def read(self) -> Any:
        """The newest state, without waiting for one."""
        before, now = self.state.time.to_msec(), time.monotonic()
        if self.tracking and self._robot.is_in_control:  # or else franky waits for the next state
            self.state = self._robot.state
        # libfranka takes a second to notice a dead link. A stall of this process is not the link's.
        elapsed, self._read_at = min(now - self._read_at, 0.002), now
        self._silence = self._silence + elapsed if self.state.time.to_msec() == before else 0.0
        if self._silence > (limit := self._timeout if self.tracking else _TIMEOUT) and not self.fault:
            self.halt(
                f"the link to the robot at {self._host} is frozen: no state came for {1000 * limit:g} ms. "
                "Check the cable, and that the robot is on"
            )
        return self.state

    def aim(self, target: Command, shares: list[float]) -> None:
        """`shares` is each joint's share of its stiffness."""
        with self._aiming:
            if self.tracking and not self.fault:
                self._aim(target, shares)

    def halt(self, reason: str) -> None:
        """Latch a fault. Should the torque loop live on, it holds the arm where that was last seen."""
        with self._aiming:
            self.fault = self.fault or reason
            if self.tracking:
                self._aim(Command(self.state.q, [0.0] * 7, [0.0] * 7), [1.0] * 7)

    def close(self, clearing: bool = False) -> None:
        """The robot's own controller takes over, and holds the arm. `clearing` clears a reflex first."""
        self._clearing = clearing
        self.halt("the connection to the robot is closed")
        self._closing, self.tracking = True, False
        threads.finish(self._thread, 2.0)

    def _aim(self, target: Command, shares: list[float]) -> None:
        # The target comes first, so as never to stiffen on an old one.
        self._tracker.set_target(target.q, target.dq, target.tau)
        if shares != self._shares:
            self._shares = shares
            self._tracker.set_gains(
                stiffness=self._stiffness * shares, damping=self._damping * np.sqrt(shares)
            )
        self._moving_since = time.monotonic() if target.guide or any(target.dq) else None

    def _await_ready(self) -> None:
        if not self._ready.wait(_TIMEOUT):
            self.fault = (
                f"the robot at {self._host} gave no answer in {_TIMEOUT:g} s. "
                "Check the address and the cable, and stop any other program that is connected to it"
            )
        if fault := self.fault:
            self.close()
            raise self._error_type(fault)

    # The rest runs in the connection's thread.

    def _serve(self) -> None:
        try:
            self._connect()
            while not self._closing:
                if self._wanted and not self.fault:
                    self._control()
                else:
                    time.sleep(_POLL)
                    self.state = self._robot.state
            if self._clearing and self._robot.state.robot_mode == self._franky.RobotMode.Reflex:
                self._robot.recover_from_errors()
        except Exception as error:
            self._fail(error)
        while not self._closing:
            time.sleep(_POLL)
        self._tracker = self._robot = None  # the only way to hang up

    def _connect(self) -> None:
        try:
            self._robot = self._open()
        except self._franky.CommandException as error:
            # Before 0.9, libfranka does not name the mode.
            if not (self._clearing and re.search(r'current mode(!| \("?Reflex)', str(error))):
                raise
            clear_reflex(self._host)
            self._robot = self._open()
        self.state, self.urdf = self._robot.state, getattr(self._robot, "model_urdf", None)
        self._ready.set()

    def _open(self) -> Any:
        # franky's constructor sets the thresholds in any case, by default so low that a hand trips them.
        return self._franky.Robot(
            self._host,
            default_torque_threshold=min(self._torque_thresholds()),
            default_force_threshold=self._force,
            realtime_config=self._franky.RealtimeConfig.Ignore,
        )

    def _torque_thresholds(self) -> list[float]:
        return [min(_REFLEX_LEVER * self._force, 0.95 * joint.effort) for joint in self._joints]

    def _control(self) -> None:
        """One motion: until a reflex, a new load or the close."""
        try:
            load = self._load
            self._prepare(load)
            self._start_tracker()
            quiet_until = self.state.time.to_sec() + _SUCCESS_WINDOW  # the rate is of the last 100 commands
            while self.tracking and load is self._load and not self._robot.join_motion(_POLL):
                # The tracker has no watchdog, and would push on with a stale speed or stay limp.
                since = self._moving_since
                if since and time.monotonic() - since > self._timeout:
                    self.state = self._robot.state  # the arm has moved on since the loop last read it
                    self.halt(f"the arm's loop stalled for more than {1000 * self._timeout:g} ms")
                if (state := self.state).time.to_sec() > quiet_until and _warn_of_losses(state):
                    quiet_until = state.time.to_sec() + _WARNING_INTERVAL
            self.tracking = False
            # franky's gentle stop leaves only damping for a while, so an unknown load would sink.
            self._robot.stop()
            with suppress(self._franky.ControlException):
                self._robot.join_motion()
        except (self._franky.ControlException, self._franky.CommandException) as error:
            self._fail(error)

    def _prepare(self, load: Load | None) -> None:
        if self.state.robot_mode == self._franky.RobotMode.Reflex:
            self._robot.recover_from_errors()
        self._robot.set_collision_behavior(
            self._torque_thresholds(), [self._force] * 3 + [_REFLEX_MOMENT] * 3
        )
        self._robot.set_k(np.eye(4).ravel())  # the wrench is reported about this frame
        if load:
            self._robot.set_load(*load)

    def _start_tracker(self) -> None:
        self._tracker = self._franky.JointImpedanceTracker(
            self._robot,
            stiffness=self._stiffness,
            damping=self._damping,
            compensate_coriolis=False,  # the feed-forward torque holds it, in guide mode too
            gains_time_constant=_GAIN_SMOOTHING,
        )
        # Even when closing: if a stop overtakes the start, libfranka waits for that start for ever.
        while self._robot.state.robot_mode != self._franky.RobotMode.Move:
            self._robot.join_motion(0.001)  # raises if the robot refuses
        self.state, self._shares, self._moving_since, self._silence = self._robot.state, [], None, 0.0
        self.tracking = not self._closing
        self._ready.set()

    def _fail(self, error: Exception) -> None:
        if not self.fault:
            self._error_type, self.fault = error_type(error), explain(error, self._host)
        self.tracking = False
        self._ready.set()


def _warn_of_losses(state: Any) -> bool:
    losing = 0 < (rate := state.control_command_success_rate) < _FEW_LOST  # it is 0 once the motion has ended
    if losing:
        _log.warning(
            "only %.0f%% of the last 100 commands reached the robot in time, and it stops after 20 in a row "
            "are lost; run `hilctl doctor`, and see docs/realtime.md",
            100 * rate,
        )
    return bool(losing)
