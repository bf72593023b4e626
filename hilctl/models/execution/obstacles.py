"""The detour round spheres: a spring, a sideways push from each sphere ahead, and a barrier.

It runs in real time, not in phase, so that a sphere is also dodged while the motion waits. What
keeps clear is the tool point and, in a cell, cylinders about the tool's z axis that hold the wrist,
the gripper and its load.
"""

from hilctl.geometry.lie import Vector, add, capped, clip, cross, dot, norm, scale, store, subtract, vector_at
from hilctl.runtime.compiled import Record, kernel
from hilctl.trajectory import Array

MARGIN = 0.005  # m that the barrier keeps clear
_BERTH = 0.02  # m that the steering aims to keep clear
_SPRING = 4.0  # rad/s
_STEERING = 6.0
_LOOK_AHEAD = 1.5  # s
_BARRIER = 8.0  # 1/s: the gap may shrink no faster than this
_ESCAPE = 0.2  # m/s out of a sphere that appears on top of the target


@kernel
def _steering(away: Vector, velocity: Vector, radius: float) -> Vector:
    """The acceleration that turns a collision course into a near miss, relative to the sphere."""
    speed, range_ = norm(velocity), max(norm(away), radius)
    closing = -dot(away, velocity) / range_
    if closing < 1e-6:
        return 0.0, 0.0, 0.0
    heading = scale(velocity, 1 / speed)
    miss = subtract(away, scale(heading, dot(away, heading)))
    shortfall = max(radius + _BERTH - norm(miss), 0.0)
    if norm(miss) < 1e-6:  # dead ahead: pass on the left, or along y when moving vertically
        miss = cross((0.0, 0.0, 1.0) if abs(heading[2]) < 0.9 else (1.0, 0.0, 0.0), heading)
    urgency = clip(2 - 2 * (range_ - radius) / (closing * _LOOK_AHEAD), 0.0, 1.0)
    rate = closing / range_
    return scale(miss, urgency * _STEERING * shortfall * rate * (rate + _SPRING / 2) / norm(miss))


@kernel
def move_obstacles(obstacles: Record, elapsed: float) -> None:
    """Carry the spheres and the detour over `elapsed` s."""
    for i in range(3):
        obstacles.detour[i] += obstacles.detour_velocity[i] * elapsed
        for n in range(obstacles.count):
            obstacles.centre[n, i] += obstacles.velocity[n, i] * elapsed


@kernel
def _on_axis(cylinder: Array, axis: Vector, away: Vector) -> Vector:
    """From a sphere's centre to the nearest point of a cylinder's axis, given that to the tool point."""
    return add(away, scale(axis, clip(-dot(away, axis), cylinder[0], cylinder[1])))


@kernel
def avoid(obstacles: Record, target: Vector, axis: Vector, along_path: Vector, dt: float) -> Vector:
    """The detour's velocity for the coming step, given the velocity that the target has without it."""
    velocity = vector_at(obstacles.detour_velocity, 0)
    push = scale(vector_at(obstacles.detour, 0), -_SPRING * _SPRING)
    for n in range(obstacles.count):
        away, radius = subtract(target, vector_at(obstacles.centre[n], 0)), obstacles.radius[n]
        relative = subtract(add(along_path, velocity), vector_at(obstacles.velocity[n], 0))
        strongest = _steering(away, relative, radius)
        for c in range(obstacles.cylinders):
            beside = _on_axis(obstacles.cylinder[c], axis, away)
            if abs(dot(beside, axis)) < radius + MARGIN:
                sideways = _steering(beside, relative, radius + obstacles.cylinder[c, 2])
                strongest = sideways if norm(sideways) > norm(strongest) else strongest
        push = add(push, capped(strongest, 10.0))
    velocity = scale(add(velocity, scale(push, dt)), 1 / (1 + _SPRING * dt * (2 + _SPRING * dt)))
    for turn in range(4 * obstacles.count):  # several rounds settle it between neighbouring spheres
        n = turn % obstacles.count
        away = subtract(target, vector_at(obstacles.centre[n], 0))
        moving = subtract(along_path, vector_at(obstacles.velocity[n], 0))
        velocity = _keep_out(away, obstacles.radius[n], moving, velocity, dt)
        for c in range(obstacles.cylinders):
            beside = _on_axis(obstacles.cylinder[c], axis, away)
            # A centre inside the cylinder leaves a little of this, which shows the way out.
            radial = subtract(beside, scale(axis, dot(beside, axis)))
            gap = subtract(beside, scale(capped(radial, obstacles.cylinder[c, 2]), 0.9999))
            velocity = _keep_out(gap, obstacles.radius[n], moving, velocity, dt)
    store(obstacles.detour_velocity, 0, velocity)
    return velocity


@kernel
def _keep_out(away: Vector, radius: float, moving: Vector, velocity: Vector, dt: float) -> Vector:
    """The detour's `velocity`, changed so that a point `away` from a centre closes on the sphere softly."""
    normal = scale(away, 1 / norm(away)) if norm(away) > 1e-12 else (0.0, 0.0, 1.0)
    least = min((radius + MARGIN - norm(away)) * min(_BARRIER, 1 / dt), _ESCAPE)
    return add(velocity, scale(normal, max(least - dot(normal, add(moving, velocity)), 0.0)))
