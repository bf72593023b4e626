"""What the simulated robot reports of its joints and of the forces on it."""

import math

import numpy as np

from hilctl.arms.arm import MAX_JOINTS, Arm
from hilctl.arms.chain import tool_twist
from hilctl.geometry.lie import (
    Vector,
    add,
    capped,
    cross,
    quaternion_at,
    rotate,
    scale,
    store,
    subtract,
    vector_at,
)
from hilctl.geometry.linalg import cholesky, cholesky_solve, inner
from hilctl.runtime.compiled import Boxed, Record, boxed, kernel, layout
from hilctl.trajectory import Array

from .realism import DRIFT_RATE, Realism

ANGLE_NOISE, SPEED_NOISE, FORCE_NOISE, MOMENT_NOISE, TORQUE_NOISE = 1e-5, 1e-3, 0.15, 0.01, 0.03
TURNING = 0.5
"""The spread, in rad for each radian of a joint, of how fast a bias turns with the posture."""

SENSORS = layout(
    at_wrist=bool,
    period=float,
    samples=int,
    bias=6,  # the scene's
    # An estimate from the joint torques.
    posture_force=float,
    posture_moment=float,
    motion_force=float,
    joint_torque=float,
    turning=(5, MAX_JOINTS + 1),  # each row gives an angle from the joints, and ends with its offset
    rubbing=(3, MAX_JOINTS),
    # A sensor at the wrist. Its directions are in the tool's frame.
    drift=float,
    most_drift=float,
    drift_direction=3,
    wrist_force=float,
    wrist_direction=3,
    wrist_start=float,
    tool_mass=float,
    # Working space.
    wrench=6,
    gram=(6, 6),
    explained=6,
)


class Sensors:
    """
    Attributes:
        bias: Added to the wrench that is reported.
    """

    def __init__(
        self,
        arm: Arm,
        period: float,
        start: list[float],
        realism: Realism,
        noise: float,
        random: np.random.Generator,
    ) -> None:
        joints = len(arm.joints)
        directions = random.normal(size=(2, 3))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        self._box = boxed(
            SENSORS,
            at_wrist=not arm.compliant,
            period=period,
            posture_force=realism.posture_force,
            posture_moment=realism.posture_moment,
            motion_force=realism.motion_force,
            joint_torque=realism.joint_torque,
            turning=np.c_[random.normal(0, TURNING, (5, MAX_JOINTS)), random.uniform(0, 2 * np.pi, 5)],
            rubbing=random.normal(0, joints**-0.5, (3, MAX_JOINTS)),
            drift=realism.first_drift,
            most_drift=realism.most_drift,
            drift_direction=directions[0],
            wrist_force=realism.wrist_force,
            wrist_direction=directions[1],
            wrist_start=sum(start[-3:]),
            tool_mass=arm.tool.mass * realism.feels_inertia,
        )
        self.bias = self._box[0]["bias"]
        force = FORCE_NOISE if arm.compliant else max(FORCE_NOISE, realism.wrist_noise)
        spread = np.repeat(
            [ANGLE_NOISE, SPEED_NOISE, force, MOMENT_NOISE, TORQUE_NOISE], [joints, joints, 3, 3, joints]
        )
        self._noise = random.normal(size=(4999, len(spread))) * spread * noise
        self._measured = np.zeros(len(spread))

    def measure(self, plant: Boxed, q: Array, dq: Array) -> list[float]:
        """The joints, their speeds, the external wrench, and the external joint torques, in one list."""
        _measure(self._box, plant, q, dq, self._noise, self._measured)
        return self._measured.tolist()


