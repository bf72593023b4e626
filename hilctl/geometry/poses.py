"""Poses as users give them, and as they travel: seven numbers, a position then `quat_xyzw`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from hilctl.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from spatialmath import SE3

PoseLike: TypeAlias = Any
"""An SE3, a 4×4 matrix, `(x, y, z, qx, qy, qz, qw)`, or a position alone."""


def pose_numbers(pose: PoseLike, what: str = "the pose") -> list[float]:
    """Seven checked numbers, or three if `pose` is a position alone."""
    import numpy as np

    try:
        values = np.asarray(getattr(pose, "A", pose), dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{what} is {pose!r}, which is not a pose") from None
    if values.shape not in ((4, 4), (7,), (3,)):
        raise InputError(
            f"{what} has shape {values.shape}; give an SE3, a 4x4 matrix, x y z, or x y z qx qy qz qw"
        )
    if not np.isfinite(values).all():
        raise InputError(f"{what} holds NaN or infinity: {values.tolist()}")
    if values.shape == (4, 4):
        from scipy.spatial.transform import Rotation

        R = values[:3, :3]
        if abs(R @ R.T - np.eye(3)).max() > 1e-3 or np.linalg.det(R) < 0:
            raise InputError(f"the top left 3x3 of {what} is not a rotation: {R.round(3).tolist()}")
        values = np.r_[values[:3, 3], Rotation.from_matrix(R).as_quat()]
    if len(values) == 7:
        length = np.linalg.norm(values[3:])
        if abs(length - 1) > 0.05:
            raise InputError(f"the quaternion of {what} has length {length:.3g}; it must be 1")
        values = np.r_[values[:3], values[3:] / length]
    return [float(value) for value in values]


def pose_from(position: ArrayLike, quat_xyzw: ArrayLike | None = None) -> SE3:
    """The SE3 at `position`, m; unturned without a quaternion. The first call loads spatialmath."""
    import numpy as np
    from scipy.spatial.transform import Rotation
    from spatialmath import SE3

    R = np.eye(3) if quat_xyzw is None else Rotation.from_quat(np.asarray(quat_xyzw, float)).as_matrix()
    return SE3.Rt(R, np.asarray(position, float), check=False)
