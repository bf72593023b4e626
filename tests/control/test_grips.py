import math

import numpy as np
import pick_and_place
import pytest
from motions_on_arm import through, watch
from picking import CENTRE, GRASP, PICK, PLACE, RELEASE, SIZE, UP, box_off, picking_cell, until
from scipy.spatial.transform import Rotation

import hilctl
from hilctl.drivers.sim import simulate
from hilctl.errors import PreflightError, RefusedError
from hilctl.models.grips import grip_events

pytestmark = pytest.mark.slow

T = np.arange(0, 6, 0.02)


@pytest.fixture
def cell():
    with picking_cell(realism="poor") as cell:
        yield cell


@pytest.mark.parametrize(
    ("widths", "grasping", "expected"),
    [
        ([80, 60, 60, 40, 40, 80], None, ["width", "holds", "width"]),
        ([80, 60, 60, 60, 60, 80], [0] * 6, ["width", "width"]),
        ([80, 60, 60, 60, 60, 80], [0, 1, 1, 1, 1, 0], ["holds", "width"]),
        ([80, 40, 40, 34, 34, 80], [0, 1, 1, 1, 1, 0], ["holds", "holds", "width"]),
        ([80, 0, 0, 0, 0, 80], None, ["shuts", "width"]),
        ([60, 58, 60, 57, 60, 60], None, []),
    ],
)
def test_only_a_closing_that_was_stopped_or_went_all_the_way_is_a_grasp(widths, grasping, expected):
    carried = {"gripper": np.interp(T, range(6), widths) / 1000}
    if grasping:
        carried["grasping"] = np.interp(T, range(6), grasping)
    kinds = ["holds" if e.holds else "shuts" if e.grasp else "width" for e in grip_events(T, carried)]
    assert kinds == expected


def test_a_trigger_means_to_hold_something():
    (event,) = grip_events(T, {"gripper": np.where(T < 2, 0.08, 0.0)})
    assert event.holds


@pytest.mark.parametrize(("name", "shown"), [("franka", 0.06), ("ur", 0.08)])
def test_fingers_that_were_shown_partly_open_stay_so_until_the_grasp(name, shown):
    with picking_cell(name) as cell:
        cell.import_demo((demo := cell.demo("move")).replace(gripper=demo.gripper.clip(max=shown)), "move")
        cell.learn("move", trim=False)
        run = cell.run("move")
        until(cell, GRASP - 0.1)
        assert cell.status().gripper == pytest.approx(shown, abs=0.001)
        assert run.wait() == "finished"
        assert box_off(cell) < 0.002


def test_a_width_that_was_set_during_a_take_is_no_grasp():
    with simulate("franka", object_width=0.03) as cell:
        with cell.record("shape", countdown=0):
            cell.gripper(0.05)
            cell.hand.push([0, 0, -0.05], 1.0)
        cell.learn("shape")
        cell.gripper("open")
        assert cell.run("shape").wait() == "finished"
        assert cell.status().gripper == pytest.approx(0.05, abs=0.001)


def test_whether_the_fingers_held_something_is_kept_from_the_take_to_the_stored_model(tmp_path):
    with simulate("franka", object_width=0.03) as cell:
        with cell.record("pick", countdown=0):
            cell.sleep(0.6)
            cell.gripper("close")
            cell.hand.push([0, 0, 0.05], 0.5)
        cell.export("pick", tmp_path / "pick.csv")
        cell.import_demo(tmp_path / "pick.csv", "again")
        cell.learn("again")
        model, take = cell.model("again"), cell.demo("pick")
    assert take["grasping"][[0, -1]].tolist() == model.path["grasping"][[0, -1]].tolist() == [0, 1]
    unsensed = hilctl.PMDS.fit(take.replace(grasping=None))
    fingerless = hilctl.PMDS.fit(take.replace(grasping=None, gripper=None))
    assert hilctl.sequence([model, fingerless]).carried["grasping"][[0, -1]].tolist() == [0, 1]
    assert "grasping" not in hilctl.sequence([model, unsensed]).carried


