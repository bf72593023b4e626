"""The nearest point that satisfies a set of linear inequalities: the tick's quadratic program.

This is Goldfarb and Idnani's dual active-set method. It is compiled here so that the whole tick,
and a whole path in preflight, is one call from Python. The tests hold it to daqp's answers.
"""

import math

import numpy as np

from hilctl.arms.arm import MAX_JOINTS
from hilctl.geometry.linalg import cholesky, cholesky_solve, copy, inner
from hilctl.runtime.compiled import Record, kernel, layout
from hilctl.trajectory import Array

MAX_ROWS = 256
TOLERANCE = 1e-10

QP = layout(
    size=int,
    rows=int,
    # Each row demands normal · x ≥ bound.
    normal=(MAX_ROWS, MAX_JOINTS),
    bound=MAX_ROWS,
    label=np.dtype((int, MAX_ROWS)),
    metric=(MAX_JOINTS, MAX_JOINTS),
    # The rows that hold the answer back, and how hard.
    held=int,
    active=np.dtype((int, MAX_JOINTS)),
    multiplier=MAX_JOINTS,
    # Working space.
    push=(MAX_JOINTS + 1, MAX_JOINTS),  # metric⁻¹ · normal, for the active rows and the entering one
    gram=(MAX_JOINTS, MAX_JOINTS),
    relief=MAX_JOINTS,
    step=MAX_JOINTS,
)


@kernel
def most_violated(qp: Record, x: Array) -> int:
    """The row that `x` breaks most, or -1."""
    worst, depth = -1, TOLERANCE
    for row in range(qp.rows):
        violation = qp.bound[row] - inner(qp.normal[row], x, qp.size)
        if violation > depth:
            worst, depth = row, violation
    return worst


@kernel
def project(qp: Record, x: Array) -> bool:
    """Move `x` to the feasible point nearest to it in `qp.metric`. False if there is none."""
    cholesky(qp.metric, qp.size)
    qp.held = 0
    for _ in range(4 * MAX_JOINTS):
        row = most_violated(qp, x)
        if row < 0:
            return True
        if not _enter(qp, row, x):
            break
    return False


@kernel
def _enter(qp: Record, row: int, x: Array) -> bool:
    """Move `x` until `row` holds, along the active rows, letting go of those that stop pushing."""
    normal, push, multiplier = qp.normal[row], qp.push[MAX_JOINTS], 0.0
    copy(normal, push, qp.size)
    cholesky_solve(qp.metric, push, qp.size)
    while True:
        for i in range(qp.held):
            qp.relief[i] = inner(qp.push[i], normal, qp.size)
            for j in range(i + 1):
                qp.gram[i, j] = inner(qp.push[i], qp.normal[qp.active[j]], qp.size)
        cholesky(qp.gram, qp.held)
        cholesky_solve(qp.gram, qp.relief, qp.held)
        copy(push, qp.step, qp.size)
        length, leaving = math.inf, -1
        for i in range(qp.held):
            for k in range(qp.size):
                qp.step[k] -= qp.relief[i] * qp.push[i, k]
            if qp.relief[i] > 0 and qp.multiplier[i] < length * qp.relief[i]:
                length, leaving = qp.multiplier[i] / qp.relief[i], i
        gain = inner(normal, qp.step, qp.size)
        if qp.held < qp.size and gain > 1e-9 * inner(normal, push, qp.size):
            needed = (qp.bound[row] - inner(normal, x, qp.size)) / gain
            if needed <= length:
                length, leaving = needed, -1
        if not length < math.inf:
            return False
        for k in range(qp.size):
            x[k] += length * qp.step[k]
        for i in range(qp.held):
            qp.multiplier[i] -= length * qp.relief[i]
        multiplier += length
        if leaving < 0:
            qp.active[qp.held], qp.multiplier[qp.held] = row, multiplier
            copy(push, qp.push[qp.held], qp.size)
            qp.held += 1
            return True
        qp.held -= 1
        qp.active[leaving], qp.multiplier[leaving] = qp.active[qp.held], qp.multiplier[qp.held]
        copy(qp.push[qp.held], qp.push[leaving], qp.size)
