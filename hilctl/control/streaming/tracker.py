"""Following a stream's curve x(t) with the reference.

y⃛ = 3ω (ẍ − ÿ) + 3ω² (ẋ − ẏ) + ω³ (x − y)
u = ẏ + closing speed toward y

So y lags no smooth curve, and takes a jump in it with continuous acceleration and no overshoot.
"""

import math

from hilctl.arms.arm import MAX_JOINTS
from hilctl.arms.chain import tool_twist
from hilctl.control.limits.bounds import Limit, closing_speed
from hilctl.control.sources.teleop import ask_for_twist, share_within_range
from hilctl.control.tracking import CORRECTION_CAP
from hilctl.geometry.lie import (
    add,
    compose,
    inverse,
    norm,
    normalised,
    quaternion_at,
    scale,
    store,
    subtract,
    turn_between,
    vector_at,
)
from hilctl.geometry.linalg import copy, inner
from hilctl.models.metric import LEVER
from hilctl.runtime.compiled import Boxed, Record, kernel, layout
from hilctl.trajectory import Array

from .curve import TIME, WIDTH, X, sample

POSE, JOINTS, TWIST = range(3)
POLE = 30.0  # ω, rad/s
BACK = 0.002  # m from the stream, at which a tool that was pushed away has its full speed again
STILL = 0.0005  # m/s

TRACKER = layout(
    kind=int,
    smooth=(3, MAX_JOINTS),  # y, ẏ and ÿ
    posture=MAX_JOINTS,  # toward which a spare joint drifts
    error=MAX_JOINTS,
    twist=6,
    away=float,  # m from y, with a turn counted by the models' lever
    returning=bool,  # from a touch until the tool is back
    resting=float,  # seconds for which the reference has stood still
    width=float,  # the gripper's, of the latest knot that is due and has one
    # Since the client was last told.
    limit=int,
    touched=bool,
)


@kernel
def admit(box: Boxed, curve_box: Boxed, knots: Array, chunk: Array) -> int:
    """Give each quaternion the length 1 and the sign of the one before. Returns the first bad row, or -1."""
    tracker, curve = box[0], curve_box[0]
    last = quaternion_at(knots[curve.knots - 1], X + 3)
    if chunk[0, TIME] < knots[curve.knots - 1, TIME]:
        last = quaternion_at(tracker.smooth[0], 3)
    for row in range(len(chunk)):
        knot = chunk[row]
        rises = row == 0 or knot[TIME] > chunk[row - 1, TIME]
        if not (rises and math.isfinite(knot[TIME]) and inner(knot[X:], knot[X:], curve.size) < 1e4):
            return row
        if tracker.kind == POSE:
            if not abs(inner(knot[X + 3 :], knot[X + 3 :], 4) - 1) < 0.1:
                return row
            q = normalised(quaternion_at(knot, X + 3))
            sign = math.copysign(1.0, q[0] * last[0] + q[1] * last[1] + q[2] * last[2] + q[3] * last[3])
            last = (sign * q[0], sign * q[1], sign * q[2], sign * q[3])
            store(knot, X + 3, last)
    return -1


