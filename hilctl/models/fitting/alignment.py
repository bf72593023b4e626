"""The mean of several demonstrations whose timing differs."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy.ndimage import gaussian_filter1d

from hilctl.errors import InputError
from hilctl.models import tables
from hilctl.models.fitting.preparation import PreparedDemo, prepare
from hilctl.models.grips import CLEAR, grasps_and_releases
from hilctl.models.metric import LEVER
from hilctl.runtime.compiled import kernel
from hilctl.trajectory import Array, Trajectory

Demos: TypeAlias = Trajectory | Sequence[Trajectory]

_POINTS = 600  # that each is warped at, which bounds the cost however long they are
_SPREAD, _END_SPREAD = 0.05, 0.03  # m from their mean that takes of any size may be: on the way, at the end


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


def align(takes: list[PreparedDemo]) -> tuple[PreparedDemo, list[Array], int]:
    """The mean of the takes at matching points, each reached at the mean of their times.

    It also gives each take's own stamps at those points, and which take lends the mean its other channels.
    """
    progress, gripping = np.linspace(0, 1, _POINTS), all("gripper" in take.others for take in takes)

    def shape(take: PreparedDemo, stamps: Array) -> Array:
        points = tables.resample(stamps, take.t, take.values) * take.scale
        # While the tool waits at a grip, only the fingers tell how far a take has got.
        return np.column_stack([points, np.interp(stamps, *take.others["gripper"])]) if gripping else points

    typical = int(np.argsort([take.duration for take in takes], kind="stable")[len(takes) // 2])
    even = [shape(take, progress * take.duration) for take in takes]
    template = even[typical]
    for _ in range(2):  # the second round matches against the mean, so that no one take leads
        warps = [_warp(template, points) * take.duration for take, points in zip(takes, even, strict=True)]
        clock = np.mean(warps, axis=0)
        stamps = [np.interp(progress * clock[-1], clock, warp) for warp in warps]
        template = np.mean([shape(take, s) for take, s in zip(takes, stamps, strict=True)], axis=0)

    t = np.linspace(0, clock[-1], max(len(take.t) for take in takes))
    stamps = [np.interp(t, clock, warp) for warp in warps]
    values = sum(tables.resample(s, take.t, take.values) for take, s in zip(takes, stamps, strict=True))
    # The mean of two arm postures, or of an open and a closed gripper, is neither: one take gives those.
    others = {name: (t, channel) for name, channel in takes[typical].carried(stamps[typical]).items()}
    return PreparedDemo(t, np.asarray(values) / len(takes), takes[0].space, others), stamps, typical


def check_agreement(
    mean: PreparedDemo, misses: Array, max_spread: float | None, leeway: Array | float = 0.0
) -> None:
    """Refuse takes whose mean is like none of them. `misses` is (takes, rows, coordinates), from the mean.

    Where they begin does not matter, nor where they go after their last release. On the way, `leeway`
    (m, for each take and row) is not counted.
    """
    t, misses, points = mean.t, misses * mean.scale, mean.values * mean.scale
    plain = slice(None if mean.space == "joint" else 3)
    apart, shifted = np.linalg.norm(misses, axis=2) - leeway, np.linalg.norm(misses[..., plain], axis=2)
    extent, phases = float(np.linalg.norm(np.ptp(points, axis=0))), tables.grid(mean.duration)
    grips = grasps_and_releases(phases, tables.resample(phases, t, points[:, plain]), mean.carried(phases))[0]
    rows = [min(int(np.searchsorted(t, grip.end)), len(t) - 1) for grip in grips]
    places = [
        (f"at the {'grasp' if grip.grasp else 'release'}", row, shifted, CLEAR)
        for grip, row in zip(grips, rows, strict=True)
    ]
    if not grips or grips[-1].grasp:
        places.append(("at the end", len(t) - 1, shifted, max(_END_SPREAD, extent / 8)))
    widest, worst = max(_SPREAD, extent / 3), apart.max(axis=0)
    first, last = min(int((worst < (max_spread or widest)).argmax()), places[0][1]), places[-1][1]
    places.append(("on the way", first + int(worst[first : last + 1].argmax()), apart, widest))
    for where, row, distances, allowed in places:
        if distances[:, row].max() > (allowed := max_spread or allowed):
            take = int(distances[:, row].argmax())
            angle = np.degrees(4 * np.arcsin(min(np.linalg.norm(misses[take, row, 3:]) / (4 * LEVER), 1)))
            turn = f" and {angle:.0f}°" if mean.space == "pose" and angle >= 1 else ""
            raise InputError(
                f"the demonstrations disagree {where}, {t[row]:.1f} s in: number {take + 1} is "
                f"{1000 * shifted[take, row]:.0f} mm{turn} from their mean, and {1000 * allowed:.0f} mm is "
                "allowed. If an object stood elsewhere, name it (`relative_to` in a cell, or `frames`). "
                "Otherwise leave that one out, or raise `max_spread`"
            )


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
