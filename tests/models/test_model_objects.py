"""Paths that are tied to several objects."""

import numpy as np
import pytest
import reach
from models.model_kit import Follower, acceleration, degrees, longest
from spatialmath import SE3

from hilctl import DMP, PMDS, RhythmicDMP, Trajectory, sequence
from hilctl.errors import InputError
from hilctl.geometry.poses import pose_numbers
from hilctl.models import fit, model_from_bytes, same_motion

SCENE = {"cup": SE3(0.45, -0.15, 0.03), "tray": SE3(0.45, 0.15, 0.01), "bowl": SE3(0.7, 0, 0.02)}
DOWN, HOME, UP = SE3.Rx(np.pi), SE3(0.3, 0, 0.45) * SE3.Rx(np.pi), SE3(0, 0, 0.12)
ON_CUP, ON_TRAY, OVER_BOWL = SE3(0, 0, 0.01) * DOWN, SE3(0.04, 0, 0.05) * DOWN, SE3(-0.03, 0, 0.2) * DOWN
OPEN, SHUT = 0.08, 0.04


def through(steps, random=None):
    """From pose to pose and width to width, a second each or, with `random`, as unevenly as a person."""
    seconds = np.ones(len(steps) - 1) if random is None else random.uniform(0.7, 1.6, len(steps) - 1)
    times = np.r_[0, np.cumsum(seconds)]
    t = np.arange(0, times[-1], 0.01)
    rows = np.array([[*pose_numbers(pose), width] for pose, width in steps])
    rows[:, 3:7] *= np.sign(rows[:, 3:4])
    x = np.clip((t[:, None] - times[:-1]) / seconds, 0, 1)
    rows = rows[0] + x**3 * (10 - 15 * x + 6 * x * x) @ np.diff(rows, axis=0)
    rows[:, :3] += 0 if random is None else random.normal(0, 1e-4, (len(t), 3))
    quats = rows[:, 3:7] / np.linalg.norm(rows[:, 3:7], axis=1, keepdims=True)
    return Trajectory(t, rows[:, :3], quats, gripper=rows[:, 7])


def serving(scene, random=None, place=None, by=()):
    pick, place = scene["cup"] * ON_CUP, place or scene["tray"] * ON_TRAY
    carrying = [(pose, SHUT) for pose in (pick, UP * pick, *by, UP * place, place)]
    return through(
        [(HOME, OPEN), (UP * pick, OPEN), (pick, OPEN), *carrying, (place, OPEN), (UP * place, OPEN)], random
    )


def moved(random):
    return {
        name: SE3(*random.uniform(-0.1, 0.1, 2), 0) * pose * SE3.Rz(random.uniform(-0.8, 0.8))
        for name, pose in SCENE.items()
    }


def chosen(model):
    return {tie.event: tie.frame for tie in model.ties}


def assert_comes_down(path, scene, within=0.001):
    """The fingers act at their places, and the last 6 cm to each are straight down."""
    half = np.flatnonzero(path.gripper < (OPEN + SHUT) / 2)
    for row, place in (half[0], scene["cup"] * ON_CUP), (half[-1], scene["tray"] * ON_TRAY):
        assert longest(path.position[row] - place.t) < within
        assert np.degrees(path.pose(row).angdist(place)) < 0.5
        low = (abs(path.t - path.t[row]) < 2) & (path.position[:, 2] < place.t[2] + 0.06)
        assert longest(path.position[low, :2] - place.t[:2]) < within


@pytest.mark.parametrize("kind", [PMDS, DMP])
@pytest.mark.parametrize("takes", [1, 5])
def test_a_pick_and_place_follows_both_objects(kind, takes):
    random = np.random.default_rng(takes)
    scenes = [moved(random) for _ in range(takes)]
    model = kind.fit([serving(scene, random) for scene in scenes], frames=scenes)
    assert chosen(model) == {"start": "base", "grasp": "cup", "release": "tray", "end": "tray"}
    usual = longest(acceleration(model.rollout(0.01).position, 0.01))
    for scene in (moved(random) for _ in range(5)):
        path = model.rollout(0.01, frame=scene)
        assert_comes_down(path, scene, 0.001 if kind is PMDS else 0.0015)
        assert longest(path.position[0] - HOME.t) < 0.001
        assert longest(acceleration(path.position, 0.01)) < 3 * usual


def test_a_dmp_from_another_start_still_comes_down_as_shown():
    model, scene = DMP.fit(serving(SCENE), frames=SCENE), moved(np.random.default_rng(0))
    assert_comes_down(model.rollout(0.01, start=SE3(0.1, 0.2, 0) * HOME, frame=scene), scene, 0.0015)