@kernel
def _measure(box: Boxed, plant_box: Boxed, q: Array, dq: Array, noise: Array, out: Array) -> None:
    sensors, plant, n = box[0], plant_box[0], len(q)
    sensors.samples += 1
    row = noise[sensors.samples % len(noise)]
    for k in range(6):
        inertial = plant.load * plant.tool_acceleration[k] if k < 3 else 0.0
        sensors.wrench[k] = plant.external.wrench[k] - inertial + sensors.bias[k]
    if sensors.at_wrist:
        _add_wrist_errors(sensors, plant, q, vector_at(row, 2 * n))
    else:
        _estimate_from_joints(sensors, plant, q, dq, out[2 * n + 6 :])
    for i in range(n):
        out[i], out[n + i] = q[i] + row[i], dq[i] + row[n + i]
        out[2 * n + 6 + i] += 0.0 if sensors.at_wrist else row[2 * n + 6 + i]
    for k in range(6):
        out[2 * n + k] = sensors.wrench[k] + row[2 * n + k]


@kernel
def _add_wrist_errors(sensors: Record, plant: Record, q: Array, noise: Vector) -> None:
    """They act at the flange, and so have a moment about the tool point. So has the noise."""
    chain, n = plant.chain, len(q)
    sensors.drift = min(sensors.drift + DRIFT_RATE * sensors.period, sensors.most_drift)
    wound = sensors.wrist_force * math.sin(q[n - 3] + q[n - 2] + q[n - 1] - sensors.wrist_start)
    error = add(
        scale(vector_at(sensors.drift_direction, 0), sensors.drift),
        scale(vector_at(sensors.wrist_direction, 0), wound),
    )
    error = rotate(quaternion_at(chain.tool, 3), error)
    error = subtract(error, scale(vector_at(plant.tool_acceleration, 0), sensors.tool_mass))
    lever = subtract(vector_at(chain.link[n], 0), vector_at(chain.tool, 0))
    _add(sensors.wrench, error, cross(lever, add(error, noise)))


@kernel
def _estimate_from_joints(sensors: Record, plant: Record, q: Array, dq: Array, torque: Array) -> None:
    """Set the external joint torques, and the wrench on the tool that best explains them."""
    chain, n, rubbing = plant.chain, len(q), (0.0, 0.0, 0.0)
    for i in range(n):
        weights = sensors.rubbing[0, i], sensors.rubbing[1, i], sensors.rubbing[2, i]
        rubbing = add(rubbing, scale(weights, math.tanh(dq[i] / 0.1)))
    force = scale(_direction(sensors, q, 0), sensors.posture_force)
    force = add(force, scale(capped(rubbing, 1.0), sensors.motion_force))
    _add(sensors.wrench, force, scale(_direction(sensors, q, 2), sensors.posture_moment))

    for i in range(n):
        torque[i] = plant.external.link_torque[i] + inner(chain.jacobian[i], sensors.wrench, 6)
    if inner(plant.external.link_torque, plant.external.link_torque, n) > 0:
        for a in range(6):
            for b in range(a + 1):
                sensors.gram[a, b] = 1e-6 * (a == b)
                for i in range(n):
                    sensors.gram[a, b] += chain.jacobian[i, a] * chain.jacobian[i, b]
        tool_twist(chain, plant.external.link_torque, sensors.explained)
        cholesky(sensors.gram, len(sensors.explained))
        cholesky_solve(sensors.gram, sensors.explained, len(sensors.explained))
        _add(sensors.wrench, vector_at(sensors.explained, 0), vector_at(sensors.explained, 3))
    phase = _angle(sensors, q, 4)
    for i in range(n):
        torque[i] += sensors.joint_torque * math.sqrt(2 / n) * math.sin(phase + 2 * i)


@kernel
def _angle(sensors: Record, q: Array, row: int) -> float:
    return float(inner(sensors.turning[row], q, len(q)) + sensors.turning[row, MAX_JOINTS])


@kernel
def _direction(sensors: Record, q: Array, row: int) -> Vector:
    around, up = _angle(sensors, q, row), _angle(sensors, q, row + 1)
    return math.cos(around) * math.cos(up), math.sin(around) * math.cos(up), math.sin(up)


@kernel
def _add(wrench: Array, force: Vector, moment: Vector) -> None:
    store(wrench, 0, add(vector_at(wrench, 0), force) + add(vector_at(wrench, 3), moment))
