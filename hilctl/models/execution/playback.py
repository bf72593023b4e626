"""The kernels behind `Run.step`, `Run.preview` and `Model.rollout`."""

import math

from hilctl.geometry.lie import (
    compose,
    exp,
    inverse,
    normalised,
    quaternion_at,
    rotate,
    scale,
    store,
    vector_at,
)
from hilctl.models.checks import read_matrix
from hilctl.models.execution.steering import advance, place_target
from hilctl.runtime.compiled import Boxed, kernel
from hilctl.trajectory import Array


@kernel
def step_once(state: Boxed, table: Array, pose: Array, twist: Array, dt: float, out: Array) -> bool:
    """Step from a 4×4 pose and a body twist, or from one row of joints. False if they are unusable."""
    run = state[0]
    rows, columns = (1, run.size) if run.joint_space else (4, 4)
    if pose.shape[0] != rows or pose.shape[1] != columns or len(twist) != run.axes:
        return False
    total = dt
    for row in range(rows):
        for column in range(columns):
            total += pose[row, column]
    for i in range(run.axes):
        total += twist[i]
    if not (math.isfinite(total) and dt > 0):
        return False

    q = (0.0, 0.0, 0.0, 1.0)
    if run.joint_space:
        for i in range(run.size):
            run.here[i], run.realised[i] = pose[0, i], twist[i]
    else:
        last = quaternion_at(run.here, 3)
        if not read_matrix(pose, run.here):
            return False
        q = quaternion_at(run.here, 3)
        last = last if run.dt > 0 else q  # the twist was made from the last pose, and is in its frame
        store(run.realised, 0, rotate(last, vector_at(twist, 0)))
        store(run.realised, 3, rotate(last, vector_at(twist, 3)))
    advance(run, table, 1.0, dt)
    for i in range(run.axes):
        out[i] = run.desired[i]
    if not run.joint_space:
        store(out, 0, rotate(inverse(q), vector_at(out, 0)))
        store(out, 3, rotate(inverse(q), vector_at(out, 3)))
    return True


@kernel
def follow(state: Boxed, table: Array, dt: float, until_done: bool, phases: Array, path: Array) -> int:
    """Fill `path` with an ideal follower's coordinates, from `run.here` on. Returns the rows filled."""
    run = state[0]
    for row in range(len(path)):
        for i in range(run.axes):
            run.realised[i] = run.desired[i]
        advance(run, table, 1.0, dt)
        phases[row] = run.phase
        for i in range(run.size):
            path[row, i] = run.here[i]
        if until_done and run.done:
            return row + 1
        for i in range(run.size if run.joint_space else 3):
            run.here[i] += run.desired[i] * dt
        if not run.joint_space:
            turn = exp(scale(vector_at(run.desired, 3), dt))
            store(run.here, 3, normalised(compose(turn, quaternion_at(run.here, 3))))
    return len(path)


@kernel
def trace(state: Boxed, table: Array, phases: Array, dt: float, path: Array) -> None:
    """Fill `path` with the targets at `phases`, which are `dt` apart."""
    run = state[0]
    run.presence, run.dt = 1.0, 0.0
    for row in range(len(phases)):
        run.phase = phases[row]
        run.rate = 1.0 if row + 1 < len(phases) and phases[row + 1] > phases[row] else 0.0
        place_target(run, table, dt)
        for i in range(run.size):
            path[row, i] = run.target[i]
