"""The vector and rotation algebra that kernels call.

Values are tuples, which stay in registers; any argument may also be an array. Quaternions are
unit and ordered x, y, z, w. `log` is exact to rounding right up to a half turn.
"""

import math
from typing import TypeAlias

from hilctl.runtime.compiled import kernel
from hilctl.trajectory import Array

Vector: TypeAlias = tuple[float, float, float]
Quaternion: TypeAlias = tuple[float, float, float, float]


@kernel
def vector_at(values: Array, start: int) -> Vector:
    return values[start], values[start + 1], values[start + 2]


@kernel
def quaternion_at(values: Array, start: int) -> Quaternion:
    return values[start], values[start + 1], values[start + 2], values[start + 3]


@kernel
def store(values: Array, start: int, items: tuple[float, ...]) -> None:
    for i in range(len(items)):
        values[start + i] = items[i]


@kernel
def clip(value: float, lowest: float, highest: float) -> float:
    return min(max(value, lowest), highest)


@kernel
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@kernel
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def scale(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@kernel
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def norm(a: Vector) -> float:
    return math.sqrt(dot(a, a))


@kernel
def capped(a: Vector, length: float) -> Vector:
    """`a`, shortened to `length` if it is longer."""
    size = norm(a)
    return scale(a, length / size if size > length else 1.0)


@kernel
def normalised(q: Quaternion) -> Quaternion:
    factor = 1 / math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3])
    return q[0] * factor, q[1] * factor, q[2] * factor, q[3] * factor


@kernel
def inverse(q: Quaternion) -> Quaternion:
    """The conjugate, which is the opposite rotation."""
    return -q[0], -q[1], -q[2], q[3]


@kernel
def compose(a: Quaternion, b: Quaternion) -> Quaternion:
    """The rotation `b`, then `a`."""
    return (
        a[3] * b[0] + a[0] * b[3] + a[1] * b[2] - a[2] * b[1],
        a[3] * b[1] - a[0] * b[2] + a[1] * b[3] + a[2] * b[0],
        a[3] * b[2] + a[0] * b[1] - a[1] * b[0] + a[2] * b[3],
        a[3] * b[3] - a[0] * b[0] - a[1] * b[1] - a[2] * b[2],
    )


@kernel
def rotate(q: Quaternion, v: Vector) -> Vector:
    """R(q)·v = v + 2w (u × v) + 2 u × (u × v), where q = (u, w)."""
    axis = (q[0], q[1], q[2])
    twice = scale(cross(axis, v), 2.0)
    return add(add(v, scale(twice, q[3])), cross(axis, twice))


@kernel
def exp(rotation_vector: Vector) -> Quaternion:
    """The quaternion (sin(θ/2)·a, cos(θ/2)) of the rotation vector θ·a, in rad."""
    angle = norm(rotation_vector)
    x, y, z = scale(rotation_vector, math.sin(angle / 2) / angle if angle > 1e-9 else 0.5)
    return x, y, z, math.cos(angle / 2)


@kernel
def log(q: Quaternion) -> Vector:
    """The rotation vector of `q`, the short way round."""
    axis = (q[0], q[1], q[2])
    sine = norm(axis)
    factor = 2 * math.atan2(sine, abs(q[3])) / sine if sine > 1e-9 else 2.0
    return scale(axis, math.copysign(factor, q[3]))


@kernel
def turn_between(start: Quaternion, end: Quaternion) -> Vector:
    """The rotation vector, in the frame that both are given in, that takes `start` to `end`."""
    return log(compose(end, inverse(start)))


@kernel
def quaternion_of(R: Array) -> Quaternion:
    """The rotation in the top left of a 3×3 or 4×4 matrix."""
    # Each branch is the quaternion times its own largest part, so none divides by a small number.
    trace = R[0, 0] + R[1, 1] + R[2, 2]
    if trace > max(R[0, 0], R[1, 1], R[2, 2]):
        q = (R[2, 1] - R[1, 2], R[0, 2] - R[2, 0], R[1, 0] - R[0, 1], 1 + trace)
    elif R[0, 0] > max(R[1, 1], R[2, 2]):
        q = (1 + 2 * R[0, 0] - trace, R[0, 1] + R[1, 0], R[0, 2] + R[2, 0], R[2, 1] - R[1, 2])
    elif R[1, 1] > R[2, 2]:
        q = (R[0, 1] + R[1, 0], 1 + 2 * R[1, 1] - trace, R[1, 2] + R[2, 1], R[0, 2] - R[2, 0])
    else:
        q = (R[0, 2] + R[2, 0], R[1, 2] + R[2, 1], 1 + 2 * R[2, 2] - trace, R[1, 0] - R[0, 1])
    return normalised(q)
