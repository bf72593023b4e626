"""The limits of a cell, in the form that the kernels read, and their names."""

import math
from enum import IntEnum

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import MAX_CAPSULES, MAX_JOINTS, Arm
from hilctl.config import Limits
from hilctl.models.execution.state import MOST_OBSTACLES
from hilctl.runtime.compiled import Record, kernel, layout

JOINT_MARGIN = 0.02  # rad short of the maker's position limit
ACCELERATION_SHARE = 0.9  # of the maker's limit
SPEED_SHARE = 0.99  # of the tool's caps: smoothing and curvature add a little after the solver
CLOSING_RATE = 20.0  # 1/s: over the last stretch, speed is this times the distance left
SPRING_LANDING, SERVO_LANDING = 0.15, 0.09
"""m/s at which a torque-controlled arm, and a position servo, hit 40 N/mm with under 140 N."""
LANDING_HEIGHT = 0.065  # m above the table, where a hand may lie
OVERHANG = 0.06  # m by which a grasped object may reach below the tool
MAX_BOXES = 16
SHAPES = MAX_CAPSULES + 1  # the tool point is one too


class Limit(IntEnum):
    """A row's label is one of these, plus the joint or box that it concerns."""

    NONE = 0
    ACCELERATION = 100
    TOOL_SPEED = 200
    TURN_RATE = 300
    JOINT_SPEED = 400
    LANDING_SPEED = 500
    JOINT_POSITION = 600
    SINGULARITY = 700
    TABLE = 800
    WORKSPACE = 900
    KEEP_OUT = 1000
    SELF_COLLISION = 1100
    OBSTACLE = 1200


_NAMES = {
    Limit.ACCELERATION: "acceleration",
    Limit.TOOL_SPEED: "tool speed",
    Limit.TURN_RATE: "turn rate",
    Limit.JOINT_SPEED: "joint {} speed",
    Limit.LANDING_SPEED: "landing speed",
    Limit.JOINT_POSITION: "joint {} position",
    Limit.SINGULARITY: "singularity",
    Limit.TABLE: "table",
    Limit.WORKSPACE: "workspace",
    Limit.KEEP_OUT: "keep-out box {}",
    Limit.SELF_COLLISION: "self-collision",
    Limit.OBSTACLE: "obstacle {}",
}


def name_of(label: int) -> str | None:
    """A limit in words, or None for 0. A label is a `Limit` plus the index of its joint or box."""
    index = label % 100
    return _NAMES[Limit(label - index)].format(index + 1) if label else None


LIMITS = layout(
    lower=MAX_JOINTS,
    upper=MAX_JOINTS,
    velocity=MAX_JOINTS,
    acceleration=MAX_JOINTS,
    taper=(MAX_JOINTS, 2),
    joint_speed=float,
    tool_speed=float,
    tool_acceleration=float,
    turn_rate=float,
    table=float,
    landing_speed=float,
    landing_height=SHAPES,
    table_give=float,  # how far a pressing tool's reference may sink into the table
    workspace=6,
    boxes=int,
    box=(MAX_BOXES, 6),
    spheres=int,  # the obstacles of a run
    sphere=(MOST_OBSTACLES, 4),  # the centre and the radius
    load_radius=float,  # of a ball about the tool point that they must keep out of too
    capsules=int,
    capsule_link=np.dtype((int, SHAPES)),
    capsule=(SHAPES, 6),  # both ends, in the link's frame
    radius=SHAPES,
    pairs=int,
    pair=np.dtype((int, (MAX_CAPSULES**2 // 2, 2))),
    reach=MAX_JOINTS,  # no point that a joint carries is farther from it than this
)


def set_limits(record: Record, arm: Arm, limits: Limits) -> None:
    """Fill a `LIMITS` record from the maker's limits and the cell's, less the shares kept in reserve."""
    for i, joint in enumerate(arm.joints):
        record["lower"][i], record["upper"][i] = joint.lower, joint.upper
        record["velocity"][i] = joint.velocity * limits.joint_speed
        record["acceleration"][i] = joint.acceleration * ACCELERATION_SHARE
        record["taper"][i] = joint.taper or (0, math.inf)
    record["joint_speed"] = limits.joint_speed
    record["tool_speed"] = limits.tool_speed * SPEED_SHARE
    record["turn_rate"] = limits.turn_rate * SPEED_SHARE
    record["tool_acceleration"] = limits.tool_acceleration
    record["table"] = limits.table
    record["landing_speed"] = limits.landing_speed or (SPRING_LANDING if arm.compliant else SERVO_LANDING)
    space = limits.workspace
    record["workspace"] = [*space.min, *space.max] if space else [-math.inf] * 3 + [math.inf] * 3
    record["boxes"] = len(limits.keep_out)
    for i, box in enumerate(limits.keep_out):
        record["box"][i] = [*box.min, *box.max]

    tool = arm.flange_xyz + Rotation.from_euler("xyz", arm.flange_rpy).apply(arm.tool.xyz)
    shapes = [(c.link, [*c.start, *c.end], c.radius) for c in arm.capsules]
    shapes.append((len(arm.joints), [*tool, *tool], 0.0))
    record["capsules"], record["pairs"] = len(shapes), len(arm.collision_pairs)
    for i, shape in enumerate(shapes):
        record["capsule_link"][i], record["capsule"][i], record["radius"][i] = shape
        holds = shape[0] == len(arm.joints) and arm.gripper_width > 0
        record["landing_height"][i] = LANDING_HEIGHT + OVERHANG * holds
    for i, pair in enumerate(arm.collision_pairs):
        record["pair"][i] = pair
    reach = 0.0
    for i in reversed(range(len(arm.joints))):
        ends = [math.hypot(*end) for link, both, _ in shapes if link == i + 1 for end in (both[:3], both[3:])]
        record["reach"][i] = max([reach, *ends])
        reach = record["reach"][i] + math.hypot(*arm.joints[i].xyz)


@kernel
def keep_out_of(limits: Record, obstacles: Record) -> None:
    """Take a run's obstacles, where they now are, as limits on the whole arm."""
    limits.spheres = obstacles.count
    for n in range(obstacles.count):
        for k in range(3):
            limits.sphere[n, k] = obstacles.centre[n, k]
        limits.sphere[n, 3] = obstacles.radius[n]


@kernel
def closing_speed(distance: float, deceleration: float) -> float:
    """How fast a limit `distance` away may be approached, so as to come to rest softly on it."""
    knee = deceleration / CLOSING_RATE
    return math.sqrt(2 * deceleration * max(distance, 0.0) + knee * knee) - knee


@kernel
def joint_speed_toward(limits: Record, joint: int, distance: float) -> float:
    """How fast a joint may turn toward a position limit `distance` away."""
    offset, deceleration = limits.taper[joint, 0], limits.taper[joint, 1]
    makers = max(math.sqrt(2 * deceleration * max(distance, 1e-12)) - offset, 0.0) * limits.joint_speed
    return min(closing_speed(distance - JOINT_MARGIN, limits.acceleration[joint] / 2), makers)
