"""Penalised least squares on cubic B-splines. It is banded, and so linear in time and memory."""

import math

import numpy as np
from scipy.interpolate import BSpline, PchipInterpolator
from scipy.linalg import solveh_banded

from hilctl.models import tables
from hilctl.models.fitting.preparation import LONGEST_GAP, PreparedDemo
from hilctl.runtime.compiled import kernel
from hilctl.trajectory import Array

_SMOOTHINGS = (0.07, 0.05, 0.035, 0.025, 0.018, 0.012)  # τ, s
_AT_REST = 0.015  # m/s
_TOLERANCE = 0.0002  # m RMS that smoothing may cost, beyond the noise


def clamped(breaks: Array) -> Array:
    """The knots of a cubic B-spline that begins and ends on its outermost coefficients."""
    return np.concatenate([[breaks[0]] * 3, breaks, [breaks[-1]] * 3])


def condensed(samples: PreparedDemo) -> tuple[Array, Array]:
    """What a fit needs of the samples: block means where they are dense, and their very ends."""
    t, values = samples.t, samples.values
    block = min(0.008, samples.duration / 500)
    if len(t) * block > 1.5 * samples.duration:
        firsts = np.r_[0, 1, np.flatnonzero(np.diff(t[1:-1] // block)) + 2, len(t) - 1]
        counts = np.diff(np.r_[firsts, len(t)])
        t, values = np.add.reduceat(t, firsts) / counts, np.add.reduceat(values, firsts) / counts[:, None]
    return _bridged(t, values)


def smoothed(samples: PreparedDemo, smoothing: float | None = None) -> BSpline:
    """The path, smoothed by τ = `smoothing` s, or else by as much as keeps within the tolerance."""
    t, values = condensed(samples)
    fit = SplineFit(t, values, clamped(tables.grid(samples.duration)))
    brief = min(1.0, samples.duration / 2)  # a very short motion has all its time scales shorter
    # Less than this would turn jitter in the stamps into jolts.
    least = min(float(np.median(np.diff(t))), 0.035, samples.duration / 50)
    choices = [max(each * brief, least) for each in _SMOOTHINGS]

    def residual(path: BSpline) -> float:
        return float(np.mean((path(t) - values) ** 2, axis=0) @ samples.scale**2)

    # Smoothing must neither move an end, nor leave a motion that ended at rest still creeping.
    finest, usual = fit.solve(choices[-1]), fit.solve(choices[0])
    speeds = np.linalg.norm(usual(t, 1) * samples.scale, axis=1)
    ends = {0: finest.c[0], -1: finest.c[-1]}
    for end, beside in (0, 1), (-1, -2):
        if speeds[end] < min(max(_AT_REST, 0.03 * speeds.max()), 0.2 * speeds.max()):
            ends[beside] = ends[end]

    allowed = _TOLERANCE**2 + 1.5 * residual(finest)  # the noise
    for choice in choices if smoothing is None else [smoothing]:
        if residual(path := fit.solve(choice, ends)) <= allowed:
            break
    return path


def _bridged(t: Array, values: Array) -> tuple[Array, Array]:
    """The samples, with each long gap filled by a curve that never overshoots, as a fit would."""
    gaps = np.flatnonzero(np.diff(t) > LONGEST_GAP)
    if not len(gaps):
        return t, values
    near = np.unique(np.clip(gaps[:, None] + np.arange(-1, 3), 0, len(t) - 1))
    added = np.concatenate(
        [np.linspace(t[i], t[i + 1], math.ceil((t[i + 1] - t[i]) / 0.1))[1:-1] for i in gaps]
    )
    places = np.searchsorted(t, added)
    filled = PchipInterpolator(t[near], values[near])(added)
    return np.insert(t, places, added), np.insert(values, places, filled, axis=0)


class SplineFit:
    """Minimises ∫ |y − samples|² + τ⁶ |y‴|² dt, which smooths without lag above 1/τ rad/s."""

    def __init__(self, t: Array, values: Array, knots: Array) -> None:
        self.knots = knots
        self.origin = values[0]
        count = len(knots) - 4
        self.bands = np.zeros((4, count))
        self.moments = np.zeros((count, values.shape[1]))
        _accumulate(t, np.ascontiguousarray(values), knots, self.bands, self.moments)
        self.roughness = _roughness(knots)

    def solve(self, smoothing: float, fixed: dict[int, Array] | None = None) -> BSpline:
        """The fit for τ = `smoothing`, with some of its coefficients `fixed`."""
        bands, moments = self.bands + smoothing**6 * self.roughness, self.moments.copy()
        count = len(moments)
        held = {index % count: value - self.origin for index, value in (fixed or {}).items()}
        for index, value in held.items():
            for other in range(max(index - 3, 0), min(index + 4, count)):
                entry = abs(other - index), min(other, index)
                moments[other] -= bands[entry] * value
                bands[entry] = 0
        for index, value in held.items():
            bands[0, index], moments[index] = 1, value
        coefficients = solveh_banded(bands, moments, lower=True, check_finite=False)
        return BSpline.construct_fast(self.knots, np.ascontiguousarray(coefficients) + self.origin, 3)


def _roughness(knots: Array) -> Array:
    """∫ y‴² as lower bands. The third derivative is constant on each span, and has four terms."""
    count = len(knots) - 4
    terms = np.ones((count, 1))
    for degree in (3, 2, 1):
        width = (knots[4 : count + degree] - knots[4 - degree : count]) / degree
        terms = (np.pad(terms[1:], ((0, 0), (1, 0))) - np.pad(terms[:-1], ((0, 0), (0, 1)))) / width[:, None]
    bands = np.zeros((4, count))
    spans = np.diff(knots[3:-3])
    for i in range(4):
        for j in range(i + 1):
            bands[i - j, j : j + len(spans)] += spans * terms[:, i] * terms[:, j]
    return bands


@kernel
def _accumulate(t: Array, values: Array, knots: Array, bands: Array, moments: Array) -> None:
    """The normal equations. Each sample counts for the time that it stands for, so the rate may change."""
    span, last = 3, len(t) - 1
    for n in range(len(t)):
        x = t[n]
        while span < len(knots) - 5 and x >= knots[span + 1]:
            span += 1
        left1, left2, left3 = x - knots[span], x - knots[span - 1], x - knots[span - 2]
        right1, right2, right3 = knots[span + 1] - x, knots[span + 2] - x, knots[span + 3] - x
        # De Boor's recurrence, from degree 1 to 3.
        a = right1 / (right1 + left1) / (right1 + left2)
        b = left1 / (right1 + left1) / (right2 + left1)
        c = right1 * a / (right1 + left3)
        d = (left2 * a + right2 * b) / (right2 + left2)
        e = left1 * b / (right3 + left1)
        basis = (right1 * c, left3 * c + right2 * d, left2 * d + right3 * e, left1 * e)
        weight = (t[min(n + 1, last)] - t[max(n - 1, 0)]) / 2
        for i in range(4):
            for j in range(i + 1):
                bands[i - j, span - 3 + j] += weight * basis[i] * basis[j]
            for k in range(values.shape[1]):
                moments[span - 3 + i, k] += weight * basis[i] * (values[n, k] - values[0, k])
