"""A cell's timing, beside a bare pyzmq + msgpack loop that is scheduled the same way.

    uv run python benchmarks/latency.py                    both parts; late ticks take 10 minutes
    uv run python benchmarks/latency.py delay
    uv run python benchmarks/latency.py late --seconds 60

delay     state published to setpoint received, while a skill runs
late      late ticks while recording, learning and swapping, with the console open

It exits non-zero if a target is missed.
"""

import argparse
import math
import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from bare_loop import RATE, REAL_TIME, bare_loop

from hilctl import Trajectory
from hilctl.bus import Bus
from hilctl.cellfile import load_cell
from hilctl.client.cell import Cell
from hilctl.runtime import realtime

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browser import chromium
from cells import running_cell

*_, OTHER_CORE, CELLS_CORE = sorted(os.sched_getaffinity(0))
THIS = [sys.executable, __file__]


def serve(config, bus, name):
    """The simulated arm's process, but it waits for each answer and notes how long that took."""
    from hilctl.drivers.host import ArmHost

    states, setpoints, host = bus.publisher("state"), bus.latest("setpoint"), ArmHost(config)
    requests, setpoint, rows = bus.server(name), None, []
    realtime.enter()
    pacer = realtime.Pacer(config.rate)
    try:
        while True:
            pacer.wait()
            state = host.step(bus.now(), setpoint)
            began = time.perf_counter()
            states.send(state)
            while (setpoint := setpoints.take(0.1)) and setpoint.answers != state.seq:
                pass
            rows.append((state.stamp, time.perf_counter() - began))
            requests.serve(host)
    finally:
        np.save(bus.home / "delays.npy", rows)


def up():
    from hilctl.supervisor.cell import Supervisor
    from hilctl.supervisor.roles import Role, roles

    os.environ["PYTHONPATH"] = str(Path(__file__).parent)
    cast = roles(config := load_cell("sim"), console=False) | {"arm": Role(Path(__file__).stem)}
    Supervisor(config, cast, Bus(), lambda line: print(line, flush=True)).run()


def teach_circles(user, seconds):
    t = np.arange(0, seconds, 0.01)
    angle = 2 * (t - 0.2 * (1 - np.exp(-t / 0.2)))
    path = user.pose()[:3] + 0.08 * np.c_[1 - np.cos(angle), np.sin(angle), 0 * t]
    user.import_demo(Trajectory(t, path), "circles")
    user.learn("circles")


def delay(folder, seconds):
    with bare_loop(seconds, "timed", CELLS_CORE) as loop:
        bare = loop.figures()
    with running_cell(folder, program=THIS, env=REAL_TIME) as cell:
        teach_circles(user := Cell(cell.bus), seconds + 10)
        user.run("circles")
        time.sleep(2)
        began = time.monotonic()
        time.sleep(seconds)
        assert user.status().stage == "motion", user.status()
    stamps, delays = np.load(folder / "delays.npy").T
    ours = delays[(stamps > began) & (stamps < began + seconds)]
    print(f"State to setpoint, {len(ours):,} ticks, {'with' if bare['fifo'] else 'without'} SCHED_FIFO:")
    ratios = []
    for label, percent in [("median", 50), ("99.9%", 99.9)]:
        cell_time, bare_time = (1e6 * np.percentile(times, percent) for times in (ours, bare["delays"]))
        ratios.append(cell_time / bare_time)
        print(f"  {label:<8}{cell_time:7.1f} µs, bare {bare_time:7.1f} µs: {ratios[-1]:.2f} times")
    return ratios[0] <= 1.5 and ratios[1] <= 2.5


@contextmanager
def console_open(cell):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 800, "height": 600})
        page.goto(cell.output().partition("Console: ")[2].split()[0])
        page.locator("#stop").wait_for(timeout=120_000)
        yield


def move_real_time_threads(pids, core):
    for thread in (int(task.name) for pid in pids for task in Path(f"/proc/{pid}/task").iterdir()):
        if os.sched_getparam(thread).sched_priority:
            os.sched_setaffinity(thread, {core})


def late(folder, seconds):
    """The bare loop runs at the same time, on another core: on the cell's, each would make the other late.

    Halfway they change places, since one core may get more interrupts.
    """
    with running_cell(folder, console=True, env=REAL_TIME) as cell, console_open(cell):
        teach_circles(user := Cell(cell.bus), 60)
        user.learn("circles", model="rhythmic")
        user.run("circles")
        swaps, stream, statuses = 0, cell.bus.subscribe("status"), []
        with bare_loop(seconds, "untimed", OTHER_CORE) as loop:
            halfway = time.monotonic() + seconds / 2
            while loop.running():
                if time.monotonic() > halfway:
                    halfway = math.inf
                    move_real_time_threads([loop.arm.pid, loop.echo.pid], CELLS_CORE)
                    move_real_time_threads([cell.pid("arm"), cell.pid("control")], OTHER_CORE)
                user.record("take", seconds=2, countdown=0, guide=False)
                user.learn("take")
                user.learn("circles", model="rhythmic")
                swaps += user.run("circles").swapped
                statuses += stream.take()
            bare = loop.figures()
    before, *_, after = (one for one in statuses if bare["end"] - seconds <= one.stamp <= bare["end"])
    assert not after.fault, after.fault
    due = round((after.stamp - before.stamp) * RATE)
    ours = max(due - (after.seq - before.seq), 0) + after.late_ticks - before.late_ticks
    shares = 1e5 * ours / due, 1e5 * bare["late"] / (seconds * RATE)
    print(
        f"Late ticks in {seconds:g} s with {swaps} swaps, {'with' if bare['fifo'] else 'without'} SCHED_FIFO:"
    )
    print(f"  {ours} of {due:,}, bare {bare['late']}: {shares[0] - shares[1]:+.1f} in 100,000")
    return shares[0] - shares[1] <= 1


def main():
    parts = {"delay": (delay, 20), "late": (late, 600)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=parts, metavar="|".join(parts))
    parser.add_argument("--seconds", type=float, help="of each loop; by default 20 for delay, 600 for late")
    asked, met = parser.parse_args(), True
    for name in asked.parts:
        measure, seconds = parts[name]
        with tempfile.TemporaryDirectory() as folder:
            met &= measure(Path(folder), asked.seconds or seconds)
    sys.exit(int(not met))


if __name__ == "__main__":
    up() if sys.argv[1:2] == ["up"] else main()