def test_the_spread_overrules_the_nearest_and_finds_what_has_no_event():
    random, place = np.random.default_rng(3), SE3(0.5, 0.15, 0.06) * DOWN
    scenes = [moved(random) for _ in range(5)]
    demos = [serving(scene, random, place, [scene["bowl"] * OVER_BOWL] * 2) for scene in scenes]
    assert chosen(PMDS.fit(demos[0], frames=scenes[0]))["release"] == "tray"
    model = PMDS.fit(demos, frames=scenes)
    assert chosen(model)["release"] == "base" and "bowl" in chosen(model).values()
    scene = moved(random)
    path = model.rollout(0.01, frame=scene).position
    for pose in place, scene["bowl"] * OVER_BOWL:
        assert np.linalg.norm(path - pose.t, axis=1).min() < 0.002
    passes = {event: "cup" for event in chosen(model) if event.startswith("pass")}
    assert "bowl" not in chosen(PMDS.fit(demos, frames=scenes, ties=passes, max_spread=1.0)).values()


@pytest.mark.parametrize("seed", [9, 11, 25, 26, 38])
def test_two_takes_that_cross_by_chance_make_no_pass(seed):
    random = np.random.default_rng(seed)
    scenes = [moved(random) for _ in range(2)]
    model = PMDS.fit([serving(scene, random) for scene in scenes], frames=scenes)
    assert [*chosen(model)] == ["start", "grasp", "release", "end"]


@pytest.mark.parametrize("name, offset", [("cup", SE3(0.1, 0, 0.2)), ("bowl", SE3(0, 0, 0.45))])
def test_no_pass_goes_with_an_object_that_is_held_or_far_off(name, offset):
    random = np.random.default_rng(3)
    scenes = [moved(random) for _ in range(5)]
    demos = [serving(scene, random, by=[scene[name] * offset * DOWN] * 2) for scene in scenes]
    model = PMDS.fit(demos, frames=scenes, max_spread=1.0)
    assert name not in [tie.frame for tie in model.ties if tie.event.startswith("pass")]


@pytest.mark.parametrize("seed", [6, 13, 15])
def test_a_pass_leaves_room_to_bend(seed):
    random = np.random.default_rng(seed)
    scenes = [moved(random) for _ in range(2)]
    demos = [serving(scene, random, by=[scene["bowl"] * OVER_BOWL] * 2) for scene in scenes]
    model = PMDS.fit(demos, frames=scenes)
    assert [tie.frame for tie in model.ties] == ["base", "cup", "bowl", "tray", "tray"]
    usual = longest(acceleration(model.rollout(0.01).position, 0.01))
    assert longest(acceleration(model.rollout(0.01, frame=moved(random)).position, 0.01)) < 3 * usual


def test_a_lift_at_the_end_stays_above_the_grasp():
    model = PMDS.fit(serving(SCENE).between(0, 4), frames=SCENE)
    assert chosen(model) == {"start": "base", "grasp": "cup", "end": "cup"}


def test_the_user_overrules_a_tie():
    model = PMDS.fit(serving(SCENE), frames=SCENE, ties={"release": "base", "end": "base"})
    scene = moved(np.random.default_rng(0))
    assert_comes_down(model.rollout(0.01, frame=scene), scene | {"tray": SCENE["tray"]})
    goal = SE3(0.05, 0.05, 0) * SCENE["tray"]
    path = model.rollout(0.01, frame=scene, goal=UP * goal * ON_TRAY)
    assert_comes_down(path, scene | {"tray": goal})


@pytest.mark.parametrize("felt", [False, True])
def test_a_contact_is_tied_to_what_is_touched(felt):
    """A halt shows it, or else a force: here the tool slides through without one."""
    button = SCENE["bowl"] * ON_CUP
    t = np.linspace(0, 4, 400)
    sweep = button.t + np.column_stack([0 * t, 0.2 * (t - 2), 0.3 * np.maximum(abs(t - 2) - 0.5, 0) ** 2])
    demo = Trajectory(t, sweep, wrench=np.outer(abs(t - 2) < 0.5, [0, -2, 10, 0, 0, 0]))
    demo = (
        demo if felt else through([(pose, OPEN) for pose in (HOME, UP * button, button, UP * button, HOME)])
    )
    model = PMDS.fit(demo, frames={"bowl": SCENE["bowl"]})
    assert chosen(model) == {"start": "base", "contact": "bowl", "end": "base"}
    assert str(model.ties[1]).endswith(f"goes with bowl; a {'force' if felt else 'halt'} showed it")
    path = model.rollout(0.01, frame={"bowl": SE3(-0.1, 0, 0.02) * SCENE["bowl"]}).position
    assert np.linalg.norm(path - button.t - [-0.1, 0, 0.02], axis=1).min() < 0.002


