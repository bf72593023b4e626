"""A tracker that plays a file or a script, with the faults of a real one."""

import math
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta
from scipy.spatial.transform import Rotation

from hilctl.errors import InputError, NotFoundError
from hilctl.messages import Request
from hilctl.messages.packing import unpack
from hilctl.messages.trackers import Body, Locate, Script
from hilctl.trajectory import Array, Trajectory

from .driver import Frame, Tracker, TrackerOptions, TrackerSetup, Up
from .frames import IDENTITY, full_pose

Seconds = Annotated[float, Meta(ge=0, le=86400)]

LEVER = 0.1
"""Metres between a body's markers: the noise of its orientation is `noise` over this."""
RECENTRE_SHIFT, RECENTRE_TURN = (0.4, 0.3, 0.0), Rotation.from_rotvec([0, 0, 0.7])


class SimulatedOptions(TrackerOptions, kw_only=True):
    bodies: dict[str, list[float] | str] = msgspec.field(default_factory=dict)
    """Each is a pose to stand at, or a demonstration's file to play, in the base frame."""
    loop: bool = False
    rate: Annotated[float, Meta(ge=10, le=1000)] = 90.0
    noise: Annotated[float, Meta(ge=0, le=0.1)] = 0.0
    delay: Annotated[float, Meta(ge=0, le=10)] = 0.0
    dropouts: list[tuple[Seconds, Seconds]] = msgspec.field(default_factory=list)
    """The start and the length of each time that nothing is tracked."""
    frame: list[float] | None = None
    """`T_base_tracker`. With it the tracker needs calibrating, as a real one does."""
    up: Up = "z"
    seed: Annotated[int, Meta(ge=0)] = 0


@dataclass
class _SimulatedBody:
    path: Array
    """Rows of a time and a pose."""
    start: float = 0.0
    loop: bool = False
    hidden: bool = False
    buttons: dict[str, float] = field(default_factory=dict)

    def pose(self, time: float) -> Array:
        time -= self.start
        if self.loop and self.path[-1, 0] > 0:
            time %= self.path[-1, 0]
        after = bisect_right(self.path[:, 0], time)
        if after in (0, len(self.path)):
            return np.array(self.path[max(after - 1, 0), 1:])
        a, b = self.path[after - 1], self.path[after].copy()
        b[4:] *= math.copysign(1, a[4:] @ b[4:])
        pose: Array = (a + (b - a) * (time - a[0]) / (b[0] - a[0]))[1:]
        pose[3:] /= np.linalg.norm(pose[3:])
        return pose


