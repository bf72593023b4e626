"""A joint move through waypoints, for approach and home."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from hilctl.errors import InputError
from hilctl.models import checks, tables
from hilctl.models.fitting.preparation import LONGEST
from hilctl.models.model import Model
from hilctl.models.tables import MOST_JOINTS


def joint_move(waypoints: ArrayLike, duration: float) -> Model:
    """From rest to rest through (n, joints) `waypoints` in rad, in `duration` s of minimum jerk."""
    duration = checks.number("the duration", duration, 1e-3, LONGEST)
    points = np.array(waypoints, dtype=float)
    if points.ndim != 2 or len(points) < 2 or not 1 <= points.shape[1] <= MOST_JOINTS:
        raise InputError(f"the waypoints have shape {points.shape}; give two or more rows of joints")
    if not np.isfinite(points).all():
        raise InputError("the waypoints hold NaN or infinity")
    travelled = tables.arc_length(points)
    apart = np.r_[np.diff(travelled) > 1e-9, True]
    if apart.sum() < 2:
        shape = CubicSpline([0, 1], points[[0, -1]])
    else:
        shape = CubicSpline(travelled[apart] / travelled[-1], points[apart], bc_type="natural")
    x = tables.grid(duration) / duration
    share, rate = tables.minimum_jerk(x), 30 * (x * (1 - x)) ** 2 / duration
    return Model(np.hstack([shape(share), shape(share, 1) * rate[:, None]]), duration, space="joint")
