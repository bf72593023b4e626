"""Compiled kinematics and dynamics of a serial arm: every link's frame in one pass."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import MAX_JOINTS, Arm
from hilctl.geometry.lie import (
    Vector,
    add,
    compose,
    cross,
    dot,
    inverse,
    quaternion_at,
    rotate,
    scale,
    store,
    subtract,
    vector_at,
)
from hilctl.runtime.compiled import Record, boxed, kernel, layout
from hilctl.trajectory import Array

CHAIN = layout(
    joints=int,
    # Fixed. A pose is a position, then a quaternion.
    mount=(MAX_JOINTS, 7),  # each joint in the link before it
    tool_mount=7,
    mass=MAX_JOINTS,
    centre_of_mass=(MAX_JOINTS, 3),
    inertia=(MAX_JOINTS, 3, 3),
    armature=MAX_JOINTS,
    # Set by `place`, in the base frame.
    link=(MAX_JOINTS + 1, 7),  # 0 is the base
    axis=(MAX_JOINTS, 3),
    tool=7,
    jacobian=(MAX_JOINTS, 6),  # row i is the tool's (v, ω) for a unit speed of joint i
)


def chain_of(arm: Arm) -> Record:
    """The arm as a `CHAIN` record for the kernels, with the tool's mass added to the last link."""
    chain = boxed(CHAIN, joints=len(arm.joints))[0]
    for i, joint in enumerate(arm.joints):
        xx, yy, zz, xy, xz, yz = joint.inertia
        chain["mount"][i] = [*joint.xyz, *Rotation.from_euler("xyz", joint.rpy).as_quat()]
        chain["mass"][i], chain["centre_of_mass"][i] = joint.mass, joint.centre_of_mass
        chain["inertia"][i] = [[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]
        chain["armature"][i] = joint.armature
    flange = Rotation.from_euler("xyz", arm.flange_rpy)
    tool = flange * Rotation.from_euler("xyz", arm.tool.rpy)
    chain["tool_mount"] = [*(arm.flange_xyz + flange.apply(arm.tool.xyz)), *tool.as_quat()]
    chain["link"][0, 6] = 1
    _attach(chain, arm.tool.mass, arm.flange_xyz + flange.apply(arm.tool.centre_of_mass))
    return chain


def _attach(chain: Record, mass: float, at: Array) -> None:
    """Add a point mass to the last link."""
    last = chain["joints"] - 1
    own = chain["mass"][last]
    if mass > 0:
        apart = at - chain["centre_of_mass"][last]
        reduced = own * mass / (own + mass)
        chain["inertia"][last] += reduced * (apart @ apart * np.eye(3) - np.outer(apart, apart))
        chain["centre_of_mass"][last] += apart * mass / (own + mass)
        chain["mass"][last] += mass


def tool_poses(arm: Arm, joints: ArrayLike) -> Array:
    """The tool's position and `quat_xyzw`, seven numbers, for one joint vector or for each of many."""
    q = np.array(joints, dtype=float, order="C")
    poses = np.empty((*q.shape[:-1], 7))
    _place_each(chain_of(arm), q.reshape(-1, len(arm.joints)), poses.reshape(-1, 7))
    return poses


@kernel
def _place_each(chain: Record, joints: Array, poses: Array) -> None:
    for row in range(len(joints)):
        forward_kinematics(chain, joints[row])
        for k in range(7):
            poses[row, k] = chain.tool[k]


@kernel
def forward_kinematics(chain: Record, q: Array) -> None:
    """Forward kinematics: set the link frames, the tool pose and the Jacobian for the joints `q`."""
    position, rotation = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0)
    for i in range(chain.joints):
        position = add(position, rotate(rotation, vector_at(chain.mount[i], 0)))
        turn = (0.0, 0.0, math.sin(q[i] / 2), math.cos(q[i] / 2))
        rotation = compose(compose(rotation, quaternion_at(chain.mount[i], 3)), turn)
        store(chain.link[i + 1], 0, position + rotation)
        store(chain.axis[i], 0, rotate(rotation, (0.0, 0.0, 1.0)))
    tool = add(position, rotate(rotation, vector_at(chain.tool_mount, 0)))
    store(chain.tool, 0, tool + compose(rotation, quaternion_at(chain.tool_mount, 3)))
    for i in range(chain.joints):
        store(chain.jacobian[i], 0, swept(chain, i, tool) + vector_at(chain.axis[i], 0))


@kernel
def in_base(chain: Record, link: int, point: Vector) -> Vector:
    """A point of `link`, in the base frame."""
    return add(vector_at(chain.link[link], 0), rotate(quaternion_at(chain.link[link], 3), point))


@kernel
def swept(chain: Record, joint: int, point: Vector) -> Vector:
    """The velocity that a unit speed of `joint` gives to a point that it carries."""
    return cross(vector_at(chain.axis[joint], 0), subtract(point, vector_at(chain.link[joint + 1], 0)))


@kernel
def tool_twist(chain: Record, dq: Array, twist: Array) -> None:
    """Set `twist` to the tool's (v, ω), along the base's axes, at the joint speeds `dq`."""
    for k in range(6):
        twist[k] = 0.0
        for i in range(chain.joints):
            twist[k] += chain.jacobian[i, k] * dq[i]


@kernel
def inertial_torque(chain: Record, dq: Array, ddq: Array, torque: Array) -> None:
    """Set `torque` to M(q)·q̈ + C(q, q̇)·q̇, by Newton and Euler. The robot adds gravity itself."""
    spin = spin_rate = acceleration = (0.0, 0.0, 0.0)
    for i in range(chain.joints):
        origin, axis = vector_at(chain.link[i + 1], 0), vector_at(chain.axis[i], 0)
        acceleration = _carried(acceleration, spin, spin_rate, subtract(origin, vector_at(chain.link[i], 0)))
        spin_rate = add(spin_rate, add(scale(axis, ddq[i]), scale(cross(spin, axis), dq[i])))
        spin = add(spin, scale(axis, dq[i]))
        centre = in_base(chain, i + 1, vector_at(chain.centre_of_mass[i], 0))
        force = scale(_carried(acceleration, spin, spin_rate, subtract(centre, origin)), chain.mass[i])
        moment = add(_times_inertia(chain, i, spin_rate), cross(spin, _times_inertia(chain, i, spin)))
        torque[i] = chain.armature[i] * ddq[i]
        for j in range(i + 1):
            torque[j] += dot(swept(chain, j, centre), force) + dot(vector_at(chain.axis[j], 0), moment)


@kernel
def _carried(acceleration: Vector, spin: Vector, spin_rate: Vector, offset: Vector) -> Vector:
    """The acceleration of another point of the same rigid body."""
    return add(acceleration, add(cross(spin_rate, offset), cross(spin, cross(spin, offset))))


@kernel
def _times_inertia(chain: Record, i: int, vector: Vector) -> Vector:
    rotation, rows = quaternion_at(chain.link[i + 1], 3), chain.inertia[i]
    local = rotate(inverse(rotation), vector)
    x, y, z = vector_at(rows[0], 0), vector_at(rows[1], 0), vector_at(rows[2], 0)
    return rotate(rotation, (dot(x, local), dot(y, local), dot(z, local)))
