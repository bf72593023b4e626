import sys
import time

import pytest

from hilctl.cli import main
from hilctl.runtime import realtime
from hilctl.setup import doctor

SIM = '[arm]\ndriver = "sim"\nmodel = "fr3"\n'
WAND = "options.bodies.wand = [0.4, 0, 0.3, 0, 0, 0, 1]\n"


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(doctor, "_TIMING_SECONDS", 0.05)

    def run(text, *arguments, watchdog=5):
        (path := tmp_path / "cell.toml").write_text(f"watchdog = {watchdog}\n{text}")
        with pytest.raises(SystemExit) as exit:
            main(["doctor", str(path), *arguments])
        return exit.value.code, "".join(capsys.readouterr())

    return run


def test_a_sound_cell_passes_and_its_trackers_are_checked(run):
    status, text = run(f'{SIM}[trackers.mocap]\ndriver = "sim-tracker"\n{WAND}')
    assert status == 0
    for line in ("the simulated fr3 loads", "1000 Hz loop", "mocap sees wand", "mocap is calibrated"):
        assert line in text


def test_a_tracker_without_a_calibration_is_a_warning_with_its_fix(run):
    tracker = '[trackers.mocap]\ndriver = "sim-tracker"\noptions.frame = [1, 0, 0, 0, 0, 0, 1]\n'
    status, text = run(SIM + tracker + WAND)
    assert status == 0
    assert "not calibrated" in text
    assert "fix: Run `hilctl calibrate`" in text


def test_a_trackers_missing_extra_is_a_problem(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "qtm_rt", None)
    status, text = run(f'{SIM}[trackers.mocap]\ndriver = "qualisys"\nhost = "127.0.0.1"\n')
    assert status == 1
    assert "[qualisys]" in text


@pytest.mark.parametrize(
    ("text", "arguments", "complaint"),
    [
        (SIM.replace("fr3", "fr4"), [], "arm.model is 'fr4'"),
        (SIM.replace("sim", "kuka"), [], "no driver 'kuka'"),
        (SIM + "speed = 1\n", [], "unknown key"),
        (SIM, ["--host", "127.0.0.1"], "was not checked"),
    ],
)
def test_a_wrong_cell_fails_and_says_why(run, text, arguments, complaint):
    status, output = run(text, *arguments)
    assert status == 1
    assert complaint in output


def test_a_machine_that_stalls_past_the_watchdog_is_a_problem(run, monkeypatch):
    monkeypatch.setenv("HILCTL_REALTIME", "0")
    monkeypatch.setattr(
        realtime.Pacer, "wait", lambda self, wait=realtime.Pacer.wait: (wait(self), time.sleep(0.02))
    )
    status, text = run(SIM, watchdog=0.015)
    assert status == 1
    assert "would trip the 15 ms watchdog" in text
    assert "Grant real-time priority" not in text  # the finding on priority says so, if it is lacking
    assert "cannot lock their memory" in text
    assert "Unset HILCTL_REALTIME" in text
