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
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation
from spatialmath import SE3

from hilctl import DMP, PMDS, HilctlError, Trajectory, read_demo
from hilctl.models import Sphere, fit


@pytest.fixture(scope="module")
def model():
    return DMP.fit(reach(), 30)


def test_real_recordings_are_followed_without_ringing_to_their_goal(data):
    errors = []
    for file in sorted((data / "demos").glob("*.csv")):
        demo = read_demo(file)
        model = DMP.fit(demo, 50)
        assert model.weights.shape == (50, 7)
        errors.append(model.error(demo).position_rms)
        path = model.rollout(0.01, seconds=1.5 * model.duration)
        assert longest(path.between(model.duration).position - demo.position[-1]) < 1e-4
        if model.has_orientation:
            assert degrees(path.between(model.duration).quat_xyzw, demo.quat_xyzw[-1]).max() < 0.05
        lengths = [np.linalg.norm(np.diff(p.position, axis=0), axis=1).sum() for p in (path, demo)]
        assert lengths[0] < 1.01 * lengths[1], file.name
    assert np.median(errors) < 3e-4 and max(errors) < 3e-3


@pytest.mark.parametrize("method", ["position", "lwr"])
def test_the_path_is_the_springs_response_to_the_force(method):
    model = DMP.fit(reach(), 30, method=method)
    tau, t = model.duration, np.linspace(0, model.duration, 4001)
    f, goal = model.forcing(t)[:, :3], model.path.position[-1]

    def spring(now, state):
        pull = 25 * (6.25 * (goal - state[:3]) - tau * state[3:])
        return np.r_[state[3:], (pull + [np.interp(now, t, column) for column in f.T]) / tau**2]

    response = solve_ivp(
        spring, (0, tau), model.table[0, [0, 1, 2, 7, 8, 9]], t_eval=model.phases, max_step=0.02
    )
    assert longest(response.y[:3].T - model.path.position) < 1e-4


def test_locally_weighted_regression_improves_with_weights_and_survives_a_closed_path():
    demo = eight()
    errors = [DMP.fit(demo, count, method="lwr").error(demo).position_rms for count in (20, 60, 300)]
    assert errors[0] > 3 * errors[1] > 9 * errors[2] and errors[2] < 5e-4


@pytest.mark.parametrize("method", ["position", "lwr"])
def test_the_tolerance_chooses_the_weights(method):
    demo = eight(laps=2, seconds=8)
    coarse, fine = (DMP.fit(demo, tolerance=tolerance, method=method) for tolerance in (1e-2, 1e-3))
    assert len(coarse.weights) < len(fine.weights)
    assert fine.error(demo).position_rms < 1e-3 < coarse.error(demo).position_rms < 1e-2


def test_noise_is_not_chased():
    clean = reach()
    noisy = clean.replace(position=clean.position + np.random.default_rng(0).normal(0, 1e-3, (801, 3)))
    assert len(DMP.fit(noisy).weights) < 25
    for model in DMP.fit(noisy), PMDS.fit(noisy):
        assert model.error(clean).position_rms < 8e-4
        assert longest(acceleration(model.path.position, model.phases[1])) < 3


def test_more_weights_than_samples_stay_on_the_path():
    assert DMP.fit(reach(rate=10), 500).error(reach()).position_worst < 1e-3


def test_a_new_start_goal_and_speed(model):
    start, goal = SE3(0.2, 0.1, 0.1) * SE3.Rx(0.5), SE3(0.7, -0.2, 0.4) * SE3.Ry(-1)
    path = model.rollout(start=start, goal=goal, speed=2)
    assert np.allclose(path.pose(0).A, start.A) and np.allclose(path.pose(-1).A, goal.A, atol=1e-5)
    assert path.duration == pytest.approx(2, abs=0.005)


def test_moving_start_and_goal_alike_moves_the_whole_shape(model):
    usual = model.rollout(seconds=4).position
    assert (
        longest(model.rollout(start=usual[0] + 0.1, goal=usual[-1] + 0.1, seconds=4).position - usual - 0.1)
        < 1e-6
    )


def test_named_scalings():
    demo = shown(lambda u: (0.2 * u, 0.1 * u + 0.05 * np.sin(2 * np.pi * u), 0))
    usual = DMP.fit(demo).rollout(seconds=4).position
    stretched = DMP.fit(demo, scaling="talk").rollout(goal=[0.4, 0.3, 0], seconds=4).position
    assert longest(stretched - usual * [2, 3, 1]) < 1e-5
    turned = DMP.fit(demo, scaling="rotate").rollout(goal=[-0.2, 0.4, 0], seconds=4).position
    assert longest(turned - 2 * Rotation.from_euler("z", np.pi / 2).apply(usual)) < 1e-5


def test_a_goal_that_keeps_moving_and_turning_is_caught(model):
    end, follower = model.path.pose(-1), Follower(model)

    def goal(t):
        return SE3(0, 0.03 * min(t, 6), 0) * end * SE3.Rz(0.7 * min(t, 6))

    follower.go(6.05, each=lambda t: follower.run.set_goal(goal(t)))
    assert not follower.run.done and longest(follower.position - goal(6).t) < 0.01
    assert np.allclose(follower.finish(1).T, goal(6).A, atol=1e-3)
    assert longest(acceleration(follower.path, follower.dt)) < 1.5


def test_a_finished_run_goes_gently_to_a_new_goal(model):
    follower = Follower(model).finish()
    follower.run.set_goal(goal := follower.position + np.array([0.3, 0, 0]))
    assert longest(follower.finish().position - goal) < 1e-4
    assert longest(acceleration(follower.path, follower.dt)) < 1.1
    assert follower.run.phase == model.duration


