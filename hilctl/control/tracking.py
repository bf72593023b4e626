"""Following a model along the retimed path that preflight laid out for it."""

import math

from hilctl.arms.arm import MAX_JOINTS
from hilctl.control.compliance.rejoining import CREEP, REJOINING, watch_path
from hilctl.control.limits.bounds import Limit, keep_out_of
from hilctl.control.limits.ik import EXACT, solve_ik
from hilctl.control.output import HISTORY
from hilctl.geometry.lie import (
    add,
    clip,
    norm,
    quaternion_at,
    subtract,
    turn_between,
    vector_at,
)
from hilctl.geometry.linalg import copy
from hilctl.models.execution.frames import frame_lag
from hilctl.models.execution.offsets import catch_up, lag
from hilctl.models.execution.steering import steer
from hilctl.models.metric import LEVER
from hilctl.runtime.compiled import Boxed, Record, kernel, layout
from hilctl.trajectory import Array

# The columns of a retimed path, whose rows lie at even steps of phase.
PHASE, RATE, JOINTS = range(3)

CORRECTION_CAP = 0.1  # m/s back toward the path
REJOINING_GAIN, ARRIVING_GAIN = 12.0, 18.0  # 1/s
POSTURE_GAIN = 3.0  # 1/s
FASTEST_POSTURE_CHANGE = 0.5  # rad/s, to get back to the planned posture
GATE_TIME = 0.25  # s to slow down before a phase that the motion must not pass
SWAP_TIME = 0.5  # s
PLACE_DISTANCE, PLACE_ANGLE = 0.0018, math.radians(0.9)  # a little under 2 mm and 1°, for the gripper's delay
PROGRESS = 0.02  # s of phase, at full speed: a run that makes less has stalled
MOVED = 0.002  # m: a stalled run whose tool moves this far is still on its way
CREEPING = 2.0  # s: against a force, progress that takes longer than this is none

TRACKING = layout(
    drive=float,  # from 0 to 1: how much of the model's own motion the cell lets through
    rejoining=REJOINING,
    displaced=bool,  # contact has moved the reference off the path, which the model is not to see,
    offset=6,  # by this much
    swap_time=float,  # since this model took over
    leftover=MAX_JOINTS,  # by how much the old motion's joint speeds then differed
    here=7,
    realised=6,
    lost=bool,  # the body that the run follows is out of view
    # The fingers act only at their place.
    gate=float,  # the phase of the next grip, which is passed only
    in_place=bool,  # while the measured tool is this near to where it belongs
    misplaced=2,  # m and rad
    frame_lag=float,  # m
    gripping=bool,  # the fingers are moving
    stiffness=float,  # the skill's
    # Progress.
    stalled=float,  # seconds for which the phase has stayed near
    stalled_at=float,  # this one,
    waited=float,  # and for which the reference has stayed near
    waited_at=7,  # this pose too,
    blocked=float,  # and with nothing to wait for
    since_progress=float,
    chasing=float,  # seconds for which a free tool has not caught up with the place of a grip
    limit=int,  # the last that stood in its way meanwhile
)


