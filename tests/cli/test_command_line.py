"""Parsing, help and errors, with the commands called in this process."""

import dataclasses
import inspect
import io
import json
import os
import pty
from contextlib import nullcontext

import numpy as np
import pytest
from pick_and_place import CENTRE, PICK, PLACE, SIZE, demonstration
from skills import DOWN, ease, reach, teach

import hilctl
from hilctl.cli import main
from hilctl.cli.commands import COMMANDS
from hilctl.cli.learn import FitOptions
from hilctl.client import open_library
from hilctl.drivers.sim import simulate
from hilctl.errors import HilctlError


@pytest.fixture
def command(capsys, monkeypatch):
    monkeypatch.setattr("hilctl.cli.run.treat_signals_as_ctrl_c", lambda: None)

    def run(*arguments):
        with pytest.raises(SystemExit) as leaving:
            main([str(argument) for argument in arguments])
        return leaving.value.code or 0, *capsys.readouterr()

    return run


@pytest.fixture
def cell(monkeypatch):
    with simulate() as cell:
        monkeypatch.setattr("hilctl.cli.run.connect", lambda: nullcontext(cell))
        yield cell


@pytest.mark.parametrize("name", [name for group in COMMANDS.values() for name in group])
def test_every_command_has_help(command, name):
    code, out, _ = command(name, "--help")
    assert code == 0
    assert f"hilctl {name}" in out


def test_learn_offers_every_option_of_every_model():
    fits = [model.fit for model in (hilctl.PMDS, hilctl.DMP, hilctl.RhythmicDMP)]
    options = {name for fit in fits for name in list(inspect.signature(fit).parameters)[1:]}
    # These two are --relative-to and --tie.
    assert options - {"frames", "ties"} == {field.name for field in dataclasses.fields(FitOptions)}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["stpo"], "did you mean stop"),
        (["run"], "hilctl run --help"),
        (["run", "a", "--speed", "fast"], "--speed"),
        (["run", "a", "--goal", "1", "2"], "X Y Z"),
        (["run", "a", "--via", "1", "x", "2"], "'x'"),
        (["stop"], "hilctl up"),
        (["record"], "name the demonstration"),
        (["learn", "nothing"], "no demonstration named"),
        (["import", "absent\x1b[2J.csv", "--name", "a"], "absent\\x1b[2J.csv"),
        (["plot"], "no run has finished"),
        (["up", "--host", "127.0.0.1"], "the simulated arm has no address"),
    ],
)
def test_an_error_is_one_line(command, arguments, words):
    code, out, err = command(*arguments)
    assert code != 0
    assert (out, err.count("\n")) == ("", 1)
    assert words in err


def test_a_printed_error_reads_as_the_raised_one(command):
    with pytest.raises(HilctlError) as raised:
        hilctl.connect()
    assert command("status")[2] == f"error: {raised.value}\n"


def test_the_library_works_without_a_cell(command, tmp_path):
    hilctl.write_demo(file := tmp_path / "reach.csv", reach([0.4, 0, 0.3, *DOWN]))
    before = file.read_bytes()
    assert "imported reach@1" in command("import", file)[1]
    assert "a dmp model" in command("learn", "reach", "--model", "dmp", "--weights", 12, "--no-coupling")[1]
    assert [entry["model_kind"] for entry in json.loads(command("list", "--json")[1])] == [None, "dmp"]
    assert "learned from reach@1" in command("list")[1]
    assert "--force" in command("export", "reach", file)[2]
    assert file.read_bytes() == before
    assert command("export", "reach", tmp_path / "reach.tum")[0] == 0


def test_repeated_options_and_negative_numbers_reach_the_run(command, cell, monkeypatch):
    teach(cell, model="dmp")
    asked, ask = [], cell.ask
    monkeypatch.setattr(cell, "ask", lambda request, *rest: asked.append(request) or ask(request, *rest))
    line = "run reach --via 0.33 -1e-2 0.5 --obstacle 0.6 -0.3 0.2 0.05 --obstacle 0.6 0.3 0.2 0.05 0 -0.1 0"
    assert command(*line.split(), "--frame", 0, -0.02, 0)[0] == 0
    options = asked[-1].options
    assert (options["via"], options["frame"]) == ([[0.33, -0.01, 0.5]], [0, -0.02, 0])
    assert [each.velocity for each in options["obstacles"]] == [(0, 0, 0), (0, -0.1, 0)]
    assert command("adjust", "--speed", 0.5)[0] == 0
    cell.sleep(1.0)
    assert cell.status().speed == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("typed", "flags", "moves"),
    [(None, [], False), (None, ["--yes"], True), ("", [], False), ("y", [], True)],
)
def test_a_large_reconfiguration_needs_a_yes(command, cell, monkeypatch, typed, flags, moves):
    t = np.linspace(0, 1, 50)
    joints = np.tile(cell.arm().home, (len(t), 1))
    joints[:, 6] = -2.85 + 0.2 * ease(t, 1.0)  # over 200° from home
    cell.import_demo(hilctl.Trajectory(t, joints=joints), "wound")
    cell.learn("wound")
    keyboard, terminal = pty.openpty()
    monkeypatch.setattr("termios.tcflush", lambda *_: os.write(keyboard, f"{typed}\n".encode()))
    with open(terminal) as stdin, open(keyboard):  # noqa: PTH123
        monkeypatch.setattr("sys.stdin", io.StringIO() if typed is None else stdin)
        code, _, err = command("run", "wound", *flags)
    assert (code == 0, cell.status().mode == "run") == (moves, moves)
    assert ("Go ahead?" in err) == (typed is not None)
    assert ("--yes" in err) == (typed is None and not flags)


def test_home_succeeds_where_the_arm_is_home_already(command, cell):
    assert command("home")[0] == 0


def test_an_export_spares_a_file_that_is_named_with_a_tilde(command, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    hilctl.write_demo(tmp_path / "reach.csv", reach([0.4, 0, 0.3, *DOWN]))
    command("import", "~/reach.csv")
    (tmp_path / "mine.csv").write_text("mine")
    assert "--force" in command("export", "reach", "~/mine.csv")[2]
    assert (tmp_path / "mine.csv").read_text() == "mine"
    assert command("plot", "reach", "~/reach.svg")[0] == 0
    assert (tmp_path / "reach.svg").exists()


def test_up_shows_a_devices_words_as_text(command, monkeypatch):
    monkeypatch.setattr("hilctl.supervisor.cell.Supervisor.run", lambda self: self._say("arm: \x1b[2J ▀▄█"))
    assert command("up")[1] == "arm: \\x1b[2J ▀▄█\n"


def test_an_impossible_date_is_listed_as_damage(command, home):
    with open_library() as library:
        library.import_demo(reach([0.4, 0, 0.3, *DOWN]), "reach")
    (home / "library/demos/reach/1/entry.json").write_text('{"format": 1, "created": 1e300}')
    assert "damaged" in command("list")[1]


def test_a_missed_grasp_has_its_exit_code_and_can_be_resumed(command, cell):
    cell.scene.add("shelf", (0.2, 0.5, 0.05), (0.45, 0, -0.025))
    cell.import_demo(demonstration(cell.pose()[3:], cell.arm().gripper_width), "move")
    cell.learn("move")
    code, _, err = command("run", "move", "--wait")
    assert code == 5 and "closed on nothing" in err
    cell.gripper("open")
    cell.scene.add("box", SIZE, PICK + CENTRE, mass=0.2)
    assert command("resume", "--wait")[0] == 0
    assert cell.scene["box"].position == pytest.approx(PLACE + CENTRE, abs=0.003)
