"""The `hilctl` command as a process, against one real simulated cell."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from cells import HILCTL, running_cell, until
from skills import circles, distance, teach

import hilctl
from hilctl.messages.teach import GetTake

LAX = 'watchdog = 5.0\n[arm]\ndriver = "sim"\nmodel = "fr3"\n[limits]\ntable = -0.05\ntool_speed = 1.0\n'


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    home = tmp_path_factory.mktemp("commands")
    (home / "cell.toml").write_text(LAX)
    with running_cell(home, home / "cell.toml") as cell:
        yield cell


@pytest.fixture
def cell(up):
    with hilctl.connect(up.home) as cell:
        cell.recover()
        yield cell
        cell.stop()


@contextmanager
def started(up, *arguments, terminal=False):
    """A command that is left running. With `terminal`, `.type` presses keys on one."""
    keyboard, tty = pty.openpty()
    process = subprocess.Popen(
        [*HILCTL, *map(str, arguments)],
        env=up.env,
        stdin=tty if terminal else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    process.type = lambda keys: os.write(keyboard, keys.encode())
    with process:
        try:
            yield process
        finally:
            process.kill()
            os.close(keyboard)
            os.close(tty)


def recorded(cell, name, seconds=0.2):
    return (take := cell.ask(GetTake())).name == name and take.under_way and take.seconds > seconds


def test_import_learn_and_run(up, cell, data):
    up.hilctl("import", data / "demos" / "iiwa_pour.csv", "--name", "pour", "--here")
    assert "mm RMS" in up.hilctl("learn", "pour", "--model", "dmp", "--end", "1.5").stdout
    goal = np.add(cell.pose()[:3], [0.02, -0.06, -0.03]).round(3)
    assert goal[1] < 0
    assert "can make" in up.hilctl("run", "pour", "--dry-run").stdout
    assert cell.status().model is None
    assert "pour@1 finished" in up.hilctl("run", "pour", "--goal", *goal, "--wait").stdout
    status = json.loads(up.hilctl("status", "--json").stdout)
    assert (status["mode"], status["model"], status["fault"]) == ("hold", "pour@1", None)
    assert status["processes"]["control"] == up.pid("control")
    assert distance(status["position"], goal) < 0.003


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (None, 3)])
def test_a_signal_or_a_stop_ends_a_run_that_is_waited_for(up, cell, number, code):
    teach(cell, "slow", by=(0, 0.05, 0), seconds=60.0)
    with started(up, "run", "slow", "--wait") as command:
        until(lambda: cell.status().mode == "run")
        command.send_signal(number) if number else up.hilctl("stop")
        assert command.wait(30) == code
    assert cell.status().mode == "hold"


def test_keys_work_the_gripper_and_finish_or_discard(up, cell):
    with started(up, "record", "keyed", "--countdown", 0, terminal=True) as command:
        until(lambda: recorded(cell, "keyed"))
        command.type("\x1b[D")  # an arrow key is no D
        until(lambda: recorded(cell, "keyed", cell.ask(GetTake()).seconds) and recorded(cell, "keyed", 0.5))
        command.type(" ")
        until(lambda: cell.status().gripper < 0.06)
        command.type("\n")
        assert "kept keyed@1" in command.communicate(timeout=30)[0]
    assert cell.status().mode == "hold"
    assert np.ptp(cell.demo("keyed").gripper) > 0.01

    with started(up, "record", "keyed", "--countdown", 0, terminal=True) as command:
        until(lambda: recorded(cell, "keyed"))
        command.type("d")
        assert "discarded" in command.communicate(timeout=30)[0]
    assert [entry.ref for entry in cell.list() if entry.name == "keyed"] == ["keyed@1"]


@pytest.mark.slow
def test_a_rhythm_is_corrected_and_edited(up, cell):
    cell.import_demo(circles(cell.pose(), 3, 3.0, 0.04), "stir")
    cell.learn("stir", model="rhythmic")
    with started(up, "correct", "stir", terminal=True) as command:
        while (status := cell.status()).stage != "motion" or status.phase < 0.5:
            assert command.poll() is None
            cell.sleep(0.02)
        cell.hand.push([0, 0, 0.03])
        while cell.status().model == "stir@1":
            assert command.poll() is None and cell.status().phase < 12
            cell.sleep(0.02)
        command.type("\n")
        said = command.communicate(timeout=60)[0]
    assert command.returncode == 0 and "saved stir@2" in said and "moved by up to" in said
    with started(up, "edit", "stir", "--speed", 2) as command:
        assert "saved stir@3" in command.communicate(timeout=60)[0]


def test_a_take_loses_nothing_while_teach_learns_and_ctrl_c_keeps_it(up, cell, data):
    cell.import_demo(data / "demos" / "posonly_gdmp.csv", "long", at=cell.pose())
    with started(up, "record", "busy", "--countdown", 0) as command:
        until(lambda: recorded(cell, "busy"))
        for model in ("pmds", "dmp"):
            cell.learn("long", model=model)
            cell.preview("long")
        command.send_signal(signal.SIGINT)
        assert "kept busy@1" in command.communicate(timeout=30)[0]
        assert command.returncode == 0
    assert cell.ask(GetTake()).notes == []
    assert cell.status().mode == "hold"


def test_without_teach_a_take_is_kept_and_the_arm_is_stopped(up, cell):
    with started(up, "record", "orphan", "--countdown", 0) as command:
        until(lambda: recorded(cell, "orphan", 0.5))
        os.kill(up.pid("teach"), signal.SIGKILL)
        assert "is kept" in command.communicate(timeout=30)[0]
    assert cell.status().mode == "hold"
    assert "stopped" in up.hilctl("stop").stdout
    until(lambda: "teach is dead" in up.hilctl("status").stdout)
    assert "teach" in up.hilctl("recover").stdout
    assert cell.demo("orphan").duration > 0.3


def test_with_control_frozen_stop_and_status_still_answer(up, cell):
    os.kill(up.pid("control"), signal.SIGSTOP)
    assert "the driver braked" in up.hilctl("stop").stdout
    status = cell.status()
    assert (status.mode, len(status.q)) == ("fault", 7)
    assert "control" in status.fault
    until(lambda: cell.processes()["control"].state == "frozen")
    assert cell.recover() == ["control"]
    assert cell.status().mode == "hold"


@pytest.mark.parametrize("arguments", [["stop"], ["status"], ["status", "--json"]])
def test_stop_and_status_load_nothing_heavy(up, cell, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "hilctl", *arguments]
    imports = subprocess.run(command, env=up.env, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "zmq" in loaded
    assert not loaded & {"numpy", "numba", "scipy", "rich", "cyclopts"}


def test_import_places_a_motion_where_it_is_told(up, cell, tmp_path):
    (file := tmp_path / "far.csv").write_text("t,x,y,z\n0,1.0,1.0,1.0\n1,1.1,1.0,1.0\n")
    up.hilctl("import", file, "--at", 0.4, -0.1, 0.3)
    np.testing.assert_allclose(cell.demo("far").position, [[0.4, -0.1, 0.3], [0.5, -0.1, 0.3]])
