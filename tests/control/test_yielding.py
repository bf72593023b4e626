import re

import numpy as np
import pytest
from motions_on_arm import begin, cell_with, figure_of_eight, length_at, off_path, through, watch
from msgspec.structs import replace
from skills import distance, tracked_cell

import hilctl
from hilctl.cli.state import activity
from hilctl.drivers.sim import simulate
from hilctl.drivers.trackers.puppet import Puppet
from hilctl.errors import RefusedError

EIGHT = figure_of_eight()
LINE = through([[0.33, -0.05, 0.45], [0.33, 0.2, 0.45], [0.33, 0.2, 0.55], [0.33, 0.2, 0.4]], [0, 2, 3, 4.5])
ARMS = pytest.mark.parametrize("arm", ["fr3", "ur5e"])


def near(cell, demo):
    """`demo`, moved to where the tool is, which saves the approach."""
    pose = cell.pose()
    return demo.replace(
        position=demo.position - demo.position[0] + pose[:3], quat_xyzw=[pose[3:]] * len(demo)
    )


@ARMS
@pytest.mark.parametrize("kind", [hilctl.PMDS, hilctl.DMP])
def test_a_held_arm_waits_and_then_goes_on(arm, kind):
    with cell_with(arm) as cell:
        model = kind.fit(near(cell, EIGHT))
        run = begin(cell, model, 2.0)
        before = cell.status().phase
        cell.hand.hold()
        cell.sleep(3)
        assert abs(length_at(model, cell.status().phase) - length_at(model, before)) < 0.01
        assert cell.hand.peak_force < 35
        cell.hand.release()
        assert run.wait(timeout=1.5) == "running"  # it sets off gently, in case the hand is still near
        assert cell.status().phase > before + 0.7


def test_dragging_backward_takes_the_phase_back():
    with cell_with() as cell:
        model = hilctl.PMDS.fit(near(cell, LINE))
        begin(cell, model, 1.2)
        before = cell.status().phase
        cell.hand.push([0, -0.08, 0], 1.0, release=False)
        assert length_at(model, cell.status().phase) - length_at(model, before) == pytest.approx(
            -0.08, abs=0.015
        )


@pytest.mark.parametrize("push", [[0, 0, 0.1], [0, 0, -0.1], [0.07, 0.07, 0]])
def test_pushed_aside_at_a_crossing_the_arm_returns_to_its_own_branch(push):
    with cell_with() as cell:
        model = hilctl.PMDS.fit(near(cell, EIGHT))
        begin(cell, model, 3.95)
        cell.hand.push(push, 1.0)
        log = watch(cell, seconds=2.3)
    assert off_path(model, log)[0][200:].max() < 0.003
    phases = [status.phase for status in log]
    assert abs(phases[0] - 4) < 0.7
    assert abs(np.diff(phases)).max() < 0.04
    assert phases[-1] > 4.3


def test_yielding_is_bounded():
    with cell_with() as cell:
        run = begin(cell, hilctl.PMDS.fit(near(cell, LINE)), 0.5)
        cell.hand.push([0, 0, -0.35], 3, wait=False)
        with pytest.raises(hilctl.FaultError, match="off its path"):
            run.wait(timeout=10)


@ARMS
def test_too_much_force_is_a_fault_that_stays_until_recovered(arm):
    with cell_with(arm, force=30) as cell:
        model = hilctl.PMDS.fit(near(cell, LINE))
        run = begin(cell, model, 0.5)
        cell.hand.push([0.1, 0, 0], 0.2)
        with pytest.raises(hilctl.FaultError, match=r"limits\.force is 30 N"):
            run.wait()
        cell.sleep(1.5)
        rest = cell.pose()
        with pytest.raises(hilctl.FaultError):
            cell.run(model)
        cell.recover()
        cell.sleep(0.5)
        assert cell.status().mode == "hold"
        assert cell.pose() == pytest.approx(rest, abs=0.002)


