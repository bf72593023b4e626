"""What the discrete and the rhythmic DMP share: the spring, and the choice of how many weights to use."""

from collections.abc import Callable
from typing import TypeVar

from hilctl.trajectory import Array

ALPHA = 25.0
BETA = ALPHA / 4
METHODS = ("position", "lwr")
CLOSEST = 0.05  # s between weights, at which the choice by tolerance gives up

Fit = TypeVar("Fit")


def force(path: Callable[[Array, int], Array], phases: Array, goal: Array, tau: float) -> Array:
    """The f with which τ²ÿ = α (β (g − y) − τẏ) + f follows `path`."""
    return tau**2 * path(phases, 2) - ALPHA * (BETA * (goal - path(phases, 0)) - tau * path(phases, 1))


def fewest(attempt: Callable[[int], tuple[Fit, float]], tolerance: float, most: int) -> Fit:
    """The fit with about the fewest weights whose error meets `tolerance` (m), or else the noise."""
    best, floor = attempt(most)
    allowed = tolerance if floor <= tolerance else 1.15 * floor
    too_few, enough = max(4, most // 256), most
    while enough > 1.15 * too_few + 1:
        middle = round((too_few * enough) ** 0.5)
        fit, error = attempt(middle)
        if error <= allowed:
            best, enough = fit, middle
        else:
            too_few = middle
    return best
