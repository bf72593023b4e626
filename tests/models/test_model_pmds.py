import numpy as np
import pytest
from models.model_kit import (
    Follower,
    acceleration,
    degrees,
    distances,
    eight,
    held,
    line,
    longest,
    reach,
    shown,
)
from scipy.spatial.transform import Rotation
from spatialmath import SE3

from hilctl import DMP, PMDS, HilctlError, Trajectory, read_demo
from hilctl.messages.options import Sphere
from hilctl.models import Run, joint_move, warm_up
from hilctl.models.execution.steering import steer


@pytest.fixture(scope="module")
def model():
    return PMDS.fit(eight(seconds=6))


def there_and_back(pause=0.0):
    out = line(seconds=2)
    position = np.vstack([out.position, out.position[-2::-1] + np.array([0, 0.001, 0])])
    return Trajectory(np.r_[out.t, out.t[1:] + 2 + pause], position)


def test_real_recordings_are_kept_closely_and_smoothly(data):
    errors = []
    for file in sorted((data / "demos").glob("*.csv")):
        demo = read_demo(file)
        model = PMDS.fit(demo)
        errors.append(model.error(demo).position_rms)
        assert longest(acceleration(model.path.position, model.phases[1])) < 4, file.name
        assert model.rollout(0.005).duration == pytest.approx(demo.duration, abs=0.011)
    assert np.median(errors) < 3e-4 and max(errors) < 1.5e-3


@pytest.mark.parametrize(("dt", "drive"), [(0.0005, 1), (0.01, 1), (0.01, 0.05), (0.002, 0.5)])
def test_the_kernel_keeps_the_path_and_the_time_at_any_step_and_drive(dt, drive):
    model = joint_move([[0, 0], [1, 0.5], [0.5, 1]], 1.0)
    run, q, dq = model.start(), np.zeros(2), np.zeros(2)
    record = run.state[0]
    for step in range(round(1 / drive / dt)):
        steer(record, run.table, q, dq, float(drive), dt)
        assert abs(record["error"]).max() < 1e-4 and abs(run.phase - step * dt * drive) < 1e-4
        dq = record["desired"][:2].copy()
        q = q + dq * dt
    assert abs(q - [0.5, 1]).max() < 1e-4


def test_the_phase_keeps_between_its_floor_and_ceiling(model):
    follower = Follower(model).go(2.5)
    follower.run.state["floor"], follower.run.state["ceiling"] = 2.4, 3.0
    assert follower.go(2).run.phase == 3.0
    assert longest(follower.position - model.path.between(3.0).position[0]) < 1e-5
    assert (
        min(follower.go(0.2, lambda _: [0.1, 0, 0, 0, 0, 0]).go(1, lambda wanted: -wanted).phases[500:])
        >= 2.4
    )


def test_the_phase_follows_a_hold_a_drag_and_a_shove(model):
    follower = Follower(model).go(3)
    assert follower.go(3, held).run.phase == pytest.approx(3, abs=0.01)
    assert follower.go(0.5, lambda wanted: -wanted).run.phase == pytest.approx(2.5, abs=0.02)
    assert follower.go(0.5, lambda wanted: 2 * wanted).run.phase == pytest.approx(3.5, abs=0.02)


def test_pushed_aside_at_a_crossing_it_returns_to_its_own_branch(model):
    follower = Follower(model).go(2.1).go(0.5, lambda _: [0, 0, 0.2, 0, 0, 0])
    pushed_at = follower.run.phase
    assert abs(follower.go(1.5).position[2] - 0.3) < 0.003
    assert np.diff(follower.finish().phases[520:]).min() > -1e-3 and pushed_at < 2.3
    assert distances(model.path.position, follower.path).max() < 0.04


@pytest.mark.parametrize("gain", [1, 3])
def test_an_error_decays_at_the_gain(gain):
    path = PMDS.fit(line(), gain=gain).rollout(start=[0, 0.01, 0])
    assert path.position[1000, 1] == pytest.approx(0.01 * np.exp(-gain), rel=0.01)


def test_the_weight_says_what_counts_as_progress():
    screw = shown(lambda u: (0.2 * u, 0, 0), lambda u: (0, 0, u))

    def progress(turn_weight):
        follower = Follower(PMDS.fit(screw, weight=[1, 1, 1, *[turn_weight] * 3])).go(2)
        return follower.go(0.1, lambda wanted: wanted * [[0], [1]]).run.phase - 2

    assert progress(1e-5) < 0.01 and progress(10) > 0.09


@pytest.mark.parametrize("kind", [PMDS, DMP])
@pytest.mark.parametrize("pause", [0, 1])
def test_noise_lag_and_limited_acceleration_neither_skip_nor_stall(kind, pause):
    random, velocity = np.random.default_rng(0), np.zeros((2, 3))

    def sluggish(wanted):
        velocity[:] += np.clip((wanted - velocity) / 0.05, -0.6, 0.6) * 0.005
        return velocity + random.normal(0, 1e-3, (2, 3))

    follower = Follower(kind.fit(there_and_back(pause))).finish(change=sluggish)
    assert follower.path[:, 0].max() > 0.399
    assert 3.8 + pause < len(follower.path) * follower.dt < 7 + pause
    assert np.diff(follower.phases).max() <= 3.001 * follower.dt


def test_a_very_slow_demonstration_still_waits():
    crawl = shown(lambda u: (0.04 * u, 0, 0), seconds=20, rate=20, eased=False)
    assert Follower(PMDS.fit(crawl), dt=0.01).go(2).go(3, held).run.phase < 2.1


