"""Where a take's samples come from: the arm or a tracked body, in the base frame or another body's.

A sample is an `ArmState`, whose fields are empty where the source has no such channel.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import structs
from scipy.spatial.transform import Rotation, Slerp

from hilctl.control.clutch import PRESSED, RELEASED
from hilctl.errors import DeviceError, RefusedError
from hilctl.messages import Quaternion, Triple
from hilctl.messages.arm import ArmState
from hilctl.messages.control import Status
from hilctl.messages.trackers import Body, Poses
from hilctl.models.fitting.preparation import LONGEST_GAP
from hilctl.trajectory import Array

from .pose_cache import BodyName

CLOSING = 0.005
"""Metres by which the gripper narrows before that counts as a grasp."""
MAX_NOTES = 20
SHORT_GAP = 5
"""Samples. A network often drops so few, and a note for each would crowd out the notes that matter."""
MAX_LATENCY = 0.1
"""Seconds by which a working tracker's frames may trail the arm's states."""


class Notes(list[str]):
    """What went wrong in a take, with times counted from its start."""

    def __init__(self, start: float) -> None:
        self.start = start

    def add(self, stamp: float, what: str) -> None:
        if len(self) < MAX_NOTES:
            self.append(f"at {stamp - self.start:.2f} s {what}")
        elif len(self) == MAX_NOTES:
            self.append(f"more of this follows from {stamp - self.start:.2f} s on")


class Dropouts:
    """One body through a take, with its dropouts."""

    def __init__(self, name: BodyName, notes: Notes) -> None:
        self.name = name
        self.seen = notes.start
        self._notes = notes

    def find(self, frame: Poses) -> Body | None:
        body = frame.bodies.get(self.name.body) if frame.tracker == self.name.tracker else None
        return body if body and body.tracked else None

    def dropout_until(self, stamp: float) -> None:
        """The body was seen at `stamp`, or the take ended. A short gap is left for the model to bridge."""
        since, self.seen = self.seen, max(stamp, self.seen)
        if stamp - since > LONGEST_GAP:
            self._notes.add(since, f"{self.name} was lost for {stamp - since:.2f} s")


class ArmSource:
    """The arm's own states in the base frame. Repeats are dropped, and gaps are noted."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._last: ArmState | None = None
        self._scattered = 0

    def samples(self, states: Sequence[ArmState], frames: Sequence[Poses]) -> list[ArmState]:
        samples = []
        for state in states:
            if last := self._last:
                if state.seq <= last.seq and state.stamp <= last.stamp:
                    continue
                if (missing := state.seq - last.seq - 1) > SHORT_GAP:
                    self._notes.add(last.stamp, f"{missing} of the arm's samples are missing")
                elif missing > 0:
                    self._scattered += missing
            self._last = state
            samples.append(state)
        return samples

    def finish(self, now: float) -> None:
        if self._scattered:
            self._notes.append(f"brief gaps left out {self._scattered} of the arm's samples")


class BodySource:
    """A body stands for the tool, and its trigger for the gripper.

    A tracker that knows the base's directions but not its place, such as a headset, gives the body's
    motion alone. That is applied to the pose which the tool has at the start, as in teleoperation.
    """

    def __init__(self, name: BodyName, frame: Poses, arm: Status, gripper_width: float, notes: Notes) -> None:
        self.check(frame)
        self._dropouts = Dropouts(name, notes)
        self._open = gripper_width
        self._first, self._arm = frame, arm
        self._anchor: tuple[Array, Rotation] | None = None
        self._closed = False
        if not frame.calibrated:
            notes.append(f"{name.tracker} is not calibrated, so the motion starts at the tool's present pose")

    @staticmethod
    def check(frame: Poses) -> None:
        if not (frame.calibrated or frame.aligned):
            raise RefusedError(
                f"where {frame.tracker!r} stands relative to the robot is unknown; run `hilctl calibrate`"
            )

    def samples(self, states: Sequence[ArmState], frames: Sequence[Poses]) -> list[ArmState]:
        samples = []
        for frame in frames:
            if not (body := self._dropouts.find(frame)) or frame.stamp < self._dropouts.seen:
                continue
            self._require_same_frame(frame)
            self._dropouts.dropout_until(frame.stamp)
            position, quat = (body.position, body.quat_xyzw) if frame.calibrated else self._anchored(body)
            self._closed = body.buttons.get("trigger", 0.0) > (RELEASED if self._closed else PRESSED)
            gripper = self._open * (not self._closed) if self._open and "trigger" in body.buttons else None
            unmeasured: dict[str, Any] = {"wrench": (), "grasping": None}
            samples.append(
                ArmState(frame.seq, frame.stamp, 0, [], [], position, quat, gripper=gripper, **unmeasured)
            )
        return samples

    def finish(self, now: float) -> None:
        self._dropouts.dropout_until(now)

    def _require_same_frame(self, frame: Poses) -> None:
        first = self._first
        if not (frame.calibrated if first.calibrated else frame.origin == first.origin):
            raise DeviceError(f"{frame.tracker} was recentred, so its poses no longer fit the earlier ones")

    def _anchored(self, body: Body) -> tuple[Triple, Quaternion]:
        rotation = Rotation.from_quat(body.quat_xyzw)
        if self._anchor is None:
            tool = Rotation.from_quat(self._arm.quat_xyzw)
            self._anchor = np.subtract(self._arm.position, body.position), rotation.inv() * tool
        shift, turn = self._anchor
        return tuple(body.position + shift), tuple((rotation * turn).as_quat())


