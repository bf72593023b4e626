import math
from itertools import count

import msgspec
import numpy as np
import pytest
from motions_on_arm import begin, cell_with, figure_of_eight, through, watch

import hilctl
from hilctl.drivers.sim import simulate
from hilctl.files.recording import summarize


@pytest.fixture
def running():
    with cell_with() as cell:
        states = cell.link.subscribe("state")
        begin(cell, hilctl.PMDS.fit(figure_of_eight(seconds=4)), 1.0)
        yield cell, cell.link.controller, states.take()


def test_a_repeated_or_overtaken_state_gets_no_answer(running):
    cell, controller, states = running
    assert controller.tick(cell.link.now(), states[-1]) is None
    assert controller.tick(cell.link.now(), states[-5]) is None
    assert controller.status().mode == "run"


@pytest.mark.parametrize("garbage", [{"q": [math.nan] * 7}, {"dq": [0.0]}, {"wrench": (math.inf,) * 6}])
def test_an_unsound_state_is_a_fault_and_the_arm_brakes(running, garbage):
    cell, controller, states = running
    controller.tick(cell.link.now(), msgspec.structs.replace(states[-1], seq=states[-1].seq + 1, **garbage))
    cell.sleep(0.5)
    assert "driver sent a state" in cell.status().fault
    assert max(map(abs, cell.status().dq)) < 0.02


def test_a_silent_arm_is_a_fault_but_is_not_blamed_for_controls_own_stall(running):
    cell, controller, _ = running
    controller.tick(cell.link.now() + 5, None)
    assert controller.status().fault is None
    for deadline in np.arange(5, 5.6, 0.002):
        controller.tick(cell.link.now() + deadline, None)
    assert "no state for 501 ms" in controller.status().fault


def test_nan_in_a_running_model_never_reaches_the_arm():
    with cell_with() as cell:
        model, setpoints = hilctl.PMDS.fit(figure_of_eight(seconds=4)), cell.link.subscribe("setpoint")
        run = begin(cell, model, 1.0)
        cell.link.controller.source.motion.run.table[:] = math.nan
        with pytest.raises(hilctl.FaultError, match="not a number"):
            run.wait()
        cell.sleep(0.3)
        assert np.isfinite([[*each.q, *each.dq, *each.tau] for each in setpoints.take()]).all()
        cell.recover()
        assert cell.run(hilctl.PMDS.fit(figure_of_eight(seconds=2))).wait(timeout=10) == "finished"


def test_the_flight_recorder_keeps_the_seconds_around_a_fault(running):
    cell, controller, _ = running
    where = cell.pose()[:3]
    controller.fault("a test's fault")
    cell.sleep(2.5)
    (folder,) = (cell.link.home / "faults").iterdir()
    measured, commanded = (hilctl.read_demo(folder / f"{name}.mcap") for name in ("measured", "commanded"))
    assert summarize(folder / "measured.mcap").metadata["fault"] == "a test's fault"
    assert measured.duration > 2
    assert measured["reference_pose"][-1020, :3] == pytest.approx(where, abs=0.005)
    assert measured.position[-1020] == pytest.approx(where, abs=0.005)
    assert measured.joints[-1] == pytest.approx(commanded.joints[-1], abs=0.01)


@pytest.mark.parametrize(("lost", "of"), [(100, 10_000), (40, 100)])
def test_a_stall_of_control_at_speed_is_not_taken_for_a_hand(lost, of):
    with simulate("sim") as cell:
        run = begin(cell, hilctl.PMDS.fit(through([[0.4, -0.2, 0.4], [0.4, 0.2, 0.4]], [0, 1.2])), 0.5)
        ticks = count(1)
        cell.link.arm_host.driver.loses_state = lambda: next(ticks) % of < lost
        assert not any(status.yielding for status in watch(cell, seconds=10))
        assert run.outcome() == "finished"
