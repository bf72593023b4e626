"""What the reference does about an external force: it gives way, and the task's own motion waits.

q̇ = restrain(q̇_task) + q̇_admittance
"""

import math

from hilctl.arms.arm import MAX_JOINTS
from hilctl.arms.chain import tool_twist
from hilctl.control.compliance.estimate import on_joint
from hilctl.control.compliance.signals import FORCE, JOINTS, MOMENT, PARTS, SIGNAL, apart, length
from hilctl.control.compliance.steadiness import STEADINESS, share_to_give
from hilctl.control.limits.ik import DAMPED, solve_ik
from hilctl.geometry.lie import clip, norm, scale, store, vector_at
from hilctl.geometry.linalg import copy, inner
from hilctl.runtime.compiled import Record, kernel, layout

RECOVERY = 0.3  # s over which `level` falls
NEAR = 0.01  # rad from the last touch, within which only the distance along its force counts
FAR = 0.2  # rad from the last touch, where it no longer matters

YIELDING = layout(
    tolerance=float,  # N that the task itself explains
    size=float,  # N of the largest part of the external force, beyond that
    recent=float,  # its peak, fading
    giving=bool,
    admittance=MAX_JOINTS,  # joint speeds
    level=float,  # from 0 to 1, for display
    # The last touch.
    touched=bool,
    place=MAX_JOINTS,
    normal=MAX_JOINTS,  # its joint torques
    duration=float,  # seconds since it began
    since=float,  # and since it was last felt
    steadiness=STEADINESS,
)


@kernel
def detect_touch(yielding: Record, estimate: Record, p: Record, reference: Record, dt: float) -> None:
    """Note whether, where and for how long the arm is touched."""
    external, joints = estimate.external, estimate.chain.joints
    size, strongest = 0.0, PARTS[0]
    for start, end in PARTS:
        if length(external, start, end) > size:
            size, strongest = length(external, start, end), (start, end)
    yielding.size = size - yielding.tolerance
    yielding.since, yielding.duration = yielding.since + dt, yielding.duration + dt
    if yielding.size > (p.give_force if yielding.touched else p.stop_force):
        # The smoothed force outlasts the contact, and would put the place too far out.
        unsmoothed = yielding.size
        for k in range(strongest[0], strongest[1]):
            unsmoothed += (estimate.raw[k] - estimate.reading[k]) * external[k] / size
        if unsmoothed > p.give_force or not yielding.touched:
            copy(estimate.expected if estimate.compliant else estimate.q, yielding.place, joints)
            for i in range(joints):
                yielding.normal[i] = on_joint(estimate, p, i)
        yielding.duration *= yielding.touched
        yielding.touched = True
    if yielding.size > 0.8 * p.give_force:
        yielding.since = 0.0
    elif yielding.since > p.touch_memory:
        yielding.touched = False
    if yielding.touched and apart(reference.q, yielding.place, 0, joints) > FAR:
        yielding.touched = yielding.size > p.give_force
    level = clip(5 * yielding.size / p.give_force - 4, 0.0, 1.0) * yielding.touched
    yielding.level = max(level, yielding.level - dt / RECOVERY)


@kernel
def set_admittance(yielding: Record, estimate: Record, p: Record, reference: Record, dt: float) -> None:
    """Set `admittance`. It uses the reference's `command`, `posture` and `wanted` as working space."""
    joints, dq = reference.chain.joints, reference.dq
    speed = max(norm(vector_at(reference.twist, 0)), p.lever * math.sqrt(inner(dq, dq, joints)))
    share = share_to_give(yielding.steadiness, estimate, p, yielding.giving * speed * dt, dt)
    # A springy arm bounces off what is rigid. It goes on giving way in the air, or it would come back.
    yielding.recent = max(yielding.size, yielding.recent * (1 - dt / p.bounce_time) * estimate.compliant)
    yielding.giving = yielding.touched and share > 0 and yielding.recent > p.give_force
    for i in range(joints):
        yielding.admittance[i] = 0.0
    if yielding.giving:
        if estimate.compliant:
            _follow_springs(yielding, estimate, p, reference, share)
        else:
            _follow_force(yielding, estimate, p, reference, share)
        solve_ik(reference, DAMPED)
        copy(reference.wanted, yielding.admittance, joints)


@kernel
def _follow_springs(yielding: Record, estimate: Record, p: Record, reference: Record, share: float) -> None:
    """The reading says whether to give way, and the springs say where to. So a wrong one moves nothing."""
    rate = share * p.give_rate * _excess(yielding.recent, p) / (yielding.recent + yielding.tolerance)
    # No faster than each joint can brake in time, or the arm would swing in a firm hand.
    for i in range(reference.chain.joints):
        deflection = abs(estimate.q[i] - estimate.expected[i]) + 1e-9
        rate = min(rate, math.sqrt(2 * p.braking_room * reference.limits.acceleration[i] / deflection))
    for i in range(reference.chain.joints):
        reference.posture[i] = rate * (estimate.q[i] - estimate.expected[i])
    tool_twist(reference.chain, reference.posture, reference.command)
    # A force on the tool also bends the wrist. Only a moment, or a push on a link, is to turn the tool.
    twisting = max(length(estimate.external, MOMENT, JOINTS), length(estimate.external, JOINTS, SIGNAL))
    turning = _excess(twisting - yielding.tolerance, p) / _excess(yielding.recent, p)
    store(reference.command, MOMENT, scale(vector_at(reference.command, MOMENT), turning))


@kernel
def _follow_force(yielding: Record, estimate: Record, p: Record, reference: Record, share: float) -> None:
    for start, per_metre in ((FORCE, 1.0), (MOMENT, 1 / p.lever)):
        force = vector_at(estimate.external, start)
        speed = _excess(norm(force) - yielding.tolerance, p) / p.damping
        speed = min(speed, max(share * speed, p.slowest_give))
        store(reference.command, start, scale(force, per_metre * speed / (norm(force) + 1e-9)))
    for i in range(reference.chain.joints):
        reference.posture[i] = 0.0


@kernel
def restrain(yielding: Record, estimate: Record, p: Record, reference: Record) -> None:
    """Slow the task's `wanted` joint speeds near the last touch, and add `admittance`.

    The speed grows with the distance from there. So the arm comes back softly to what it hit, and gathers
    speed quickly if that has gone.
    """
    wanted, joints, share = reference.wanted, reference.chain.joints, 1.0
    if yielding.touched:
        power = gap = 0.0
        for i in range(joints):
            power += wanted[i] * on_joint(estimate, p, i)
            gap += (reference.q[i] - yielding.place[i]) * yielding.normal[i]
        gap = abs(gap) / (length(yielding.normal, 0, joints) + 1e-9)
        allowed = p.creep + p.resume_rate * max(gap, apart(reference.q, yielding.place, 0, joints) - NEAR)
        if power <= 0 or yielding.size > p.stop_force:
            allowed *= 1 - clip(yielding.size / p.stop_force, 0.0, 1.0) ** 2
        share = min(allowed / (math.sqrt(inner(wanted, wanted, joints)) + 1e-12), 1.0)
    for i in range(joints):
        wanted[i] = share * wanted[i] + yielding.admittance[i]


@kernel
def _excess(force: float, p: Record) -> float:
    beyond = max(force - p.give_force, 0.0)
    return float(beyond * beyond / (beyond + p.soft_onset))
