import subprocess

import pytest
from cells import HILCTL

from hilctl.cellfile import load_cell
from hilctl.cli import demo, scenario
from hilctl.drivers.sim import simulate
from hilctl.errors import HilctlError

pytestmark = pytest.mark.slow


def test_the_demo_succeeds_and_leaves_only_its_plot(tmp_path):
    done = subprocess.run([*HILCTL, "demo"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "back within 3 mm" in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["hilctl-demo.png"]
    assert (tmp_path / "hilctl-demo.png").read_bytes().startswith(b"\x89PNG")


def test_the_demo_fails_on_an_arm_that_cannot_keep_up(monkeypatch, capsys):
    slow = load_cell("sim")
    slow.limits.tool_speed = 0.2
    monkeypatch.setattr(demo, "simulated_cell", lambda home: simulate(slow))
    monkeypatch.setattr(demo, "treat_signals_as_ctrl_c", lambda: None)
    monkeypatch.setattr(
        scenario.Scenario, "scenes", lambda self: {"teach": self.teach, "replay": self.replay}
    )
    with pytest.raises(HilctlError, match="went wrong: its duration"):
        demo.demo()
    assert "WRONG" in capsys.readouterr().out
