"""Making a model's table, and reading it from Python."""

import math
from collections.abc import Callable
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicHermiteSpline

from hilctl.trajectory import Array

STEP = 0.02
"""The longest step of phase between two rows, s."""

MOST_JOINTS = 16

Space: TypeAlias = Literal["pose", "position", "joint"]
"""What a table's coordinates are. A position has a pose's seven, with an orientation that is not used."""

Share = TypeVar("Share", float, Array)


def stretches(values: NDArray[Any]) -> list[NDArray[np.intp]]:
    """The rows of each stretch over which `values` stay the same."""
    return np.split(np.arange(len(values)), np.flatnonzero(np.diff(values)) + 1)


def grid(duration: float, step: float = STEP) -> Array:
    """Even phases from 0 to `duration`, in s: at most `step` apart, and at least 101."""
    return np.linspace(0, duration, max(math.ceil(duration / step - 1e-6), 100) + 1)


def tabulate(path: Callable[[Array, int], Array], phases: Array, joint_space: bool) -> Array:
    """The table of `path(phases, derivative)`, with its quaternions made unit."""
    values, rates = path(phases, 0), path(phases, 1)
    if not joint_space:
        length = np.linalg.norm(values[:, 3:], axis=1, keepdims=True).clip(1e-9)
        unit, rate = values[:, 3:] / length, rates[:, 3:] / length
        values[:, 3:], rates[:, 3:] = unit, rate - unit * np.sum(unit * rate, axis=1, keepdims=True)
    return np.hstack([values, rates])


def curve(table: Array, duration: float) -> Callable[..., Array]:
    """The table as a function of the phase and, optionally, the order of derivative."""
    values, rates = np.hsplit(table, 2)
    return CubicHermiteSpline(np.linspace(0, duration, len(table)), values, rates)


def at(table: Array, duration: float, phase: float, joint_space: bool) -> Array:
    """The coordinates at one phase, at a cost that does not grow with the table."""
    step = duration / (len(table) - 1)
    row = min(int(phase / step), len(table) - 2)
    values = (
        curve(table[row : row + 2], step)(phase - row * step)
        if phase
        else table[0, : table.shape[1] // 2].copy()
    )
    if not joint_space:
        values[3:] /= np.linalg.norm(values[3:])
    return values


def resample(t: Array, stamps: Array, values: Array) -> Array:
    """`values`, with any number of columns, interpolated linearly at `t`."""
    if values.ndim == 1:
        return np.asarray(np.interp(t, stamps, values))
    return np.column_stack([np.interp(t, stamps, column) for column in values.T])


def arc_length(points: Array) -> Array:
    """The distance along a polyline to each of its points."""
    return np.asarray(np.r_[0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])


def angles(a: Array, b: Array) -> Array:
    """The angle in rad between rows of quaternions, which need be neither unit nor of the same sign."""
    a, b = (q / np.linalg.norm(q, axis=-1, keepdims=True) for q in (a, b))
    chord = np.minimum(np.linalg.norm(a - b, axis=-1), np.linalg.norm(a + b, axis=-1))
    return np.asarray(4 * np.arcsin(chord / 2))


def minimum_jerk(x: Share) -> Share:
    """10x³ − 15x⁴ + 6x⁵: from rest at 0 to rest at 1, as `x` goes from 0 to 1."""
    return x**3 * (10 - 15 * x + 6 * x**2)
