"""Finding the period of a recording, and its mean cycle."""

import math

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from hilctl.errors import InputError
from hilctl.models import tables
from hilctl.models.fitting.alignment import align
from hilctl.models.fitting.preparation import PreparedDemo, active_span, prepare
from hilctl.models.fitting.splines import smoothed
from hilctl.trajectory import Array, Trajectory

_LEAST_SWING = 0.0003  # m RMS
_MISMATCH = 0.27  # of the usual difference between two moments, at which they no longer count as a repeat
_MOST_CYCLES = 24  # that are averaged
_WIDEST_GAP = 0.15  # of a closed path's extent
_CUTS = 10  # steps in which a way in and a way out are cut off
_POINTS = 64  # at which cycles are compared


def mean_cycle(takes: list[PreparedDemo], period: float | None) -> PreparedDemo:
    """One cycle, closed: the mean of all that the takes hold, less those unlike the rest."""
    cycles: list[PreparedDemo] = []
    for take in takes:
        first, last = active_span(take)
        first, last, usual = (first, last, period) if period else repeating_part(take, first, last)
        if usual > take.duration * 1.02:
            raise InputError(f"the period is {usual:g} s, but the demonstration lasts {take.duration:.3g} s")
        if usual > last - first:
            first, last = 0.0, take.duration
        if cycles:  # begin where the first take's cycles do
            starts = np.linspace(first, max(first, min(first + usual, last - usual)), 4 * _POINTS)
            first = _best_match(take, starts, usual * _spread(0, 1), _shape(cycles[0]))
        bounds = _boundaries(take, first, last, usual, fixed=period is not None)
        spans = np.unique(np.linspace(0, len(bounds) - 2, _MOST_CYCLES).round().astype(int))
        cycles += [_part(take, bounds[i], bounds[i + 1]) for i in spans]

    shapes = np.array([_shape(cycle) for cycle in cycles])
    oddness = np.linalg.norm(shapes - np.median(shapes, axis=0), axis=(1, 2))
    cycles = [cycle for cycle, odd in zip(cycles, oddness, strict=True) if odd <= 2 * np.median(oddness)]
    return closed(cycles[0] if len(cycles) == 1 else align(cycles)[0])


def loop_table(samples: PreparedDemo, phases: Array, smoothing: float | None) -> Array:
    """The middle one of three laps smoothed together, so that the seam is as smooth as the rest."""
    period, sign = samples.duration, closing_sign(samples)
    gap = np.linalg.norm((samples.values[0] * sign - samples.values[-1]) * samples.scale)
    allowed = _WIDEST_GAP * np.linalg.norm(np.ptp(samples.values, axis=0) * samples.scale)
    if gap > allowed:
        raise InputError(
            f"the path ends {1000 * gap:.0f} mm from its start, and one that repeats must close within "
            f"{1000 * allowed:.0f} mm; cut the demonstration to one loop, or learn it as rhythmic"
        )
    t, lap = samples.t, closed(samples).values
    stamps = np.concatenate([t[:-1], t[:-1] + period, t + 2 * period])
    laps = PreparedDemo(stamps, np.vstack([lap[:-1] * sign, lap[:-1], lap * sign]), samples.space, {})
    table = tables.tabulate(smoothed(laps, smoothing), phases + period, samples.space == "joint")
    table[-1] = table[0] * np.tile(sign, 2)
    return table


def closed(loop: PreparedDemo) -> PreparedDemo:
    """`loop`, with the gap between its end and its start spread over all of it."""
    gap = loop.values[0] * closing_sign(loop) - loop.values[-1]
    return PreparedDemo(loop.t, loop.values + np.outer(loop.t / loop.duration, gap), loop.space, loop.others)


def closing_sign(loop: PreparedDemo) -> Array:
    """−1 for the quaternion of a loop that makes a whole turn, and so ends with the opposite sign."""
    sign = np.ones(loop.values.shape[1])
    if loop.space == "pose" and loop.values[0, 3:] @ loop.values[-1, 3:] < 0:
        sign[3:] = -1
    return sign


def trim_to_cycles(demo: Trajectory, space: str | None = None) -> Trajectory:
    """`demo` without its way in and its way out. It stays whole if too few cycles would be left."""
    take = prepare(demo, space)
    first, last, period = repeating_part(take, *active_span(take))
    return demo.between(first, last) if last - first > 2.5 * period else demo


def repeating_part(take: PreparedDemo, first: float, last: float) -> tuple[float, float, float]:
    """The stamps between which it repeats, without a way in and a way out, and its period, in s."""
    marks = np.linspace(first, last, _CUTS + 1)
    for cut in range(_CUTS - 2):
        for start, end in zip(marks[: cut + 1], marks[_CUTS - cut :], strict=True):
            # A part has more chances to repeat by accident, so it must do so more often.
            if (period := _period(take, start, end)) and not (cut and end - start < 2.5 * period):
                return *_steady(take, start, end, period), period
    raise InputError(
        f"there is no period to find: nothing repeats in the demonstration's {last - first:.3g} s of motion. "
        "Show at least two cycles, or give the period, or learn it as a PMDS or a DMP"
    )


