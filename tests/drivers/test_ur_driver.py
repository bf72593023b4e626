"""The UR driver and the unmodified ur-rtde, against the emulator."""

import re
import select
import socket
import sys
from contextlib import closing

import numpy as np
import pytest
from arm_rig import Rig
from cells import until
from devices import frozen
from msgspec.structs import replace
from ur_emulator import running_emulator

from hilctl.arms.chain import tool_poses
from hilctl.arms.tables import load_arm, shipped_arms
from hilctl.bus.sockets import socket_folder
from hilctl.cellfile import load_cell
from hilctl.config import ArmConfig, Tool
from hilctl.drivers.conformance import CHECKS, check_driver
from hilctl.drivers.host import ArmHost
from hilctl.drivers.ur.calibration import Geometry, calibrated_arm
from hilctl.drivers.ur.driver import URDriver
from hilctl.drivers.ur.emulator.__main__ import main as emulator_main
from hilctl.drivers.ur.emulator.robot import flange_pose, miscalibrated
from hilctl.drivers.ur.force import EstimatedForce
from hilctl.drivers.ur.polyscope_x import PolyScopeX
from hilctl.drivers.ur.zero import WINDOW
from hilctl.errors import ConfigError, DeviceError, HilctlError
from hilctl.messages.arm import Grip, RecoverArm, SetPayload
from hilctl.runtime.home import home
from hilctl.runtime.realtime import Pacer

pytestmark = pytest.mark.ur
pytest.importorskip("rtde_control")

WATCHDOG = 1.0


class LiveRig(Rig):
    def __init__(self, config, revived=False):
        self.pacer = Pacer(config.rate)
        self.start(config, revived)

    def step(self, setpoint):
        self.pacer.wait()
        super().step(setpoint)

    def until(self, condition):
        until(lambda: self.sleep(0.02) or condition())

    def tared(self):
        self.until(lambda: any(self.state.wrench))

    def feels(self, force, within=1.0):
        """Waits for it, and for the moment to be that of a force at the tool point."""

        def error():
            return np.mean([state.wrench for state in self.states[-10:]], axis=0) - [*force, 0, 0, 0]

        self.until(lambda: abs(error()).max() < within)

    def recover(self):
        self.ask(RecoverArm())
        self.rest()

    def close(self):
        self.host.close()


@pytest.fixture(autouse=True)
def no_priority(monkeypatch):
    monkeypatch.setenv("HILCTL_REALTIME", "0")


@pytest.fixture
def emulator(shared_emulator):
    shared_emulator.clear_up()
    return shared_emulator


def cell(emulator, name="ur", **arm):
    config = load_cell(name, emulator.host)
    return replace(config, watchdog=WATCHDOG, arm=replace(config.arm, **arm))


def test_it_conforms_and_leaves_the_robot_free(emulator, monkeypatch):
    def read_in_step(driver, now, read=URDriver.read):
        """The suite counts time in cycles, so it must not go on while the emulator or the worker stalls."""
        if driver._silence == 3:
            select.select([driver._session._link], [], [], WATCHDOG)
        return read(driver, now)

    monkeypatch.setattr(URDriver, "read", read_in_step)
    findings = list(check_driver(cell(emulator, options={"gripper": "2f-85"})))
    assert [finding.level for finding in findings] == ["ok"] * len(CHECKS), findings
    assert emulator.dashboard.safety_mode() == "NORMAL" and not emulator.dashboard.has_program()


def test_a_payload_that_is_set_just_before_closing_reaches_the_robot(emulator):
    for mass in (1.2, 0.9):
        with closing(URDriver(cell(emulator))) as driver, frozen(driver._session.process):
            driver.set_payload(mass, (0, 0, 0.06))
            driver._session._link.close()  # as `close` begins, before the worker has read the order
        assert emulator.report()["payload"] == mass


