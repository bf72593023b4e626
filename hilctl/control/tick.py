"""The control law. Between `estimate_forces` and `command`, a motion source says what it wants.

q̇ = limits(restrain(q̇_task) + q̇_admittance + q̇_contact)
τ = M q̈ + C q̇ + friction + Jᵀ F
"""

import math

from hilctl.arms.arm import GRAVITY, Arm
from hilctl.config import CellConfig
from hilctl.control.compliance.contact import CONTACT, Behaviour, make_contact
from hilctl.control.compliance.estimate import (
    ESTIMATE,
    FIRST_READINGS,
    measure,
    set_estimate,
    subtract_known,
    track_bias,
)
from hilctl.control.compliance.load import LOAD, support, weigh
from hilctl.control.compliance.pressing import TABLE_GIVE
from hilctl.control.compliance.yielding import YIELDING, detect_touch, restrain, set_admittance
from hilctl.control.guard import GUARD, Trip, check
from hilctl.control.limits.ik import advance
from hilctl.control.output import OUTPUT, feed_forward, overcome_stiction, restart, set_output, smooth
from hilctl.control.parameters import PARAMETERS, as_record, parameters_for
from hilctl.control.reference import REFERENCE, reset_to, set_reference
from hilctl.geometry.lie import add, clip, scale, vector_at
from hilctl.geometry.linalg import copy, inner
from hilctl.runtime.compiled import Boxed, Record, boxed, kernel, layout

STIFFENING = 2.0  # 1/s: how fast the stiffness may change
SETTLING = 0.3  # s from the end of a motion until the reading is that of an arm at rest

TASK = layout(  # what a source asks for, beside the reference's `wanted` joint speeds
    driven=bool,  # it moves the arm on purpose
    free=bool,  # a hand leads, and the reference follows the arm
    stiffness=float,  # a share of the cell's
    yield_force=float,  # N of contact that are no hand
    until_force=float,  # N that it waits to meet, or 0
    impedance=6,  # N/m along the tool's axes and N·m/rad about them; zeros are the arm's own stiffness
    ending=bool,  # a skill of a sequence ends here, so its springs must be near their place
    behaviour=int,  # a `Behaviour` along
    axis=3,  # this unit vector in the base frame, with one of:
    press=float,  # N on a surface that is near, and
    on_surface=bool,  # that the tool must be on by now
    pull=float,  # N that a drawer may resist with
    search=float,  # m from the path, within which an opening may be, and
    remaining=float,  # m to the end of the insertion, or to where a drawer's end stop may be
    paused=bool,  # these make no move of their own
    error=6,  # from the reference to where the source wants the tool
)

TICK = layout(
    dt=float,
    task=TASK,
    speed_scale=float,  # the robot's own speed slider
    stiffness=float,
    still=int,  # ticks since the task last moved the reference
    settling=float,  # seconds left in which
    resting_wrench=6,  # this follows the reading, less the load: it shows what changes while the arm holds
    parameters=PARAMETERS,
    estimate=ESTIMATE,
    load=LOAD,
    contact=CONTACT,
    yielding=YIELDING,
    reference=REFERENCE,
    output=OUTPUT,
    guard=GUARD,
)


def new_tick(config: CellConfig, arm: Arm) -> Boxed:
    box = boxed(TICK, dt=1 / config.rate, speed_scale=1, stiffness=1, settling=FIRST_READINGS)
    t = box[0]
    t["task"]["stiffness"] = t["contact"]["offset"]["pace"] = 1
    box["parameters"] = as_record(parameters_for(arm))
    set_estimate(t["estimate"], arm)
    t["load"]["heaviest"] = min((arm.rated_load - arm.tool.mass) * GRAVITY, config.limits.force / 2)
    set_reference(t["reference"], arm, config.limits)
    t["reference"]["timed"] = True
    set_output(t["output"], arm, t["dt"])
    t["guard"]["force_limit"] = config.limits.force
    return box


