"""One step of any model: the phase follows the realised motion, and a twist steers to the target.

    γ = clip(2 − |e| / 20 mm, 0, 1)
    u = γ r m + k (e − γ m ⟨m, e⟩ / (⟨m, m⟩ + ε²)) + d
    ṡ = γ clip(r + ⟨m, V − d − r m − k_s e⟩ / (⟨m, m⟩ + ε²), −3, 3)

`r` is the nominal rate of the phase, and `d` the drift of the frame and the detour.
"""

import math

from hilctl.geometry.lie import (
    Vector,
    add,
    clip,
    cross,
    norm,
    quaternion_at,
    rotate,
    scale,
    store,
    subtract,
    vector_at,
)
from hilctl.models.execution.frames import move_frame
from hilctl.models.execution.obstacles import avoid, move_obstacles
from hilctl.models.execution.offsets import look_up_offset, pass_via_points
from hilctl.models.execution.state import difference, distance, inner
from hilctl.models.execution.target import locate
from hilctl.models.metric import LEVER
from hilctl.runtime.compiled import Record, kernel
from hilctl.trajectory import Array

EASING = 0.25
"""The phase, in s, over which a repeating motion gathers speed and loses it."""

_TUBE = 0.02  # m off the path at which the phase begins to wait
_PHASE_GAIN = 5.0  # k_s, 1/s
_FASTEST = 3.0
_SPEED_LAG = 0.1  # s, twice over
_ARRIVED = 8e-5  # m
_NEAR = 1e-3  # m; a second this near also counts, for a follower with noise or friction
_AT_REST = 0.01  # m/s


@kernel
def steer(run: Record, table: Array, here: Array, realised: Array, drive: float, dt: float) -> None:
    """Advance the phase, and write `run.desired`.

    Args:
        here: the present position and `quat_xyzw`, or the joints.
        realised: the twist along the base's axes, or the joint velocities, made over the last step.
        drive: from 0 to 1, the share of its speed at which the model may go on by itself.
    """
    for i in range(run.size):
        run.here[i] = here[i]
    for i in range(run.axes):
        run.realised[i] = realised[i]
    advance(run, table, drive, dt)


@kernel
def advance(run: Record, table: Array, drive: float, dt: float) -> None:
    """`steer`, with `run.here` and `run.realised` filled in."""
    end = run.stop if run.periodic else max(run.stop, run.plan.arrival)
    highest = min(run.ceiling, end)
    run.phase = min(max(run.phase + _phase_rate(run) * run.dt, run.floor, 0.0), highest)
    if highest - run.phase < 1e-7:  # it closes in geometrically, and rounding would stall it just short
        run.phase = highest

    share = dt / (dt + _SPEED_LAG)
    run.speed_halfway += share * (run.speed_wanted - run.speed_halfway)
    run.speed += share * (run.speed_halfway - run.speed)
    run.rate = min(drive * run.speed * _easing(run), (highest - run.phase) / dt)

    place_target(run, table, dt)
    difference(run, run.here, run.target, run.error)
    off_path = math.sqrt(inner(run, run.error, run.error))
    run.presence = clip(2 - off_path / _TUBE, 0.0, 1.0) if run.coupled else 1.0
    _correct(run, highest, dt)
    for i in range(run.axes):
        run.desired[i] += run.presence * run.rate * run.tangent[i] + run.drift[i]
    run.done = run.phase >= run.stop and _has_settled(run, off_path, dt)


