"""Every task in contact, on the FR3 and the UR5e, at `typical` and `poor`.

uv run python benchmarks/in_contact.py

It prints a table, and exits non-zero if a `typical` arm misses a bound.
"""

import argparse
import os
import sys
from itertools import product
from multiprocessing import Pool

import numpy as np
import tasks

# A task, its arguments, its share of the trials, and its figures: a name, a key, a statistic and a bound.
WIPE = [("N RMS from the profile", "rms", max, 1.5), ("times out of contact", "lost", sum, 0)]
OPEN = [("mm from what was shown", "short", max, 2), ("N sideways", "sideways", max, 15)]
PEG = [("% not in", "out", np.mean, 1), ("s from first touch, median", "seconds", np.median, 4)]
SPRING = ("% from the stiffness asked", "error", max, 15)
WALL = [
    ("N of the first blow", "blow", max, None),
    ("N over the spring's after it", "beyond", max, None),
    ("N of ripple at rest", "ripple", max, 3),
]
TABLE = {
    "Peg, `search`": (tasks.insert, [], 1, [*PEG, ("N at most", "force", max, 25)]),
    "Peg, plain spiral": (tasks.spiral, [], 0.2, [(*row[:3], None) for row in PEG]),
    "Wipe, flat": (tasks.wipe, ["flat"], 0.05, WIPE),
    "Wipe, 10°": (tasks.wipe, ["tilted"], 0.05, WIPE),
    "Wipe, curved": (tasks.wipe, ["curved"], 0.05, WIPE),
    "Guarded move": (tasks.touch, [], 0.1, [("N at most", "force", max, 20), ("mm off", "place", max, 0.5)]),
    "Drawer": (tasks.open_up, ["drawer"], 0.05, OPEN),
    "Drawer, end stop 5 mm early": (tasks.end_stop, [0.005], 0.03, [("N at most", "force", max, 45)]),
    "Door": (tasks.open_up, ["door"], 0.05, OPEN),
    **{f"{k} N/m, by hand": (tasks.stiffness, [k], 0.05, [SPRING]) for k in (100, 500, 2000)},
    **{f"{k} N/m, on a rigid wall": (tasks.rigid_wall, [k], 0.03, WALL) for k in (100, 500, 2000)},
}


def measure(trial):
    name, arm, realism, seed = trial
    task, arguments = TABLE[name][:2]
    with tasks.cell_for(arm, realism, seed) as cell:
        figures = task(cell, np.random.default_rng(seed), *arguments)
    if (outcome := figures.get("outcome", "finished")) not in ("finished", "contact"):
        print(f"{name}, {arm}, {realism}, seed {seed}: {outcome}", file=sys.stderr, flush=True)
        return {"out": 100}
    return figures | {"out": 100 * (not figures.get("in", True)), "lost": figures.get("least", 1) <= 0}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="of the peg; the others take a share of that")
    parser.add_argument("--only", default="", help="part of a task's name")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    asked, misses = parser.parse_args(), 0
    columns = list(product(("typical", "poor"), tasks.CELLS))
    print(f"| Task | Figure | Bound | {' | '.join(f'{arm}, `{realism}`' for realism, arm in columns)} |")
    print("|---" * (3 + len(columns)) + "|")
    with Pool(asked.jobs) as pool:
        for name, (_, _, share, rows) in TABLE.items():
            if asked.only not in name:
                continue
            results = [
                pool.map(measure, [(name, arm, realism, seed) for seed in range(count)], 1)
                for realism, arm in columns
                if (count := max(round(min(share, 1 if realism == "typical" else 0.2) * asked.trials), 1))
            ]
            for words, key, statistic, bound in rows:
                values = [statistic([trial.get(key, np.inf) for trial in column]) for column in results]
                misses += bound is not None and not max(values[: len(tasks.CELLS)]) <= bound
                cells = " | ".join(f"{round(float(value), 2 if value < 1 else 1):g}" for value in values)
                print(f"| {name} | {words} | {'' if bound is None else bound} | {cells} |", flush=True)
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
