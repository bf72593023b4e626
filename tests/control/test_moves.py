import math

import numpy as np
import pytest
from monitor import violations
from motions_on_arm import cell_with, through, watch
from picking import CENTRE, PICK, PLACE, UP, box_off, picking_cell
from spatialmath import SE3

import hilctl
from hilctl import MoveBy, MoveJoints, MoveTo
from hilctl.config import Box
from hilctl.drivers.sim import simulate
from hilctl.errors import InputError, NotFoundError, PreflightError, RefusedError
from hilctl.geometry.poses import pose_from, pose_numbers
from hilctl.models.tables import angles


@pytest.fixture(params=["franka", "ur"])
def cell(request):
    with simulate(request.param) as cell:
        yield cell


def off(cell, pose):
    return math.dist(cell.pose()[:3], pose[:3])


def test_a_move_is_straight_keeps_its_speed_and_ends_at_its_pose(cell):
    start = np.array(cell.pose())
    goal = SE3(0.1, 0.15, -0.1) * pose_from(start[:3], start[3:]) * SE3.RPY(0.2, -0.1, 0.5)
    run = cell.move_to(goal, speed=0.15)
    path = np.array([status.position for status in watch(cell)])
    assert run.outcome() == "finished"
    way = (goal.t - start[:3]) / math.dist(goal.t, start[:3])
    assert np.linalg.norm(np.cross(path - start[:3], way), axis=1).max() < 0.001
    assert np.linalg.norm(path[10:] - path[:-10], axis=1).max() == pytest.approx(0.015, rel=0.05)
    assert off(cell, goal.t) < 0.0003
    assert angles(np.array(cell.pose()[3:]), np.array(pose_numbers(goal)[3:])) < 0.002
    assert cell.move_to(goal).wait() == cell.move_by((0, 0, 0)).wait() == "finished"


def test_steps_add_up_also_when_none_is_waited_for(cell):
    start = np.array(cell.pose())
    for n in range(20):
        run = cell.move_by((0, 0, 0.001), "tool")
        run.wait(None if n < 10 else 0.06)
    assert run.wait() == "finished"
    assert off(cell, start[:3] - [0, 0, 0.02]) < 0.0003


def test_a_step_counts_from_where_a_stop_left_the_arm(cell):
    cell.move_by((0, 0.2, 0)).wait(0.5)
    cell.stop()
    here = np.array(cell.pose()[:3])
    cell.move_by((0.01, 0, 0)).wait()
    assert off(cell, np.add(here, [0.01, 0, 0])) < 0.001


def test_a_move_yields_and_then_goes_on(cell):
    goal = np.add(cell.pose()[:3], [0, 0.15, 0])
    run = cell.move_to(goal)
    cell.sleep(0.4)
    cell.hand.hold()
    assert run.wait(3) == "running" and off(cell, goal) > 0.08
    cell.hand.release()
    assert run.wait(10) == "finished" and off(cell, goal) < 0.0005


@pytest.mark.parametrize(
    ("move", "error", "words"),
    [
        (MoveTo([0.4, 0, -0.004]), PreflightError, "table"),
        (MoveTo([2, 0, 0.3]), PreflightError, "out of reach"),
        (MoveTo([400, 0, 300]), InputError, "the unit is the metre"),
        (MoveTo("nowhere"), NotFoundError, "no pose"),
        (MoveBy((0, math.nan, 0)), InputError, "offset"),
        (MoveBy((0, 0, 0.1), "world"), InputError, "base"),
        (MoveBy(turn=(0, 0, 90)), InputError, "rad"),
        (MoveBy((0, 0, 0.1), speed=0), InputError, "speed"),
        (MoveJoints([0, 0]), InputError, "joints"),
        (MoveJoints([0, 90, 0, -2, 0, 2, 0]), PreflightError, "joint 2"),
    ],
)
def test_a_move_that_cannot_be_made_is_refused_and_the_last_goes_on(move, error, words):
    with simulate("franka") as cell:
        run = cell.move_by((0, 0.02, 0))
        with pytest.raises(error, match=words):
            cell.run(move)
        assert run.wait() == "finished"


@pytest.mark.parametrize("arm", ["fr3", "ur5e"])
@pytest.mark.slow
def test_a_move_that_need_not_be_straight_goes_round_a_wall(arm):
    with cell_with(arm, keep_out=[Box((0.35, 0.3, -0.05), (1.0, 0.32, 1.3))]) as cell:
        setpoints, goal = cell.link.subscribe("setpoint"), [0.2, 0.55, 0.25]
        cell.move_to([0.55, 0.1, 0.25], 0.5).wait()
        q = cell.status().q
        with pytest.raises(PreflightError, match="keep-out box 1"):
            cell.move_to(goal)
        assert cell.move_to(goal, straight=False, confirmed=True).wait() == "finished"
        assert off(cell, goal) < 0.0005
        assert cell.move_joints(q, confirmed=True).wait() == "finished"
        assert cell.status().q == pytest.approx(q, abs=0.003)
        assert not violations(cell.arm(), cell.config(), [setpoint.q for setpoint in setpoints.take()])


@pytest.mark.slow
def test_a_saved_sequence_follows_the_poses_that_are_saved_later():
    with picking_cell() as cell:
        home = cell.status().q
        cell.save_pose("clear")
        cell.save_sequence("job", MoveBy((0, 0, -0.05)), "move", MoveBy((0, 0, -0.05), "tool"), "clear")
        cell.move_to(PLACE + 3 * UP, 0.25).wait()
        assert cell.save_pose("clear").ref == "clear@2"
        cell.move_joints(home).wait()
        run = cell.run("job")
        assert (run.name, run.wait()) == ("job@1", "finished")
        assert box_off(cell) < 0.002 and off(cell, PLACE + 3 * UP) < 0.0005
        assert cell.run(MoveJoints(home), MoveTo("clear", straight=False)).wait() == "finished"
        assert cell.move_to("clear@1", 0.25).wait() == "finished"
        assert {entry.ref for entry in cell.list() if entry.kind == "sequence"} == {
            "clear@1",
            "clear@2",
            "job@1",
        }