@kernel
def track(box: Boxed, tracking_box: Boxed, run_box: Boxed, table: Array, retimed: Array) -> bool:
    """A path's step in the tick. True if a grip is due, or the run is pushed, or may be over or blocked."""
    t, tracking, run = box[0], tracking_box[0], run_box[0]
    tracking.drive = 0.0 if tracking.lost else t.speed_scale * t.contact.offset.pace
    if tracking.displaced or t.contact.active:
        tracking.displaced = t.contact.active
        copy(t.contact.here, tracking.here, len(tracking.here))
        copy(t.contact.realised, tracking.realised, len(tracking.realised))
        copy(t.contact.offset.position, tracking.offset, len(tracking.offset))
    keep_out_of(t.reference.limits, run.obstacles)
    # An offset moves with the phase. A goal that has moved must get through while that stands still.
    limited = t.reference.limit >= Limit.JOINT_POSITION and not t.yielding.touched
    if run.phase >= tracking.gate or (limited and run.presence < 1):
        catch_up(run, t.dt * tracking.drive * min(run.speed, 1.0))
    ceiling = run.ceiling
    run.ceiling = ceiling if tracking.in_place else min(ceiling, max(tracking.gate, run.floor))
    follow(tracking, t.reference, run, table, retimed, t.dt)
    run.ceiling = ceiling
    watch_path(tracking.rejoining, t.yielding, t.estimate, t.parameters, run)
    _watch_place(tracking, t, run)
    _watch_progress(tracking, t, run)
    # Friction can keep a soft arm from its place, so it firms up there while nothing touches it.
    firm = run.phase >= tracking.gate and not t.yielding.touched
    t.task.stiffness = max(tracking.stiffness, 1.0 * firm)
    copy(tracking.rejoining.error, t.task.error, len(t.task.error))
    return bool(
        run.phase >= min(tracking.gate, run.stop) or tracking.waited > 1.0 or tracking.rejoining.active
    )


@kernel
def _watch_place(tracking: Record, t: Record, run: Record) -> None:
    """The place is the path's, with no detour, and with the goal and the frame where they now are."""
    error, estimate = tracking.rejoining.error, t.estimate
    if not tracking.gripping and run.phase < min(tracking.gate, run.stop) - GATE_TIME * (1 + run.speed**2):
        tracking.in_place = True  # too far ahead to matter
        return
    tracking.frame_lag = frame_lag(run)
    bent = add(vector_at(estimate.deflection, 0), vector_at(run.obstacles.detour, 0))
    expected = t.output.past_tool[(t.output.newest - t.output.delay) % HISTORY]
    twisted = turn_between(quaternion_at(expected, 3), quaternion_at(estimate.chain.tool, 3))
    if (
        t.task.pull > 0 or t.task.search > 0
    ):  # the place is where the thing has led the tool, once that is over
        bent, twisted = vector_at(run.obstacles.detour, 0), (0.0, 0.0, 0.0)
    elif t.task.behaviour == 0 and not t.load.gripping:  # a spring that is pushed aside must not grasp there
        bent = add(bent, vector_at(tracking.offset, 0))
    tracking.misplaced[0] = math.hypot(
        norm(subtract(vector_at(error, 0), bent)), tracking.frame_lag + lag(run)
    )
    tracking.misplaced[1] = norm(subtract(vector_at(error, 3), twisted))
    near = tracking.misplaced[0] < PLACE_DISTANCE and tracking.misplaced[1] < PLACE_ANGLE
    tracking.in_place = near and not (tracking.lost or (t.task.behaviour and t.contact.offset.busy))


@kernel
def _watch_progress(tracking: Record, t: Record, run: Record) -> None:
    tool, phase = t.reference.chain.tool, min(run.phase, run.stop)
    paused = run.speed_wanted * t.speed_scale == 0
    tracking.stalled += t.dt
    if abs(phase - tracking.stalled_at) > PROGRESS * clip(run.speed * t.speed_scale, 1e-3, 1.0):
        tracking.stalled, tracking.stalled_at = 0.0, phase
    moved = norm(subtract(vector_at(tool, 0), vector_at(tracking.waited_at, 0)))
    turned = norm(turn_between(quaternion_at(tool, 3), quaternion_at(tracking.waited_at, 3)))
    tracking.waited += t.dt
    tracking.since_progress += t.dt
    if tracking.stalled == 0 or paused or not moved + LEVER * turned < MOVED:
        if not (t.yielding.touched and tracking.since_progress > CREEPING):
            tracking.waited, tracking.limit = 0.0, Limit.NONE.value
        tracking.since_progress = 0.0
        copy(tool, tracking.waited_at, len(tool))
    excused = t.yielding.touched or tracking.lost or tracking.gripping or t.contact.offset.busy
    chasing = run.phase >= tracking.gate and not (excused or paused)
    tracking.chasing = 0.0 if tracking.gripping else tracking.chasing + t.dt * chasing
    tracking.blocked = 0.0 if excused else min(tracking.blocked + t.dt, tracking.waited)
    if t.reference.limit >= Limit.JOINT_POSITION:
        tracking.limit = t.reference.limit


