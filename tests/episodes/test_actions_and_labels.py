"""What a take holds besides the measured state, in simulated time."""

import numpy as np
import pytest
from skills import DOWN, tracked_cell

from hilctl.drivers.sim import simulate
from hilctl.drivers.trackers.puppet import Puppet
from hilctl.errors import InputError, RefusedError
from hilctl.messages.control import Steering
from hilctl.teach.console.transfers import exported


@pytest.fixture
def cell():
    with simulate(tracked_cell(bodies={"wand": [0.45, 0.0, 0.3, *DOWN]})) as cell:
        yield cell


def spells(values):
    return values[np.r_[True, np.diff(values) != 0]].tolist()


def test_the_command_leads_the_state_and_the_grasp_is_an_order(cell):
    with cell.record("go", guide=False, countdown=0):
        cell.sleep(0.05)
        cell.move_by((0, 0.1, 0)).wait()
        cell.gripper(0)
    demo = cell.demo("go")
    lags = [abs(demo["commanded_joints"][: len(demo) - n] - demo.joints[n:]).mean() for n in range(30)]
    assert 0 < np.argmin(lags) < 29 and min(lags) < 0.003
    assert demo["reference_pose"][-1, :3] == pytest.approx(demo.position[-1], abs=0.002)
    assert np.isnan(demo["commanded_gripper"][0]) and demo["commanded_gripper"][-1] == 0
    assert spells(demo["steering"]) == [Steering.NOBODY, Steering.PROGRAM, Steering.NOBODY]
    assert not demo["intervention"].any()


def test_a_hand_and_an_operator_are_told_from_a_program(cell):
    with cell.record("guided", countdown=0):
        cell.hand.push((0.03, 0, 0), seconds=0.3)
    cell.hand.release()
    demo = cell.demo("guided")
    assert spells(demo["steering"]) == [Steering.HAND] and not demo["intervention"].any()

    wand = Puppet(cell.link, "mocap", "wand")
    wand.release("grip")
    cell.sleep(0.5)
    with cell.stream(timeout=5), cell.record("helped", guide=False, countdown=0):
        cell.sleep(0.1)
        wand.press("grip")
        wand.move((0.02, 0, 0), seconds=0.3)
        wand.release("grip")
    demo = cell.demo("helped")
    assert spells(demo["steering"]) == [Steering.PROGRAM, Steering.OPERATOR, Steering.PROGRAM]
    assert (demo["intervention"] == (demo["steering"] == Steering.OPERATOR)).all()


def test_task_and_success_are_kept_and_can_be_changed(cell, tmp_path):
    take = cell.record("pour", task="Pour the <tea>", countdown=0)
    cell.sleep(0.1)
    take.finish(success=np.True_)
    cell.record("pour", seconds=0.1, countdown=0).finish(success=False)
    cell.record("pour", seconds=0.1, countdown=0)
    assert [(e.task, e.success) for e in cell.list()] == [("Pour the <tea>", True), ("", False), ("", None)]
    assert cell.mark("pour@1", task="Pour").success
    assert cell.mark("pour@1", success=False).task == "Pour"
    cell.export_skill("pour", tmp_path / "pour.skill")
    assert [e.success for e in cell.import_skill(tmp_path / "pour.skill", "copy")] == [False, False, None]
    with pytest.raises(InputError, match="the task has 2,001 characters"):
        cell.record("pour", task="x" * 2001)


def test_added_channels_hold_each_value_from_its_stamp(cell):
    with cell.record("warm", countdown=0) as take:
        cell.sleep(0.1)
        take.add("temperature", 20)
        take.add("touch", np.float32([1, 2]), stamp=cell.now() - 0.05)
        cell.sleep(0.25)
        take.add("temperature", 21.5)
        cell.sleep(0.02)
    demo = cell.demo("warm")
    assert demo.t[demo["temperature"] == 20][[0, -1]] == pytest.approx([0.1, 0.349], abs=0.0011)
    assert demo["temperature"][-1] == 21.5
    assert demo.t[demo["touch"][:, 1] == 2][0] == pytest.approx(0.05, abs=0.0011)
    with pytest.raises(RefusedError, match="not recording"):
        take.add("temperature", 22)


def test_a_bad_value_is_refused_and_the_take_goes_on(cell):
    with cell.record("warm", countdown=0) as take:
        take.add("heat", 1.0)
        for arguments, words in [
            (("heat", [1, 2]), "shape"),
            (("heat", 1, cell.now() - 0.01), "before the last"),
            (("heat", 1, 1.7e9), "cell.now"),
            (("heat", 1, np.nan), "cell.now"),
            (("heat", "hot"), "give a number"),
            (("heat", None), "give a number"),
            (("image", np.zeros((2, 2))), "flat list"),
            (("empty", []), "1 to 1,024"),
            (("Heat!", 1), "cannot name"),
            (("joints", 1), "own channels"),
            (("steering", 1), "own channels"),
        ]:
            with pytest.raises(InputError, match=words):
                take.add(*arguments)
        cell.sleep(0.05)
    assert (cell.demo("warm")["heat"] == 1).all()


def test_a_take_is_listed_with_the_length_of_its_motion(cell, tmp_path):
    with cell.record("warm", countdown=0) as take:
        cell.sleep(0.1)
        take.add("forecast", 1, stamp=cell.now() + 0.9)
    cell.export_skill("warm", tmp_path / "warm.skill")
    cell.import_skill(tmp_path / "warm.skill", "copy")
    assert [entry.duration for entry in cell.list()] == pytest.approx([cell.demo("warm").duration] * 2)


def test_the_console_tells_what_a_download_lacks(cell):
    cell.record("pour", task="Pour", seconds=0.1, countdown=0)
    name, content, notes = exported(cell, "demo", "pour@1")
    assert (name, content[:4]) == ("pour-1.csv", b"t,x,")
    assert notes == ["the file lacks the labels of pour@1 (task); a .skill has them"]
