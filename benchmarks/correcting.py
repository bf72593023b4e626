"""Corrections by the simulated hand: how near they replay, how local they are, and what they take.

uv run python benchmarks/correcting.py
"""

import argparse
import math
import sys
import time

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import hilctl
from hilctl.drivers.sim import simulate
from hilctl.messages.correcting import GetCorrection
from hilctl.models.metric import LEVER
from hilctl.models.tables import angles, minimum_jerk

START, END, SECONDS = np.array([0.45, -0.2, 0.25]), np.array([0.45, 0.2, 0.25]), 6.0
SIZE, NEAR, FAR, UNCHANGED, FORCE = 0.03, 0.002, 0.05, 0.0005, 15.0
TURN = 0.4  # rad
DIRECTIONS = np.array([[0, 0, 1], [1, 0, 0], [0, 0, -1], [-1, 0, 0]], float)


def teach(cell, seconds=SECONDS):
    """An arch of 40 cm, at up to 0.1 m/s."""
    t = np.linspace(0, seconds, 601)
    share = (1 - np.cos(np.pi * t / seconds)) / 2
    position = START + np.outer(share, END - START) + np.outer(np.sin(np.pi * share), [0, 0, 0.04])
    cell.import_demo(hilctl.Trajectory(t, position, np.tile(cell.pose()[3:], (len(t), 1))), "arch")
    cell.learn("arch", trim=False)


def until(cell, phase):
    while (status := cell.link.controller.status()).stage == "approach" or status.phase < phase:
        assert status.mode == "run", status.failure or status.fault
        cell.sleep(0.004)
    return status


def lead(cell, model, offset, phase=2.0, seconds=2.0, speed=1.0, rotation=None):
    """The hand goes along with the tool, out by `offset` and a `rotation` and back. Gives its track."""
    status, t = until(cell, phase), np.linspace(0, seconds, 201)
    path = model.rollout(0.002)
    now = path.t[KDTree(path.position).query(status.position)[1]]
    along = np.column_stack([np.interp(now + speed * t, path.t, x) for x in path.position.T])
    share = minimum_jerk(1 - abs(2 * t / seconds - 1))
    track = along + np.outer(share, offset)
    if rotation is not None:
        turns = Rotation.from_rotvec(np.outer(share, rotation)) * Rotation.from_quat(status.quat_xyzw)
        track = np.hstack([track, turns.as_quat()])
    cell.hand._move(along_at_once(t, track), wait=True)
    return track


def along_at_once(t, track):
    """`hand.guide` would first stop the tool to take hold of it."""
    from hilctl.messages.packing import pack
    from hilctl.messages.sim import MoveHand

    return MoveHand(0.0, path=pack(np.column_stack([t, track])), stay=0.0)


def push(cell, _model, offset, phase=3.0, seconds=1.0, speed=1.0):
    """The hand stops the tool, puts it aside by `offset`, and lets go. Gives where it left it."""
    here = np.array(until(cell, phase).position)
    cell.hand.push(offset, seconds, release=False)
    cell.sleep(0.3)
    cell.hand.release()
    return (here + offset)[None]


def finish(cell, run):
    """Processor time from the run's end until its next version is checked and stored."""
    while cell.link.controller.status().mode == "run":
        began = time.process_time()
        cell.sleep(1 / cell.link.config.rate)
    assert not cell.ask(GetCorrection(run.id)).problem
    return time.process_time() - began


def points(model):
    return model.rollout(0.001).position


def correction(cell, how, offset, speed, ref="arch@1", **when):
    old, run = cell.model(ref), cell.correct(ref, speed=speed)
    track = how(cell, old, offset, speed=speed, **when)
    force, ready = cell.hand.peak_force, finish(cell, run)
    (replay := cell.run(run.ref)).wait()
    new = points(cell.model(run.ref))
    # A push is given by its end, and the path beside its start is that much farther from there.
    far = new[KDTree(track).query(new)[0] > FAR + (SIZE if len(track) == 1 else 0) / 4]
    miss = KDTree(replay.log().position).query(track)[0].max()
    return miss, KDTree(points(old)).query(far)[0].max(), force, ready


