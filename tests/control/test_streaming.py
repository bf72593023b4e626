import math
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from cells import running_cell, until
from gymnasium.utils.env_checker import check_env
from monitor import violations
from scipy.spatial.transform import Rotation
from skills import tracked_cell

import hilctl
from hilctl.client import Cell
from hilctl.drivers.sim import simulate
from hilctl.drivers.trackers.puppet import Puppet
from hilctl.errors import InputError, RefusedError, StoppedError
from hilctl.gym import CellEnv
from hilctl.models.tables import angles

X, Y, Z = np.eye(7)[:3]


@pytest.fixture(params=["franka", "ur"])
def cell(request):
    with simulate(request.param) as cell:
        setpoints = cell.link.subscribe("setpoint")
        yield cell
        cell.sleep(0.02)
        assert not violations(cell.arm(), cell.config(), [setpoint.q for setpoint in setpoints.take()])


@pytest.fixture
def franka():
    with simulate("franka") as cell:
        yield cell


def sent(cell, stream, seconds, rate=20, **targets):
    """Send each of these functions of the time, and give the feedback."""
    began, replies = cell.now(), []
    while (t := cell.now() - began) < seconds:
        replies.append(stream.send(**{name: target(t) for name, target in targets.items()}))
        cell.sleep(1 / rate)
    return replies


def measured(states, began=0.0):
    taken = states.take()
    return np.array([s.stamp - began for s in taken]), np.array([[*s.position, *s.quat_xyzw] for s in taken])


def is_still(cell):
    cell.sleep(0.4)
    here = cell.pose()
    cell.sleep(0.5)
    return cell.status().mode == "hold" and math.dist(here[:3], cell.pose()[:3]) < 0.0003


@pytest.mark.parametrize(("rate", "lag"), [(5, 0.22), (20, 0.07), (500, 0.03)])
def test_untimed_targets_are_followed_one_step_late(cell, rate, lag):
    start, states, began = np.array(cell.pose()), cell.link.subscribe("state"), cell.now()
    with cell.stream() as stream:
        sent(cell, stream, 3.5, rate, pose=lambda t: start + 0.05 * math.sin(math.pi * t) * Y)
        t, poses = measured(states, began)
    waves = np.c_[np.sin(np.pi * t), -np.cos(np.pi * t), t**0]
    a, b, _ = np.linalg.lstsq(waves[t > 1.5], poses[t > 1.5, 1])[0]
    assert math.hypot(a, b) == pytest.approx(0.05, rel=0.03)
    assert math.atan2(b, a) / math.pi < lag + (0 if cell.arm().compliant else 0.03)


def test_late_chunks_are_met_at_their_times_whatever_the_sign_of_their_quaternions(cell):
    start, states, began = np.array(cell.pose()), cell.link.subscribe("state"), cell.now()
    random = np.random.default_rng(0)

    def path(t):
        wave = 1 - np.cos(2 * t.clip(0))
        turn = Rotation.from_rotvec(np.outer(wave, [0.1, 0, 0.2])) * Rotation.from_quat(start[3:])
        return np.c_[start[:3] + np.outer(wave, [0.03, 0.06, -0.03]), turn.as_quat()]

    with cell.stream() as stream:
        for n in range(30):
            cell.sleep(began + 0.1 * n + random.uniform(0.03, 0.07) - cell.now())
            poses = path(t := 0.1 * np.arange(n, n + 8))
            poses[:, 3:] *= random.choice([-1, 1], (8, 1))
            assert not stream.send(pose=poses, at=began + t).dropped
        t, poses = measured(states, began)
        assert stream.send(pose=start, at=cell.now() - 0.1).dropped
    assert np.linalg.norm(poses[:, :3] - path(t)[:, :3], axis=1)[t > 0.5].max() < 0.001
    assert angles(poses[:, 3:], path(t)[:, 3:]).max() < 0.005
    assert math.dist(cell.pose()[:3], path(np.array([3.6]))[0, :3]) < 0.0005


