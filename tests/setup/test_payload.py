import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hilctl import DMP, Trajectory
from hilctl.arms.arm import GRAVITY
from hilctl.cellfile import load_cell
from hilctl.config import Tool
from hilctl.drivers.sim import simulate
from hilctl.errors import FaultError, InputError, RefusedError
from hilctl.messages.arm import HaltArm
from hilctl.setup.payload import TILT, Weighing, fit, payload


@pytest.fixture(params=["fr3", "ur5e"])
def cell(request):
    with simulate("sim", arm=request.param) as cell:
        yield cell


@pytest.fixture
def fr3():
    with simulate("sim") as cell:
        yield cell


def test_a_hung_load_is_weighed_in_place_and_the_arm_then_floats(cell):
    tool = cell.arm().tool
    cell.hand.hang(1.2)
    cell.sleep(0.5)
    before = cell.status()
    found = payload(cell.link)
    assert found.change == pytest.approx(1.2, abs=0.06)
    expected = (tool.mass * np.array(tool.centre_of_mass) + 1.2 * np.array(tool.xyz)) / (tool.mass + 1.2)
    assert found.centre == pytest.approx(expected, abs=0.005)
    assert cell.arm().tool.mass == found.mass
    held = cell.status().position
    assert held == pytest.approx(before.position, abs=0.05)  # it gave way to the load
    cell.guide()
    cell.sleep(1)
    assert cell.status().position == pytest.approx(held, abs=0.002)
    cell.stop()
    cell.sleep(0.5)
    cell.hand.hang(0)
    cell.sleep(0.5)
    assert payload(cell.link).mass == pytest.approx(tool.mass, abs=0.1)


def test_a_force_within_the_sensors_bias_changes_nothing(fr3):
    tool = fr3.arm().tool
    fr3.hand.press([0.5, 0, -0.7])
    assert payload(fr3.link) == (tool.mass, tool.centre_of_mass, 0)


def test_tilting_finds_a_centre_that_one_pose_cannot_see_and_ends_where_it_began():
    config = load_cell("sim")
    config.arm.options = {
        "tool_mass": 2.23,
        "realism": "ideal",
    }  # at the hand's own centre, 7 cm above the tool point
    with simulate(config) as cell:
        true = cell.arm().tool.centre_of_mass
        assert abs(payload(cell.link).centre[2] - true[2]) > 0.03
        start = cell.pose()
        found = payload(cell.link, tilt=True)
        assert (found.mass, *found.centre) == pytest.approx((2.23, *true), abs=0.005)
        assert cell.pose() == pytest.approx(start, abs=0.01)


def test_several_poses_tell_a_sensors_bias_from_weight():
    tool = Tool(xyz=(0, 0, 0.1), rpy=(0, 0, 0.7), mass=0.5, centre_of_mass=(0, 0, 0.04))
    mass, centre, bias = 1.0, np.array([0.03, -0.02, 0.15]), np.array([[1.0, -1.5, 2.5], [0.02, -0.03, 0.01]])
    lever = Rotation.from_euler("xyz", tool.rpy).inv().apply(centre - tool.xyz)
    tilts = Rotation.from_rotvec(TILT * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]]))
    weight = [0, 0, -mass * GRAVITY]
    samples = [
        Weighing(R, (np.array([weight, np.cross(R @ lever, weight)]) + bias @ R.T).ravel())
        for R in (tilts * Rotation.from_euler("x", np.pi)).as_matrix()
    ]
    assert abs(fit(tool, samples[:1])[0] - 1.5) > 0.2
    found, where = fit(tool, samples)
    assert found == pytest.approx(1.5, abs=0.01)
    assert where == pytest.approx((0.5 * np.array(tool.centre_of_mass) + centre) / 1.5, abs=0.003)


@pytest.mark.parametrize(
    ("disturb", "complaint"),
    [
        (lambda cell: cell.hand.press([8, 0, -10]), "sideways"),
        (lambda cell: cell.hand.press([0, 0, 15]), "pushes the tool up"),
        (lambda cell: cell.hand.push([0, 0, -0.01], 2.0, wait=False), "varies by"),
        (lambda cell: cell.guide(), "guide mode"),
    ],
)
def test_what_is_no_weight_is_refused_and_nothing_changes(fr3, disturb, complaint):
    arm = fr3.arm()
    disturb(fr3)
    with pytest.raises(RefusedError, match=complaint):
        payload(fr3.link)
    assert fr3.arm() == arm


def test_a_given_payload_is_set_and_a_bad_one_is_not(fr3):
    assert payload(fr3.link, 1.0, [0, 0.01, 0.05]) == (1.0, (0, 0.01, 0.05), pytest.approx(0.27))
    for mass, centre, complaint in [
        (730, None, "0 to 3 kg"),
        (-1, None, "0 to 3 kg"),
        (float("nan"), None, "0 to 3 kg"),
        (1, [0, 0, 50], "within 1 m"),
        (1, [0, 0], "three numbers"),
        (None, [0, 0, 0], "needs the mass"),
    ]:
        with pytest.raises(InputError, match=complaint):
            payload(fr3.link, mass, centre)
    assert fr3.arm().tool.mass == 1.0


def test_an_arm_that_stopped_on_an_overload_can_be_told_of_it():
    with simulate("ur", arm="ur10e", realism="ideal") as cell:
        x, y, z, *turn = cell.pose()
        cell.run(DMP.fit(Trajectory(np.arange(9) / 4, [[x, y, z - i / 80] for i in range(9)], [turn] * 9)))
        cell.hand.hang(7)
        cell.sleep(2)
        assert "limits.force" in cell.status().fault
        assert payload(cell.link).change == pytest.approx(7, abs=0.02)
        assert cell.status().mode == "fault"
        cell.recover()
        assert cell.status().mode == "hold"
        cell.ask(HaltArm("the driver has stopped"))
        cell.sleep(0.01)
        with pytest.raises(FaultError, match="the driver has stopped"):
            payload(cell.link, 1.0)
