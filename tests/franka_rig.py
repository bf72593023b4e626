"""franka-sim on a loopback address of its own, and a driver's host stepping against it."""

import json
import os
import subprocess
import time
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from cells import until
from devices import INSTALLED, frozen, loopback

from hilctl.arms.tables import load_arm
from hilctl.cellfile import load_cell
from hilctl.drivers.sim.model import mjcf

PYTHON = INSTALLED / "franka-sim/bin/python"
ARM = load_arm(load_cell("franka").arm)
WATCHDOG = 0.5
CARTESIAN_REFLEX = 7


class Robot:
    """Its other methods are those of `franka_server.Bench`."""

    def __init__(self, folder):
        self.host = loopback()
        model = folder / "fr3.xml"
        model.write_text(mjcf(ARM))
        self._clock = np.memmap(clock := folder / "clock", np.int64, "w+", shape=1)
        self._process = subprocess.Popen(
            [PYTHON, Path(__file__).with_name("franka_server.py"), self.host, model, clock],
            env=os.environ | {"FR3_MJCF": str(model), "OPENBLAS_NUM_THREADS": "1", "MUJOCO_GL": "disable"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __getattr__(self, name):
        def call(*arguments):
            print(json.dumps([name, *arguments]), file=self._process.stdin, flush=True)
            reply = json.loads(self._process.stdout.readline())
            return SimpleNamespace(**reply) if reply else None

        return call

    def config(self, **options):
        """The shipped cell, with a watchdog that a busy machine does not trip."""
        config = load_cell("franka", self.host)
        config.watchdog, config.arm.options = WATCHDOG, options
        return config

    def start_at(self, q):
        until(lambda: not self.look().connected)
        time.sleep(0.02)  # the server tidies up after its client
        self.reset(list(q))

    def wait(self, seconds):
        """On the robot's clock, which runs while a client is connected."""
        end = self.look().time + seconds
        until(lambda: self.look().time >= end)

    def pacer(self, rate):
        """Keeps step with the robot's clock. On a busy machine that runs slow, which would read as lag."""
        due = 0

        def wait():
            nonlocal due
            due, patience = max(due + 1000 // rate, self._clock[0]), time.monotonic() + WATCHDOG
            while self._clock[0] < due and time.monotonic() < patience:
                time.sleep(0.0002)

        return SimpleNamespace(wait=wait)

    def frozen(self):
        return frozen(self._process)

    def close(self):
        self._process.kill()
        self._process.communicate()


def start_robot(folder):
    if not find_spec("franky"):
        pytest.skip("franky is not installed: uv sync --extra franka")
    if not PYTHON.exists():
        pytest.skip(f"franka-sim is not at {PYTHON}: run .ci/install-franka")
    return Robot(folder)
