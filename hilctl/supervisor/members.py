"""One run of one process, as its supervisor sees it."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress

import msgspec

from hilctl.bus import Bus
from hilctl.bus.presence import HANDLING, STOPPED, holds, run_state
from hilctl.config import CellConfig
from hilctl.errors import HilctlError
from hilctl.messages import Ping
from hilctl.messages.supervisor import Process

from . import reaper
from .child import Barrier, ChildConfig
from .roles import Role

ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
"""BLAS workers spin after each call, on the cores that the tick needs."""


class Reaper:
    """The supervisor's end of the pipe to `reaper.py`."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-m", reaper.__name__]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)

    def tell(self, line: str) -> None:
        with suppress(BrokenPipeError):
            if self._process.stdin:
                self._process.stdin.write(f"{line}\n".encode())

    def dismiss(self) -> None:
        self._process.send_signal(signal.SIGCONT)
        self._process.communicate()


class Member:
    def __init__(
        self, name: str, role: Role, config: CellConfig, bus: Bus, guard: Reaper, barrier: Barrier | None
    ) -> None:
        self.name, self.role = name, role
        self._bus, self._guard = bus, guard
        self._ready = self._silent = False
        self._cause: str | None = None
        self._ended = threading.Event()
        self._report = tempfile.TemporaryFile(dir=bus.folder)  # noqa: SIM115
        with tempfile.TemporaryFile(dir=bus.folder) as arguments:
            report = self._report.fileno()
            arguments.write(msgspec.msgpack.encode(ChildConfig(config, role, os.getpid(), report, barrier)))
            arguments.seek(0)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", "hilctl.supervisor.child", name],
                stdin=arguments,
                pass_fds=[report, *(barrier or ())],
                env=os.environ | ONE_THREAD | {"HILCTL_HOME": str(bus.home)},
                start_new_session=True,  # Ctrl-C reaches the supervisor alone, which stops the arm first
            )
        self.pid = self._process.pid
        guard.tell(f"+{self.pid}")
        threading.Thread(target=self._keep_pinging, daemon=True).start()

    def look(self) -> Process:
        if self._cause is None and self._process.poll() is not None:
            self._bury()
        if self._cause is not None:
            return Process(self.pid, "dead", self._cause)
        if not self._ready:
            return Process(self.pid, "starting")
        if run_state(self.pid) in STOPPED:
            return Process(self.pid, "frozen", "stopped by a signal or a debugger")
        if self._silent:
            return Process(self.pid, "frozen", "it gives no sound answer")
        return Process(self.pid, "running")

    def look_again(self) -> Process:
        """Before it is killed for its silence, which may have been a stall, or the supervisor's own fault."""
        if self._silent and self._process.poll() is None and run_state(self.pid) not in STOPPED:
            self._ping()
        return self.look()

    def _keep_pinging(self) -> None:
        while not self._ended.wait(1.0 if self._ready and not self._silent else 0.02):
            self._ping()

    def _ping(self) -> None:
        def note_work() -> None:
            working.append(holds(self._bus.folder, self.name, HANDLING))

        working: list[bool] = []
        try:
            self._bus.ask(Ping(self.name), waiting=note_work)
        except HilctlError:
            # Others may take long over a request. Control never does.
            self._silent = self.name == "control" or not any(working)
        else:
            self._silent, self._ready = False, True

    def _bury(self) -> None:
        self._ended.set()
        reaper.end([self.pid], grace=0)
        self._guard.tell(f"-{self.pid}")
        with self._report:
            report = os.pread(self._report.fileno(), 4096, 0).decode(errors="replace")
        code = self._process.returncode
        names = {-number: number.name for number in signal.Signals}
        if code < 0:
            self._cause = report or f"killed by {names.get(code, f'signal {-code}')}"
        else:
            self._cause = report or f"exited with status {code}"

    def await_end(self) -> None:
        with suppress(subprocess.TimeoutExpired):  # stuck in the kernel: nothing more can be done
            self._process.wait(reaper.GRACE)
        self.look()


def end(members: list[Member], grace: float = reaper.GRACE) -> None:
    living = [member for member in members if member.look().state != "dead"]
    reaper.end([member.pid for member in living], grace)
    for member in living:
        member.await_end()
