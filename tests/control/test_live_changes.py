import math

import numpy as np
import pytest
from motions_on_arm import begin, cell_with, through, watch
from picking import PICK, PLACE, UP, picking_cell
from scipy.spatial.transform import Rotation
from skills import DOWN, circles, reach, tracked_cell

import hilctl
from hilctl.arms.chain import tool_poses
from hilctl.drivers.sim import simulate
from hilctl.drivers.trackers.puppet import Puppet
from hilctl.errors import InputError, PreflightError
from hilctl.planning import tool_shape

pytestmark = pytest.mark.slow

LINE = through([[0.45, -0.25, 0.2], [0.45, 0.25, 0.2]], [0, 4])


@pytest.mark.parametrize(
    "change",
    [
        {"goal": [40, 10, 30]},
        {"goal": [4000, 0, 0]},
        {"goal": [0.45, 0.25, -0.3]},
        {"frame": [0.9, 0, 0]},
        {"obstacles": [(0.45, 0.25, 0.25, 0.04)], "speed": 2},
    ],
)
@pytest.mark.parametrize("when", [0.1, 3.0], ids=["in the approach", "in the motion"])
def test_a_change_that_cannot_be_met_is_refused_and_changes_no_setpoint(change, when):
    def setpoints(change):
        with cell_with() as cell:
            stream = cell.link.subscribe("setpoint")
            cell.run(hilctl.DMP.fit(LINE))
            cell.sleep(when)
            if change:
                with pytest.raises(PreflightError):
                    cell.adjust(**change)
            cell.sleep(0.2)
            return [setpoint.q for setpoint in stream.take()], cell.status().options

    assert setpoints(change) == setpoints(None)


def test_a_live_frame_moves_the_rest_of_the_path():
    with cell_with() as cell:
        run = begin(cell, hilctl.PMDS.fit(LINE), 3.7)
        cell.adjust(frame=[0, 0, 0.15])
        assert run.wait(10) == "finished"
        assert cell.pose()[:3] == pytest.approx([0.45, 0.25, 0.35], abs=0.003)


@pytest.fixture
def following():
    with simulate(tracked_cell(bodies={"puck": [0.45, 0.25, 0.2]})) as cell:
        yield cell, Puppet(cell.link, "mocap", "puck"), begin(cell, hilctl.DMP.fit(LINE), 1.0, goal="puck")


def test_a_body_that_leads_the_run_into_a_limit_blocks_it(following):
    cell, puck, run = following
    puck.place([0.45, 0.25, -0.2])
    with pytest.raises(hilctl.SkillError, match="table limit") as failure:
        run.wait(10)
    assert (failure.value.reason, cell.status().mode) == ("blocked", "hold")
    puck.place([0.45, 0.2, 0.1])
    assert cell.resume().wait(15) == "finished"
    assert cell.pose()[:3] == pytest.approx([0.45, 0.2, 0.1], abs=0.002)


def test_a_run_that_a_limit_stopped_goes_on_when_the_goal_comes_back(following):
    cell, puck, run = following
    puck.place([0.45, 0.25, -0.6])
    watch(cell, lambda status: "table" in (status.waiting_for or ""))
    puck.place([0.45, 0.25, 0.2])
    assert run.wait(15) == "finished"
    assert cell.pose()[:3] == pytest.approx([0.45, 0.25, 0.2], abs=0.002)


def test_a_goal_that_is_given_takes_the_place_of_a_followed_one(following):
    cell, _puck, run = following
    assert cell.status().options["goal"] == "puck"
    cell.adjust(goal=[0.4, 0.2, 0.3])
    assert run.wait(10) == "finished"
    assert cell.pose()[:3] == pytest.approx([0.4, 0.2, 0.3], abs=0.002)
    assert cell.status().options["goal"] == [0.4, 0.2, 0.3]


@pytest.mark.parametrize("finish", [False, True])
def test_a_rhythm_that_a_limit_blocks_ends(finish):
    with simulate(tracked_cell(bodies={"board": [0, 0, 0]})) as cell:
        model = hilctl.RhythmicDMP.fit(circles([0.45, 0, 0.1, *DOWN], period=2.0, radius=0.05))
        run = begin(cell, model, 0.5, frame="board")
        Puppet(cell.link, "mocap", "board").place([0, 0, -0.17 if finish else -0.3])
        cell.sleep(1.5)
        if finish:
            cell.adjust(finish=True)
        with pytest.raises(hilctl.SkillError, match="table limit"):
            run.wait(10)


