"""Every command and API call: the first time after an install, and from then on.

uv run python benchmarks/commands.py RECORDING.csv

It exits non-zero if `hilctl stop` or `hilctl status` misses its target.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from lengthening import repeated
from stopwatch import seconds

import hilctl
from hilctl.calibration.solve import solve
from hilctl.client import connect

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from cells import HILCTL, running_cell
from tracker_sessions import session_with_a_bad_pose

REPEATS = 3
PROMPT_REPEATS, PROMPT_TARGET = 21, 4
BARE = [sys.executable, "-c", "import zmq, msgpack"]

LIBRARY = [
    "import {recording} --name demo",
    "learn demo",
    "learn demo --model dmp",
    "list",
    "export demo out.csv --force",
    "plot demo",
    "edit demo --speed 0.9 --start 2 --end 4",
    "export demo out.skill --force",
    "mark demo --task pour",
    "save-sequence twice demo demo",
]
RUNNING = ["run demo --dry-run", "run demo"]
OTHERS = [
    "adjust --speed 0.5",
    "stop",
    "runs",
    "save-pose here",
    "move --by 0 0 0.001",
    "guide",
    "status",
    "gripper open",
    "recover",
    "doctor",
    "--help",
]
SETTING_UP = ["keys", "home", "tare", "payload", "record take --seconds 0.1 --countdown 0", "teleop"]
SCRIPT = """import hilctl, numpy
model = hilctl.DMP.fit(hilctl.read_demo({recording!r}))
model.start().step(numpy.eye(4), numpy.zeros(6), 0.001)
model.rollout()
"""


def report(what, first, *later):
    print(f"  {what:<48}{1000 * first:9,.1f}{1000 * median(later):9,.1f}", flush=True)


def time_each(jobs):
    for what, job in jobs.items():
        report(what, *(seconds(job) for _ in range(1 + REPEATS)))


def process(command, env, folder):
    return partial(subprocess.run, command, env=env, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def commands(lines, recording, env, folder):
    return {
        f"hilctl {line.format(recording='FILE')}": process(
            [*HILCTL, *(word.format(recording=recording) for word in line.split())], env, folder
        )
        for line in lines
    }


def just_installed(folder):
    """An environment with an empty library and no compiled kernels."""
    return os.environ | {"HILCTL_HOME": str(folder / "home"), "XDG_CACHE_HOME": str(folder / "cache")}


def without_a_cell(recording, folder):
    env = just_installed(folder)
    time_each(commands(LIBRARY, recording, env, folder))
    script = [sys.executable, "-c", SCRIPT.format(recording=str(recording))]
    time_each({"a script that fits, steps and rolls out": process(script, env, folder)})


def start_up(env):
    began = time.perf_counter()
    with running_cell(env["HILCTL_HOME"], env=env):
        return time.perf_counter() - began


def api_calls(cell, recording, folder):
    demo = hilctl.read_demo(recording)
    return {
        "connect": lambda: connect(cell.link.home).close(),
        "status": cell.status,
        "import_demo": lambda: cell.import_demo(demo, "other"),
        "learn": lambda: cell.learn("other"),
        "learn, as a DMP": lambda: cell.learn("other", model="dmp"),
        "list": cell.list,
        "demo": lambda: cell.demo("other"),
        "model": lambda: cell.model("other"),
        "export": lambda: cell.export("other", folder / "out.csv"),
        "plot": lambda: cell.plot("other", folder / "out.png"),
        "edit": lambda: cell.edit("other", speed=0.9, start=2, end=4),
        "move_by": lambda: cell.move_by([0, 0, 0.001]),
        "stream": lambda: cell.stream().close(),
        "correct": lambda: cell.correct("other"),
        "preview": lambda: cell.preview("other"),
        "run": lambda: cell.run("other"),
        "adjust": lambda: cell.adjust(speed=0.5),
        "stop": lambda: cell.stop(wait=False),
        "record and finish 0.1 s": lambda: cell.record("take", seconds=0.1, countdown=0, guide=False),
    }


def with_a_cell(recording, folder):
    """Returns the seconds of the bare import, of `stop` and of `status`."""
    env = just_installed(folder)
    report("hilctl up sim, until it is ready", *(start_up(env) for _ in range(1 + REPEATS)))
    with running_cell(env["HILCTL_HOME"], env=env) as up, connect(up.home) as cell:
        jobs = commands(LIBRARY + RUNNING + OTHERS, recording, up.env, folder)
        time_each(jobs)
        cell.stop()
        time_each({f"cell.{what}": job for what, job in api_calls(cell, recording, folder).items()})
        print("With a cell, on a take of 10 minutes at 1 kHz")
        hilctl.write_demo(long := folder / "long.csv", repeated(hilctl.read_demo(recording), 600))
        time_each(commands(LIBRARY + RUNNING, long, up.env, folder))
        cell.stop()
        prompt = [process(BARE, up.env, folder), jobs["hilctl stop"], jobs["hilctl status"]]
        laps = [[seconds(job) for job in prompt] for _ in range(PROMPT_REPEATS)]
    return map(median, zip(*laps, strict=True))


def first_calibration_pose(env):
    """The rest of a calibration is the time that a person takes, and the solving."""
    began, command = time.perf_counter(), [*HILCTL, "calibrate", "wand", "--no-guide"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as calibrating:
        next(line for line in calibrating.stdout if line.startswith(b"Pose 1"))
        took = time.perf_counter() - began
        calibrating.send_signal(signal.SIGTERM)
        calibrating.communicate()
    return took


def with_a_tracker(folder):
    with running_cell(folder / "home", "sim-mocap", env=just_installed(folder)) as up:
        time_each(commands(SETTING_UP, None, up.env, folder))
        report(
            "hilctl calibrate, to its first pose",
            *(first_calibration_pose(up.env) for _ in range(1 + REPEATS)),
        )
    time_each({"solving a calibration of 15 poses": partial(solve, *session_with_a_bad_pose(0, bad=3))})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path, help="a pose recording within the FR3's reach")
    recording = parser.parse_args().recording.resolve()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every import would be from source
    with TemporaryDirectory() as one, TemporaryDirectory() as other:
        print(f"{'Without a cell, ms':<50}{'first':>9}{'later':>9}")
        without_a_cell(recording, Path(one))
        print("With a cell")
        bare, stop, status = with_a_cell(recording, Path(other))
        print("With a cell that has a tracker")
        with_a_tracker(Path(other))
    print(f"Whole process, median of {PROMPT_REPEATS}; importing zmq and msgpack takes {1000 * bare:.0f} ms:")
    for name, whole in (("stop", stop), ("status", status)):
        print(f"  {name:<8}{1000 * whole:5.0f} ms: {whole / bare:.2f} times (target {PROMPT_TARGET})")
    return int(max(stop, status) > PROMPT_TARGET * bare)


if __name__ == "__main__":
    sys.exit(main())
