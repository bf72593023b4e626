import numpy as np
import pytest
from models.model_kit import Follower, acceleration, degrees, distances, eight, line, longest, reach, shown

from hilctl import PMDS, HilctlError, RhythmicDMP, Trajectory, read_demo


@pytest.fixture(scope="module", params=["rhythmic", "pmds"])
def model(request):
    if request.param == "pmds":
        return PMDS.fit(eight(eased=False, seconds=2), repeat=True)
    return RhythmicDMP.fit(eight(laps=4.3, eased=False, seconds=8.6))


def test_the_cycle_is_the_demonstrated_one(model):
    assert model.duration == pytest.approx(2, abs=0.005)
    assert model.error(eight(laps=2, rate=20)).position_worst < 5e-4


def test_it_makes_its_cycles_from_rest_to_rest(model):
    path = model.rollout(cycles=3)
    speed = np.linalg.norm(np.diff(path.position, axis=0), axis=1) / 0.001
    assert max(speed[0], speed[-1]) < 0.01 and speed.sum() * 0.001 == pytest.approx(3 * 0.945, rel=0.02)
    assert longest(acceleration(path.position, 0.001)) < 4
    assert longest(path.position[-1] - path.position[0]) < 1e-4


def test_it_runs_until_it_is_told_to_finish(model):
    follower = Follower(model, dt=0.01).go(7)
    assert not follower.run.done
    follower.run.finish()
    assert follower.finish(3).run.phase == pytest.approx(4 * model.duration)


def test_amplitude_centre_and_speed_change_live(model):
    follower = Follower(model, dt=0.01).go(1.3)
    follower.run.set_amplitude(0.5)
    follower.run.set_centre([0.1, 0.1, 0.4])
    follower.run.set_speed(0.5)
    last = follower.go(9).path[-400:]
    assert last.mean(axis=0) == pytest.approx([0.1, 0.1, 0.4], abs=1e-3)
    assert np.ptp(last, axis=0) == pytest.approx([0.15, 0.08, 0], abs=1e-3)
    assert longest(acceleration(follower.path, 0.01)) < 4
    with pytest.raises(HilctlError, match="no goal"):
        follower.run.set_goal([0, 0, 0])
    path = model.rollout(0.01, cycles=3, amplitude=0.5).between(3)
    assert degrees(path.quat_xyzw, [0, 0, 0, 1]).max() == pytest.approx(np.degrees(0.15), abs=0.1)


def test_the_preview_and_a_join_reach_past_the_first_cycle(model):
    run = model.start(cycles=2)
    run.join(50.4, run.offset, model.path.between(0.5).pose(0), 1.5)
    assert run.phase == pytest.approx(25 * model.duration + 0.5, abs=0.02)
    assert run.preview(0.01)[0][-1] == pytest.approx(27 * model.duration, abs=0.011)
    assert model.start().preview(0.01)[0][-1] >= 3 * model.duration - 1e-9


@pytest.mark.parametrize("method", ["position", "lwr"])
def test_a_real_shake_does_not_drift_in_a_hundred_cycles(data, method):
    model = RhythmicDMP.fit(read_demo(data / "demos/iiwa_shake2.csv"), method=method)
    assert 1.2 < model.duration < 1.4
    path = model.rollout(model.duration / 200, cycles=100)
    second, last = path[200:400], path[19600:19800]
    assert path.duration == pytest.approx(100 * model.duration + 0.43, abs=0.1)
    assert longest(second.position - last.position) < 1e-6
    assert degrees(second.quat_xyzw, last.quat_xyzw).max() < 1e-4
    assert np.ptp(last.position[:, 2]) > 0.04


def test_a_wandering_real_shake_in_both_spaces(data):
    demo = read_demo(data / "demos/iiwa_shake1.csv")
    for space in "pose", "joint":
        assert RhythmicDMP.fit(demo, space=space).duration == pytest.approx(1.85, abs=0.15)
    joints = RhythmicDMP.fit(demo, space="joint").rollout(0.01, cycles=5).joints
    assert abs(joints[-1] - joints[0]).max() < 1e-3 and np.ptp(joints, axis=0).max() > 0.2


def test_a_changing_tempo_noise_and_a_second_take_do_not_blur_the_cycle():
    clean, random = eight(laps=6, eased=False, seconds=9), np.random.default_rng(0)
    noisy = Trajectory(
        clean.t + 0.3 * np.sin(clean.t / 2), clean.position + random.normal(0, 1e-3, (1801, 3))
    )
    other = clean.between(0.6).replace(quat_xyzw=None)
    for takes in noisy, [noisy, other]:
        path = RhythmicDMP.fit(takes).path.position
        assert distances(path, eight(rate=2000).position).max() < 3e-3


@pytest.mark.parametrize("laps", [2, 2.4, 300])
def test_few_and_many_cycles(laps):
    demo = eight(laps=laps, eased=False, seconds=0.8 * laps, rate=100)
    assert RhythmicDMP.fit(demo).duration == pytest.approx(0.8, abs=0.005)


@pytest.mark.parametrize(("laps", "height"), [(3, 0.45), (4, 0.3), (6, 0.45), (6, 0.05)])
@pytest.mark.parametrize("way_out", [0, 1])
@pytest.mark.parametrize("width", [0, 0.03])
def test_a_wipe_is_found_between_its_way_down_and_its_way_up(laps, height, way_out, width):
    t = np.arange(0, 2.5 + 1.2 * laps + 2 * way_out, 0.01)
    wiping = np.clip(t - 2.5, 0, 1.2 * laps)
    angle = 2 * np.pi * (wiping + 0.04 * np.sin(wiping)) / 1.2
    away = np.maximum(np.clip(1 - t / 2, 0, 1), (t - 2.5 - wiping) / 2)
    z = height * (1 - np.cos(np.pi * away)) / 2
    points = np.c_[0.06 * np.sin(angle), width * (1 - np.cos(angle)) + 0.2 * z, z]
    model = RhythmicDMP.fit(Trajectory(t, points + np.random.default_rng(0).normal(0, 1e-4, points.shape)))
    assert 1.2 / 1.04 < model.duration < 1.2 / 0.96  # as the tempo wanders
    assert distances(model.path.position, points[z < 1e-9]).max() < 2e-3
    assert np.ptp(model.path.position[:, 0]) == pytest.approx(0.12, abs=0.002)


def test_one_cycle_needs_its_period():
    assert RhythmicDMP.fit(eight(eased=False), period=4).error(eight(rate=20)).position_worst < 1e-3
    wander = Trajectory(np.arange(2000) / 100, np.random.default_rng(0).normal(0, 1e-3, (2000, 3)).cumsum(0))
    for demo in eight(), reach(), line(eased=False), wander:
        with pytest.raises(HilctlError, match="no period to find"):
            RhythmicDMP.fit(demo)


def test_a_closed_path_may_turn_the_tool_right_round_but_must_close():
    crank = shown(
        lambda u: (0.1 * np.cos(2 * np.pi * u), 0.1 * np.sin(2 * np.pi * u), 0),
        lambda u: (0, 0, 2 * np.pi * u),
        eased=False,
    )
    quat = PMDS.fit(crank, repeat=True).rollout(0.01, cycles=3).quat_xyzw
    assert degrees(quat[1:], quat[:-1]).sum() == pytest.approx(1080, abs=0.5)
    with pytest.raises(HilctlError, match="from its start"):
        PMDS.fit(reach(), repeat=True)
