"""Simulated calibration sessions."""

import numpy as np
from scipy.spatial.transform import Rotation
from spatialmath import SE3
from tracker_rig import motion

from hilctl.geometry.poses import pose_from, pose_numbers

T_BASE_TRACKER = SE3(0.9, -0.6, -0.3) * SE3.RPY(0.1, -0.2, 2.5)
T_BODY_TOOL = SE3(0.03, -0.05, 0.12) * SE3.RPY(1.0, 0.4, -2.9)


def tool_poses(random, count=15, tilt=(0.8, 0.8, 0.8)):
    turns = Rotation.from_rotvec(random.uniform(-1, 1, (count, 3)) * tilt) * Rotation.from_rotvec(
        [np.pi, 0, 0]
    )
    positions = random.uniform((0.25, -0.35, 0.1), (0.7, 0.35, 0.6), (count, 3))
    return [pose_from(*pose) for pose in zip(positions, turns.as_quat(), strict=True)]


def seen(tools, random, noise=0.0003):
    def jitter():
        return pose_from(
            random.normal(0, noise, 3), Rotation.from_rotvec(random.normal(0, noise / 0.2, 3)).as_quat()
        )

    return [T_BASE_TRACKER.inv() * tool * T_BODY_TOOL.inv() * jitter() for tool in tools]


def error(found, true):
    """In mm and degrees."""
    difference = motion(pose_numbers(true), pose_numbers(found))
    return np.linalg.norm(difference[:3]) * 1e3, np.degrees(np.linalg.norm(difference[3:]))


BAD_POSES = [SE3(0.008, 0, 0), SE3.Rx(0.05), SE3(0.3, 0.2, 0) * SE3.Rz(np.pi)]


def session_with_a_bad_pose(seed, bad):
    random = np.random.default_rng(seed)
    tools = tool_poses(random)
    bodies = seen(tools, random)
    bodies[bad] *= BAD_POSES[seed % 3]
    return tools, bodies
