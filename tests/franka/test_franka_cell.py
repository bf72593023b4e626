"""A whole cell, from `hilctl up`, on franka-sim."""

import os
import re
import signal
from contextlib import contextmanager
from importlib.resources import files

import numpy as np
import pytest
from cells import running_cell, until
from franka_rig import ARM, CARTESIAN_REFLEX, WATCHDOG
from tasks import through

from hilctl import DMP, PMDS, Trajectory
from hilctl.cli import main
from hilctl.client import Cell
from hilctl.errors import FaultError

pytestmark = pytest.mark.franka


@pytest.fixture(scope="module")
def up(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cell")
    shipped = files("hilctl.configs").joinpath("franka.toml").read_text()
    (path := folder / "franka.toml").write_text(shipped.replace("watchdog = 0.015", f"watchdog = {WATCHDOG}"))
    server.start_at(ARM.home)
    env = {"HILCTL_REALTIME": "1"}
    with running_cell(folder / "home", path, "--host", server.host, env=env, kernels=True) as up:
        yield up


@pytest.fixture
def cell(up):
    (cell := Cell(up.bus)).recover()  # or one test's fault would fail all that follow
    return cell


def line(cell, offset, seconds):
    pose, share = cell.pose(), np.linspace(0, 1, 50)
    position = pose[:3] + np.outer(share**2 * (3 - 2 * share), offset)
    return DMP.fit(Trajectory(seconds * share, position, np.tile(pose[3:], (50, 1))))


def stands_still(robot, before):
    robot.wait(0.15)
    after = robot.look()
    assert after.controlled
    assert after.q == pytest.approx(before.q, abs=3e-3)
    assert after.fastest < 0.05


def test_a_motion_is_taught_run_held_swapped_and_ends_in_a_grasp_with_no_limit_tripped(up, cell, server):
    start, offset = np.array(cell.pose()[:3]), np.array([0.06, 0.1, -0.04])
    before = server.look()
    take = cell.record("reach", countdown=0)
    stands_still(server, before)
    server.lead(offset.tolist(), 1.0)
    server.wait(1.2)
    server.release()
    take.finish()
    until(lambda: cell.status().mode == "hold")
    stands_still(server, server.look())
    end = server.look().position
    assert end == pytest.approx(start + offset, abs=0.01)
    cell.learn("reach")

    run = cell.run("reach")
    until(lambda: (status := cell.status()).stage == "motion" and status.phase > 0.3)
    server.lead([0, 0, 0], 0.1)
    server.wait(0.3)
    phase = cell.status().phase
    server.wait(0.3)
    held = cell.status()
    assert held.phase - phase < 0.1
    assert held.yielding > 0.5
    server.release()
    assert run.wait() == "finished"
    assert server.look().position == pytest.approx(end, abs=0.006)

    first = cell.run(line(cell, [0, -0.2, 0], 4.0))
    until(lambda: cell.status().phase > 0.3)
    second = cell.run(line(cell, [0, -0.04, 0.04], 0.8))
    assert (second.wait(), first.wait()) == ("finished", "replaced")
    status = cell.gripper("close")
    assert (status.gripper, status.grasping) == (pytest.approx(0.04), True)
    assert not cell.gripper("open").grasping
    assert server.look().trips == []
    assert up.late_kernels() == []


def test_doctor_leaves_the_running_cell_alone_and_payload_weighs_its_load(
    up, cell, server, monkeypatch, capsys
):
    def hilctl(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(list(arguments))
        return exit.value.code or 0, capsys.readouterr().out

    monkeypatch.setattr("hilctl.setup.doctor._TIMING_SECONDS", 0.02)
    monkeypatch.setattr("hilctl.cli.payload.treat_signals_as_ctrl_c", lambda: None)
    moves = server.look().moves
    status, text = hilctl("doctor", "franka", "--host", server.host)  # from another home
    assert (status, "another cell is driving" in text) == (1, True)
    monkeypatch.setenv("HILCTL_HOME", str(up.home))
    status, text = hilctl("doctor")
    assert (status, "the arm answers, in hold mode" in text) == (0, True)
    assert (server.look().moves, cell.status().fault) == (moves, None)
    server.wait(0.6)  # a cell that has just come to rest is still finding its sensor's bias
    server.hang(0.8)
    assert "1.53 kg (+0.80 kg)" in hilctl("payload")[1]
    assert server.look().load[0] == pytest.approx(0.8, abs=0.01)
    assert server.look().trips == []
    assert up.late_kernels() == []


@contextmanager
def reflex(up, server):
    yield server.reflex(CARTESIAN_REFLEX)


@contextmanager
def cut(up, server):
    yield server.cut()


def frozen(up, server):
    return server.frozen()


@contextmanager
def crash(up, server):
    yield os.kill(up.pid("arm"), signal.SIGSEGV)


@pytest.mark.parametrize(
    ("mishap", "cause", "way"),
    [
        (reflex, "hit something", 1),
        (cut, "was cut", -1),
        (frozen, "is frozen", 1),
        (crash, "arm's driver|SIGSEGV", -1),
    ],
)
def test_a_mishap_in_mid_run_names_its_cause_keeps_the_take_and_recovers_in_place(
    up, cell, server, mishap, cause, way
):
    name = mishap.__name__
    take = cell.record(name, countdown=0, guide=False)
    run = cell.run(line(cell, [0, 0.1 * way, 0], 1.5))
    until(lambda: cell.status().phase > 0.3)
    with mishap(up, server), pytest.raises(FaultError, match=cause):
        run.wait()
    assert re.search(cause, cell.status().fault)
    if mishap is crash:
        assert "SIGSEGV" in until(lambda: cell.processes()["arm"].problem)
    with pytest.raises(FaultError, match="are kept"):
        take.wait()
    assert cell.demo(name).duration > 0.25
    cell.recover()
    before = server.look()
    assert cell.status().mode == "hold"
    stands_still(server, before)
    assert cell.status().q == pytest.approx(before.q, abs=3e-3)


def test_a_wipe_finds_its_surface_and_keeps_its_force(cell, server):
    start = cell.pose()
    take = through(start, [[0, 0, 0], [0, 0, -0.04], [0, 0.08, -0.04], [0, 0.08, 0]], [0, 1, 3, 4])
    server.surface(start[2] - 0.03)
    try:
        seen = []
        run = cell.run(PMDS.fit(take).with_skill(press=10))
        outcome = run.wait(90, lambda status: seen.append((status.phase, server.look().force[2])))
    finally:
        server.surface(None)
    pressed = np.array([force for phase, force in seen if 1.2 < phase < 2.8])
    assert outcome == "finished" and pressed.min() > 0
    assert pressed.std() < 1.5 and pressed.mean() == pytest.approx(10, abs=2)
