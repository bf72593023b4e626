"""Finds the tracked bodies that a run names, and puts their poses in place of the names."""

import math
from collections.abc import Sequence
from contextlib import closing
from typing import TypeVar

from msgspec.structs import replace

from hilctl.config import USER
from hilctl.control.following import body_pose, with_option
from hilctl.errors import (
    InputError,
    NotFoundError,
    RefusedError,
)
from hilctl.link import Link
from hilctl.messages.control import (
    Following,
    Snapshot,
)
from hilctl.messages.moves import Move
from hilctl.messages.options import LiveOptions, RunOptions
from hilctl.models import Model
from hilctl.models.objects import BASE
from hilctl.models.sequence_objects import IN_HAND, tied

BODY_TIMEOUT = 1.0  # s to wait for a tracked body

Steps = list[Model | Move]
Options = TypeVar("Options", bound=LiveOptions)


class BodyLocator:
    """Looks for bodies in the trackers' frames. Poses are in the base frame."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def in_scene(self, steps: Steps, options: RunOptions) -> Steps:
        """A sequence's skills where their objects are now, so that the ways between them are true."""
        if len({step.relative_to if isinstance(step, Model) else None for step in steps}) > 1:
            steps = [tied(step) if isinstance(step, Model) else step for step in steps]
        given, placed = frames if isinstance(frames := options.get("frame"), dict) else {}, []
        for step in steps:
            if isinstance(step, Model) and step.objects and len(steps) > 1:
                bodies = {
                    tie.frame: given.get(tie.frame, tie.frame) for tie in step.ties if tie.frame != BASE
                }
                step = step.with_frames(
                    {k: self.locate(v) if isinstance(v, str) else v for k, v in bodies.items()}
                )
            placed.append(step)
        return placed

    def with_bodies(
        self, options: Options, now: Snapshot, same_skill: bool, kept: Sequence[Following] = ()
    ) -> tuple[Options, list[Following]]:
        """The options with each body's present pose in place of its name, and the bodies to follow."""
        frame, resolved = options.get("frame"), options.copy()
        frames = frame if isinstance(frame, dict) else {None: frame}
        named = [
            Following(body, "frame", [], object=key) for key, body in frames.items() if isinstance(body, str)
        ]
        named += [Following(goal, "goal", [])] if isinstance(goal := options.get("goal"), str) else []
        if sum(not each.object for each in [*kept, *named]) > 1:
            raise InputError("a run can follow one body for its goal or for its frame, not for both")
        found = [self._find(each, now, same_skill) for each in named]
        for each in found:
            resolved = with_option(resolved, each, followed_pose(each))
        return resolved, [*kept, *found]

    def _find(self, wanted: Following, now: Snapshot, same_skill: bool) -> Following:
        status = now.status
        # In the gripper or just let go, it counts as lying where it was picked up.
        # The fingers stay closed after they have dropped or missed it, and then it may be anywhere.
        lost = now.last_run and now.last_run.outcome == "failed" and not status.grasping
        lately = (now.closed and not lost) or (status.mode == "run" and (same_skill or not wanted.object))
        for last in now.last_run.following if now.last_run and lately else ():
            if last.held and last.body == wanted.body:
                return replace(wanted, pose=last.pose, held=True)
        pose = self.locate(wanted.body)
        near = math.dist(pose[:3], status.position) < IN_HAND
        in_hand = wanted.role == "frame" and not wanted.object and status.grasping and near
        return replace(wanted, pose=pose, held=in_hand)

    def locate(self, body: str) -> list[float]:
        seen: set[str] = set()
        hint = ""
        with closing(self._link.subscribe("poses")) as stream:
            deadline = self._link.now() + BODY_TIMEOUT
            while self._link.now() < deadline:
                for poses in reversed(stream.take(0.05)):
                    if (pose := body_pose(poses, body)) is not None:
                        return pose
                    if poses.find(body) is not None and not poses.calibrated:
                        raise RefusedError(
                            f"the tracker {poses.tracker} is not calibrated; run `hilctl calibrate`"
                        )
                    if poses.tracker == USER and poses.find(body):
                        hint = ". Its pose from set_body is stale: set it again, or give a longer timeout"
                    seen.update(name for name, found in poses.bodies.items() if found.tracked)
        raise NotFoundError(
            f"no tracker sees a body named {body!r}; in view: {', '.join(sorted(seen)) or 'none'}{hint}"
        )


def followed_pose(following: Following) -> list[float]:
    """A goal takes only the body's position."""
    return following.pose[:3] if following.role == "goal" else following.pose
