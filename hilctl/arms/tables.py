"""The arm that a cell file names: a shipped table or a URDF, with the cell's tool and home."""

import tomllib
from functools import cache
from importlib.resources import files
from pathlib import Path

import msgspec
from msgspec.structs import replace

from hilctl.arms.arm import Arm, ArmTable, Capsule, Joint
from hilctl.arms.frames import transform
from hilctl.config import ArmConfig, CellConfig, Tool
from hilctl.errors import ConfigError
from hilctl.geometry.vectors import triple
from hilctl.messages import Triple


def shipped_arms() -> list[str]:
    return sorted(
        file.name.removesuffix(".toml") for file in files("hilctl.configs").joinpath("arms").iterdir()
    )


def load_arm(config: ArmConfig) -> Arm:
    """The shipped arm or the URDF that `config` names, with the cell file's tool and home posture."""
    if config.model.lower().endswith(".urdf"):
        from hilctl.arms.urdf import read_urdf

        name, table = Path(config.model).stem, read_urdf(Path(config.model).expanduser(), config.flange)
    elif config.flange is not None:
        raise ConfigError(
            f"arm.flange is {config.flange!r}, but only a URDF has links to choose from; remove it"
        )
    else:
        name, table = config.model.lower(), _shipped(config.model.lower())
    tool = config.tool or table.tool
    home = table.home if config.home is None else config.home
    check_load(tool.mass, table.rated_load, name)
    check_joints(home, table.joints, "arm.home")
    capsules = _capsules(table, tool)
    index = {part: i for i, part in enumerate(capsules)}
    return Arm(
        name=name,
        joints=list(table.joints),
        flange_xyz=table.flange_xyz,
        flange_rpy=table.flange_rpy,
        tool=replace(tool),
        capsules=list(capsules.values()),
        collision_pairs=[
            (index[one], index[other])
            for one, others in table.can_meet.items()
            for other in others
            if one in index and other in index
        ],
        home=list(home),
        rated_load=table.rated_load,
        compliant=table.compliant,
        gripper_width=table.gripper_width,
        delay=table.delay,
        senses_force=table.senses_force,
    )


def stand_in() -> tuple[CellConfig, Arm]:
    """A cell to compile on before the real arm is there. The kernels are the same for every arm."""
    config = CellConfig(arm=ArmConfig(driver="sim", model="fr3"))
    return config, load_arm(config.arm)


def check_load(mass: float, rated_load: float, name: str) -> None:
    if not 0 <= mass <= rated_load:
        raise ConfigError(f"a load of {mass:g} kg is outside what the {name} carries, 0 to {rated_load:g} kg")


def check_joints(angles: list[float], joints: list[Joint], key: str) -> None:
    """Raises ConfigError, naming `key`, unless each joint has an angle, in rad, inside its range."""
    if len(angles) != len(joints):
        raise ConfigError(f"{key} has {len(angles)} angles, but the arm has {len(joints)} joints")
    for number, (angle, joint) in enumerate(zip(angles, joints, strict=True), 1):
        if not joint.lower < angle < joint.upper:
            raise ConfigError(
                f"{key} puts joint {number} at {angle:g}; "
                f"it must lie between {joint.lower:.4g} and {joint.upper:.4g} rad"
            )


def with_payload(arm: Arm, mass: float, centre: Triple) -> Arm:
    """The arm with `mass` kg on its flange in all, centred at `centre`, m in the flange's frame."""
    return replace(arm, tool=replace(arm.tool, mass=mass, centre_of_mass=centre))


@cache
def _shipped(name: str) -> ArmTable:
    if name not in shipped_arms():
        raise ConfigError(
            f"arm.model is {name!r}; give one of {', '.join(shipped_arms())}, or the path of a .urdf file"
        )
    text = files("hilctl.configs").joinpath("arms", f"{name}.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), ArmTable)


def _capsules(table: ArmTable, tool: Tool) -> dict[str, Capsule]:
    """The links' capsules, then one from the flange that ends exactly at the tool point."""
    forward = transform(tool.xyz, tool.rpy)[:3, 2]
    reach = float(forward @ tool.xyz)
    ends = -forward * max(0.0, tool.radius - reach), tool.xyz - forward * tool.radius
    T_link_flange = transform(table.flange_xyz, table.flange_rpy)
    start, end = (triple(T_link_flange[:3] @ [*point, 1]) for point in ends)
    capsules = dict(table.capsules)
    # A longer tool may be the usual gripper with other fingers. A shorter one cannot be.
    if (palm := capsules.get("palm")) and palm.start[2] + palm.radius > table.flange_xyz[2] + tool.xyz[2]:
        del capsules["palm"]
    return capsules | {"tool": Capsule(len(table.joints), start, end, tool.radius)}
