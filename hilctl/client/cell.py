"""All that a user can ask of a cell, over any link."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from hilctl.config import HandEye
from hilctl.errors import NotFoundError
from hilctl.geometry.poses import PoseLike
from hilctl.link import Link, Progress, silent
from hilctl.messages import Six
from hilctl.messages.cameras import GetPicture
from hilctl.messages.control import (
    BeginMove,
    GetStatus,
)
from hilctl.messages.moves import MoveTo
from hilctl.messages.teach import Entry, StartTake

from . import bodies, health
from .arm import ArmClient
from .skills import Skills
from .take import Take

if TYPE_CHECKING:
    from hilctl.client.scene import Scene
    from hilctl.files.recording.h264 import Image
    from hilctl.hand import Hand
    from hilctl.setup.calibration import CalibrationResult
    from hilctl.setup.payload import Payload
    from hilctl.setup.report import CommissioningReport


class Cell(ArmClient, Skills):
    """A running or simulated cell. Lengths are metres and angles radians, in the robot's base frame."""

    def __init__(self, link: Link) -> None:
        ArmClient.__init__(self, link)
        Skills.__init__(self, link.ask, link.close)

    def record(
        self,
        name: str,
        *,
        task: str | None = None,
        source: str = "arm",
        seconds: float | None = None,
        countdown: float = 3.0,
        guide: bool = True,
        follow: bool = False,
        relative_to: str | Sequence[str] | None = None,
        on_button: bool = False,
        reset: str | None = None,
        wait: bool = True,
        lease: float | None = None,
    ) -> Take:
        """Record the next version of `name`. `docs/teaching.md` explains the sources.

        With `seconds` this returns the finished take, and without, one whose countdown has just
        ended. With `wait=False` it returns at once. `task` says in words what is shown.
        """
        plan = StartTake(
            name=name,
            task="" if task is None else task,
            source=source,
            seconds=seconds,
            countdown=countdown,
            guide=guide,
            follow=follow,
            relative_to=relative_to if isinstance(relative_to, str | None) else [*relative_to],
            on_button=on_button,
            reset=reset,
            lease=lease,
            interruptions=self.ask(BeginMove()),
        )
        with health.stopping_if_interrupted(self.link):  # or the countdown would run on unseen
            take = Take(self.link, self.ask(plan), reset)
        return take if not wait else take.started() if seconds is None else take.wait()

    def picture(self, camera: str) -> Image:
        """A camera's newest picture, as (height, width, 3) RGB bytes. Raises if it has fallen silent."""
        from hilctl.files.recording.h264 import decode

        if camera not in self._cameras:
            raise NotFoundError(
                f"the cell has no camera {camera!r}; it has {', '.join(self._cameras) or 'none'}"
            )
        return decode(self.ask(GetPicture(camera)).data)

    @cached_property
    def _cameras(self) -> list[str]:
        return list(self.config().cameras)

    def save_pose(self, name: str) -> Entry:
        """Save where the arm is now as the next version of `name`, for `move_to` and for sequences."""
        status = self.ask(GetStatus())
        return self.save_sequence(name, MoveTo([*status.position, *status.quat_xyzw], joints=status.q))

    def set_body(
        self,
        name: str,
        pose: PoseLike,
        stamp: float | None = None,
        *,
        timeout: float = 0.5,
        camera: str | None = None,
    ) -> None:
        """Say where a body is, from your own camera code. It then serves as a tracked body does.

        A stream of poses is cleared of its noise and of single stray frames.

        Args:
            pose: `T_base_body` or, with `camera`, `T_camera_body`. A position alone is not turned.
            stamp: when the picture was taken, on the clock of `now()`. By default, now.
            timeout: the age, in s, at which the pose is stale and the body lost. It may be infinite,
                and then the pose is taken as it is.
            camera: a `[hand_eye.NAME]` of the cell file.
        """
        if camera is not None and camera not in self._hand_eye:
            known = ", ".join(self._hand_eye) or "none"
            raise NotFoundError(f"the cell file has no [hand_eye.{camera}]; it has {known}")
        bodies.set_body(self.link, name, pose, stamp, timeout, self._hand_eye[camera] if camera else None)

    @cached_property
    def _hand_eye(self) -> dict[str, HandEye]:
        return self.config().hand_eye

    def payload(
        self,
        mass: float | None = None,
        centre: Sequence[float] | None = None,
        *,
        tilt: bool = False,
        progress: Progress = silent,
    ) -> Payload:
        """Set the load to `mass`, or else measure it. Only `tilt` moves the arm."""
        from hilctl.setup.payload import payload

        return payload(self.link, mass, centre, tilt=tilt, progress=progress)

    def tare(self) -> Six:
        """Zero the force reading of the holding, untouched arm. Returns what it read before."""
        from hilctl.setup.tare import tare

        return tare(self.link)

    def commission(
        self,
        *,
        confirmed: bool = False,
        output: str | os.PathLike[str] | None = None,
        progress: Progress = silent,
    ) -> CommissioningReport:
        """Move each joint slowly, measure the arm, and have control use the result from now on.

        The plot and the file for a bug report go to the folder `output`, by default `reports` in the home.
        """
        from hilctl.setup.commissioning import commission

        return commission(self.link, confirmed, output, progress)

    def calibrate(
        self, body: str | None = None, poses: int = 15, guide: bool = True, progress: Progress = silent
    ) -> CalibrationResult:
        """Find where a tracker stands, from the poses at which the arm rests with `body` on its tool."""
        from hilctl.setup.calibration import calibrate

        return calibrate(self.link, body, poses, guide, progress)

    @cached_property
    def hand(self) -> Hand:
        """The scriptable hand of a simulated cell."""
        from hilctl.hand import Hand

        return Hand(self.link)

    @cached_property
    def scene(self) -> Scene:
        """The boxes around a simulated arm."""
        from hilctl.client.scene import Scene

        return Scene(self.link)
