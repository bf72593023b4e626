"""Moves a motion that was recorded elsewhere to where the arm is."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hilctl.errors import InputError
from hilctl.geometry.poses import PoseLike, pose_numbers

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

    from hilctl.trajectory import Trajectory

_OF_THE_OLD_PLACE = ("body_", "object_", "commanded_joints", "reference_pose")


def placed(demo: Trajectory, pose: PoseLike, turn: bool = False) -> Trajectory:
    """The motion, starting at `pose` in the base frame. Its joints, bodies and `relative_to` are dropped.

    The path is shifted, so up stays up. The tool starts in the orientation of `pose`, and turns
    from there about the same axes of the base as in the recording. If `pose` is a position alone,
    the recorded orientations stay as they are.

    With `turn`, the whole motion moves as one rigid body: what was forward for the tool in the
    recording is forward for it now, even if that tilts the path.
    """
    import numpy as np
    from scipy.spatial.transform import Rotation

    from .quaternions import product

    start = np.array(pose_numbers(pose))
    if demo.position is None:
        raise InputError("a motion of joints only cannot be placed; it needs the tool's positions")
    quats = demo.quat_xyzw
    seen = ~np.isnan(demo.position if quats is None else np.hstack([demo.position, quats])).any(axis=1)
    if not seen.any():
        raise InputError("the motion cannot be placed, since every one of its poses is lost")
    first = int(seen.argmax())
    moved = demo.replace(position=demo.position - demo.position[first], joints=None, relative_to=None)
    moved = moved.replace(**{name: None for name in demo.extra if name.startswith(_OF_THE_OLD_PLACE)})
    if quats is not None and len(start) == 7:
        recorded, wanted = Rotation.from_quat(quats[first]), Rotation.from_quat(start[3:])
        if turn:
            moved = turned(moved, wanted * recorded.inv())
        else:
            moved = moved.replace(quat_xyzw=product(quats, right=recorded.inv() * wanted))
    elif turn:
        raise InputError("a motion can be turned only if both it and the pose have an orientation")
    assert moved.position is not None
    return moved.replace(position=moved.position + start[:3])


def turned(demo: Trajectory, rotation: Rotation) -> Trajectory:
    """The motion, rotated about the origin of its frame."""
    from .quaternions import product

    R = rotation.as_matrix()
    return demo.replace(
        position=None if demo.position is None else demo.position @ R.T,
        quat_xyzw=None if demo.quat_xyzw is None else product(demo.quat_xyzw, left=rotation),
        wrench=None if demo.wrench is None else (demo.wrench.reshape(-1, 3) @ R.T).reshape(-1, 6),
    )
