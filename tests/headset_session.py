"""A person in the emulated headset who records episode after episode, for a test and for a benchmark."""

import re
import signal
import subprocess
from pathlib import Path

import numpy as np
from browser import chromium
from cells import HILCTL, running_cell, until
from tracker_headset import Headset

import hilctl

CELL = """
watchdog = 2.0
arm = { driver = "sim", model = "fr3" }
limits = { table = -0.05, tool_speed = 1.0 }
trackers.vr.driver = "webxr"
cameras.front = { driver = "sim-camera", width = 320, height = 240 }
"""


def record_in_vr(home, episodes, reset_every, attempts):
    """Marks `episodes` takes of "serve" as good, after one that is redone. Returns what was printed."""
    Path(home).mkdir(exist_ok=True)
    (file := Path(home, "cell.toml")).write_text(CELL)
    with chromium() as browser, running_cell(home, file) as up, hilctl.connect(home) as cell:
        link = until(lambda: re.search(r"http://localhost:\d+/#\w+", up.output()))[0]
        with Headset(browser, link).start() as headset:
            until(lambda: up.bus.running("camera.front") and "Hold Align" in headset.state, 120)
            until(lambda: "hilctl teleop" in headset.state or headset.align())  # a stall voids a stroke
            cell.save_pose("start")
            words = "record serve --source vr --follow --button --task Sway --reset start"
            with subprocess.Popen([*HILCTL, *words.split()], env=up.env, stdout=subprocess.PIPE) as command:
                try:
                    _work(headset, cell, episodes, reset_every, attempts)
                except AssertionError as error:
                    error.add_note(f"the panel says {headset.state!r}; the takes are {cell.list()[-3:]}")
                    raise
                finally:
                    command.send_signal(signal.SIGINT)
                printed = command.communicate()[0].decode()
        assert command.returncode == 0 and "Traceback" not in up.output()
    return printed


def _work(headset, cell, episodes, reset_every, attempts):
    def shows(*texts):
        until(lambda: all(text in headset.state for text in texts))

    start, way = np.array(cell.pose()[:3]), 0.04
    for version in range(1, episodes + 2):
        shows("starts serve")
        headset.click("record")
        shows("Recording serve")
        before = cell.pose()[1]
        for _ in range(attempts):  # a stall of this machine releases the clutch
            headset.press("grip")
            headset.glide((way, 0, 0), 0.4)
            headset.release("grip")
            if abs(cell.pose()[1] - before) > 0.005:
                break
        way = -way
        headset.flick("good" if version > 1 else "redo")
        shows("starts serve", f"serve@{version} is {'good' if version > 1 else 'in the bin'}")
        if version % reset_every == 1:
            run = cell.status().run
            headset.click("reset")
            until(lambda run=run: (status := cell.status()).run != run and status.mode == "teleop")
            assert np.linalg.norm(cell.pose()[:3] - start) < 0.003
