"""The discrete dynamic movement primitive, τ²ÿ = α (β (g − y) − τẏ) + f."""

import math
from collections.abc import Mapping
from typing import Self

import numpy as np
from scipy.interpolate import BSpline

from hilctl.errors import InputError
from hilctl.models import checks, tables
from hilctl.models.fitting import classic
from hilctl.models.fitting.alignment import Demos
from hilctl.models.fitting.combining import combine
from hilctl.models.fitting.preparation import PreparedDemo
from hilctl.models.fitting.splines import SplineFit, clamped, condensed
from hilctl.models.fitting.spring import CLOSEST, METHODS, fewest, force
from hilctl.models.fitting.tying import Frames
from hilctl.models.model import Model
from hilctl.models.settings import LawParameters
from hilctl.trajectory import Array

_RESPACINGS = 3


class SpringModel(Model):
    """τ²ÿ = α (β (g − y) − τẏ) + f, with α = 25 and β = α / 4. The force f is a sum of basis functions."""

    starts_anywhere = True

    @property
    def weights(self) -> Array:
        """w, as (basis functions, coordinates)."""
        return self.parameters["weights"]


class DMP(SpringModel):
    """A spring to the goal, shaped by a learned force. It bends to any start and goal.

        τ²ÿ = α (β (g − y) − τẏ) + Σ wᵢ ψᵢ(s)

    y is the tool's position (m) and quaternion, or the joints (rad). g is its goal, τ the duration, and
    s the phase (s). After Ijspeert and others (2013), with B-splines for the basis unless `method` is "lwr".
    """

    kind = "dmp"

    @classmethod
    def fit(
        cls,
        demos: Demos,
        weights: int | None = None,
        *,
        tolerance: float = 0.0005,
        method: str = "position",
        scaling: str = "blend",
        coupling: bool = True,
        gain: float = 3.0,
        space: str | None = None,
        frames: Frames | None = None,
        ties: Mapping[str, str] | None = None,
        max_spread: float | None = None,
    ) -> Self:
        """Learn from one demonstration, or from the mean of several.

        Args:
            weights: for each coordinate. By default, as few as meet `tolerance`.
            tolerance: m RMS from the demonstration, with a turn of 1 rad counted as 0.14 m.
            method: "position" fits the path. "lwr" is the classic formulation: Gaussians in a decaying
                phase, fitted to the force by locally weighted regression.
            scaling: how the shape meets a new start and goal. "blend" keeps it and blends the offset
                in, "talk" scales each axis by g − y₀, and "rotate" turns and dilates all of it.
            coupling: whether the phase waits for a follower that lags or is held.
            gain: in 1/s: how fast the follower is drawn to the DMP's state.
            space: "pose" or "joint"; by default, "pose" if the demonstration has poses.
            frames, ties, max_spread: as for `PMDS.fit`.
        """
        checks.choice("method", method, METHODS)
        samples = combine(demos, space, frames, ties, max_spread)
        law = LawParameters(gain, None, bool(coupling), scaling)
        if law.scaling == "rotate" and samples.space == "joint":
            raise InputError('joints cannot be rotated as a shape; use scaling "blend" or "talk"')
        if weights is not None:
            most = classic.MOST_WEIGHTS if method == "lwr" else max(1000, len(tables.grid(samples.duration)))
            weights = checks.whole("weights", weights, 2, most)
        tolerance = checks.number("the tolerance", tolerance, 1e-7, 1)
        if method == "lwr":
            path, w = classic.fit_classic(samples, weights, tolerance)
            parameters, closest = {"weights": w}, samples.duration / len(w)
        else:
            path = spline = _fit_path(samples, weights, tolerance)
            parameters = {"weights": spline.c[1:-2], "knots": spline.t}
            closest = np.diff(spline.t[3:-3]).min()
        phases = tables.grid(samples.duration, float(np.clip(closest / 3, 0.005, tables.STEP)))
        table = tables.tabulate(path, phases, samples.space == "joint")
        return cls._learned(table, samples, demos, law, False, **parameters)

    def forcing(self, phases: Array) -> Array:
        """f at these phases (s), for each coordinate and in its unit. It is zero from the end on."""
        path, phases = tables.curve(self.table, self.duration), np.asarray(phases, float)
        f = force(path, phases, self.table[-1, : self.size], self.duration)
        return np.where((phases < self.duration)[..., None], f, 0.0)


def _fit_path(samples: PreparedDemo, weights: int | None, tolerance: float) -> BSpline:
    """Least squares on the positions, from the first sample to rest at the last.

    Each basis function of the force is the one to which the spring answers with a B-spline, so the
    path is a spline with the weights for coefficients.
    """
    t, values = condensed(samples)
    duration, usual_step = samples.duration, float(np.median(np.diff(t)))
    ends = {0: values[0], -2: values[-1], -1: values[-1]}
    shares = np.gradient(t) / duration
    closest = max(CLOSEST * min(1.0, duration / 2), 2 * usual_step)

    def attempt(count: int) -> tuple[BSpline, float]:
        breaks, fits = np.linspace(0, duration, count + 1), []
        for _ in range(1 + _RESPACINGS if duration / count > closest else 1):
            shortest = np.diff(breaks).min()  # far more smoothing than this would be ill-conditioned
            smoothing = np.clip(max(usual_step / 4, closest / 10), shortest / 10, 10 * shortest)
            spline = SplineFit(t, values, clamped(breaks)).solve(smoothing, ends)
            miss = spline(t) - values
            errors = np.square(miss, out=miss) @ samples.scale**2 * shares
            fits.append((spline, math.sqrt(errors.sum())))
            breaks = _respaced(breaks, t, errors, closest)
        return min(fits, key=lambda fit: fit[1])

    return (
        fewest(attempt, tolerance, max(8, int(duration / closest)))
        if weights is None
        else attempt(weights)[0]
    )


def _respaced(breaks: Array, t: Array, errors: Array, closest: float) -> Array:
    """Breaks moved so that each span has about the same error, which goes as its length to the ninth."""
    by_span = np.diff(np.interp(breaks, t, np.cumsum(errors)))
    by_span = np.convolve(np.pad(by_span, 1, "edge"), [0.25, 0.5, 0.25], "valid")
    need = (by_span / (by_span.mean() + 1e-30) + 1e-3) ** (1 / 9)
    need = np.r_[0, np.cumsum(np.minimum(need / need.mean(), np.diff(breaks) / closest))]
    return np.asarray(np.interp(np.linspace(0, need[-1], len(breaks)), need, breaks))
