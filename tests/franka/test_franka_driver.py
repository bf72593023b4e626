"""The driver in its host, with the real franky, against franka-sim."""

import os
import socket
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
from cells import until
from devices import loopback
from franka_rig import ARM, CARTESIAN_REFLEX, WATCHDOG
from scipy.spatial.transform import Rotation

from hilctl.cellfile import load_cell
from hilctl.config import Tool
from hilctl.drivers.conformance import CHECKS, check_driver
from hilctl.drivers.franka import description
from hilctl.drivers.franka.driver import FrankaDriver
from hilctl.drivers.franka.guiding import MARGIN
from hilctl.drivers.franka.library import explain, load_franky
from hilctl.drivers.franka.reflex import clear_reflex
from hilctl.drivers.host import ArmHost
from hilctl.drivers.interface import Command
from hilctl.drivers.kinematics import compile_kernels
from hilctl.errors import ConfigError, DeviceError, InputError
from hilctl.messages.arm import Grip, RecoverArm, SetPayload, Setpoint
from hilctl.runtime.realtime import PRIORITY, Pacer

pytestmark = pytest.mark.franka

REST = [0.0] * 7
USER_STOPPED = 5


class Loop:
    """Stands in for control, in step with the robot's clock."""

    def __init__(self, robot, config):
        self.host = ArmHost(config)
        self.seq, self.now, self.pacer = 0, 0.0, robot.pacer(1000)
        self.state = self.host.step(0.0, None)
        self.q = self.state.q

    def step(self, dq=REST, tau=REST, **fields):
        self.pacer.wait()
        self.seq, self.now, state = self.seq + 1, self.now + 0.001, self.state
        self.q = state.q if fields.get("guide") else [q + v * 0.001 for q, v in zip(self.q, dq, strict=True)]
        setpoint = Setpoint(self.seq, self.now, state.epoch, state.seq, self.q, list(dq), tau, **fields)
        self.state = self.host.step(self.now, setpoint)
        return self.state

    def run(self, seconds, **fields):
        return [self.step(**fields) for _ in range(round(1000 * seconds))][-1]

    def until(self, condition, **fields):
        deadline = time.monotonic() + 20
        while not condition(self.step(**fields)):
            assert time.monotonic() < deadline, self.state
        return self.state

    def speed_up(self):
        """Leave joint 1 turning at the returned speeds."""
        for step in range(100):
            self.step(dq := [0.003 * step, *REST[1:]])
        return dq

    def ask(self, request):
        self.host.handle(request)
        epoch, self.state = self.state.epoch, self.host.step(self.now, None)
        if self.state.epoch != epoch:
            self.q = self.state.q

    def close(self):
        self.host.close()


@pytest.fixture(autouse=True)
def priority(server):
    """The robot runs on its own clock, so the loop must keep pace with it on a busy machine too."""
    compile_kernels()
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(PRIORITY))
    yield os.sched_getparam(0)
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


@pytest.fixture
def loop(robot):
    with closing(Loop(robot, robot.config())) as loop:
        yield loop


def holds_after_recovery(loop, robot):
    loop.ask(RecoverArm())
    before = robot.look()
    assert loop.run(0.15).fault is None
    after = robot.look()
    assert after.controlled
    assert after.q == pytest.approx(before.q, abs=2e-3)


def test_it_passes_the_conformance_suite(robot, monkeypatch):
    monkeypatch.setattr("hilctl.drivers.conformance.Pacer", robot.pacer)
    findings = list(check_driver(robot.config()))
    assert [finding.level for finding in findings] == ["ok"] * len(CHECKS), findings[-1]
    assert robot.look().trips == []


def test_it_starts_still_with_the_robots_tool_and_thresholds_that_a_hand_does_not_trip(loop, robot):
    arm, seen = loop.host.arm, robot.look()
    assert arm.tool.xyz == pytest.approx((0, 0, 0.1034), abs=1e-6)
    assert arm.tool.rpy == pytest.approx((0, 0, -np.pi / 4), abs=1e-6)
    assert (arm.tool.mass, arm.gripper_width) == pytest.approx((0.73, 0.08))
    assert seen.q == pytest.approx(ARM.home, abs=1e-3)
    assert seen.thresholds == pytest.approx(([82.65] * 4 + [11.4] * 3) * 4 + ([120] * 3 + [30] * 3) * 4)


