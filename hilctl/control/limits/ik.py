"""Bounded differential IK: from a wanted twist to one step of the reference that keeps every limit."""

import math

from hilctl.arms.chain import forward_kinematics, tool_twist
from hilctl.control.limits.bounds import Limit, closing_speed, joint_speed_toward
from hilctl.control.limits.clearance import add_clearances, can_stop, keep_row
from hilctl.control.limits.qp import MAX_ROWS, most_violated, project
from hilctl.geometry.lie import cross, dot, norm, scale, subtract, vector_at
from hilctl.geometry.linalg import cholesky, cholesky_solve, copy, inner
from hilctl.models.metric import LEVER
from hilctl.runtime.compiled import Record, kernel

SINGULARITY_MARGIN = 0.04  # rad from a singular posture
SINGULARITY_DECELERATION = 3.0  # rad/s²
EXACT, DAMPED = 1e-7, 1e-3  # m²: for following a pose, and for merely giving way
SELF_MOTION_COST = 2e-4  # m²: what it costs to swing the joints, against leaving the path, at a limit


@kernel
def solve_ik(reference: Record, damping: float) -> None:
    """Set `wanted` to the joint speeds nearest to `posture` that make the twist `command`."""
    chain, missing = reference.chain, reference.spare_twist
    for a in range(6):
        for b in range(a + 1):
            total = damping if a == b else 0.0
            for i in range(chain.joints):
                total += chain.jacobian[i, a] * chain.jacobian[i, b]
            reference.gram[a, b] = total
    size = len(missing)
    cholesky(reference.gram, size)
    tool_twist(chain, reference.posture, missing)
    for k in range(6):
        missing[k] = reference.command[k] - missing[k]
    for i in range(chain.joints):
        copy(chain.jacobian[i], reference.pseudoinverse[i], size)
        cholesky_solve(reference.gram, reference.pseudoinverse[i], size)
        reference.wanted[i] = reference.posture[i] + inner(reference.pseudoinverse[i], missing, size)


@kernel
def advance(reference: Record, dt: float) -> None:
    """Move the reference for `dt`, as near to `wanted` as the limits allow."""
    qp, wanted = reference.qp, reference.wanted
    reference.limit = Limit.NONE.value
    _scale_speed(reference)
    if not reference.evading:
        _scale_change(reference, dt)
    _add_rows(reference, dt)
    feasible = qp.rows < MAX_ROWS - 1
    if feasible and most_violated(qp, wanted) >= 0:
        _weigh_by_tool_motion(reference)
        feasible = project(qp, wanted)
        for i in range(qp.held):
            reference.limit = max(reference.limit, qp.label[qp.active[i]])
    if not feasible or (reference.timed and not (can_stop(reference, dt) and _stops_slowly(reference, dt))):
        _brake(reference, dt)
    for i in range(qp.size):
        reference.dq[i] = wanted[i]
        reference.q[i] += wanted[i] * dt
    tool_twist(reference.chain, reference.dq, reference.twist)
    forward_kinematics(reference.chain, reference.q)


@kernel
def _scale_speed(reference: Record) -> None:
    """Slow `wanted` by one factor, so that the tool keeps to its path."""
    limits, twist = reference.limits, reference.spare_twist
    tool_twist(reference.chain, reference.wanted, twist)
    excess = _worse(reference, 1.0, norm(vector_at(twist, 0)) / limits.tool_speed, Limit.TOOL_SPEED.value)
    excess = _worse(reference, excess, norm(vector_at(twist, 3)) / limits.turn_rate, Limit.TURN_RATE.value)
    for i in range(reference.chain.joints):
        share = abs(reference.wanted[i]) / limits.velocity[i]
        excess = _worse(reference, excess, share, Limit.JOINT_SPEED.value + i)
    for i in range(reference.chain.joints):
        reference.wanted[i] /= excess


@kernel
def _worse(reference: Record, excess: float, share: float, label: int) -> float:
    share /= max(1 - reference.slowed, 1e-9)
    if share > excess:
        reference.limit = label
    return max(excess, share)


@kernel
def _scale_change(reference: Record, dt: float) -> None:
    """Scale the change of speed by one factor too."""
    limits, twist, joints = reference.limits, reference.spare_twist, reference.chain.joints
    tool_twist(reference.chain, reference.wanted, twist)
    excess = 1.0
    if not reference.urgent:
        change = norm(subtract(vector_at(twist, 0), vector_at(reference.twist, 0)))
        excess = max(excess, change / (limits.tool_acceleration * dt))
    for i in range(joints):
        excess = max(excess, abs(reference.wanted[i] - reference.dq[i]) / (limits.acceleration[i] * dt))
    for i in range(joints):
        reference.wanted[i] = reference.dq[i] + (reference.wanted[i] - reference.dq[i]) / excess


