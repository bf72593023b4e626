import numpy as np
import pytest
from motions_on_arm import begin, cell_with, figure_of_eight, off_path, through, watch
from skills import DOWN, circles, distance

import hilctl

REPLAYED = ["delft_wipe_a", "robotasks_pouring", "robotasks_wineglass"]
PLANNED = [
    "delft_dressing",
    "delft_pick_place",
    "robotasks_matfolding",
    "robotasks_openbox",
    "simple_sync_right",
]


@pytest.mark.parametrize("name", REPLAYED)
def test_a_real_recording_is_replayed_closely_and_on_time(data, name):
    model = hilctl.PMDS.fit(hilctl.read_demo(data / "demos" / f"{name}.csv"))
    with cell_with() as cell:
        run = begin(cell, model)
        log = watch(cell)
        assert run.wait() == "finished"
    distances, angle = off_path(model, log)
    assert np.sqrt(np.mean(distances**2)) < 0.0015
    assert distances.max() < 0.003
    assert angle.max() < 1
    assert len(log) / 100 == pytest.approx(model.duration, rel=0.01)


@pytest.mark.parametrize("name", PLANNED)
def test_a_real_recording_is_within_reach_from_home_without_a_question(data, name):
    with cell_with() as cell:
        assert (
            cell.preview(hilctl.PMDS.fit(hilctl.read_demo(data / "demos" / f"{name}.csv"))).objection is None
        )


def test_the_approach_is_gentle():
    with cell_with() as cell:
        cell.run(hilctl.PMDS.fit(through([[0.5, 0.3, 0.2], [0.5, 0.3, 0.25]], [0, 0.5])))
        log = watch(cell, lambda status: status.stage == "motion")
    speed = np.linalg.norm(np.diff([status.position for status in log], axis=0), axis=1) / 0.01
    assert 0.1 < speed.max() < 0.27
    assert np.linalg.norm(np.subtract(log[-1].position, [0.5, 0.3, 0.2])) < 0.002


def test_too_fast_is_slowed_along_the_path():
    model = hilctl.PMDS.fit(figure_of_eight(seconds=1.0))
    with cell_with(tool_speed=0.25) as cell:
        run = begin(cell, model)
        log = watch(cell)
    assert "slowed" in run.notes[0]
    assert len(log) / 100 == pytest.approx(run.duration - run.approach, rel=0.05)
    assert off_path(model, log)[0].max() < 0.003


def test_a_demo_without_orientation_keeps_the_present_one():
    with cell_with(options={"start": [0, -0.6, 0, -2.2, 0.4, 1.9, 0.3]}) as cell:
        before = cell.pose()
        demo = through([[0.4, 0, 0.5], [0.4, 0.1, 0.5]], [0, 1], quat=None)
        assert cell.run(hilctl.PMDS.fit(demo)).wait() == "finished"
        assert cell.pose()[:3] == pytest.approx(demo.position[-1], abs=0.002)
        assert abs(np.dot(cell.pose()[3:], before[3:])) > np.cos(np.radians(0.5) / 2)


def test_the_spare_joint_follows_the_demonstrated_joints():
    from hilctl.arms.chain import tool_poses

    with cell_with() as cell:
        t = np.linspace(0, 2, 201)
        joints = cell.arm().home + np.outer(np.sin(np.pi * t / 4) ** 2, [0.7, 0.1, -0.5, 0.2, -0.3, 0.1, 0.2])
        poses = tool_poses(cell.arm(), joints)
        cell.run(hilctl.PMDS.fit(hilctl.Trajectory(t, poses[:, :3], poses[:, 3:], joints=joints))).wait()
        assert cell.status().q == pytest.approx(joints[-1], abs=0.02)


@pytest.mark.parametrize("cycles", [None, 1, 2, 3])
def test_a_rhythm_comes_to_its_end(cycles):
    with cell_with() as cell:
        start, t = cell.pose(), np.arange(0, 12, 0.01)
        position = start[:3] + 0.08 * np.c_[np.sin(2 * t), 1 - np.cos(2 * t), 0 * t]
        run = cell.run(hilctl.RhythmicDMP.fit(hilctl.Trajectory(t, position)), cycles=cycles)
        began = cell.now()
        if cycles is None:
            cell.sleep(run.approach + 6.7)
            cell.adjust(finish=True)
        assert run.wait(timeout=12) == "finished"
        assert run.duration == (cycles and pytest.approx(cell.now() - began, abs=0.25))


def test_a_rhythm_also_ends_where_an_obstacle_keeps_it_off_its_path():
    with cell_with() as cell:
        model = hilctl.RhythmicDMP.fit(circles(cell.pose(), period=2.0, radius=0.05))
        run = cell.run(model, cycles=1)
        cell.sleep(run.approach + 0.8)
        cell.adjust(obstacles=[(*(end := model.path.position[-1] + 0.001), 0.01)])
        assert run.wait(timeout=6) == "finished"
        assert distance(cell.pose(), end) > 0.01


def test_a_rhythm_also_ends_where_an_obstacle_leaves_no_way_between_it_and_the_table():
    with cell_with(table=0.0) as cell:
        model = hilctl.RhythmicDMP.fit(circles(np.r_[0.45, 0, 0.025, DOWN], period=2.0, radius=0.05))
        run = cell.run(model, cycles=1)
        cell.sleep(run.approach + 0.8)
        cell.adjust(obstacles=[(*(centre := model.path.position[-1] + (0, 0, 0.01)), 0.038)])
        assert run.wait(timeout=40) == "finished"
        assert cell.pose()[2] > -0.001 and distance(cell.pose(), centre) > 0.038


def test_a_rhythm_that_is_held_aside_at_its_end_waits_for_the_hand():
    with cell_with() as cell:
        model = hilctl.RhythmicDMP.fit(circles(cell.pose(), period=2.0, radius=0.05))
        run = begin(cell, model, 1.9, cycles=1)
        cell.hand.push([0, 0, 0.015], 0.2, release=False)
        assert run.wait(timeout=10) == "running"
        cell.hand.release()
        assert run.wait(timeout=5) == "finished"
        assert distance(cell.pose(), model.path.position[-1]) < 0.003


def test_a_goal_that_an_obstacle_would_keep_the_tool_from_is_refused():
    model = hilctl.PMDS.fit(through([[0.4, 0, 0.4], [0.4, 0.1, 0.4]], [0, 1]))
    with cell_with() as cell:
        assert "within 5 mm" in cell.preview(model, obstacles=[(0.4, 0.1, 0.379, 0.02)]).objection
        assert cell.run(model, obstacles=[(0.4, 0.1, 0.374, 0.02)]).wait(timeout=8) == "finished"