def test_the_callers_priority_is_untouched_and_only_the_torque_loops_threads_have_the_top_one(loop, priority):
    assert os.sched_getparam(0) == priority
    priorities = [
        os.sched_getparam(int(task.name)).sched_priority for task in Path("/proc/self/task").iterdir()
    ]
    assert priorities.count(99) in (0, 2)  # 0 where the priority is not granted


def test_the_wrench_is_the_worlds_along_the_bases_axes_and_the_arm_gives_way_to_it(loop, robot):
    before = loop.state.position
    assert 2 < np.linalg.norm(loop.run(0.01).wrench[:3]) < 4.5  # the bias is left for control
    robot.bias(0)
    robot.press([6, -9, 12])
    state = loop.run(0.3)
    assert state.wrench == pytest.approx((6, -9, 12, 0, 0, 0), abs=0.01)
    assert np.dot(np.subtract(state.position, before), [6, -9, 12]) > 0.03


def test_a_joint_gives_way_along_its_external_torque(loop, robot):
    before = loop.run(0.01)
    robot.turn(2, 8.0)  # as a hand on the elbow would
    pushed = loop.run(0.2)
    torque = np.subtract(pushed.external_torque, before.external_torque)
    assert torque == pytest.approx([0, 0, 8, 0, 0, 0, 0], abs=0.05)
    assert pushed.q[2] > before.q[2] + 0.005


@pytest.mark.parametrize(
    ("options", "wrist"), [({}, [10, 10, 5]), ({"damping": [40] * 4 + [8, 6, 3]}, [8, 6, 3])]
)
def test_the_wrist_is_damped_as_the_cell_says(robot, monkeypatch, options, wrist):
    franky, gains = load_franky(), []
    set_gains = franky.JointImpedanceTracker.set_gains
    monkeypatch.setattr(
        franky.JointImpedanceTracker, "set_gains", lambda *a, **new: (gains.append(new), set_gains(*a, **new))
    )
    with closing(Loop(robot, robot.config(gripper=False, **options))) as loop:
        assert loop.run(0.02).fault is None
    assert gains[0]["damping"][4:] == pytest.approx(wrist)


def test_lost_commands_are_warned_of_once(loop, robot, caplog):
    robot.lose_commands()
    loop.until(lambda _: "of the last 100 commands" in caplog.text)
    assert loop.run(0.1).fault is None and caplog.text.count("of the last 100 commands") == 1


def test_another_tool_is_read_from_the_robot_and_a_wrong_one_is_refused(robot):
    tool = np.eye(4)
    tool[:3, :3], tool[:3, 3] = Rotation.from_euler("xyz", [0.2, -0.4, 1.0]).as_matrix(), [0.01, 0.02, 0.2]
    robot.configure({"F_T_NE": tool.T.ravel().tolist(), "m_ee": 1.1})
    config = robot.config(gripper=False)
    with closing(ArmHost(config)) as host:
        read = host.arm.tool
    assert (*read.xyz, *read.rpy, read.mass) == pytest.approx(
        (0.01, 0.02, 0.2, 0.2, -0.4, 1.0, 1.1), abs=1e-6
    )
    assert host.arm.gripper_width == 0
    config.arm.tool = Tool(xyz=(0, 0, 0.1))
    with pytest.raises(DeviceError, match="tool probably differs"):
        ArmHost(config)


def test_guiding_is_free_and_stiffening_again_does_not_jump(loop, robot):
    before = loop.state.position
    robot.lead([0.05, 0.1, -0.05], 0.6)
    state = loop.until(lambda state: state.position[1] > before[1] + 0.095, guide=True)
    robot.release()
    assert np.linalg.norm(state.wrench[:3]) < 15
    loop.until(lambda state: max(map(abs, state.dq)) < 0.005, guide=True)
    freed = robot.look()
    assert loop.run(0.2).fault is None
    held = robot.look()
    assert held.q == pytest.approx(freed.q, abs=2e-3)
    assert held.fastest < 0.03
    assert not held.trips


