"""Linear algebra on the first `size` entries of a record's arrays, for kernels, which cannot allocate."""

import math

from hilctl.runtime.compiled import kernel
from hilctl.trajectory import Array


@kernel
def inner(a: Array, b: Array, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@kernel
def copy(source: Array, target: Array, size: int) -> None:
    for i in range(size):
        target[i] = source[i]


@kernel
def cholesky(matrix: Array, size: int) -> None:
    """Replace the lower triangle of a positive definite matrix with its Cholesky factor.

    The diagonal is stored inverted, since dividing would take most of each solve's time.
    """
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j] - inner(matrix[i], matrix[j], j)
            matrix[i, j] = 1 / math.sqrt(max(rest, 1e-30)) if i == j else rest * matrix[j, j]


@kernel
def cholesky_solve(factor: Array, x: Array, size: int) -> None:
    """Replace `x` with matrix⁻¹ · x, given the matrix's Cholesky factor."""
    for i in range(size):
        x[i] = (x[i] - inner(factor[i], x, i)) * factor[i, i]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            x[i] -= factor[j, i] * x[j]
        x[i] *= factor[i, i]
