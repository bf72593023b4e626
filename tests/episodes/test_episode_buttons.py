"""Marking, redoing and resetting with a tracked body's buttons, in simulated time."""

import pytest
from skills import DOWN, distance, tracked_cell

from hilctl.drivers.sim import simulate
from hilctl.drivers.trackers.display import hindrance, view_of
from hilctl.drivers.trackers.puppet import Puppet
from hilctl.errors import InputError, NotFoundError, RefusedError
from hilctl.messages.moves import MoveTo


@pytest.fixture
def cell():
    with simulate(tracked_cell(bodies={"wand": [0.45, 0.0, 0.3, *DOWN]})) as cell:
        cell.save_pose("start")
        yield cell


@pytest.fixture
def wand(cell):
    wand = Puppet(cell.link, "mocap", "wand")
    for button in "grip", "record", "good", "redo", "reset":
        wand.release(button)
    return wand


def waiting(cell, reset="start", name="serve"):
    take = cell.record(name, source="mocap", follow=True, on_button=True, reset=reset, wait=False, lease=5)
    cell.sleep(0.1)
    return take


def steer(wand, by=(0, 0.05, 0)):
    wand.press("grip")
    wand.move(by, seconds=0.5)
    wand.release("grip")


def test_takes_are_marked_and_redone_during_and_after(cell, wand):
    for ending in "good", "redo", "record":
        take = waiting(cell)
        wand.click("record")
        wand.click(ending)
        assert take.wait().ref
    assert [(e.ref, e.success) for e in cell.list() if e.kind == "demo"] == [
        ("serve@1", True),
        ("serve@3", None),
    ]
    take = waiting(cell)
    wand.click("redo")
    wand.click("redo")  # it does not work its way back through the library
    assert [e.ref for e in cell.list(removed=True)] == ["serve@2", "serve@3"]
    assert view_of(cell.status(), take.refresh(), True).last.startswith("serve@3 is in the bin")
    wand.click("good")
    assert take.refresh().last.startswith("serve@3 is good, but the arm never followed")
    assert [e.success for e in cell.list() if e.kind == "demo"] == [True, True]
    take.discard()
    waiting(cell, name="other")
    wand.click("redo")
    assert [e.ref for e in cell.list(removed=True)] == ["serve@2"]


def test_the_arm_is_reset_only_between_takes_and_with_the_grip_open(cell, wand):
    start, take = cell.pose(), waiting(cell)
    steer(wand)
    wand.press("grip")
    wand.click("reset")
    assert take.attend().resetting is None and distance(cell.pose(), start) > 0.04
    wand.release("grip")
    wand.click("reset")
    assert view_of(cell.status(), take.refresh(), True).state == "Resetting"
    assert take.attend().stage == "waiting" and distance(cell.pose(), start) < 0.002
    wand.click("record")
    steer(wand)
    wand.click("reset")
    take.attend()
    wand.click("good")
    assert take.wait().state.notes == [] and distance(cell.demo("serve").position[-1], start) > 0.04


@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.parametrize("how", ["button", "stop"])
def test_a_stop_cancels_a_reset_for_good(cell, wand, when, how, monkeypatch):
    start, take = cell.pose(), waiting(cell)
    steer(wand, (0, 0.1, 0))
    wand.click("reset")
    stop = cell.stop if how == "stop" else lambda: wand.click("record")
    if when == "before":
        stop()
    else:
        monkeypatch.setattr(take, "_renew", lambda s: s.position[1] < 0.09 and s.mode == "run" and stop())
    with pytest.raises(RefusedError, match="stopped"):
        take.wait()
    cell.sleep(1)
    assert cell.status().mode == "hold" and distance(cell.pose(), start) > 0.05
    assert not take.refresh().under_way


def test_a_reset_that_cannot_be_done_is_told_and_the_session_goes_on(cell, wand):
    with pytest.raises(NotFoundError, match="strat"):
        waiting(cell, "strat")
    with pytest.raises(InputError, match="--reset needs"):
        cell.record("serve", reset="start")
    cell.save_sequence("far", MoveTo([3.0, 0, 0.3]))
    take = waiting(cell, "far")
    wand.click("reset")
    assert take.attend().last.startswith("No reset: ") and cell.status().mode == "teleop"


def test_the_arm_keeps_up_within_its_limits_and_tells_the_hand_beyond_them(cell, wand):
    cell.teleop()
    wand.release("grip")
    wand.press("grip")

    def hindrances(by, seconds):
        start = cell.pose()
        wand.move(by, seconds=seconds, wait=False)
        return {hindrance(status) for status in cell.states(seconds + 0.4)}, distance(cell.pose(), start)

    told, moved = hindrances((0, 0.1, 0), 1.2)
    assert told == {None} and moved == pytest.approx(0.1, abs=0.002)
    told, moved = hindrances((0, -0.4, 0), 0.5)
    assert "At a limit: tool speed" in told and moved < 0.39
    cell.hand.hold(wait=False)
    assert "Something pushes on the arm" in hindrances((0, 0.15, 0), 1.5)[0]
