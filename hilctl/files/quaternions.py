"""Columns of `quat_xyzw` in which NaN, a lost sample, stays NaN."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from hilctl.errors import InputError
from hilctl.trajectory import Array

if TYPE_CHECKING:  # it is slow to load, and a file of quaternions needs none
    from scipy.spatial.transform import Rotation


def quaternions(values: Array, form: str) -> Array:
    """From "rotvec", "matrix", or Euler angles about scipy's axes. Lost samples stay NaN."""
    from scipy.spatial.transform import Rotation

    quats = np.full((len(values), 4), np.nan)
    seen = np.isfinite(values.reshape(len(values), -1)).all(axis=1)
    if not seen.any():
        return quats
    if form == "rotvec":
        quats[seen] = Rotation.from_rotvec(values[seen]).as_quat()
    elif form == "matrix":
        if not _is_rotation(values[seen]).all():
            raise InputError("a matrix of its orientations is not a rotation")
        quats[seen] = Rotation.from_matrix(values[seen]).as_quat()
    else:
        quats[seen] = Rotation.from_euler(form, values[seen]).as_quat()
    return quats


def are_quaternions(values: Array) -> bool:
    """Whether most rows that hold anything have length 1."""
    with np.errstate(over="ignore"):
        length = np.linalg.norm(values, axis=1)
    length = length[length > 0]
    return bool(len(length)) and bool((abs(length - 1) < 0.01).mean() > 0.5)


def are_rotations(values: Array) -> bool:
    """Whether most sets of nine numbers that hold anything are rotation matrices."""
    R = values.reshape(-1, 3, 3)
    R = R[np.isfinite(R).all(axis=(1, 2)) & R.any(axis=(1, 2))]
    return bool(len(R)) and bool(_is_rotation(R).mean() > 0.5)


def _is_rotation(R: Array) -> NDArray[np.bool_]:
    with np.errstate(all="ignore"):
        error = abs(R @ R.transpose(0, 2, 1) - np.eye(3)).max(axis=(1, 2))
        return np.asarray((error < 0.02) & (np.linalg.det(R) > 0))


def product(quat_xyzw: Array, left: Rotation | None = None, right: Rotation | None = None) -> Array:
    """`left * quat * right`, which is linear in the quaternion, and so one matrix product."""
    from scipy.spatial.transform import Rotation

    basis = Rotation.from_quat(np.eye(4))
    basis = basis if left is None else left * basis
    basis = basis if right is None else basis * right
    return quat_xyzw @ basis.as_quat()


def without_flips(quat_xyzw: Array) -> Array:
    """The same orientations, each with the sign that is nearer to the one before."""
    flips = np.einsum("ij,ij->i", quat_xyzw[1:], quat_xyzw[:-1]) < 0
    is_flipped = np.r_[0, flips.cumsum()] % 2 == 1
    return np.where(is_flipped[:, None], -quat_xyzw, quat_xyzw)