@ARMS
def test_an_unannounced_kilogram_is_picked_up_and_carried(arm):
    with cell_with(arm, {"object_width": 0.04, "object_mass": 1.0}) as cell:
        points = [[0, 0, 0], [0, 0, -0.05], [0, 0, -0.05], [0, 0.1, 0.05], [0, 0.1, 0.05]]
        model = hilctl.PMDS.fit(
            near(cell, through(points, [0, 1, 1.05, 2.5, 3], [0.08, 0.08, 0.04, 0.04, 0.04]))
        )
        cell.gripper(0.08)
        begin(cell, model)
        log = watch(cell)
        assert cell.status().load == pytest.approx(1, abs=0.2)  # the bias changes as it moves
    assert re.search(r"carrying [01]\.\d kg", activity(log[-10]))
    assert any(status.stage == "gripper" for status in log)
    assert all(status.grasping for status in log if status.phase > 1.1)
    assert off_path(model, log)[0].max() < 0.004


@ARMS
def test_a_load_lighter_than_a_touch_is_taken_along(arm):
    with cell_with(arm) as cell:
        model = hilctl.PMDS.fit(near(cell, LINE))
        run = begin(cell, model, 1.0)
        cell.hand.hang(0.5)
        off = off_path(model, watch(cell, seconds=4))[0]
        assert run.outcome() == "finished"
    assert off.max() < 0.003


@ARMS
@pytest.mark.parametrize("force", [(0, 0, -40), (18, 0, 0)])
def test_a_steady_force_moves_a_holding_arm_only_so_far_and_is_named(arm, force):
    with cell_with(arm, tool_speed=0.25) as cell:
        start = cell.pose()
        cell.hand.press(force)
        cell.sleep(6)
        status = cell.status()
    assert 0.02 < distance(start, status.position) < 0.15
    assert (status.mode, status.load) == ("hold", 0)
    assert re.match(rf"a force of \d\d N along {'-z' if force[2] else '.x'}, for 6 s", status.waiting_for)


@pytest.mark.parametrize(("arm", "kg"), [("fr3", 4), ("ur5e", 4), ("ur10e", 7)])
def test_a_heavy_weight_is_not_followed_to_the_table(arm, kg):
    with cell_with(arm, tool_speed=0.25) as cell:
        height = cell.pose()[2]
        cell.hand.hang(kg)
        cell.sleep(4)
        assert height - cell.pose()[2] < 0.15


@ARMS
def test_a_stop_is_over_while_a_hand_still_moves_the_arm(arm):
    with cell_with(arm) as cell:
        begin(cell, hilctl.PMDS.fit(near(cell, LINE)), 1.0)
        cell.hand.push([0.2, 0, 0], 6, wait=False)
        cell.sleep(2)
        began = cell.link.now()
        cell.stop()
        assert cell.link.now() - began < 0.5


@ARMS
@pytest.mark.parametrize("bias", [(0, 0, -8), (0, 0, 8), (8, 0, 0)])
def test_a_bias_that_appears_at_once_neither_moves_nor_stalls_the_arm(arm, bias):
    with cell_with(arm) as cell:
        start = cell.pose()
        cell.scene.bias(bias)
        cell.sleep(0.5)
        assert distance(start, cell.pose()) < 0.0005
        run = cell.run(hilctl.PMDS.fit(near(cell, LINE)))
        assert run.wait(1.05 * run.duration) == "finished"


def test_a_torque_arm_whose_readings_fail_still_yields_by_its_springs():
    with cell_with() as cell:
        driver = cell.link.arm_host.driver
        read = driver.read
        driver.read = lambda now: replace(read(now), wrench=(0.0,) * 6, external_torque=[0.0] * 7)
        begin(cell, hilctl.PMDS.fit(near(cell, LINE)), 0.8)
        cell.hand.hold(2, wait=False)
        cell.sleep(1.9)
        assert cell.status().phase < 1.2 and cell.status().waiting_for and cell.hand.force < 40


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda cell: cell.adjust(speed=0), "a speed above 0"),
        (lambda cell: Puppet(cell.link, "mocap", "puck").place([0.33, 0.2, -0.3]), "the table limit"),
        (lambda cell: cell.adjust(obstacles=[(0.33, 0.2, 0.4, 0.05, 0, 0, 1e-3)]), "an obstacle"),
    ],
)
def test_a_run_that_stands_still_says_why(change, reason):
    with simulate(tracked_cell(bodies={"puck": LINE.position[-1].tolist()})) as cell:
        run = begin(cell, hilctl.DMP.fit(LINE), 0.5, goal="puck")
        assert cell.status().waiting_for is None
        change(cell)
        watch(cell, lambda status: reason in (status.waiting_for or ""), seconds=12)
        assert run.wait(0.5) == "running"
        assert reason in cell.status().waiting_for
        assert f"waiting: {cell.status().waiting_for}" in activity(cell.status())


