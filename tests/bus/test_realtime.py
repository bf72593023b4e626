import json
import os
import subprocess
import sys

import pytest

from hilctl.runtime import realtime

ENTER = """
import gc, json, os, pathlib, sys
from hilctl.runtime import realtime
if sys.argv[1] == "refused":
    def refuse(*_):
        raise PermissionError
    os.sched_setscheduler = refuse
granted = realtime.enter()
raised = sorted(
    (task / "comm").read_text()[:10] * (int(task.name) != os.getpid())
    for task in pathlib.Path("/proc/self/task").iterdir()
    if os.sched_getscheduler(int(task.name)) != os.SCHED_OTHER
)
print(json.dumps([granted.fifo, raised, sorted(os.sched_getaffinity(0)), gc.isenabled()]))
"""
LOCK = """
import json, os
from hilctl.runtime import realtime
tried = realtime.may_lock_memory(), realtime.has_locked_memory(os.getpid())
realtime.lock_memory()
print(json.dumps([*tried, realtime.has_locked_memory(os.getpid())]))
"""


def enter(setting, kernel="as it is"):
    env = os.environ | {"HILCTL_REALTIME": setting}
    return json.loads(subprocess.check_output([sys.executable, "-c", ENTER, kernel], env=env))


@pytest.mark.parametrize("case", [("0",), ("1", "refused")])
def test_a_loop_runs_without_privileges(case):
    assert enter(*case) == [False, [], sorted(os.sched_getaffinity(0)), False]


def test_only_the_loop_and_the_streams_thread_are_raised_where_that_is_allowed():
    attempt = "import os; os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(80))"
    allowed = subprocess.run([sys.executable, "-c", attempt], capture_output=True).returncode == 0
    cores = sorted(os.sched_getaffinity(0))
    expected = [True, ["", "1/ZMQbg/IO"], cores[-1:]] if allowed else [False, [], cores]
    assert enter("1")[:3] == expected


@pytest.mark.parametrize("setting", ["0", "1"])
def test_memory_is_locked_where_that_is_wanted_and_allowed(setting):
    attempt = "import ctypes; exit(ctypes.CDLL(None).mlockall(1))"
    allowed = (
        subprocess.run([sys.executable, "-c", f"import hilctl.runtime.realtime; {attempt}"]).returncode == 0
    )
    said = subprocess.check_output(
        [sys.executable, "-c", LOCK], env=os.environ | {"HILCTL_REALTIME": setting}
    )
    expected = allowed and setting == "1"
    assert json.loads(said) == [expected, False, expected]


def test_the_pacer_keeps_its_grid_and_skips_what_it_missed(monkeypatch):
    class Time:
        now = 100.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds + 0.0001

    monkeypatch.setattr(realtime, "time", clock := Time())
    pacer = realtime.Pacer(1000)
    assert [pacer.wait() for _ in range(500)] == [1] * 500
    assert clock.now == pytest.approx(100.5001)
    clock.now += 0.0102
    assert [pacer.wait(), pacer.wait(), pacer.missed] == [10, 1, 9]
    assert clock.now == pytest.approx(100.5111)

    clock.now = late = pacer.deadline + 0.0001
    assert pacer.wait() == 1
    assert clock.now > late + 0.00025  # time for control to answer
