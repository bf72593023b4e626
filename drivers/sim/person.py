"""The simulated hand: a spring and damper between the arm and where the hand wants it."""

import math

import numpy as np

from hilctl.arms.arm import Arm
from hilctl.arms.chain import in_base
from hilctl.errors import InputError
from hilctl.geometry.lie import (
    add,
    capped,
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
from hilctl.messages.packing import unpack
from hilctl.messages.sim import HandState, MoveHand, PressHand
from hilctl.runtime.compiled import Boxed, Record, boxed, kernel, layout
from hilctl.trajectory import Array

from .forces import exert, point_velocity
from .plant import Plant

STIFFNESS, DAMPING, STRENGTH = 4000.0, 120.0, 200.0
TURN_STIFFNESS, TURN_DAMPING, TURN_STRENGTH = 80.0, 2.0, 15.0
_EASY_SPEED, _EASY_TURN_RATE = 0.2, 0.8

HAND = layout(
    gripping=bool,
    link=int,  # 0 for the tool
    point=3,  # in that link's frame
    held=13,  # the pose and twist of what it holds
    clock=float,
    reach=float,  # seconds in which `gap` closes; the path starts then
    let_go=float,
    gap=6,  # from the path's start to where the hand was
    gap_rate=6,
    aim=7,
    aim_twist=6,
    press=3,
    force=float,
    peak_force=float,
)


class Person:
    def __init__(self, plant: Plant, arm: Arm) -> None:
        self.touching = False
        self._plant, self._arm = plant, arm
        self._box = boxed(HAND)
        self._hand = self._box[0]
        self._path = np.array([[0.0, 0, 0, 0, 0, 0, 0, 1]])

    def act(self) -> None:
        """Exert the hand's force for one step."""
        self.touching = _act(self._box, self._path, self._plant.box, self._plant.dq)

    def move(self, request: MoveHand) -> None:
        hand = self._hand
        for seconds in (request.seconds, request.stay):
            if seconds is not None and not 0 <= seconds <= 86400:
                raise InputError(f"the hand was given {seconds} s; give from 0 s to a day")
        self._take(request.link)
        start = hand["aim"] if hand["gripping"] else hand["held"][:7]
        self._path = _checked_path(request, start)
        if not hand["gripping"]:
            hand["aim"], hand["aim_twist"], hand["peak_force"] = start, 0.0, 0.0
        _set_out(self._box, self._path)
        distance, angle = math.hypot(*hand["gap"][:3]), math.hypot(*hand["gap"][3:])
        easy = 0.3 + max(distance / _EASY_SPEED, angle / _EASY_TURN_RATE)
        hand["reach"] = easy if request.seconds is None else request.seconds
        hand["let_go"] = self._arrival() + (math.inf if request.stay is None else request.stay)
        self.touching = hand["gripping"] = True

    def press(self, request: PressHand) -> None:
        if not math.hypot(*request.force) <= 1000:
            raise InputError(f"the hand cannot press with {list(request.force)} N; give up to 1000 N")
        self._take(request.link)
        if not self.touching:
            self._hand["peak_force"] = 0.0
        self._hand["press"], self.touching = request.force, True

    def release(self) -> None:
        self._hand["gripping"], self._hand["press"] = False, 0.0

    def state(self) -> HandState:
        hand = self._hand
        end = hand["let_go"] if math.isfinite(hand["let_go"]) else self._arrival()
        remaining = max(float(end - hand["clock"]), 0.0) if hand["gripping"] else 0.0
        return HandState(bool(hand["gripping"]), remaining, float(hand["force"]), float(hand["peak_force"]))

    def _take(self, link: int | None) -> None:
        """A link is held by the middle of its first capsule. The hand lets go of one to take another."""
        hand, joints = self._hand, len(self._arm.joints)
        if link is not None and not 1 <= link <= joints:
            raise InputError(f"this arm has no link {link}; give 1 to {joints}, or none for the tool")
        if hand["link"] != (link or 0):
            self.release()
        shape = next((shape for shape in self._arm.capsules if shape.link == link), None)
        hand["link"], hand["point"] = link or 0, np.mean([shape.start, shape.end], axis=0) if shape else 0.0
        _locate(self._box, self._plant.box, self._plant.dq)

    def _arrival(self) -> float:
        return float(self._hand["reach"] + self._path[-1, 0])


def _checked_path(request: MoveHand, start: Array) -> Array:
    """Rows of time and pose. Where the request has no orientation, the hand keeps its own."""
    path = np.r_[0.0, start[:3] + request.offset][None] if request.path is None else unpack(request.path)
    if path.ndim != 2 or path.shape[1] not in (4, 8) or not len(path):
        raise InputError(f"the hand's path has shape {path.shape}; give rows of a time and 3 or 7 numbers")
    if path.shape[1] == 4:
        path = np.hstack([path, np.tile(start[3:], (len(path), 1))])
    if not (np.isfinite(path).all() and abs(path[:, 1:]).max() <= 10):
        raise InputError("the hand's goal must be finite and within 10 m of the base; the unit is the metre")
    if path[0, 0] != 0 or (np.diff(path[:, 0]) <= 0).any() or (path[:, 4:] ** 2).sum(axis=1).min() < 0.5:
        raise InputError("the hand's path needs times that rise from 0, and quaternions of length 1")
    return np.array(path)


@kernel
def _set_out(box: Boxed, path: Array) -> None:
    hand = box[0]
    turn = turn_between(normalised(quaternion_at(path[0], 4)), quaternion_at(hand.aim, 3))
    store(hand.gap, 0, subtract(vector_at(hand.aim, 0), vector_at(path[0], 1)) + turn)
    store(hand.gap_rate, 0, vector_at(hand.aim_twist, 0) + vector_at(hand.aim_twist, 3))
    hand.clock = 0.0


@kernel
def _locate(box: Boxed, plant: Boxed, dq: Array) -> None:
    hand, chain = box[0], plant[0].chain
    for k in range(len(hand.held)):
        hand.held[k] = plant[0].tool[k]
    if hand.link:
        point = in_base(chain, hand.link, vector_at(hand.point, 0))
        store(hand.held, 0, point)
        store(hand.held, 7, point_velocity(chain, dq, hand.link, point))


@kernel
def _act(box: Boxed, path: Array, plant: Boxed, dq: Array) -> bool:
    hand, chain, dt = box[0], plant[0].chain, plant[0].dt
    _locate(box, plant, dq)
    held = hand.held
    force, moment = vector_at(hand.press, 0), (0.0, 0.0, 0.0)
    hand.clock += dt
    hand.gripping = hand.gripping and hand.clock < hand.let_go
    if hand.gripping:
        _move_aim(hand, path, dt)
        away = subtract(vector_at(hand.aim, 0), vector_at(held, 0))
        slip = subtract(vector_at(hand.aim_twist, 0), vector_at(held, 7))
        force = add(force, capped(add(scale(away, STIFFNESS), scale(slip, DAMPING)), STRENGTH))
    if hand.gripping and not hand.link:  # a link turns freely in the hand
        away = turn_between(quaternion_at(held, 3), quaternion_at(hand.aim, 3))
        slip = subtract(vector_at(hand.aim_twist, 3), vector_at(held, 10))
        moment = capped(add(scale(away, TURN_STIFFNESS), scale(slip, TURN_DAMPING)), TURN_STRENGTH)
    exert(
        plant[0].external, chain, hand.link if hand.link else chain.joints, vector_at(held, 0), force, moment
    )
    hand.force = norm(force)
    hand.peak_force = max(hand.peak_force, hand.force)
    return bool(hand.gripping or hand.force > 0)


@kernel
def _move_aim(hand: Record, path: Array, dt: float) -> None:
    """A point of the path, plus a gap that closes as a cubic, starting at the speed that the hand had."""
    t = min(max(hand.clock - hand.reach, 0.0), path[-1, 0])
    after = min(np.searchsorted(path[:, 0], t), len(path) - 1)
    a, b = path[max(after - 1, 0)], path[after]
    share = (t - a[0]) / (b[0] - a[0]) if after else 0.0
    position = add(scale(vector_at(a, 1), 1 - share), scale(vector_at(b, 1), share))
    rotation = normalised(quaternion_at(a, 4))
    rotation = compose(exp(scale(turn_between(rotation, quaternion_at(b, 4)), share)), rotation)
    if hand.clock < hand.reach:
        s = hand.clock / hand.reach
        left, carried = 1 - s * s * (3 - 2 * s), hand.clock * (1 - s) ** 2
        position = add(
            position, add(scale(vector_at(hand.gap, 0), left), scale(vector_at(hand.gap_rate, 0), carried))
        )
        turn = add(scale(vector_at(hand.gap, 3), left), scale(vector_at(hand.gap_rate, 3), carried))
        rotation = compose(exp(turn), rotation)
    moved = subtract(position, vector_at(hand.aim, 0))
    turned = turn_between(quaternion_at(hand.aim, 3), rotation)
    store(hand.aim_twist, 0, scale(moved, 1 / dt) + scale(turned, 1 / dt))
    store(hand.aim, 0, position + rotation)
