import numpy as np
import pytest
from monitor import violations
from motions_on_arm import begin, cell_with, figure_of_eight, through, watch
from skills import circles, tracked_cell

import hilctl
from hilctl.drivers.sim import simulate
from hilctl.drivers.trackers.puppet import Puppet
from hilctl.errors import PreflightError

EIGHT = figure_of_eight(seconds=5.0)


@pytest.fixture
def cell():
    with cell_with() as cell:
        cell.import_demo(EIGHT, "eight")
        cell.learn("eight", trim=False)
        yield cell


def test_a_swap_at_full_speed_keeps_joint_speeds_continuous_and_every_limit(cell):
    setpoints = cell.link.subscribe("setpoint")
    first = begin(cell, "eight", 2.5)
    goal = np.add(EIGHT.position[-1], [0.05, 0.05, -0.05])
    cell.learn("eight", model="dmp", trim=False)
    before = setpoints.take()
    second = cell.run("eight", goal=goal)
    assert (first.outcome(), second.swapped) == ("replaced", True)
    assert cell.status().phase == pytest.approx(2.5, abs=0.05)
    assert second.wait() == "finished"
    after = setpoints.take()
    assert cell.pose()[:3] == pytest.approx(goal, abs=0.002)
    around = np.array([setpoint.dq for setpoint in before[-50:] + after[:200]])
    assert np.linalg.norm(around, axis=1).min() > 0.5
    assert abs(np.diff(around, axis=0)).max() / 0.001 < 9.01
    assert not violations(cell.arm(), cell.config(), [setpoint.q for setpoint in before + after])


def test_a_second_new_goal_blends_from_the_first(cell):
    begin(cell, "eight", 4.0, goal=np.add(EIGHT.position[-1], [0.15, 0, 0]))
    goal = np.add(EIGHT.position[-1], [0.15, 0.05, 0])
    second = cell.run("eight", goal=goal)
    assert second.swapped
    assert second.wait(timeout=2) == "finished"
    assert cell.pose()[:3] == pytest.approx(goal, abs=0.002)


def test_another_skill_far_off_is_approached_after_a_stop(cell):
    first = begin(cell, "eight", 2.5)
    far = through([[0.5, 0.2, 0.3], [0.5, 0.25, 0.3]], [0, 0.5])
    second = cell.run(hilctl.PMDS.fit(far))
    assert (first.outcome(), second.swapped, cell.status().stage) == ("replaced", False, "approach")
    assert second.wait() == "finished"
    assert cell.pose()[:3] == pytest.approx(far.position[-1], abs=0.002)


def test_a_refused_swap_changes_no_setpoint():
    def setpoints_of(meddle):
        with cell_with() as cell:
            stream = cell.link.subscribe("setpoint")
            begin(cell, hilctl.PMDS.fit(EIGHT), 1.0)
            meddle(cell)
            watch(cell, seconds=0.5)
            return [setpoint.q for setpoint in stream.take()]

    def refused(cell):
        with pytest.raises(PreflightError):
            cell.run(hilctl.DMP.fit(EIGHT), goal=[2, 0, 0.4])

    assert setpoints_of(refused) == setpoints_of(lambda cell: None)


def test_a_joint_space_version_takes_over_from_a_pose_one():
    with cell_with() as cell:
        with cell.record("reach", countdown=0):
            cell.hand.push([0.05, 0.1, 0], 2.0)
        cell.learn("reach", trim=False)
        cell.learn("reach", model="dmp", space="joint", trim=False)
        begin(cell, "reach@1", 1.0)
        second = cell.run("reach@2")
        assert second.swapped
        assert second.wait(timeout=3) == "finished"


def test_a_swapped_rhythm_makes_its_cycles_and_goes_on_gripping():
    with cell_with() as cell:
        demo = circles(cell.pose(), period=2.0)
        cell.import_demo(demo.replace(gripper=np.where(abs(demo.t % 2 - 1) < 0.5, 0.07, 0.08)), "stir")
        cell.learn("stir", model="rhythmic", trim=False, check_grasp=False)
        begin(cell, "stir", 4.2)
        assert cell.run("stir", cycles=2).swapped
        log = watch(cell, seconds=20)
    assert log[-1].phase == pytest.approx(8, abs=0.1)
    assert min(status.gripper for status in log if status.phase > 6) < 0.06


def test_a_swap_while_carrying_the_followed_body_does_not_chase_it():
    with simulate(tracked_cell()) as cell:
        cup, start = Puppet(cell.link, "mocap", "cup"), cell.pose()
        cup.place(start[:3])
        lift = through([[0, 0, 0], [0, 0, 0], [0, 0, 0.1]], [0, 0.5, 2.5], [0.08, 0.03, 0.03])
        cell.import_demo(lift, "lift")
        cell.learn("lift", trim=False, check_grasp=False)
        begin(cell, "lift", 1.5, frame="cup")
        cup.place(cell.pose()[:3])
        second = cell.run("lift", frame="cup")
        while second.outcome() == "running":
            cup.place(cell.pose()[:3])
            assert cell.pose()[2] < start[2] + 0.11
        assert (second.swapped, second.outcome()) == (True, "finished")