def test_a_pause_or_a_hand_is_no_block_but_a_wall_is_in_the_end():
    with simulate("ur") as cell:
        start = cell.pose()
        run = begin(cell, hilctl.PMDS.fit(reach(start, by=(0, 0, -0.1))), 0.1)
        cell.adjust(speed=0)
        assert run.wait(3) == "running"
        cell.scene.add("wall", (0.2, 0.2, 0.02), np.add(start[:3], [0, 0, -0.06]))
        cell.adjust(speed=0.2)
        assert run.wait(10) == "running"
        with pytest.raises(hilctl.SkillError, match="a force of"):
            run.wait(60)


@pytest.mark.parametrize("name", ["franka", "ur"])
@pytest.mark.parametrize("learned", [{}, {"press": 10}, {"space": "joint"}])
def test_a_take_that_was_guided_into_the_table_runs_along_it(name, learned):
    with simulate(name) as cell:
        pose = cell.pose()
        points = [pose[:3], [0.45, -0.1, 0.05], [0.45, -0.1, -0.006], [0.45, 0.0, -0.006], [0.45, 0.0, 0.05]]
        with cell.record("wipe", countdown=0):
            cell.hand.guide(through(points, [0, 2.5, 3.3, 4.5, 5], quat=pose[3:]))
        if not learned:  # as a tracker that is a little off would have it
            demo = cell.demo("wipe")
            cell.import_demo(demo.replace(position=demo.position - [0, 0, 0.004]), "wipe")
        cell.learn("wipe", start=2.3, **learned)
        run = cell.run("wipe")
        log = watch(cell, seconds=20)
        assert run.outcome() == "finished"
    assert (
        max(abs(s.position[2]) for s in log if s.stage == "motion" and -0.08 < s.position[1] < -0.02) < 0.002
    )


def test_a_take_deep_in_the_table_is_refused():
    with cell_with(table=0.0) as cell:
        deep = through([[0.45, 0, 0.05], [0.45, 0, -0.015]], [0, 1])
        assert "hit the table" in cell.preview(hilctl.PMDS.fit(deep)).objection


def gap(cell, log, sphere, load=0.0):
    """The least distance from a sphere to the gripper, and to a ball of radius `load` at the tool."""
    poses, gaps = tool_poses(cell.arm(), np.array([status.q for status in log])), []
    for ends, radius in [*tool_shape.capsules(cell.arm()), (np.zeros((2, 3)), load)]:
        for point in np.linspace(*ends, 20):
            where = poses[:, :3] + Rotation.from_quat(poses[:, 3:]).apply(point)
            gaps.append(np.linalg.norm(where - sphere[:3], axis=1).min() - radius - sphere[3])
    return min(gaps)


@pytest.mark.parametrize("name", ["franka", "ur"])
@pytest.mark.parametrize("height", [0.0, 0.1, 0.16])
def test_the_gripper_and_the_wrist_go_round_an_obstacle_above_the_path(name, height):
    with simulate(name) as cell:
        sphere = (0.45, 0.0, 0.2 + height, 0.04)
        run = cell.run(hilctl.PMDS.fit(LINE.replace(quat_xyzw=None)), obstacles=[sphere])
        log = watch(cell, seconds=30)
        assert run.outcome() == "finished"
        assert gap(cell, log, sphere) > 0


def test_what_the_gripper_holds_goes_round_too():
    with picking_cell("ur") as cell:
        sphere = (*(PICK + PLACE) / 2 + UP + (0.058, 0, -0.01), 0.015)
        run = cell.run("move", obstacles=[sphere])
        log = watch(cell, seconds=30)
        assert run.outcome() == "finished"
        assert cell.status().failure is None
        assert gap(cell, log, sphere, load=0.05) > 0