@ARMS
def test_a_weight_hung_on_a_guided_arm_stops_it(arm):
    with cell_with(arm) as cell:
        height = cell.pose()[2]
        cell.guide()
        cell.sleep(0.5)
        cell.hand.hang(2)
        cell.sleep(5)
        assert "hilctl payload" in cell.status().fault
        assert height - cell.pose()[2] < 0.1


@ARMS
@pytest.mark.parametrize("kg", [1.0, -0.7])
def test_a_wrong_payload_does_not_take_a_guided_arm_away(arm, kg):
    with cell_with(arm) as cell:
        configured = cell.arm().tool.mass
    with cell_with(arm, {"tool_mass": configured + kg}) as cell:
        cell.sleep(0.3)
        before = cell.pose()[:3]
        cell.guide()
        cell.sleep(3)
        status = cell.status()
    assert np.linalg.norm(np.subtract(status.position, before)) < 0.03
    assert "drifts in guide mode" in status.fault


@ARMS
@pytest.mark.parametrize("taught_above", [0.0, 0.002])
def test_a_wipe_presses_with_its_force_and_strokes_on_time(arm, taught_above):
    z = -0.05 + taught_above
    points = [
        [0.45, -0.1, 0],
        [0.45, -0.1, z],
        [0.45, -0.1, z],
        [0.45, 0.1, z],
        [0.5, -0.1, z],
        [0.5, -0.1, 0],
    ]
    model = hilctl.PMDS.fit(through(points, [0, 1, 1.5, 3.5, 5.5, 6.5])).with_skill(press=10)
    with cell_with(arm) as cell:
        run = begin(cell, model, confirmed=True)
        log, truth = [], cell.link.arm_host.driver.plant.box[0]["external"]["wrench"]
        while len(log) < 1200 and (status := cell.status()).mode == "run":
            log.append((status.phase, truth[2]))
            cell.sleep(0.01)
        assert run.outcome() == "finished"
    pressing = np.array([force for phase, force in log if 1.6 < phase < 5.5])
    assert abs(pressing - 10).max() < 3
    assert len(pressing) / 100 == pytest.approx(5.5 - 1.6, rel=0.02)


@ARMS
def test_a_wiping_tool_can_be_lifted_off(arm):
    points = [[0.45, -0.1, 0], [0.45, -0.1, -0.05], [0.45, -0.1, -0.05], [0.45, 0.1, -0.05], [0.45, 0.1, 0]]
    with cell_with(arm) as cell:
        model = hilctl.PMDS.fit(through(points, [0, 1, 1.5, 4.5, 5.5])).with_skill(press=15)
        run = begin(cell, model, 2.5, confirmed=True)
        cell.hand.push([0, 0, 0.06], 2, release=False)
        cell.sleep(1)
        assert cell.hand.peak_force < 60 and cell.hand.force < 40
        cell.hand.release()
        assert run.wait(10) == "finished"


def test_a_position_servo_is_not_freed_under_what_it_has_picked_up():
    with cell_with("ur5e", {"object_width": 0.04, "object_mass": 1.5}) as cell:
        cell.gripper("close")
        cell.sleep(0.2)
        with pytest.raises(RefusedError, match=r"holds about 1\.\d kg"):
            cell.guide()


@pytest.mark.parametrize("name", ["ur", "franka"])
@pytest.mark.parametrize(("realism", "stays"), [("ideal", False), ("poor", False), ("poor", True)])
def test_a_guiding_hand_leaves_no_false_force(name, realism, stays):
    with simulate(name, realism=realism, seed=8) as cell:
        cell.guide()
        cell.hand.push([0.1, -0.3, 0.1], 3, release=not stays)
        cell.sleep(1.0 * stays)
        cell.stop()
        cell.hand.release()
        run = cell.home()
        assert run.wait(run.duration + 2.5) == "finished"


