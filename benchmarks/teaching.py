"""From the end of a take to its run on a real cell, beside the peer's fit alone. Exits non-zero on a miss.

uv run --group peers python benchmarks/teaching.py [--takes 3]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from compute import peer_fit

from hilctl.cli.demo import simulated_cell
from hilctl.client import Cell

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from motions_on_arm import figure_of_eight

TAKE = 30.0
TARGET = 4.0


def take_to_run(cell: Cell) -> list[float]:
    """Seconds to finish the take, to learn it, and to check and start the run."""
    figure = figure_of_eight(cell.pose()[:3], TAKE)
    take = cell.record("timed", countdown=0)
    cell.hand.guide(figure)
    times = [time.perf_counter()]
    for step in (take.finish, lambda: cell.learn("timed"), lambda: cell.run("timed")):
        step()
        times.append(time.perf_counter())
    cell.stop()
    assert not take.state.notes, take.state.notes
    return list(np.diff(times))


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--takes", type=int, default=3)
    ratios = []
    with tempfile.TemporaryDirectory() as home, simulated_cell(Path(home)) as cell:
        for _ in range(parser.parse_args().takes):
            finish, learn, run = (1000 * seconds for seconds in take_to_run(cell))
            demo, began = cell.demo("timed"), time.perf_counter()
            peer_fit(demo.replace(t=demo.t - demo.t[0]))
            ours, peers = finish + learn + run, 1000 * (time.perf_counter() - began)
            ratios.append(peers / ours)
            print(
                f"a {TAKE:g} s take's end to its run: {ours:.0f} ms (finish {finish:.0f}, learn {learn:.0f}, "
                f"preflight and hand-over {run:.0f}); imitate {peers:.0f} ms: {ratios[-1]:.1f} times faster"
            )
    return min(ratios) >= TARGET


if __name__ == "__main__":
    sys.exit(not main())
