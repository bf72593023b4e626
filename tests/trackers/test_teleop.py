import math

import numpy as np
import pytest
from tracker_rig import STEPS, TICK, SimulatedRig, Tool

from hilctl import Trajectory
from hilctl.control import clutch, hand_filter
from hilctl.messages.trackers import Body, Poses

HAND = {"hand": [0.3, 0.2, 1.0, 0.5, 0.5, 0.5, 0.5]}


@pytest.fixture
def rig(home):
    return SimulatedRig(home, bodies=HAND)


def grip(rig):
    rig.hand.release()
    rig.hand.press()
    assert rig.tool.teleop.engaged
    rig.tool.moved()


@pytest.mark.parametrize("up", ["y", "z"])
@pytest.mark.parametrize("rate", [60, 120])
def test_the_tool_copies_each_shift_and_turn_once_the_gesture_has_lined_it_up(home, up, rate):
    rig = SimulatedRig(home, bodies=HAND, up=up, rate=rate, frame=[1, 2, -1, 0, 0, 0.8, 0.6])
    rig.hand.release()
    rig.hand.press()
    assert "not lined up" in rig.tool.teleop.released_because
    rig.hand.release()
    rig.hand.align()
    grip(rig)
    for step in STEPS:
        rig.hand.move(step[:3], step[3:], seconds=0.3)
        rig.sleep(0.1)
        assert rig.tool.moved() == pytest.approx(step, abs=3e-4)


def test_scale_shortens_shifts_but_not_turns(home):
    rig = SimulatedRig(home, Tool(scale=0.25), bodies=HAND)
    grip(rig)
    rig.hand.move((0.2, 0, 0), (0, 0.5, 0), seconds=0.5)
    rig.sleep(0.1)
    assert rig.tool.moved() == pytest.approx([0.05, 0, 0, 0, 0.5, 0], abs=3e-4)


def test_a_tool_that_fell_behind_stops_with_the_hand(home):
    rig = SimulatedRig(home, Tool(speed=0.1), bodies=HAND)
    grip(rig)
    rig.hand.move((0.4, 0, 0), seconds=0.5)
    assert 0.03 < rig.tool.moved()[0] < 0.06
    rig.sleep(0.5)
    assert abs(rig.tool.moved()).max() < 0.001


def test_the_hand_moves_freely_with_the_clutch_out(rig):
    grip(rig)
    rig.hand.release()
    rig.hand.move((0.3, 0, 0), seconds=0.3)
    rig.hand.press()
    rig.sleep(0.2)
    assert rig.tool.teleop.engaged
    assert abs(rig.tool.moved()).max() < 1e-9


def test_a_grip_held_from_before_does_not_engage(rig):
    rig.hand.press()
    rig.tool = Tool()
    rig.hand.move((0.1, 0, 0), seconds=0.2)
    assert not rig.tool.teleop.engaged
    assert "held already" in rig.tool.teleop.released_because
    grip(rig)


def play_nan(hand):
    pose = hand.pose
    hand.play(Trajectory([0, 0.03, 0.06], [pose[:3], [np.nan] * 3, pose[:3]], [pose[3:]] * 3))


MISHAPS = {
    "not tracked": lambda hand: (hand.hide(), hand.show()),
    "hand is not tracked": play_nan,
    "jumped": lambda hand: hand.place(hand.pose + np.array([0.03, 0, 0, 0, 0, 0, 0])),
    "hand jumped": lambda hand: hand.move(turn=(0, 0, 0.5), seconds=0),
    "no pose": lambda hand: (hand.delay(0.2), hand.move(seconds=0.01), hand.delay(0)),
    "reconnected": lambda hand: (hand.unplug(), hand.plug_in()),
}


@pytest.mark.parametrize("reason", MISHAPS)
def test_a_mishap_releases_the_clutch_until_a_new_press(rig, reason):
    grip(rig)
    MISHAPS[reason](rig.hand)
    assert reason in rig.tool.teleop.released_because
    rig.hand.move((0.1, 0, 0), seconds=0.2)
    assert not rig.tool.teleop.engaged
    assert abs(rig.tool.moved()).max() < 1e-9
    grip(rig)


