import math
import re

import numpy as np
import pytest
from arm_rig import Rig
from msgspec.structs import replace

from hilctl.arms.chain import tool_poses
from hilctl.arms.tables import load_arm
from hilctl.config import ArmConfig, Tool
from hilctl.drivers.interface import Reading
from hilctl.drivers.kinematics import Kinematics
from hilctl.drivers.sim.driver import SimDriver
from hilctl.errors import ConfigError, DeviceError, RefusedError
from hilctl.messages.arm import Grip, HaltArm, RecoverArm, SetPayload

ARMS = [("fr3", 1000), ("ur5e", 500), ("ur10", 125)]


def moving(*args, **settings):
    rig = Rig(*args, **settings)
    rig.speed_up(0.6)
    rig.sleep(0.05)
    return rig


def assert_stopped(rig, words):
    assert re.search(words, rig.state.fault)
    rig.sleep(0.6)  # good setpoints do not bring it back
    assert re.search(words, rig.state.fault)
    assert not any(rig.commands[-1].dq) and np.abs(rig.state.dq).max() < 0.02
    rig.assert_commands_within_limits()


def test_it_holds_without_a_fault_until_the_first_setpoint():
    rig = Rig()
    rig.silence(0.3)
    assert rig.state.fault is None
    np.testing.assert_allclose(rig.state.q, rig.host.arm.home, atol=2e-4)


def test_an_unbroken_stream_passes_unchanged():
    rig = Rig()
    rig.sleep(0.01)
    rig.speed_up(0.5)
    assert rig.commands[-1].q == rig.q.tolist() and rig.commands[-1].dq == rig.dq.tolist()


@pytest.mark.parametrize(("model", "rate"), ARMS)
def test_the_watchdog_brakes_and_latches(model, rate):
    rig = moving(model, rate, watchdog=0.016)
    rig.silence(0.008)
    assert rig.state.fault is None
    rig.silence(0.008)
    assert_stopped(rig, "no setpoint.*16 ms")


@pytest.mark.parametrize(("model", "rate"), ARMS)
@pytest.mark.parametrize("gap", [0.008, 0.15])
@pytest.mark.parametrize("lost", [True, False], ids=["lost", "late"])
def test_it_rejoins_the_stream_after_a_gap(model, rate, gap, lost):
    rig = Rig(model, rate, watchdog=0.5)
    rig.speed_up(0.3)
    for _ in range(round(gap * rate)):
        if lost:
            rig.setpoint()
        rig.step(None)
    rig.sleep(0.3)
    rig.speed_up(0)
    rig.sleep(0.8)
    assert rig.state.fault is None
    np.testing.assert_allclose(rig.commands[-1].q, rig.q, atol=1e-7)
    rig.assert_commands_within_limits()


def test_it_stays_close_to_a_stream_that_loses_a_third_of_its_setpoints():
    rig, random, errors = Rig(), np.random.default_rng(0), []
    for k in range(1500):
        rig.dq = np.full(7, 0.8 * math.sin(k / 200))
        setpoint = rig.setpoint()
        rig.step(setpoint if random.random() > 1 / 3 else None)
        errors.append(abs(rig.q - rig.commands[-1].q).max())
    assert rig.state.fault is None and max(errors) < 1e-3
    rig.assert_commands_within_limits()


def test_a_gap_near_a_joint_limit_does_not_cross_it():
    rig = Rig("panda", watchdog=0.5, start=[2.55, 0, 0, -2, 0, 2, 0])
    rig.speed_up([1.5, 0, 0, 0, 0, 0, 0], 0.2)
    rig.sleep(0.06)
    rig.silence(0.05)
    rig.speed_up(0, 0.12)
    rig.sleep(0.3)
    assert rig.state.fault is None
    rig.assert_commands_within_limits()


def test_a_stall_of_its_own_is_not_blamed_on_control():
    rig = moving()
    rig.now += 0.5
    rig.step(None)
    rig.sleep(0.05)
    assert rig.state.fault is None


