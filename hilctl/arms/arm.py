"""Everything that hilctl knows of an arm, as plain data that can cross the bus."""

from typing import Literal

from msgspec import Struct

from hilctl.config import Tool
from hilctl.messages import Triple

GRAVITY = 9.81
MAX_JOINTS = 8
MAX_CAPSULES = 16


class Joint(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A joint that turns about its own z axis, and the link that it carries. SI units."""

    xyz: Triple
    """The joint's frame at zero angle, in the frame of the link before it, as in a URDF."""
    rpy: Triple
    lower: float
    upper: float
    velocity: float
    acceleration: float
    jerk: float
    effort: float
    taper: tuple[float, float] | None = None
    """`(o, a)`, where the maker also limits the speed to √(2·a·d) − o at distance d from a limit."""
    mass: float
    centre_of_mass: Triple
    inertia: tuple[float, float, float, float, float, float]
    """xx, yy, zz, xy, xz, yz about the centre of mass, along the link's axes."""
    armature: float
    friction: float
    stiffness: float
    """Of the joint's impedance on a torque-controlled arm. Its damping is 2·√stiffness."""


class Capsule(Struct, frozen=True, forbid_unknown_fields=True):
    """The points within `radius` of a segment: the shape that limits keep clear."""

    link: int
    """0 is the base, and i the link after joint i. The ends are in that link's frame."""
    start: Triple
    end: Triple
    radius: float


class Arm(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A serial arm of revolute joints with its tool, in SI units. Joints are listed from the base outward."""

    name: str
    joints: list[Joint]
    flange_xyz: Triple
    """The flange in the last link's frame."""
    flange_rpy: Triple
    tool: Tool
    capsules: list[Capsule]
    """The links and the tool. The tool's reaches no farther than the tool point."""
    collision_pairs: list[tuple[int, int]]
    """Indices of the capsules that could meet."""
    home: list[float]
    rated_load: float
    """kg, the tool included."""
    compliant: bool
    """True where torque control makes the joints springs; False for a stiff position servo."""
    gripper_width: float
    """When fully open; 0 without a gripper."""
    delay: float
    """Seconds from a setpoint to the state that shows it, the servo's lag included."""
    senses_force: bool = True
    """False where the wrench is always zero, so that the arm can neither yield nor press."""


class ArmTable(Struct, kw_only=True, forbid_unknown_fields=True):
    """A file of `configs/arms`. Its fields mean what those of `Arm` do."""

    version: Literal[1] = 1
    compliant: bool
    senses_force: bool = True
    rated_load: float
    delay: float
    home: list[float]
    flange_xyz: Triple
    flange_rpy: Triple = (0.0, 0.0, 0.0)
    gripper_width: float
    tool: Tool
    """The usual one."""
    capsules: dict[str, Capsule]
    """`palm` belongs to the usual tool. The one named `tool` is made to fit, and is not listed."""
    can_meet: dict[str, list[str]]
    joints: list[Joint]