@pytest.mark.parametrize("force", [0, 8])
def test_a_pause_beside_an_object_is_no_contact(force):
    """In freedrive, friction can hold some of the resting hand's force."""
    over = SCENE["bowl"] * SE3(0, 0, 0.08) * ON_CUP
    before, after = SE3(0, -0.25, 0) * over, SE3(0, 0.25, 0.02) * over
    demo = through([(pose, OPEN) for pose in (before, over, over, after)])
    demo = demo.replace(wrench=np.outer(demo.t > 0.2, [0, force, 0, 0, 0, 0]))
    assert chosen(PMDS.fit(demo, frames={"bowl": SCENE["bowl"]})) == {"start": "base", "end": "base"}


@pytest.mark.parametrize(
    "times, force",
    [((0, 0.2), [-8, 0, 0]), ((0.85, 2.1), [-8, -3, 3]), ((0.5, 2.5), [-8, 0, 0])],
    ids=["a hand at the start", "as it comes to rest", "across the way"],
)
def test_a_wrong_reading_on_a_level_way_is_no_contact(times, force):
    over = SCENE["bowl"] * SE3(-0.1, 0, 0.08) * ON_CUP
    demo = through([(pose, OPEN) for pose in (SE3(0, -0.25, 0) * over, over, over, SE3(0, 0.25, 0) * over)])
    demo = demo.replace(wrench=np.outer((demo.t >= times[0]) & (demo.t < times[1]), [*force, 0, 0, 0]))
    assert chosen(PMDS.fit(demo, frames={"bowl": SCENE["bowl"]})) == {"start": "base", "end": "base"}


def test_a_contact_that_runs_from_one_object_to_another_leaves_room_to_bend():
    t = np.linspace(0, 8, 800)
    demo = Trajectory(t, np.outer(t, [0, 0.1, 0]), wrench=np.outer(t > 0.5, [0, 0, 10, 0, 0, 0]))
    model = PMDS.fit(demo, frames={"left": [0, 0.2, 0], "right": [0, 0.6, 0]})
    assert [tie.frame for tie in model.ties[1:-1]] == ["left", "right"]
    sideways = model.rollout(0.01, frame={"right": [0.05, 0.6, 0]}).position[:, :1]
    assert longest(acceleration(sideways, 0.01)) < 1


def test_an_object_that_was_put_down_belongs_to_what_it_stands_on():
    pick, place = SCENE["cup"] * ON_CUP, SCENE["tray"] * ON_TRAY
    there = [(pick, OPEN), (pick, SHUT), (UP * pick, SHUT), (place, SHUT), (place, OPEN), (UP * place, OPEN)]
    model = PMDS.fit(through([(HOME, OPEN), *there, *there[-2::-1], (HOME, OPEN)]), frames=SCENE)
    assert [tie.frame for tie in model.ties] == ["base", "cup", "tray", "tray", "base", "base"]


def test_objects_move_during_the_run_and_a_held_one_is_not_chased():
    model, scene = PMDS.fit(serving(SCENE), frames=SCENE), moved(np.random.default_rng(1))
    follower = Follower(model).go(0.3)
    run = follower.run
    assert (run.needs("cup"), run.needs("tray"), run.needs("bowl")) == (True, False, False)
    run.set_frame({"cup": scene["cup"]})
    while not run.holds("cup"):
        follower.go(0.01)
    assert longest(run.target[:3] - (scene["cup"] * ON_CUP).t) < 0.0005 and not run.needs("cup")
    while not run.done:  # the cup is seen in the gripper, and the tray slides and turns at 2 cm/s
        tray = SE3(0.02 * min(run.phase, 7.2), 0, 0) * scene["tray"] * SE3.Rz(0.05 * min(run.phase, 7.2))
        run.set_frame({"cup": run.target, "tray": tray})
        follower.go(0.01)
        if 6.05 < run.phase < 6.95:
            assert run.needs("tray") and longest(run.target[:3] - (tray * ON_TRAY).t) < 0.001
    assert longest(run.target[:3] - (UP * tray * ON_TRAY).t) < 0.0005
    assert degrees(run.target[None, 3:], np.array([pose_numbers(tray * ON_TRAY)[3:]])) < 0.1


