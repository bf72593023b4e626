"""With shortened moves. `test_commissioning_on_robots.py` and the benchmark make the whole ones."""

import io
import json
import math
import shutil
import sys
from contextlib import nullcontext
from zipfile import ZipFile

import numpy as np
import pytest
from commissioning import BOUNDS, errors
from msgspec.structs import replace

from hilctl.arms.tuning import difference, tuned
from hilctl.cellfile import load_cell
from hilctl.cli import main
from hilctl.config import Box
from hilctl.control.output import FRICTION_SHARE
from hilctl.drivers.sim import simulate
from hilctl.errors import (
    ConfirmationError,
    DeviceError,
    InputError,
    PreflightError,
    RefusedError,
    StoppedError,
)
from hilctl.files import commissionings
from hilctl.messages.control import Tune
from hilctl.messages.teach import RunSkill
from hilctl.setup import doctor, fitting, moves, report, sign
from hilctl.setup.move_log import MoveLog

POOR = {"realism": "poor", "seed": 3}
SLOW_SERVO = 18  # the seed of a UR that lags by over 2 ms more than its driver says


@pytest.fixture(scope="module", autouse=True)
def short_moves():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(moves, "SWEEP_TIMES", (0.0, 0.5, 1.4, 1.9))
        patch.setattr(moves, "SWING", 0.1)
        patch.setattr(moves, "REACH", 0.03)
        patch.setattr(moves, "ROCKING_TIME", 4.0)
        patch.setattr(sign, "_SETTLING", 0.25)
        patch.setattr(sign, "_SECONDS", 0.25)
        yield


@pytest.fixture(scope="module")
def franka(tmp_path_factory, short_moves):
    with simulate("franka", tmp_path_factory.mktemp("home"), **POOR) as cell:
        yield cell, cell.commission(confirmed=True)


def compensated(cell):
    """The friction that control's feed-forward assumes."""
    return cell.link.controller._law.record["output"]["friction"][:7] / FRICTION_SHARE


def table(cell):
    return np.array([joint.friction for joint in cell.arm().joints])


def finding(cell):
    return next(each for each in doctor._running(cell, cell.config(), None) if "commission" in each.what)


def spoil(cell, change):
    """Have `change(reading, now)` alter each of the driver's readings."""
    driver = cell.link.arm_host.driver

    def read(now, read=driver.read):
        change(reading := read(now), now)
        return reading

    driver.read = read


def ends(cell, error, words, **how):
    tool = cell.arm().tool
    with pytest.raises(error, match=f"stored no result: .*{words}") as raised:
        cell.commission(confirmed=True, **how)
    cell.sleep(0.2)
    assert commissionings.load(cell.link.home, cell.config()) is None
    assert (cell.status().mode, cell.arm().tool) == ("hold", tool)
    with ZipFile(str(raised.value).rpartition("attach ")[2]) as archive:
        assert archive.read("report.txt").decode() in str(raised.value)


def test_a_torque_arm_is_measured_and_control_uses_that_now_and_after_a_restart(franka):
    cell, (measured, text, plot, file) = franka
    assert all(value <= BOUNDS[name] for name, value in errors(cell, measured).items())
    assert measured.force_gain == pytest.approx(1, abs=0.1)
    assert measured.force.at_rest == pytest.approx((8, 1), rel=0.05)
    assert measured.force.noise[0] == pytest.approx(0.15, rel=0.2)
    assert 1 < measured.force.with_direction[0] < 2.1
    assert compensated(cell) == pytest.approx(measured.friction)
    assert "not measured" not in text
    with ZipFile(file) as archive:
        assert archive.read("plot.png") == plot.read_bytes()
        assert np.load(io.BytesIO(archive.read("samples.npz")))["joint 7/q"].shape[1] == 7
    with simulate("franka", cell.link.home, **POOR) as again:
        assert compensated(again) == pytest.approx(measured.friction)
        assert finding(again).level == "ok"
        again.payload(2.0)
        assert compensated(again) == pytest.approx(table(again))
        assert "the payload was 0.73 kg" in finding(again).what


