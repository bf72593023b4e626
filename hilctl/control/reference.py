"""The reference: the ideal arm that models steer and the real arm follows."""

from hilctl.arms.arm import MAX_JOINTS, Arm
from hilctl.arms.chain import CHAIN, chain_of, forward_kinematics, tool_twist
from hilctl.config import Limits
from hilctl.control.limits.bounds import LIMITS, SHAPES, set_limits
from hilctl.control.limits.qp import QP
from hilctl.geometry.linalg import copy
from hilctl.runtime.compiled import Record, kernel, layout
from hilctl.trajectory import Array

REFERENCE = layout(
    q=MAX_JOINTS,
    dq=MAX_JOINTS,
    twist=6,  # what the last step really made
    chain=CHAIN,  # placed at q
    limits=LIMITS,
    # What is asked of the next step.
    command=6,
    posture=MAX_JOINTS,  # joint speeds to make as far as they leave the tool alone
    wanted=MAX_JOINTS,
    cartesian=bool,  # `wanted` came from `command`, which means nothing at a singularity
    urgent=bool,  # stopping or giving way, which may be as hard as the joints allow
    evading=bool,  # from a hard contact, with whichever joints take the tool away soonest
    timed=bool,  # False where steps only trace a path, and so have no speed to brake from
    slowed=float,  # the share of its speed that the robot itself takes off
    limit=int,  # the label of what held the last step back
    # Working space.
    qp=QP,
    gram=(6, 6),
    pseudoinverse=(MAX_JOINTS, 6),
    dexterity=MAX_JOINTS,  # the gradient of log manipulability
    spare_twist=6,
    probe=MAX_JOINTS,
    room=float,  # before the nearest shape or surface
    ends=(SHAPES, 6),
    link_twist=(MAX_JOINTS + 1, 6),  # about the base's origin
    link_gain=MAX_JOINTS + 1,  # the most speed that a point of a link can gain in one step
)


def set_reference(reference: Record, arm: Arm, limits: Limits) -> None:
    reference["chain"] = chain_of(arm)
    reference["qp"]["size"] = len(arm.joints)
    set_limits(reference["limits"], arm, limits)


@kernel
def reset_to(reference: Record, q: Array, dq: Array) -> None:
    """Put the reference at the angles `q`, rad, and speeds `dq`, rad/s, with its tool pose and twist."""
    copy(q, reference.q, reference.chain.joints)
    copy(dq, reference.dq, reference.chain.joints)
    forward_kinematics(reference.chain, reference.q)
    tool_twist(reference.chain, reference.dq, reference.twist)
