"""From a tracked hand's poses at 60 to 120 Hz to a tool twist in every tick. See `docs/vr.md`."""

import math

from hilctl.geometry.lie import (
    Vector,
    add,
    capped,
    clip,
    compose,
    exp,
    norm,
    normalised,
    quaternion_at,
    scale,
    store,
    subtract,
    turn_between,
    vector_at,
)
from hilctl.messages.trackers import Seven
from hilctl.runtime.compiled import Boxed, Record, kernel, layout
from hilctl.trajectory import Array

LEVER = 0.1
"""Metres that a radian of turn counts as."""
JUMP, JOLT = 0.015, 40.0
"""A hand misses where its last velocity leads by less than JUMP + ½ JOLT dt², in m and m/s²."""
SHORTEST_STEP = 0.006
"""Poses closer together than this, in seconds, give a noisy velocity, and are passed over."""
LOOK_BACK, LOOK_AHEAD = 0.003, 0.02
"""The hand is read this long before the newest pose is due, and at most this far past the last one."""

QUICK, CALM = 400.0, 13.0
"""The smoothing's two equal poles for a moving hand and a resting one, rad/s."""
TREMOR, CREEP = 0.0015, 0.002
"""A hand rests while it stays within TREMOR metres of its smoothed pose and drifts at under CREEP m/s."""
DRIFT_TIME, CALMING_TIME = 0.12, 0.4
"""Calming down takes a while, so that a slow hand that turns back does not count as resting."""

CATCH_UP = 20.0
SLACK, SLACK_TIME = 0.0002, 0.03
"""The tool makes up for at most SLACK metres plus SLACK_TIME of the hand's present motion."""

HAND_FILTER = layout(
    gain=float,
    period=float,
    seen=7,  # the newest pose, captured at `stamp`
    stamp=float,
    step=float,  # the time since the pose before it
    seen_twist=6,
    transit=float,  # how long poses take to arrive
    smooth=7,
    twist=6,
    drift=(2, 6),  # `twist`, low-passed once and twice
    moving=float,  # from 0 to 1
    goal=7,
    anchored=bool,
)


@kernel
def first_pose(box: Boxed, pose: Seven, stamp: float, now: float) -> None:
    """Start the filter at rest at `pose`, which was captured at `stamp` and arrived at `now`, in seconds."""
    hand = box[0]
    store(hand.seen, 0, pose)
    store(hand.smooth, 0, pose)
    hand.seen_twist[:] = 0.0
    hand.twist[:] = 0.0
    hand.drift[:] = hand.moving = 0.0
    hand.stamp, hand.step, hand.transit, hand.anchored = stamp, 0.0, now - stamp, False


@kernel
def next_pose(box: Boxed, pose: Seven, stamp: float, now: float) -> bool:
    """Note a new pose, unless no hand could have got there."""
    hand = box[0]
    dt = max(stamp - hand.stamp, 0.0)
    shift = subtract(pose[:3], vector_at(hand.seen, 0))
    turn = turn_between(quaternion_at(hand.seen, 3), pose[3:])
    surprise = _size(
        subtract(shift, scale(vector_at(hand.seen_twist, 0), dt)),
        subtract(turn, scale(vector_at(hand.seen_twist, 3), dt)),
    )
    if surprise > JUMP + JOLT * dt * dt / 2:
        return False
    if dt >= SHORTEST_STEP:
        store(hand.seen, 0, pose)
        store(hand.seen_twist, 0, scale(shift, 1 / dt) + scale(turn, 1 / dt))
        hand.stamp, hand.step = stamp, dt
        hand.transit += 0.05 * (now - stamp - hand.transit)
    return True


@kernel
def filtered_twist(box: Boxed, now: float, here: Array, twist: Array) -> None:
    """Fill `twist` so that a tool at `here` moves as the smoothed hand does."""
    hand = box[0]
    _smooth(hand, now)
    if not hand.anchored:
        store(hand.goal, 0, vector_at(here, 0) + quaternion_at(here, 3))
        hand.anchored = True
    v, w = scale(vector_at(hand.twist, 0), hand.gain), vector_at(hand.twist, 3)

    # What a limit or an obstacle kept the tool from doing is forgotten, so it stops when the hand does.
    position, orientation = vector_at(here, 0), quaternion_at(here, 3)
    behind = capped(subtract(vector_at(hand.goal, 0), position), SLACK + SLACK_TIME * norm(v))
    turn = capped(
        turn_between(orientation, quaternion_at(hand.goal, 3)), SLACK / LEVER + SLACK_TIME * norm(w)
    )
    store(twist, 0, add(v, scale(behind, CATCH_UP)) + add(w, scale(turn, CATCH_UP)))
    store(hand.goal, 0, add(position, behind) + compose(exp(turn), orientation))
    _advance(hand.goal, v, w, hand.period)


@kernel
def _smooth(hand: Record, now: float) -> None:
    """Move the smoothed pose one tick towards the hand: quickly if that moves, slowly if it rests."""
    ahead = clip(now - hand.stamp - hand.transit - LOOK_BACK, -hand.step, LOOK_AHEAD)
    position = add(vector_at(hand.seen, 0), scale(vector_at(hand.seen_twist, 0), ahead))
    orientation = compose(exp(scale(vector_at(hand.seen_twist, 3), ahead)), quaternion_at(hand.seen, 3))
    shift = subtract(position, vector_at(hand.smooth, 0))
    turn = turn_between(quaternion_at(hand.smooth, 3), orientation)

    drift = _size(vector_at(hand.drift[1], 0), vector_at(hand.drift[1], 3))
    dt, stir = hand.period, max(_size(shift, turn) / TREMOR, drift / CREEP) - 1
    hand.moving = clip(max(stir, hand.moving - dt / CALMING_TIME), 0.0, 1.0)
    pole = CALM + (QUICK - CALM) * hand.moving

    # An implicit step of a critically damped spring, which is stable at any rate of ticks.
    error = shift + turn
    for i in range(6):
        hand.twist[i] = (hand.twist[i] + dt * pole * pole * error[i]) / (1 + dt * pole) ** 2
        hand.drift[0, i] += dt / DRIFT_TIME * (hand.twist[i] - hand.drift[0, i])
        hand.drift[1, i] += dt / DRIFT_TIME * (hand.drift[0, i] - hand.drift[1, i])
    _advance(hand.smooth, vector_at(hand.twist, 0), vector_at(hand.twist, 3), dt)


@kernel
def _advance(pose: Array, v: Vector, w: Vector, dt: float) -> None:
    store(pose, 0, add(vector_at(pose, 0), scale(v, dt)))
    store(pose, 3, normalised(compose(exp(scale(w, dt)), quaternion_at(pose, 3))))


@kernel
def _size(shift: Vector, turn: Vector) -> float:
    return math.hypot(norm(shift), LEVER * norm(turn))
