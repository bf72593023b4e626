"""The arm's model as the host needs it, and whether the robot agrees with it."""

import math

import numpy as np

from hilctl.arms.arm import Arm
from hilctl.arms.chain import CHAIN, chain_of, forward_kinematics, inertial_torque
from hilctl.runtime.compiled import Boxed, boxed, kernel, writer
from hilctl.trajectory import Array

from . import setpoints

MISMATCH_MM = 1.0
MISMATCH_DEGREES = 0.25


class Kinematics:
    """Angles are in rad and torques in N·m. A pose is a position, m, and `quat_xyzw`, in the base frame."""

    def __init__(self, arm: Arm) -> None:
        self._arm = arm
        self._chain = np.array([chain_of(arm)], CHAIN)
        self._q, self._pose = np.zeros(len(arm.joints)), np.zeros(7)
        self._write_q = writer(self._q)

    def tool_pose(self, q: list[float]) -> list[float]:
        self._write_q(*q)
        _tool_pose(self._chain, self._q, self._pose)
        return self._pose.tolist()

    def inertial_torque(self, q: list[float], dq: list[float], ddq: list[float]) -> list[float]:
        torque = np.empty(len(q))
        _inertial_torque(self._chain, np.array([q, dq, ddq], float), torque)
        return torque.tolist()

    def mismatch(self, q: list[float], pose: list[float]) -> str | None:
        """How the robot's own tool pose differs from the model's, if it does, and the likely cause."""
        model = self.tool_pose(q)
        millimetres = 1000 * math.dist(model[:3], pose[:3])
        alike = abs(sum(a * b for a, b in zip(model[3:], pose[3:], strict=True))) / math.hypot(*pose[3:])
        degrees = math.degrees(2 * math.acos(min(alike, 1.0)))
        if millimetres <= MISMATCH_MM and degrees <= MISMATCH_DEGREES:
            return None
        if millimetres <= 8 and degrees <= 1.5:
            cause = "The model probably lacks this robot's own calibration"
        elif degrees > 1.5 or self._along_last_axis(np.subtract(pose[:3], model[:3])):
            cause = (
                "The tool probably differs: make arm.tool and the robot's setting agree, or remove arm.tool"
            )
        else:
            cause = f"Probably the robot is not a {self._arm.name}: check arm.model, then arm.tool"
        return (
            f"the robot puts its tool {millimetres:.1f} mm and {degrees:.2f}° from where the model does "
            f"(at most {MISMATCH_MM:g} mm and {MISMATCH_DEGREES:g}°), so the arm will not move. {cause}"
        )

    def _along_last_axis(self, offset: Array) -> bool:
        axis = self._chain["axis"][0, len(self._q) - 1]
        return bool(abs(offset @ axis) > 0.99 * np.linalg.norm(offset))


def compile_kernels() -> None:
    setpoints.warm_up()
    no_joints = boxed(CHAIN)
    _tool_pose(no_joints, np.zeros(0), np.zeros(7))
    _inertial_torque(no_joints, np.zeros((3, 0)), np.zeros(0))


@kernel
def _tool_pose(box: Boxed, q: Array, pose: Array) -> None:
    forward_kinematics(box[0], q)
    for k in range(7):
        pose[k] = box[0].tool[k]


@kernel
def _inertial_torque(box: Boxed, motion: Array, torque: Array) -> None:
    forward_kinematics(box[0], motion[0])
    inertial_torque(box[0], motion[1], motion[2], torque)
