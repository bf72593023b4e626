"""A tracker's host on its own, as a link: in simulated time, or in real time for a real client."""

import time
from itertools import pairwise

import msgspec
import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from hilctl.config import CellConfig
from hilctl.control.clutch import Clutch
from hilctl.drivers.trackers.host import TrackerHost
from hilctl.drivers.trackers.puppet import Puppet
from hilctl.messages.trackers import Body, Poses

TICK = 0.001
STEPS = np.diag([0.05, -0.05, 0.05, 0.4, 0.4, 0.4])
"""Forward, right and up, then a turn about each of the base's axes."""


def cell_with(driver, host=None, **options):
    tracker = {"driver": driver, "host": host, "options": options}
    return msgspec.convert({"arm": {"driver": "sim", "model": "fr3"}, "trackers": {"t": tracker}}, CellConfig)


class Tool:
    """An ideal tool that teleoperation steers, with a speed limit."""

    def __init__(self, scale=1.0, body=None, speed=np.inf):
        self.teleop = Clutch(scale, body, TICK)
        self.pose = np.array([0.4, 0.0, 0.3, 1.0, 0.0, 0.0, 0.0])
        self.twist = np.zeros(6)
        self.speed = speed
        self._start = self.pose.copy()

    def tick(self, now, frames=()):
        for poses in frames:
            self.teleop.observe(poses, now)
        self.teleop.steer(now, self.pose, self.twist)
        if self.twist.any():
            v, w = self.twist[:3], self.twist[3:]
            self.pose[:3] += v * TICK * min(1, self.speed / max(np.linalg.norm(v), 1e-12))
            x, y, z = w * TICK / 2
            self.pose[3:] += [[0, -z, y, x], [z, 0, -x, y], [-y, x, 0, z], [-x, -y, -z, 0]] @ self.pose[3:]
            self.pose[3:] /= np.linalg.norm(self.pose[3:])

    def moved(self):
        """The shift and the turn since the last call."""
        start, self._start = self._start, self.pose.copy()
        return motion(start, self.pose)


def motion(start, end):
    turn = Rotation.from_quat(end[3:]) * Rotation.from_quat(start[3:]).inv()
    return np.r_[np.subtract(end[:3], start[:3]), turn.as_rotvec()]


class SimulatedRig:
    def __init__(self, home, tool=None, **options):
        self.host = TrackerHost(cell_with("sim-tracker", **options), "t", home)
        self.tool = tool or Tool()
        self.time = 100.0
        self.frames = []
        self.hand = Puppet(self, "t", "hand")
        self.sleep(TICK)

    def ask(self, request, progress=None):
        return self.host.handle(request)

    def now(self):
        return self.time

    def sleep(self, seconds):
        for _ in range(round(seconds / TICK)):
            self.time += TICK
            frames = self.host.step(self.time)
            self.frames += frames
            self.tool.tick(self.time, frames)


class LiveRig:
    def __init__(self, home, driver, host=None, link=None, **options):
        self.host = TrackerHost(cell_with(driver, host, **options), "t", home, link)
        self.frames = []

    def until(self, wanted, timeout=20, meanwhile=lambda: None):
        """The first frame from now on that is `wanted`."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            meanwhile()
            self.host.driver.wait(0.01)
            frames = self.host.step(time.monotonic())
            self.frames += frames
            for poses in frames:
                if wanted(poses):
                    return poses
        raise AssertionError(f"no such frame came; the last was {self.frames[-1:]}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.host.close()


def hand_poses(forward, left, up):
    """In a device's own axes: a start, then steps forward, right and up, and a turn about each axis."""
    axes = np.array([forward, left, up], float)
    position, turn = np.array([0.3, 1.1, -0.2]), Rotation.from_rotvec([0.3, -0.5, 0.9])
    poses = [np.r_[position, turn.as_quat()]]
    for step in STEPS:
        position, turn = position + step[:3] @ axes, Rotation.from_rotvec(step[3:] @ axes) * turn
        poses.append(np.r_[position, turn.as_quat()])
    return poses


def tool_steps(bodies):
    """How the tool moves while a gripped hand glides from each published pose to the next."""
    tool, now, steps = Tool(), 0.0, []
    for grip, a, b in [(0, bodies[0], bodies[0]), *((1, a, b) for a, b in pairwise(bodies))]:
        turns = Slerp([0, 1], Rotation.from_quat([a.quat_xyzw, b.quat_xyzw]))
        for share in np.clip(np.arange(40) / 20, 0, 1):
            position = np.array(a.position) * (1 - share) + np.array(b.position) * share
            hand = Body(tuple(position), tuple(turns(share).as_quat()), True, {"grip": grip})
            for tick in range(10):
                now += TICK
                tool.tick(now, [] if tick else [Poses("t", 0, now, {"hand": hand}, aligned=True)])
        steps.append(tool.moved())
    return np.array(steps[1:])


def assert_the_tool_copies(rig, name, show, poses):
    """`show(pose)` makes the device report that pose."""
    bodies = []
    for pose in poses:
        show(pose)
        bodies.append(rig.until(lambda p: _is_new(p.find(name), bodies) and p.aligned).find(name))
    assert tool_steps(bodies) == pytest.approx(STEPS, abs=5e-4)


def _is_new(body, earlier):
    if not (body and body.valid):
        return False
    last = earlier[-1].position + earlier[-1].quat_xyzw if earlier else None
    return not last or abs(motion(last, body.position + body.quat_xyzw)).max() > 0.01
