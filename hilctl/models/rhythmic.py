"""The rhythmic DMP: the same spring, driven by von Mises functions of a phase φ = t / τ that goes round."""

import math
from typing import Any, Self

import numpy as np
from scipy.interpolate import CubicSpline

from hilctl.errors import InputError
from hilctl.models import checks, tables
from hilctl.models.dmp import SpringModel
from hilctl.models.fitting.alignment import Demos, prepare_all
from hilctl.models.fitting.cycles import closing_sign, mean_cycle
from hilctl.models.fitting.spring import ALPHA, BETA, CLOSEST, METHODS, fewest
from hilctl.models.settings import LawParameters
from hilctl.trajectory import Array

MOST_WEIGHTS = 400


class RhythmicDMP(SpringModel):
    """Repeats the mean cycle of a demonstration, about a centre, until it is told to finish.

        τ²ÿ = α (β (g − y) − τẏ) + Σ wᵢ ψᵢ / Σ ψᵢ,    ψᵢ = exp(h (cos(s / τ − cᵢ) − 1))

    y is the tool's position (m) and quaternion, or the joints (rad). g is its centre, s the phase (s), and
    τ the period over 2π.
    """

    kind = "rhythmic"

    @classmethod
    def fit(
        cls,
        demos: Demos,
        weights: int | None = None,
        *,
        tolerance: float = 0.0001,
        period: float | None = None,
        method: str = "position",
        coupling: bool = True,
        gain: float = 3.0,
        space: str | None = None,
    ) -> Self:
        """Learn from one or more demonstrations, each of two cycles or more.

        Args:
            period: in s. By default it is found. With it, one cycle is enough.
            tolerance: m RMS from the mean cycle. The other options are those of `DMP.fit`.
        """
        checks.choice("method", method, METHODS)
        law = LawParameters(gain, coupling=bool(coupling))
        tolerance = checks.number("the tolerance", tolerance, 1e-7, 1)
        period = None if period is None else checks.number("the period", period, 0.01, 3600)
        cycle = mean_cycle(prepare_all(demos, space), period)
        if (closing_sign(cycle) < 0).any():
            raise InputError("the tool makes a whole turn in each cycle; learn that as a PMDS that repeats")
        t = np.linspace(0, cycle.duration, 4 * MOST_WEIGHTS + 1)
        shown = tables.resample(t[:-1], cycle.t, cycle.values)
        centre = shown.mean(axis=0)

        def attempt(count: int) -> tuple[tuple[Array, Array], float]:
            w, path = _fit_cycle(shown - centre, count, method)
            return (w, path), math.sqrt(np.mean((centre + path - shown) ** 2, axis=0) @ cycle.scale**2)

        if weights is None:
            w, path = fewest(attempt, tolerance, int(np.clip(cycle.duration / CLOSEST, 24, MOST_WEIGHTS)))
        else:
            w, path = attempt(checks.whole("weights", weights, 3, MOST_WEIGHTS))[0]
        loop = CubicSpline(t, centre + np.vstack([path, path[:1]]), bc_type="periodic")
        table = tables.tabulate(loop, tables.grid(cycle.duration), cycle.space == "joint")
        return cls._learned(table, cycle, demos, law, periodic=True, weights=w)


def _fit_cycle(shown: Array, count: int, method: str) -> tuple[Array, Array]:
    """The weights, and the steady cycle that they drive, for samples of y − g at even steps of φ."""
    angle = np.linspace(0, 2 * math.pi, len(shown), endpoint=False)
    apart = 2 * math.pi / count
    psi = np.exp((np.cos(angle[:, None] - apart * np.arange(count)) - 1) / (0.8 * apart) ** 2)
    harmonic = np.arange(len(shown) // 2 + 1)[:, None]
    spring = ALPHA * BETA + 1j * ALPHA * harmonic - harmonic**2  # f over y − g, at each harmonic

    def filtered(values: Array, gain: Any) -> Array:
        return np.fft.irfft(np.fft.rfft(values, axis=0) * gain, len(shown), axis=0)

    responses = filtered(psi / psi.sum(axis=1, keepdims=True), 1 / spring)
    if method == "lwr":
        w = psi.T @ filtered(shown, spring) / psi.sum(axis=0)[:, None]
    else:
        w = np.linalg.lstsq(responses, shown, rcond=1e-9)[0]
    return w, responses @ w