class BodyFrame:
    """The body in whose frame a take is recorded.

    Its pose at a sample's stamp is interpolated between the frames before and after, so a sample waits
    for the next frame. Through a dropout of more than `LONGEST_GAP`, its last pose is used.

    From the first grasp on it counts as standing still: if it is the thing grasped, it now moves
    with the tool, and the rest of the motion would vanish from its frame.
    """

    def __init__(self, name: BodyName, frame: Poses, notes: Notes) -> None:
        self._dropouts = Dropouts(name, notes)
        self._seen = [(frame.stamp, self.locate(name, frame))]
        self._heard = frame.stamp
        self._waiting: list[ArmState] = []
        self._widest, self._frozen = 0.0, False

    @staticmethod
    def locate(name: BodyName, frame: Poses) -> Body:
        """The body with its `T_base_body`. Refuses one that is out of view or not calibrated."""
        if not frame.calibrated:
            raise RefusedError(f"{name} has no place in the robot's frame; run `hilctl calibrate` first")
        if not ((body := frame.bodies.get(name.body)) and body.tracked):
            raise RefusedError(f"{name} is not being tracked; bring it into view")
        return body

    def express(self, samples: list[ArmState], frames: Sequence[Poses]) -> list[ArmState]:
        """Those of the samples so far for which the body's pose is now known, in its frame."""
        waiting = self._waiting = self._waiting + samples
        for frame in () if self._frozen else frames:
            if frame.tracker != self._dropouts.name.tracker or frame.stamp <= self._heard:
                continue
            self._heard = frame.stamp
            if frame.calibrated and (body := self._dropouts.find(frame)):
                self._dropouts.dropout_until(frame.stamp)
                if frame.stamp - self._seen[-1][0] > LONGEST_GAP:
                    self._seen.append((frame.stamp - 1e-6, self._seen[-1][1]))
                self._seen.append((frame.stamp, body))
        last = self._seen[-1][0]
        if self._frozen or (waiting and waiting[-1].stamp - last > LONGEST_GAP):
            return self._release(math.inf)
        return self._release(last)

    def finish(self, now: float) -> list[ArmState]:
        """The samples that still wait, but for those whose frames are on their way."""
        is_live = not self._frozen and now - self._heard < MAX_LATENCY
        samples = self._release(self._heard if is_live else math.inf)
        if not self._frozen:
            self._dropouts.dropout_until(now)
        return samples

    def _release(self, until: float) -> list[ArmState]:
        count = bisect_right(self._waiting, until, key=lambda sample: sample.stamp)
        samples, self._waiting = self._waiting[:count], self._waiting[count:]
        if not samples:
            return []
        for sample in samples:
            if sample.gripper is not None and not self._frozen:
                self._widest = max(self._widest, sample.gripper)
                if sample.gripper < self._widest - CLOSING:
                    self._freeze(sample.stamp)
        p_base_body, R_base_body = self._poses([sample.stamp for sample in samples])
        del self._seen[: max(bisect_right(self._seen, samples[-1].stamp, key=lambda seen: seen[0]) - 1, 0)]
        R_body_base = R_base_body.inv()
        matrices = R_body_base.as_matrix()
        positions = R_body_base.apply(np.array([sample.position for sample in samples]) - p_base_body)
        quats = (R_body_base * Rotation.from_quat([sample.quat_xyzw for sample in samples])).as_quat()
        return [
            structs.replace(
                sample,
                position=tuple(position),
                quat_xyzw=tuple(quat),
                q=[],
                wrench=tuple((np.reshape(sample.wrench, (-1, 3)) @ R.T).flat),
            )
            for sample, position, quat, R in zip(samples, positions, quats, matrices, strict=True)
        ]

    def _freeze(self, stamp: float) -> None:
        (position,), rotation = self._poses([stamp])
        self._seen = [seen for seen in self._seen if seen[0] < stamp]
        self._seen.append((stamp, Body(tuple(position), tuple(rotation.as_quat()[0]), True)))
        self._dropouts.dropout_until(stamp)
        self._frozen = True

    def _poses(self, stamps: list[float]) -> tuple[Array, Rotation]:
        """`T_base_body` at each stamp. Beyond its first and last frames, the body stands still."""
        last, body = self._seen[-1]
        known, bodies = zip(*self._seen, (last + 1, body), strict=True)
        t = np.clip(stamps, known[0], last)
        columns = np.transpose([body.position for body in bodies])
        position = np.column_stack([np.interp(t, known, column) for column in columns])
        return position, Slerp(known, Rotation.from_quat([body.quat_xyzw for body in bodies]))(t)
