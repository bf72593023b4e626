"""How exactly plain moves end, and how often a way round is found. Exits non-zero on a miss.

uv run python benchmarks/moves.py
"""

import math
import sys
import time

import numpy as np

from hilctl.arms.chain import tool_poses
from hilctl.arms.tables import load_arm
from hilctl.cellfile import load_cell
from hilctl.config import ArmConfig, Box
from hilctl.drivers.sim import simulate
from hilctl.errors import PreflightError
from hilctl.models.tables import angles
from hilctl.planning.approach import ApproachPlanner
from hilctl.planning.detour import free_share, is_free


def ends(name, seeds=10, moves=5):
    errors = []
    for seed in range(seeds):
        with simulate(name, seed=seed) as cell:
            random, home = np.random.default_rng(seed), np.array(cell.pose())
            for _ in range(moves):
                cell.move_to(goal := home + np.r_[random.uniform(-0.12, 0.12, 3), 0, 0, 0, 0], 0.2).wait()
                pose = np.array(cell.pose())
                errors.append((1000 * math.dist(pose[:3], goal[:3]), angles(pose[3:], goal[3:])))
    with simulate(name) as cell:
        goal = np.add(cell.pose()[:3], [0, 0.1, 0])
        for _ in range(100):
            cell.move_by((0, 0.001, 0)).wait()
        added = 1000 * math.dist(cell.pose()[:3], goal)
    distance, angle = np.max(errors, axis=0)
    print(f"{name}: ends within {distance:.2f} mm and {angle:.4f} rad; 100 steps within {added:.2f} mm")
    return distance < 0.3 and angle < 0.002 and added < 0.5


def blocked_cell(arm, random):
    """A planner and two postures. A hidden way of two lines joins them, and the straight line is blocked."""
    limits, home = load_cell("franka").limits, np.array(arm.home)
    while True:
        limits.keep_out, planner = [], ApproachPlanner(arm, limits)
        way = home + random.uniform(-1, 1, (3, len(home))) * np.r_[2, np.full(len(home) - 1, 0.8)]
        inside = all(
            j.lower + 0.1 < q < j.upper - 0.1 for row in way for j, q in zip(arm.joints, row, strict=True)
        )

        def is_open(planner, way=way):
            box = planner.tracer.box
            return is_free(box, way[0]) and all(
                free_share(box, *way[k : k + 2], way[::2]) == 1 for k in (0, 1)
            )

        if not (inside and is_open(planner)):
            continue
        on_line, wanted = tool_poses(arm, np.linspace(way[0], way[2], 20))[:, :3], random.integers(1, 9)
        for _ in range(40):
            centre = on_line[random.integers(20)] + random.normal(0, 0.25 if limits.keep_out else 0.03, 3)
            half = random.uniform(0.02, 0.2, 3)
            limits.keep_out.append(Box(tuple((centre - half).tolist()), tuple((centre + half).tolist())))
            if not is_open(ApproachPlanner(arm, limits)):
                limits.keep_out.pop()
            if len(limits.keep_out) == wanted:
                break
        planner = ApproachPlanner(arm, limits)
        if free_share(planner.tracer.box, way[0], way[2], way[::2]) < 1:
            return planner, way[0], way[2]


def ways_round(model, cells=100):
    arm, seconds, found = load_arm(ArmConfig(driver="sim", model=model)), [], 0
    for seed in range(cells):
        planner, start, goal = blocked_cell(arm, np.random.default_rng(seed))
        began = time.process_time()
        try:
            planner.to_joints(start, np.zeros(1), goal[None])
            found += 1
        except PreflightError as error:
            print(f"seed {seed}: {error}")
        seconds.append(time.process_time() - began)
    print(
        f"{model}: found in {found} of {cells} cells; {np.median(seconds):.3f} s, at most {max(seconds):.2f}"
    )
    return found >= 0.95 * cells and np.median(seconds) < 1


if __name__ == "__main__":
    sys.exit(not all([ways_round("fr3"), ways_round("ur5e"), ends("franka"), ends("ur")]))
