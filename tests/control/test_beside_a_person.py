"""Each situation of `benchmarks/contact.py`, once for each kind of arm."""

import numpy as np
import pytest
import situations

pytestmark = pytest.mark.slow


def assert_within_bounds(figures):
    assert figures
    assert not {name: value for name, value in figures.items() if not value <= situations.bound(name, "poor")}


@pytest.mark.parametrize(
    ("situation", "arm"),
    [
        (situation, arm)
        for situation in situations.SITUATIONS
        for arm in ("fr3", "ur5e")
        if arm == "fr3" or situation is not situations.elbow
    ],
)
def test_a_poor_arm_keeps_the_bound(situation, arm):
    with situations.cell_for(arm, "poor", 1) as cell:
        assert_within_bounds(situation(cell, np.random.default_rng(1)))


@pytest.mark.parametrize("speed", [0.03, 0.24])
def test_a_position_servo_comes_to_rest_on_a_rigid_wall(speed):
    with situations.cell_for("ur5e", "poor", 2) as cell:
        assert_within_bounds(situations.wall(cell, np.random.default_rng(2), 1e6, speed))


@pytest.mark.parametrize("situation", situations.ON_RECORDINGS)
def test_a_real_recording_on_a_poor_arm(data, situation):
    with situations.cell_for("fr3", "poor", 3) as cell:
        assert_within_bounds(situation(cell, data / "demos" / "robotasks_pouring.csv"))
