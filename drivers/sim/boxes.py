"""The boxes of a scene, and the arm's shapes that meet them, as parts of a MuJoCo model."""

import mujoco
import numpy as np

from hilctl.arms.arm import Arm
from hilctl.arms.chain import chain_of
from hilctl.messages.sim import AddBox
from hilctl.trajectory import Array

from .mechanisms import add_joint, is_handle
from .shapes import add_geoms

FINGER_LENGTH, FINGER_RADIUS = 0.06, 0.005
DAMPING_TIME, MOST_DAMPING = 0.005, 100.0
"""A box damps with its stiffness times that time, up to that many N·s/m."""
ARM_FRICTION, BOX_FRICTION = 0.3, 0.6
STIFFEST_GRASP = 200e3  # N/m
PAD_LEVER = 0.03  # m: a grasp resists a turn as its stiffness would at this lever
_FIRM = (0.008, 1.0)
"""MuJoCo's time constant and damping ratio for a grasp, and for a loose box on the table or on another."""
_LOOSE, _FINGERS = 1, 2  # bits of MuJoCo's contype


def add_boxes(spec: mujoco.MjSpec, arm: Arm, table: float, boxes: list[AddBox]) -> None:
    """Box i is the body `box{i}`. One that can move also has that joint, and the weld `grasp{i}`."""
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE  # it would not see the fingers move
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.default.geom.solref, spec.default.geom.friction = _FIRM, (BOX_FRICTION, 0.005, 0.0001)
    spec.default.geom.contype = spec.default.geom.conaffinity = 0
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1), pos=(0, 0, table), conaffinity=_LOOSE
    )
    meet_fixed, meet_loose = _add_arm(spec, arm)
    loose = [f"box{i}" for i, box in enumerate(boxes) if box.mass is not None and not is_handle(box)]
    for i, box in enumerate(boxes):
        x, y, z, qx, qy, qz, qw = box.pose
        body = spec.worldbody.add_body(name=f"box{i}", pos=(x, y, z), quat=(qw, qx, qy, qz))
        geoms = add_geoms(spec, body, box)
        if box.mass is not None:
            geoms[0].mass, geoms[0].conaffinity = box.mass, _FINGERS
            if is_handle(box):
                add_joint(body, box)
            else:
                body.add_freejoint(name=f"box{i}")
                geoms[0].contype, geoms[0].conaffinity = _LOOSE, _LOOSE | _FINGERS
            spec.add_equality(
                name=f"grasp{i}",
                type=mujoco.mjtEq.mjEQ_WELD,
                objtype=mujoco.mjtObj.mjOBJ_BODY,
                name1="load",
                name2=f"box{i}",
                active=False,
                solref=_FIRM,
            )
        for geom in geoms:
            for shape in meet_fixed if box.mass is None else meet_loose:
                spec.add_pair(geomname1=shape, geomname2=geom.name, friction=[ARM_FRICTION] * 2 + [0.0] * 3)
            for other in loose if box.mass is None else []:
                friction = [ARM_FRICTION if box.hole else BOX_FRICTION] * 2 + [0.0] * 3
                spec.add_pair(geomname1=other, geomname2=geom.name, friction=friction, solreffriction=_FIRM)


