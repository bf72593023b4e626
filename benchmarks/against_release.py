"""First starts, commands and the simulator, beside those of release 0.1.1. Exits non-zero on a miss.

uv run python benchmarks/against_release.py RECORDING.csv

It installs that release from this repository's history, in a temporary folder.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
from commands import SCRIPT, just_installed, process
from stopwatch import seconds

RELEASE = "3c64bb2"
ROUNDS = 3
SIMULATE = """import time
from hilctl.drivers.sim import simulate
with simulate("sim") as cell:
    cell.import_demo({recording!r}, "demo")
    cell.learn("demo")
    cell.run("demo").wait()
    began, then = time.perf_counter(), cell.link.now()
    for _ in range(3):
        cell.run("demo").wait()
        cell.sleep(10)
    print((time.perf_counter() - began) / (cell.link.now() - then))
"""
MOST = {
    "the first `hilctl up sim`": 0.5,
    "a first script that fits, steps and rolls out": 0.5,
    "`hilctl learn`, with no cell": 0.5,
    "`hilctl plot`, with no cell": 0.5,
    "a simulated second, half running and half holding": 1 / 1.5,
}


def install_release(folder):
    """Returns the folder of its programs."""
    source = f"git+{Path(__file__).resolve().parents[1].as_uri()}@{RELEASE}"
    subprocess.run(["uv", "venv", "-q", "-p", sys.executable, folder], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "--compile-bytecode", "-p", folder, source], check=True)
    return folder / "bin"


def first_start(programs, env, folder):
    began, command = time.perf_counter(), [programs / "hilctl", "up", "sim", "--no-console"]
    with subprocess.Popen(
        command, env=env, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as up:
        next(line for line in up.stdout if b"is ready" in line)
        took = time.perf_counter() - began
        up.terminate()
        up.communicate()
    return took


def lap(programs, recording, parent):
    """The seconds of each row of `MOST`."""
    one, other = (Path(mkdtemp(dir=parent)) for _ in range(2))
    start = first_start(programs, started := just_installed(one), one)
    env = just_installed(other)
    script = seconds(process([programs / "python", "-c", SCRIPT.format(recording=recording)], env, other))
    process([programs / "hilctl", "import", recording, "--name", "demo"], env, other)()
    later = [
        min(seconds(process([programs / "hilctl", verb, "demo"], env, other)) for _ in range(3))
        for verb in ("learn", "plot")
    ]
    command = [programs / "python", "-c", SIMULATE.format(recording=recording)]
    return start, script, *later, float(subprocess.check_output(command, env=started, cwd=one))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path, help="a pose recording within the FR3's reach")
    recording, missed = str(parser.parse_args().recording.resolve()), False
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every import would be from source
    with TemporaryDirectory() as folder:
        both = Path(sys.executable).parent, install_release(Path(folder) / "release")
        laps = [[lap(programs, recording, folder) for programs in both] for _ in range(ROUNDS)]
    for (what, most), (now, then) in zip(MOST.items(), np.median(laps, axis=0).T, strict=True):
        missed |= (miss := now / then > most)
        print(
            "MISS" if miss else "ok  ",
            f"{what}: {now:.3g} / {then:.3g} s = {now / then:.2f} (target {most:.2f})",
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