def test_a_recentre_with_the_grip_held_moves_nothing_and_needs_the_gesture_again(rig):
    grip(rig)
    rig.hand.recentre()
    rig.hand.release()
    rig.hand.press()
    assert not rig.tool.teleop.engaged
    assert abs(rig.tool.moved()).max() < 1e-9
    rig.hand.release()
    rig.hand.align()
    grip(rig)
    rig.hand.move((0, 0.1, 0), seconds=0.3)
    rig.sleep(0.1)
    assert rig.tool.moved() == pytest.approx([0, 0.1, 0, 0, 0, 0], abs=3e-4)


def test_poses_that_are_always_late_never_engage(home):
    rig = SimulatedRig(home, bodies=HAND, delay=0.15)
    rig.hand.release()
    rig.hand.press()
    rig.sleep(0.3)
    assert not rig.tool.teleop.engaged
    assert "ms late" in rig.tool.teleop.released_because


def test_a_grip_that_only_seemed_open_while_tracking_was_lost_is_no_press(rig):
    grip(rig)
    rig.hand.hide()
    rig.hand.release()
    rig.hand.press()
    rig.hand.show()
    assert not rig.tool.teleop.engaged


def test_taking_the_clutch_leaves_the_gripper_alone_until_the_trigger_is_squeezed(rig):
    grip(rig)
    rig.hand.press("trigger", clutch.PRESSED)  # the gripper would take this for open
    assert rig.tool.teleop.trigger is None
    rig.hand.press("trigger")
    assert rig.tool.teleop.trigger == 1
    rig.hand.release("trigger")
    assert rig.tool.teleop.trigger == 0
    rig.hand.release()
    assert rig.tool.teleop.trigger is None


def frame(tracker, stamp, x=0.0, **grips):
    bodies = {name: Body((x, 0, 0), (0, 0, 0, 1), True, {"grip": value}) for name, value in grips.items()}
    return Poses(tracker, 0, stamp, bodies, aligned=True)


@pytest.mark.parametrize(
    ("body", "engaged"),
    [(None, True), ("left", True), ("vr/left", True), ("right", False), ("b/left", False)],
)
def test_only_the_named_body_steers(body, engaged):
    tool = Tool(body=body)
    tool.tick(0.0, [frame("vr", 0.0, left=0, right=0)])
    tool.tick(0.01, [frame("vr", 0.01, left=1, right=0)])
    assert tool.teleop.engaged == engaged


def test_a_second_hand_does_not_inherit_the_clutch():
    tool = Tool()
    for i, (left, right) in enumerate([(0, 0), (1, 0), (1, 1), (0, 1), (0, 1)]):
        tool.tick(i / 100, [frame("vr", i / 100, left=left), frame("other", i / 100, right=right)])
        assert tool.teleop.engaged == bool(left)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
@pytest.mark.parametrize("field", ["x", "stamp", "left"])
def test_numbers_that_are_not_finite_never_reach_the_twist(field, bad):
    tool = Tool()
    for i, left in enumerate([0, 1, 1, 1]):
        values = {"stamp": i / 100, "left": left} | ({field: bad} if i == 2 else {})
        tool.tick(i / 100, [frame("vr", **values)])
    assert not tool.teleop.engaged
    assert not tool.moved().any()


def follow(rig, x, seconds):
    """The tool's x in each tick, while the hand's is `x(t)`."""
    t = np.arange(0, seconds, TICK)
    rig.hand.place((x(0), 0, 0))
    grip(rig)
    rig.hand.play(Trajectory(t, np.outer(x(t), [1, 0, 0])), wait=False)
    return t, np.array([rig.sleep(TICK) or rig.tool.pose[0] for _ in t])


def test_the_lag_leaves_room_for_the_tick_and_tremor_is_damped(rig):
    def wave(t):
        return 0.03 * (1 - np.cos(2 * np.pi * t))

    t, tool = follow(rig, wave, 2)
    lags = np.arange(0, 0.1, TICK)
    assert lags[np.argmin([np.std(wave(t + TICK - lag) - tool) for lag in lags])] <= 0.012
    _, tool = follow(rig, lambda t: 0.0005 * np.sin(2 * np.pi * 8 * t), 1.5)
    assert np.ptp(tool[500:]) < 0.00015


def test_nothing_compiles_after_the_warm_up(rig):
    clutch.warm_up()
    grip(rig)
    rig.hand.move((0.01, 0, 0), seconds=0.05)
    kernels = (hand_filter.first_pose, hand_filter.next_pose, hand_filter.filtered_twist)
    assert [len(kernel.signatures) for kernel in kernels] == [1, 1, 1]
