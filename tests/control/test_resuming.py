import math

import numpy as np
import pytest
from motions_on_arm import begin, through
from picking import CENTRE, GRASP, PICK, PLACE, RELEASE, UP, box_off, picking_cell, until
from skills import circles

import hilctl
from hilctl.drivers.sim import simulate
from hilctl.errors import RefusedError

SHIFT = np.array([0.06, 0.05, 0])


@pytest.fixture
def cell():
    with picking_cell() as cell:
        yield cell


def test_a_run_that_is_stopped_again_and_again_goes_on_from_each_phase_with_its_options(cell):
    options = {"goal": list(PLACE + UP + SHIFT), "obstacles": [(0.375, 0, 0.13, 0.015)]}
    cell.run("move", obstacles=options["obstacles"])
    cell.adjust(goal=options["goal"])
    for phase in (0.6, GRASP + 0.1, GRASP + 0.45, 2.2, 3.4, 4.9, RELEASE + 0.05, 6.2):
        until(cell, phase)
        cell.stop()
        stopped = cell.status()
        cell.sleep(0.3)
        assert cell.status().mode == "hold"
        run = cell.resume()
        assert stopped.phase - 0.5 < cell.status().phase <= stopped.phase
        assert cell.status().options["obstacles"] == stopped.options["obstacles"] != []
    assert run.wait(10) == "finished"
    assert box_off(cell, PLACE + SHIFT) < 0.002


def test_it_goes_on_after_a_fault_and_after_guiding_but_never_by_itself(cell):
    cell.run("move")
    until(cell, 3.2)
    cell.link.controller.fault("a test's fault")
    with pytest.raises(hilctl.FaultError):
        cell.resume()
    cell.recover()
    cell.guide()
    cell.sleep(0.5)
    cell.hand.push([-0.1, 0.05, 0.1], 1.0)
    with pytest.raises(RefusedError, match="guide mode"):
        cell.resume()
    cell.stop()
    here = cell.pose()
    cell.sleep(1.0)
    assert math.dist(cell.pose()[:3], here[:3]) < 0.002
    assert cell.resume().wait() == "finished"
    assert box_off(cell) < 0.002


def test_there_must_be_something_to_resume(cell):
    with pytest.raises(RefusedError, match="no run to resume"):
        cell.resume()
    cell.run("move")
    with pytest.raises(RefusedError, match="still running"):
        cell.resume()
    cell.sleep(0.5)
    cell.home()
    cell.sleep(0.1)
    cell.stop()
    assert cell.resume().wait() == "finished"
    with pytest.raises(RefusedError, match="home has finished"):
        cell.resume()


def test_a_paused_run_is_resumed_at_its_last_speed(cell):
    begin(cell, "move", 0.3, speed=0.7)
    cell.adjust(speed=0)
    cell.stop()
    cell.resume()
    assert cell.status().options["speed"] == cell.status().speed == 0.7


def test_a_rhythm_makes_the_cycles_that_were_left():
    with simulate("franka") as cell:
        begin(cell, hilctl.RhythmicDMP.fit(circles(cell.pose())), 1.4, cycles=3, amplitude=1.5)
        cell.stop()
        assert cell.resume().wait(5) == "finished"
        assert cell.status().phase == pytest.approx(3, abs=0.02)


@pytest.mark.parametrize("go_on", ["resume", "nearest"])
def test_a_carried_body_counts_as_lying_where_it_was_picked_up(cell, go_on):
    demo = cell.demo("move")
    cell.import_demo(demo.replace(position=demo.position - PICK - CENTRE, relative_to="box"), "move")
    cell.learn("move", trim=False)
    cell.run("move")
    until(cell, 0.3)
    cell.stop()
    cell.scene.place("box", PICK + CENTRE + SHIFT)
    cell.resume()
    until(cell, 3.5)
    cell.stop()
    run = cell.resume() if go_on == "resume" else cell.run("move", nearest=True)
    assert run.wait() == "finished"
    assert box_off(cell, PLACE + SHIFT) < 0.003


def test_nearest_joins_the_pass_that_fits_the_gripper_and_the_goal(cell):
    goal = PLACE + UP + SHIFT
    cell.run("move", goal=goal)
    for phase in (0.6, 2.3, 3.5, 4.6, 6.2):
        until(cell, phase)
        cell.stop()
        here = cell.pose()[:3]
        run = cell.run("move", goal=goal, nearest=True)
        assert cell.status().phase == pytest.approx(phase, abs=0.15)
        until(cell, 0)
        assert math.dist(cell.pose()[:3], here) < 0.005
    assert run.wait() == "finished"
    assert box_off(cell, PLACE + SHIFT) < 0.002


def test_of_passes_that_are_alike_nearest_takes_the_one_that_was_stopped():
    with simulate("franka") as cell:
        top = np.array(cell.pose()[:3])
        cell.import_demo(through([top, top - UP / 2] * 2 + [top], range(5), quat=None), "poke")
        cell.learn("poke", trim=False)
        begin(cell, "poke", 2.5)
        cell.stop()
        cell.run("poke", nearest=True)
        assert cell.status().phase == pytest.approx(2.5, abs=0.15)


def test_nearest_never_leaves_out_a_job_that_was_not_done(cell):
    cell.run("move")
    until(cell, 0.5)
    cell.move_to(PLACE + UP).wait()
    assert cell.run("move", nearest=True).wait() == "finished"
    assert box_off(cell) < 0.002


def test_a_skill_is_resumed_after_plain_moves_and_does_not_sweep_its_object_away(cell):
    cell.run("move")
    until(cell, GRASP - 0.15)
    cell.stop()
    for step in (UP, (0.12, 0, 0), -UP):
        cell.move_by(step, speed=0.25).wait()
    assert cell.resume().wait() == "finished"
    assert box_off(cell) < 0.002
    with pytest.raises(RefusedError, match="has finished"):
        cell.resume()


def test_a_swap_keeps_the_goal_and_the_obstacles_also_on_the_way_back_to_the_path(cell):
    cell.learn("move", model="dmp", trim=False)
    cell.run("move@1", goal=PLACE + UP + SHIFT, obstacles=[(0.7, 0, 0.2, 0.02)], speed=1.2)
    until(cell, 2.5)
    options = cell.status().options
    assert cell.run("move@2").swapped and cell.status().options == options
    cell.move_by(UP).wait()
    cell.resume()
    run = cell.run("move@1")
    until(cell, RELEASE + 0.5)
    with pytest.raises(RefusedError, match="too late"):
        cell.adjust(goal=PLACE + UP)
    assert run.wait() == "finished"
    assert box_off(cell, PLACE + SHIFT) < 0.002
