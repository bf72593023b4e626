"""Between a table's `xyz` and `rpy` and a 4×4 matrix."""

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.messages import Triple
from hilctl.trajectory import Array


def transform(xyz: Triple, rpy: Triple) -> Array:
    """The pose with origin `xyz`, m, and rotation Rz(yaw)·Ry(pitch)·Rx(roll), rad, as in a URDF."""
    T = np.eye(4)
    T[:3, 3], T[:3, :3] = xyz, Rotation.from_euler("xyz", rpy).as_matrix()
    return T


def placement(T: Array) -> tuple[Triple, Triple]:
    """The `xyz` and `rpy` of a 4×4 pose: the inverse of `transform`."""
    x, y, z = T[:3, 3].tolist()
    roll, pitch, yaw = Rotation.from_matrix(T[:3, :3]).as_euler("xyz", suppress_warnings=True).tolist()
    return (x, y, z), (roll, pitch, yaw)
