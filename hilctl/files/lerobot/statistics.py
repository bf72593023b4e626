"""The statistics by which LeRobot normalises a feature, in memory that stays the same however many come."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilctl.trajectory import Array

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
KEPT = 1 << 17
"""Numbers. The quantiles are those of every n-th row, with n doubled whenever more than these are kept."""


class Statistics:
    """Of each column. NaN is left out, and a column without a number counts as 0."""

    def __init__(self, columns: int) -> None:
        self._rows, self._stride = 0, 1
        self._count, self._mean, self._squares = np.zeros((3, columns))
        self._least, self._most = np.full((2, columns), np.nan)
        self._kept: Array = np.empty((0, columns))

    def add(self, values: NDArray[Any]) -> None:
        rows = values.reshape(len(values), -1).astype(float)
        count = np.isfinite(rows).sum(axis=0)
        mean = np.nansum(rows, axis=0) / np.maximum(count, 1)
        shift, share = mean - self._mean, count / np.maximum(self._count + count, 1)
        self._squares += np.nansum((rows - mean) ** 2, axis=0) + shift**2 * self._count * share
        self._mean += shift * share
        self._count += count
        self._least = np.fmin(self._least, np.fmin.reduce(rows))
        self._most = np.fmax(self._most, np.fmax.reduce(rows))
        self._kept = np.r_[self._kept, rows[-self._rows % self._stride :: self._stride]]
        self._rows += len(rows)
        while self._kept.size > KEPT:
            self._kept, self._stride = self._kept[::2].copy(), 2 * self._stride

    def result(self, frames: int, shape: tuple[int, ...] = (-1,)) -> dict[str, Any]:
        """Each figure as nested lists of that shape."""
        ordered, last = np.sort(self._kept, axis=0), np.isfinite(self._kept).sum(axis=0) - 1  # NaN sorts last
        figures = {"min": self._least, "max": self._most, "mean": self._mean}
        figures["std"] = np.sqrt(self._squares / np.maximum(self._count, 1))
        for name, share in QUANTILES.items():
            figures[name] = ordered[np.rint(share * last).astype(int), np.arange(len(last))]
        lists = {name: np.nan_to_num(values).reshape(shape).tolist() for name, values in figures.items()}
        return lists | {"count": [frames]}
