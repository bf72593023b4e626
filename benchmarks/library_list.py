"""Times `hilctl list` on a large library, beside `find` and `cat` reading the same entries.

uv run python benchmarks/library_list.py [--versions 5000]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from stopwatch import seconds

from hilctl import Trajectory
from hilctl.client import open_library

TARGET = 0.3
"""Seconds, for the whole command."""
NAMES = 50


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--versions", type=int, default=5000)
    versions = parser.parse_args().versions
    with tempfile.TemporaryDirectory() as home, open_library(home) as library:
        root = Path(home, "library")

        def best(*command: object) -> float:
            how = {"env": os.environ | {"HILCTL_HOME": home}, "stdout": subprocess.DEVNULL, "check": True}
            return min(seconds(lambda: subprocess.run(list(map(str, command)), **how)) for _ in range(9))

        empty = best(sys.executable, "-m", "hilctl", "list")
        t = np.linspace(0, 2, 2000)
        library.import_demo(Trajectory(t, np.outer(t * t, [0.05, 0, 0])), "skill0")
        library.learn("skill0", gain=4)
        for kind in "demos", "models":
            for number in range(1, versions // 2):
                version, name = divmod(number, NAMES)
                shutil.copytree(root / kind / "skill0/1", root / kind / f"skill{name}/{version + 1}")
        whole = best(sys.executable, "-m", "hilctl", "list")
        peer = best("find", root, "-name", "entry.json", "-exec", "cat", "{}", "+")
        call = min(seconds(library.list) for _ in range(9))
        print(f"hilctl list, {versions:,} versions {whole:6.3f} s, {whole / peer:.1f} times find and cat")
        print(f"hilctl list, empty          {empty:6.3f} s\nlibrary.list()              {call:6.3f} s")
    return int(whole >= TARGET)


if __name__ == "__main__":
    sys.exit(main())