def test_a_name_means_one_thing_and_a_sequence_never_holds_itself():
    with picking_cell(box=False) as cell:
        cell.save_pose("here")
        cell.save_sequence("job", "here", "move")
        for wrong, error in [
            (lambda: cell.save_pose("move"), RefusedError),
            (lambda: cell.learn("move", name="here"), RefusedError),
            (lambda: cell.save_sequence("here", "job"), InputError),
            (lambda: cell.save_sequence("other", "absent"), NotFoundError),
            (lambda: cell.save_sequence("other", hilctl.PMDS.fit(cell.demo("move"))), InputError),
            (lambda: cell.move_to("job"), InputError),
        ]:
            with pytest.raises(error):
                wrong()
        assert [entry.ref for entry in cell.remove("job")] == ["job@1"]


def test_a_skill_keeps_its_body_between_moves_in_the_base_frame():
    with picking_cell() as cell:
        demo = cell.demo("move")
        part = demo.t < 2.0
        pick = hilctl.Trajectory(
            demo.t[part],
            demo.position[part] - PICK - CENTRE,
            demo.quat_xyzw[part],
            gripper=demo.gripper[part],
        )
        cell.import_demo(pick.replace(relative_to="box"), "pick")
        cell.learn("pick")
        run = cell.run(MoveBy((0, 0, -0.05)), "pick", MoveBy(UP), MoveTo(PLACE + UP, 0.2))
        cell.scene.place("box", moved := PICK + CENTRE + (0.05, -0.04, 0))
        low = np.array(
            [status.position for status in watch(cell) if status.grasping and status.position[2] < 0.12]
        )
        assert run.outcome() == "finished" and cell.scene["box"].held
        assert abs(low[:, :2] - moved[:2]).max() < 0.003 and off(cell, PLACE + UP) < 0.0005


def test_a_jog_backs_off_from_what_holds_a_move_up(cell):
    start = np.array(cell.pose()[:3])
    cell.scene.add("wall", (0.3, 0.3, 0.02), start - [0, 0, 0.04])
    cell.move_by((0, 0, -0.15), speed=0.03).wait(3)
    here = np.array(cell.pose()[:3])
    assert cell.move_by((0, 0, 0.02)).wait(5) == "finished"
    assert 0.012 < cell.pose()[2] - here[2] < 0.021  # a springy arm first unbends


def test_a_move_that_need_not_be_straight_keeps_its_speed(cell):
    cell.move_to(np.add(cell.pose()[:3], [0, 0.1, 0]), 0.05, straight=False)
    path = np.array([status.position for status in watch(cell)])
    assert np.linalg.norm(path[10:] - path[:-10], axis=1).max() == pytest.approx(0.005, rel=0.1)


@pytest.mark.parametrize("last", [True, False])
@pytest.mark.parametrize("skill", [True, False])
def test_a_joint_move_among_poses_takes_the_elbow_where_it_was_asked(skill, last):
    with simulate("franka") as cell:
        q = np.add(cell.arm().home, [0.7, 0.1, -0.6, 0.1, -0.3, 0, 0.2])
        first = hilctl.PMDS.fit(through([[0.31, 0, 0.48], [0.36, 0, 0.48]], [0, 1]))
        steps = [first if skill else MoveBy((0.05, 0, 0)), MoveJoints(q)]
        assert cell.run(*steps, *[MoveBy((0, 0, -0.01))] * (not last)).wait() == "finished"
        assert abs(cell.status().q - q).max() < (0.01 if last else 0.06)


def test_a_joint_move_that_the_tools_path_cannot_make_is_refused_among_poses():
    with simulate("ur") as cell:
        flipped = np.add(cell.arm().home, [0, 0, 0, 0, -2.2, 0])
        with pytest.raises(PreflightError):
            cell.run(MoveBy((0, 0, 0.02)), MoveJoints(flipped), confirmed=True)
        assert cell.move_joints(flipped, confirmed=True).wait() == "finished"


def test_a_repeating_motion_that_the_limits_slow_takes_its_expected_time():
    t = np.linspace(0, 1.2, 400)
    circle = np.column_stack([0.4 + 0.06 * np.cos(21 * t), 0.06 * np.sin(21 * t), 0.4 + 0 * t])
    with simulate("franka") as cell:
        run = cell.run(hilctl.RhythmicDMP.fit(hilctl.Trajectory(t=t, position=circle)), cycles=2)
        began = cell.now()
        assert run.wait() == "finished" and "slowed" in run.notes[0]
        assert cell.now() - began == pytest.approx(run.duration, abs=0.25)


@pytest.mark.parametrize("step", [1, 2, 3])
@pytest.mark.parametrize("among", ["moves", "skills", "joints"])
def test_a_refused_sequence_names_its_step(step, among):
    with simulate("franka") as cell:
        near = [[0.35, y, 0.45] for y in (0.0, 0.05, 0.1)]
        near[step - 1] = [0.45, 0, -0.3]
        steps = [MoveTo(place) for place in near]
        if among == "skills":
            ways = [through([[0.35, 0, 0.45], place, [0.35, 0.02, 0.45]], [0, 4, 8]) for place in near]
            steps = [hilctl.PMDS.fit(way) for way in ways]
        with pytest.raises(PreflightError, match=f"^in step {step}, .*hit the table"):
            cell.run(*steps, *[MoveJoints(cell.arm().home)] * (among == "joints"))