def set_stiffness(model: mujoco.MjModel, boxes: list[AddBox]) -> None:
    """Make each contact of a box with the arm, or with a fixed box, as stiff as that box.

    MuJoCo's contacts are set by the acceleration that they cause: f = (−b v − k d r − a) d / ((1 − d) A),
    where A is the inverse mass of the two bodies. The values here make that a spring and damper,
    integrated implicitly, which is stable however stiff it is.
    """
    dt, bodies = model.opt.timestep, model.geom_bodyid[np.c_[model.pair_geom1, model.pair_geom2]]
    # The boxes are the last bodies. A fixed box's stiffness goes before a loose one's.
    rank, stiffness = np.zeros((2, model.nbody))
    first = model.nbody - len(boxes)
    rank[first:], stiffness[first:] = (
        [1 + (box.mass is None) for box in boxes],
        [box.stiffness for box in boxes],
    )
    spring = stiffness[bodies[np.arange(len(bodies)), rank[bodies].argmax(axis=1)]]
    damper = np.minimum(DAMPING_TIME * spring, MOST_DAMPING) + spring * dt
    ratio = damper * dt * model.body_invweight0[bodies, 0].sum(axis=1)
    d = np.clip(ratio / (1 + ratio), mujoco.mjMINIMP, mujoco.mjMAXIMP)
    mass = d / (1 - d) * damper * dt / ratio
    model.pair_solimp[:, 0] = model.pair_solimp[:, 1] = d
    model.pair_solref[:] = -np.c_[spring * d / mass, damper * d / mass]
    for i, box in enumerate(boxes):
        if box.mass is not None and not is_handle(box):  # MuJoCo would let a small thing flop in the fingers
            shifting, turning = model.body_invweight0[[first - 1, first + i]].sum(axis=0)
            model.equality(f"grasp{i}").data[10] = max(2 * PAD_LEVER * np.sqrt(turning / shifting), 1.0)
        elif is_handle(box):  # the grasp is all that gives between the arm and the mechanism
            weld, softness = model.equality(f"grasp{i}"), 0.1
            weight = softness * model.body_invweight0[[first - 1, first + i], 0].sum()
            weld.solimp[:2] = 1 - softness
            weld.solref[:] = -min(box.stiffness, STIFFEST_GRASP) * weight, -MOST_DAMPING * weight


def place_fingers(model: mujoco.MjModel, width: float, solid: bool) -> None:
    for side, sign in enumerate((1, -1)):
        finger = model.geom(f"finger{side}")
        finger.pos[1], finger.contype[0] = sign * (width / 2 + FINGER_RADIUS), _FINGERS * solid


def _add_arm(spec: mujoco.MjSpec, arm: Arm) -> tuple[list[str], list[str]]:
    """The names of the shapes that meet fixed boxes, and of those that meet loose ones.

    A loose box must fit between the fingers. So it meets them, and the part of the tool above them.
    """

    def capsule(body: str, name: str, start: Array, end: Array, radius: float) -> str:
        end = end + np.array([0, 0, 1e-6]) * np.allclose(start, end)  # MuJoCo refuses a length of 0
        kind = mujoco.mjtGeom.mjGEOM_CAPSULE
        spec.body(body).add_geom(name=name, type=kind, fromto=[*start, *end], size=(radius, 0, 0), mass=0)
        return name

    meet_fixed, meet_loose = [], []
    tool, up = chain_of(arm)["tool_mount"][:3], np.array([0.0, 0.0, -1.0])
    for i, shape in enumerate(arm.capsules):
        if shape.link == 0:  # it never moves
            continue
        link, start, end = f"link{shape.link}", np.array(shape.start), np.array(shape.end)
        meet_fixed.append(capsule(link, f"capsule{i}", start, end, shape.radius))
        gap = np.linalg.norm(np.linspace(start, end) - tool, axis=1).min() - shape.radius
        if not arm.gripper_width or shape.link < len(arm.joints) or gap >= FINGER_LENGTH:
            meet_loose.append(meet_fixed[-1])
    if arm.gripper_width:
        above = FINGER_LENGTH + arm.tool.radius
        reach = max(float(np.linalg.norm(arm.tool.xyz)), above)
        meet_loose.append(capsule("load", "palm", up * above, up * reach, arm.tool.radius))
    for side in range(2):
        finger = capsule("load", f"finger{side}", up * FINGER_RADIUS, up * FINGER_LENGTH, FINGER_RADIUS)
        spec.geom(finger).contype = _FINGERS
    return meet_fixed, meet_loose