@kernel
def follow(tracking: Record, reference: Record, run: Record, table: Array, retimed: Array, dt: float) -> None:
    """Step the model, and set the joint speeds that the reference wants."""
    joints, step = reference.chain.joints, retimed[1, PHASE] - retimed[0, PHASE]
    phase = run.phase % run.duration if run.periodic else run.phase
    place = (phase - retimed[0, PHASE]) / step
    place = min(place, len(retimed) - 1.000001) if place > 0 else 0.0  # and so for NaN
    before, after, share = retimed[int(place)], retimed[int(place) + 1], place % 1
    fastest = min(
        before[RATE] + share * (after[RATE] - before[RATE]),
        math.sqrt(2 * max(run.ceiling - run.phase, 0.0) / GATE_TIME) + 0.02,
    )
    drive, began = tracking.drive * min(1.0, fastest / max(run.speed, 1e-9)), run.phase
    run.correction_cap = CORRECTION_CAP / (2 if run.joint_space else 1)

    reference.cartesian = not run.joint_space
    if run.joint_space:
        _steer(tracking, run, table, reference.q, reference.dq, drive, dt)
        copy(run.desired, reference.wanted, joints)
    else:
        if not tracking.displaced:
            copy(reference.chain.tool, tracking.here, len(tracking.here))
            copy(reference.twist, tracking.realised, len(tracking.realised))
        _steer(tracking, run, table, tracking.here, tracking.realised, drive, dt)
        copy(run.desired, reference.command, len(reference.command))
        rate = clip((run.phase - began) / dt, 0.0, drive * run.speed)
        for i in range(joints):
            change = after[JOINTS + i] - before[JOINTS + i]
            error = before[JOINTS + i] + share * change - reference.q[i]
            back = clip(POSTURE_GAIN * error, -FASTEST_POSTURE_CHANGE, FASTEST_POSTURE_CHANGE)
            reference.posture[i] = change / step * rate + back
        solve_ik(reference, EXACT)
    if tracking.swap_time < SWAP_TIME:
        _fade_out_old_motion(tracking, reference, dt)


@kernel
def _steer(
    tracking: Record, run: Record, table: Array, here: Array, realised: Array, drive: float, dt: float
) -> None:
    """The model's own step, but with a gain that brings the tool in briskly after a touch, and to a place."""
    ceiling, gain, creep, rejoining = run.ceiling, run.gain, run.creep, tracking.rejoining
    if rejoining.active:
        run.gain, run.creep = max(gain, REJOINING_GAIN), max(creep, CREEP)
        run.ceiling = run.phase if rejoining.waiting else ceiling
    elif run.phase >= min(run.stop, tracking.gate):
        run.gain = max(gain, ARRIVING_GAIN)
    steer(run, table, here, realised, drive, dt)
    run.ceiling, run.gain, run.creep = ceiling, gain, creep


@kernel
def _fade_out_old_motion(tracking: Record, reference: Record, dt: float) -> None:
    """The speeds start exactly as they were, and pass to the new model's along a quintic."""
    x = tracking.swap_time / SWAP_TIME
    left = 1 - x**3 * (10 - 15 * x + 6 * x * x)
    for i in range(reference.chain.joints):
        if tracking.swap_time == 0:
            tracking.leftover[i] = reference.dq[i] - reference.wanted[i]
        reference.wanted[i] += left * tracking.leftover[i]
    tracking.swap_time += dt
