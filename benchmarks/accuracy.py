"""How closely the DMP reproduces real recordings, beside movement_primitives. Exits non-zero on a miss.

uv run --group peers python benchmarks/accuracy.py FOLDER [--weights 50]
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from movement_primitives.dmp import CartesianDMP
from scipy.spatial.transform import Rotation, Slerp

from hilctl import DMP, PMDS, Trajectory, read_demo
from hilctl.models.fitting.preparation import prepare
from hilctl.models.tables import angles, resample


def peer_rollout(demo: Trajectory, weights: int) -> Trajectory:
    """The peer at its best: stamps from 0, and unit quaternions that never flip sign."""
    samples = prepare(demo)
    poses = np.ascontiguousarray(samples.values[:, [0, 1, 2, 6, 3, 4, 5]])
    dmp = CartesianDMP(execution_time=samples.duration, dt=0.002, n_weights_per_dim=weights, int_dt=0.0005)
    dmp.imitate(samples.t, poses)
    dmp.configure(start_y=poses[0], goal_y=poses[-1])
    t, path = dmp.open_loop()
    return Trajectory(t, path[:, :3], path[:, [4, 5, 6, 3]])


def rms_errors(path: Trajectory, demo: Trajectory) -> tuple[float, float]:
    """In mm and degrees, at the stamps of the raw samples."""
    t = np.minimum(demo.t - demo.t[0], path.t[-1])
    position = np.linalg.norm(resample(t, path.t, path.position) - demo.position, axis=1)
    turn = np.zeros(1)
    if demo.quat_xyzw is not None:
        turn = angles(Slerp(path.t, Rotation.from_quat(path.quat_xyzw))(t).as_quat(), demo.quat_xyzw)
    return 1000 * np.sqrt(np.mean(position**2)), np.degrees(np.sqrt(np.mean(turn**2)))


def length(path: Trajectory) -> float:
    return np.linalg.norm(np.diff(path.position, axis=0), axis=1).sum()


def measure(demo: Trajectory, weights: int) -> dict[str, float]:
    model, chosen = DMP.fit(demo, weights), DMP.fit(demo)
    path = model.rollout(seconds=1.5 * model.duration)
    after = path.between(model.duration)
    row = dict(zip(["mm", "°"], rms_errors(path, demo), strict=True))
    row |= zip(["peer mm", "peer °"], rms_errors(peer_rollout(demo, weights), demo), strict=True)
    return row | {
        "length ratio": length(path) / length(demo),  # ringing would make the path longer
        "goal mm": 1000 * np.linalg.norm(after.position - demo.position[-1], axis=1).max(),
        "goal °": np.degrees(angles(after.quat_xyzw, demo.quat_xyzw[-1]).max())
        if model.has_orientation
        else 0,
        "default weights": len(chosen.weights),
        "default mm": 1000 * chosen.error(demo).position_rms,
        "lwr mm": 1000 * DMP.fit(demo, weights, method="lwr").error(demo).position_rms,
        "PMDS mm": 1000 * PMDS.fit(demo).error(demo).position_rms,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the recordings, as CSV")
    parser.add_argument("--weights", type=int, default=50)
    arguments = parser.parse_args()
    files = sorted(arguments.folder.glob("*.csv"))
    if not files:
        parser.error(f"{arguments.folder} holds no CSV file")
    rows = [measure(read_demo(file), arguments.weights) for file in files]
    column = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    print("| Recording |", " | ".join(column), "|\n|" + "---|" * (len(column) + 1))
    for file, row in zip(files, rows, strict=True):
        print(f"| {file.stem} |", " | ".join(f"{value:.3g}" for value in row.values()), "|")
    print("| median |", " | ".join(f"{np.median(values):.3g}" for values in column.values()), "|\n")

    turning = column["peer °"] > 1e-6
    targets = [
        (
            "median position error, over the peer's",
            np.median(column["mm"]) / np.median(column["peer mm"]),
            0.2,
        ),
        ("worst file's position error, over the peer's", (column["mm"] / column["peer mm"]).max(), 1.25),
        ("longest path, over its recording's", column["length ratio"].max(), 1.01),
        ("furthest from the goal afterward, mm", column["goal mm"].max(), 0.1),
        ("furthest from the goal afterward, °", column["goal °"].max(), 0.05),
        ("median PMDS error, mm", np.median(column["PMDS mm"]), 1),
    ]
    if turning.any():
        ours, peers = np.median(column["°"][turning]), np.median(column["peer °"][turning])
        targets.append(
            (f"median turn error ({ours:.2f}°), over the peer's ({peers:.2f}°)", ours / peers, 1.15)
        )
    for name, value, most in targets:
        print(f"{'ok  ' if value <= most else 'MISS'} {name}: {value:.3g} (at most {most})")
    return int(any(not value <= most for _, value, most in targets))


if __name__ == "__main__":
    sys.exit(main())
