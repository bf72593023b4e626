"""Ends a cell's processes when their supervisor has been killed.

The kernel sends each a SIGTERM then, but a frozen or hung process never acts on it. The reaper is
a program of its own, which reads `+PID` and `-PID` lines until the pipe closes.
"""

import os
import signal
import sys
import time
from collections.abc import Collection
from contextlib import suppress

from hilctl.bus.presence import run_state

GRACE = 5.0
"""Seconds in which a process may brake the arm or close a recording."""


def end(leaders: Collection[int], grace: float = GRACE) -> None:
    """Ask these processes to end, then kill what is left of them and of their own children."""
    if grace:
        _send(leaders, signal.SIGTERM)
        _send(leaders, signal.SIGCONT)
    deadline = time.monotonic() + grace
    while any(run_state(pid) != "Z" for pid in leaders) and time.monotonic() < deadline:
        time.sleep(0.01)
    for leader in leaders:
        with suppress(ProcessLookupError):
            os.killpg(leader, signal.SIGKILL)


def _send(pids: Collection[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    wards: set[int] = set()
    for line in sys.stdin:
        (wards.add if line[0] == "+" else wards.discard)(int(line[1:]))
    end(wards)


if __name__ == "__main__":
    main()
