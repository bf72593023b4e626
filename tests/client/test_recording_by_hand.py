"""Takes of the arm, in simulated time."""

import numpy as np
import pytest
from skills import distance, reach, teach

from hilctl.drivers.sim import simulate
from hilctl.errors import FaultError, InputError, RefusedError
from hilctl.files.recording import RecordingWriter
from hilctl.messages.arm import HaltArm


@pytest.fixture
def cell():
    with simulate() as cell:
        yield cell


def test_a_take_with_a_grip_is_learned_and_performed(cell):
    shown = reach(cell.pose())
    with cell.record("pick", countdown=0.2) as take:
        assert cell.status().mode == "guide"
        cell.hand.guide(shown)
        assert take.grip()
        cell.sleep(1.2)
    assert (take.ref, take.state.notes, cell.status().mode) == ("pick@1", [], "hold")
    demo = cell.demo("pick")
    assert np.diff(demo.t) == pytest.approx(0.001)
    assert demo.channels().keys() == {"position", "quat_xyzw", "joints", "gripper", "grasping", "wrench"} | {
        "commanded_joints",
        "reference_pose",
        "commanded_gripper",
        "steering",
        "intervention",
    }

    cell.learn("pick")
    cell.gripper("open")
    assert cell.run("pick").wait() == "finished"
    assert distance(cell.pose(), demo.position[-1]) < 0.002
    assert cell.status().gripper < 0.01


def test_the_arm_holds_through_the_countdown_and_a_timed_take_ends_itself(cell):
    take = cell.record("timed", seconds=0.5, countdown=0.3, wait=False)
    cell.sleep(0.25)
    assert cell.status().mode == "hold"
    assert take.wait().state.samples == pytest.approx(500, abs=1)
    assert cell.status().mode == "hold"


def test_a_stop_cancels_the_countdown_but_keeps_a_take(cell):
    take = cell.record("early", countdown=0.3, wait=False)
    cell.stop()
    with pytest.raises(RefusedError, match="stopped"):
        take.wait()
    cell.sleep(0.4)
    assert (cell.status().mode, cell.list()) == ("hold", [])

    take = cell.record("late", countdown=0)
    cell.sleep(0.2)
    cell.stop()
    assert take.wait().ref == "late@1"


def test_a_discarded_take_leaves_the_earlier_version(cell):
    cell.record("wipe", seconds=0.1, countdown=0)
    take = cell.record("wipe", countdown=0)
    cell.sleep(0.2)
    take.discard()
    assert [entry.ref for entry in cell.list()] == ["wipe@1"]
    assert cell.status().mode == "hold"


def test_a_fault_keeps_the_take(cell):
    take = cell.record("cut", countdown=0)
    cell.sleep(0.3)
    cell.link.ask(HaltArm("the cable was cut"))
    with pytest.raises(FaultError, match=r"kept as cut@1.*the cable was cut"):
        take.wait()
    assert cell.demo("cut").duration >= 0.3


def test_a_full_disk_ends_the_take_and_the_arm_holds(cell, monkeypatch):
    take = cell.record("full", countdown=0)
    cell.sleep(0.35)
    writer = cell.link.teach._recorder.under_way._writer._file
    assert isinstance(writer, RecordingWriter)
    monkeypatch.setattr(
        writer._container, "append", lambda *_: (_ for _ in ()).throw(OSError(28, "No space left"))
    )
    with pytest.raises(FaultError, match="No space left"):
        take.wait()
    assert cell.status().mode == "hold"
    assert cell.demo("full").duration > 0.15


def test_an_exception_or_a_lost_client_keeps_the_take(cell):
    with pytest.raises(ZeroDivisionError), cell.record("crash", countdown=0):
        cell.sleep(0.1)
        raise ZeroDivisionError
    take = cell.record("lost", countdown=0, lease=0.2)
    cell.sleep(0.3)
    assert cell.status().mode == "hold"
    assert "went away" in take.refresh().ending
    assert [(entry.ref, entry.finished) for entry in cell.list()] == [("crash@1", True), ("lost@1", True)]


def test_samples_are_on_disk_within_a_fifth_of_a_second(cell):
    cell.record("live", countdown=0)
    began = cell.link.now()
    for _ in range(12):
        cell.sleep(0.037)
        if (elapsed := cell.link.now() - began) > 0.2:
            assert elapsed - cell.demo("live").t[-1] < 0.15


def test_missing_samples_are_reported(cell, monkeypatch):
    publish = cell.link._publish
    with cell.record("holes", countdown=0) as take:
        cell.sleep(0.2)
        with monkeypatch.context() as patch:
            patch.setattr(
                cell.link, "_publish", lambda topic, sample: topic == "state" or publish(topic, sample)
            )
            cell.sleep(0.03)
        cell.sleep(0.1)
    assert take.state.notes == ["at 0.20 s 30 of the arm's samples are missing"]


def test_many_brief_gaps_make_one_note_and_do_not_crowd_out_a_long_one(cell, monkeypatch):
    publish = cell.link._publish
    with cell.record("holes", countdown=0) as take:
        for seconds in [0.001] * 25 + [0.03]:
            cell.sleep(0.01)
            with monkeypatch.context() as patch:
                patch.setattr(
                    cell.link, "_publish", lambda topic, sample: topic == "state" or publish(topic, sample)
                )
                cell.sleep(seconds)
        cell.sleep(0.1)
    long, brief = take.state.notes
    assert long.endswith("30 of the arm's samples are missing")
    assert brief == "brief gaps left out 25 of the arm's samples"


def test_nothing_runs_while_someone_is_walking_to_the_arm(cell):
    teach(cell)
    take = cell.record("next", wait=False)
    for verb in (lambda: cell.run("reach"), cell.home):
        with pytest.raises(RefusedError, match="someone is teaching"):
            verb()
    with pytest.raises(RefusedError, match="under way"):
        cell.record("another")
    take.discard()
    cell.run("reach")
    with pytest.raises(RefusedError, match="hilctl stop"):
        cell.record("next")


def test_a_run_can_be_recorded_without_guiding(cell):
    end = teach(cell)
    with cell.record("performed", guide=False, countdown=0):
        assert cell.run("reach").wait() == "finished"
    assert distance(cell.demo("performed").position[-1], end) < 0.002


@pytest.mark.parametrize(
    "plan", [{"name": "../x"}, {"seconds": 0}, {"seconds": np.nan}, {"countdown": -1}, {"follow": True}]
)
def test_a_bad_plan_is_refused_before_the_arm_is_freed(cell, plan):
    with pytest.raises(InputError):
        cell.record(**{"name": "take", "countdown": 0} | plan)
    assert (cell.status().mode, cell.list()) == ("hold", [])
