"""Takes a camera's noise and its stray frames out of a body's pose. See `docs/objects.md`.

The pose is the least-squares fit to the frames since the body last changed its motion: their mean, or a line
if it moves. A slope, or a break between two fits, is believed if it lowers the sum of squares by `EVIDENT`,
with each axis in units of its noise. So a body at rest is averaged long, and a sharp camera barely lags.
"""

import math

import numpy as np

from hilctl.geometry.lie import (
    compose,
    exp,
    normalised,
    quaternion_at,
    scale,
    store,
    subtract,
    turn_between,
    vector_at,
)
from hilctl.geometry.linalg import copy
from hilctl.models.metric import LEVER
from hilctl.runtime.compiled import Boxed, Record, boxed, kernel, layout
from hilctl.trajectory import Array

FRAMES = 64  # in a fit, and in the estimate of the noise
EVIDENT = 35.0  # χ² with six degrees of freedom, which noise exceeds in 4 frames of a million
LEAST_NOISE, USUAL_NOISE, MOST_NOISE = 0.0002, 0.001, 0.005  # m on an axis, with a turn as its arc at `LEVER`
STAMP = 7  # the column after a pose

POSE_FILTER = layout(
    frames=(FRAMES, 8),  # a pose and its stamp, the newest first
    count=int,
    pose=7,  # the fit at the newest frame,
    slope=6,  # and its m/s
    doubted=bool,  # a frame that does not fit waits for the next,
    suspect=8,  # and is this one
    recent=(2, 8),  # the last two frames, fitted or not
    seen=int,
    variance=6,  # of the noise, m²
    sums=(FRAMES + 1, 14),  # over the newest n frames: y, t y, t and t²
    work=(2, 6),
)


def new_filter() -> Boxed:
    return boxed(POSE_FILTER, variance=USUAL_NOISE**2)


@kernel
def filter_pose(box: Boxed, frame: Array, afresh: bool) -> bool:
    """Take in a pose and its stamp, and update `pose`. False if it is held back until another bears it out.

    With `afresh`, the frames before it are forgotten.
    """
    it = box[0]
    if afresh:
        it.count = 0
        copy(frame, it.recent[0], len(frame))
        copy(frame, it.recent[1], len(frame))
    else:
        miss, earlier = it.work[0], it.work[1]
        _misfit(it, frame, miss)
        _misfit(it, it.suspect, earlier)
        size = apart = 0.0
        for k in range(6):
            size, apart = size + miss[k] ** 2, apart + (miss[k] - earlier[k]) ** 2
        fits = size < EVIDENT * (1 + 1 / it.count)
        _learn_noise(it, frame)
        if it.doubted and apart < size / 2:
            _keep(it, it.suspect)
        elif not fits:
            copy(frame, it.suspect, len(it.suspect))
            it.doubted = True
            return False
    it.doubted = False
    _keep(it, frame)
    _fit(it)
    return True


@kernel
def _difference(start: Array, end: Array, out: Array) -> None:
    store(out, 0, subtract(vector_at(end, 0), vector_at(start, 0)))
    store(out, 3, scale(turn_between(quaternion_at(start, 3), quaternion_at(end, 3)), LEVER))


@kernel
def _misfit(it: Record, frame: Array, out: Array) -> None:
    """By how many times the noise a frame is off the fit."""
    _difference(it.pose, frame, out)
    for k in range(6):
        out[k] = (out[k] - it.slope[k] * (frame[STAMP] - it.frames[0, STAMP])) / math.sqrt(it.variance[k])


@kernel
def _learn_noise(it: Record, frame: Array) -> None:
    """From how far the last frame lies off the line between its neighbours. A jump counts as three σ."""
    last, before, onward, back = it.recent[0], it.recent[1], it.work[0], it.work[1]
    if before[STAMP] < last[STAMP]:
        _difference(last, frame, onward)
        _difference(last, before, back)
        share = (last[STAMP] - before[STAMP]) / (frame[STAMP] - before[STAMP])
        it.seen = min(it.seen + 1, FRAMES)
        for k in range(6):
            square = (share * onward[k] + (1 - share) * back[k]) ** 2 / (1 + share**2 + (1 - share) ** 2)
            change = (min(square, 9 * it.variance[k]) - it.variance[k]) / (it.seen + 2)
            it.variance[k] = min(max(it.variance[k] + change, LEAST_NOISE**2), MOST_NOISE**2)
    copy(last, before, len(before))
    copy(frame, last, len(last))


@kernel
def _keep(it: Record, frame: Array) -> None:
    it.count = min(it.count + 1, FRAMES)
    for n in range(it.count - 1, 0, -1):
        copy(it.frames[n - 1], it.frames[n], len(frame))
    copy(frame, it.frames[0], len(frame))


@kernel
def _fit(it: Record) -> None:
    """Forget the frames before a break, and fit the rest."""
    newest, sums, y = it.frames[0], it.sums, it.work[0]
    for n in range(it.count):
        _difference(newest, it.frames[n], y)
        t = it.frames[n, STAMP] - newest[STAMP]
        for k in range(6):
            sums[n + 1, k], sums[n + 1, 6 + k] = sums[n, k] + y[k], sums[n, 6 + k] + t * y[k]
        sums[n + 1, 12], sums[n + 1, 13] = sums[n, 12] + t, sums[n, 13] + t * t
    count, best = it.count, _explained(it, 0, it.count) + EVIDENT
    for n in range(2, count):
        explained = _explained(it, 0, n) + _explained(it, n, count)
        if explained > best:
            it.count, best = n, explained
    _explained(it, 0, it.count)
    for k in range(6):
        y[k] = (sums[it.count, k] - it.slope[k] * sums[it.count, 12]) / it.count
        it.pose[k] = newest[k] + y[k]
    store(it.pose, 3, normalised(compose(exp(scale(vector_at(y, 3), 1 / LEVER)), quaternion_at(newest, 3))))


@kernel
def _explained(it: Record, first: int, end: int) -> float:
    """The sum of squares that a fit to these frames explains, less the price of a slope. Sets `slope`."""
    low, high, count = it.sums[first], it.sums[end], end - first
    t = (high[12] - low[12]) / count
    spread = high[13] - low[13] - count * t * t + 1e-9
    by_mean = by_slope = 0.0
    for k in range(6):
        total = high[k] - low[k]
        it.slope[k] = (high[6 + k] - low[6 + k] - t * total) / spread
        by_mean += total**2 / count / it.variance[k]
        by_slope += it.slope[k] ** 2 * spread / it.variance[k]
    if by_slope < EVIDENT:
        store(it.slope, 0, (0.0,) * 6)
    return float(by_mean + max(by_slope - EVIDENT, 0.0))


def warm_up() -> None:
    """Compile it now, so that it does not compile between two ticks."""
    filter_pose(new_filter(), np.array([0.0, 0, 0, 0, 0, 0, 1, 0]), True)
