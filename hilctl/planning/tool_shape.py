"""The shapes that move with the tool, in its frame."""

import numpy as np

from hilctl.arms.arm import Arm
from hilctl.arms.frames import transform
from hilctl.models.execution.state import MOST_CYLINDERS
from hilctl.trajectory import Array


def capsules(arm: Arm) -> list[tuple[Array, float]]:
    """Of the last link and the tool: both ends of each as rows, and its radius."""
    return _in_tool_frame(arm, len(arm.joints), np.eye(4))


def cylinders(arm: Arm, load_radius: float) -> Array:
    """Cylinders about the tool's z axis that hold the wrist at any angle of the last joint, and the load.

    Each row has where one begins and ends along that axis, and its radius.
    """
    last = arm.joints[-1]
    turned = [
        _in_tool_frame(
            arm, len(arm.joints) - 1, transform(last.xyz, last.rpy) @ transform((0, 0, 0), (0, 0, angle))
        )
        for angle in np.linspace(0, 2 * np.pi, 8, endpoint=False)
    ]
    wrist = [(np.vstack([ends for ends, _ in each]), each[0][1]) for each in zip(*turned, strict=True)]
    load = [(np.zeros((1, 3)), load_radius)] if load_radius else []
    rows = [
        (ends[:, 2].min() - radius, ends[:, 2].max() + radius, np.hypot(*ends[:, :2].T).max() + radius)
        for ends, radius in load + capsules(arm) + wrist
    ]
    # A forearm that reaches this far is no part of the wrist. The arm's own limits keep it clear.
    return np.array([row for row in rows if row[2] < 0.2][:MOST_CYLINDERS]).reshape(-1, 3)


def _in_tool_frame(arm: Arm, link: int, T_link_last: Array) -> list[tuple[Array, float]]:
    T_link_tool = (
        T_link_last @ transform(arm.flange_xyz, arm.flange_rpy) @ transform(arm.tool.xyz, arm.tool.rpy)
    )
    R, origin = T_link_tool[:3, :3], T_link_tool[:3, 3]
    return [((np.array([c.start, c.end]) - origin) @ R, c.radius) for c in arm.capsules if c.link == link]
