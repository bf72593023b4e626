"""Seeded pick-and-place runs on a loose box, with pushes, stops and resumes, swaps and live changes.

Each must leave the box within 3 mm of its place, or give the true reason. Exits non-zero otherwise.

uv run python benchmarks/pick_and_place.py --runs 1000
"""

import argparse
import math
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import hilctl
from hilctl.drivers.sim import simulate
from hilctl.errors import RefusedError

SIZE, BOUND, LONGEST = (0.04, 0.04, 0.06), 0.003, 120.0
PICK, PLACE, UP = np.array([0.45, -0.12, 0.04]), np.array([0.45, 0.12, 0.04]), np.array([0, 0, 0.1])
CENTRE = np.array([0, 0, SIZE[2] / 2 - PICK[2]])  # of the box, from the tool


def demonstration(quat, widest):
    """Down, grasp, up, across, down, release, up."""
    times = np.array([0, 1.2, 1.3, 1.7, 1.8, 2.8, 4.0, 5.2, 5.3, 5.7, 5.8, 6.6])
    points = [PICK + UP, *[PICK] * 4, PICK + UP, PLACE + UP, *[PLACE] * 4, PLACE + UP]
    t = np.arange(0, times[-1] + 1e-9, 0.01)
    x = np.clip((t[:, None] - times[:-1]) / np.diff(times), 0, 1)
    position = points[0] + (x**3 * (10 - 15 * x + 6 * x * x)) @ np.diff(points, axis=0)
    widths = np.interp(t, [1.3, 1.7, 5.3, 5.7], [widest, SIZE[1], SIZE[1], widest])
    return hilctl.Trajectory(t, position, np.tile(quat, (len(t), 1)), gripper=widths)


class Trial:
    """One run and its disturbances. It keeps its own account of where the box belongs, and of its fate."""

    def __init__(self, cell, random):
        self.cell, self.random, self.log = cell, random, []
        self.box = cell.scene.add("box", SIZE, PICK + CENTRE, mass=random.uniform(0.05, 0.5))
        self.options = {"goal": self._goal()} if random.random() < 0.5 else {}
        self.place = self.options.get("goal", PLACE + UP) - UP
        self.was_held = self.let_go = self.stolen = False
        self.knocked = 0.0
        self.run = cell.run("move", **self.options)

    def play(self):
        """The outcome, or the reason of a failure."""
        acts = [
            self.push,
            self.push,
            self.stop,
            self.guide_away,
            self.swap,
            self.goal,
            self.obstacle,
            self.speed,
        ]
        moments = np.sort(self.random.uniform(0, self.run.duration, self.random.integers(1, 4)))
        try:
            for wait in np.diff(moments, prepend=0):
                if self.run.wait(wait, self.watch) != "running":
                    break
                act = self.steal if self.random.random() < 0.04 else acts[self.random.integers(len(acts))]
                self.log.append(f"{act.__name__} at {self.cell.status().phase:.2f}")
                try:
                    act()
                except RefusedError as refusal:
                    self.log.append(str(refusal))
                    if self.run.outcome() != "running":
                        return "refused"
            outcome = self.run.wait(LONGEST, self.watch)
            self.log += self.run.warnings
            return "warned" if outcome == "finished" and self.run.warnings else outcome
        except hilctl.SkillError as error:
            self.log.append(str(error))
            return error.reason
        except hilctl.FaultError as error:
            self.log.append(str(error))
            return "fault"

    def watch(self, _=None):
        held = self.box.held
        self.was_held, self.let_go = self.was_held or held, self.was_held and not held
        if not self.was_held:
            self.knocked = math.dist(self.box.position, PICK + CENTRE)

    def is_true(self, outcome):
        status, off = self.cell.status(), self.off()
        return {
            "finished": off < BOUND and not self.box.held,
            "warned": not self.box.held and any(act.startswith("push") for act in self.log),
            "missed_grasp": not self.was_held and self.knocked > BOUND,
            "dropped": self.stolen,
            "blocked": self.box.peak_force > 5 or "limit" in self.log[-1] or "obstacle" in self.log[-1],
            "refused": status.mode == "hold",
            "fault": status.mode == "fault",
        }.get(outcome, False)

    def off(self):
        return math.dist(self.box.position, self.place + CENTRE)

    def push(self):
        direction = self.random.normal(size=3)
        direction[2] = abs(direction[2])  # the table is in the other way
        self.cell.hand.push(self.random.uniform(0.01, 0.06) * direction / np.linalg.norm(direction), 0.5)

    def stop(self):
        self.cell.stop()
        self.cell.sleep(self.random.uniform(0, 0.5))
        self.watch()
        self.run = self.cell.resume() if self.run.outcome() == "stopped" else self.run

    def guide_away(self):
        self.cell.guide()
        self.cell.sleep(0.5)
        self.watch()
        self.cell.hand.push([0, 0, 0.08], 0.7)
        self.cell.hand.push([*self.random.uniform(-0.05, 0.05, 2), 0], 0.5)
        self.stop()

    def swap(self):
        self.watch()
        self.run = self.cell.run(f"move@{self.random.integers(1, 3)}", **self.options)

    def goal(self):
        self.watch()
        self.cell.adjust(goal=(goal := self._goal()))
        self.options["goal"] = goal
        self.place = self.place if self.let_go else goal - UP

    def obstacle(self):
        sphere = (*self.random.uniform([0.35, -0.2, 0.05], [0.55, 0.2, 0.3]), self.random.uniform(0.01, 0.04))
        self.cell.adjust(obstacles=[sphere])
        self.options["obstacles"] = [sphere]

    def speed(self):
        self.cell.adjust(speed=self.random.choice([0.5, 1.5, 3]))

    def steal(self):
        self.watch()
        if not self.let_go:
            self.stolen = self.box.held
            self.cell.scene.place("box", [0.7, 0.4, SIZE[2] / 2])

    def _goal(self):
        return PLACE + UP + [*self.random.uniform(-0.08, 0.08, 2), 0]


def trial(seed):
    """The outcome of this seed, whether it is true, how far the box is off in m, and what was done."""
    random = np.random.default_rng(seed)
    cell_name, realism = ("franka", "ur")[seed % 2], ("typical", "poor")[seed // 2 % 2]
    with simulate(cell_name, realism=realism, seed=seed) as cell:
        cell.import_demo(demonstration(cell.pose()[3:], cell.arm().gripper_width), "move")
        cell.learn("move", model="dmp")
        cell.learn("move", model="pmds")
        run = Trial(cell, random)
        outcome = run.play()
        cell.sleep(0.3)
        return outcome, bool(run.is_true(outcome)), run.off(), f"{cell_name}, {realism}: {'; '.join(run.log)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    seeds, tally, worst = range(arguments.first, arguments.first + arguments.runs), Counter(), 0.0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for seed, (outcome, true, off, log) in zip(seeds, pool.map(trial, seeds), strict=True):
            tally[outcome if true else "untrue"] += 1
            worst = max(worst, off if outcome == "finished" else 0.0)
            if not true or outcome != "finished":
                print(
                    f"{'' if true else 'UNTRUE '}seed {seed}: {outcome}, {1000 * off:.1f} mm off. {log}",
                    flush=True,
                )
    print(f"{dict(tally)}; a finished run left the box at most {1000 * worst:.1f} mm off")
    return int("untrue" in tally)


if __name__ == "__main__":
    sys.exit(main())
