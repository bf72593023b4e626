"""The figures of episodes and cameras. Name the parts to run: headset, ticks, crash, export, train.

`headset` needs `.ci/install-webxr`. `export` and `train` need `.ci/install-lerobot`, and `train` also
LeRobot's extra `training` in that environment.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from cells import HILCTL, running_cell, until
from devices import INSTALLED
from filming import facing, filmed_cell, lag, marker_offset

import hilctl
from hilctl.client import open_library
from hilctl.drivers.sim import simulate
from hilctl.messages.supervisor import GetProcesses

LEROBOT = INSTALLED / "lerobot/bin"
CELL = """
watchdog = 2.0
arm = { driver = "sim", model = "fr3" }
cameras.side = { driver = "sim-camera", options.position = [0.3, 1.2, 0.5] }
[cameras.front]
driver = "sim-camera"
options = { position = [1.8069, 0, 0.4869], look_at = [0.3069, 0, 0.4869], fov = 0.5, marker = true }
"""
THEIR_WRITER = """
import sys, time, numpy as np
from lerobot.configs.video import RGBEncoderConfig
from lerobot.datasets import LeRobotDataset
from hilctl.client import open_library
from hilctl.files.lerobot.rows import sample
from hilctl.files.recording.h264 import decode

home, streaming, spent = sys.argv[1], sys.argv[2] == "streaming", 0.0
features = {key: dict(dtype="float32", shape=(8,), names=None) for key in ("observation.state", "action")}
features["observation.images.front"] = dict(dtype="video", shape=(480, 640, 3), names=None)
encoder = RGBEncoderConfig(vcodec="h264", g=1, crf=23, preset="superfast")
dataset = LeRobotDataset.create(
    "local/theirs", 30, features, root=f"{home}/{sys.argv[2]}", rgb_encoder=encoder,
    streaming_encoding=streaming, encoder_queue_maxsize=1000, image_writer_threads=0 if streaming else 4,
)
library = open_library(home)
for ref in sys.argv[3:]:
    rows = sample(library.demo(ref), library.videos(ref), 30)
    images = list(map(decode, rows.pictures["front"]))
    began = time.perf_counter()
    for i, image in enumerate(images):
        frame = {key: rows.columns[key][i] for key in ("observation.state", "action")}
        dataset.add_frame(frame | {"observation.images.front": image, "task": "Sway"})
    dataset.save_episode()
    spent += time.perf_counter() - began
dataset.finalize()
print(spent)
"""


def headset(home):
    from headset_session import record_in_vr

    record_in_vr(home, episodes=50, reset_every=10, attempts=1)
    with open_library(home) as library:
        good = [entry.ref for entry in library.list() if entry.success]
        print(f"the arm was steered in {sum((library.demo(ref)['steering'] == 2).any() for ref in good)}")
        exported = library.export("serve", home / "set", format="lerobot")
    print(f"of 50 episodes, {len(good)} are kept as good and {len(exported.refs)} exported", exported.notes)


def filming(home, **env):
    (home / "cell.toml").write_text(CELL)
    return running_cell(home, home / "cell.toml", env=env)


def ticks(home, rounds=5):
    """The cameras' processes are frozen and thawed in turn, while a take records a moving arm."""
    with filming(home, HILCTL_REALTIME="1") as up, hilctl.connect(home) as cell:
        until(lambda: up.bus.running("camera.front") and up.bus.running("camera.side"), 120)
        cameras = [each.pid for name, each in cell.ask(GetProcesses()).items() if name.startswith("camera")]
        counts = {signal.SIGSTOP: [], signal.SIGCONT: []}
        for number in [*counts] * rounds:
            for pid in cameras:
                os.kill(pid, number)
            cell.sleep(0.7)
            with cell.record("sway", guide=False, countdown=0):
                before = cell.status()
                for y in 0.15, -0.15:
                    cell.move_by((0, y, 0), speed=0.25).wait()
                after = cell.status()
            counts[number].append((after.late_ticks - before.late_ticks, after.ticks - before.ticks))
        for what, rows in zip(("without", "with"), counts.values(), strict=True):
            print(f"late ticks {what} cameras: {[late for late, _ in rows]} of {sum(n for _, n in rows):,}")
        demo, video = cell.demo("sway"), cell.videos("sway")["front"]
    seen, true = np.array([*map(marker_offset, video)]), np.interp(video.t, demo.t, demo.position[:, 1])
    print(f"{len(video) / demo.duration:.1f} pictures a second,", end=" ")
    print(f"which trail their states by {1000 * lag(seen, true, np.gradient(true, video.t)):.2f} ms")