@kernel
def place_target(run: Record, table: Array, dt: float) -> None:
    """Write the target at the present phase, and its tangent and drift for the coming step."""
    pass_via_points(run)
    if run.frame.moving:
        move_frame(run.frame, run.dt, dt)
    for k in range(run.objects):
        if run.object[k].frame.moving:
            move_frame(run.object[k].frame, run.dt, dt)
    move_obstacles(run.obstacles, run.dt)
    run.dt = dt

    # The chord over the coming step, not the derivative, so that a long step lands on the path too.
    stride = max(run.rate * dt, 1e-6)
    locate(run, table, run.phase, run.target)
    locate(run, table, run.phase + stride, run.ahead)
    difference(run, run.target, run.ahead, run.tangent)
    for i in range(run.axes):
        run.tangent[i] /= stride
    if run.joint_space:
        return

    target, detour = vector_at(run.target, 0), vector_at(run.obstacles.detour, 0)
    on_path = subtract(target, detour)
    drift, spin = _velocity_at(run.frame, on_path), vector_at(run.frame.twist, 3)
    for k in range(run.objects):
        each = run.object[k]
        drift = add(drift, scale(_velocity_at(each.frame, on_path), each.share))
        spin = add(spin, scale(vector_at(each.frame.twist, 3), each.share))
    if run.obstacles.count > 0 or norm(detour) > 1e-12:
        along_path = add(drift, scale(vector_at(run.tangent, 0), run.presence * run.rate))
        axis = rotate(quaternion_at(run.target, 3), (0.0, 0.0, 1.0))
        drift = add(drift, avoid(run.obstacles, target, axis, along_path, dt))
    else:
        store(run.obstacles.detour_velocity, 0, (0.0, 0.0, 0.0))
    store(run.drift, 0, drift)
    store(run.drift, 3, spin)


@kernel
def _velocity_at(frame: Record, point: Vector) -> Vector:
    lever = subtract(point, vector_at(frame.pose, 0))
    return add(vector_at(frame.twist, 0), cross(vector_at(frame.twist, 3), lever))


@kernel
def _phase_rate(run: Record) -> float:
    """ṡ over the last step."""
    if not run.coupled:
        return float(run.rate)
    gain = _PHASE_GAIN / max(1.0, _PHASE_GAIN * run.dt)
    lead = 0.0
    for i in range(run.axes):
        surplus = run.realised[i] - run.drift[i] - run.rate * run.tangent[i] - gain * run.error[i]
        lead += run.weight[i] * run.tangent[i] * surplus
    rate = run.rate + lead / (inner(run, run.tangent, run.tangent) + run.creep * run.creep)
    fastest = _FASTEST * max(1.0, run.speed)
    return float(run.presence * clip(rate, -fastest if run.reversible else 0.0, fastest))


@kernel
def _easing(run: Record) -> float:
    """The share of its speed that a repeating motion has, so near its start or its stop."""
    if not run.periodic:
        return 1.0
    x = min(abs(run.phase - run.origin), run.stop - run.phase) / min(EASING, run.duration / 2)
    if x >= 1:
        return 1.0
    rise = max(x, 1e-6) ** (2 / 3)  # the power at which acceleration grows from zero
    return float(rise * (2 - rise))


@kernel
def _correct(run: Record, highest: float, dt: float) -> None:
    """Write c into `run.desired`. Error along the path is left to the phase, where that can move."""
    along = inner(run, run.tangent, run.error) / (
        inner(run, run.tangent, run.tangent) + run.creep * run.creep
    )
    free = run.phase < highest if along < 0 else run.reversible and run.phase > run.floor
    along *= run.presence if run.coupled and free else 0.0
    gain = min(run.gain, 1 / dt)
    fastest = 0.0
    for i in range(run.axes):
        run.desired[i] = gain * (run.error[i] - along * run.tangent[i])
        fastest = max(fastest, LEVER * abs(run.desired[i]))
    if not run.joint_space:
        fastest = max(norm(vector_at(run.desired, 0)), LEVER * norm(vector_at(run.desired, 3)))
    if fastest > run.correction_cap:
        for i in range(run.axes):
            run.desired[i] *= run.correction_cap / fastest


@kernel
def _has_settled(run: Record, off_path: float, dt: float) -> bool:
    if run.periodic:  # it has no goal, so it may rest wherever an obstacle leaves it
        left = off_path + norm(vector_at(run.obstacles.detour_velocity, 0)) * EASING
    else:
        look_up_offset(run, run.phase)
        left = (
            off_path + norm(vector_at(run.obstacles.detour, 0)) + distance(run, run.plan.offset, run.plan.aim)
        )
    run.near_for = run.near_for + dt if left < _NEAR else 0.0
    moving = distance(run, run.realised, run.drift)
    return bool((left < _ARRIVED and moving < _AT_REST) or run.near_for > 1.0)