def test_force_slider_and_payload_come_from_the_robot(emulator):
    def wrench():
        return np.mean([state.wrench for state in rig.states[-10:]], axis=0)

    with closing(LiveRig(cell(emulator))) as rig:
        assert (rig.host.arm.name, rig.host.arm.tool.xyz, rig.host.arm.tool.mass) == (
            "ur5e",
            (0, 0, 0.15),
            0.9,
        )
        rig.tared()
        emulator.hand.press([20, 0, 0])
        emulator.emulate("slider 40")
        rig.until(lambda: abs(wrench() - [20, 0, 0, 0, 0, 0]).max() < 0.7 and rig.state.speed_scale == 0.4)
        emulator.hand.release()
        emulator.hand.hang(1)
        rig.until(lambda: wrench()[2] < -9)
        rig.ask(SetPayload(1.9, (0, 0, 0.1074)))
        rig.rest()
        rig.tared()
        rig.until(lambda: abs(wrench()).max() < 0.7)
        assert emulator.report()["payload"] == 1.9
        emulator.hand.hang(0)
        rig.ask(SetPayload(0.9, (0, 0, 0.06)))
        rig.rest()
        rig.until(lambda: emulator.report()["payload"] == 0.9)
        rig.tared()
        emulator.emulate("drift 3000")  # which is control's to follow
        rig.until(lambda: np.linalg.norm(wrench()[:3]) > 3)


def test_a_press_is_felt_across_recovery_a_killed_driver_and_another_program_and_then_ends(emulator):
    with closing(LiveRig(cell(emulator))) as rig:
        rig.tared()
        emulator.hand.press([30, 0, 0])
        rig.feels([30, 0, 0])
        rig.recover()
        assert rig.state.wrench[0] == pytest.approx(30, abs=1.5)
        emulator.hand.press([0, 0, 30])
        rig.until(lambda: last_force(emulator) > 25)
        rig.host.driver._session.process.kill()
    emulator.dashboard.stop_program()
    with closing(LiveRig(cell(emulator), revived=True)) as rig:
        assert rig.state.fault is None and rig.state.wrench[2] == pytest.approx(30, abs=1.5)
        emulator.hand.release()
        rig.feels([0, 0, 0])
        rig.move([0, 0, 0, 0, 0, 0.5], 0.5)  # the 30 N that the robot has zeroed away turn with the sensor
        emulator.hand.press([0, 30, 0])
        rig.feels([0, 30, 0], within=2)
        emulator.dashboard.stop_program()
        rig.until(lambda: rig.state.fault)
        watch(rig, WINDOW)
        emulator.start_program()
        watch(rig, 2 * WINDOW)
        emulator.hand.release()
        rig.feels([0, 0, 0], within=2)
    emulator.dashboard.stop_program()


def test_a_cell_that_starts_pressed_stays_stopped_until_the_tool_is_free(emulator):
    emulator.hand.press([0, 0, 30])
    with closing(LiveRig(cell(emulator))) as rig:
        rig.until(lambda: rig.state.fault)
        assert "as the cell starts" in rig.state.fault and not any(rig.state.wrench)
        emulator.hand.release()
        watch(rig, 2 * WINDOW)
        rig.recover()
        rig.host.driver.tare()
        rig.tared()
        rig.feels([0, 0, 0])


def last_force(emulator):
    """Along the tool, as the worker has saved it."""
    return abs(np.fromfile(socket_folder(home()) / f"ur-{emulator.host}.zero")[8])


def watch(rig, packets):
    for _ in range(packets):
        assert rig.host.driver.await_reading(30)
        rig.host.step(rig.now, None)


def test_a_zeroing_that_nobody_saw_keeps_the_arm_stopped_until_a_tare(emulator):
    with closing(LiveRig(cell(emulator))) as rig:
        rig.tared()
        emulator.hand.press([0, 0, 30])
        rig.until(lambda: last_force(emulator) > 25)
        emulator.emulate("cut")
        rig.until(lambda: rig.host.driver._session.failure)
        emulator.start_program()  # which takes the tool off what it presses on
        emulator.hand.release()
        with pytest.raises(DeviceError, match=r"shows (29|30|31) N.*restart the cell"):
            rig.recover()
    with closing(LiveRig(cell(emulator), revived=True)) as rig:
        assert "restart the cell" in rig.state.fault and not any(rig.state.wrench)
        rig.host.driver.tare()
        rig.tared()
        rig.recover()
        rig.feels([0, 0, 0])