def _period(take: PreparedDemo, first: float, last: float) -> float | None:
    """The shortest delay, in s, after which the motion between these stamps repeats."""
    t = np.linspace(first, last, max(1000, int((last - first) / 0.01)))
    points = tables.resample(t, take.t, take.values) * take.scale
    points -= np.polynomial.polynomial.polyval(t, np.polynomial.polynomial.polyfit(t, points, 1)).T
    if np.mean(np.sum(points**2, axis=1)) <= _LEAST_SWING**2:
        return None
    # Velocity shows the rhythm of a motion whose centre wanders; position, that of a slow, noisy one.
    blur = min(0.05, (last - first) / 100) / (t[1] - t[0])
    mismatch, lag = min(_repeat(points), _repeat(gaussian_filter1d(points, blur, axis=0, order=1)))
    return float(lag * (t[1] - t[0])) if mismatch < _MISMATCH else None


def _steady(take: PreparedDemo, first: float, last: float, period: float) -> tuple[float, float]:
    """The stamps without the ends that come round again much less exactly than the rest."""
    t = np.linspace(first, last - period, 1000)
    now, later = (tables.resample(t + delay, take.t, take.values) * take.scale for delay in (0, period))
    apart = np.linalg.norm(later - now, axis=1)
    apart = maximum_filter1d(apart, math.ceil(period / 3 / (t[1] - t[0])))  # a pause matches for a moment
    steady = t[apart <= 1.5 * np.median(apart) + _LEAST_SWING]
    return (float(steady[0]), float(steady[-1] + period)) if np.ptp(steady) > period else (first, last)


def _repeat(points: Array) -> tuple[float, float]:
    """The normalised difference of YIN (de Cheveigné and Kawahara) at its first deep dip, and that lag."""
    count, lags = len(points), np.arange(1, int(0.56 * len(points)))
    size = next_fast_len(2 * count, real=True)
    correlation = irfft(np.sum(abs(rfft(points, size, axis=0)) ** 2, axis=1), size)[lags]
    energy = np.cumsum(np.sum(points**2, axis=1))
    apart = (energy[count - 1 - lags] + energy[-1] - energy[lags - 1] - 2 * correlation) / (count - lags)
    mismatch = apart * lags / np.maximum(np.cumsum(apart), 1e-30)
    deep = np.flatnonzero(mismatch < mismatch.min() + 0.1)
    dip = deep[deep <= 1.4 * deep[0] + 1]
    i = dip[apart[dip].argmin()]
    if not 0 < i < len(lags) - 1:
        return math.inf, 0.0
    before, at, after = apart[i - 1 : i + 2]
    between = np.clip((before - after) / (2 * (before - 2 * at + after) + 1e-30), -1, 1)
    return float(mismatch[i]), float(lags[i] + between)


def _boundaries(take: PreparedDemo, first: float, last: float, usual: float, fixed: bool) -> list[float]:
    """Where each cycle starts. A person's tempo wanders, so each is matched against the one before."""
    bounds = [first]
    while bounds[-1] + usual * (0.98 if fixed else 0.9) <= last:
        start = bounds[-1]
        around = _spread(max(-usual / 2, first - start), min(usual / 2, max(last - start - 1.25 * usual, 0)))
        guesses = np.minimum(start + usual * np.linspace(0.75, 1.25, 251), take.duration)
        if fixed or np.ptp(around) < usual / 10:
            bounds.append(min(start + usual, take.duration))
        else:
            bounds.append(_best_match(take, guesses, around, _window(take, start + around)))
    if not fixed and len(bounds) > 2 and bounds[-1] >= take.duration:
        bounds.pop()  # the recording ended before that cycle did
    return bounds if len(bounds) > 1 else [first, min(first + usual, take.duration)]


def _spread(start: float, end: float) -> Array:
    return np.linspace(start, end, _POINTS)


def _window(take: PreparedDemo, stamps: Array) -> Array:
    """The motion at `stamps`, less its mean along their last axis."""
    near = slice(
        max(int(np.searchsorted(take.t, stamps.min())) - 1, 0), np.searchsorted(take.t, stamps.max()) + 1
    )
    points = (
        tables.resample(stamps.ravel(), take.t[near], take.values[near]).reshape(*stamps.shape, -1)
        * take.scale
    )
    return np.asarray(points - points.mean(axis=-2, keepdims=True))


def _shape(cycle: PreparedDemo) -> Array:
    return _window(cycle, _spread(0, cycle.duration))


def _best_match(take: PreparedDemo, guesses: Array, around: Array, wanted: Array) -> float:
    """The guess at which the motion `around` it is most like `wanted`."""
    # A change of tempo would bias a window that lies to one side, so that is tried at several.
    tempos = np.geomspace(0.8, 1.25, 9) if abs(around.mean()) > np.ptp(around) / 20 else [1.0]
    windows = (_window(take, guesses[:, None] + tempo * around) for tempo in tempos)
    misses = np.min([np.sum((window - wanted) ** 2, axis=(1, 2)) for window in windows], axis=0)
    return float(guesses[misses.argmin()])


def _part(take: PreparedDemo, start: float, end: float) -> PreparedDemo:
    low, high = np.searchsorted(take.t, [start, end])
    near = slice(max(low - 4, 0), high + 4)
    t = np.linspace(0, end - start, max(min(high - low, math.ceil((end - start) / 0.002)), 200))
    values = make_interp_spline(take.t[near], take.values[near])(start + t)
    return PreparedDemo(t, values, take.space, {name: (t, v) for name, v in take.carried(start + t).items()})