@kernel
def follow_curve(box: Boxed, tracker_box: Boxed, curve_box: Boxed, knots: Array, now: float) -> bool:
    """A stream's step in the tick. True if a width for the gripper is due."""
    t, tracker, curve = box[0], tracker_box[0], curve_box[0]
    reference, y, x, passed = t.reference, tracker.smooth, curve.wanted, curve.next
    sample(curve, knots, now)
    for row in range(passed, curve.next):
        tracker.width = tracker.width if math.isnan(knots[row, WIDTH]) else knots[row, WIDTH]
    coasts = tracker.kind == TWIST and curve.timed and curve.next == curve.knots
    for i in range(curve.size):
        goal = 0.0 if coasts else x[0, i]
        jerk = POLE * (3 * (x[2, i] - y[2, i]) + POLE * (3 * (x[1, i] - y[1, i]) + POLE * (goal - y[0, i])))
        y[2, i] += jerk * t.dt
        y[0, i] += y[1, i] * t.dt
        y[1, i] += y[2, i] * t.dt

    if tracker.kind == TWIST:
        ask_for_twist(reference, y[0], tracker.posture)
    elif tracker.kind == JOINTS:
        _toward_joints(tracker, reference, t.task)
    else:
        _toward_pose(tracker, reference, t.task, t.contact)
    for i in range(reference.chain.joints):
        reference.wanted[i] *= t.speed_scale
    away = math.hypot(norm(vector_at(t.task.error, 0)), LEVER * norm(vector_at(t.task.error, 3)))
    tracker.away = max(away, LEVER * math.sqrt(inner(tracker.error, tracker.error, reference.chain.joints)))
    tracker.returning = t.yielding.touched or (tracker.returning and tracker.away > BACK)
    speed = LEVER * math.sqrt(inner(reference.dq, reference.dq, reference.chain.joints))
    tracker.resting = tracker.resting + t.dt if speed < STILL else 0.0
    tracker.touched |= t.yielding.level > 0
    if reference.limit > Limit.ACCELERATION:
        tracker.limit = max(tracker.limit, reference.limit)
    return not math.isnan(tracker.width)


@kernel
def _toward_pose(tracker: Record, reference: Record, task: Record, contact: Record) -> None:
    tool = contact.here if contact.active else reference.chain.tool
    y, braking = tracker.smooth, reference.limits.tool_acceleration / 2
    orientation = normalised(quaternion_at(y[0], 3))
    spin = scale(compose(quaternion_at(y[1], 3), inverse(orientation))[:3], 2.0)
    shift = subtract(vector_at(y[0], 0), vector_at(tool, 0))
    turn = turn_between(quaternion_at(tool, 3), orientation)
    store(task.error, 0, shift + turn)
    velocity = add(vector_at(y[1], 0), scale(shift, _gain(tracker, norm(shift), braking)))
    store(
        tracker.twist, 0, velocity + add(spin, scale(turn, _gain(tracker, LEVER * norm(turn), braking / 2)))
    )
    ask_for_twist(reference, tracker.twist, tracker.posture)


@kernel
def _toward_joints(tracker: Record, reference: Record, task: Record) -> None:
    joints, limits, farthest, braking = reference.chain.joints, reference.limits, 0.0, math.inf
    for i in range(joints):
        tracker.error[i] = tracker.smooth[0, i] - reference.q[i]
        farthest = max(farthest, abs(tracker.error[i]) * limits.reach[0])
        braking = min(braking, limits.acceleration[i] * limits.reach[0] / 2, limits.tool_acceleration / 2)
    tool_twist(reference.chain, tracker.error, task.error)
    for i in range(joints):
        reference.wanted[i] = tracker.smooth[1, i] + _gain(tracker, farthest, braking) * tracker.error[i]
        reference.wanted[i] *= share_within_range(reference, i)


@kernel
def _gain(tracker: Record, distance: float, deceleration: float) -> float:
    """1/s, such that the reference lands softly on y, and comes back slowly after a push."""
    speed = min(closing_speed(distance, deceleration), CORRECTION_CAP if tracker.returning else math.inf)
    return speed / (distance + 1e-12)


@kernel
def begin(box: Boxed, tracker_box: Boxed, curve_box: Boxed, knots: Array, now: float) -> None:
    """Start the curve and y where the reference is."""
    reference, tracker, curve = box[0].reference, tracker_box[0], curve_box[0]
    here = tracker.smooth[0]
    for i in range(curve.size):
        here[i] = (
            reference.q[i] if tracker.kind == JOINTS else reference.chain.tool[i] * (tracker.kind == POSE)
        )
        tracker.smooth[1, i] = tracker.smooth[2, i] = 0.0
        curve.weight[i] = (2 * LEVER if tracker.kind == POSE else LEVER) ** 2 if i > 2 else 1.0
        curve.weight[i] = LEVER**2 if tracker.kind == JOINTS else curve.weight[i]
    copy(here, knots[0, X:], curve.size)
    copy(reference.q, tracker.posture, reference.chain.joints)
    knots[0, TIME], knots[0, WIDTH], tracker.width = now, math.nan, math.nan
    curve.knots, curve.next, curve.timed = 1, 1, True
