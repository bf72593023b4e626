"""The two ways, besides blending, in which a DMP's shape can meet a new start and goal."""

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.models.tabulated import TabulatedPath
from hilctl.trajectory import Array

_GUARD = 0.1  # a start and goal closer than this share of the motion's extent say nothing of its size


def rescaled(model: TabulatedPath, start: Array | None, goal: Array | None) -> Array:
    """The table with its positions or joints stretched. Whatever is left over is blended in as usual.

    y′ = start + S (y − y₀). For "talk", S is diagonal with (goal − start) / (g − y₀) on each axis. For
    "rotate", it turns and dilates g − y₀ onto goal − start. All points are in the model's frame.
    """
    count = model.size if model.joint_space else 3
    path, rates = model.table[:, :count], model.table[:, model.size : model.size + count]
    start = path[0] if start is None else start[:count]
    shown, wanted = path[-1] - path[0], (path[-1] if goal is None else goal[:count]) - start
    extent = np.ptp(path, axis=0)
    stretch = np.eye(count)
    if model.law.scaling == "talk":
        telling = abs(shown) > np.maximum(_GUARD * extent, 0.01 * extent.max())
        stretch = np.diag(np.divide(wanted, shown, out=np.ones(count), where=telling))
    elif np.linalg.norm(shown) > _GUARD * np.linalg.norm(extent) and np.linalg.norm(wanted) > 1e-9:
        # The chord is matched exactly, and the turn about it keeps up as nearly up as it can.
        turn = Rotation.align_vectors([wanted, [0, 0, 1]], [shown, [0, 0, 1]], [np.inf, 1])[0]
        stretch = turn.as_matrix() * np.linalg.norm(wanted) / np.linalg.norm(shown)
    table = model.table.copy()
    table[:, :count] = start + (path - path[0]) @ stretch.T
    table[:, model.size : model.size + count] = rates @ stretch.T
    return table
