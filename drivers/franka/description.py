"""The arm as the robot describes it: its kind, geometry, tool and load."""

import re
from importlib.metadata import version
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import Arm, Joint
from hilctl.arms.tables import load_arm
from hilctl.config import ArmConfig
from hilctl.errors import ConfigError, InputError
from hilctl.geometry.vectors import triple
from hilctl.messages import Triple

_NO_LOAD = 0.05
"""kg either side of the end effector's mass within which a measurement cannot tell what is held."""
_LOAD_RADIUS = 0.05


class Load(NamedTuple):
    """What is held beyond the end effector that is set in Desk: the arguments of `set_load`."""

    mass: float
    centre: list[float]
    inertia: list[float]


def describe(config: ArmConfig, state: Any, urdf: str | None, gripper_width: float) -> Arm:
    """A tool in the cell file gives the geometry, which the host then checks. The load is the robot's."""
    usual = load_arm(config)
    _check_kind(usual, urdf)
    tool = replace(usual.tool, mass=state.m_total, centre_of_mass=triple(state.F_x_Ctotal))
    if config.tool is None:
        turn = Rotation.from_quat(state.F_T_EE.quaternion).as_euler("xyz")
        tool = replace(tool, xyz=triple(state.F_T_EE.translation), rpy=triple(turn))
    arm = load_arm(replace(config, tool=tool))
    return replace(arm, joints=_placed(arm.joints, urdf), gripper_width=gripper_width)


def load_for(state: Any, mass: float, centre: Triple) -> Load:
    """The load that makes everything on the flange weigh `mass`, about `centre`."""
    extra = mass - state.m_ee
    if extra < -_NO_LOAD:
        raise InputError(
            f"the payload of {mass:g} kg is less than the {state.m_ee:.3g} kg of the end effector that is "
            f"set in Desk; if nothing is held, run `hilctl payload --mass {state.m_ee:.3g}`, "
            "or else correct the end effector in Desk"
        )
    if extra < 1e-3:
        return Load(0.0, [0.0] * 3, [0.0] * 9)
    where = (mass * np.array(centre) - state.m_ee * state.F_x_Cee) / extra
    if extra < _NO_LOAD:  # dividing by so little turns a small error in the centre into metres
        where = state.F_T_EE.translation
    if (distance := np.linalg.norm(where)) > 1:
        raise InputError(
            f"a centre of mass at {list(centre)} puts the {extra:.3g} kg beyond Desk's end effector "
            f"{distance:.3g} m from the flange, more than 1 m; correct the end effector in Desk"
        )
    return Load(extra, where.tolist(), (0.4 * extra * _LOAD_RADIUS**2 * np.eye(3)).ravel().tolist())


def total(state: Any, load: Load) -> tuple[float, Triple]:
    """The mass, kg, and its centre, m in the flange's frame, of Desk's end effector and `load` together."""
    mass = state.m_ee + load.mass
    return mass, triple((state.m_ee * state.F_x_Cee + load.mass * np.array(load.centre)) / (mass or 1.0))


def _check_kind(arm: Arm, urdf: str | None) -> None:
    """The two arms have the same geometry and different limits, so no pose can tell them apart."""
    if len(arm.joints) != 7 or not arm.compliant:
        raise ConfigError(f"arm.model is {arm.name!r}, which is no Franka; give fr3 or panda")
    # Only a recent FR3 sends its model. libfranka speaks to Pandas before 0.10, and to FR3s from then on.
    kind = "fr3" if urdf else arm.name
    if built_on := re.search(r"libfranka\W0\W(\d+)", version("franky-control")):
        kind = "panda" if int(built_on[1]) < 10 else "fr3"
    if arm.name in ("fr3", "panda") and arm.name != kind:
        raise ConfigError(f"arm.model is {arm.name!r}, but this robot is the {kind}; set it to {kind!r}")


def _placed(joints: list[Joint], urdf: str | None) -> list[Joint]:
    """With the origins of the robot's own model, where it sends one."""
    found = ElementTree.fromstring(urdf).findall("joint[@type='revolute']/origin") if urdf else []
    if len(found) != len(joints):
        return joints
    return [
        replace(joint, **{key: triple(origin.get(key, "0 0 0").split()) for key in ("xyz", "rpy")})
        for joint, origin in zip(joints, found, strict=True)
    ]