def test_it_starts_at_the_nearest_point_on_request(model):
    near = model.path.between(3.6).pose(0) * SE3(0, 0, 0.01)
    assert model.start(near).phase == 0
    assert model.start(near, nearest=True).phase == pytest.approx(3.6, abs=0.02)


def test_a_seek_keeps_to_its_own_side_of_a_retraced_path():
    run = PMDS.fit(there_and_back()).start()
    run.jump(2.45)
    run.seek([0.35, 0, 0], 1.5)
    assert 2.45 < run.phase < 2.7


def test_a_goal_is_still_reached_after_a_late_jump():
    model = DMP.fit(reach())
    run = model.start(goal=[0.6, 0.2, 0.2])
    run.jump(3.9)
    phases, path = run.preview(0.01)
    assert longest(path[0, :3] - model.path.between(3.899).position[0]) < 1e-4
    assert longest(path[-1, :3] - [0.6, 0.2, 0.2]) < 1e-9
    assert np.allclose(np.diff(phases), 0.01) and longest(acceleration(path[:, :3], 0.01)) < 1.2
    assert run.phase == 3.9


def test_a_run_joins_another_where_that_one_is():
    model = DMP.fit(reach())
    follower = Follower(model, goal=SE3(0.6, 0.2, 0.2)).go(2.5)
    follower.run.set_goal([0.6, 0.21, 0.2])
    old, follower.run = follower.run, model.start(goal=[0.7, -0.1, 0.2])
    follower.run.join(old.phase + 0.3, old.offset, follower.T, 1.5)
    assert follower.run.phase == pytest.approx(2.5, abs=0.02)
    assert longest(follower.go(0.005).run.target[:3] - follower.path[-1]) < 1e-3
    assert longest(follower.finish().position - [0.7, -0.1, 0.2]) < 1e-4


@pytest.mark.parametrize("kind", [PMDS, DMP])
def test_a_task_frame_carries_the_whole_motion(kind):
    model, frame = kind.fit(reach()), SE3(0.1, 0.2, 0) * SE3.RPY(0.2, 0.3, 2)
    usual, moved = model.rollout(0.01), model.rollout(0.01, frame=frame)
    assert longest(moved.position - (frame * usual.position.T).T) < 1e-6
    turned = Rotation.from_matrix(frame.R) * Rotation.from_quat(usual.quat_xyzw)
    assert degrees(moved.quat_xyzw, turned.as_quat()).max() < 1e-4
    assert longest(model.rollout(frame=frame, goal=[0.1, 0.7, 0.1]).position[-1] - [0.1, 0.7, 0.1]) < 1e-4


def test_a_moving_frame_is_followed_without_lag_and_a_jump_without_a_jolt(model):
    def conveyor(t):
        return SE3(0.1 * t, 0, 0) * SE3.Rz(0.2 * t)

    follower = Follower(model)
    follower.go(4, each=lambda t: round(t / 0.005) % 4 or follower.run.set_frame(conveyor(t)))
    local = (conveyor(4).inv() * follower.position).ravel()
    assert longest(local - model.path.between(4.0).position[0]) < 1e-3
    follower.run.set_frame(last := SE3(0, 0.3, 0) * conveyor(4))
    assert np.allclose(follower.finish().T, (last * model.path.pose(-1)).A, atol=2e-3)
    assert longest(acceleration(follower.path, follower.dt)) < 5


def test_a_demonstration_without_orientation_keeps_the_tools():
    model, start = PMDS.fit(line().replace(quat_xyzw=None)), SE3.Rx(2.0)
    assert not model.has_orientation and model.rollout().quat_xyzw is None
    assert np.allclose(model.rollout(start=start).pose(-1).R, start.R)


def test_step_takes_a_pose_in_any_form_and_refuses_nonsense(model):
    pose = model.path.pose(0) * SE3(0.01, 0, 0)
    numbers = [*pose.t, *Rotation.from_matrix(pose.R).as_quat()]
    forms = [pose, pose.A, np.asfortranarray(pose.A), pose.A.tolist(), numbers, np.array(numbers)]
    twists = [model.start().step(form, [0] * 6, 0.001) for form in forms]
    assert np.allclose(twists, twists[0]) and twists[0][0] == pytest.approx(-0.03, abs=1e-3)
    run = model.start()
    before = run.state.tobytes()
    for arguments in [
        (pose.A * np.nan, np.zeros(6), 0.001),
        (np.zeros((4, 4)), np.zeros(6), 0.001),
        (np.eye(3), np.zeros(6), 0.001),
        (pose, np.zeros(5), 0.001),
        (pose, np.full(6, np.inf), 0.001),
        (pose, np.zeros(6), 0),
        ("here", np.zeros(6), 0.001),
    ]:
        with pytest.raises(HilctlError):
            run.step(*arguments)
    assert run.state.tobytes() == before


def test_a_restored_run_goes_on_alike_and_compiles_nothing(model):
    from numba.core.event import install_recorder

    warm_up()
    follower = Follower(model).go(1)
    with install_recorder("numba:compile") as compiles:
        twin = Run.restore(follower.run.state.tobytes(), np.frombuffer(model.table.tobytes()).reshape(-1, 14))
        for run in twin, follower.run:
            run.set_obstacles([Sphere((0, 0, 1), 0.1)])
            run.set_goal([0, 0, 0])
            run.set_frame([0, 0, 0, 0, 0, 0, 1])
            run.join(1, run.offset, follower.T, 1)
            run.step(follower.T, follower.twist, 1)
    assert twin.state.tobytes() == follower.run.state.tobytes() and not compiles.buffer
    with pytest.raises(HilctlError, match="table of shape"):
        Run.restore(twin.state.tobytes(), model.table[:, :6])