@pytest.mark.parametrize(
    "spoil",
    [
        lambda rig, last: last,
        lambda rig, last: rig.setpoint(seq=last.seq - 5),
        lambda rig, last: rig.setpoint(stamp=rig.now - 0.1),
        lambda rig, last: rig.setpoint(stamp=math.nan),
        lambda rig, last: rig.setpoint(epoch=last.epoch - 1),
        lambda rig, last: rig.setpoint(answers=1),
    ],
    ids=["repeated", "reordered", "stale", "no stamp", "old epoch", "old state"],
)
def test_what_is_not_news_does_not_feed_the_watchdog(spoil):
    rig = moving()
    rig.step(last := rig.setpoint())
    for _ in range(21):
        rig.step(spoil(rig, last))
    assert_stopped(rig, "no setpoint")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda rig: {"q": [math.nan] * 7}, "NaN"),
        (lambda rig: {"tau": [math.inf] * 7}, "NaN or infinity"),
        (lambda rig: {"grip": Grip(1, math.nan)}, "NaN"),
        (lambda rig: {"dq": [0.0] * 6}, "6 speeds"),
        (lambda rig: {"q": (rig.q + 0.05).tolist()}, "joint 1 jump by 0.05"),
        (lambda rig: {"q": (rig.q + 0.05).tolist(), "seq": 10**9}, "joint 1 jump"),
        (lambda rig: {"q": (rig.q + 0.002).tolist()}, "joint 1 jump"),
        (lambda rig: {"dq": [0.0] * 7}, "speed jump"),
        (lambda rig: {"tau": [20.0] * 7}, "20 N·m of joint 5"),
        (lambda rig: {"stiffness": math.nan}, "stiffness"),
    ],
)
def test_a_bad_setpoint_is_never_followed(spoil, words):
    rig = moving()
    rig.step(rig.setpoint(**spoil(rig)))
    assert_stopped(rig, words)


@pytest.mark.parametrize(
    ("model", "start", "speed", "words"),
    [("panda", 0, 2.6, "over its 2.17"), ("panda", 2.85, 0.2, "outside"), ("fr3", 2.4, 1.5, "over its 1")],
)
def test_joint_limits_are_enforced(model, start, speed, words):
    rig = Rig(model, start=[start, 0, 0, -2, 0, 2, 0])
    rig.speed_up([speed, 0, 0, 0, 0, 0, 0], 0.3)
    rig.sleep(0.2)
    assert words in rig.state.fault


def test_a_stream_must_start_at_the_arm():
    rig = Rig()
    rig.step(rig.setpoint(q=(rig.q + 0.5).tolist()))
    assert_stopped(rig, "starts 0.5 rad")


@pytest.mark.parametrize("method", ["read", "write", "grip"])
@pytest.mark.parametrize("error", [DeviceError("the cable is out"), KeyError("the cable")])
def test_a_drivers_exception_becomes_a_stop(method, error):
    rig = moving()
    works = getattr(rig.host.driver, method)

    def fails(argument):
        works(argument)
        setattr(rig.host.driver, method, works)
        raise error

    setattr(rig.host.driver, method, fails)
    rig.step(rig.setpoint(grip=Grip(1, 0.02)))
    assert_stopped(rig, "the cable")


def test_recovery_holds_where_the_arm_is_in_a_new_epoch():
    rig = moving()
    old = rig.state.epoch
    rig.ask(HaltArm("someone said so"))
    rig.ask(HaltArm("a later reason"))
    rig.step(None)
    assert_stopped(rig, "someone said so")
    epoch, stopped_at = rig.ask(RecoverArm()), rig.state.q
    for _ in range(200):
        rig.step(rig.setpoint(epoch=old))
    assert rig.state.epoch == epoch != old and rig.state.fault is None
    np.testing.assert_allclose(rig.state.q, stopped_at, atol=1e-3)
    rig.q, rig.dq, rig.seq = np.array(rig.state.q), np.zeros(7), 0
    rig.move(-0.1, 0.4)
    assert rig.state.fault is None and rig.state.q[0] < stopped_at[0] - 0.08


@pytest.mark.parametrize("end", [lambda host: host.close(), lambda host: host.handle(RecoverArm())])
def test_it_brakes_before_closing_or_recovering(end):
    rig = moving()
    end(rig.host)
    assert not any(rig.commands[-1].dq)
    rig.assert_commands_within_limits()


