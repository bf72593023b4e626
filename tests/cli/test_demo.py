"""tests/test_package.py runs the whole demo, from the wheel."""

import pytest

from hilctl.cli import demo, scenario
from hilctl.drivers.sim import simulate
from hilctl.errors import HilctlError

pytestmark = pytest.mark.slow


def test_the_demo_fails_if_the_cube_misses_its_place(monkeypatch, capsys):
    def repeat_with_a_nudge(self):
        self.repeat()
        x, y, z = cell.scene["cube"].position
        cell.scene.place("cube", (x + 0.003, y, z))
        return [self._miss()]

    cell = simulate("sim")
    monkeypatch.setattr(demo, "simulated_cell", lambda home, console: cell)
    monkeypatch.setattr(demo, "treat_signals_as_ctrl_c", lambda: None)
    monkeypatch.setattr(
        scenario.Scenario,
        "scenes",
        lambda self: {"teach": self.teach, "run": lambda: repeat_with_a_nudge(self)},
    )
    with pytest.raises(HilctlError, match="went wrong: the cube misses its place"):
        demo.demo()
    assert capsys.readouterr().out.count("WRONG") == 1


def test_a_scene_that_faults_while_the_machine_stalls_is_played_again(tmp_path, capsys):
    def shoved_in_a_stall():
        if not shoves:
            shoves.append(run := cell.run(scenario.NAME))
            story._watch(run, lambda state: state.grasping)
            story._stall = 1.0
            cell.hand.push([0, 0, 0.2], 0.05, release=False)
            story._watch(run)
        return story.repeat()

    with simulate("sim") as cell:
        story, shoves = scenario.Scenario(cell, tmp_path / "run.png"), []
        story.teach()
        story.set_out(scenario.MOVED)
        assert [each.ok for each in story.play(shoved_in_a_stall)] == [True]
    assert "ended on a fault" in capsys.readouterr().out
