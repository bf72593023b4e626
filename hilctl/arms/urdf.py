"""A user's URDF as a chain of joints that each turn about their own z axis."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from roboticstoolbox.tools.urdf import URDF, URDFError
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import MAX_JOINTS, ArmTable
from hilctl.arms.estimates import RigidBody, complete
from hilctl.errors import ConfigError
from hilctl.trajectory import Array

MIN_JOINTS = 6
MAX_BYTES = 10_000_000
MAX_LINKS = 1000
_TURNING = ("revolute", "continuous")


def read_urdf(path: Path, flange: str | None) -> ArmTable:
    """The chain from the URDF's root to the link `flange`, with its fixed joints folded into the links."""
    try:
        robot = _parsed(path)
        return complete(*_folded(robot, _chain_to(robot, flange)))
    except OSError as error:
        raise ConfigError(f"arm.model: cannot read {path}: {error.strerror}") from None
    except (ElementTree.ParseError, URDFError, ValueError, LookupError) as error:
        raise ConfigError(f"arm.model: {path}: {error}") from None


def _parsed(path: Path) -> Any:
    """Only links' inertia and joints are kept, so that meshes and plugins need not be installed."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES // 10**6} MB")
    root = ElementTree.parse(path).getroot()
    if root.tag != "robot":
        raise ValueError(f"it starts with <{root.tag}>, where a URDF has <robot>")
    if any("xacro" in element.tag for element in root.iter()):
        raise ValueError("it holds xacro macros; expand them first, with `xacro`")
    root[:] = [element for element in root if element.tag in ("link", "joint")]
    if len(root) > 2 * MAX_LINKS:
        raise ValueError(f"it has more than {MAX_LINKS} links")
    for link in root.findall("link"):
        link[:] = link.findall("inertial")
    return URDF.loadstr(ElementTree.tostring(root, encoding="unicode"), None)


def _chain_to(robot: Any, flange: str | None) -> list[Any]:
    """The joints from the root to the flange."""
    links, leading_to = robot.link_map, {joint.child: joint for joint in robot.joints}
    for joint in robot.joints:
        if joint.parent not in links or joint.child not in links or leading_to[joint.child] is not joint:
            raise ValueError(f"joint {joint.name!r} names a link that is missing, or that has another parent")

    def chain(link: str) -> list[Any]:
        joints: list[Any] = []
        while link in leading_to:
            joints.append(leading_to[link])
            link = joints[-1].parent
            if len(joints) > len(leading_to):
                raise ValueError(f"its joints form a loop at link {link!r}")
        return joints[::-1]

    if flange is None:
        parents = {joint.parent for joint in robot.joints}
        lengths = {
            end: sum(j.joint_type != "fixed" for j in chain(end)) for end in links if end not in parents
        }
        ends = [end for end in lengths if lengths[end] >= min(MIN_JOINTS, max(lengths.values()))]
        if len(ends) != 1 and "tool0" not in ends:  # ROS-Industrial's name for the flange
            raise ValueError(f"it ends in {', '.join(ends) or 'no link'}; name the last link as arm.flange")
        flange = "tool0" if "tool0" in ends else ends[0]
    elif flange not in links:
        raise ValueError(f"arm.flange is {flange!r}, but its links are {', '.join(links)}")
    moving = [joint for joint in chain(flange) if joint.joint_type != "fixed"]
    for joint in moving:
        if joint.joint_type not in _TURNING or joint.mimic:
            kind = "a mimic" if joint.mimic else joint.joint_type
            raise ValueError(
                f"joint {joint.name!r} is {kind}; all up to {flange!r} must be revolute or fixed"
            )
    if not MIN_JOINTS <= len(moving) <= MAX_JOINTS:
        raise ValueError(f"{len(moving)} joints lead to {flange!r}; an arm has {MIN_JOINTS} to {MAX_JOINTS}")
    return chain(flange)


def _folded(robot: Any, chain: list[Any]) -> tuple[list[RigidBody], Array]:
    """Each moving joint with all that is fixed to it, and the flange in the last one's frame."""
    turning = {joint.name for joint in chain if joint.joint_type != "fixed"}
    links, carried_by = robot.link_map, dict[str, list[Any]]()
    for joint in robot.joints:
        if joint.name not in turning:
            carried_by.setdefault(joint.parent, []).append(joint)
    parts, T_part_link = [], np.eye(4)
    for joint in chain:
        T_part_link = T_part_link @ joint.origin
        if not np.isfinite(T_part_link).all():
            raise ValueError(f"the origin of joint {joint.name!r} is not finite")
        if joint.name in turning:
            T_link_part = _z_along(joint)
            part = _part(joint, T_part_link @ T_link_part)
            T_part_link = T_link_part.T
            waiting = [(joint.child, T_part_link)]
            for link, T in waiting:  # side branches, such as fingers, count as fixed
                if (inertial := links[link].inertial).mass:
                    part.add(inertial.mass, T @ inertial.origin, inertial.inertia)
                waiting += [(branch.child, T @ branch.origin) for branch in carried_by.get(link, [])]
            parts.append(part)
    return parts, T_part_link


def _z_along(joint: Any) -> Array:
    if not np.linalg.norm(joint.axis) > 0.5:
        raise ValueError(f"joint {joint.name!r} has the axis {joint.axis.tolist()}; give a direction")
    T = np.eye(4)
    T[:3, :3] = Rotation.align_vectors(joint.axis, [0, 0, 1])[0].as_matrix()
    return T


def _part(joint: Any, mount: Array) -> RigidBody:
    limit = joint.limit
    lower, upper = (limit.lower or 0.0, limit.upper or 0.0) if joint.joint_type == "revolute" else (-7, 7)
    if not lower < upper:
        raise ValueError(
            f"joint {joint.name!r} has the limits {lower} and {upper}; lower must be below upper"
        )
    figures = [limit and limit.velocity, limit and limit.effort, joint.dynamics and joint.dynamics.friction]
    velocity, effort, friction = (value if value and 0 < value < np.inf else None for value in figures)
    return RigidBody(
        joint.name, mount, max(lower, -2 * np.pi), min(upper, 2 * np.pi), velocity, effort, friction
    )