@pytest.mark.parametrize(("model", "rate"), ARMS)
@pytest.mark.parametrize("control_dies", [True, False])
def test_it_stiffens_where_the_hand_left_it(model, rate, control_dies):
    rig = Rig(model, rate)
    start = rig.state.position
    rig.extras = {"guide": True}
    rig.hand.push([0, 0.2, 0], 1, wait=False)
    rig.sleep(0.6)
    rig.hand.release()
    rig.extras, here, first = {}, rig.state.position, len(rig.commands)
    (rig.silence if control_dies else rig.sleep)(0.6)
    assert bool(rig.state.fault) == control_dies and not rig.commands[-1].guide
    assert math.dist(start, here) > 0.1 and math.dist(here, rig.state.position) < 0.02
    steps = abs(np.diff([command.q for command in rig.commands[first - 1 :]], axis=0))
    assert steps.max() * rate < 1.2


def test_stiffness_changes_gradually():
    rig = Rig()
    rig.extras = {"stiffness": 0.2}
    rig.sleep(0.3)
    shares = [command.stiffness for command in rig.commands]
    assert shares[-1] == 0.2 and abs(np.diff(shares)).max() < 0.005


def test_a_trial_payload_ends_with_the_host_but_never_replaces_a_later_one():
    rig = Rig()
    rig.ask(SetPayload(1.0, (0, 0, 0.05), seconds=0.05))
    rig.ask(SetPayload(1.5, (0, 0, 0.05)))
    rig.sleep(0.1)
    rig.ask(SetPayload(2.0, (0, 0, 0.05), seconds=10))
    rig.host.close()
    assert rig.host.arm.tool.mass == 1.5


def test_the_payload_is_not_set_in_motion_nor_above_the_rating():
    with pytest.raises(RefusedError, match="holds still"):
        moving().ask(SetPayload(1, (0, 0, 0.05)))
    with pytest.raises(ConfigError, match="5 kg"):
        Rig().ask(SetPayload(5, (0, 0, 0.05)))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"driver": "kuka"}, "no driver 'kuka'.*sim"),
        ({"driver": "no.such:Driver"}, "cannot be loaded"),
        ({"driver": "pathlib:Path"}, "does not drive an arm"),
        ({"nosie": 1}, "nosie.*noise"),
        ({"start": [0] * 7}, "options.start puts joint 4"),
        ({"table": 0.4}, "inside the table"),
        ({"rate": 125, "watchdog": 0.01}, "two periods"),
    ],
)
def test_wrong_settings_are_named(settings, words):
    with pytest.raises(ConfigError, match=words):
        Rig(**settings)


def test_it_will_not_start_on_a_pose_mismatch(monkeypatch):
    closed = []
    monkeypatch.setattr(
        SimDriver, "read", lambda self, now: Reading(self.arm.home, [0] * 7, pose=[0, 0, 0, 1, 0, 0, 0])
    )
    monkeypatch.setattr(SimDriver, "close", lambda self: closed.append(True))
    with pytest.raises(DeviceError, match="will not move"):
        Rig()
    assert closed


def test_a_failed_recovery_does_not_send_the_robot_back_to_the_last_command(monkeypatch):
    rig = Rig("ur5e", 500)
    moved = [angle + 0.5 for angle in rig.state.q]  # from the pendant, where the tool was changed too
    monkeypatch.setattr(
        SimDriver, "read", lambda self, now: Reading(moved, [0] * 6, pose=[0, 0, 0, 1, 0, 0, 0])
    )
    with pytest.raises(DeviceError, match="will not move"):
        rig.ask(RecoverArm())
    rig.commands.clear()
    rig.sleep(0.05)
    assert rig.state.fault and not rig.commands
    monkeypatch.setattr(SimDriver, "read", lambda self, now: Reading(moved, [0] * 6))
    rig.ask(RecoverArm())
    rig.rest()
    assert rig.state.fault is None and rig.commands[-1].q == moved


def test_a_mismatch_names_its_likely_cause():
    def load(model, **settings):
        return load_arm(ArmConfig(driver="sim", model=model, **settings))

    def mismatch(real):
        return Kinematics(arm).mismatch(arm.home, tool_poses(real, arm.home).tolist())

    arm = load("ur5e")
    assert mismatch(arm) is None
    assert "not a ur5e" in mismatch(load("ur10e"))
    assert "tool probably differs" in mismatch(load("ur5e", tool=Tool()))
    bent = replace(arm.joints[2], xyz=(-0.427, 0, 0))
    assert "calibration" in mismatch(replace(arm, joints=[*arm.joints[:2], bent, *arm.joints[3:]]))