def test_polyscope_x_is_driven_stopped_and_recovered_with_no_dashboard(tmp_path, monkeypatch):
    with running_emulator(tmp_path / "hand", "--model", "ur15", "--polyscope-x") as emulator:
        findings = URDriver.diagnose(cell(emulator))
        assert "PolyScope 10.10" in findings[0].what
        assert "problem" not in [finding.level for finding in findings]
        with closing(LiveRig(cell(emulator))) as rig:
            assert rig.host.arm.name == "ur15" and rig.host.arm.senses_force
            assert PolyScopeX(emulator.host).has_program()
            emulator.emulate("protective stop")
            rig.until(lambda: rig.state.fault)
            until(lambda: not emulator.dashboard.has_program())  # a paused one could go on by itself
            rig.recover()
            rig.move(0.01, 0.1)
            rig.until(lambda: abs(emulator.report()["q"] - rig.q).max() < 1e-3)
        emulator.emulate("emergency stop")
        with pytest.raises(DeviceError, match="emergency stop"):
            ArmHost(cell(emulator))
        monkeypatch.setattr("hilctl.drivers.ur.polyscope_x.OLDEST", (10, 11))
        with pytest.raises(DeviceError, match=r"PolyScope X 10\.10; install 10\.11"):
            ArmHost(cell(emulator))


def test_each_stop_is_named_and_nothing_resumes_until_recovery(emulator):
    def fault_of(cause, words, clear=lambda: None):
        rig.speed_up(0.05, 0.05)
        cause()
        rig.until(lambda: rig.state.fault)
        assert re.search(words, rig.state.fault)
        clear()
        rig.sleep(0.25)  # setpoints still ask for motion
        stopped = emulator.report()["q"]
        rig.recover()
        rig.sleep(0.1)
        assert rig.state.fault is None
        np.testing.assert_allclose(emulator.report()["q"], stopped, atol=1e-3)

    def freeze():
        with frozen(emulator.process):
            rig.until(lambda: rig.state.fault)

    def release_the_button():
        with pytest.raises(DeviceError, match="emergency stop; release the button"):
            rig.ask(RecoverArm())
        emulator.emulate("reset")

    def clear_the_safeguard():
        until(lambda: not emulator.dashboard.has_program())
        emulator.emulate("reset")

    with closing(LiveRig(cell(emulator))) as rig:
        fault_of(lambda: emulator.emulate("protective stop"), "protective stop")
        fault_of(lambda: emulator.emulate("safeguard stop"), "safeguard", clear_the_safeguard)
        fault_of(lambda: emulator.emulate("emergency stop"), "emergency stop", release_the_button)
        fault_of(freeze, "no state has come from the robot")


def test_the_robot_stops_itself_when_the_driver_hangs_and_a_new_driver_can_recover(emulator):
    with closing(LiveRig(cell(emulator))) as rig:
        rig.extras = {"guide": True}
        rig.sleep(0.1)
        until(lambda: emulator.dashboard.safety_mode() == "PROTECTIVE_STOP")
    with closing(LiveRig(cell(emulator))) as rig:
        assert "protective stop" in rig.state.fault
        rig.tared()  # now, while nothing touches the tool, and not at the recovery
        emulator.hand.press([20, 0, 0])
        rig.feels([20, 0, 0])
        rig.recover()
        assert rig.state.fault is None
        emulator.hand.release()
        rig.feels([0, 0, 0])


def test_a_cb3_with_a_digital_gripper_stops_on_its_estimate_of_force(tmp_path):
    with running_emulator(tmp_path / "hand", "--model", "ur10") as emulator:
        with pytest.raises(DeviceError, match=r"125 Hz.*ur-cb3"):
            ArmHost(cell(emulator))
        options = {"gripper": "digital", "on_tool": True, "output": 1, "seconds": 0.1}
        with closing(LiveRig(cell(emulator, "ur-cb3", options=options))) as rig:
            assert rig.host.arm.name == "ur10" and rig.state.gripper == 0.05
            rig.extras = {"grip": Grip(1, 0, 20)}
            rig.move(0.05, 0.32)
            rig.until(lambda: rig.state.grip_done == 1 and abs(rig.state.q - rig.q).max() < 1e-3)
            assert emulator.report()["outputs"] == 1 << 17 and rig.state.gripper == 0
            emulator.hand.press([0, 0, 50])
            rig.sleep(0.2)
            assert not (any(rig.state.wrench) or rig.host.arm.senses_force or rig.state.fault)
            emulator.hand.press([0, 0, 100])
            rig.until(lambda: rig.state.fault)
            assert "limits.force is 60 N" in rig.state.fault


