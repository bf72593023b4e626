"""Drawers and doors: a handle on one joint, with dry friction."""

import math

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.errors import InputError
from hilctl.messages.sim import AddBox


def is_handle(box: AddBox) -> bool:
    return box.slide is not None or box.hinge is not None


def add_joint(body: mujoco.MjsBody, box: AddBox) -> None:
    """The joint has its body's name."""
    joint = body.add_joint(name=body.name, solimp_friction=(0.999, 0.999, 0.001, 0.5, 2))  # or it would creep
    if box.slide is not None:
        joint.type, joint.axis, joint.frictionloss = mujoco.mjtJoint.mjJNT_SLIDE, box.slide, box.resistance
        joint.range, joint.solref_limit = (0, math.hypot(*box.slide)), (0.005, 1)
    elif box.hinge is not None:
        joint.pos, joint.frictionloss = box.hinge, box.resistance * math.hypot(*box.hinge[:2])


def opened(box: AddBox, opening: float) -> list[float]:
    """The handle's pose, once it has slid so many m or turned so many rad."""
    position, shut = np.array(box.pose[:3]), Rotation.from_quat(box.pose[3:])
    if box.slide is not None:
        return [
            *(position + shut.apply(box.slide) * opening / math.hypot(*box.slide)).tolist(),
            *box.pose[3:],
        ]
    turned, hinge = shut * Rotation.from_rotvec([0, 0, opening]), np.array(box.hinge)
    return [*(position + shut.apply(hinge) - turned.apply(hinge)).tolist(), *turned.as_quat().tolist()]


def check_mechanism(box: AddBox) -> None:
    if box.slide is not None and box.hinge is not None:
        raise InputError("give a slide for a drawer or a hinge for a door, not both")
    if box.slide is not None and not 0.001 <= math.hypot(*box.slide) <= 10:
        raise InputError(f"the slide is {list(box.slide)}; a drawer must travel 0.001 to 10 m")
    if box.hinge is not None and not (math.hypot(*box.hinge[:2]) >= 0.001 and math.hypot(*box.hinge) <= 10):
        raise InputError(f"the hinge is at {list(box.hinge)}; it must lie 0.001 to 10 m beside the handle")
    if not 0 <= box.resistance <= 1000:
        raise InputError(f"the resistance is {box.resistance:g} N; give 0 to 1000 N")
    if box.resistance and not is_handle(box):
        raise InputError("only a drawer or a door has a resistance; give it a slide or a hinge")
