"""The force sensor's zero, packet by packet, for timings that the emulator cannot be made to keep."""

import numpy as np
import pytest

from hilctl.drivers.ur.zero import LOST, WINDOW, SensorZero

NOISE = np.random.default_rng(0)


def feed(zero, newtons, running=False, powered=True, noise=0.0):
    """Readings along x, of which one number is a steady stretch. Returns the mean of the last results."""
    readings = np.full(2 * WINDOW, newtons) if np.isscalar(newtons) else newtons
    results = [
        zero.correct([*NOISE.normal([x, 0, 0], noise), 0, 0, 0], [0.3, -2.0, 1.0], running, powered)[0]
        for x in readings
    ]
    return np.mean(results[-WINDOW // 2 :])


@pytest.fixture
def record(tmp_path):
    return tmp_path / "zero"


@pytest.fixture
def pressed(record):
    """Tared at a reading of 7 N, and then pressed with 30 N."""
    (zero := SensorZero(record)).tare()
    assert feed(zero, 7) == pytest.approx(0) and feed(zero, 37) == pytest.approx(30)
    zero.save()
    return zero


@pytest.mark.parametrize("late", [-25, 0, 25])
def test_the_step_is_found_in_noise_a_little_before_or_after_the_start(pressed, late):
    readings = np.r_[np.full(100 + late, 37), np.linspace(37, 0, 5), np.zeros(100)]
    feed(pressed, readings[:100], noise=3)
    assert feed(pressed, readings[100:], running=True, noise=3) == pytest.approx(30, abs=3)
    assert feed(pressed, -30, running=True) == pytest.approx(0, abs=3) and not pressed.doubt


def test_nothing_is_added_if_the_robot_does_not_zero(pressed):
    assert feed(pressed, 37, running=True) == pytest.approx(30)


@pytest.mark.parametrize(
    ("before", "after"), [(np.linspace(37, 7, 30), np.zeros(60)), ([37], np.linspace(0, -30, 60))]
)
def test_a_hand_that_lets_go_just_as_a_program_starts_loses_the_zero(pressed, before, after):
    feed(pressed, before)
    feed(pressed, after, running=True)
    assert feed(pressed, after[-1], running=True) == 0 and pressed.doubt == LOST


def test_a_worker_that_dies_across_a_start_leaves_no_zero(pressed, record):
    pressed.expect_start()
    pressed.save()
    assert feed(successor := SensorZero(record), 0) == 0 and successor.doubt == LOST


@pytest.mark.parametrize(
    ("reading", "felt"), [(37, 30), (90, 83), (9, 2), (-23, None)], ids=["same", "harder", "free", "reversed"]
)
def test_after_a_gap_only_a_small_force_or_the_same_contact_is_believed(pressed, record, reading, felt):
    feed(pressed, 0, powered=False)
    for zero in (pressed, SensorZero(record)):
        assert feed(zero, reading) == pytest.approx(felt or 0)
        assert bool(zero.doubt) == (felt is None)


def start_cell(record, newtons):
    """The robot zeroes its sensor as the program starts, and then the cell tares unasked."""
    feed(zero := SensorZero(record), newtons)
    feed(zero, 0, running=True)
    zero.tare(vouched=False)
    assert feed(zero, 0, running=True) == 0
    zero.save()
    return zero


def test_a_cell_that_starts_pressed_says_so_and_reads_no_force_once_it_is_free(record):
    assert "30 N and 0.0 N·m as the cell starts" in start_cell(record, 30).doubt
    assert feed(recovered := SensorZero(record), 0) == 0 and recovered.doubt
    assert feed(recovered := SensorZero(record), -30) == pytest.approx(0) and not recovered.doubt


def test_a_small_offset_is_zeroed_at_the_start_and_a_large_one_at_the_restart(record):
    assert [bool(start_cell(record, newtons).doubt) for newtons in (11, 30, 0, 4)] == [
        False,
        True,
        False,
        False,
    ]


def test_a_press_that_the_last_cell_saw_zeroed_away_is_noticed_at_the_start(pressed, record):
    feed(pressed, 0, running=True)
    pressed.save()
    assert "as the cell starts" in start_cell(record, 0).doubt