def test_a_chunk_replaces_the_old_one_from_its_first_time_on(franka):
    start, t = np.array(franka.pose()), np.linspace(0, 2, 21)
    with franka.stream() as stream:
        began = franka.now()
        stream.send(pose=start + np.outer(0.05 * t, Y), at=began + t)
        stream.send(pose=start + np.outer(0.05 * t[10:16], Y) + 0.01 * Z, at=began + t[10:16])
        franka.sleep(0.9)
        assert franka.pose()[:3] == pytest.approx((start + 0.045 * Y)[:3], abs=0.0005)
    assert franka.pose()[:3] == pytest.approx((start + 0.075 * Y + 0.01 * Z)[:3], abs=0.0005)


@pytest.mark.parametrize("step", [0.002, 0.08])
def test_a_jump_is_reached_and_not_overshot(cell, step):
    start, states = np.array(cell.pose()), cell.link.subscribe("state")
    with cell.stream() as stream:
        sent(cell, stream, 0.45, pose=lambda t: start[:3] + (t > 0.22) * step * Y[:3])
    y = measured(states)[1][:, 1] - start[1]
    assert y[-1] == pytest.approx(step, abs=0.0003) and y.max() < step + 0.0005


def test_joints_and_twists_are_followed(cell):
    q = np.array(cell.status().q)
    with cell.stream() as stream:
        sent(cell, stream, 1.2, joints=lambda t: q + 0.1 * min(t, 1))
    assert cell.status().q == pytest.approx(q + 0.1, abs=0.002)
    start = np.array(cell.pose())
    with cell.stream() as stream:
        sent(cell, stream, 1.5, twist=lambda t: np.array([0, 0.05, 0, 0, 0, 0.2]) * (t < 0.99))
    assert cell.pose()[:3] == pytest.approx((start + 0.05 * Y)[:3], abs=0.001)
    assert angles(np.array(cell.pose()[3:]), start[3:]) == pytest.approx(0.2, abs=0.005)


@pytest.mark.parametrize("ending", ["silence", "stop", "guide", "an exception"])
def test_a_stream_that_has_ended_stays_ended(franka, ending):
    stream = franka.stream()
    sent(franka, stream, 0.5, twist=lambda t: [0, 0.1, 0, 0, 0, 0])
    if ending == "an exception":
        with pytest.raises(KeyError), stream:
            raise KeyError
    elif ending != "silence":
        getattr(franka, ending)()
        franka.stop()
    assert is_still(franka)
    with pytest.raises(RefusedError, match="no target came" if ending == "silence" else "stopped"):
        stream.send(twist=[0, 0.1, 0, 0, 0, 0])
    with franka.stream(), pytest.raises(RefusedError, match="has ended"):
        stream.send(twist=[0, 0.1, 0, 0, 0, 0])
    assert is_still(franka)


def test_another_client_s_stop_is_not_hidden_by_the_end_of_the_block(franka):
    start = np.array(franka.pose())
    with pytest.raises(StoppedError, match="short of"), franka.stream() as stream:
        stream.send(pose=[start, start + 0.2 * Y], at=franka.now() + np.array([0, 2]))
        franka.sleep(0.5)
        Cell(franka.link).stop()


@pytest.mark.parametrize("kind", ["joints", "twist"])
def test_at_the_end_of_a_joint_s_range_no_other_joint_makes_up_for_it(cell, kind):
    q, upper = np.array(cell.status().q), cell.arm().joints[-1].upper
    q[-1] = upper - 0.3
    cell.move_joints(q, confirmed=True).wait()
    start, stream = cell.pose(), cell.stream()
    target = {"joints": lambda t: q + 0.5 * t * np.eye(len(q))[-1], "twist": lambda t: [0, 0, 0, 0, 0, -0.8]}
    assert "position" in sent(cell, stream, 2, **{kind: target[kind]})[-1].limit
    assert math.dist(cell.pose()[:3], start[:3]) < 0.002
    assert cell.status().q[:-1] == pytest.approx(q[:-1], abs=0.01 if kind == "joints" else 0.25)
    assert Rotation.from_quat(cell.pose()[3:]).apply([0, 0, 1])[2] < -0.9999
    if kind == "joints":
        with pytest.raises(hilctl.SkillError, match="position limit"):
            stream.close()


