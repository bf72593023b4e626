"""Random models, goals, swaps, pushes, obstacles, teleoperation and stops on every arm, under a monitor.

uv run python benchmarks/campaign.py --ticks 10000000
"""

import argparse
import math
import os
import sys
from collections import Counter
from contextlib import suppress
from functools import partial
from multiprocessing import Pool

import numpy as np
from monitor import force_violations, violations
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

import hilctl
from hilctl.arms.tables import load_arm, shipped_arms
from hilctl.cellfile import load_cell
from hilctl.config import Box, TrackerConfig
from hilctl.drivers.sim import simulate
from hilctl.drivers.trackers.puppet import Puppet
from hilctl.errors import InputError, RefusedError, SkillError
from hilctl.messages.sim import GetHand

EPISODE = 40.0  # s
PROVOKED = "the force", "the arm was taken", "the robot made a protective stop"
"""Faults that a rough hand or a box may cause. An arm that cannot yield can also be overpowered."""


def random_cell(arm, random):
    config = load_cell("sim")
    config.arm.model = arm
    config.arm.options = {
        "realism": str(random.choice(["typical", "poor"])),
        "seed": int(random.integers(2**31)),
    }
    if arm.startswith("ur") and random.random() < 0.4:
        config.rate = 500 if load_arm(config.arm).senses_force else 125
    config.trackers = {"mocap": TrackerConfig(driver="sim-tracker", options={"rate": 60})}
    with simulate(config) as cell:
        tool = np.array(cell.pose()[:3])
    limits, out = config.limits, tool * [1, 1, 0] / math.hypot(*tool[:2])
    limits.tool_speed, limits.turn_rate = float(random.choice([0.25, 0.6, 1.5])), random.uniform(1, 3)
    limits.table = float(random.choice([-0.05, 0.0]))
    beside = tool + random.choice([-0.36, 0.36]) * np.cross([0, 0, 1], out) + random.uniform(0.05, 0.2) * out
    half = random.uniform([0.01, 0.01, 0.01], [0.1, 0.1, 0.3])
    limits.keep_out = [Box(tuple((beside - half).tolist()), tuple((beside + half).tolist()))]
    if random.random() < 0.5:
        reach = float(np.linalg.norm(tool)) + 0.2
        limits.workspace = Box((-reach, -reach, -1.0), (reach, reach, 1.6 * reach))
    return config


