"""Keeps a run's frame or goal on a tracked body."""

import math

from hilctl.messages.control import Following
from hilctl.messages.trackers import Poses
from hilctl.models import Run
from hilctl.trajectory import Array

LOST_AFTER = 0.1  # s without a valid pose
IN_HAND = 0.25  # m from the tool, within which a grasp is taken to be of the body


class FollowedBody:
    def __init__(self, following: Following, run: Run, now: float) -> None:
        self._following, self._run, self._seen = following, run, now
        self._pose, self._held = following.pose, following.held

    def lost(self, now: float) -> bool:
        return not self._held and now - self._seen > LOST_AFTER

    def observe(self, poses: Poses, now: float) -> None:
        fresh = self._seen < poses.stamp < now + LOST_AFTER
        if fresh and not self._held and (pose := body_pose(poses, self._following.body)) is not None:
            self._seen, self._pose = poses.stamp, pose
            if self._following.role == "frame":
                self._run.set_frame(pose)
            else:
                self._run.set_goal(pose[:3])

    def grasped(self, tool: Array) -> None:
        """A body in the gripper moves with the tool, which would chase it. So it counts as still."""
        # A goal is what is grasped only if the run ends there. Otherwise it is where the object goes.
        graspable = (
            self._following.role == "frame" or self._run.phase >= self._run.state[0]["plan"]["rigid"][0]
        )
        self._held = self._held or (graspable and math.dist(self._pose[:3], tool[:3]) < IN_HAND)

    def following(self) -> Following:
        """The body, and where it was last seen or was grasped."""
        return Following(self._following.body, self._following.role, self._pose, self._held)


def body_pose(poses: Poses, name: str) -> list[float] | None:
    """The pose of `BODY` or `TRACKER/BODY` in the base frame, if this frame has a sound one."""
    body = poses.find(name)
    return [*body.position, *body.quat_xyzw] if body and body.tracked and poses.calibrated else None
