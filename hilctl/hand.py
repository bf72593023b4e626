"""A scriptable hand on the simulated arm: `cell.hand`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hilctl.errors import InputError
from hilctl.geometry.poses import PoseLike, pose_numbers
from hilctl.geometry.vectors import triple
from hilctl.link import Link
from hilctl.messages.arm import DescribeArm
from hilctl.messages.sim import GetHand, HangLoad, MoveHand, PressHand, ReleaseHand

if TYPE_CHECKING:
    from hilctl.trajectory import Array, Trajectory

_PATH_STEP = 0.01


class Hand:
    """`cell.hand`, which grips like a firm human hand: a spring of 4000 N/m that gives at most 200 N.

    Vectors are along the base's axes. A verb returns when the hand has done it, or at once with
    `wait=False`. A new verb takes over from the one under way. With `link`, the hand takes
    the link after that joint, and not the tool: the elbow of a Franka is link 4.
    """

    def __init__(self, link: Link) -> None:
        self._link = link

    def hold(self, seconds: float | None = None, *, link: int | None = None, wait: bool = True) -> None:
        """Keep the tool where it is: for `seconds`, or else, returning at once, until `release`."""
        self._move(MoveHand(seconds=0.0, stay=seconds, link=link), wait)

    def push(
        self,
        offset_xyz: Sequence[float],
        seconds: float = 1.0,
        *,
        release: bool = True,
        link: int | None = None,
        wait: bool = True,
    ) -> None:
        """Grip the tool, move it by the offset, and let go."""
        offset = triple(offset_xyz, "the offset")
        self._move(MoveHand(seconds, offset, stay=0.0 if release else None, link=link), wait)

    def move_to(
        self, pose: PoseLike, seconds: float | None = None, *, link: int | None = None, wait: bool = True
    ) -> None:
        """Take the tool to a pose or a position, and keep hold. Call it again and again to drag."""
        from hilctl.messages.packing import pack

        self._move(MoveHand(seconds, path=pack([[0.0, *pose_numbers(pose)]]), link=link), wait)

    def guide(self, trajectory: Trajectory, *, release: bool = True, wait: bool = True) -> None:
        """Take the tool to the trajectory's start, lead it along with the same timing, and let go."""
        from hilctl.messages.packing import pack

        self._move(MoveHand(path=pack(self._path(trajectory)), stay=0.2 if release else None), wait)

    def press(self, force_xyz: Sequence[float], *, link: int | None = None) -> None:
        """Push on the tool point with a steady force, in N, until `release`."""
        self._link.ask(PressHand(triple(force_xyz, "the force"), link))

    def hang(self, kg: float) -> None:
        """Hang a load on the tool point, without telling the robot. `hang(0)` takes it off."""
        self._link.ask(HangLoad(float(kg)))

    def release(self) -> None:
        """Let go, and stop pressing. A hung load stays."""
        self._link.ask(ReleaseHand())

    def wait(self) -> None:
        """Wait until the hand has done what it was last told."""
        while (remaining := self._link.ask(GetHand()).remaining) > 0:
            self._link.sleep(min(max(remaining, 0.002), 0.25))

    @property
    def gripping(self) -> bool:
        """Whether it has hold of the arm."""
        return self._link.ask(GetHand()).gripping

    @property
    def force(self) -> float:
        """The size of the force that the hand feels now, in N."""
        return self._link.ask(GetHand()).force

    @property
    def peak_force(self) -> float:
        """The greatest force since it last took hold."""
        return self._link.ask(GetHand()).peak_force

    def _move(self, request: MoveHand, wait: bool) -> None:
        self._link.ask(request)
        if wait:
            self.wait()

    def _path(self, trajectory: Trajectory) -> Array:
        """Rows of time and pose at even steps: the corners of a sparse recording would jolt the arm."""
        import numpy as np
        from scipy.interpolate import PchipInterpolator

        from hilctl.files.quaternions import without_flips

        if trajectory.position is not None:
            parts = [part for part in (trajectory.position, trajectory.quat_xyzw) if part is not None]
            poses = np.hstack(parts)
        else:
            from hilctl.arms.chain import tool_poses

            arm, joints = self._link.ask(DescribeArm()), trajectory.channels()["joints"]
            if joints.shape[1] != len(arm.joints):
                raise InputError(
                    f"the trajectory has {joints.shape[1]} joints, and the arm {len(arm.joints)}"
                )
            poses = tool_poses(arm, joints)
        seen = np.isfinite(poses).all(axis=1)
        t, first = np.unique(trajectory.t[seen], return_index=True)
        if len(t) < 2 or t[-1] - t[0] > 3600:
            raise InputError("the hand follows a trajectory of two or more poses, up to an hour long")
        t, poses = t - t[0], poses[seen][first]
        poses[:, 3:] = without_flips(poses[:, 3:])
        even = np.linspace(0, t[-1], int(t[-1] / _PATH_STEP) + 2)
        return np.column_stack([even, PchipInterpolator(t, poses)(even)])