def test_a_position_servo_has_its_delay_measured_and_its_friction_not(monkeypatch):
    monkeypatch.setattr(report, "draw", lambda *_: b"")
    with simulate("ur", realism="poor", seed=SLOW_SERVO) as cell:
        assert "has not been commissioned" in finding(cell).what
        before = int(cell.link.controller._law.record["output"]["delay"])
        measured, text, *_ = cell.commission(confirmed=True)
        assert abs(measured.delay - cell.arm().delay) > 0.001
        assert all(value <= BOUNDS[name] for name, value in errors(cell, measured).items())
        assert cell.link.controller._law.record["output"]["delay"] != before
        assert measured.friction == [None] * 6
        assert "not measured" in text


@pytest.mark.parametrize("options", [POOR | {"seed": 4}, POOR | {"realism": "typical"}])
def test_another_simulated_arm_does_not_get_the_result(franka, options):
    first, (measured, *_) = franka
    with simulate("franka", first.link.home, **options) as cell:
        assert compensated(cell) == pytest.approx(table(cell))
        assert "has changed since" in finding(cell).what
        with pytest.raises(RefusedError, match="another cell"):
            cell.ask(Tune(measured))


def test_a_real_robot_or_another_tool_does_not_get_it_even_from_a_copied_file(franka, tmp_path):
    cell, (measured, *_) = franka
    arm, real = cell.arm(), load_cell("franka", "127.0.0.1")
    assert commissionings.load(cell.link.home, real) is None
    (tmp_path / "commissioning").mkdir()
    shutil.copy(
        commissionings.path_for(cell.link.home, cell.config()), commissionings.path_for(tmp_path, real)
    )
    assert tuned(arm, real, commissionings.load(tmp_path, real)) == arm
    longer = replace(arm, tool=replace(arm.tool, xyz=(0, 0, 0.2)))
    assert "tool point" in difference(measured, cell.config(), longer)


def test_an_edited_result_is_bounded_and_leaves_the_thresholds_of_a_touch_alone(franka):
    first, (measured, *_) = franka
    edited = replace(measured, delay=1.0, friction=[500.0] * 7)
    assert tuned(first.arm(), first.config(), edited).delay < 0.009
    assert "no further than" in report.describe(first.config(), first.arm(), edited)
    with simulate("franka", **POOR) as cell:
        cell.ask(Tune(edited))
        assert compensated(cell) == pytest.approx(2.5 * table(cell))
        assert cell.link.controller._law.record["estimate"]["friction"][:7] == pytest.approx(table(cell))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:100], "truncated"),
        (lambda text: json.dumps(json.loads(text) | {"version": 2, "more": 1}), "format 2"),
        (lambda text: json.dumps(json.loads(text) | {"delay": -1}), "delay"),
    ],
)
def test_a_damaged_file_is_named_and_the_cell_starts_without_it(franka, home, caplog, damage, cause):
    config = franka[0].config()
    (path := commissionings.path_for(home, config)).parent.mkdir(parents=True)
    path.write_text(damage(commissionings.path_for(franka[0].link.home, config).read_text()))
    with pytest.raises(InputError, match=cause):
        commissionings.load(home, config)
    with simulate("franka", home, **POOR) as cell:
        assert compensated(cell) == pytest.approx(table(cell))
        assert finding(cell).level == "problem"
    assert str(path) in caplog.text


def test_nothing_moves_without_a_yes_or_without_room():
    config = load_cell("ur")
    with simulate(config) as cell:
        with pytest.raises(ConfirmationError, match="confirmed=True"):
            cell.commission()
        assert cell.status().run == 0
        x, y, z = cell.pose()[:3]
    config.limits.keep_out = [Box((x - 0.1, y - 0.1, z - 0.1), (x + 0.1, y + 0.1, z - 0.005))]
    with simulate(config) as cell:
        with pytest.raises(PreflightError, match=r"no room.*would enter"):
            cell.commission(confirmed=True)
        assert cell.status().run == 0