def test_a_stream_has_one_owner(franka):
    with franka.stream():
        for other in (franka.stream, franka.home):
            with pytest.raises(RefusedError, match="is streaming"):
                other()


def test_bad_targets_are_explained_and_move_nothing(franka):
    here, q = np.array(franka.pose()), np.array(franka.status().q)
    near, now = here + 0.02 * Y, franka.now()
    with franka.stream() as stream:
        for targets, words in [
            ({"pose": here + 0.2 * Y}, "0.200 m from the tool"),
            ({"pose": [*here[:3], 0, 0, 0, 1]}, "turned"),
            ({"joints": q + 1}, "rad from joint"),
            ({"pose": [near, near * np.nan], "at": [now + 1, now + 2]}, "target 2"),
            ({"pose": [*near[:3], 0, 0, 0, 0]}, "length 1"),
            ({"pose": [near, near], "at": [now + 1, now + 1]}, "later"),
            ({"pose": [near, near], "at": [now + 1]}, "times"),
            ({"pose": [near, near]}, "no times"),
            ({"pose": near, "at": 1.8e9}, "cell.now"),
            ({"pose": near[:6]}, "3 or 7"),
            ({"joints": q[:6]}, "7 numbers"),
            ({"twist": [math.inf] * 6}, "finite"),
            ({"pose": "here"}, "not an array"),
            ({"pose": near, "joints": q}, "one of"),
            ({"pose": near, "gripper": 40}, "width"),
            ({"pose": near, "gripper": math.nan}, "width"),
        ]:
            with pytest.raises((InputError, RefusedError), match=words):
                stream.send(**targets)
        franka.sleep(0.3)
        stream.send(pose=here)
        with pytest.raises(InputError, match="of pose targets"):
            stream.send(joints=q)
    assert math.dist(franka.pose()[:3], here[:3]) < 0.0003


def test_a_limit_is_told_and_a_last_target_beyond_it_is_no_success(cell):
    start, stream = np.array(cell.pose()), cell.stream()
    replies = sent(cell, stream, 5, pose=lambda t: start - min(0.2 * t, 0.6) * Z)
    assert replies[3].limit is None and replies[-1].limit == "table"
    with pytest.raises(hilctl.SkillError, match="table limit"):
        stream.close()


def test_a_hand_is_told_and_the_arm_comes_back_slowly(cell):
    start = np.array(cell.pose())
    with cell.stream(timeout=3) as stream:
        assert stream.send(pose=start).intervention is None
        cell.hand.push([0, 0.1, 0], 1.0)
        assert stream.send(pose=start).intervention == "hand"
        states = cell.link.subscribe("state")
        cell.sleep(2.5)
        t, poses = measured(states)
    assert (abs(poses[100:, 1] - poses[:-100, 1]) / (t[100] - t[0])).max() < 0.13
    assert math.dist(cell.pose()[:3], start[:3]) < 0.0005


def test_an_operator_takes_over_and_the_stream_then_begins_anew():
    with simulate(tracked_cell()) as cell:
        operator, start = Puppet(cell.link, "mocap", "hand"), np.array(cell.pose())
        operator.place([0.5, 0, 0.5])
        with cell.stream(timeout=2) as stream:
            operator.release()
            stream.send(pose=start)
            operator.press()
            operator.move((0, 0.15, 0), seconds=1)
            reply = stream.send(pose=start)
            assert (reply.intervention, reply.dropped) == ("teleop", True)
            operator.release()
            cell.sleep(0.5)
            with pytest.raises(RefusedError, match="first target"):
                stream.send(pose=start)
            assert cell.pose()[1] == pytest.approx(start[1] + 0.15, abs=0.003)
            assert not stream.send(pose=start + 0.14 * Y).dropped
        assert cell.pose()[1] == pytest.approx(start[1] + 0.14, abs=0.0005)


