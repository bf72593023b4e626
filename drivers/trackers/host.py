"""What every tracker shares: one frame of reference, calibration, and a word when it falls silent."""

import logging
import math
import secrets
from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.calibration.stored import CalibrationFile, check
from hilctl.config import CellConfig
from hilctl.errors import ConfigError, NotFoundError, RefusedError
from hilctl.link import Link, Progress, silent
from hilctl.messages import Request
from hilctl.messages.trackers import (
    Body,
    BodyReading,
    Calibrate,
    Calibration,
    DescribeTracker,
    Poses,
    ReadBody,
    TrackerInfo,
)

from ..interface import convert_options, find_driver
from .driver import Frame, Tracker, TrackerSetup
from .frames import AlignmentGesture, in_base, upright
from .pedal import Pedal

log = logging.getLogger(__name__)

SILENCE = 0.25
"""Seconds without a frame before the reason is published, and between its repetitions."""
READING = 0.3
"""Seconds that a reading averages over."""


class TrackerHost:
    """Publishes a tracker's bodies in the base frame, as T_base_tracker · T_tracker_body · T_body_tool."""

    def __init__(self, config: CellConfig, name: str, home: Path, link: Link | None = None) -> None:
        self.name = name
        self._driver_name = config.trackers[name].driver
        kind = _load(self._driver_name, name)
        options = convert_options(f"trackers.{name}", config.trackers[name], kind.Options)
        self._pedal = Pedal(options.pedal) if options.pedal else None
        self.driver = kind(TrackerSetup(name, config.trackers[name].host, Path(home), link), options)
        self._file = CalibrationFile(Path(home), config, name, self.driver.up)
        try:
            self._calibration = self._file.load() if self.driver.anchored else None
        except Exception:
            self.driver.close()
            raise
        self._calibrated = self._calibration is not None or self.driver.in_base_frame
        self._gesture = AlignmentGesture()
        self._recent: deque[tuple[float, dict[str, Body]]] = deque()
        self._last: Frame | None = None
        self._origin = self._space = secrets.randbits(31)  # so that a restart changes them too
        self._seq = 0
        self._stamp = -math.inf
        self._due: float | None = None
        self._problem: str | None = None

    @property
    def aligned(self) -> bool:
        return self._calibrated or self._calibration is not None

    def step(self, now: float) -> list[Poses]:
        """What there is to publish. Never blocks."""
        published = [self._convert(frame, now) for frame in self.driver.poll(now)]
        self.driver.aligned = self.aligned
        if published or self._due is None:
            self._due = now + SILENCE
        elif now >= self._due:
            self._due = now + SILENCE
            self._report(self.driver.silence())
            self._recent.clear()
            self._gesture = AlignmentGesture()
            published.append(self._poses(now, {}))
        return published

    def handle(self, request: Request[Any], progress: Progress = silent) -> Any:
        match request:
            case DescribeTracker():
                return self._describe()
            case ReadBody():
                return self._read(request.body)
            case Calibrate():
                return self._calibrate(request.calibration, request.space)
        return self.driver.handle(request)

    def close(self) -> None:
        self.driver.close()
        if self._pedal:
            self._pedal.close()

    def _convert(self, frame: Frame, now: float) -> Poses:
        self._report(None)
        last, self._last = self._last, frame
        if last and frame.space != last.space:
            self._calibration, self._calibrated = None, False
            self._space += 1
            if self.driver.anchored:
                self._file.retire()
        if last and (frame.space, frame.connection) != (last.space, last.connection):
            self._new_origin()

        bodies = {
            name: upright(body, self.driver.up, self.driver.unit) for name, body in frame.bodies.items()
        }
        if self._pedal:
            self._pedal.lend_buttons(bodies)
        if not self._calibrated and (alignment := self._gesture.observe(bodies)):
            self._calibration = alignment
            self._new_origin()

        self._stamp = max(self._stamp, min(frame.stamp, now))
        self._recent.append((now, bodies))
        while self._recent[0][0] < now - READING:
            self._recent.popleft()
        return self._poses(self._stamp, in_base(bodies, self._calibration) if self._calibration else bodies)

    def _poses(self, stamp: float, bodies: dict[str, Body]) -> Poses:
        self._seq += 1
        return Poses(
            self.name, self._seq, stamp, bodies, self._origin, self._calibrated, self.aligned, self._problem
        )

    def _report(self, problem: str | None) -> None:
        if problem and problem != self._problem:
            log.warning("%s is silent: %s", self.name, problem)
        elif self._problem and not problem:
            log.info("%s is sending", self.name)
        self._problem = problem

    def _new_origin(self) -> None:
        self._origin += 1
        self._recent.clear()
        self._gesture = AlignmentGesture()

    def _describe(self) -> TrackerInfo:
        invitation = self.driver.invitation()
        return TrackerInfo(
            driver=self._driver_name,
            bodies={name: body.valid for name, body in self._recent[-1][1].items()} if self._recent else {},
            calibrated=self._calibrated,
            aligned=self.aligned,
            problem=self._problem or (self._pedal.problem if self._pedal else None),
            links=[invitation.link] if invitation else [],
            advice=invitation.advice if invitation else "",
            qr=invitation.qr if invitation else "",
        )

    def _read(self, name: str) -> BodyReading:
        if not self._recent:
            raise RefusedError(f"{self.name} sends nothing: {self.driver.silence()}")
        seen = [bodies[name] for _, bodies in self._recent if name in bodies]
        if not seen:
            known = ", ".join(self._recent[-1][1]) or "none"
            raise NotFoundError(f"{self.name} has no body {name!r}; it has {known}")
        poses = np.array([body.position + body.quat_xyzw for body in seen if body.valid])
        if 2 * len(poses) <= len(self._recent):
            raise RefusedError(f"{self.name} cannot see {name}; turn it towards the cameras")
        position = poses[:, :3].mean(axis=0)
        pose = tuple(np.r_[position, Rotation.from_quat(poses[:, 3:]).mean().as_quat()].tolist())
        return BodyReading(pose, float(np.linalg.norm(poses[:, :3] - position, axis=1).max()), self._space)

    def _calibrate(self, calibration: Calibration, space: int) -> str:
        check(calibration)
        if space != self._space:
            raise RefusedError(
                f"{self.name} was recentred or restarted after the poses were taken; start again"
            )
        if self._calibration:
            offsets = self._calibration.T_body_tool | calibration.T_body_tool
            calibration = Calibration(calibration.T_base_tracker, offsets)
        if self.driver.anchored:
            self._file.save(calibration)
        self._calibration, self._calibrated = calibration, True
        self._new_origin()
        return (
            f"in {self._file.path}" if self.driver.anchored else "until the headset is recentred or leaves VR"
        )


def _load(driver: str, tracker: str) -> type[Tracker]:
    kind = find_driver(driver)
    if not (isinstance(kind, type) and issubclass(kind, Tracker)):
        raise ConfigError(f"trackers.{tracker}.driver is {driver!r}, which is not a tracker's driver")
    return kind
