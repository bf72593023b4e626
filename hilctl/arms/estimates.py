"""What a URDF does not say, estimated from the arm's size. `docs/simulation.md` lists the rules."""

import itertools
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import ArmTable, Capsule, Joint
from hilctl.arms.frames import placement
from hilctl.config import Tool
from hilctl.geometry.vectors import triple
from hilctl.trajectory import Array

HEAVIEST_COMPLIANT = 8.0
"""kg·m² about a joint. With more, a damping of 2·√stiffness would leave the arm swinging."""


@dataclass
class RigidBody:
    """A joint and its link, as far as the URDF describes them."""

    name: str
    mount: Array
    lower: float
    upper: float
    velocity: float | None
    effort: float | None
    friction: float | None
    mass: float = 0.0
    moment: Array = field(default_factory=lambda: np.zeros(3))
    inertia: Array = field(default_factory=lambda: np.zeros((3, 3)))
    """About the joint's origin."""

    def add(self, mass: float, T_part_centre: Array, inertia: Array) -> None:
        if not (mass > 0 and np.isfinite(mass + T_part_centre.sum() + inertia.sum())):
            raise ValueError(f"a link after joint {self.name!r} has a negative or non-finite mass or inertia")
        R, centre = T_part_centre[:3, :3], T_part_centre[:3, 3]
        self.mass += mass
        self.moment = self.moment + mass * centre
        self.inertia = self.inertia + R @ inertia @ R.T + _point_inertia(mass, centre)


def complete(parts: list[RigidBody], flange: Array) -> ArmTable:
    """An arm's table from what a URDF gives, with the rest estimated from the arm's size.

    `flange` is the 4×4 pose of the flange in the last link's frame.
    """
    ends = np.array([part.mount[:3, 3] for part in parts] + [flange[:3, 3]])  # of links 0 to n
    lengths = np.linalg.norm(ends, axis=1)
    reach = float(lengths[1:].sum())
    if not 0.1 <= reach <= 10:
        raise ValueError(f"the arm is {reach:.4g} m long, outside 0.1 to 10 m; a URDF is in metres")
    radius = 0.045 * reach
    for part, end, length in zip(parts, ends[1:], lengths[1:], strict=True):
        if not part.mass:
            mass, middle = 5 * reach**2 * (length + 2 * radius), np.eye(4)
            middle[:3, 3] = end / 2
            part.add(mass, middle, _point_inertia(mass / 12, end) + np.eye(3) * mass * radius**2 / 2)
    masses = np.array([part.mass for part in parts])
    levers = [np.cumsum(lengths[i + 1 :]) - lengths[i + 1 :] / 2 for i in range(len(parts))]
    compliant = bool(masses @ levers[0] ** 2 <= HEAVIEST_COMPLIANT)
    rated_load = round(min(max(0.2 * float(masses.sum()), 0.5), 50), 1)
    joints = []
    for i, part in enumerate(parts):
        beyond = float(lengths[i + 1 :].sum()) + 0.15 * reach
        effort = part.effort or 15 * float(masses[i:] @ levers[i] + rated_load * beyond)
        stiffness = min(600 * beyond, 12 * effort) if compliant else 100 * effort
        joints.append(_joint(part, effort, stiffness, compliant))
    if lengths[-1] > 0:  # so that a bare flange can touch the table
        ends[-1] *= 1 - radius / lengths[-1]
    links = [link for link, length in enumerate(lengths) if length > (radius if link == len(parts) else 1e-3)]
    capsules = {f"link{link}": Capsule(link, (0, 0, 0), triple(ends[link]), radius) for link in links}
    named = [(name, capsule.link) for name, capsule in capsules.items()] + [("tool", len(parts) + 1)]
    can_meet: dict[str, list[str]] = {}
    for (one, first), (other, second) in itertools.combinations(named, 2):
        if lengths[first + 1 : second].sum() > 6 * radius:
            can_meet.setdefault(one, []).append(other)
    return ArmTable(
        compliant=compliant,
        rated_load=rated_load,
        delay=0.003 if compliant else 0.033,
        home=_home(parts, flange, reach),
        flange_xyz=placement(flange)[0],
        flange_rpy=placement(flange)[1],
        gripper_width=0.0,
        tool=Tool(radius=min(radius, 0.04)),
        capsules=capsules,
        can_meet=can_meet,
        joints=joints,
    )


def _joint(part: RigidBody, effort: float, stiffness: float, compliant: bool) -> Joint:
    centre = part.moment / part.mass
    inertia = part.inertia - _point_inertia(part.mass, centre)
    xx, yy, zz, xy, xz, yz = inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]].tolist()
    velocity = part.velocity or 1.0
    acceleration = min(3 * velocity, 8.0)
    return Joint(
        xyz=placement(part.mount)[0],
        rpy=placement(part.mount)[1],
        lower=part.lower,
        upper=part.upper,
        velocity=velocity,
        acceleration=acceleration,
        jerk=500 * acceleration,
        effort=effort,
        mass=part.mass,
        centre_of_mass=triple(centre),
        inertia=(xx, yy, zz, xy, xz, yz),
        armature=0.008 * stiffness**0.5 if compliant else 0.01 * effort,
        friction=part.friction or stiffness * (0.0015 if compliant else 0.0002),
        stiffness=stiffness,
    )


def _home(parts: list[RigidBody], flange: Array, reach: float) -> list[float]:
    """The best of many postures: mid-range, far from singular, flange ahead and facing down, elbow up."""
    lower, upper = np.array([[part.lower, part.upper] for part in parts]).T
    shares = np.random.default_rng(0).uniform(-1, 1, (20_000, len(parts)))
    q = (lower + upper) / 2 + shares * np.minimum(0.4 * (upper - lower), np.pi)
    T, frames = np.eye(4)[None], []
    for part, angles in zip(parts, q.T, strict=True):
        turn = np.tile(np.eye(4), (len(q), 1, 1))
        turn[:, :3, :3] = Rotation.from_rotvec(np.outer(angles, [0, 0, 1])).as_matrix()
        frames.append(T := T @ part.mount @ turn)
    T = T @ flange
    origins, axes = np.stack(frames, 1)[..., :3, 3], np.stack(frames, 1)[..., :3, 2]
    J = np.concatenate([np.cross(axes, T[:, None, :3, 3] - origins) / reach, axes], axis=2)
    dexterity = np.log(np.linalg.det(J.transpose(0, 2, 1) @ J).clip(1e-30))
    ahead = origins[:, 0] + reach * np.array([0.5, 0, 0.2])
    astray = np.linalg.norm(T[:, :3, 3] - ahead, axis=1) / reach
    height = origins[:, 2:, 2].min(axis=1) / reach
    score = 0.3 * dexterity - 8 * astray - 2 * T[:, 2, 2] + 4 * height - 0.3 * (shares**2).sum(axis=1)
    return [round(float(angle), 3) for angle in q[score.argmax()]]


def _point_inertia(mass: float, at: Array) -> Array:
    return np.asarray(mass * (at @ at * np.eye(3) - np.outer(at, at)))