@pytest.mark.parametrize(
    ("event", "arm", "words"),
    [
        ("local", {}, "local control.*Remote"),
        ("emergency stop", {}, "emergency stop"),
        ("safety mode 42", {}, "stopped in safety mode"),
        ("reset", {"model": "ur10e"}, 'dimensions of a "ur5e"'),
        ("reset", {"host": None}, "no address"),
        ("reset", {"options": {"lookahead": 0.01}}, "lookahead"),
    ],
)
def test_it_refuses_to_start_and_the_diagnosis_agrees(emulator, event, arm, words):
    emulator.emulate(event)
    scripts = emulator.report()["scripts"]
    with pytest.raises(HilctlError, match=words):
        ArmHost(cell(emulator, **arm))
    problems = [finding for finding in URDriver.diagnose(cell(emulator, **arm)) if finding.level == "problem"]
    assert re.search(words, f"{problems[0].what}; {problems[0].fix}")
    assert emulator.report()["scripts"] == scripts


def test_a_ready_robot_has_no_findings_against_it(emulator):
    assert {finding.level for finding in URDriver.diagnose(cell(emulator, options={"gripper": "2f-85"}))} == {
        "ok"
    }


def test_a_gripper_that_cannot_be_read_is_explained(emulator):
    emulator.emulate("emergency stop")
    last = URDriver.diagnose(cell(emulator, options={"gripper": "2f-85"}))[-1]
    assert "cannot be read" in last.what and "activate" in last.fix


def test_a_tool_that_is_not_the_robots_is_refused(emulator):
    with pytest.raises(DeviceError, match=r"50\.0 mm.*tool probably differs"):
        ArmHost(cell(emulator, tool=Tool(xyz=(0, 0, 0.2))))


def test_a_running_program_is_left_alone(emulator):
    emulator.start_program()
    with pytest.raises(DeviceError, match="a program is running"):
        ArmHost(replace(cell(emulator), watchdog=0.02))
    assert emulator.dashboard.ask("programState").startswith("PLAYING")
    emulator.dashboard.ask("stop")


def test_registers_held_by_a_fieldbus_are_explained(emulator):
    with socket.create_connection((emulator.host, 30004)) as fieldbus:
        fieldbus.sendall(b"\x00\x17Iinput_int_register_0")
        assert fieldbus.recv(100).endswith(b"INT32")
        with pytest.raises(DeviceError, match="EtherNet/IP"):
            ArmHost(cell(emulator))


def test_the_emulator_listens_on_loopback_only(monkeypatch):
    monkeypatch.delattr(socket, "create_server")  # were the check to fail, nothing could be opened
    monkeypatch.setattr(sys, "argv", ["emulator", "0.0.0.0"])
    with pytest.raises(SystemExit, match="loopback only"):
        emulator_main()


@pytest.mark.parametrize("model", [name for name in shipped_arms() if name.startswith("ur")])
def test_calibration_is_exact_and_keeps_the_links_in_place(model):
    nominal = load_arm(ArmConfig(driver="ur", model=model, tool=Tool()))
    dh = miscalibrated(nominal)
    arm = calibrated_arm(ArmConfig(driver="ur", model="auto"), Geometry(dh, np.zeros(6)))
    assert arm.name == {"ur7e": "ur5e", "ur12e": "ur10e"}.get(model, model)  # of the same dimensions
    assert calibrated_arm(ArmConfig(driver="ur", model=model), Geometry(dh, np.zeros(6))).name == model
    np.testing.assert_allclose([j.xyz for j in arm.joints], [j.xyz for j in nominal.joints], atol=0.004)
    postures = np.random.default_rng(0).uniform(-3, 3, (20, 6))
    true = np.array([flange_pose(dh, q)[:3, 3] for q in postures])
    np.testing.assert_allclose(tool_poses(arm, postures)[:, :3], true, atol=1e-8)
    assert abs(tool_poses(nominal, postures)[:, :3] - true).max() > 1e-3


def test_a_robot_of_unknown_size_is_refused():
    with pytest.raises(ConfigError, match="no shipped arm"):
        calibrated_arm(ArmConfig(driver="ur", model="auto"), Geometry(np.full((4, 6), 0.3), np.zeros(6)))


def test_an_estimated_force_that_was_there_at_recovery_may_stay_but_not_grow_or_return():
    def excess(newtons):
        return [estimate.excess([0, newtons, 0, 0, 0, 0]) for _ in range(50)][-1]

    estimate = EstimatedForce(60, 0.008)
    assert not excess(100) and excess(130)
    assert not excess(0) and not excess(80) and excess(90)