def test_the_gripper_acts_at_its_time_and_a_measured_width_keeps_the_grasp():
    with simulate("franka", object_width=0.03) as cell, cell.stream(timeout=3) as stream:
        here = cell.pose()
        stream.send(pose=[here] * 3, at=cell.now() + np.array([0, 0.5, 1.5]), gripper=[0.08, 0.06, 0])
        cell.sleep(0.45)
        assert cell.status().gripper > 0.079
        cell.sleep(0.95)
        assert cell.status().gripper == pytest.approx(0.06, abs=0.001)
        cell.sleep(1.2)
        stream.send(pose=here, gripper=0.031)
        cell.sleep(0.3)
        assert cell.status().grasping
        stream.send(pose=here, gripper=0.08)
        stream.close()
        assert cell.status().gripper > 0.079
        assert stream.log()["target_pose"][-1] == pytest.approx(here, abs=1e-6)


def test_the_gym_environment_passes_its_check_and_tells_of_a_hand(franka):
    import gymnasium

    env = gymnasium.make("hilctl/Cell-v0", cell=franka).unwrapped
    assert isinstance(env, CellEnv)
    with pytest.MonkeyPatch.context() as patch:  # the check makes a copy of the spec, and so of the cell
        patch.setattr(type(franka), "__deepcopy__", lambda cell, _: cell, raising=False)
        check_env(env, skip_render_check=True)
    first, _ = env.reset()
    for n in range(14):
        seen, *_, info = env.step([0, 1.0 * (n < 10), 0, 0, 0, 0, 0])
    assert seen["position"] - first["position"] == pytest.approx([0, 0.1, 0], abs=0.001)
    assert not info["intervention"]
    for _ in range(70):
        env.step([0, 0, -1, 0, 0, 0, 0])
    assert [env.step([0, 0, 1, 0, 0, 0, 0])[0]["position"][2] for _ in range(3)][-1] > 0.01
    franka.hand.push([0.05, 0, 0], 0.5)
    assert env.step(np.zeros(7))[-1]["intervened_by"] == "hand"
    env.close()
    assert is_still(franka)


CLIENT = """
import time, numpy as np, hilctl
cell = hilctl.connect()
stream, t = cell.stream(), np.linspace(0, 60, 601)
stream.send(pose=cell.pose()[:3] + np.outer(np.sin(t), [0, 0.05, 0]), at=cell.now() + t)
print(flush=True)
time.sleep(60)
"""


@pytest.mark.slow
def test_a_long_chunk_ends_with_its_client_and_the_command_line_moves(home):
    with running_cell(home) as up, hilctl.connect() as cell:
        with subprocess.Popen([sys.executable, "-c", CLIENT], stdout=subprocess.PIPE) as client:
            client.stdout.readline()
            until(lambda: cell.pose()[1] > 0.02)
            client.send_signal(signal.SIGKILL)
        until(lambda: cell.status().mode == "hold", 10)
        up.hilctl("move", 0.35, -0.02, 0.45)
        up.hilctl("save-pose", "there")
        up.hilctl("move", "--by", 0, 0, -0.02, "--tool")
        assert cell.pose()[:3] == pytest.approx([0.35, -0.02, 0.47], abs=0.001)
        up.hilctl("move", "there")
        assert cell.pose()[:3] == pytest.approx([0.35, -0.02, 0.45], abs=0.001)


@pytest.mark.parametrize("name", ["visual_servo", "chunked_policy"])
def test_an_example_meets_its_own_assertion(name):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))
