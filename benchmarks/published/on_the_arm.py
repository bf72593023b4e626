"""The perturbation test on the simulated FR3, through the whole tick, with a hand as the disturbance."""

import numpy as np
import scores
from curves import PAUSE, SECONDS
from trials import DISTURBED

from hilctl import FaultError, Trajectory
from hilctl.drivers.sim import simulate

HEADER = ["Method", "SPIRAL", "THREETURN", "STOPGO", "RETURN", "Of 12", "Hand's peak force, N"]


def along_the_path(factor):
    """Lead the tool along the demonstration at `factor` times its speed: ahead, or backward."""

    def lead(cell, demo, phase):
        t = np.arange(0, DISTURBED[1], 0.01)
        # A hand takes hold at the tool's own speed.
        rate = factor + (1 - factor) * np.exp(-t / 0.2)
        phases = np.maximum(phase + 0.01 * rate.cumsum(), 0)
        if scores.pause_place(demo) is not None:  # to lead it through the pause would be to cut that short
            before = phases <= (SECONDS - PAUSE) / 2
            t, phases = t[before], phases[before]
        rows = np.rint(np.interp(phases, demo.t, np.arange(len(demo)))).astype(int)
        cell.hand.guide(Trajectory(t, demo.position[rows], demo.quat_xyzw[rows]), wait=False)

    return lead


def aside(cell, demo, phase):
    cell.hand.push([0, 0, 0.1], DISTURBED[1], wait=False)


HANDS = {"ahead": along_the_path(2), "back": along_the_path(-1), "aside": aside}


def disturbed(model, demo, hand):
    """The measured path from the end of the approach, and the hand's peak force."""
    with simulate("sim") as cell:
        run, t, path, touched = cell.run(model, confirmed=True), [], [], False
        try:
            while run.outcome() == "running" and (
                not t or t[-1] - t[0] < scores.TIME_ALLOWED * demo.duration
            ):
                cell.sleep(0.01)
                status = cell.status()
                if status.stage != "approach":
                    t.append(cell.link.now())
                    path.append(status.position)
                if status.stage == "motion" and not touched and status.phase >= DISTURBED[0] * demo.duration:
                    hand(cell, demo, status.phase)
                    touched = True
        except FaultError as fault:
            print(fault)
        return Trajectory(np.array(t) - t[0], path), cell.hand.peak_force


def examine(fit, demos):
    results = {}
    for curve, demo in demos.items():
        runs = [disturbed(fit(demo), demo, hand) for hand in HANDS.values()]
        results[curve] = {
            "successes": [scores.succeeds(run, demo) for run, _ in runs],
            "force": max(force for _, force in runs),
        }
    return results


def row(name, by_curve):
    cells = [
        ", ".join(f"{hand} fails" for hand, won in zip(HANDS, result["successes"], strict=True) if not won)
        or "3"
        for result in by_curve.values()
    ]
    total = sum(sum(result["successes"]) for result in by_curve.values())
    return [name, *cells, total, f"{max(result['force'] for result in by_curve.values()):.0f}"]
