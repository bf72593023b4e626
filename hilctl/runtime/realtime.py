"""Real-time scheduling where it is granted, and a pace that never busy-waits. See `docs/realtime.md`."""

import ctypes
import gc
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import zmq

from hilctl.bus.sockets import THREAD_PREFIX, open_socket

PRIORITY = 80
_MCL_CURRENT, _MCL_ONFAULT = 1, 4
_LEAST_REST = 0.25
"""Of a period. Even a late loop rests, or its next state would overtake the answer to its last."""


class Granted(NamedTuple):
    fifo: bool
    core: int | None


def wanted() -> bool:
    return os.environ.get("HILCTL_REALTIME") != "0"


def lock_memory() -> None:
    """Keep all that is loaded in memory, if that is granted. Rare code, such as the brake's, would
    otherwise be the first to be paged out, and have to come from the disk in a tick."""
    if wanted():
        ctypes.CDLL(None).mlockall(_MCL_CURRENT)


def may_lock_memory() -> bool:
    """Tries it on this process, without reading anything in, and undoes it."""
    libc = ctypes.CDLL(None)
    granted = wanted() and libc.mlockall(_MCL_CURRENT | _MCL_ONFAULT) == 0
    libc.munlockall()
    return granted


def has_locked_memory(pid: int) -> bool:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmLck:")[2].split()[0]) > 0


def enter() -> Granted:
    """Make the calling thread a real-time loop. Call it when all is loaded and compiled.

    It and the I/O thread of its streams go to the last core that this process may use, so that a
    state and its setpoint pass between arm and control without waking another core. Threads that
    exist already stay as they are; those started later inherit the core but not the priority.
    """
    gc.collect()
    gc.freeze()
    gc.disable()
    if not wanted():
        return Granted(False, None)
    threads = [threading.get_native_id(), *_stream_threads()]
    try:
        for thread in threads:
            os.sched_setscheduler(thread, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(PRIORITY))
    except PermissionError:
        return Granted(False, None)  # without priority, a pinned loop could not flee a busy core
    core = max(os.sched_getaffinity(0))
    for thread in threads:
        os.sched_setaffinity(thread, {core})
    return Granted(True, core)


def listen_on_the_loops_core() -> None:
    """For a process that takes every state and setpoint. Its I/O thread keeps its ordinary priority.

    The loops would otherwise have to wake another core for each sample, which costs them more than a tick.
    """
    for thread in _stream_threads() if wanted() else ():
        os.sched_setaffinity(thread, {max(os.sched_getaffinity(0))})


def _stream_threads() -> list[int]:
    """Starts the I/O threads of both lanes, so that neither inherits the core later."""
    for traffic in THREAD_PREFIX:
        open_socket(traffic, zmq.PAIR).close()
    name = f"{THREAD_PREFIX['streams']}/ZMQbg/IO"
    for _ in range(200):  # a thread names itself once it runs
        with suppress(FileNotFoundError, ProcessLookupError):
            tasks = Path("/proc/self/task").iterdir()
            if found := [int(task.name) for task in tasks if (task / "comm").read_text().startswith(name)]:
                return found
        time.sleep(0.005)
    return []


class Pacer:
    """Deadlines at a fixed rate. Missed ones are skipped, never made up in a burst."""

    def __init__(self, rate: float) -> None:
        self.period = 1 / rate
        self.deadline = time.monotonic() + self.period
        self.missed = 0
        """How many deadlines were skipped in all."""

    def wait(self) -> int:
        """Sleep to the next deadline. Returns how many periods have begun since the last: 1 if on time."""
        time.sleep(max(self.deadline - time.monotonic(), _LEAST_REST * self.period))
        periods = 1 + max(int((time.monotonic() - self.deadline) / self.period), 0)
        self.deadline += periods * self.period
        self.missed += periods - 1
        return periods


class DevicePacer:
    """One cycle for each of a device's packets, and by this computer's clock while none come."""

    def __init__(self, rate: float, await_packet: Callable[[float], bool]) -> None:
        """`await_packet(timeout)` says whether one came in time."""
        self._period, self._await_packet = 1 / rate, await_packet
        self._deadline = time.monotonic() + self._period

    def wait(self) -> None:
        time.sleep(_LEAST_REST * self._period)
        if self._await_packet(max(self._deadline - time.monotonic(), 0.0)):
            self._deadline = time.monotonic() + 2 * self._period  # a late packet must not make two cycles
        else:
            self._deadline = max(self._deadline + self._period, time.monotonic())
