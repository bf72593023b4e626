"""Demonstrations and models, thinned to what a page can draw."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hilctl.arms.arm import Arm
from hilctl.errors import InputError
from hilctl.trajectory import Array, Trajectory

from ..plots import comparison

if TYPE_CHECKING:
    from hilctl.models import Model

_POINTS, _BARS = 1000, 100


@dataclass(frozen=True, eq=False)
class Curve:
    t: Array
    """Seconds since the first sample."""
    position: Array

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
        return cls(motion.t[seen] - origin, position[seen])

    def between(self, start: float, end: float) -> Array:
        return self.position[(self.t >= start) & (self.t <= end)]

    def speeds(self) -> list[float]:
        """At even steps of time."""
        if len(self.t) < 2 or not self.t[-1]:
            return []
        t, step = np.linspace(0, self.t[-1], _BARS + 1, retstep=True)
        moves = np.diff([np.interp(t, self.t, axis) for axis in self.position.T])
        return [*map(float, np.linalg.norm(moves, axis=0) / step)]


@dataclass(frozen=True)
class FitError:
    """How far a model is from its demonstration at the same moments, as `hilctl plot` draws it."""

    unit: str
    rms: float
    worst: float
    over_time: list[float]
    """Empty for a repeating model, which keeps its own time: its distance is to the nearest point."""

    @classmethod
    def of(cls, model: Model, demo: Trajectory) -> FitError | None:
        if model.periodic:
            fit = model.error(demo)
            if model.joint_space:
                return cls("°", math.degrees(fit.joint_rms), math.degrees(fit.joint_worst), [])
            return cls("mm", 1000 * fit.position_rms, 1000 * fit.position_worst, [])
        path = model.path
        start = demo.t[0] + comparison.lag(path, demo)
        if not (within := (demo.t >= start) & (demo.t <= start + path.duration)).any():
            return None
        demo = _thinned(demo[within])
        learned = comparison.at(path, path.t[0] + demo.t - start)
        for name, error in comparison.differences(learned, demo.channels()).items():
            error = error[np.isfinite(error)]
            bars = [float(part.max()) for part in np.array_split(error, min(_BARS, len(error)))]
            return cls("mm" if "(mm)" in name else "°", float(np.sqrt(np.mean(error**2))), max(bars), bars)
        return None


def _thinned(motion: Trajectory) -> Trajectory:
    return motion[np.linspace(0, len(motion) - 1, min(len(motion), _POINTS)).round().astype(np.intp)]