def test_the_tracker_adds_no_dynamics_to_the_commands_torque(loop, robot):
    """Control's torque holds the Coriolis term already."""
    driver, reading = loop.host.driver, loop.state
    robot.turn(0, 4.0)
    while reading.dq[0] < 0.8:
        loop.pacer.wait()
        reading = driver.read(0.0)
        assert reading.fault is None
        driver.write(Command(reading.q, reading.dq, [0.0, 0.3, *REST[2:]], stiffness=0.0))
    assert robot.look().torque == pytest.approx([0.0, 0.3, *REST[2:]], abs=0.01)


def test_guiding_carries_the_commands_torque(loop, robot):
    driver, start = loop.host.driver, loop.state.q[0]
    for _ in range(200):
        loop.pacer.wait()
        reading = driver.read(0.0)
        driver.write(Command(reading.q, reading.dq, [3.0, *REST[1:]], guide=True))
    assert reading.q[0] > start + 0.01


@pytest.mark.parametrize(("joint", "torque"), [(0, 15.0), (6, 1.5)])
def test_a_hand_cannot_take_a_joint_into_its_limits(robot, joint, torque):
    start, end = list(ARM.home), ARM.joints[joint].upper
    start[joint] = end - 0.6
    robot.start_at(start)
    with closing(Loop(robot, robot.config(gripper=False))) as loop:
        robot.turn(joint, torque)
        loop.until(lambda state: state.fault or state.q[joint] > end - MARGIN, guide=True)
        state = loop.run(0.3, guide=True)
        robot.release()
    assert (state.fault, robot.look().trips) == (None, [])
    assert state.q[joint] < end - 0.05


def test_a_joint_that_starts_near_its_limit_is_not_pushed_out(robot):
    start = [ARM.joints[0].upper - 0.03, *ARM.home[1:]]
    robot.start_at(start)
    with closing(Loop(robot, robot.config(gripper=False))) as loop:
        assert loop.run(0.2, guide=True).q == pytest.approx(start, abs=1e-3)


def test_the_hand_grasps_and_a_grip_replaces_another_while_the_loop_goes_on(loop, robot):
    state = loop.until(lambda state: state.grip_done == 1, grip=Grip(1, 0.0, 30.0))
    assert (state.gripper, state.grasping) == (pytest.approx(0.04), True)
    for grip in (Grip(2, 0.0, 40.0), Grip(3, 0.02)):  # either would make a real hand drop the object
        assert loop.until(lambda state, grip=grip: state.grip_done == grip.id, grip=grip).grasping
    robot.jam_hand(True)
    assert loop.run(0.03, grip=Grip(4, 0.05)).grip_done == 3
    loop.step(grip=Grip(5, 0.07))
    robot.jam_hand(False)
    state = loop.until(lambda state: state.grip_done == 5)
    assert (state.gripper, state.grasping, state.fault) == (pytest.approx(0.07), False, None)
    assert robot.look().trips == []


def test_fingers_that_hang_and_ignore_the_stop_are_a_fault_until_they_are_free(loop, robot, monkeypatch):
    monkeypatch.setattr("hilctl.drivers.franka.gripper._OVERDUE", -0.75)  # a stroke takes 0.8 s
    monkeypatch.setattr("hilctl.drivers.franka.gripper._TIMEOUT", 0.05)
    robot.jam_hand(True)
    assert "fingers are blocked" in loop.until(lambda state: state.fault, grip=Grip(1, 0.05)).fault
    with pytest.raises(DeviceError, match="fingers are blocked"):
        loop.ask(RecoverArm())
    robot.jam_hand(False)
    loop.until(lambda state: state.grip_done == 1)
    holds_after_recovery(loop, robot)