class Episode:
    """One cell, driven at random for a while."""

    def __init__(self, cell, random, only=None):
        self.cell, self.random, self.only = cell, random, only
        self.operator = Puppet(cell.link, "mocap", "hand")
        self.operator.place([0.5, 0, 0.5])
        self.operator.release()
        self.done = Counter()

    def act(self):
        actions = [
            self.run,
            self.run,
            self.move_goal,
            self.change_speed,
            self.push,
            self.obstruct,
            self.teleoperate,
            self.stream,
            self.stop,
            self.home,
        ]
        action = getattr(self, self.only) if self.only else actions[self.random.integers(len(actions))]
        with suppress(RefusedError, InputError, SkillError, hilctl.FaultError):
            action()
            self.done[action.__name__] += 1
        self.cell.sleep(self.random.exponential(0.3))

    def model(self):
        random, here = self.random, np.array(self.cell.pose())
        seconds, knots = random.uniform(0.5, 3), random.integers(3, 6)
        t = np.linspace(0, seconds, round(seconds * 100))
        steps = random.normal(0, 1, (knots, 6)) * np.repeat(
            [random.uniform(0.01, 0.12), random.uniform(0, 0.4)], 3
        )
        steps[0] *= random.choice([0, 0, 1])
        repeats = random.random() < 0.2
        steps[-1] = steps[0] if repeats else steps[-1]
        path = CubicSpline(
            np.linspace(0, seconds, knots), steps, bc_type="periodic" if repeats else "clamped"
        )(t)
        quats = (Rotation.from_rotvec(path[:, 3:]) * Rotation.from_quat(here[3:])).as_quat()
        demo = hilctl.Trajectory(t, here[:3] + path[:, :3], quats)
        if repeats:
            return hilctl.PMDS.fit(demo, repeat=True)
        if random.random() < 0.2:
            q = self.cell.status().q
            joints = q + np.outer(np.sin(np.pi * t / seconds / 2) ** 2, random.normal(0, 0.6, len(q)))
            return hilctl.DMP.fit(hilctl.Trajectory(t, joints=joints), weights=10)
        return hilctl.PMDS.fit(demo) if random.random() < 0.5 else hilctl.DMP.fit(demo, weights=20)

    def run(self):
        if self.cell.status().mode == "teleop":
            self.cell.stop(wait=False)
        running = self.cell.run(self.model(), speed=self.random.choice([0.5, 1, 1, 4]), confirmed=True)
        self.done["swap"] += running.swapped

    def move_goal(self):
        """Mostly beyond some limit, where preflight must refuse it."""
        if self.cell.status().mode != "run":
            self.run()
        random, status = self.random, self.cell.status()
        box = self.cell.config().limits.keep_out[0]
        places = [
            random.normal(0, 0.8, 3),
            np.mean([box.min, box.max], axis=0),
            [0, 0, 0.2],
            np.multiply(status.position, [1, 1, -1]),
        ]
        turned = Rotation.from_rotvec(random.normal(0, 0.8, 3)) * Rotation.from_quat(status.quat_xyzw)
        self.cell.adjust(goal=[*places[random.integers(4)], *turned.as_quat()])
        self.cell.sleep(random.uniform(1, 5))

    def change_speed(self):
        self.cell.adjust(speed=self.random.choice([0, 0.3, 2, 20]))

    def push(self):
        if self.cell.status().mode != "run" and self.random.random() < 0.8:
            self.run()
        self.cell.hand.push(self.random.normal(0, 0.06, 3), self.random.uniform(0.3, 1.5))

    def obstruct(self):
        """Put a box beside the tool, soft or rigid, and drive into it."""
        cell, random = self.cell, self.random
        cell.stop()
        for name in cell.scene:
            cell.scene.remove(name)
        here, way = np.array(cell.pose()), random.normal(0, 1, 3)
        way /= np.linalg.norm(way)
        cell.scene.add("box", (0.1, 0.1, 0.1), here[:3] + 0.16 * way, stiffness=10 ** random.uniform(2.5, 6))
        t = np.linspace(0, random.uniform(1, 3), 100)
        path = here[:3] + np.outer(np.sin(np.pi * t / t[-1] / 2) ** 2, 0.16 * way)
        run = cell.run(hilctl.PMDS.fit(hilctl.Trajectory(t, path, np.tile(here[3:], (100, 1)))))
        run.wait(timeout=t[-1] + 2)
        self.done["contact"] += cell.scene["box"].peak_force > 0

    def teleoperate(self):
        random = self.random
        self.cell.teleop(scale=random.uniform(0.5, 3))
        self.cell.sleep(0.1)
        self.operator.press()
        for _ in range(random.integers(1, 4)):
            self.operator.move(random.normal(0, 0.2, 3), random.normal(0, 0.7, 3), random.uniform(0.4, 1.2))
        self.operator.release()

    def stream(self):
        """Chunks that come late, jump, repeat and get lost. They are unchecked, and lead into every limit."""
        cell, random = self.cell, self.random
        cell.stop()
        kind = str(random.choice(["pose", "pose", "joints", "twist"]))
        here = np.array({"pose": cell.pose(), "joints": cell.status().q, "twist": np.zeros(6)}[kind])
        box, drift, stream = cell.config().limits.keep_out[0], np.zeros(len(here)), cell.stream(timeout=0.5)
        stream.send(**{kind: here})
        for _ in range(random.integers(10, 60)):
            drift = 0.9 * drift + random.normal(0, 0.3 if kind == "joints" else 0.1, len(here))
            t = cell.now() + np.arange(random.integers(1, 17)) * random.choice([0.002, 0.05, 0.1])
            here = here + 0.1 * drift + random.normal(0, 0.4, len(here)) * (random.random() < 0.05)
            if kind == "pose" and random.random() < 0.02:
                here[:3] = np.mean([box.min, box.max], axis=0)
            chunk = here + np.outer(t - t[0], drift)
            if kind == "pose":
                here[3:] /= np.linalg.norm(here[3:])
                chunk[:, 3:] /= np.linalg.norm(chunk[:, 3:], axis=1, keepdims=True)
            cell.sleep(wait := random.exponential(0.1))
            self.done["seconds of streams"] += wait
            for _ in range(random.choice([0, 1, 1, 1, 2])):
                timed = len(t) > 2
                stream.send(**{kind: chunk if timed else chunk[0]}, at=t if timed else None)

    def stop(self):
        self.cell.stop(wait=False)

    def home(self):
        self.cell.stop(wait=False)
        self.cell.home(confirmed=True).wait(timeout=self.random.uniform(1, 6))


