"""Keeps a run's frame, its goal or its objects on tracked bodies."""

import math
from typing import Any

from msgspec.structs import replace

from hilctl.config import USER
from hilctl.messages.control import Following
from hilctl.messages.trackers import Poses
from hilctl.models import Run
from hilctl.models.sequence_objects import IN_HAND
from hilctl.trajectory import Array

LOST_AFTER = 0.1  # s without a valid pose


class FollowedBody:
    def __init__(self, following: Following, run: Run, now: float) -> None:
        self._following, self._run, self._seen = following, run, now
        self.name, self._object = following.body, following.object
        self._pose, self._held = following.pose, following.held

    @property
    def held(self) -> bool:
        """A body in the gripper moves with the tool, which would chase it. So it counts as still."""
        return self._run.holds(self._object) if self._object else self._held

    def lost(self, now: float) -> bool:
        """Whether the run must wait for it."""
        if now - self._seen <= LOST_AFTER:
            return False
        return self._run.needs(self._object) if self._object else not self._held

    def observe(self, poses: Poses, now: float) -> None:
        fresh = self._seen < poses.stamp < now + LOST_AFTER
        if fresh and (pose := body_pose(poses, self.name)) is not None and not self.held:
            repeated = poses.tracker == USER and pose == self._pose  # it says nothing of the body's speed
            self._seen, self._pose = poses.stamp, pose
            if repeated:
                return
            if self._following.role == "goal":
                self._run.set_goal(pose[:3])
            else:
                self._run.set_frame({self._object: pose} if self._object else pose)

    def grasped(self, tool: Array) -> None:
        # A goal is what is grasped only if the run ends there. Otherwise it is where the object goes.
        graspable = (
            self._following.role == "frame" or self._run.phase >= self._run.state[0]["plan"]["rigid"][0]
        )
        self._held = self._held or (graspable and math.dist(self._pose[:3], tool[:3]) < IN_HAND)

    def following(self) -> Following:
        """The body, and where it was last seen or was grasped."""
        return replace(self._following, pose=self._pose, held=self.held)


def with_option(options: Any, following: Following, value: Any) -> Any:
    """The options, with `value` for the goal, the frame or the object that a body stands for."""
    if following.object:
        value = (options.get("frame") or {}) | {following.object: value}
    return options | {following.role: value}


def body_pose(poses: Poses, name: str) -> list[float] | None:
    """The pose of `BODY` or `TRACKER/BODY` in the base frame, if this frame has a sound one."""
    body = poses.find(name)
    return [*body.position, *body.quat_xyzw] if body and body.tracked and poses.calibrated else None
