"""The robot's own geometry and tool point, from its primary interface, as an `Arm`."""

import struct
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import Arm
from hilctl.arms.frames import placement, transform
from hilctl.arms.tables import load_arm, shipped_arms
from hilctl.config import ArmConfig, Tool
from hilctl.errors import ConfigError, DeviceError
from hilctl.trajectory import Array

from .primary import CARTESIAN_INFO, KINEMATICS_INFO, PORT, read_state

SAME_MODEL = 0.006
"""m by which calibration can move a joint from where the one before it and the table put it."""


class Geometry(NamedTuple):
    """The robot's calibrated Denavit-Hartenberg parameters and its tool point, in m and rad."""

    dh: Array
    """Rows of θ, a, d and α."""
    tcp: Array
    """In the flange's frame: a position and a rotation vector."""


def read_geometry(host: str) -> Geometry:
    """The calibration comes once, in the first state after connecting."""
    parts = read_state(host, CARTESIAN_INFO, KINEMATICS_INFO)
    try:
        dh = np.reshape(struct.unpack_from(">24d", parts[KINEMATICS_INFO], 24), (4, 6))
        return Geometry(dh, np.array(struct.unpack_from(">6d", parts[CARTESIAN_INFO], 48)))
    except (struct.error, KeyError):
        raise DeviceError(
            f"the robot at {host} sent no calibration on port {PORT}; power the arm on"
        ) from None


def calibrated_arm(config: ArmConfig, geometry: Geometry) -> Arm:
    """`config.model` may be `auto`, and `config.tool` is by default the robot's active TCP."""
    tcp = np.eye(4)
    tcp[:3, 3], tcp[:3, :3] = geometry.tcp[:3], Rotation.from_rotvec(geometry.tcp[3:]).as_matrix()
    config = replace(
        config, model=_model(config.model, geometry.dh), tool=config.tool or Tool(*placement(tcp))
    )
    arm = load_arm(config)
    *mounts, flange = map(placement, _mounts(arm, geometry.dh))
    joints = [replace(joint, xyz=xyz, rpy=rpy) for joint, (xyz, rpy) in zip(arm.joints, mounts, strict=True)]
    return replace(arm, joints=joints, flange_xyz=flange[0], flange_rpy=flange[1])


def _model(named: str, dh: Array) -> str:
    def table(model: str) -> Arm:
        return load_arm(ArmConfig(driver="ur", model=model))

    def fits(model: str) -> bool:
        arm = table(model)
        if len(arm.joints) != 6:
            return False
        nominal = [joint.xyz for joint in arm.joints] + [arm.flange_xyz]
        return bool(abs(_mounts(arm, dh)[:, :3, 3] - nominal).max() < SAME_MODEL)

    if named != "auto" and fits(named):
        return named
    # A UR7e has the dimensions of a UR5e, and a UR12e those of a UR10e. The lower rating is the safe one.
    found = min(filter(fits, shipped_arms()), key=lambda model: table(model).rated_load, default=None)
    if found is None:
        raise ConfigError("the robot has the dimensions of no shipped arm; give its URDF as arm.model")
    if named != "auto":
        raise ConfigError(f'arm.model is "{named}", but the robot has the dimensions of a "{found}"')
    return found


def _mounts(arm: Arm, dh: Array) -> Array:
    """Each joint, then the flange, in the link before it.

    Calibrated axes that are almost parallel put their DH frames metres away. So each frame slides
    along its axis to where the table has it, and the table's inertia and capsules stay true.
    """
    nominal, measured, frames = np.eye(4), np.eye(4), [np.eye(4)]
    for joint, (theta, a, d, alpha) in zip(arm.joints, dh.T, strict=True):
        nominal = nominal @ transform(joint.xyz, joint.rpy)
        origin, axis, frame = measured[:3, 3], measured[:3, 2], np.eye(4)
        frame[:3, 3] = origin + axis * (axis @ (nominal[:3, 3] - origin))
        frame[:3, :3] = Rotation.align_vectors(axis, nominal[:3, 2])[0].as_matrix() @ nominal[:3, :3]
        frames.append(frame)
        measured = measured @ transform((0, 0, d), (0, 0, theta)) @ transform((a, 0, 0), (alpha, 0, 0))
    return np.asarray(np.linalg.inv(frames) @ np.array([*frames[1:], measured]))
