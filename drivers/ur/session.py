"""The driver's end of one worker process."""

import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import msgspec

from hilctl.errors import DeviceError

from .wire import LARGEST, News, Order, RTDEState, Settings, ToolLoad, WorkerFailure

_STARTING = 15.0


class WorkerSession:
    """Once it has failed, it stays so, and its worker is dead."""

    def __init__(self, settings: Settings, cores: set[int]) -> None:
        self._link, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            command = [sys.executable, "-P", "-m", f"{__package__}.worker", str(theirs.fileno())]
            self.process = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)
        os.sched_setaffinity(self.process.pid, cores)  # this thread may be pinned to control's core
        self._decode: Callable[[bytes], News] = msgspec.msgpack.Decoder(News).decode
        self.failure: str | None = None
        self.payload = ToolLoad(0.0, (0.0, 0.0, 0.0))
        self._link.send(msgspec.msgpack.encode(settings))
        self._link.setblocking(False)
        try:
            while (sample := self.take()) is None:
                if not self.wait(_STARTING):
                    self.fail(
                        f"the robot at {settings.host} did not start hilctl's program in {_STARTING:g} s"
                    )
        except BaseException:
            self.close()
            raise
        self.first: RTDEState = sample

    def wait(self, timeout: float) -> bool:
        """Whether there is something to `take` before the time is up."""
        if self.failure is None:
            return bool(select.select([self._link], [], [], timeout)[0])
        time.sleep(timeout)
        return False

    def take(self) -> RTDEState | None:
        """The newest sample since the last call."""
        newest = None
        while self.failure is None:
            try:
                packet = self._link.recv(LARGEST)
            except BlockingIOError:
                return newest
            except ConnectionResetError:  # it left orders unread; its last words are still to come
                continue
            match self._decode(packet) if packet else WorkerFailure(self._cause_of_death()):
                case RTDEState() as sample:
                    newest = sample
                case ToolLoad() as payload:
                    self.payload = payload
                case WorkerFailure(reason):
                    self.fail(reason)
        raise DeviceError(self.failure)

    def send(self, order: Order) -> bool:
        """False if the worker is gone or far behind; `take` or the robot's watchdog will tell which."""
        with suppress(OSError):
            return self._link.send(msgspec.msgpack.encode(order)) > 0
        return False

    def fail(self, reason: str) -> NoReturn:
        self.process.kill()
        self.failure = reason
        raise DeviceError(reason)

    def close(self) -> None:
        self._link.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        self.process.kill()
        self.process.wait()

    def _cause_of_death(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(0.05)
        code = self.process.returncode or 0
        how = signal.Signals(-code).name if code < 0 else f"exit status {code}"
        return f"the ur-rtde library crashed ({how}), as it does when the link to the robot breaks"
