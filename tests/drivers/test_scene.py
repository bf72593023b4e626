import math

import numpy as np
import pytest
from cells import running_cell
from motions_on_arm import through
from skills import distance

import hilctl
from hilctl.cellfile import load_cell
from hilctl.config import TrackerConfig
from hilctl.drivers.sim import simulate
from hilctl.errors import InputError, NotFoundError, RefusedError

BOTH = pytest.mark.parametrize("name", ["franka", "ur"])


def below(cell, depth):
    return np.add(cell.pose()[:3], [0, 0, -depth])


def mean_wrench(cell, seconds=0.2):
    return np.mean([status.wrench for status in cell.states(seconds)], axis=0)


def cup_in_the_fingers(cell):
    cell.scene.add("shelf", (0.3, 0.3, 0.1), below(cell, 0.09))
    cup = cell.scene.add("cup", (0.04, 0.04, 0.08), below(cell, 0) + np.array([0, 0.004, 0]), mass=0.5)
    assert cell.gripper("close").gripper == pytest.approx(0.04, abs=0.001)
    return cup


@BOTH
@pytest.mark.parametrize("stiffness", [2e3, 4e4])
def test_a_box_is_as_stiff_as_it_is_said_to_be(name, stiffness):
    with simulate(name, realism="ideal") as cell:
        top = cell.pose()[2]
        box = cell.scene.add("box", (0.3, 0.3, 0.1), below(cell, 0.05), stiffness=stiffness)
        cell.guide()
        cell.hand.push([0, 0, -0.01], 0.5, release=False)
        cell.sleep(0.5)
        assert box.peak_force >= box.force > 5
        assert box.force / (top - cell.pose()[2]) == pytest.approx(stiffness, rel=0.1)


@BOTH
def test_a_loose_box_is_centred_grasped_carried_and_dropped(name):
    with simulate(name, realism="ideal") as cell:
        cup = cup_in_the_fingers(cell)
        cell.scene.remove("shelf")
        cell.sleep(0.5)
        assert cup.held and cell.status().grasping and distance(cup.position, cell.pose()) < 0.001
        assert mean_wrench(cell)[2] == pytest.approx(-0.5 * 9.81, abs=0.1)
        cell.gripper("open")
        cell.sleep(1)
        assert not cup.held and cup.position[2] == pytest.approx(0.04, abs=0.001)
        assert abs(mean_wrench(cell)).max() < 0.1 and list(cell.scene) == ["cup"]


def test_fingers_that_lose_their_box_close_on_nothing():
    with simulate("franka") as cell:
        cup = cup_in_the_fingers(cell)
        cell.scene.place("cup", (0.6, 0.3, 0.04))
        cell.sleep(0.6)
        assert (cup.held, cell.status().grasping, cell.status().gripper) == (False, False, 0)


def test_the_tool_shoves_a_loose_box():
    with simulate("franka", start=[0, 0.35, 0, -2.45, 0, 2.8, 0.785]) as cell:
        x, y, z = cell.pose()[:3]
        box = cell.scene.add("box", (0.2, 0.2, z + 0.02), (x, y + 0.16, z / 2 + 0.01), mass=0.3)
        assert (
            cell.run(hilctl.PMDS.fit(through([[x, y, z], [x, y + 0.06, z]], [0, 2], quat=None))).wait(4)
            == "finished"
        )
        assert box.position[1] > y + 0.19


def test_a_run_can_follow_a_loose_box():
    with simulate("franka") as cell:
        cell.scene.add("cup", (0.04, 0.04, 0.08), (0.45, 0.0, 0.04), mass=0.2)
        with cell.record("dip", countdown=0, relative_to="cup"):
            cell.hand.push([0, 0, -0.05], 1.0)
        end = np.array(cell.pose()[:3])
        cell.learn("dip")
        run = cell.run("dip")
        cell.scene.place("cup", (0.45, 0.03, 0.04))
        assert run.wait(10) == "finished"
        assert distance(cell.pose(), end + np.array([0, 0.03, 0])) < 0.003


def test_a_hand_on_the_elbow_shows_in_the_joint_torques_and_moves_the_elbow():
    with simulate("franka", realism="ideal") as cell:
        states, before = cell.link.subscribe("state"), cell.status().q
        cell.hand.push([0, 0.05, 0], 1.5, link=4, release=False)
        torque = states.take()[-1].external_torque
        assert abs(torque[0]) > 1 and max(map(abs, torque[4:])) < 0.2
        assert abs(cell.status().q[0] - before[0]) > 0.1 and cell.hand.peak_force < 60


def test_a_ur_does_not_feel_its_links_and_stops_itself():
    with simulate("ur", realism="ideal") as cell:
        cell.hand.press([0, 100, 0], link=3)
        assert abs(mean_wrench(cell)).max() < 0.1 and cell.status().mode == "hold"
        cell.hand.press([0, 200, 0], link=3)
        cell.sleep(0.1)
        assert "protective stop" in cell.status().fault
        cell.recover()
        assert cell.status().mode == "hold"


