"""Demonstrations and models, thinned to what a page can draw."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hilctl.arms.arm import Arm
from hilctl.errors import InputError
from hilctl.trajectory import Array, Trajectory

from ..plots import comparison

if TYPE_CHECKING:
    from hilctl.models import Model

_POINTS, _BARS = 1000, 100


class GripMark(NamedTuple):
    """A move of the fingers, in seconds of a take, with the tool at `position`."""

    name: str
    start: float
    end: float
    position: Array


@dataclass(frozen=True, eq=False)
class Curve:
    t: Array
    """Seconds since the first sample."""
    position: Array
    duration: float
    grips: list[GripMark]

    @classmethod
    def of(cls, motion: Trajectory, arm: Arm) -> Curve:
        origin, motion = motion.t[0], _thinned(motion)
        if (position := motion.position) is None:
            from hilctl.arms.chain import tool_poses

            joints = motion.channels()["joints"]
            if joints.shape[1] != len(arm.joints):
                raise InputError(f"it has {joints.shape[1]} joints, and this arm {len(arm.joints)}")
            position = tool_poses(arm, joints)[:, :3]
        seen = np.isfinite(position).all(axis=1)
        t, position = motion.t[seen] - origin, position[seen]
        widths = None if motion.gripper is None else motion.gripper[seen]
        return cls(t, position, motion.duration, [] if widths is None else _grips(t, position, widths))

    def between(self, start: float, end: float) -> Array:
        return self.position[(self.t >= start) & (self.t <= end)]

    @cached_property
    def speeds(self) -> list[float]:
        """At even steps of time."""
        if len(self.t) < 2 or not self.t[-1]:
            return []
        t, step = np.linspace(0, self.t[-1], _BARS + 1, retstep=True)
        moves = np.diff([np.interp(t, self.t, axis) for axis in self.position.T])
        return [*map(float, np.linalg.norm(moves, axis=0) / step)]


@dataclass(frozen=True)
class Series:
    """An error or a force, summed up for a small graph."""

    unit: str
    rms: float
    worst: float
    over_time: list[float]
    """The worst of each of up to 100 equal stretches."""

    @classmethod
    def of(cls, values: Array, unit: str) -> Series | None:
        if not len(values := values[np.isfinite(values)]):
            return None
        bars = [float(part.max()) for part in np.array_split(values, min(_BARS, len(values)))]
        return cls(unit, float(np.sqrt(np.mean(values**2))), max(bars), bars)


def fit_error(model: Model, demo: Trajectory) -> Series | None:
    """How far a model is from its demonstration at the same moments, as `hilctl plot` draws it.

    A repeating model keeps its own time, so its distance is to the nearest point, and has no graph.
    """
    if model.periodic:
        fit = model.error(demo)
        if model.joint_space:
            return Series("°", math.degrees(fit.joint_rms), math.degrees(fit.joint_worst), [])
        return Series("mm", 1000 * fit.position_rms, 1000 * fit.position_worst, [])
    path = model.path
    start = demo.t[0] + comparison.lag(path, demo)
    if not (within := (demo.t >= start) & (demo.t <= start + path.duration)).any():
        return None
    demo = _thinned(demo[within])
    learned = comparison.at(path, path.t[0] + demo.t - start)
    for name, error in comparison.differences(learned, demo.channels()).items():
        return Series.of(error, "mm" if "(mm)" in name else "°")
    return None


def _grips(t: Array, position: Array, widths: Array) -> list[GripMark]:
    from hilctl.models.grips import grip_events

    if (known := np.isfinite(widths)).sum() < 2:
        return []
    t, position, widths, marks = t[known], position[known], widths[known], []
    for event in grip_events(t, {"gripper": widths}):
        row = np.searchsorted(t, event.start)
        name = "Release" if event.width > widths[row] else "Grasp"
        marks.append(GripMark(name, event.start, event.end, position[row]))
    return marks


def _thinned(motion: Trajectory) -> Trajectory:
    return motion[np.linspace(0, len(motion) - 1, min(len(motion), _POINTS)).round().astype(np.intp)]
