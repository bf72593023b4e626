"""What control makes of the poses that a camera gives."""

import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hilctl.control.bodies import UserBodies
from hilctl.messages.bodies import SetBody

T = np.arange(180) / 30


def misses(true, seen, noise=0.0):
    """In m and in degrees, for a body at x = `true`. Each mm of noise comes with half a degree."""
    random, bodies, rows = np.random.default_rng(0), UserBodies(), []
    for t, x, shown in zip(T, true, seen, strict=True):
        quat = Rotation.from_rotvec(random.normal(0, math.radians(500 * noise), 3)).as_quat()
        pose = (*random.normal([shown, 0, 0], noise), *quat * random.choice([-1, 1]))
        bodies.set(SetBody("cup", pose), t)
        body = bodies.frame(t, None).bodies["cup"]
        assert body.tracked
        rows.append([math.dist(body.position, [x, 0, 0]), Rotation.from_quat(body.quat_xyzw).magnitude()])
    return np.array(rows).T * [[1], [180 / math.pi]]


@pytest.mark.parametrize("noise", [0.0, 0.002])
def test_noise_and_stray_frames_do_not_move_a_body_at_rest(noise):
    strays = np.zeros(len(T))
    strays[[70, 100, 102, 130, 131]] = -0.05, 0.02, 0.02, 0.3, -0.3
    distance, angle = misses(0 * T, strays, noise)
    assert distance[60:].max() <= noise / 2 and angle[60:].max() <= 250 * noise


@pytest.mark.parametrize("noise", [0.0, 0.002])
def test_a_body_that_moves_is_followed_at_once(noise):
    jump, belt = 0.05 * (T >= 2), 0.05 * (T - 2).clip(0)
    assert misses(jump, jump, noise)[0][61:].max() < 3 * noise + 1e-9
    behind = misses(belt, belt, noise)[0]
    assert behind[60:].max() < 0.003 + 4 * noise and behind[120:].max() < noise + 1e-9


@pytest.mark.parametrize(
    "timeout, gap, wait", [(math.inf, 0.01, 0), (0.5, 0.6, 0), (60, 0.6, 0), (60, 0.1, 0.51)]
)
def test_a_pose_that_is_given_once_is_taken(timeout, gap, wait):
    bodies = UserBodies()
    for now, x in (0, 0.4), (gap, 0.5):
        bodies.set(SetBody("cup", (x, 0, 0, 0, 0, 0, 1), 0.0, timeout), now)
    body = bodies.frame(gap + wait, None).bodies["cup"]
    assert body.tracked and body.position == (0.5, 0, 0)


def test_a_stray_picture_that_is_given_twice_does_not_bear_itself_out():
    bodies = UserBodies()
    for now, age, x in (0, 0, 0.4), (0.03, 0, 0.5), (0.04, 0.01, 0.5):
        bodies.set(SetBody("cup", (x, 0, 0, 0, 0, 0, 1), age), now)
    assert bodies.frame(0.04, None).bodies["cup"].position == (0.4, 0, 0)
