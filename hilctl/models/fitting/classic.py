"""The classic DMP of Ijspeert and others (2013), fitted by locally weighted regression.

f(x) = x (g − y₀) Σ ψᵢ(x) wᵢ / Σ ψᵢ(x),    x = exp(−α_x t / τ),    ψᵢ = exp(−hᵢ (x − cᵢ)²)
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.sparse import csr_array

from hilctl.models import tables
from hilctl.models.fitting.preparation import PreparedDemo
from hilctl.models.fitting.splines import condensed, smoothed
from hilctl.models.fitting.spring import ALPHA, fewest, force
from hilctl.trajectory import Array

MOST_WEIGHTS = 1000
DECAY = math.log(100)  # α_x: the phase x falls to 1% over the demonstration
_NEIGHBOURS = 6  # on each side, beyond which a Gaussian is nothing
_LANDING = 0.2  # the share of the duration over which the miss at the goal is taken out


def fit_classic(
    samples: PreparedDemo, weights: int | None, tolerance: float
) -> tuple[Callable[..., Array], Array]:
    """The path that the fitted system makes, and its weights."""
    tau, shown = samples.duration, smoothed(samples)
    t = np.linspace(0, tau, max(len(tables.grid(tau)), 6 * MOST_WEIGHTS))
    x = np.exp(-DECAY * t / tau)
    stamps, values = condensed(samples)
    start, goal = samples.values[0], samples.values[-1]
    reach = np.where(abs(goal - start) > 1e-6, goal - start, 1.0)  # at g = y₀ the force would vanish
    target = force(shown, t, goal, tau)

    def attempt(count: int) -> tuple[tuple[Callable[..., Array], Array], float]:
        psi = _gaussians(x, count)
        w = (psi.T @ (x[:, None] * target)) / (psi.T @ x**2)[:, None] / reach
        f = (x / psi.sum(axis=1))[:, None] * (psi @ w) * reach
        path = CubicSpline(t, goal + _respond(t, f, start - goal, shown(0.0, 1)))
        return (path, w), math.sqrt(np.mean((path(stamps) - values) ** 2, axis=0) @ samples.scale**2)

    return fewest(attempt, tolerance, MOST_WEIGHTS) if weights is None else attempt(weights)[0]


def _gaussians(x: Array, count: int) -> csr_array:
    """Centres even in time, each as wide as half the way to the next."""
    ratio = DECAY / (count - 1)
    index = np.rint(-np.log(x) / ratio).astype(int)[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
    real = (index >= 0) & (index < count)
    centres = np.exp(-ratio * index[real])
    rows = np.nonzero(real)[0]
    psi = np.exp(-2 * ((x[rows] - centres) / (centres * math.expm1(ratio))) ** 2)
    return csr_array((psi, (rows, index[real])), shape=(len(x), count))


def _respond(t: Array, f: Array, start: Array, velocity: Array) -> Array:
    """y − g under the force `f`, brought to rest at the goal, which the force alone never quite does."""
    tau = t[-1]
    rate = ALPHA / 2 / tau
    growth = np.exp(rate * t)[:, None]  # critical damping makes (y − g) exp(rate t) a double integral
    driven = CubicSpline(t, growth * f / tau**2).antiderivative(2)
    path = (driven(t) + start + np.outer(t, velocity + rate * start)) / growth
    end_velocity = (driven(tau, 1) + velocity + rate * start) / growth[-1] - rate * path[-1]
    u = np.clip(1 - (tau - t) / (_LANDING * tau), 0, 1)
    slope = _LANDING * tau * u**3 * (u - 1) * (4 - 3 * u)
    return np.asarray(path - np.outer(tables.minimum_jerk(u), path[-1]) - np.outer(slope, end_velocity))
