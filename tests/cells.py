"""A real `hilctl up` for a test.

    with running_cell(home) as cell:    # `home` is the fixture, so `hilctl.connect()` finds the cell
        cell.hilctl("status", "--json").stdout
        os.kill(cell.pid("control"), signal.SIGKILL)
        until(lambda: "control is dead" in cell.output())

For a cell that a module's tests share, pass a folder from `tmp_path_factory`, and use `cell.bus`,
`cell.hilctl`, or set HILCTL_HOME to `cell.home` in each test.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from hilctl.bus import Bus
from hilctl.messages.supervisor import GetProcesses

HILCTL = [str(Path(sys.executable).with_name("hilctl"))]


def until(condition, seconds=30.0):
    """The first true result of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.01)
    return result


class Cell:
    def __init__(self, home, command, env=None):
        self.home = Path(home)
        self.env = os.environ | {"HILCTL_HOME": str(home), "HILCTL_REALTIME": "0"} | (env or {})
        self.bus = Bus(home)
        self._log = tempfile.TemporaryFile("ab+")  # noqa: SIM115
        self.process = subprocess.Popen(
            command, env=self.env, stdin=subprocess.DEVNULL, stdout=self._log, stderr=subprocess.STDOUT
        )

    def output(self):
        """All that `hilctl up` and its processes have printed."""
        return os.pread(self._log.fileno(), 1 << 24, 0).decode(errors="replace")

    def wait_for(self, text, seconds=240.0):
        until(lambda: text in self.output() or self.process.poll() is not None, seconds)
        assert text in self.output(), self.output()

    def watch_kernels(self):
        until(lambda: self.bus.running("arm") or self.process.poll() is not None, 240)
        self._before_the_arm = self.output()
        assert "[cache]" in self._before_the_arm

    def late_kernels(self):
        """Those that any process has compiled or loaded since the driver took the arm."""
        return re.findall(r"\[cache\].*", self.output().removeprefix(self._before_the_arm))

    def pid(self, name):
        return self.bus.ask(GetProcesses())[name].pid

    def hilctl(self, *arguments, check=True, timeout=120, **options):
        """Run a command against this cell."""
        command = [*HILCTL, *map(str, arguments)]
        done = subprocess.run(
            command, env=self.env, capture_output=True, text=True, timeout=timeout, check=False, **options
        )
        assert not (check and done.returncode), f"{done.stdout}{done.stderr}\n{self.output()}"
        return done

    def stop(self, number=signal.SIGINT):
        """End the cell, and return the exit status of `hilctl up`."""
        self.process.send_signal(number)
        self.process.send_signal(signal.SIGCONT)
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()

    def close(self):
        self.stop()
        until(lambda: not self.bus.running())
        if "PYTEST_CURRENT_TEST" in os.environ:
            print(self.output())  # shown if the test fails
        self._log.close()
        self.bus.close()
        shutil.rmtree(self.bus.folder, ignore_errors=True)


@contextmanager
def running_cell(
    home, cell="sim", *arguments, console=False, env=None, program=HILCTL, ready=True, kernels=False
):
    """`cell` is a shipped name or a path. With `console`, it also waits for the console's link.

    With `kernels`, the cell can tell its `late_kernels`.
    """
    if kernels:
        env = (env or {}) | {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
    command = [*program, "up", str(cell), *arguments, *([] if console else ["--no-console"])]
    started = Cell(home, command, env)
    try:
        if kernels:
            started.watch_kernels()
        if ready:
            started.wait_for("Console: " if console else "The cell is ready")
        yield started
    finally:
        started.close()
