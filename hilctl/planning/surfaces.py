"""A demonstration that was guided a little into the table."""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import Arm
from hilctl.trajectory import Array

from . import tool_shape

DEEPEST = 0.01  # m that a take may lie in the table: a hand presses a little in, and a tracker errs


def lift_out_of(table: float, arm: Arm, poses: Array) -> Array:
    """By how much to raise each pose for the tool to run along the table. Zeros if it lies too deep."""
    up = Rotation.from_quat(poses[:, 3:]).inv().apply([0, 0, 1.0])
    below = np.max(
        [0 * up[:, 0], *(radius - (up @ ends.T).min(axis=1) for ends, radius in tool_shape.capsules(arm))], 0
    )
    depth = np.maximum(table + below - poses[:, 2], 0.0)
    if not 1e-5 < depth.max() <= DEEPEST:
        return np.zeros(len(poses))
    return np.asarray(uniform_filter1d(maximum_filter1d(depth, 5, mode="nearest"), 5, mode="nearest"))