@pytest.mark.parametrize("offset", [0.2, 1.0])
def test_the_arm_does_not_give_way_toward_a_state_that_has_jumped(offset):
    with cell_with() as cell:
        driver = cell.link.arm_host.driver
        read, before = driver.read, driver.plant.q.copy()
        driver.read = lambda now: replace(reading := read(now), q=[q + offset for q in reading.q])
        cell.sleep(1)
        assert cell.status().mode == "fault" and abs(driver.plant.q - before).max() < 0.002


@pytest.mark.parametrize("arm", ["fr3", "ur5e", "ur12e"])
def test_the_arm_gives_way_after_a_blow_that_leaves_it_far_from_its_reference(arm):
    with cell_with(arm, {"realism": "poor"}, tool_speed=1.5, tool_acceleration=10) as cell:
        here = np.array(cell.pose()[:3])
        cell.scene.add("wall", (0.8, 0.1, 0.5), np.add(here, (0, 0.4, -0.2)), stiffness=1e5)
        swing = through([here, np.add(here, (0, 0.5, 0))], [0, 0.6], quat=cell.pose()[3:])
        cell.run(hilctl.PMDS.fit(swing), confirmed=True)
        cell.sleep(3)
        assert cell.status().mode == "fault" and cell.scene["wall"].peak_force > 400
        assert np.linalg.norm(cell.scene["wall"].force) < 15


@pytest.mark.parametrize("arm", ["fr3", "panda", "ur5e"])
@pytest.mark.parametrize(("way", "seconds"), [(0.2, 0.3), (0.25, 0.15)])
def test_a_yanked_arm_comes_to_rest_in_the_hand(arm, way, seconds):
    with cell_with(arm, {"realism": "poor"}) as cell:
        cell.hand.push([0, way, 0], seconds, release=False)
        cell.sleep(1.5)
        for _ in range(100):
            cell.sleep(0.01)
            assert cell.hand.force < 20


@ARMS
@pytest.mark.parametrize("leans_from", [-1.0, 0.1], ids=["before", "as the fingers close"])
def test_a_hand_that_leans_during_a_grasp_is_not_carried(arm, leans_from):
    with cell_with(arm, {"object_width": 0.02, "object_mass": 0.5}) as cell:
        if leans_from > 0:
            cell.gripper("close", wait=False)
            cell.sleep(leans_from)
        cell.hand.press([0, 0, -15])
        if leans_from < 0:
            cell.sleep(-leans_from)
            cell.gripper("close")
        cell.sleep(2.5)
        status = cell.status()
    assert status.grasping and status.load == pytest.approx(0.5, abs=0.3)
    assert "a force of" in status.waiting_for


@pytest.mark.parametrize(("realism", "at", "way"), [("typical", 0.08, -0.2), ("poor", 0.0, 0.2)])
def test_a_quick_drag_while_control_stalls_is_no_drift(realism, at, way):
    with simulate(realism=realism) as cell:
        cell.guide()
        for gap in (0.04, 0.06, 0.09, 0.12):
            for sign in (1, -1):
                cell.sleep(0.5)
                miss_states(cell, at, gap)
                cell.hand.push([0, 0, sign * way], 0.35, release=False)
                cell.sleep(0.2)
                assert cell.status().mode == "guide"
                cell.hand.release()


def test_a_wrong_payload_is_noticed_in_guide_mode_although_control_stalls():
    with simulate(tool_mass=1.73) as cell:
        cell.sleep(0.3)
        height = cell.pose()[2]
        cell.guide()
        miss_states(cell, 0.05, 0.02, every=0.05)
        cell.sleep(2)
        assert "drifts in guide mode" in cell.status().fault and height - cell.pose()[2] < 0.06


def miss_states(cell, after, seconds, every=100.0):
    start = cell.now() + after
    cell.link.arm_host.driver.loses_state = lambda: (
        cell.now() > start and (cell.now() - start) % every < seconds
    )