@pytest.mark.parametrize("name", ["franka", "ur"])
@pytest.mark.parametrize("phase", [GRASP - 0.2, GRASP + 0.02, RELEASE - 0.2])
def test_pushed_aside_the_fingers_wait_for_their_place(name, phase):
    with picking_cell(name, realism="poor") as cell:
        run = cell.run("move")
        until(cell, phase)
        held = cell.scene["box"].held
        cell.hand.push([0.03, 0, 0.015], 0.3, release=False)
        cell.sleep(1.5)
        assert cell.scene["box"].held == held
        cell.hand.release()
        assert run.wait(30) == "finished"
        assert box_off(cell) < 0.003


def test_turned_aside_the_fingers_wait_too(cell):
    run = cell.run("move")
    until(cell, GRASP - 0.3)
    pose = np.array(cell.pose())
    turned = (Rotation.from_rotvec([0, 0, 0.06]) * Rotation.from_quat(pose[3:])).as_quat()
    cell.hand.guide(hilctl.Trajectory([0, 0.3], [pose[:3], PICK], [pose[3:], turned]), release=False)
    cell.sleep(1.0)
    assert cell.status().gripper > 0.079
    cell.hand.release()
    assert run.wait(30) == "finished"


@pytest.mark.parametrize(
    ("name", "soft"), [("franka", {"stiffness": 0.1}), ("ur", {"impedance": (200,) * 3})]
)
def test_a_soft_skill_gets_to_its_places(name, soft):
    with picking_cell(name, realism="poor") as cell:
        cell.learn("move", **soft)
        assert cell.run("move").wait(30) == "finished"
        assert box_off(cell) < 0.003


@pytest.mark.parametrize(("place", "word"), [(PICK, "grasp"), (PLACE, "release")])
def test_an_obstacle_on_a_grips_place_is_refused(cell, place, word):
    with pytest.raises(PreflightError, match=f"from the {word}") as refusal:
        cell.run("move", obstacles=[(*place - (0.04, 0, 0.02), 0.02)])
    assert refusal.value.position == pytest.approx(place, abs=0.002)


@pytest.mark.parametrize(
    "fit",
    [hilctl.PMDS.fit, hilctl.DMP.fit, lambda demo: hilctl.DMP.fit(demo, scaling="rotate")],
    ids=["pmds", "dmp", "rotate"],
)
@pytest.mark.parametrize(
    "via", [[], [(3.4, [0.5, 0, 0.2])], [(0.5, [0.45, -0.13, 0.1]), (6.3, [0.5, 0.2, 0.15])]]
)
def test_a_new_goal_leaves_the_grasp_and_moves_the_release_as_one_body(fit, via):
    down = Rotation.from_quat([1, 0, 0, 0])
    model = fit(pick_and_place.demonstration(down.as_quat(), 0.08))
    turn, goal = Rotation.from_rotvec([0.2, 0, 0.5]), PLACE + UP + [0.05, 0.1, 0.02]
    path = model.rollout(
        0.01, start=[*PICK + UP + 0.02, 1, 0, 0, 0], goal=[*goal, *(turn * down).as_quat()], via=via
    )
    moving = np.flatnonzero(abs(np.diff(path.gripper)) > 1e-4)
    closing, opening = np.array_split(moving, [np.diff(moving).argmax() + 1])
    assert abs(path.position[closing] - PICK).max() < 0.0015
    assert abs(path.position[opening] - (goal - turn.apply(UP))).max() < 0.001
    assert path.position[-1] == pytest.approx(goal, abs=0.001)


def test_a_grasp_at_the_very_end_is_the_goal():
    demo = through([PICK + UP, PICK, PICK], [0, 1, 2], [0.08, 0.08, 0.04])
    path = hilctl.DMP.fit(demo).rollout(0.01, goal=PLACE)
    assert abs(path.position[path.gripper < 0.079] - PLACE).max() < 0.001


@pytest.mark.parametrize("phase", [0.5, 3.5])
def test_a_live_goal_moves_the_release(cell, phase):
    run = cell.run("move")
    until(cell, phase)
    cell.adjust(goal=PLACE + UP + [0.06, 0.05, 0])
    assert run.wait(30) == "finished"
    assert box_off(cell, PLACE + np.array([0.06, 0.05, 0])) < 0.002


