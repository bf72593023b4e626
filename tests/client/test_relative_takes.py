"""Takes in the frame of a tracked body, in simulated time."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from skills import distance, tracked_cell

from hilctl import Trajectory
from hilctl.drivers.sim import simulate
from hilctl.drivers.trackers.puppet import Puppet

CUP = [0.45, 0.05, 0.3]


@pytest.fixture
def cell():
    with simulate(tracked_cell(bodies={"cup": CUP}, rate=30, delay=0.04)) as cell:
        cell.sleep(0.2)
        yield cell


def on_a_conveyor(t):
    return CUP + np.outer(t, [0, 0.4, 0]), Rotation.from_rotvec(np.outer(t, [0, 0, 0.5]))


@pytest.mark.parametrize("hidden", [0.0, 0.2])
def test_a_moving_body_is_interpolated_by_its_stamps(cell, hidden):
    cup, tool, t = Puppet(cell.link, "mocap", "cup"), cell.pose(), np.linspace(0, 2, 201)
    position, rotation = on_a_conveyor(t)
    cup.play(Trajectory(t, position, rotation.as_quat()), wait=False)
    cell.sleep(0.2)
    with cell.record("watch", relative_to="cup", guide=False, countdown=0):
        cell.sleep(0.3)
        if hidden:
            cup.hide()
            cell.sleep(hidden)
            cup.show()
        cell.sleep(0.4)
    demo = cell.demo("watch")
    position, rotation = on_a_conveyor(0.2 + demo.t)
    assert demo.duration > 0.6
    assert np.diff(demo.t).max() < 0.0021
    assert abs(demo.position - rotation.inv().apply(tool[:3] - position)).max() < 0.001
    assert (
        rotation * Rotation.from_quat(demo.quat_xyzw) * Rotation.from_quat(tool[3:]).inv()
    ).magnitude().max() < 0.003


@pytest.mark.parametrize("loss", ["hide", "unplug"])
@pytest.mark.parametrize("seconds", [0.3, 0.8])
def test_a_take_whose_body_is_lost_at_the_end_is_whole(cell, loss, seconds):
    with cell.record("watch", relative_to="cup", guide=False, countdown=0):
        getattr(Puppet(cell.link, "mocap", "cup"), loss)()
        cell.sleep(seconds)
    demo = cell.demo("watch")
    assert demo.duration > seconds - 0.03
    assert np.ptp(demo.position, axis=0).max() < 0.001


def test_only_the_arms_own_motion_names_the_arm(cell):
    cell.record("own", countdown=0, seconds=0.1)
    cell.record("body", source="mocap", countdown=0, seconds=0.2)
    assert cell.demo("own").labels() == {"arm": cell.arm().name}
    assert cell.demo("body").labels() == {}


def test_an_exported_take_stays_relative_to_its_body_unless_it_is_placed(cell, tmp_path):
    with cell.record("pick", relative_to="cup", countdown=0):
        cell.hand.push([0.04, 0, 0], 0.5)
        cell.sleep(0.2)
    shown = np.array(cell.pose()[:3])
    cell.export("pick", path := tmp_path / "pick.csv")
    cell.import_demo(path, "again")
    assert cell.demo("again").labels() == {"relative_to": "mocap/cup", "arm": cell.arm().name}
    cell.learn("again")
    Puppet(cell.link, "mocap", "cup").move((0, 0.05, 0), seconds=0.1)
    assert cell.run("again").wait() == "finished"
    assert distance(cell.pose(), shown + np.array([0, 0.05, 0])) < 0.002

    *_, note = cell.import_demo(path, "here", at=cell.pose()).notes
    assert "mocap/cup" in note
    here = cell.demo("here")
    assert here.relative_to is None
    assert distance(here.position[0], cell.pose()) < 1e-3
