"""The one measure of distance, in which turns and joint angles count as metres."""

import numpy as np

from hilctl.trajectory import Array

LEVER = 0.14
"""ℓ, in m: a turn of one radian counts as much as a move of this length."""


def coordinate_scale(space: str, size: int) -> Array:
    """The metres that one unit of each coordinate counts as. A quaternion moves half its angle."""
    return np.full(size, LEVER) if space == "joint" else np.repeat([1, 2 * LEVER], [3, 4])
