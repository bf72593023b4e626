"""Whether two models that have no names are versions of one motion."""

import numpy as np

from hilctl.models import tables
from hilctl.models.metric import coordinate_scale
from hilctl.models.model import Model
from hilctl.trajectory import Array

_SHARE = 1 / 3  # of the smaller one's extent
_FARTHEST = 0.1  # m
_GRIPPER_WEIGHT = 5.0  # so that even a grasp of 25 mm in one alone sets them apart
_POINTS = 200


def same_motion(a: Model, b: Model) -> bool:
    """Whether they stay near each other from start to end, whatever their kind and timing.

    They are compared at equal shares of their lengths, and may be a third of their extent apart, up to
    10 cm. A turn of 1 rad counts as 0.14 m, and a motion of the gripper five times.
    """
    if len({(model.joint_space, model.size, model.periodic, model.relative_to) for model in (a, b)}) > 1:
        return False
    if a.objects and b.objects and set(a.objects.names) == set(b.objects.names):
        b = b.with_frames(dict(zip(a.objects.names, a.objects.poses, strict=True)))
    elif a.objects or b.objects:
        return False
    columns = a.size if a.space == b.space else 3  # only one has an orientation
    one, other = (_by_length(model, columns, a.table[0]) for model in (a, b))
    extent = min(float(np.linalg.norm(np.ptp(points[:, :-1], axis=0))) for points in (one, other))
    return bool(np.linalg.norm(one - other, axis=1).max() <= min(_SHARE * extent, _FARTHEST))


def _by_length(model: Model, columns: int, first: Array) -> Array:
    """Coordinates in metres and the gripper's change, at even steps. Quaternions take the side of `first`."""
    points = model.table[:, : model.size] * coordinate_scale(model.space, model.size)
    if not model.joint_space and points[0, 3:] @ first[3:7] < 0:
        points[:, 3:] *= -1
    width = model.carried.get("gripper", np.zeros(len(points)))
    points = np.column_stack([points[:, :columns], _GRIPPER_WEIGHT * (width - width[0])])
    travelled = tables.arc_length(points)
    return tables.resample(np.linspace(0, travelled[-1], _POINTS), travelled, points)
