"""Checks on the numbers that users give to models."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from hilctl.errors import InputError
from hilctl.geometry.lie import cross, dot, norm, quaternion_of, subtract
from hilctl.geometry.poses import PoseLike, pose_numbers
from hilctl.runtime.compiled import kernel
from hilctl.trajectory import Array


def number(name: str, value: Any, lowest: float, highest: float) -> float:
    try:
        if lowest <= value <= highest:
            return float(value)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} is {value!r}; it must be a number from {lowest:g} to {highest:g}")


def whole(name: str, value: Any, lowest: int, highest: int) -> int:
    if number(name, value, lowest, highest) % 1:
        raise InputError(f"{name} is {value!r}; it must be a whole number")
    return int(value)


def choice(name: str, value: Any, names: Collection[str]) -> None:
    if not isinstance(value, str) or value not in names:
        raise InputError(f"{name} is {value!r}; it must be one of {', '.join(names)}")


def vector(name: str, values: Any, *lengths: int) -> Array:
    try:
        array = np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} is {values!r}, which is not a list of numbers") from None
    if array.ndim != 1 or len(array) not in lengths:
        given = f"{len(array)} number{'s' * (len(array) != 1)}" if array.ndim == 1 else f"shape {array.shape}"
        raise InputError(f"{name} has {given}; give {' or '.join(map(str, lengths))} numbers")
    if not math.isfinite(sum(array.tolist())):
        raise InputError(f"{name} holds NaN or infinity: {array.tolist()}")
    return array


def point(name: str, value: PoseLike, joints: int = 0) -> Array:
    """The coordinates of a pose, a position alone or, if the model has `joints`, a set of joints."""
    if joints:
        return vector(f"{name} of a joint-space model", value, joints)
    # Poses may stream in at a tracker's rate, so sound ones skip the thorough check.
    given = value.data[0] if isinstance(getattr(value, "data", None), list) and len(value) == 1 else value
    if isinstance(given, np.ndarray) and given.shape == (4, 4) and given.dtype == float:
        if read_matrix(np.array(given, order="C"), array := np.empty(7)):
            return array
    elif (
        isinstance(given, list | tuple | np.ndarray) and getattr(given, "ndim", True) and len(given) in (3, 7)
    ):
        array = vector(name, given, 3, 7)
        if len(array) == 3:
            return array
        if abs((length := math.hypot(*array[3:].tolist())) - 1) < 0.05:
            array[3:] /= length
            return array
    return np.array(pose_numbers(value, name))


@kernel
def read_matrix(T: Array, out: Array) -> bool:
    """Write the position and `quat_xyzw` of a 4×4 matrix into `out`, unless it is no pose."""
    x, y, z = (T[0, 0], T[1, 0], T[2, 0]), (T[0, 1], T[1, 1], T[2, 1]), (T[0, 2], T[1, 2], T[2, 2])
    flaw = norm(subtract(cross(x, y), z)) + abs(dot(x, x) - 1) + abs(dot(y, y) - 1) + abs(dot(x, y))
    if not (flaw < 0.003 and math.isfinite(T[0, 3] + T[1, 3] + T[2, 3])):
        return False
    out[0], out[1], out[2] = T[0, 3], T[1, 3], T[2, 3]
    out[3], out[4], out[5], out[6] = quaternion_of(T)
    return True
