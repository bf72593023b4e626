"""The grippers of a UR. Each lives in the worker, where a thread calls `poll` over and over."""

import socket
import time
from typing import Any

from hilctl.errors import DeviceError
from hilctl.messages.arm import Grip

from .options import ROBOTIQ, UROptions

ROBOTIQ_PORT = 63352
_ACTIVE, _MOVING, _STOPPED_CLOSING = 3, 0, 2
_PASSING_FAULTS, _OVERHEATED = (0, 5, 9), 8


class URGripper:
    """No gripper at all, and what the real ones share."""

    def __init__(self) -> None:
        self.wanted: Grip | None = None
        self.state: tuple[float | None, int | None, bool] = (None, None, False)
        """Width, the last grip that it finished, and whether it holds something."""
        self._started: Grip | None = None
        self._since = 0.0

    def poll(self) -> None:
        if (wanted := self.wanted) is not self._started and wanted:
            if not wanted.stop:
                self._start(wanted)
                self._since = time.monotonic()
            elif self._started and self._started.id != self.state[1]:
                self._stop()
            self._started = wanted
        width, at_rest, grasping = self._look(time.monotonic() - self._since)
        self.state = (width, self._started.id if self._started and at_rest else self.state[1], grasping)

    def _start(self, grip: Grip) -> None:
        pass

    def _stop(self) -> None:
        """Halt the grip under way, if this kind of gripper can."""

    def _look(self, elapsed: float) -> tuple[float | None, bool, bool]:
        return None, True, False


class Robotiq(URGripper):
    """Through the server that Robotiq's URCap runs on the controller."""

    def __init__(self, host: str, model: str, watchdog: float = 0.0) -> None:
        """It waits longer than the `watchdog`, so that a silent robot is not blamed on the gripper."""
        super().__init__()
        self._model = ROBOTIQ[model]
        self._goal: int | None = None
        self._held_at: int | None = None
        """Where the fingers held something when the last move began."""
        self._stopped = False
        try:
            self._link = socket.create_connection((host, ROBOTIQ_PORT), timeout=2 + 2 * watchdog)
        except OSError:
            raise DeviceError(
                f"no Robotiq gripper answers at {host}, port {ROBOTIQ_PORT}; install Robotiq's URCap"
            ) from None
        if self._get("STA") != _ACTIVE:  # activating closes the fingers, which is for the user to ask
            raise DeviceError("the Robotiq gripper is not activated; activate it on the pendant")

    def close(self) -> None:
        self._link.close()

    def _start(self, grip: Grip) -> None:
        model = self._model
        closes = grip.force > 0 or grip.width == 0
        self._goal = 255 if closes else model.count(grip.width)
        force = round(255 * min(max((grip.force - model.weakest) / (model.strongest - model.weakest), 0), 1))
        self._held_at, self._stopped = self._get("POS") if self.state[2] else None, False
        self._set(f"POS {self._goal} SPE 128 FOR {force} GTO 1")

    def _stop(self) -> None:
        """Fingers that close on an object are left to it: stopped, they would not follow it if it slipped."""
        holds = self._held_at is not None or self._get("OBJ") == _STOPPED_CLOSING
        if not (holds and (self._goal or 0) >= self._get("POS")):
            self._set("GTO 0")
            self._stopped = True

    def _look(self, elapsed: float) -> tuple[float | None, bool, bool]:
        if (code := self._get("FLT")) not in _PASSING_FAULTS:
            fix = "let it cool down" if code == _OVERHEATED else "activate it again on the pendant"
            raise DeviceError(f"the Robotiq gripper reports fault {code}; {fix}")
        if self._stopped:  # it then detects neither motion nor objects
            count = self._get("POS")
            return self._model.width_at(count), True, self._held_at is not None and count >= self._held_at
        # Its status is the last move's until it echoes the new goal and has got going.
        heard = elapsed > 0.1 and self._goal in (None, self._get("PRE"))
        if not heard and elapsed > 2:
            raise DeviceError("the Robotiq gripper does not follow; another program may be commanding it")
        motion = self._get("OBJ") if heard else _MOVING
        return self._model.width_at(self._get("POS")), motion != _MOVING, motion == _STOPPED_CLOSING

    def _set(self, assignments: str) -> None:
        if (answer := self._ask(f"SET {assignments}")) != "ack":
            raise DeviceError(f"the Robotiq gripper refused a command, answering {answer!r}")

    def _get(self, variable: str) -> int:
        name, _, value = (answer := self._ask(f"GET {variable}")).partition(" ")
        if value.startswith("?"):
            raise DeviceError(
                "the Robotiq gripper cannot be read, as in an emergency stop; "
                "power the arm on, and activate the gripper on the pendant"
            )
        if name != variable or not value.isdecimal():
            raise DeviceError(f"the Robotiq gripper answers {answer!r}; check its cable")
        return int(value)

    def _ask(self, line: str) -> str:
        try:
            self._link.sendall(f"{line}\n".encode())
            if answer := self._link.recv(256):
                return answer.decode(errors="replace").strip()
        except OSError:
            pass
        raise DeviceError("the link to the robot's Robotiq gripper is lost; check the cables")


class Digital(URGripper):
    """Opened and closed by one output. It tells nothing, so it counts as done after a set time.

    It cannot be stopped halfway: switching the output back would be a move of its own, and could let go.
    """

    def __init__(self, options: UROptions, outputs: Any, receive: Any) -> None:
        super().__init__()
        self._options = options
        self._set = outputs.setToolDigitalOut if options.on_tool else outputs.setStandardDigitalOut
        high = receive.getDigitalOutState(options.output + 16 * options.on_tool)
        self._closed: bool = high == (options.closes_when == "high")

    def _start(self, grip: Grip) -> None:
        options = self._options
        self._closed = grip.force > 0 or grip.width < options.width / 2
        if not self._set(options.output, self._closed == (options.closes_when == "high")):
            raise DeviceError(f"the robot did not set digital output {options.output}")

    def _look(self, elapsed: float) -> tuple[float | None, bool, bool]:
        at_rest = elapsed >= self._options.seconds
        return 0.0 if self._closed else self._options.width, at_rest, at_rest and self._closed
