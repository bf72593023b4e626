"""Whether a recording of joints and tool positions was made on a given arm, by forward kinematics."""

import numpy as np
from msgspec.structs import replace
from scipy.optimize import least_squares
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import Arm
from hilctl.arms.chain import tool_poses
from hilctl.arms.tables import load_arm, shipped_arms
from hilctl.config import ArmConfig
from hilctl.trajectory import Array

_NOISE = 0.002  # m RMS, of calibration and of the delay between two channels
_TOOL_COST = 0.02  # m of misfit that each metre of an unknown tool counts as
_CLEARLY = 4  # times better that another arm must fit
_DISTORTION = 0.01  # m RMS, and
_DISTORTED_SHARE = 0.1  # this share of the distances, beyond which a motion has another shape


def other_arm(arm: Arm, joints: Array, positions: Array) -> str | None:
    """The arm that these samples show in place of `arm`, in words; None if they could be its own.

    Neither another tool nor another origin is taken for another arm.

    Args:
        joints: (n, joints), rad.
        positions: (n, 3) of the tool at those joints, m.
    """
    if (own := _misfit(arm, joints, positions)) < _NOISE:
        return None
    shipped = [
        replace(load_arm(ArmConfig(driver="sim", model=name)), tool=arm.tool) for name in shipped_arms()
    ]
    misfits = {
        each.name: _misfit(each, joints, positions) for each in shipped if len(each.joints) == len(arm.joints)
    }
    if (best := min(misfits.values(), default=own)) < own / _CLEARLY:
        return "the " + " or ".join(name for name, misfit in misfits.items() if misfit < best + 1e-6)
    return "another arm" if _distorted(arm, joints, positions) else None


def _tool_frames(arm: Arm, joints: Array) -> tuple[Array, Array]:
    poses = tool_poses(arm, joints)
    return poses[:, :3], Rotation.from_quat(poses[:, 3:]).as_matrix()


def _misfit(arm: Arm, joints: Array, positions: Array) -> float:
    """The least √(mean |p(q) + R(q) d − position|² + |c d|²) over a shift d of the tool point."""
    p, R = _tool_frames(arm, joints)
    in_tool = np.einsum("nji,nj->ni", R, positions - p)
    shift = in_tool.mean(axis=0) / (1 + _TOOL_COST**2)
    return float(np.sqrt(np.mean(np.sum((in_tool - shift) ** 2, axis=1)) + _TOOL_COST**2 * shift @ shift))


def _distorted(arm: Arm, joints: Array, positions: Array) -> bool:
    """Whether no tool point keeps the distances between the samples, which no choice of origin changes."""
    (p, R), shown = _tool_frames(arm, joints), pdist(positions)

    def stretch(shift: Array) -> Array:
        return np.asarray(pdist(p + R @ shift) - shown)

    miss = least_squares(stretch, np.zeros(3), bounds=(-0.5, 0.5)).fun
    return bool(np.sqrt(np.mean(miss**2)) > max(_DISTORTION, _DISTORTED_SHARE * np.sqrt(np.mean(shown**2))))