def turn(cell, axis, offset):
    """Lead by `TURN` about that axis too. Gives the replay's greatest miss in m and in rad, and the notes."""
    old, run = cell.model("arch@1"), cell.correct("arch@1")
    track = lead(cell, old, offset, rotation=TURN * np.array(axis))
    run.wait()
    (replay := cell.run(run.ref)).wait()
    log = replay.log()
    distances = np.linalg.norm(track[:, None, :3] - log.position, axis=2)
    apart = angles(track[:, None, 3:], log.quat_xyzw)
    nearest = np.arange(len(track)), np.hypot(distances, LEVER / 2 * apart).argmin(axis=1)
    return distances[nearest].max(), apart[nearest].max(), run.revision().notes


def sharpest(model):
    """The least radius of the path's bends, in m, and the tool's greatest acceleration, in m/s²."""
    velocity = np.gradient(model.rollout(0.01).position, 0.01, axis=0)
    acceleration, speed = np.gradient(velocity, 0.01, axis=0), np.linalg.norm(velocity, axis=1)
    turning = np.linalg.norm(np.cross(velocity, acceleration), axis=1) + 1e-12
    return (speed**3 / turning)[speed > 0.02].min(), np.linalg.norm(acceleration, axis=1).max()


def ten_in_a_row(cell):
    random, ref = np.random.default_rng(0), "arch@1"
    for _ in range(10):
        model, run, angle = cell.model(ref), cell.correct(ref), random.uniform(0, 2 * math.pi)
        offset = SIZE * np.array([math.cos(angle), 0, math.sin(angle)])
        lead(cell, model, offset, random.uniform(0.15, 0.5) * model.duration)
        run.wait()
        ref = run.ref
    return sharpest(cell.model(ref))


def untouched(arm, realism, seed):
    with simulate(arm, realism=realism, seed=seed) as cell:
        teach(cell)
        runs = []
        for speed in (1.0, 3.0):
            (run := cell.correct("arch@1", speed=speed)).wait()
            runs.append(run.ref == "arch@1" and not np.nan_to_num(run.log()["correction"][:, :7]).any())
        return runs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arms", nargs="+", default=["franka", "ur"])
    parser.add_argument("--seeds", type=int, default=2, help="simulated arms of each kind")
    given, good = parser.parse_args(), True
    print("| Arm | The hand | Speed | Replay | Change far off | Force | Ready |\n" + "|---" * 7 + "|")
    for arm in given.arms:
        for how, speed in ((lead, 1.0), (push, 1.0), (push, 0.39)):
            rows = []
            for seed in range(given.seeds):
                with simulate(arm, seed=seed) as cell:
                    teach(cell)
                    rows.append(correction(cell, how, SIZE * DIRECTIONS[seed % 4], speed))
            miss, change, force, ready = np.max(rows, axis=0)
            good &= miss < NEAR and change < UNCHANGED and force < FORCE
            figures = f"{1000 * miss:.1f} mm | {1000 * change:.2f} mm | {force:.1f} N | {ready:.2f} s"
            print(f"| {arm} | {how.__name__} | {speed:g} | {figures} |", flush=True)
    for arm in given.arms:
        with simulate(arm) as cell:
            teach(cell)
            radius, acceleration = ten_in_a_row(cell)
        print(f"{arm}, ten in a row: least radius {1000 * radius:.0f} mm, at most {acceleration:.1f} m/s²")
        with simulate(arm) as cell:
            teach(cell)
            miss, angle = np.max([turn(cell, axis, 0.02 * DIRECTIONS[0])[:2] for axis in np.eye(3)], axis=0)
        print(
            f"{arm}, a turn and 20 mm: the replay misses by {1000 * miss:.1f} mm and {np.degrees(angle):.1f}°"
        )
        for realism in ("typical", "poor"):
            runs = [same for seed in range(given.seeds) for same in untouched(arm, realism, seed)]
            good &= all(runs)
            print(f"{arm}, {realism}, no touch: {sum(runs)} of {len(runs)} runs felt no hand", flush=True)
    return int(not good)


if __name__ == "__main__":
    sys.exit(main())