def crash(home):
    with filming(home) as up, hilctl.connect(home) as cell:
        until(lambda: up.bus.running("camera.front") and up.bus.running("camera.side"), 120)
        for seconds in 1.03, 1.29:
            teach = up.pid("teach")
            with cell.record("cut", guide=False, countdown=0) as take:
                take.add("began", began := cell.now(), stamp=began)
                cell.sleep(seconds)
                os.kill(teach, signal.SIGKILL)
                elapsed, take.state.stage = cell.now() - began, "kept"
            until(lambda: cell.processes()["teach"].state == "dead")
            cell.recover()
            demo = cell.demo("cut")
            end = demo.t[np.isfinite(demo["began"])][0] + elapsed
            video = max(end - each.t[-1] for each in cell.videos("cut").values())
            print(f"kill -9 of teach lost {end - demo.t[-1]:.3f} s of state and {video:.3f} s of video")


def episodes(home, size):
    with simulate(filmed_cell(size=size, front=facing((0.3069, 0, 0.4869))), home) as cell:
        for _ in range(3):
            with cell.record("sway", task="Sway", guide=False, countdown=0):
                for y in 0.15, -0.15:
                    cell.move_by((0, y, 0)).wait()
        return [entry.ref for entry in cell.list()]


def lerobot(home, program, *arguments):
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(home / "hf")}
    done = subprocess.run([LEROBOT / program, *arguments], env=env, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done


def export(home):
    """LeRobot is handed decoded pictures, and only its writing is timed. Ours includes reading the takes."""
    refs = episodes(home, (640, 480))
    with open_library(home) as library:
        library.export(refs[0], home / "warm", format="lerobot")
        for way in "default", "streaming":
            theirs = float(lerobot(home, "python", "-c", THEIR_WRITER, home, way, *refs).stdout.split()[-1])
            began = time.perf_counter()
            frames = library.export("sway", home / f"ours-{way}", format="lerobot").frames
            ours = time.perf_counter() - began
            print(f"{frames} frames: {ours:.2f} s, LeRobot's {way} {theirs:.2f} s: {theirs / ours:.1f}×")
    shelf = home / "library/demos/sway"
    for count in 20, 200, 400:
        for version in range(4, count + 1):
            if not (shelf / str(version)).exists():
                (shelf / str(version)).symlink_to(shelf / "1")
        words = [*HILCTL, "export", "sway", home / f"set{count}", "--format", "lerobot"]
        peak = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2][2])"
        env, began = os.environ | {"HILCTL_HOME": str(home)}, time.perf_counter()
        kb = int(subprocess.check_output([sys.executable, "-c", peak, *words], env=env).split()[-1])
        print(f"`hilctl export` of {count} episodes: {time.perf_counter() - began:.1f} s, {kb / 1000:.0f} MB")


def train(home):
    episodes(home, (96, 72))
    with open_library(home) as library:
        library.export("sway", home / "set", format="lerobot")
    policy = {"type": "act", "device": "cpu", "push_to_hub": "false", "pretrained_backbone_weights": "null"}
    policy |= {
        "dim_model": 32,
        "dim_feedforward": 64,
        "n_heads": 2,
        "n_encoder_layers": 1,
        "use_vae": "false",
    }
    policy |= {"chunk_size": 10, "n_action_steps": 10, "optimizer_lr": 1e-3}
    options = {f"policy.{key}": value for key, value in policy.items()}
    options |= {"dataset.repo_id": "local/sway", "dataset.root": home / "set", "output_dir": home / "trained"}
    options |= {"steps": 60, "batch_size": 4, "log_freq": 20, "num_workers": 0}
    done = lerobot(home, "lerobot-train", *(f"--{key}={value}" for key, value in options.items()))
    print("ACT's loss, every 20 steps:", [word for word in done.stderr.split() if word.startswith("loss:")])


if __name__ == "__main__":
    for part in sys.argv[1:] or ["headset", "ticks", "crash", "export"]:
        with tempfile.TemporaryDirectory() as folder:
            {each.__name__: each for each in (headset, ticks, crash, export, train)}[part](Path(folder))
