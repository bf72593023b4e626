"""The mean of several demonstrations whose timing differs."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy.ndimage import gaussian_filter1d

from hilctl.errors import InputError
from hilctl.models import tables
from hilctl.models.fitting.preparation import PreparedDemo, prepare
from hilctl.runtime.compiled import kernel
from hilctl.trajectory import Array, Trajectory

Demos: TypeAlias = Trajectory | Sequence[Trajectory]

_POINTS = 600  # that each is warped at, which bounds the cost however long they are


def prepare_all(demos: Demos, space: str | None) -> list[PreparedDemo]:
    """Each demonstration prepared, with the quaternions of all on the same side."""
    if not isinstance(demos, list | tuple):
        return [prepare(demos, space)]  # type: ignore[arg-type]
    if not demos:
        raise InputError("there is no demonstration to learn from")
    takes = [prepare(demo, space) for demo in demos]
    for number, take in enumerate(takes, 1):
        if (take.space, take.values.shape[1]) != (takes[0].space, takes[0].values.shape[1]):
            raise InputError(
                f"demonstration {number} has {take.values.shape[1]} {take.space} coordinates, and the "
                f"first has {takes[0].values.shape[1]} {takes[0].space} coordinates; record them alike"
            )
        if take.space == "pose" and take.values[0, 3:] @ takes[0].values[0, 3:] < 0:
            take.values[:, 3:] *= -1
    return takes


def combine(demos: Demos, space: str | None) -> PreparedDemo:
    """The one demonstration, or the mean of several."""
    takes = prepare_all(demos, space)
    return takes[0] if len(takes) == 1 else average(takes)


def average(takes: list[PreparedDemo]) -> PreparedDemo:
    """The mean of the takes at matching points, each reached at the mean of their times."""
    progress = np.linspace(0, 1, _POINTS)

    def shape(take: PreparedDemo, stamps: Array) -> Array:
        return tables.resample(stamps, take.t, take.values) * take.scale

    takes = sorted(takes, key=lambda take: take.duration)
    even = [shape(take, progress * take.duration) for take in takes]
    template = even[len(takes) // 2]
    for _ in range(2):  # the second round matches against the mean, so that no one take leads
        warps = [_warp(template, points) * take.duration for take, points in zip(takes, even, strict=True)]
        clock = np.mean(warps, axis=0)
        stamps = [np.interp(progress * clock[-1], clock, warp) for warp in warps]
        template = np.mean([shape(take, s) for take, s in zip(takes, stamps, strict=True)], axis=0)

    t = np.linspace(0, clock[-1], max(len(take.t) for take in takes))
    matched = [(take, np.interp(t, clock, warp)) for take, warp in zip(takes, warps, strict=True)]
    values = sum(tables.resample(s, take.t, take.values) for take, s in matched) / len(takes)
    # The mean of two arm postures, or of an open and a closed gripper, is neither: one take gives those.
    typical, own = matched[len(takes) // 2]
    others = {name: (t, channel) for name, channel in typical.carried(own).items()}
    return PreparedDemo(t, np.asarray(values), typical.space, others)


def _warp(template: Array, points: Array) -> Array:
    """For each point of the template, how far through `points` its match lies, from 0 to 1."""
    count = len(template)
    even = np.linspace(0, 1, count)
    match = even
    for _ in range(2):  # a take that is shifted as a whole is not early or late
        shift = np.mean(tables.resample(match, even, points) - template, axis=0)
        found = np.empty(count)
        stiffness = 0.25 * np.mean(np.sum(np.diff(template, axis=0) ** 2, axis=1))
        _match(template, points - shift, stiffness, np.empty((count, count)), found)
        found = (found - found[0]) / (found[-1] - found[0])
        padded = np.pad(found, 20, "reflect", reflect_type="odd")
        match = 0.999 * gaussian_filter1d(padded, 4.0)[20:-20] + 0.001 * even
    return match


@kernel
def _match(a: Array, b: Array, stiffness: float, cost: Array, found: Array) -> None:
    """Dynamic time warping. `stiffness` is charged for each step that only one of the two takes."""
    for i in range(len(a)):
        for j in range(len(b)):
            best = 0.0 if i + j == 0 else np.inf
            if i > 0:
                best = min(best, cost[i - 1, j] + stiffness)
            if j > 0:
                best = min(best, cost[i, j - 1] + stiffness)
            if i > 0 and j > 0:
                best = min(best, cost[i - 1, j - 1])
            for k in range(a.shape[1]):
                best += (a[i, k] - b[j, k]) * (a[i, k] - b[j, k])
            cost[i, j] = best
    j = len(b) - 1
    for i in range(len(a) - 1, -1, -1):
        last = j
        while j > 0 and (
            i == 0 or cost[i, j - 1] + stiffness < min(cost[i - 1, j - 1], cost[i - 1, j] + stiffness)
        ):
            j -= 1
        found[i] = last if i == len(a) - 1 else 0.0 if i == 0 else (j + last) / 2
        if i > 0 and j > 0 and cost[i - 1, j - 1] <= cost[i - 1, j] + stiffness:
            j -= 1