def test_a_payload_reaches_the_robot_between_motions_and_the_arm_stays(loop, robot):
    with pytest.raises(InputError, match=r"0\.73 kg of the end effector"):
        loop.ask(SetPayload(0.2, (0.0, 0.0, 0.03)))
    robot.bias(0)
    robot.hang(1.0)
    assert loop.run(0.4).wrench[2] == pytest.approx(-9.81, abs=0.01)
    before = robot.look()
    loop.host.handle(SetPayload(1.5, (0.0, 0.0, 0.07)))
    loop.ask(SetPayload(1.73, (0.0, 0.0, 0.07)))
    state = loop.until(lambda state: state.speed_scale == 1 and abs(state.wrench[2]) < 0.01)
    loop.run(0.1)
    after = robot.look()
    assert after.load == pytest.approx([1.0, 0.0073, 0, 1.73 * 0.07 - 0.73 * 0.03], abs=1e-6)
    assert loop.host.arm.tool.mass == pytest.approx(1.73)
    assert (state.fault, after.trips, after.controlled) == (None, [], True)
    assert after.position == pytest.approx(before.position, abs=0.01)
    assert after.fastest < 0.05
    loop.run(0.2)
    loop.ask(SetPayload(0.74, (0.0, 0.0, 0.05)))  # as a bare hand may be measured
    assert until(lambda: (load := robot.look().load)[0] < 0.1 and load) == pytest.approx(
        [0.01, 0, 0, 0.1034], abs=1e-6
    )


def test_closing_just_as_a_new_payload_restarts_the_torque_loop_hangs_up(robot, monkeypatch):
    franky, modes_at_stop = load_franky(), []
    with closing(Loop(robot, robot.config(gripper=False))) as loop:
        connection, tracker, stop = (
            loop.host.driver._connection,
            franky.JointImpedanceTracker,
            franky.Robot.stop,
        )

        def start_while_closing(*arguments, **options):
            connection._closing = True
            return tracker(*arguments, **options)

        def noted_stop(arm):
            """A stop that overtakes the start hangs only now and then, so the order is what is checked."""
            modes_at_stop.append(arm.state.robot_mode)
            stop(arm)

        monkeypatch.setattr(franky, "JointImpedanceTracker", start_while_closing)
        monkeypatch.setattr(franky.Robot, "stop", noted_stop)
        loop.host.driver.set_payload(0.75, (0.0, 0.0, 0.05))
        until(lambda: not robot.look().connected)
    assert modes_at_stop == [franky.RobotMode.Move] * 2


def test_a_reflex_is_told_in_plain_words_and_the_state_stays_live(loop, robot):
    dq = loop.speed_up()
    robot.reflex(CARTESIAN_REFLEX)
    fault = loop.until(lambda state: state.fault, dq=dq).fault
    assert "cartesian_reflex" in fault
    assert "hit something" in fault
    robot.press([0, 0, -15])
    loop.until(lambda state: state.wrench[2] < -10)
    robot.release()
    holds_after_recovery(loop, robot)
    assert not hasattr(robot.look(), "rejections")  # it was cleared before hanging up


def test_a_reflex_that_was_left_over_is_reported_by_doctor_and_cleared_by_a_start(robot):
    config = robot.config(gripper=False)
    with closing(Loop(robot, config)) as loop:
        robot.reflex(CARTESIAN_REFLEX)
        loop.until(lambda state: state.fault)
    for _ in range(2):
        assert FrankaDriver.diagnose(config)[-1].what == "the robot has stopped on a reflex"
    robot.refuse_recovery(True)
    with pytest.raises(DeviceError, match="press and release the stop button"):
        ArmHost(config)
    robot.refuse_recovery(False)
    with closing(Loop(robot, config)) as loop:
        assert loop.run(0.02).fault is None and robot.look().controlled


def test_an_older_robot_is_sent_the_recovery_of_its_own_version():
    """Against a bare socket, since franka-sim knows only the newest numbering."""
    with socket.create_server((host := loopback(), 1337)) as server, ThreadPoolExecutor(1) as thread:
        server.settimeout(30)
        thread.submit(clear_reflex, host)
        for version in (10, 5):
            with server.accept()[0] as link:
                assert struct.unpack("<3I2H", link.recv(16))[:4] == (0, 0, 16, version)
                link.sendall(struct.pack("<3IBH", 0, 0, 15, version != 5, 5))
                assert link.recv(12) == (struct.pack("<3I", 12, 1, 12) if version == 5 else b"")


