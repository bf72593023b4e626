"""The client's verbs that move the arm, in simulated time."""

import numpy as np
import pytest
from skills import circles, distance, reach, teach

import hilctl
from hilctl.drivers.sim import simulate
from hilctl.errors import FaultError, InputError, NoAnswerError, PreflightError, RefusedError
from hilctl.messages.arm import HaltArm


@pytest.fixture
def cell():
    with simulate() as cell:
        yield cell


def test_a_run_finishes_at_its_goal_and_can_be_plotted(cell, tmp_path):
    end = teach(cell)
    assert cell.run("reach").wait() == "finished"
    status = cell.status()
    assert (status.mode, status.model) == ("hold", "reach@1")
    assert distance(status.position, end) < 0.002
    assert {"arm", "control", "teach"} <= status.processes.keys()
    assert cell.plot(None, tmp_path / "run.png") == "run 1 of reach"


def test_a_simulation_repeats_exactly_and_leaves_the_users_library_alone(home):
    def story():
        with simulate() as cell:
            with cell.record("take", countdown=0):
                cell.hand.push([0.05, 0, 0], 0.4)
            cell.learn("take")
            cell.run("take").wait(1.0)
            return cell.status().q

    assert story() == story()
    assert not home.exists()


def test_simulate_takes_another_arm_and_stands_in_for_a_real_one(tmp_path):
    with simulate(arm="ur5e") as cell:
        assert len(cell.status().q) == 6
    with pytest.raises(NoAnswerError, match="closed"):
        cell.sleep(0.1)
    (tmp_path / "real.toml").write_text('[arm]\ndriver = "franka"\nmodel = "fr3"')
    with simulate(tmp_path / "real.toml") as cell:
        assert cell.config().arm.driver == "sim"


def test_wait_tells_a_stop_from_a_replacement(cell):
    teach(cell, seconds=2.0)
    first = cell.run("reach")
    assert first.wait(timeout=0.8) == "running"
    second = cell.run("reach", speed=0.5)
    assert second.swapped
    assert first.wait() == "replaced"
    cell.stop()
    assert second.wait() == "stopped"
    cell.sleep(0.2)
    assert np.abs(cell.status().dq).max() < 0.02


def test_a_fault_is_raised_and_stays_until_recovered(cell):
    teach(cell)
    run = cell.run("reach")
    cell.sleep(0.4)
    cell.link.ask(HaltArm("the cable was cut"))
    with pytest.raises(FaultError, match="the cable was cut"):
        run.wait()
    with pytest.raises(FaultError, match="hilctl recover"):
        cell.run("reach")
    cell.sleep(0.5)
    cell.recover()
    here = cell.pose()
    cell.sleep(0.3)
    assert cell.status().mode == "hold"
    assert distance(cell.pose(), here) < 0.001


def test_ctrl_c_in_wait_stops_the_arm(cell):
    def interrupt(status):
        if status.phase > 0.5:
            raise KeyboardInterrupt

    teach(cell, seconds=2.0)
    run = cell.run("reach")
    with pytest.raises(KeyboardInterrupt):
        run.wait(watch=interrupt)
    assert run.outcome() == "stopped"


def test_a_stop_during_planning_cancels_the_move(cell):
    teach(cell)
    with pytest.raises(RefusedError, match="stopped"):
        cell.run("reach", progress=lambda _: cell.stop(wait=False))
    assert cell.status().mode == "hold"


def test_a_bad_model_never_disturbs_the_running_one(cell):
    end = teach(cell)
    far = hilctl.PMDS.fit(reach(cell.pose(), by=(2.0, 0, 0), seconds=5.0))
    run = cell.run("reach")
    cell.sleep(0.3)
    assert cell.preview(far).objection
    with pytest.raises(PreflightError):
        cell.run(far)
    with pytest.raises(InputError, match="NaN"):
        cell.run("reach", goal=[np.nan, 0, 0])
    with pytest.raises(InputError, match="cannot be run"):
        cell.run(reach(cell.pose()))
    with pytest.raises(InputError, match="each step as an argument"):
        cell.run(["reach", "reach"])
    with pytest.raises(PreflightError, match="move a skill's frame or objects"):
        cell.run("reach", frame=[3, 0, 0])
    assert run.wait() == "finished"
    assert distance(cell.pose(), end) < 0.002


def test_a_goal_can_be_moved_during_the_run(cell):
    end = teach(cell, model="dmp", seconds=1.5)
    run = cell.run("reach", goal=end + np.array([0, -0.03, 0]))
    cell.sleep(0.4)
    cell.adjust(goal=(goal := end + np.array([0.03, 0, 0.02])))
    assert run.wait() == "finished"
    assert distance(cell.pose(), goal) < 0.002


def test_a_rhythm_goes_on_until_it_is_finished(cell):
    cell.import_demo(circles(cell.pose()), "stir")
    cell.learn("stir", model="rhythmic")
    run = cell.run("stir")
    assert run.duration is None
    assert run.wait(timeout=run.approach + 2.5) == "running"
    cell.adjust(finish=True)
    assert run.wait(timeout=5) == "finished"


def test_skills_blend_into_a_sequence_and_home_returns(cell):
    there = reach(cell.pose())
    onward = reach([*there.position[-1], *cell.pose()[3:]], by=(0.05, 0, -0.05))
    for name, demo in {"there": there, "onward": onward}.items():
        cell.import_demo(demo, name)
        cell.learn(name)
    assert cell.run("there", "onward").wait() == "finished"
    assert distance(cell.pose(), onward.position[-1]) < 0.002
    assert cell.home().wait() == "finished"
    assert cell.status().q == pytest.approx(cell.arm().home, abs=0.01)


def test_states_come_at_the_arms_rate_with_the_runs_phase(cell):
    teach(cell)
    cell.run("reach")
    states = list(cell.states(seconds=0.5))
    assert np.diff([state.seq for state in states]).tolist() == [1] * 499
    assert states[-1].mode == "run"
    assert states[-1].phase > states[0].phase


def test_the_gripper_is_waited_for(cell):
    assert cell.gripper(0.03).gripper == pytest.approx(0.03, abs=0.001)
    assert cell.gripper("open").gripper == pytest.approx(cell.arm().gripper_width, abs=0.001)
    with pytest.raises(InputError, match="open, close or a width"):
        cell.gripper("shut")


def test_the_payload_can_be_measured(cell):
    cell.hand.hang(0.3)
    cell.sleep(0.5)
    assert cell.payload().change == pytest.approx(0.3, abs=0.05)