def test_the_approach_keeps_the_gripper_out_of_an_obstacle():
    with simulate("franka") as cell:
        start = np.array(cell.pose()[:3])
        model = hilctl.PMDS.fit(through(start + np.array([[0.1, 0.45, -0.2], [0.1, 0.45, -0.25]]), [0, 1]))
        cell.run(model)
        straight = watch(cell, lambda status: status.stage == "motion")
        sphere = (*np.add(straight[len(straight) // 2].position, [0, 0, 0.06]), 0.02)
        cell.home().wait()
        run = cell.run(model, obstacles=[sphere], confirmed=True)
        assert gap(cell, straight, sphere) < 0 < gap(cell, watch(cell), sphere)
        assert run.outcome() == "finished"
        cell.home().wait()
        cell.run(model)
        with pytest.raises(PreflightError, match=r"way to the start.*obstacle 1"):
            cell.adjust(obstacles=[sphere])


def test_an_obstacle_at_the_elbow_is_never_entered():
    with simulate("ur") as cell:
        run = begin(cell, hilctl.PMDS.fit(LINE.replace(quat_xyzw=None)), 0.1)
        with pytest.raises(PreflightError, match="would hit obstacle 1"):
            cell.adjust(obstacles=[(0.25, 0.25, 0.5, 0.1)])
        assert run.wait(10) == "finished"


def test_a_low_speed_slows_the_approach():
    with cell_with() as cell:
        model = hilctl.PMDS.fit(LINE)
        quick, run = cell.preview(model).duration - 4, cell.run(model, speed=0.5)
        assert run.approach == pytest.approx(2 * quick, rel=0.05)
        approach = watch(cell, lambda status: status.stage == "motion")
        assert len(approach) / 100 == pytest.approx(run.approach, abs=0.3)


@pytest.mark.parametrize(
    "trouble",
    [
        lambda cell: cell.guide(),
        lambda cell: cell.link.controller.fault("a test's fault"),
        lambda cell: cell.record("other", countdown=5, wait=False),
        lambda cell: cell.gripper("close"),
    ],
)
def test_preview_objects_whenever_run_would(trouble):
    with picking_cell(box=False, object_width=0.03) as cell:
        trouble(cell)
        objection = cell.preview("move").objection
        with pytest.raises(hilctl.HilctlError) as refusal:
            cell.run("move")
        assert objection == str(refusal.value)


def test_a_swap_says_beforehand_whether_the_arm_must_stop():
    with cell_with() as cell:
        cell.import_demo(LINE, "line")
        cell.learn("line", trim=False)
        begin(cell, "line", 2.0)
        assert (preview := cell.preview("line")).swapped and not preview.notes
        assert not (preview := cell.preview("line", frame=[0, 0, 0.2])).swapped
        said = []
        run = cell.run(
            "line", frame=[0, 0, 0.2], progress=lambda text: said.append((text, cell.status().mode))
        )
        assert "stops first" in preview.notes[0]
        assert (preview.notes[0], "run") in said
        assert run.notes[0] == preview.notes[0]


def test_every_interface_takes_the_same_options():
    import pydoc

    model, point = hilctl.DMP.fit(LINE), [0.5, 0.0, 0.25]
    obstacles = [hilctl.models.Sphere(np.array([0.7, 0, 0.2]), 0.02), (0.7, 0.1, 0.2, 0.02)]
    options = {"via": [(2.0, point)], "obstacles": obstacles, "speed": 1.5}
    assert np.linalg.norm(model.rollout(**options).position - point, axis=1).min() < 0.001
    with cell_with() as cell:
        cell.run(model, **options)
        assert min(math.dist(status.position, point) for status in watch(cell)) < 0.003
        goal = np.add(cell.status().q, 0.1)
        cell.run(hilctl.models.joint_move([cell.status().q, goal - 0.05], 1.0), goal=goal).wait()
        assert cell.status().q == pytest.approx(goal, abs=0.01)
        with pytest.raises(InputError, match="only a repeating motion"):
            cell.run(model, amplitude=2)
        for call in (lambda **how: cell.run(model, **how), cell.adjust, model.rollout):
            with pytest.raises(InputError, match="Did you mean speed"):
                call(sped=2)
        assert "goal_velocity=None" in pydoc.render_doc(cell.run)