@kernel
def estimate_forces(box: Boxed) -> None:
    """Estimate what a person or an obstacle exerts, and the joint speeds `admittance` that yield to it."""
    t = box[0]
    estimate, yielding, load, task, p, dt = t.estimate, t.yielding, t.load, t.task, t.parameters, t.dt
    measure(estimate, p, t.output, dt)
    blocked = yielding.duration if yielding.touched and not task.free else 0.0
    led = task.free or task.behaviour == Behaviour.PULL
    weigh(load, estimate, p, task.driven and t.reference.twist[2] > 1e-4, led, blocked, dt)
    hidden = yielding.touched or t.contact.resting
    track_bias(estimate, p, hidden, yielding.size, task.free, not task.driven, dt)
    subtract_known(estimate, p, load, t.output, t.stiffness)
    t.settling = SETTLING if task.driven or task.free else t.settling - dt
    for k in range(6 if t.settling > -dt / 2 else 0):
        t.resting_wrench[k] = estimate.unloaded[k] * (1.0 if k < 3 else p.lever)
    if t.contact.active or t.contact.resting or task.behaviour or task.impedance[0] or task.until_force:
        make_contact(t)
    yielding.tolerance = max(task.yield_force, task.until_force - p.give_force)
    detect_touch(yielding, estimate, p, t.reference, dt)
    set_admittance(yielding, estimate, p, t.reference, dt)
    _want_no_motion(t.reference)


@kernel
def command(box: Boxed) -> int:
    """Take the wanted joint speeds to the next setpoint. Returns a `Trip`, which is 0 when all is well."""
    t = box[0]
    estimate, yielding, reference, task, p, dt = (
        t.estimate,
        t.yielding,
        t.reference,
        t.task,
        t.parameters,
        t.dt,
    )

    # Yield.
    restrain(yielding, estimate, p, reference)
    for i in range(reference.chain.joints if t.contact.active else 0):
        reference.wanted[i] += t.contact.joint_speeds[i]
    trip = check(t.guard, t)
    # Following the springs toward a false state would never end. A position servo follows the force alone.
    if trip == Trip.NOT_A_NUMBER or (t.guard.astray and estimate.compliant):
        _want_no_motion(reference)

    # Take the nearest step that keeps every limit.
    if task.free:
        reset_to(reference, estimate.q, estimate.dq)
        restart(t.output, reference, dt)
    else:
        reference.limits.table_give = TABLE_GIVE if task.behaviour == Behaviour.PRESS else 0.0
        reference.urgent, reference.slowed = yielding.level > 0 or not task.driven, 1 - t.speed_scale
        reference.evading = yielding.giving and yielding.size > 1.5 * p.stop_force and not estimate.compliant
        advance(reference, dt)
    t.still = t.still + 1 if _is_still(t, task.driven or task.free) else 0
    if t.still and not task.driven:  # a run's obstacles last until the arm has braked
        reference.limits.spheres = 0

    # Smooth it, and add the torque that the motion, the load and the pressing take.
    smooth(t.output, reference, dt)
    pressing = scale(vector_at(task.axis, 0), t.contact.pressing.force)
    force = add(support(t.load, reference.chain, t.output.ddq), pressing)
    feed_forward(t.output, reference.chain, force, 0.0 if task.free else 1 - yielding.level)
    if estimate.compliant and not task.free:
        overcome_stiction(t.output, estimate, p, t.stiffness * (1 - yielding.level))
    t.stiffness += clip(task.stiffness - t.stiffness, -STIFFENING * dt, STIFFENING * dt)
    return trip


@kernel
def _is_still(t: Record, moved_on_purpose: bool) -> bool:
    """Giving way does not count, or a stop would not be over while a hand moves the arm."""
    joints, dq, admittance = t.reference.chain.joints, t.reference.dq, t.yielding.admittance
    speed = inner(dq, dq, joints)
    return bool(
        speed < 1e-10 or (not moved_on_purpose and (t.still > 0 or speed <= inner(dq, admittance, joints)))
    )


@kernel
def _want_no_motion(reference: Record) -> None:
    reference.cartesian = False
    for i in range(reference.chain.joints):
        reference.wanted[i] = 0.0


@kernel
def anchor(box: Boxed, moving: bool) -> None:
    """Start the reference afresh where the arm is measured, at rest or at its measured speed."""
    t = box[0]
    reference, share = t.reference, 1.0 if moving else 0.0
    for i in range(reference.chain.joints):
        share = min(share, reference.limits.velocity[i] / (abs(t.estimate.dq[i]) + 1e-9))
    for i in range(reference.chain.joints):
        reference.wanted[i] = share * t.estimate.dq[i]
    reset_to(reference, t.estimate.q, reference.wanted)
    restart(t.output, reference, t.dt)
    copy(reference.q, t.output.q, reference.chain.joints)
    t.yielding.level = t.yielding.steadiness.force.proof = t.yielding.steadiness.weight.proof = 0.0
    t.guard.allowance, t.guard.astray = math.inf, False
