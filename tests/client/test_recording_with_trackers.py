"""Takes from a tracker, and skills tied to tracked objects, in simulated time."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from skills import DOWN, distance, reach, tracked_cell

from hilctl import DMP
from hilctl.drivers.sim import simulate
from hilctl.drivers.trackers.puppet import Puppet
from hilctl.errors import FaultError, InputError, NotFoundError, RefusedError
from hilctl.messages.teach import GetTake

WAND = [0.45, 0.0, 0.3, *DOWN]
ELSEWHERE = [1.0, 2.0, 0.0, 0.0, 0.0, 0.6, 0.8]


@pytest.fixture
def cell():
    with simulate(tracked_cell(bodies={"wand": WAND})) as cell:
        yield cell


@pytest.fixture
def wand(cell):
    wand = Puppet(cell.link, "mocap", "wand")
    for button in ("grip", "trigger", "record"):
        wand.release(button)
    return wand


def test_a_wand_is_recorded_while_the_arm_stands_still(cell, wand):
    before = cell.pose()
    with cell.record("pick", source="mocap", countdown=0):
        wand.move((0.05, 0.1, -0.05))
        wand.press("trigger")
        cell.sleep(0.2)
    assert distance(cell.pose(), before) < 0.001
    demo = cell.demo("pick")
    assert demo.gripper[[0, -1]].tolist() == [cell.arm().gripper_width, 0]
    assert demo.channels().keys() == {"position", "quat_xyzw", "gripper", "body_wand"}
    cell.learn("pick", check_grasp=False)
    assert cell.run("pick").wait() == "finished"
    assert distance(cell.pose(), wand.pose) < 0.002
    assert cell.status().gripper < 0.01


@pytest.mark.parametrize("lost", [0.15, 0.8])
def test_a_short_dropout_is_bridged_and_a_long_one_reported(cell, wand, lost):
    with cell.record("line", source="mocap/wand", countdown=0) as take:
        wand.move((0.2, 0, 0), seconds=2.0, wait=False)
        cell.sleep(0.6)
        wand.hide()
        cell.sleep(lost - 0.05)
        wand.show()
        cell.sleep(1.4)
    if lost < 0.5:
        assert take.state.notes == []
        assert cell.learn("line").worst < 0.001
    else:
        (note,) = take.state.notes
        assert note.startswith(
            ("at 0.59 s mocap/wand was lost for 0.8", "at 0.60 s mocap/wand was lost for 0.8")
        )
        with pytest.raises(InputError, match=r"no samples from 0\.[56]"):
            cell.learn("line")


def test_with_the_arm_following_its_own_motion_is_recorded(cell, wand):
    before = cell.pose()
    with cell.record("follow", source="mocap", follow=True, countdown=0.1) as take:
        wand.press("grip")
        wand.move((0.05, 0.05, 0))
        cell.sleep(0.2)
        wand.release("grip")
        wand.press("grip")
        wand.hide()
    (note,) = take.state.notes
    assert note.startswith("at 1.4")
    assert "not tracked" in note
    demo = cell.demo("follow")
    assert demo.joints is not None
    assert demo.position[-1] - before[:3] == pytest.approx([0.05, 0.05, 0], abs=0.002)
    assert cell.status().mode == "hold"


def test_a_take_in_which_the_arm_never_followed_says_so(cell):
    take = cell.record("still", source="mocap", follow=True, countdown=0, seconds=0.2)
    assert "never followed" in take.state.notes[0]


def test_the_record_button_starts_and_ends_takes(cell, wand):
    take = cell.record("pour", source="mocap", follow=True, on_button=True, wait=False)
    cell.sleep(0.3)
    assert (take.refresh().stage, cell.status().mode) == ("waiting", "teleop")
    wand.click("record")
    cell.sleep(0.3)
    state = cell.link.ask(GetTake())
    assert (state.name, state.stage) == ("pour", "recording")
    wand.click("record")
    assert take.wait().state.seconds == pytest.approx(0.4, abs=0.03)

    wand.click("record")  # with no command waiting for it
    wand.click("record")
    assert cell.link.ask(GetTake()).saved == "mocap@1"
    assert cell.status().mode == "teleop"


def test_a_tracker_that_is_only_aligned_teaches_from_the_tools_pose():
    with simulate(tracked_cell(bodies={"wand": WAND}, frame=ELSEWHERE)) as cell:
        wand, before = Puppet(cell.link, "mocap", "wand"), cell.pose()
        with pytest.raises(RefusedError, match="hilctl calibrate"):
            cell.record("wave", source="mocap")
        wand.release("align")
        wand.align()
        take = cell.record("wave", source="mocap", countdown=0)
        wand.move((0, 0.1, 0), turn=(0, 0, 0.3), seconds=0.5)
        wand.recentre()
        with pytest.raises(FaultError, match=r"kept as wave@1.*recentred"):
            take.wait()
        demo = cell.demo("wave")
        assert demo.position[-1] - before[:3] == pytest.approx([0, 0.1, 0], abs=0.001)
        turn = Rotation.from_quat(demo.quat_xyzw[-1]) * Rotation.from_quat(before[3:]).inv()
        assert turn.as_rotvec() == pytest.approx([0, 0, 0.3], abs=0.01)


def test_unknown_sources_are_named(cell, wand):
    with pytest.raises(NotFoundError, match="arm, mocap"):
        cell.record("x", source="vr")
    with pytest.raises(NotFoundError, match="mocap/wand"):
        cell.record("x", relative_to="cup")
    with pytest.raises(NotFoundError, match="mocap/wand"):
        cell.teleop("wnad")
    with pytest.raises(NotFoundError, match="wand"):
        cell.calibrate("wnad")
    Puppet(cell.link, "mocap", "cup").place([0.5, 0, 0])
    with pytest.raises(InputError, match="mocap/wand or mocap/cup"):
        cell.record("x", source="mocap")


def test_a_pick_taught_by_hand_lands_on_the_object_after_it_has_moved():
    config = tracked_cell(bodies={"cup": [0.45, 0.05, 0.3]}, noise=0.0003, delay=0.01)
    with simulate(config) as cell:
        cup, start = Puppet(cell.link, "mocap", "cup"), cell.pose()
        cell.sleep(0.1)
        with cell.record("pick", relative_to="cup", countdown=0.2) as take:
            cell.hand.guide(reach(start, by=cup.pose[:3] - start[:3], seconds=2.0), release=False)
            take.grip()
            cell.sleep(1.2)
            taught = np.array(cell.pose()[:3]) - cup.pose[:3]
            cup.move((0, 0, 0.05), seconds=0.8, wait=False)  # it is in the gripper now
            cell.hand.push([0, 0, 0.05], 0.8)
        cell.learn("pick")
        cell.gripper("open")

        cup.place([0.45, 0.05, 0.3])
        cup.move((0.05, -0.15, -0.05), turn=(0, 0, 0.4), seconds=0.3)
        run = cell.run("pick")  # in the cup's frame, as it was taught
        cup.move((0, 0.04, 0), seconds=run.approach + 0.5)
        grasp = next(state for state in cell.states(seconds=20) if state.gripper < 0.02)
        wanted = cup.pose[:3] + Rotation.from_rotvec([0, 0, 0.4]).apply(taught)
        assert distance(grasp.position, wanted) < 0.002
        assert run.wait() == "finished"
        assert cell.pose()[2] - grasp.position[2] == pytest.approx(0.05, abs=0.005)


def test_a_goal_follows_a_body():
    with simulate(tracked_cell(bodies={"puck": [0.45, 0.1, 0.4]})) as cell:
        puck = Puppet(cell.link, "mocap", "puck")
        cell.import_demo(reach(cell.pose(), seconds=1.5), "reach")
        cell.learn("reach", model="dmp")
        run = cell.run("reach", goal="puck")
        puck.move((0, -0.05, 0), seconds=0.8)
        assert run.wait() == "finished"
        assert distance(cell.pose(), puck.pose) < 0.002


def test_a_model_object_is_not_carried_into_the_frame_of_a_skill_beside_it():
    with simulate(tracked_cell(bodies={"cup": [0.45, 0.05, 0.3]})) as cell:
        cell.sleep(0.1)
        with cell.record("pick", relative_to="cup", countdown=0):
            cell.hand.push([0.05, 0, 0], 0.4)
        cell.learn("pick")
        cell.stop()
        in_base = reach(cell.pose())
        Puppet(cell.link, "mocap", "cup").place([0.45, 0.1, 0.3])
        assert cell.run("pick", DMP.fit(in_base)).wait() == "finished"
        assert distance(cell.pose(), in_base.position[-1]) < 0.002
