"""Real recordings replayed on the simulated FR3, then a hand's hold and push. Exits non-zero on a miss.

uv run python benchmarks/replay.py RECORDING.csv...
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import hilctl
from hilctl.errors import ConfirmationError

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from motions_on_arm import begin, cell_with, figure_of_eight, length_at, off_path, watch


def replay(files, kind):
    """One after the other in one cell, so that each starts from where the last has left the arm."""
    met = True
    print("| Recording | RMS mm | Worst mm | Worst ° | Time % | Notes |\n|---|---|---|---|---|---|")
    with cell_with(options={"object_width": 0.03}) as cell:  # a run fails if its grasp finds nothing
        for file in files:
            cell.import_demo(file, "skill")
            model = cell.model(cell.learn("skill", model=kind).ref)
            try:
                run, asked = begin(cell, "skill"), []
            except ConfirmationError:
                run, asked = begin(cell, "skill", confirmed=True), ["needed a yes"]
            log = watch(cell)
            distance, angle = off_path(model, log)
            rms, late = 1000 * np.sqrt(np.mean(distance**2)), len(log) / model.duration - 100
            figures = f"{rms:.2f} | {1000 * distance.max():.2f} | {angle.max():.2f} | {late:+.2f}"
            print(f"| {file.stem} | {figures} | {'; '.join(asked + run.notes)} |", flush=True)
            met &= run.outcome() == "finished" and rms < 1.5 and distance.max() < 0.003 and angle.max() < 1
            met &= abs(late) < 1 or bool(run.notes)
    return met


def disturb():
    model, met = hilctl.PMDS.fit(figure_of_eight()), True
    print("\n| m/s | Held: mm on | N at the catch | N, steady | Pushed: back in s |\n|---|---|---|---|---|")
    for phase in (1.2, 2.0, 3.0, 4.0):
        with cell_with() as cell:
            begin(cell, model, phase)
            caught = length_at(model, cell.status().phase)
            cell.hand.hold()
            cell.sleep(3)
            crept, peak, force = (
                length_at(model, cell.status().phase) - caught,
                cell.hand.peak_force,
                cell.hand.force,
            )
            cell.hand.release()
            cell.sleep(0.5)
            cell.hand.push([0, 0, 0.1], 1.0)
            back = np.flatnonzero(off_path(model, watch(cell))[0] > 0.003).max() / 100
        speed = (length_at(model, phase + 0.01) - length_at(model, phase)) / 0.01
        print(f"| {speed:.2f} | {1000 * crept:.1f} | {peak:.0f} | {force:.0f} | {back:.2f} |")
        met &= abs(crept) < 0.01 and force < 35 and back < 2
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--model", default="pmds")
    asked = parser.parse_args()
    return int(not (replay(asked.recordings, asked.model) & disturb()))


if __name__ == "__main__":
    sys.exit(main())