def test_a_goal_that_comes_too_late_for_the_release_is_refused(cell):
    run = cell.run("move")
    until(cell, RELEASE - 0.3)
    with pytest.raises(PreflightError, match="too late"):
        cell.adjust(goal=PLACE + UP + [0.06, 0, 0])
    assert run.wait(30) == "finished"
    assert box_off(cell) < 0.002


def test_the_release_follows_a_tray_that_moves_at_the_last_moment(cell):
    cell.import_demo(cell.demo("move").between(0, RELEASE + 0.5), "move")
    cell.learn("move", trim=False)
    cell.scene.add("tray", (0.02, 0.02, 0.08), (0.45, 0.12, 0.04), mass=0.1)
    run = cell.run("move", goal="tray")
    until(cell, 3)
    cell.scene.place("tray", moved := (0.5, 0.15, 0.04))
    until(cell, 4.3)
    cell.scene.place("tray", moved := (0.52, 0.15, 0.04))
    cell.adjust(goal=moved)
    cell.scene.remove("tray")
    assert run.wait(30) == "finished"
    assert box_off(cell, moved) < 0.003


def test_an_empty_grasp_fails_and_can_be_tried_again():
    with picking_cell(box=False) as cell:
        with pytest.raises(hilctl.SkillError, match="closed on nothing") as failure:
            cell.run("move").wait()
        status = cell.status()
        assert (failure.value.reason, status.mode) == ("missed_grasp", "hold")
        assert "closed on nothing" in status.failure
        assert math.dist(status.position, PICK) < 0.002
        cell.gripper("open")
        cell.scene.add("box", SIZE, PICK + CENTRE, mass=0.2)
        assert cell.resume().wait() == "finished"
        assert box_off(cell) < 0.002
        assert cell.status().failure is None


def test_a_lost_object_fails_and_the_run_does_not_go_on_without_it(cell):
    run = cell.run("move")
    until(cell, 3)
    cell.scene.remove("box")
    with pytest.raises(hilctl.SkillError) as failure:
        run.wait()
    assert failure.value.reason == "dropped"
    assert cell.status().phase < 3.3
    with pytest.raises(RefusedError, match="gripper is empty"):
        cell.resume()


def test_opening_the_gripper_drops_what_a_run_was_to_put_down_and_no_refusal_advises_it(cell):
    cell.import_demo(cell.demo("move"), "other")
    cell.learn("other")
    run = cell.run("move")
    until(cell, 3)
    with pytest.raises(RefusedError, match=r"within 6 cm of the tool\. move@1 goes on$"):
        cell.run("other")
    cell.gripper("open")
    with pytest.raises(hilctl.SkillError) as failure:
        run.wait()
    assert failure.value.reason == "dropped"


def test_a_plain_move_may_be_told_to_let_go(cell):
    cell.run("move")
    until(cell, 3)
    cell.stop()
    run = cell.run(hilctl.MoveBy([0, 0, 0.05]), speed=0.2)
    cell.sleep(0.1)
    assert cell.status().grasping and not cell.gripper("open").grasping
    assert run.wait() == "finished"


def test_a_skill_can_opt_out_of_both(cell):
    cell.learn("move", check_grasp=False)
    run = cell.run("move")
    until(cell, 3)
    cell.scene.remove("box")
    assert run.wait() == "finished"
    assert cell.run("move").wait() == "finished"


def test_a_wider_object_is_let_go_too():
    with simulate("franka", object_width=0.05) as cell:
        here = cell.pose()[:3]
        cell.gripper("close")
        demo = through(
            [here, np.add(here, [0, 0.05, 0]), np.add(here, [0, 0.05, 0])], [0, 1, 1.5], [0.03, 0.03, 0.045]
        )
        assert cell.run(hilctl.PMDS.fit(demo)).wait() == "finished"
        assert not cell.status().grasping


def test_a_swap_at_any_moment_makes_each_grip_once():
    with picking_cell() as cell:
        cell.learn("move", model="dmp", trim=False)
        cell.run("move@1")
        for version, phase in enumerate(
            [GRASP - 0.1, GRASP + 0.2, GRASP + 0.7, RELEASE - 0.1, RELEASE + 0.2]
        ):
            until(cell, phase)
            assert (run := cell.run(f"move@{2 - version % 2}")).swapped
        watch(cell)
        assert run.outcome() == "finished"
        assert box_off(cell) < 0.002


