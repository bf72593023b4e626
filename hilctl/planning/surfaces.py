"""A demonstration and the surfaces under the tool: the table, and what it presses on."""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import Arm
from hilctl.trajectory import Array, Trajectory

from . import tool_shape

CONTACT_FORCE = 2.0  # N
CONTACT_DEPTH = 0.003  # m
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


def in_contact(path: Trajectory, phases: Array) -> Array:
    """1 at the phases where the tool was on its surface, and 0 elsewhere.

    A recorded force against the tool's z axis says where. Without one (a guiding hand cancels it
    on an arm that senses at its joints), it is where the tool is farthest along that axis.
    """
    assert path.position is not None
    quats = np.array([[1.0, 0, 0, 0]]) if path.quat_xyzw is None else path.quat_xyzw
    axes = Rotation.from_quat(quats).apply([0, 0, 1.0])
    touching = np.zeros(len(path), bool)
    if path.wrench is not None:
        width = max(round(0.1 * len(path) / path.duration), 1)
        touching = uniform_filter1d(-(path.wrench[:, :3] * axes).sum(axis=1), width) > CONTACT_FORCE
    depth = path.position @ axes.mean(axis=0)
    deepest = depth > depth.max() - CONTACT_DEPTH
    # Force at the deepest point tells a surface from a hand that merely lifted the tool.
    if not (touching[deepest].mean() > 0.5):
        touching = deepest
    return np.asarray(np.interp(phases, path.t, touching.astype(float)) > 0.5, float)
