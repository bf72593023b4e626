"""A whole cell of real processes on the emulated UR, as a user would work with it."""

import math
import os
import signal
import time
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from cells import running_cell, until
from tasks import through

import hilctl
from hilctl.client.scene import Scene
from hilctl.errors import FaultError

pytestmark = pytest.mark.ur
pytest.importorskip("rtde_control")


@pytest.fixture(scope="module")
def lab(tmp_path_factory, shared_emulator):
    (emulator := shared_emulator).clear_up()
    folder = tmp_path_factory.mktemp("lab")
    shipped = files("hilctl.configs").joinpath("ur.toml").read_text()
    (file := folder / "ur.toml").write_text(
        shipped.replace("watchdog = 0.016", "watchdog = 2").replace('"none"', '"2f-85"')
    )
    with (
        running_cell(folder / "home", file, "--host", emulator.host, kernels=True) as processes,
        hilctl.connect(processes.home) as cell,
    ):
        t = np.linspace(0, 1.2, 50)
        turn = np.pi * (1 - np.cos(np.pi * t / t[-1]))
        loop = cell.status().position + 0.03 * np.column_stack([np.sin(turn), 1 - np.cos(turn), 0 * t])
        with cell.record("loop", countdown=0):
            emulator.hand.guide(hilctl.Trajectory(t, loop))
        cell.learn("loop")
        yield emulator, processes, cell


def under_way(cell, name="loop", **how):
    run = cell.run(name, **how)
    until(lambda: (status := cell.status()).stage == "motion" and status.phase > 0.45)
    return run


def test_a_guided_motion_is_replayed(lab):
    _, _, cell = lab
    shown, seen = cell.demo("loop").position, []
    assert np.ptp(shown[:, 1]) > 0.04
    assert cell.run("loop").wait(60, lambda status: seen.append(status.position)) == "finished"
    assert max(np.linalg.norm(shown - position, axis=1).min() for position in seen) < 0.005
    assert np.ptp(seen, axis=0)[1] > 0.04


def test_a_wipe_finds_its_surface_and_keeps_its_force(lab):
    emulator, _, cell = lab
    scene, start, seen = Scene(emulator.bus), cell.pose(), []
    take = through(start, [[0, 0, 0], [0, 0, -0.04], [0, 0.03, -0.04], [0, 0.03, 0]], [0, 1, 3, 4])
    board = scene.add("board", (0.2, 0.3, 0.02), np.add(start[:3], [0, 0, -0.04]))
    try:
        run = cell.run(hilctl.PMDS.fit(take).with_skill(press=10))
        outcome = run.wait(90, lambda status: seen.append((status.phase, board.force)))
    finally:
        scene.remove("board")
    pressed = np.array([force for phase, force in seen if 1.2 < phase < 2.8])
    assert outcome == "finished"
    # The emulator keeps real time, so each stall of a busy machine jolts the tool.
    assert np.percentile(pressed, [20, 50, 80]) == pytest.approx([10] * 3, abs=2.5)


def test_it_heeds_the_slider_waits_for_a_hand_and_takes_a_new_model(lab):
    emulator, _, cell = lab
    cell.learn("loop", model="dmp", name="other")
    emulator.emulate("slider 50")
    first = under_way(cell)
    before, _, after = cell.status(), cell.sleep(0.2), cell.status()
    assert (after.phase - before.phase) / (after.ticks - before.ticks) * 500 < 0.6
    emulator.hand.hold()
    until(lambda: cell.status().yielding > 0.5)
    held = cell.status()
    cell.sleep(0.5)
    assert cell.status().phase < held.phase + 0.1 and emulator.hand.force < 35
    emulator.hand.release()
    emulator.emulate("reset")
    second = cell.run("other")
    assert (first.wait(60), second.wait(60)) == ("replaced", "finished")


def test_it_grasps_and_lets_go(lab):
    _, _, cell = lab
    status = cell.gripper("close")
    assert status.grasping and status.gripper == pytest.approx(0.06, abs=0.001)
    assert not cell.gripper("open").grasping


@pytest.mark.parametrize("ppm", [50_000, -50_000])
def test_the_robot_gets_one_target_in_each_cycle_of_its_own_clock(lab, ppm):
    """So far off, a loop on the computer's clock slips in every 20th cycle. A stall only ends one streak."""
    emulator, _, _ = lab
    emulator.emulate(f"clock {ppm}")
    try:
        until(lambda: time.sleep(0.25) or emulator.report()["longest_streak"] >= 45, 120)
    finally:
        emulator.emulate("clock 200")


def test_none_of_that_compiled_or_loaded_a_kernel(lab):
    _, processes, _ = lab
    assert processes.late_kernels() == []


def cut(emulator, processes):
    emulator.emulate("cut")


def crashed(emulator, processes):
    arm = processes.pid("arm")
    (worker,) = Path(f"/proc/{arm}/task/{arm}/children").read_text().split()
    os.kill(int(worker), signal.SIGSEGV)


@pytest.mark.parametrize(("mishap", "words"), [(cut, "link"), (crashed, r"crashed \(SIGSEGV\)")])
def test_a_mishap_in_mid_run_is_named_keeps_the_recording_and_recovery_holds(lab, mishap, words):
    emulator, processes, cell = lab
    cell.record(mishap.__name__, countdown=0, guide=False)
    run = under_way(cell)
    mishap(emulator, processes)
    with pytest.raises(FaultError, match=words):
        run.wait(60)
    cell.recover()
    recovered = cell.status()
    cell.sleep(0.2)
    assert cell.status().mode == "hold" and math.dist(cell.status().position, recovered.position) < 0.001
    np.testing.assert_allclose(recovered.q, emulator.report()["q"], atol=1e-3)
    assert np.ptp(cell.demo(mishap.__name__).position, axis=0).max() > 0.003


def test_an_arm_whose_driver_is_killed_while_it_presses_feels_no_force_once_it_is_free(lab):
    emulator, processes, cell = lab
    emulator.emulate("protective stop")
    until(lambda: cell.status().fault)
    emulator.hand.press([0, 0, 30])
    until(lambda: cell.status().wrench[2] > 25)
    cell.sleep(0.2)
    os.kill(processes.pid("arm"), signal.SIGKILL)
    until(lambda: cell.processes()["arm"].problem)
    cell.recover()
    until(lambda: cell.status().wrench[2] > 25)
    emulator.hand.release()
    until(lambda: math.hypot(*cell.status().wrench[:3]) < 3 and max(map(abs, cell.status().dq)) < 0.005)
    freed = cell.status()
    cell.sleep(0.3)
    assert freed.fault is None and math.dist(cell.status().position, freed.position) < 0.001