@pytest.mark.parametrize(
    ("kind", "field"), [("franka", "wrench"), ("franka", "external_torque"), ("ur", "wrench")]
)
def test_a_wrong_sign_ends_it(kind, field):
    with simulate(kind, realism="ideal" if kind == "franka" else "typical") as cell:
        spoil(cell, lambda reading, _: setattr(reading, field, [-x for x in getattr(reading, field)]))
        ends(cell, DeviceError, f"{'force reading' if field == 'wrench' else 'torque'} has the wrong sign")


def test_a_sensor_that_feels_no_inertia_has_its_sign_not_measured_and_a_buzz_ends_it(monkeypatch):
    def buzz(reading, now):
        reading.dq[-1] += 0.1 * math.sin(2 * math.pi * 40 * now) * (len(gains) > 0)

    gains = []
    monkeypatch.setattr(sign, "by_inertia", lambda *given, real=sign.by_inertia: gains.append(real(*given)))
    with simulate("ur", realism="ideal") as cell:
        spoil(cell, buzz)
        ends(cell, DeviceError, "buzzed at 40 Hz")
    assert gains == [None]


def test_a_contact_ends_it(monkeypatch):
    monkeypatch.setattr(sign, "by_payload", lambda *_: None)
    with simulate("franka") as cell:
        x, y, z = cell.pose()[:3]
        wall = cell.scene.add("wall", (0.1, 0.1, 0.04), (x, y + 0.05 + 0.035, z + 0.01))
        ends(cell, RefusedError, "something touched the arm")
        assert wall.peak_force > 0


@pytest.mark.parametrize(("kind", "when"), [("franka", "sign"), ("ur", "joint 1")])
def test_a_stop_between_two_moves_ends_it(kind, when):
    with simulate(kind) as cell:
        ends(cell, StoppedError, "was stopped", progress=lambda step: when in step and cell.stop())


@pytest.mark.parametrize("command", [["commission", "--yes"], ["payload", "--tilt"]], ids=" ".join)
def test_a_stopped_command_exits_like_any_stopped_move(command, monkeypatch):
    with simulate("franka") as cell:
        monkeypatch.setattr(f"hilctl.cli.{command[0]}.connect", lambda: nullcontext(cell))
        monkeypatch.setattr(f"hilctl.cli.{command[0]}.treat_signals_as_ctrl_c", lambda: None)
        spoil(cell, lambda *_: cell.status().mode == "run" and cell.stop(wait=False))
        with pytest.raises(SystemExit) as ending:
            main(command)
    assert ending.value.code == 3


def test_a_stop_while_a_move_is_checked_is_a_stop_too(monkeypatch):
    with simulate("ur") as cell:
        ask = cell.link.ask

        def stopping_first(request, *progress):
            if isinstance(request, RunSkill):
                cell.stop()
            return ask(request, *progress)

        monkeypatch.setattr(cell.link, "ask", stopping_first)
        ends(cell, StoppedError, "was stopped")


def test_a_stop_while_the_payload_is_changed_puts_it_back():
    with simulate("franka") as cell:
        mass = cell.arm().tool.mass
        spoil(cell, lambda *_: cell.arm().tool.mass > mass and cell.stop(wait=False))
        ends(cell, StoppedError, "was stopped")


def test_the_cell_puts_the_payload_back_if_the_command_is_killed(monkeypatch):
    with simulate("franka") as cell:
        mass = cell.arm().tool.mass
        monkeypatch.setattr(sign, "_restore", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            cell.commission(confirmed=True)
        assert cell.arm().tool.mass == mass + sign.EXTRA_MASS
        cell.sleep(4)
        assert (cell.arm().tool.mass, cell.status().mode) == (mass, "hold")


def test_a_robot_whose_clock_runs_slow_has_no_delay_measured(franka):
    cell, (*_, file) = franka
    with ZipFile(file) as archive:
        arrays = np.load(io.BytesIO(archive.read("samples.npz")))
    q, dq, *rest = (arrays[f"joint 1/{name}"] for name in ("q", "dq", "position", "wrench", "setpoints"))
    delays = [
        fitting.fit_delay(cell.arm(), [MoveLog(0.001, q, share * dq, *rest, np.ones(len(q), bool))])
        for share in (1.0, 1.1)
    ]
    assert delays == [pytest.approx(0.004, abs=0.001), None]
