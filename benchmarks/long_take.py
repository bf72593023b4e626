"""An hour's recording at 1 kHz through teach, in simulated time. Exits non-zero on a gap or on growth.

uv run python benchmarks/long_take.py [--minutes 60]
"""

import argparse
import os
import sys

import numpy as np
from swaps import resident_megabytes

from hilctl.drivers.sim import simulate

GROWTH = 2.0  # MB


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    minutes, memory = parser.parse_args().minutes, []
    with simulate("sim") as cell:
        with cell.record("long", countdown=0) as take:
            for minute in range(minutes):
                cell.hand.push([0, 0.1 * (-1) ** minute, 0], 2, wait=False)
                cell.sleep(60)
                memory.append(resident_megabytes(os.getpid()))
        t = cell.demo("long").t
    missing = round((t[-1] - t[0]) * 1000) + 1 - len(t)
    print(f"{len(t):,} samples, {missing} missing, longest step {1000 * np.diff(t).max():.2f} ms")
    print(
        f"MB after a minute {memory[0]:.1f}, halfway {memory[minutes // 2]:.1f}, at the end {memory[-1]:.1f}"
    )
    return int(bool(missing or take.state.notes or memory[-1] - memory[minutes // 2] > GROWTH))


if __name__ == "__main__":
    sys.exit(main())