def test_speed_changes_smoothly(model):
    follower = Follower(model).go(2)
    follower.run.set_speed(0.25)
    follower.go(2)
    assert (follower.phases[-1] - follower.phases[-2]) / follower.dt == pytest.approx(0.25, abs=1e-3)
    assert longest(acceleration(follower.path, follower.dt)) < 1.5


def test_a_strike_meets_a_corrected_goal_on_time_and_at_speed(model):
    goal, velocity = np.array([0.6, 0.1, 0.2]), np.array([0.8, -0.3, 0])
    follower = Follower(model, dt=0.002, goal=goal + 0.03, goal_velocity=velocity, arrive_in=1.6).go(1.3)
    follower.run.set_goal(goal)
    path = follower.finish().path
    assert longest(path[800] - goal) < 1e-4
    assert longest((path[801] - path[799]) / 0.004 - velocity) < 0.01
    assert longest(path[-1] - goal) < 1e-4


def test_via_points_are_met_also_when_the_goal_moves(model):
    timed, free = SE3(0.35, 0.15, 0.3) * SE3.Rx(0.4), [0.56, -0.13, 0.27]
    follower = Follower(model, via=[(1.2, timed), free]).go(0.5)
    follower.run.set_goal([0.7, 0, 0.2])
    assert np.allclose(follower.go(0.7).T, timed.A, atol=1e-4)
    assert distances([free], follower.finish().path)[0] < 1e-3
    assert longest(follower.position - [0.7, 0, 0.2]) < 1e-4
    assert longest(np.diff(acceleration(follower.path, follower.dt)[:790], axis=0)) < 0.1


@pytest.mark.parametrize("seed", range(12))
def test_moving_obstacles_are_kept_clear_of(model, seed):
    random, usual = np.random.default_rng(seed), model.rollout().position
    spheres = []
    for meeting in random.integers(1500, 2500, 1 + seed % 3):
        velocity = random.normal(0, 0.15, 3)
        spheres.append(
            Sphere(usual[meeting] - velocity * meeting / 1000, random.uniform(0.02, 0.06), velocity)
        )
    path = model.rollout(obstacles=spheres)
    for sphere in spheres:
        centres = sphere.centre + np.outer(path.t, sphere.velocity)
        assert np.linalg.norm(path.position - centres, axis=1).min() > sphere.radius
    assert longest(acceleration(path.position, 0.001)) < 12
    assert longest(path.position[-1] - usual[-1]) < 1e-4


def test_a_goal_inside_an_obstacle_is_an_error():
    with pytest.raises(HilctlError, match="inside an obstacle"):
        DMP.fit(line()).rollout(0.01, obstacles=[Sphere((0.4, 0, 0), 0.05)])


def test_only_a_coupled_phase_waits_and_it_never_goes_back():
    coupled, free = (Follower(DMP.fit(reach(), coupling=on)).go(2).go(1, held) for on in (True, False))
    assert coupled.run.phase < 2.02 and free.run.phase == pytest.approx(3, abs=0.01)
    assert np.diff(coupled.go(0.3, lambda wanted: -wanted).finish().phases).min() >= 0


def test_takes_of_different_timing_give_their_mean_shape():
    base, random = eight(), np.random.default_rng(1)
    takes = []
    for seconds, power, lift in (3, 0.75, -0.01), (4, 1, 0), (6, 1.4, 0.01):
        position = base.position + np.array([0, 0, lift]) + random.normal(0, 3e-4, base.position.shape)
        takes.append(
            Trajectory(seconds * (base.t / 4) ** power, position, base.quat_xyzw * np.sign(seconds - 3.5))
        )
    for kind in "dmp", "pmds":
        model = fit(kind, takes)
        assert model.duration == pytest.approx(13 / 3)
        path = model.rollout().position
        assert distances(path, eight(rate=2000).position).max() < 2e-3
        assert distances(base.position, path).max() < 2e-3


def test_joint_space(data):
    demo = read_demo(data / "demos/iiwa_pour.csv")
    model = fit("dmp", demo, space="joint", weights=50)
    assert model.error(demo).joint_worst < 2e-3
    q, dq, goal = demo.joints[0] + 0.1, np.zeros(7), demo.joints[-1] - 0.2
    run = model.start(q, goal=goal)
    for _ in range(round(model.duration / 0.01) + 3):
        dq = run.step(q, dq, 0.01)
        q = q + dq * 0.01
    assert run.done and abs(q - goal).max() < 1e-5
    with pytest.raises(HilctlError, match="joint-space"):
        run.set_obstacles([Sphere((0, 0, 0), 0.1)])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"goal": [0, np.nan, 0]}, "goal holds NaN"),
        ({"goal": np.full((4, 4), np.nan)}, "goal holds NaN"),
        ({"speed": 0}, "speed is 0"),
        ({"dt": -1}, "dt is -1"),
        ({"seconds": 1e8}, "steps"),
        ({"cycles": 2}, "only a repeating motion"),
        ({"via": [(2, [0, 0, 0]), (1, [0, 0, 0])]}, "via-point 2"),
        ({"obstacles": [Sphere((0, 0, 0), -1)]}, "radius is -1"),
        ({"goal_velocity": [1, 0]}, "3 or 6"),
    ],
)
def test_bad_options_are_named(model, options, words):
    with pytest.raises(HilctlError, match=words):
        model.rollout(**options)


def test_bad_fitting_options_are_named():
    for kind, options in ("dmp", {"weights": 1}), ("dmp", {"method": "gp"}), ("pmds", {"weights": 5}):
        with pytest.raises(HilctlError, match=next(iter(options))):
            fit(kind, reach(), **options)
