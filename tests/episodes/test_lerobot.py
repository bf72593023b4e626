"""Unmodified LeRobot, in the environment that `.ci/install-lerobot` makes, with an export and the plug-in."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cells import running_cell, until
from devices import INSTALLED
from filming import filmed_cell
from scipy.spatial import KDTree

import hilctl
from hilctl.drivers.sim import simulate
from hilctl.drivers.trackers.puppet import Puppet

pytestmark = pytest.mark.lerobot
BIN = INSTALLED / "lerobot/bin"
CELL = """
watchdog = 2.0
arm = { driver = "sim", model = "fr3" }
limits.table = -0.05
"""
DEVICES = """
trackers.mocap = { driver = "sim-tracker", options.bodies.wand = [0.45, 0, 0.3, 1, 0, 0, 0] }
cameras.front = { driver = "sim-camera", width = 160, height = 120 }
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if not (BIN / "lerobot-replay").exists():
        pytest.skip("needs LeRobot: source .ci/install-lerobot")
    return tmp_path_factory.mktemp("lerobot")


@pytest.fixture(scope="module")
def takes(folder):
    """Two, each as its motion and its video. They are exported to `set`."""
    with simulate(filmed_cell(front={})) as cell:
        for task, moves in ("Go round", [(0.08, 0, 0), (0, 0.08, -0.05)]), ("Go up", [(0, 0, 0.03)]):
            with cell.record("go", task=task, guide=False, countdown=0) as take:
                for move in moves:
                    cell.move_by(move).wait()
                cell.gripper(0)
                take.finish(success=True)
        exported = cell.export("go", folder / "set", format="lerobot")
        return [(cell.demo(ref), cell.videos(ref)["front"]) for ref in exported.refs]


@pytest.fixture
def up(folder, request):
    (folder / "cell.toml").write_text(CELL + request.param)
    # Without priority, a busy machine skips ticks, and the simulated arm falls behind LeRobot's clock.
    with running_cell(folder / "home", folder / "cell.toml", env={"HILCTL_REALTIME": "1"}) as up:
        until(lambda: not request.param or up.bus.running("camera.front"), 120)
        yield up


def start(folder, program, *arguments):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(folder / "hf"), "HILCTL_HOME": str(folder / "home")}
    return subprocess.Popen([BIN / program, *arguments], env=os.environ | offline, stdin=subprocess.DEVNULL)


def test_lerobot_reads_the_same_states_actions_and_frames(folder, takes):
    script = Path(__file__).with_name("read_with_lerobot.py")
    assert start(folder, "python", script, folder / "set", folder / "read.npz").wait() == 0
    read = dict(np.load(folder / "read.npz"))
    assert read["mean_action"] == pytest.approx(read["action"].mean(axis=0), abs=1e-5)
    for number, (demo, video) in enumerate(takes):
        rows = read["episode_index"] == number
        now = np.searchsorted(demo.t, video.t - 1e-6)
        assert read["observation.state"][rows] == pytest.approx(
            np.c_[demo.joints, demo.gripper][now], abs=1e-6
        )
        commands = demo["commanded_joints"][np.minimum(now + 33, len(demo) - 1)]
        assert read["action"][rows, :7] == pytest.approx(commands, abs=1e-6)
        pictures = np.rint(255 * read["observation.images.front"][rows]).transpose(0, 2, 3, 1)
        assert abs(pictures - np.array(list(video))).max() == 0
        assert set(read["task"][rows]) == {["Go round", "Go up"][number]}


@pytest.mark.parametrize("up", [""], ids=["bare"], indirect=True)
def test_lerobots_replay_drives_the_cell_within_2_mm(folder, takes, up):
    with hilctl.connect(up.home) as cell:
        with cell.record("replayed", guide=False, countdown=0):
            dataset = (
                "--dataset.repo_id=local/takes",
                f"--dataset.root={folder / 'set'}",
                "--dataset.episode=0",
            )
            assert (
                start(folder, "lerobot-replay", "--robot.type=hilctl", *dataset, "--play_sounds=false").wait()
                == 0
            )
        replayed, shown = cell.demo("replayed"), takes[0][0]
        assert cell.status().mode == "hold" and cell.status().gripper < 0.005
    pairs = (shown.position, replayed.position), (replayed.position[::5], shown.position)
    worst = max(KDTree(path).query(points)[0].max() for points, path in pairs)
    print(f"the paths lie within {1000 * worst:.2f} mm of each other")
    assert worst < 0.002


@pytest.mark.parametrize("up", [DEVICES], ids=["filmed"], indirect=True)
def test_lerobot_records_the_cells_own_teleoperation(folder, takes, up):
    import pyarrow.parquet as pq

    devices = "--robot.type=hilctl", "--teleop.type=hilctl", "--play_sounds=false"
    options = {"repo_id": "local/shown", "root": folder / "shown", "single_task": "Sway", "num_episodes": 1}
    options |= {"episode_time_s": 4, "push_to_hub": "false", "rgb_encoder.vcodec": "h264"}
    dataset = [f"--dataset.{key}={value}" for key, value in options.items()]
    with hilctl.connect(up.home) as cell, start(folder, "lerobot-record", *devices, *dataset) as recording:
        wand, way = Puppet(cell.link, "mocap", "wand"), 0.04
        until(lambda: cell.status().mode == "teleop" or recording.poll() is not None, 200)
        while cell.status().mode == "teleop":
            wand.release("grip")
            wand.press("grip")
            wand.move((0, way := -way, 0), seconds=0.5)
    assert recording.returncode == 0
    data = pq.read_table(folder / "shown/data").to_pydict()
    action, state = np.array(data["action"]), np.array(data["observation.state"])
    assert np.ptp(action, axis=0).max() > 0.02 and np.median(abs(action - state)) < 0.005
    ours, theirs = (json.loads((folder / name / "meta/info.json").read_text()) for name in ("set", "shown"))
    for key in "action", "observation.state", "observation.images.front":
        for part in "dtype", "shape", "names":
            assert ours["features"][key][part] == theirs["features"][key][part]