@kernel
def _stops_slowly(reference: Record, dt: float) -> bool:
    """Whether braking after a step at the speeds `wanted` would keep the tool under its speed caps.

    Fast joints can all but cancel at the tool, and cease to as they brake.
    """
    limits, chain, wanted, twist = reference.limits, reference.chain, reference.wanted, reference.spare_twist
    braking = swing = 0.0
    for i in range(chain.joints):
        braking = max(braking, abs(wanted[i]) / limits.acceleration[i])
        swing += abs(wanted[i])
    growth = swing * swing * braking  # too little of it cannot outrun the braking
    if growth < limits.turn_rate and growth * limits.reach[0] < limits.tool_speed:
        return True
    excess = 0.0
    for k in range(1, 9):
        share = 0.06 * k  # of the braking time; the peak lies in its first half
        for i in range(chain.joints):
            reference.probe[i] = reference.q[i] + wanted[i] * (dt + braking * share * (1 - share / 2))
        forward_kinematics(chain, reference.probe)
        tool_twist(chain, wanted, twist)
        speed, turning = norm(vector_at(twist, 0)), norm(vector_at(twist, 3))
        excess = max(excess, (1 - share) * max(speed / limits.tool_speed, turning / limits.turn_rate))
    forward_kinematics(chain, reference.q)
    return excess <= 1


@kernel
def _brake(reference: Record, dt: float) -> None:
    for i in range(reference.chain.joints):
        reference.wanted[i] = 0.0
    reference.urgent = True
    _scale_change(reference, dt)


@kernel
def _add_rows(reference: Record, dt: float) -> None:
    """Fill the QP with every limit that the next step could break."""
    qp, limits = reference.qp, reference.limits
    qp.rows = qp.held = 0
    for i in range(qp.size):
        change = limits.acceleration[i] * dt
        for sign, distance in (
            (1.0, limits.upper[i] - reference.q[i]),
            (-1.0, reference.q[i] - limits.lower[i]),
        ):
            now = sign * reference.dq[i]
            fastest, label = joint_speed_toward(limits, i, distance), Limit.JOINT_POSITION.value + i
            if limits.velocity[i] < fastest:
                fastest, label = limits.velocity[i], Limit.JOINT_SPEED.value + i
            if now + change < fastest:
                fastest, label = now + change, Limit.ACCELERATION.value
            for j in range(qp.size):
                qp.normal[qp.rows, j] = -sign * (i == j)
            qp.bound[qp.rows], qp.label[qp.rows] = -max(fastest, now - change), label
            qp.rows += 1
    # Dodging another limit must not speed the tool past its caps.
    for start, cap, label in (
        (0, limits.tool_speed, Limit.TOOL_SPEED.value),
        (3, limits.turn_rate, Limit.TURN_RATE.value),
    ):
        velocity = vector_at(reference.twist, start)
        backward = scale(velocity, -1 / (norm(velocity) + 1e-12))
        for i in range(qp.size):
            qp.normal[qp.rows, i] = dot(backward, vector_at(reference.chain.jacobian[i], start))
        # The Jacobian changes within a step too, fast near a singularity: allow for as much as last time.
        growth = -inner(qp.normal[qp.rows], reference.dq, qp.size) - norm(velocity)
        keep_row(reference, max(growth, 0.0) - cap, label, dt)
    if reference.cartesian:
        add_singularity(reference, dt)
    add_clearances(reference, dt)


@kernel
def add_singularity(reference: Record, dt: float) -> None:
    """Manipulability w falls to 0 at a singularity, about w / |∇w| radians away. Call `solve_ik` first."""
    qp, jacobian, gradient = reference.qp, reference.chain.jacobian, reference.dexterity
    for k in range(qp.size):
        gradient[k] = 0.0
        for i in range(qp.size):  # ∂ log w / ∂q_k = trace(J⁺ ∂J/∂q_k)
            axis, row = vector_at(jacobian[min(i, k)], 3), reference.pseudoinverse[i]
            gradient[k] += dot(vector_at(row, 0), cross(axis, vector_at(jacobian[max(i, k)], 0)))
            if k < i:
                gradient[k] += dot(vector_at(row, 3), cross(axis, vector_at(jacobian[i], 3)))
    distance = 1 / math.sqrt(inner(gradient, gradient, qp.size) + 1e-12)
    for i in range(qp.size):
        qp.normal[qp.rows, i] = gradient[i] * distance
    fastest = closing_speed(distance - SINGULARITY_MARGIN, SINGULARITY_DECELERATION)
    keep_row(reference, -fastest, Limit.SINGULARITY.value, dt)


@kernel
def _weigh_by_tool_motion(reference: Record) -> None:
    jacobian = reference.chain.jacobian
    for i in range(reference.qp.size):
        for j in range(i + 1):
            travel = dot(vector_at(jacobian[i], 0), vector_at(jacobian[j], 0))
            turning = dot(vector_at(jacobian[i], 3), vector_at(jacobian[j], 3))
            reference.qp.metric[i, j] = travel + LEVER**2 * turning + SELF_MOTION_COST * (i == j)