class SimulatedTracker(Tracker):
    Options = SimulatedOptions

    def __init__(self, setup: TrackerSetup, options: SimulatedOptions) -> None:
        self.up, self.in_base_frame = options.up, options.frame is None
        self.anchored = not self.in_base_frame
        self._options = options
        self._bodies = {
            name: _SimulatedBody(_configured_path(name, source), loop=options.loop)
            for name, source in options.bodies.items()
        }
        frame = IDENTITY if options.frame is None else full_pose(options.frame, "the tracker's frame")
        self._shift, self._turn = np.array(frame[:3]), Rotation.from_quat(frame[3:])
        self._random = np.random.default_rng(options.seed)
        self._in_flight: deque[Frame] = deque()
        self._delay, self._unplugged = options.delay, False
        self._recentres = self._connections = self._captures = 0
        self._start: float | None = None
        self._time = 0.0

    def poll(self, now: float) -> list[Frame]:
        if self._start is None:
            self._start = now
        self._time = now - self._start
        if (due := int(self._time * self._options.rate) + 1) > self._captures:
            # After a stall it catches up, as from a network's buffer, but on no more than a second.
            for capture in range(max(self._captures, due - int(self._options.rate)), due):
                if not self._unplugged:
                    time = capture / self._options.rate
                    frame = Frame(
                        self._start + time, self._see(time), str(self._recentres), self._connections
                    )
                    self._in_flight.append(frame)
            self._captures = due
        arrived = []
        while self._in_flight and self._in_flight[0].stamp + self._delay <= now:
            arrived.append(self._in_flight.popleft())
        return arrived

    def silence(self) -> str:
        return "the simulated tracker is " + ("unplugged" if self._unplugged else f"{self._delay:g} s late")

    def handle(self, request: Request[Any]) -> Any:
        match request:
            case Script():
                return self._script(request)
            case Locate():
                return tuple(self._body(request.body).pose(self._time).tolist())
        return super().handle(request)

    def _script(self, script: Script) -> None:
        if script.delay is not None and not 0 <= script.delay <= 10:
            raise InputError(f"the delay is {script.delay} s; it must be from 0 to 10")
        if script.path is not None:
            path = np.array(unpack(script.path))
            if path.shape[1:] != (8,) or not len(path) or not (np.diff(path[:, 0]) >= 0).all():
                raise InputError("a path is rows of t x y z qx qy qz qw, in the order of t")
            body = self._bodies.setdefault(script.body, _SimulatedBody(path))
            body.path, body.start, body.loop = path, self._time, False
        if script.buttons:
            self._body(script.body).buttons.update(script.buttons)
        if script.hidden is not None:
            self._body(script.body).hidden = script.hidden
        if script.delay is not None:
            self._delay = script.delay
        if script.unplugged is not None:
            self._connections += self._unplugged and not script.unplugged
            self._unplugged = script.unplugged
        if script.recentre:
            self._shift, self._turn = self._shift + RECENTRE_SHIFT, RECENTRE_TURN * self._turn
            self._recentres += 1
            self.anchored = False  # the next session starts from the cell file's frame again

    def _body(self, name: str) -> _SimulatedBody:
        if name not in self._bodies:
            raise NotFoundError(f"there is no body {name!r} yet; place it first")
        return self._bodies[name]

    def _see(self, time: float) -> dict[str, Body]:
        if not self._bodies:
            return {}
        dark = any(start <= time < start + length for start, length in self._options.dropouts)
        poses = np.array([body.pose(time) for body in self._bodies.values()])
        recorded = np.isfinite(poses).all(axis=1) & poses[:, 3:].any(axis=1)
        poses[~recorded] = IDENTITY
        positions = self._turn.apply(poses[:, :3] - self._shift, inverse=True)
        turns = self._turn.inv() * Rotation.from_quat(poses[:, 3:])
        if noise := self._options.noise:
            positions += self._random.normal(0, noise, positions.shape)
            turns = turns * Rotation.from_rotvec(self._random.normal(0, noise / LEVER, positions.shape))
        seen = np.c_[positions, turns.as_quat()]
        if self.up == "y":
            seen = seen[:, [0, 2, 1, 3, 5, 4, 6]] * [1, 1, -1, 1, 1, -1, 1]
        # As on a real system, a body that is not tracked still carries a plausible pose.
        return {
            name: Body(
                tuple(pose[:3]), tuple(pose[3:]), good and not (dark or body.hidden), dict(body.buttons)
            )
            for (name, body), pose, good in zip(
                self._bodies.items(), seen.tolist(), recorded.tolist(), strict=True
            )
        }


def path_of(demo: Trajectory) -> Array:
    """Rows of the seconds from the start, a position, m, and `quat_xyzw`."""
    if demo.position is None:
        raise InputError("a tracked body can play poses only, and this demonstration has joints alone")
    turns = np.tile(IDENTITY[3:], (len(demo), 1)) if demo.quat_xyzw is None else demo.quat_xyzw
    return np.column_stack([demo.t - demo.t[0], demo.position, turns])


def _configured_path(body: str, source: list[float] | str) -> Array:
    if isinstance(source, str):
        from hilctl.files import read_demo

        return path_of(read_demo(Path(source).expanduser(), up="z"))
    return np.array([[0.0, *full_pose(source, f"the pose of {body}")]])