def test_the_servers_limits_are_really_enforced(loop, robot):
    """Past the host's checks, a jump of the target must trip a reflex."""
    driver, far = loop.host.driver, [loop.q[0] + 2.0, *loop.q[1:]]
    driver.write(Command(far, REST, REST))
    assert "reflex" in until(lambda: driver.read(0.0).fault)
    assert robot.look().trips


def test_a_frozen_link_is_noticed_before_libfranka_does_and_the_arm_does_not_resume(robot):
    with closing(Loop(robot, robot.config(gripper=False))) as loop:
        dq = loop.speed_up()
        with robot.frozen():
            first, loop.pacer = loop.seq, Pacer(1000)  # the robot's clock stands
            state = loop.until(lambda state: state.fault, dq=dq)
        loop.pacer = robot.pacer(1000)
        assert "is frozen" in state.fault
        assert loop.seq - first <= 1000 * WATCHDOG + 10
        loop.run(0.3, dq=dq)
        assert robot.look().q == pytest.approx(state.q, abs=0.03)
        holds_after_recovery(loop, robot)


def test_a_stalled_loop_does_not_leave_the_tracker_pushing(robot):
    config = robot.config(gripper=False)
    config.watchdog = 0.2
    with closing(Loop(robot, config)) as loop:
        loop.speed_up()
        robot.wait(0.6)
        assert "stalled" in loop.step().fault
        assert max(map(abs, robot.look().dq)) < 0.01


def test_a_version_mismatch_names_the_wheel(robot):
    robot.speak(5)
    with pytest.raises(DeviceError, match=r"FCI version 5.*franky 10.*libfranka 0\.9\.2"):
        ArmHost(robot.config())


def test_a_panda_cell_does_not_drive_an_fr3(robot):
    with pytest.raises(ConfigError, match="this robot is the fr3"):
        ArmHost(load_cell("panda", robot.host))
    assert not hasattr(robot.look(), "moves")


@pytest.mark.parametrize(
    ("cell", "wheel", "kind"), [("franka", "0.9.2", "panda"), ("panda", "0.13.3", "fr3")]
)
def test_the_wheel_tells_the_kind_of_a_robot_that_sends_no_model(cell, wheel, kind, monkeypatch):
    monkeypatch.setattr(description, "version", lambda _: f"2.0.0+libfranka.{wheel}")
    with pytest.raises(ConfigError, match=f"this robot is the {kind}"):
        description.describe(load_cell(cell).arm, None, None, 0.0)


def test_no_address_no_robot_and_no_extra_each_say_what_to_do(server, monkeypatch):
    with pytest.raises(ConfigError, match="--host ADDRESS"):
        ArmHost(load_cell("franka"))
    with pytest.raises(DeviceError, match="Activate FCI in Desk"):
        ArmHost(load_cell("franka", loopback()))
    monkeypatch.setitem(sys.modules, "franky", None)
    with pytest.raises(DeviceError, match=r"pip install '\.\[franka\]'"):
        ArmHost(server.config())


def test_doctor_reads_the_robot_and_starts_no_motion(robot):
    robot.bias(0)
    robot.hang(1.0)
    findings = FrankaDriver.diagnose(robot.config())
    text = " ".join(finding.what for finding in findings)
    assert not [finding for finding in findings if finding.level == "problem"]
    for words in ("FCI is active", "103.4 mm from the flange, with 0.73 kg", "feels 10 N", "opens 80 mm"):
        assert words in text
    assert not hasattr(robot.look(), "moves")
    until(lambda: not robot.look().connected)
    robot.configure({"robot_mode": USER_STOPPED})
    (problem,) = [finding for finding in FrankaDriver.diagnose(robot.config()) if finding.level == "problem"]
    refusal = 'libfranka: Move command rejected: command not possible in the current mode ("User stopped")!'
    for advice in (problem.fix, explain(RuntimeError(refusal), robot.host)):
        assert all(cause in advice for cause in ("stop button", "locked joints", "Watchman"))
