"""A pick-and-place that is taught by hand on the simulated arm, and run with the cup and the tray moved.

Each must put the cup within 2 mm of where it was put on the tray. Exits non-zero otherwise.

uv run python benchmarks/serving.py --runs 100
"""

import argparse
import math
import sys
import time

import numpy as np
from spatialmath import SE3

import hilctl
from hilctl.drivers.sim import simulate
from hilctl.geometry.poses import pose_from

SIZES = {"cup": (0.04, 0.04, 0.06), "tray": (0.12, 0.12, 0.02)}
USUAL = {"cup": SE3(0.47, -0.22, 0.03), "tray": SE3(0.47, 0.22, 0.01)}
ON_CUP, ON_TRAY, UP = SE3(0, 0, 0.01), SE3(0.03, 0, 0.0505), SE3(0, 0, 0.12)
BOUND = 0.002
WAYS = {"one take": (1, False), "five takes": (5, False), "tray moved in the run": (1, True)}


def shuffled(random):
    """Each object moved by up to 15 cm in any direction, and turned by up to 45°."""
    return {
        name: SE3(reach * math.cos(heading), reach * math.sin(heading), 0) * pose * SE3.Rz(turn)
        for name, pose in USUAL.items()
        for reach, heading, turn in [random.uniform([0, 0, -math.pi / 4], [0.15, 2 * math.pi, math.pi / 4])]
    }


def lay(cell, scene):
    for name in set(cell.scene) & set(scene):
        cell.scene.remove(name)
    for name, pose in scene.items():
        cell.scene.add(name, SIZES[name], pose, mass=0.2)
    cell.sleep(0.1)


def truth(cell, name):
    return pose_from(cell.scene[name].position, cell.scene[name].quat_xyzw)


def on_tray(cell):
    cell.sleep(0.2)
    return (truth(cell, "tray").inv() * truth(cell, "cup")).t


def teach(cell, scene, pace=1.0, relative_to=("cup", "tray")):
    """One take of `serve`, from home. Gives where on the tray the hand left the cup."""
    cell.home().wait()
    lay(cell, scene)
    down = pose_from((0, 0, 0), cell.pose()[3:])
    with cell.record("serve", relative_to=relative_to, countdown=0) as take:
        for place in scene["cup"] * ON_CUP * down, scene["tray"] * ON_TRAY * down:
            cell.hand.move_to(UP * place, 2.0 * pace)
            cell.hand.move_to(place, 1.2 * pace)
            cell.sleep(0.3)
            take.grip()
            cell.sleep(0.9)
            cell.hand.move_to(UP * place, 1.0 * pace)
        cell.hand.release()
    return on_tray(cell)


def serve(cell, scene, then=None):
    """The outcome, and where on the tray the cup ends. The tray goes to `then` once the cup is lifted."""
    lay(cell, scene)
    run = cell.run("serve")
    while then and run.wait(0.1) == "running" and cell.scene["cup"].position[2] < 0.14:
        pass
    if then:
        cell.scene.place("tray", then)
    return run.wait(), on_tray(cell), run


def sideways(run):
    """How far the tool strayed from straight down, within 5 cm above the grasp and the release, m."""
    log, worst = run.log(), 0.0
    for row in np.flatnonzero(np.diff(log["grasping"] > 0.5)):
        way = log.position[:row] - log.position[row]
        worst = max(worst, np.linalg.norm(way[np.flatnonzero(way[:, 2] > 0.05)[-1] :, :2], axis=1).max())
    return worst


def campaign(arm, way, runs, kind):
    random, (takes, moving) = np.random.default_rng(0), WAYS[way]
    with simulate(arm) as cell:
        scenes = [USUAL, *(shuffled(random) for _ in range(takes - 1))]
        shown = np.mean([teach(cell, scene, random.uniform(0.8, 1.3)) for scene in scenes], axis=0)
        cell.learn(*(f"serve@{n + 1}" for n in range(takes)), model=kind)
        misses, strays = [], [0.0]
        for number in range(runs):
            scene, then = shuffled(random), shuffled(random)["tray"]
            try:
                outcome, place, run = serve(cell, scene, then if moving else None)
                misses.append(math.dist(place, shown) if outcome == "finished" else math.inf)
                strays.append(sideways(run))
            except hilctl.HilctlError as error:
                print(f"{arm}, {way}, run {number}: {error}", flush=True)
                misses.append(math.inf)
                cell.gripper("open")
    good = sum(miss < BOUND for miss in misses)
    print(f"| {arm} | {way} | {good} of {runs} | {1000 * max(misses):.1f} mm | {1000 * max(strays):.1f} mm |")
    return good == runs


def costs():
    """Processor time of a fit to five 30 s takes among three objects, and of a step beside a plain one."""
    random, t = np.random.default_rng(0), np.arange(30_000) / 1000
    scenes = [shuffled(random) | {"bowl": SE3(*random.uniform(0.6, 0.8, 2), 0)} for _ in range(5)]
    demos = []
    for scene in scenes:
        pick, place = (scene["cup"] * ON_CUP).t, (scene["tray"] * ON_TRAY).t
        times = np.r_[0, np.array([5, 9, 14, 20, 24]) + random.uniform(-1, 1, 5), 30]
        x = np.clip((t[:, None] - times[:-1]) / np.diff(times), 0, 1)
        points = np.array([pick + UP.t, pick, pick, (pick + place) / 2 + UP.t, place, place, place + UP.t])
        position = points[0] + x * x * (3 - 2 * x) @ np.diff(points, axis=0)
        widths = 0.08 - 0.04 * (np.clip(10 * x[:, 1] - 4, 0, 1) - np.clip(10 * x[:, 4] - 4, 0, 1))
        turns = [(scene[name] * SE3.Rx(math.pi)).UnitQuaternion().vec_xyzs for name in ("cup", "tray")]
        turns = [turn * np.sign(turn[0]) for turn in turns]
        quats = turns[0] + np.outer(x[:, 2:4].mean(axis=1), turns[1] - turns[0])
        quats /= np.linalg.norm(quats, axis=1, keepdims=True)
        demos.append(hilctl.Trajectory(t, position, quats, gripper=widths))

    def least(work):
        def once():
            began = time.process_time()
            work()
            return time.process_time() - began

        return min(once() for _ in range(7))

    for kind in hilctl.PMDS, hilctl.DMP:
        print(f"{kind.kind} fit: {least(lambda kind=kind: kind.fit(demos, frames=scenes)):.2f} s")
    steps = []
    for model in hilctl.PMDS.fit(demos[0]), hilctl.PMDS.fit(demos[0], frames=scenes[0]):
        run, twist = model.start(), np.zeros(6)
        if model.objects:
            run.set_frame(scenes[0])
        run.jump(14.0)  # between two objects, and all three are followed
        pose = model.path.pose(700).A
        steps.append(
            least(lambda r=run, p=pose, v=twist: [r.step(p, v, 0.001) for _ in range(50_000)]) / 0.05
        )
    print(
        f"a step: {steps[1]:.2f} µs, and {steps[0]:.2f} µs with no objects: {steps[1] / steps[0]:.2f} times"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100, help="for each arm and way; 0 gives the costs alone")
    parser.add_argument("--model", default="pmds")
    parser.add_argument("--arms", nargs="+", default=["franka", "ur"])
    given = parser.parse_args()
    costs()
    print("| Arm | Taught by | Placed | Worst miss | Worst stray on the way down |\n|---|---|---|---|---|")
    results = [
        campaign(arm, way, given.runs, given.model) for arm in given.arms for way in WAYS if given.runs
    ]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