def test_a_track_gives_the_pose_at_which_the_tool_met_its_object():
    demo = serving(SCENE)
    cup = np.where((demo.t < 3)[:, None], SCENE["cup"].t, demo.position - ON_CUP.t)
    cup[(demo.t > 1.9) & (demo.t < 4)] = np.nan  # the hand hides it
    tray = SCENE["tray"].t + np.outer(demo.t < 4, [0.2, 0.1, 0])  # someone brings it
    model = PMDS.fit(demo, frames={"cup": Trajectory(demo.t, cup), "tray": Trajectory(demo.t, tray)})
    scene = moved(np.random.default_rng(2))
    assert_comes_down(model.rollout(0.01, frame={name: scene[name] for name in ("cup", "tray")}), scene)


def test_takes_that_disagree_are_refused_with_the_place_and_the_distance():
    random = np.random.default_rng(0)
    scenes = [SCENE, SCENE, SCENE | {"tray": SE3(0.09, 0, 0) * SCENE["tray"]}]
    demos = [serving(scene, random) for scene in scenes]
    for frames in None, [{"cup": SCENE["cup"]}] * 3:
        with pytest.raises(InputError, match=r"at the release, \d+\.\d s in: number 3 is 60 mm from"):
            PMDS.fit(demos, frames=frames)
    assert PMDS.fit(demos, max_spread=0.1).ties == []
    sides = [
        through([(HOME, OPEN), (SE3(0.15, y, 0) * HOME, OPEN), (SE3(0.3, 0, 0) * HOME, OPEN)])
        for y in (-0.15, 0.15)
    ]
    with pytest.raises(InputError, match="on the way"):
        DMP.fit(sides)
    with pytest.raises(InputError, match="demonstration 2 has no grip, and the first has grasp, release"):
        PMDS.fit([demos[0], sides[0]], frames=[SCENE] * 2)
    PMDS.fit([demos[0], demos[1].between(1.0)])  # where they begin does not matter


def test_the_file_keeps_the_objects():
    model, scene = DMP.fit(serving(SCENE), frames=SCENE), moved(np.random.default_rng(0))
    loaded = model_from_bytes(model.to_bytes())
    assert loaded.ties == model.ties and same_motion(loaded.with_frames(scene), model)
    assert np.array_equal(*(each.rollout(0.01, frame=scene).position for each in (model, loaded)))
    model.objects = model.objects._replace(shares=model.objects.shares[1:])
    with pytest.raises(InputError, match="damaged: its objects"):
        model_from_bytes(model.to_bytes())


def test_wrong_uses_are_named():
    demo = serving(SCENE)
    model = PMDS.fit(demo, frames=SCENE)
    for words, wrong in {
        "no object named 'mug'; its objects are cup": lambda: model.rollout(frame={"mug": HOME}),
        "learned with none": lambda: PMDS.fit(demo).rollout(frame=SCENE),
        "frames by name": lambda: model.rollout(frame=HOME),
        "ends on tray": lambda: model.rollout(goal=HOME),
        "pose of cup holds NaN": lambda: model.start().set_frame({"cup": [np.nan, 0, 0]}),
        "one for each demonstration": lambda: PMDS.fit([demo] * 2, frames=[SCENE]),
        "give frames as 1 of": lambda: PMDS.fit(demo, frames=np.eye(4)),
        "give each the same": lambda: PMDS.fit([demo] * 2, frames=[SCENE, {"cup": HOME}]),
        "one of start, grasp, release, end": lambda: PMDS.fit(demo, frames=SCENE, ties={"drop": "cup"}),
        "one of cup, tray, bowl, base": lambda: PMDS.fit(demo, frames=SCENE, ties={"end": "mug"}),
        "ties need objects": lambda: PMDS.fit(demo, ties={"end": "cup"}),
        "from 1 to 8": lambda: PMDS.fit(demo, frames=dict.fromkeys("abcdefghi", HOME)),
        "repeating": lambda: PMDS.fit(demo, frames=SCENE, repeat=True),
        "no option frames": lambda: fit(RhythmicDMP.kind, demo, frames=SCENE),
        "one by one": lambda: sequence([model, model]),
    }.items():
        with pytest.raises(InputError, match=words):
            wrong()


def test_reaches_that_were_left_out_are_foreseen(data):
    demos, frames = reach.load(data / "reach")
    one, five = (reach.medians(reach.ours(PMDS), demos, frames, *split) for split in ((1, 1), (5, 9)))
    assert one[0] < 9.5 and five[0] < 8.5 and five[1] < one[1]