def test_a_protective_stop_is_named_after_an_earlier_fault():
    with simulate("ur", realism="ideal") as cell:
        cell.hand.press([0, 120, 0])
        cell.sleep(0.1)
        first = cell.status().fault
        assert "limits.force" in first and "protective stop" not in first
        cell.hand.press([0, 200, 0], link=3)
        cell.sleep(0.1)
        both = cell.status().fault
        assert both.startswith(first) and both.count("protective stop") == 1
        cell.hand.release()
        cell.recover()
        assert cell.status().fault is None


@pytest.mark.parametrize(("realism", "newtons"), [("ideal", 0), ("typical", 3), ("poor", 8)])
def test_a_frankas_bias_has_its_size_and_a_scenes_adds_to_it(realism, newtons):
    with simulate("franka", realism=realism) as cell:
        bias = mean_wrench(cell)
        assert math.hypot(*bias[:3]) == pytest.approx(newtons, abs=0.1)
        cell.scene.bias((0, 0, -5, 0.5, 0, 0))
        assert mean_wrench(cell) - bias == pytest.approx((0, 0, -5, 0.5, 0, 0), abs=0.1)


def test_a_urs_sensor_is_noisy_and_drifts():
    with simulate("ur") as cell:
        assert np.std([status.wrench[0] for status in cell.states(1)]) == pytest.approx(1, rel=0.15)
        cell.sleep(28)
        assert math.hypot(*mean_wrench(cell, 2)[:3]) == pytest.approx(0.5, abs=0.1)


def test_a_poor_link_loses_states():
    with simulate("franka", realism="poor") as cell:
        assert 1960 < len(list(cell.states(2))) < 1995


def test_a_robots_cell_keeps_its_limits_on_the_simulator():
    config = load_cell("ur-cb3", "192.0.2.1")
    config.arm.options |= {"realism": "poor", "lookahead": 0.1}
    config.trackers = {"mocap": TrackerConfig(driver="optitrack", host="192.0.2.2")}
    with simulate(config) as cell:
        used, arm = cell.config(), cell.arm()
    assert (used.rate, used.limits, used.arm.host) == (125, config.limits, None)
    assert (used.arm.options["realism"], used.trackers["mocap"].driver) == ("poor", "sim-tracker")
    assert (arm.name, arm.senses_force) == ("ur5", False) and arm.delay > 0.1
    assert config.arm.driver == "ur"


def test_up_rehearses_a_robots_cell_with_a_scene(home):
    with running_cell(home, "ur", "--sim", kernels=True) as running, hilctl.connect() as cell:
        assert (cell.arm().name, cell.config().limits.force) == ("ur5e", 60)
        assert cup_in_the_fingers(cell).held
        cell.hand.press([20, 0, 0])
        cell.sleep(0.3)
        assert "a force of" in running.hilctl("status").stdout
        assert not running.late_kernels()


@pytest.mark.parametrize(
    ("misuse", "error", "words"),
    [
        (lambda cell: cell.scene.add("a", (40, 40, 80), (1, 0, 1)), InputError, "0.001 to 10 m"),
        (lambda cell: cell.scene.add("a", (0.1, 0.1), (1, 0, 1)), InputError, "three numbers"),
        (lambda cell: cell.scene.add("a", (0.1,) * 3, (450, 0, 40)), InputError, "the unit is the metre"),
        (lambda cell: cell.scene.add("a", (0.1,) * 3, (1, 0, 1), mass=0), InputError, "mass"),
        (
            lambda cell: cell.scene.add("a", (0.1,) * 3, (1, 0, 1), stiffness=math.nan),
            InputError,
            "stiffness",
        ),
        (lambda cell: cell.scene.add("a", (0.1,) * 3, (1, 0, 0), mass=1), RefusedError, "inside the table"),
        (lambda cell: cell.scene.add("<a&>", (0.1,) * 3, (2, 0, 1)), RefusedError, "already"),
        (lambda cell: cell.scene.place("<a&>", cell.pose()), RefusedError, "inside the arm"),
        (lambda cell: cell.scene.remove("b"), NotFoundError, "it has <a&>"),
        (lambda cell: cell.scene.bias((1, 2)), InputError, "three forces"),
        (lambda cell: cell.hand.hold(link=8), InputError, "no link 8"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(misuse, error, words):
    with simulate("franka") as cell:
        box = cell.scene.add("<a&>", (0.1,) * 3, (1, 1, 1))
        with pytest.raises(error, match=words):
            misuse(cell)
        assert (list(cell.scene), box.position) == (["<a&>"], (1, 1, 1))