@pytest.mark.parametrize("seed", range(4))
def test_a_disturbed_pick_and_place_does_what_was_shown_or_says_why_not(seed):
    outcome, true, off, log = pick_and_place.trial(seed)
    assert true, (outcome, off, log)


@pytest.mark.parametrize("change", [{"obstacles": [(0.5, -0.16, 0.13, 0.03)]}, {"frame": [0.03, 0, 0]}])
def test_no_live_change_takes_the_tool_from_its_place_while_the_fingers_close(change):
    with picking_cell() as cell:
        run = cell.run("move")
        until(cell, GRASP + 0.2)
        with pytest.raises(RefusedError):
            cell.adjust(**change)
        assert run.wait() == "finished" and box_off(cell) < 0.002


@pytest.mark.parametrize("object_width", [None, 0.04])
def test_a_take_that_ends_with_a_closing_is_a_grasp_only_if_it_held_something(object_width):
    with simulate("franka", **({"object_width": object_width} if object_width else {})) as cell:
        with cell.record("end", countdown=0):
            cell.hand.push([0, 0.05, 0], 0.5)
            cell.gripper("close" if object_width else 0.04)
            cell.sleep(0.5)
        cell.stop()
        cell.gripper("open")
        assert cell.run(cell.learn("end").ref).wait() == "finished"
        status = cell.status()
        assert (status.grasping, status.gripper) == (bool(object_width), pytest.approx(0.04, abs=0.002))


@pytest.mark.parametrize(
    "phase, by, warning",
    [
        (1.1, (-0.03, 0.04, 0.01), "before the grasp at 1.3 s"),
        (RELEASE + 0.02, (-0.01, 0.03, 0.02), "after the release at 5.3 s"),
        (1.1, (0, 0.01, 0.02), None),
        (3.3, (0, 0.04, 0), None),
    ],
)
def test_a_run_warns_if_a_push_took_a_finger_into_the_box(phase, by, warning):
    with picking_cell("ur") as cell:
        run = cell.run("move")
        until(cell, phase)
        cell.hand.push(by, 0.35)
        if warning and phase < GRASP:  # it is not forgotten over a stop
            cell.stop()
            run = cell.resume()
        assert run.wait() == "finished"
        assert [each.partition(",")[0] for each in run.warnings] == [warning] * bool(warning)
        assert (box_off(cell) > 0.002) == bool(warning)


def test_a_pour_that_a_goal_or_an_obstacle_moves_gets_a_note():
    with picking_cell("ur") as cell:
        demo = cell.demo("move")
        tilt = Rotation.from_rotvec(np.outer(np.exp(-(((demo.t - 3.4) / 0.4) ** 2)), [0, 0.6, 0]))
        cell.import_demo(
            demo.replace(quat_xyzw=(tilt * Rotation.from_quat(demo.quat_xyzw)).as_quat()), "pour"
        )
        cell.learn("pour", trim=False)
        goal = PLACE + UP + (0.06, 0, 0)

        def pours(notes):
            return [note for note in notes if note.startswith("the tool tips what it holds at 3.4 s")]

        assert not pours(cell.preview("pour").notes) and not pours(cell.preview("move", goal=goal).notes)
        assert not pours(cell.preview("pour", obstacles=[(0.2, 0.5, 0.1, 0.02)]).notes)
        assert pours(cell.preview("pour", obstacles=[(0.39, 0.0, 0.1, 0.02)]).notes)
        cell.run("pour")
        until(cell, 2.0)
        assert pours(cell.adjust(goal=goal))
        until(cell, 3.6)
        assert cell.adjust(goal=PLACE + UP) == []


def test_a_grip_whose_place_keeps_moving_away_blocks_the_run_and_says_why(cell):
    def sway(_=None):
        cell.set_body("bench", [0.02 * math.sin(12 * cell.now()), 0.02 * math.cos(12 * cell.now()), 0])

    sway()
    with pytest.raises(hilctl.SkillError, match="next grip kept moving"):
        cell.run("move", frame="bench").wait(70, watch=sway)
