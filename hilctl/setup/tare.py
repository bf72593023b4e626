"""Zeroes the force reading, unless that would hide a load or a contact."""

import numpy as np

from hilctl.arms.arm import GRAVITY
from hilctl.client import health
from hilctl.control.parameters import parameters_for
from hilctl.errors import RefusedError
from hilctl.link import Link
from hilctl.messages import Six
from hilctl.messages.arm import DescribeArm, TareArm
from hilctl.messages.control import Status
from hilctl.trajectory import Array

from .readings import WAVER, require_no_fault, require_steady, states_for

_SECONDS = 1.0
_TARING = 0.3
"""Seconds in which a robot zeroes its sensor, and control learns the new bias."""


def tare(link: Link) -> Six:
    """Returns the wrench that the arm read before, in N and N·m along the base's axes."""
    if not (arm := link.ask(DescribeArm())).senses_force:
        raise RefusedError(f"the {arm.name} has no force sensor to zero")
    fx, fy, fz, mx, my, mz = untouched_wrenches(link).mean(axis=0).tolist()
    link.ask(TareArm())
    link.sleep(_TARING)
    require_no_fault(health.status(link))
    return fx, fy, fz, mx, my, mz


def untouched_wrenches(link: Link) -> Array:
    """A second of readings, a row for each. Refuses unless they can be the bias of a free arm at rest."""
    require_holding(health.status(link))
    wrenches = np.array([state.wrench for state in states_for(link, _SECONDS)])
    require_holding(health.status(link))
    p = parameters_for(link.ask(DescribeArm()))
    force, moment = np.linalg.norm(wrenches.mean(axis=0).reshape(2, 3), axis=1)
    if max(force, moment / p.lever) > p.most_bias:
        raise RefusedError(
            f"the arm reads {force:.1f} N and {moment:.2f} N·m, and a bias is at most {p.most_bias:g} N and "
            f"{p.most_bias * p.lever:.2f} N·m; free the tool of what touches it, or set its load with "
            "`hilctl payload`"
        )
    require_steady(wrenches, 5, "a bias", "let go of the arm")
    return wrenches


def require_holding(status: Status) -> None:
    """A touch is judged by the reading itself, since the user may be taring to be rid of a false one."""
    require_no_fault(status)
    if status.mode != "hold":
        raise RefusedError(f"the arm is in {status.mode} mode, and has to hold; run `hilctl stop` first")
    if status.grasping or status.gripper_busy or status.load * GRAVITY > WAVER:
        raise RefusedError("the gripper holds something, or is moving; let it put that down first")
