"""The Franka Hand. Each of its calls blocks, even reading the width, so two threads make them."""

import math
import os
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from hilctl.errors import DeviceError
from hilctl.messages.arm import Grip
from hilctl.runtime import realtime

from . import threads
from .library import explain, load_franky
from .options import MAX_GRIP_FORCE

_TIMEOUT = 3.0
_EMPTY = 0.001
"""m between fingers that have closed on nothing."""
_TWITCH = 0.001
"""Seconds of travel from one state to the next, below which fingers count as being at rest."""
_OVERDUE = 1.0
"""Seconds beyond a full stroke after which the fingers are told to stop: `move` hangs on an object."""


class FrankaGripper:
    """Widths are in m, and speeds in m/s."""

    def __init__(self, host: str, speed: float, done: int = 0) -> None:
        self._franky, self._host, self._speed = load_franky(), host, speed
        self.width = self.max_width = 0.0
        self.grasping = False
        self.done = done
        """The last grip that has finished, and whose result `width` and `grasping` show."""
        self.fault: str | None = None
        self._device: Any = None
        self._grips: SimpleQueue[Grip | None] = SimpleQueue()
        self._latest: Grip | None = None
        self._cancelled: Grip | None = None
        self._under_way = Grip(done, 0.0)
        self._deadline: float | None = None
        """When the grip under way is to be stopped, unless it has been."""
        self._given_up_at = math.inf
        self._clamped = False
        """A grasp is in force, on an object or on nothing."""
        self._finished, self._closing = done, False
        self._ready, self._stopping = threading.Event(), threading.Lock()
        self._watcher = threads.start(self._watch, "franka-width", realtime.PRIORITY)
        if not self._ready.wait(_TIMEOUT) or self.fault:
            self._closing = True
            threads.finish(self._watcher, 0.0)
            raise DeviceError(self.fault or f"the gripper at {host} gave no answer in {_TIMEOUT:g} s")
        self._mover = threads.start(self._move, "franka-gripper", realtime.PRIORITY)

    @property
    def blockage(self) -> str | None:
        """The gripper often ignores a stop, and then obeys nothing until its fingers arrive."""
        if time.monotonic() < self._given_up_at:
            return None
        return "the gripper's fingers are blocked on their way to a width. Free them; to grasp, use `close`"

    def grip(self, grip: Grip) -> None:
        self._latest = grip
        self._grips.put(grip)

    def stop(self) -> None:
        self._cancelled = self._latest

    def close(self) -> None:
        """The fingers stay as they are, and keep what they hold."""
        self._closing = True
        self._grips.put(None)
        threads.finish(self._watcher, 1.2)
        threads.finish(self._mover, 0.2)
        self._device = None

    def _watch(self) -> None:
        _share_core()
        try:
            self._device = self._franky.Gripper(self._host)
            while not self._closing:
                finished, state = self._finished, self._device.state
                travelling = state.width < self.width - _TWITCH * self._speed and not state.is_grasped
                self.width, self.max_width, self._clamped = state.width, state.max_width, state.is_grasped
                self.grasping, self.done = state.is_grasped and state.width > _EMPTY, finished
                self._ready.set()
                self._stop_if_due(travelling)
        except Exception as error:
            self._fail(error)

    def _stop_if_due(self, travelling: bool) -> None:
        """End a grip that hangs, that a newer one replaces, or that has been cancelled.

        A stop takes the force off a grasp, so one that is cancelled is left alone once the fingers touch.
        """
        with self._stopping:
            deadline, grip = self._deadline, self._under_way
            cancelled = grip is self._cancelled and (travelling or grip.force <= 0)
            if deadline and (cancelled or time.monotonic() > deadline or not self._grips.empty()):
                self._deadline = None
                with suppress(self._franky.CommandException):
                    self._device.stop()

    def _move(self) -> None:
        _share_core()
        while (grip := self._grips.get()) and not self._closing:
            while self.done != self._finished and not (self._closing or self.fault):
                time.sleep(0.005)  # until the state shows the last grip's result
            if self._closing or not self._grips.empty():
                continue
            # A second grasp fails or hangs, as does closing further, and a stop would let go.
            needless = self._clamped and (grip.force > 0 or grip.width <= self.width)
            try:
                if not (needless or grip is self._cancelled):
                    self._carry_out(grip)
            except self._franky.CommandException as error:
                if self._deadline:  # it was not stopped from here
                    self._fail(error)
            except Exception as error:
                self._fail(error)
            self._deadline, self._given_up_at, self._finished = None, math.inf, grip.id

    def _carry_out(self, grip: Grip) -> None:
        with self._stopping:  # a stop that is meant for the last grip must not hit this one
            self._under_way = grip
            self._deadline = time.monotonic() + self.max_width / self._speed + _OVERDUE
            self._given_up_at = self._deadline + _TIMEOUT
        if grip.force <= 0:
            self._device.move(min(grip.width, self.max_width), self._speed)
        elif self._grasp(grip.force):
            with self._stopping:
                stopped, self._deadline = self._deadline is None, None
            # The gripper often obeys a stop only once it has grasped, and then takes the force off.
            if stopped and self._grips.empty() and not self._still_clamped():
                self._grasp(grip.force)

    def _still_clamped(self) -> bool:
        for _ in range(2):  # the first state may have been on its way already
            self._ready.clear()
            self._ready.wait(_TIMEOUT)
        return self._clamped

    def _grasp(self, force: float) -> bool:
        # The gripper lets go again unless it ends within these tolerances, and the width is unknown.
        return bool(self._device.grasp(0.0, self._speed, min(force, MAX_GRIP_FORCE), 1.0, 1.0))

    def _fail(self, error: Exception) -> None:
        if isinstance(error, self._franky.CommandException):
            reason = "it refused a command. Initialise it in Desk, under Settings, End Effector"
        else:
            reason = explain(error, self._host)
        self.fault = self.fault or f"the gripper failed: {reason}"
        self._ready.set()


def _share_core() -> None:
    """While a grip lasts, libfranka gives up its socket's lock only for the length of a yield.

    From another core, the thread that sends a stop can miss that moment for seconds.
    """
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def find_gripper(host: str, speed: float, wanted: bool | None, done: int = 0) -> FrankaGripper | None:
    """`wanted` is None where the cell file does not say whether there is one."""
    if wanted is False:
        return None
    try:
        gripper = FrankaGripper(host, speed, done)
    except DeviceError as error:
        if wanted is None:
            return None
        raise DeviceError(f"{error}. If there is no Franka Hand, set arm.options.gripper = false") from None
    if gripper.max_width < _EMPTY:
        gripper.close()
        raise DeviceError("the gripper does not know its stroke. Initialise it in Desk, under End Effector")
    return gripper
