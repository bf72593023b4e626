"""Hot swaps on a real simulated cell, with every core kept busy. Exits non-zero if one goes wrong.

uv run python benchmarks/swaps.py [--swaps 1000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from bare_loop import REAL_TIME
from monitor import violations

from hilctl.client import Cell
from hilctl.messages.control import GetStatus

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from cells import running_cell
from skills import circles

WATCHED = ("arm", "control", "teach")
STRETCHES = 10  # in the first of which the flight recorder fills
LEAK = 50.0
"""kB in the median stretch. The total also has a step of 1.9 MB that is no leak: pathlib interns each
new file's name, so Python rebuilds its table of such names."""


def resident_megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def swap(cell, user, count):
    """The setpoints, the swaps that went wrong, each process's growth in each stretch, and the late ticks."""
    stream, setpoints, wrong = cell.bus.subscribe("setpoint"), [], 0
    pids, sizes = [cell.pid(name) for name in WATCHED], []
    late = {"during": np.zeros(2), "between": np.zeros(2)}
    run = user.run("circles@1")
    user.sleep(run.approach + 1)
    last = user.ask(GetStatus())

    def count_late(when):
        nonlocal last
        before, last = last, user.ask(GetStatus())
        late[when] += last.late_ticks - before.late_ticks, last.ticks - before.ticks
        return last.stamp - before.stamp

    for number in range(count):
        old, run = run, user.run(f"circles@{2 - number % 2}")
        took = count_late("during")
        wrong += not (run.swapped and last.run == run.id and old.outcome() == "replaced")
        setpoints += stream.take()
        user.sleep(took)
        count_late("between")
        if (number + 1) % (count // STRETCHES) == 0:
            sizes.append([resident_megabytes(pid) for pid in pids])
    return setpoints, wrong, np.diff(sizes, axis=0), late


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--swaps", type=int, default=1000)
    count = parser.parse_args().swaps
    with ExitStack() as stack:
        cell = stack.enter_context(
            running_cell(stack.enter_context(tempfile.TemporaryDirectory()), env=REAL_TIME)
        )
        user = Cell(cell.bus)
        user.import_demo(circles(user.pose(), period=2.0, radius=0.08), "circles")
        user.learn("circles", model="rhythmic")
        user.learn("circles", repeat=True, end=2.0)
        for _ in range(os.cpu_count()):
            stack.callback(
                stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill
            )
        setpoints, wrong, growth, late = swap(cell, user, count)
        missing = int((np.diff([setpoint.seq for setpoint in setpoints]) - 1).sum())
        broken = violations(user.arm(), user.config(), [setpoint.q for setpoint in setpoints])
    print(f"{count} swaps: {wrong} lost or not blended; {missing} of {len(setpoints):,} setpoints missing")
    print("limits broken, jerk included:", "; ".join(broken) or "none")
    leaks = 1000 * np.median(growth, axis=0)
    for name, total, leak in zip(WATCHED, growth.sum(axis=0), leaks, strict=True):
        print(f"{name} grew by {total:.2f} MB, and by {leak:.0f} kB in the median {count // STRETCHES} swaps")
    print(
        "late ticks:", ", ".join(f"{n:.0f} of {ticks:,.0f} {when} swaps" for when, (n, ticks) in late.items())
    )
    return int(bool(wrong or missing or broken or max(leaks) > LEAK))


if __name__ == "__main__":
    sys.exit(main())