def watch_truth(link):
    """A list that gains a row for `force_violations` at every tick, if the arm senses force."""
    rows, step, driver = [], link.step, link.arm_host.driver
    external = driver.plant.box[0]["external"]
    force, on_links = external["wrench"][:3], external["link_force"]

    def stepped():
        step()
        faulted = link.controller.modes.mode == "fault"
        # A hand may go on pushing as it likes. And a position servo cannot know what bears on its links.
        excused = driver.handle(GetHand()).gripping or (on_links.any() and not driver.arm.compliant)
        rows.append(
            (math.hypot(*force), faulted, excused or "protective" in (link.controller.modes.fault or ""))
        )

    if driver.arm.senses_force:
        link.step = stepped
    return rows


def run_episode(arm, seed, seconds=EPISODE, only=None):
    """The ticks that it ran, a tally of what happened, and the violations."""
    random = np.random.default_rng(seed)
    config = random_cell(arm, random)
    with simulate(config) as cell:
        link, episode = cell.link, Episode(cell, random, only)
        setpoints, statuses = link.subscribe("setpoint"), link.subscribe("status")
        truth = watch_truth(link)
        ticks, found, tally = 0, [], episode.done
        while link.now() < seconds:
            # A recovery starts a new stream where the arm has come to rest, so each is checked alone.
            while link.now() < seconds and not cell.status().fault:
                episode.act()
            cell.stop()
            cell.sleep(0.05)
            seen = statuses.take()
            q = [setpoint.q for setpoint in setpoints.take()]
            ticks += len(q)
            found += violations(cell.arm(), config, q, recovered=ticks > len(q))
            tally.update(f"limit: {status.limit.rstrip(' 0123456789')}" for status in seen if status.limit)
            if fault := cell.status().fault:
                tally[f"fault: {fault[:20]}…"] += 1
                overpowered = fault.startswith("the arm is far") and not cell.arm().senses_force
                if not (fault.startswith(PROVOKED) or overpowered):
                    found.append(f"an unprovoked fault: {fault}")
                cell.sleep(1.5)
                try:
                    cell.recover()
                except hilctl.FaultError:  # a jammed arm springs free, which can trip it once more
                    tally["second recovery"] += 1
                    cell.sleep(1.5)
                    cell.recover()
                cell.sleep(0.01)
                for stream in (setpoints, statuses):
                    stream.take()
    return ticks, tally, found + force_violations(config, truth)


def numbered(seed, only):
    arm = shipped_arms()[seed % len(shipped_arms())]
    return seed, arm, run_episode(arm, seed, only=only)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=10_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--only", help="one kind of action, such as stream")
    options = parser.parse_args()
    ticks, tally, failures, episodes = 0, Counter(), 0, 0
    with Pool(options.jobs) as pool:
        for seed, arm, (ran, happened, found) in pool.imap(
            partial(numbered, only=options.only), range(options.seed, options.seed + 10**4)
        ):
            ticks, tally, failures, episodes = (
                ticks + ran,
                tally + happened,
                failures + len(found),
                episodes + 1,
            )
            for violation in found:
                print(f"seed {seed}, {arm}: {violation}", flush=True)
            print(f"{ticks:,} ticks", end="\r", file=sys.stderr)
            if ticks >= options.ticks:
                break
    for what, count in sorted(tally.items()):
        print(f"{count:9.0f}  {what}")
    print(f"{ticks:,} ticks in {episodes} episodes: {failures} violations")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
