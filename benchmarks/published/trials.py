"""The paper's four tests, on a follower that makes whatever twist it is asked for, up to an arm's speed."""

import numpy as np
import scores
from methods import SCALE
from scipy.spatial.transform import Rotation

from hilctl import Trajectory
from hilctl.geometry.lie import compose, exp

DT = 0.01
FASTEST = 1.0  # m/s, with turns counted by their length
DISTURBED = (0.3, 3.0)  # from this share of the demonstration on, for this many seconds
DELAY = 5.0


def follow(begin, demo, start=None, factor=1.0, during=(0.0, 0.0)):
    """A run that makes `factor` times the desired twist `during` these seconds."""
    pose = np.r_[demo.position[0], demo.quat_xyzw[0]] if start is None else start
    step, made, poses, resting = begin(pose, start is not None), np.zeros(6), [], 0
    for i in range(round(scores.TIME_ALLOWED * demo.duration / DT) + 1):
        poses.append(pose)
        made = step(pose, made, DT) * (factor if during[0] <= i * DT < during[1] else 1.0)
        speed = np.linalg.norm(made * SCALE)
        made *= FASTEST / max(speed, FASTEST)
        pose = np.array([*(pose[:3] + DT * made[:3]), *compose(exp(tuple(DT * made[3:])), tuple(pose[3:]))])
        resting = resting + 1 if speed < 1e-5 and i * DT > during[1] else 0
        if resting * DT > 5 or (resting * DT > 0.5 and i * DT > demo.duration + DELAY + 3):
            break
    return Trajectory(DT * np.arange(len(poses)), *np.hsplit(np.array(poses), [3]))


def perturbed(begin, demo):
    """The runs with twice the desired twist, and with its negative."""
    first = DISTURBED[0] * demo.duration
    return [follow(begin, demo, None, factor, (first, first + DISTURBED[1])) for factor in (2.0, -1.0)]


def far_starts(demo):
    """Three poses, each 10 cm and 30° from a point in the first half of the motion."""
    random = np.random.default_rng(1)
    for row in random.integers(0, len(demo) // 2, 3):
        away, about = (vector / np.linalg.norm(vector) for vector in random.normal(size=(2, 3)))
        turned = Rotation.from_rotvec(np.radians(30) * about) * Rotation.from_quat(demo.quat_xyzw[row])
        yield np.r_[demo.position[row] + 0.1 * away, turned.as_quat()]


def examine(begin, demo):
    """All four tests of one method, judged against `demo`. Lengths are in mm."""
    replay, delayed = follow(begin, demo), follow(begin, demo, None, 0.0, (0.0, DELAY))
    recoveries = [follow(begin, demo, start) for start in far_starts(demo)]
    pushed = perturbed(begin, demo)
    place = scores.pause_place(demo)
    return {
        "runs": pushed,
        "replayed": scores.succeeds(replay, demo),
        "replay error": 1000 * scores.tracking_error(replay, demo),
        "replay Fréchet": 1000 * scores.frechet(replay, demo),
        "pause": None if place is None else scores.pause(replay, place),
        "recovered": sum(scores.finishing_time(run, demo) < np.inf for run in recoveries),
        "recovery error": 1000 * np.mean([scores.tracking_error(run, demo) for run in recoveries]),
        "successes": [scores.succeeds(run, demo) for run in pushed],
        "delayed": scores.succeeds(delayed, demo),
        "delay Fréchet": 1000 * scores.frechet(delayed, replay),
    }
