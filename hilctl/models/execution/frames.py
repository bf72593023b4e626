"""A task frame or an object that may keep moving. It follows the poses that it is given, smoothly."""

from hilctl.geometry.lie import (
    Vector,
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
from hilctl.models.metric import LEVER
from hilctl.runtime.compiled import Boxed, Record, kernel
from hilctl.trajectory import Array

_STALE = 0.15  # s without a pose, after which the frame is taken to have stopped
_VELOCITY_LAG = 0.05  # s
_PULL = 7.5  # 1/s; a quarter of the damping, which makes the two critically damped
_DAMPING = 30.0
_CATCH_UP = 0.25  # m/s
_ACCELERATION = 3.0  # m/s²


@kernel
def _estimate(velocity: Vector, moved: Vector, age: float, unit: float) -> Vector:
    """A low-passed velocity. It changes no faster than a body could, so a jump gives no spike."""
    if age > _STALE:
        return 0.0, 0.0, 0.0
    change = scale(subtract(moved, scale(velocity, age)), 1 / (age + _VELOCITY_LAG))
    return add(velocity, capped(change, _ACCELERATION * age / unit))


@kernel
def see_frame(state: Boxed, index: int, pose: Array) -> None:
    """Note a new pose of the object `index`, or of the task frame for −1, and estimate its twist from it."""
    frame = state[0].frame if index < 0 else state[0].object[index].frame
    moved = subtract(vector_at(pose, 0), vector_at(frame.seen, 0))
    turned = turn_between(quaternion_at(frame.seen, 3), quaternion_at(pose, 3))
    store(frame.seen_twist, 0, _estimate(vector_at(frame.seen_twist, 0), moved, frame.age, 1.0))
    store(frame.seen_twist, 3, _estimate(vector_at(frame.seen_twist, 3), turned, frame.age, LEVER))
    for i in range(7):
        frame.seen[i] = pose[i]
    frame.age, frame.moving = 0.0, True


@kernel
def _chase(velocity: Vector, gap: Vector, seen: Vector, age: float, unit: float, dt: float) -> Vector:
    seen = scale(seen, 1.0 if age < _STALE else 0.0)
    pull = scale(add(gap, scale(seen, min(age, _STALE))), min(_PULL, 0.5 / dt))
    wanted = add(seen, capped(pull, _CATCH_UP / unit))
    change = scale(subtract(wanted, velocity), min(_DAMPING * dt, 1.0))
    return add(velocity, capped(change, _ACCELERATION * dt / unit))


@kernel
def move_frame(frame: Record, elapsed: float, dt: float) -> None:
    """Carry the frame over `elapsed` s, and choose its twist along the base's axes for the next `dt` s."""
    velocity, spin = vector_at(frame.twist, 0), vector_at(frame.twist, 3)
    position = add(vector_at(frame.pose, 0), scale(velocity, elapsed))
    q = normalised(compose(exp(scale(spin, elapsed)), quaternion_at(frame.pose, 3)))
    store(frame.pose, 0, position)
    store(frame.pose, 3, q)
    gap, turn = subtract(vector_at(frame.seen, 0), position), turn_between(q, quaternion_at(frame.seen, 3))
    store(frame.twist, 0, _chase(velocity, gap, vector_at(frame.seen_twist, 0), frame.age, 1.0, dt))
    store(frame.twist, 3, _chase(spin, turn, vector_at(frame.seen_twist, 3), frame.age, LEVER, dt))
    frame.age += dt


@kernel
def _lag(frame: Record) -> float:
    seen = add(vector_at(frame.seen, 0), scale(vector_at(frame.twist, 0), min(frame.age, 0.1)))
    turned = turn_between(quaternion_at(frame.pose, 3), quaternion_at(frame.seen, 3))
    return norm(subtract(seen, vector_at(frame.pose, 0))) + LEVER * norm(turned)


@kernel
def frame_lag(run: Record) -> float:
    """By how many metres the task frame, and the objects that matter now, are behind their newest poses."""
    total = _lag(run.frame)
    for k in range(run.objects):
        total += run.object[k].share * _lag(run.object[k].frame)
    return total
