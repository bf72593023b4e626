"""From a file's numbers to a trajectory in SI units.

A unit comes from a column's name, or else from an option, or else from the rest of the file. Failing
all three, numbers are SI if an arm's motion could be, and otherwise the user is asked.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from hilctl.errors import InputError
from hilctl.trajectory import Array, Trajectory

from .axes import axes_question, upright
from .limits import check_samples
from .lost import without_fillers
from .options import WIDEST_GRIP, ReadOptions, question


def _spellings(sizes: dict[str, float]) -> dict[str, float]:
    return {
        word + plural: size
        for words, size in sizes.items()
        for word in words.split()
        for plural in ("", "s" * (len(word) > 2))
    }


LENGTHS = _spellings(
    {
        "m meter metre": 1,
        "cm centimeter centimetre": 1e-2,
        "mm millimeter millimetre": 1e-3,
        "dm": 0.1,
        "um µm μm": 1e-6,
        "in inch inches": 0.0254,
        "ft feet": 0.3048,
    }
)
ANGLES = _spellings({"rad radian": 1, "deg degree °": math.pi / 180})
TIMES = _spellings(
    {
        "min minute": 60,
        "s sec second": 1,
        "ms msec milli millisecond": 1e-3,
        "us µs μs usec micro microsecond": 1e-6,
        "ns nsec nano nanosec nanosecond": 1e-9,
    }
)
UNITS = LENGTHS | ANGLES | TIMES
SI = {"t": "s", "position": "m", "joints": "rad", "gripper": "m"}

_OPTIONS = {"t": "time_unit", "position": "length_unit", "joints": "angle_unit", "angles": "angle_unit"}
_CHOICES = {
    "time_unit": {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds", "s": "seconds"},
    "length_unit": {"mm": "millimetres", "cm": "centimetres", "in": "inches", "m": "metres"},
    "angle_unit": {"deg": "degrees", "rad": "radians"},
}
_FARTHEST = 10.0  # m
_WIDEST = 2.0  # m along one axis: more than most arms span, and less than any motion in centimetres
_LARGEST_INCREMENT, _FASTEST = 0.05, 1.0  # m in one sample, and m/s
_LARGEST_ANGLE = 2 * math.pi + 0.2
_LONGEST_STEP = 0.2  # s


@dataclass
class Samples:
    """Channels as a file holds them: those of a `Trajectory`, `t`, and three `angles`."""

    values: dict[str, Array]
    units: dict[str, str] = field(default_factory=dict)
    """For the channels whose unit the file states."""
    is_metric: bool = False
    """The format's convention is metres, so no size is cause to ask."""
    labels: dict[str, str] = field(default_factory=dict)
    """The trajectory's `relative_to` and `arm`, where the file names them."""
    extra: dict[str, Array] = field(default_factory=dict)
    """Further channels, which are taken as they are."""
    stated: dict[str, str] = field(default_factory=dict)
    """What the file says apart from its columns, by the name of the option that overrides it."""
    convention: str = "rotvec"
    """Of `angles`: that, or the axes of Euler angles."""
    sources: dict[str, str] = field(default_factory=dict)
    """Where each channel comes from, in words. `to_trajectory` adds the unit that it took."""
    notes: list[str] = field(default_factory=list)
    """What else the user should know, such as what was left out."""
    choices: dict[str, dict[str, dict[str, str]]] = field(default_factory=dict)
    """Options that may settle a doubt about `t`, the `gripper` or its `width`, by their meaning."""
    episodes: Array | None = None
    """Each sample's episode, where a column counts them."""

    def at(self, rows: NDArray[np.intp]) -> "Samples":
        """A copy with these samples only."""
        return replace(
            self,
            values={name: values[rows] for name, values in self.values.items()},
            extra={name: values[rows] for name, values in self.extra.items()},
            episodes=None if self.episodes is None else self.episodes[rows],
            sources=dict(self.sources),
            notes=list(self.notes),
        )

    def add(self, channel: str, values: Array, source: str) -> None:
        self.values[channel], self.sources[channel] = values, source

    def describe(self, channel: str, remark: str) -> None:
        self.sources[channel] = ", ".join(filter(None, [self.sources.get(channel), remark]))


def to_trajectory(samples: Samples, options: ReadOptions) -> Trajectory:
    count = len(next(iter(samples.values.values())))
    if not count:
        raise InputError("it holds no samples")
    check_samples(count)
    values = _recorded(samples.values)
    t = _stamps(samples, values, count, options)
    values = without_fillers(t, values, samples.notes)
    channels: dict[str, Array] = {name: values[name] for name in ("quat_xyzw", "wrench") if name in values}
    length = LENGTHS[options.length_unit or "m"]
    if "position" in values:
        length = _size(samples, "position", values["position"], options)
        channels["position"] = values["position"] * length
        _ask_about_increments(samples, t, channels["position"], length, options)
    if "joints" in values:
        channels["joints"] = values["joints"] * _size(samples, "joints", values["joints"], options)
    if "angles" in values:
        from .quaternions import quaternions

        radians = values["angles"] * _size(samples, "angles", values["angles"], options)
        channels["quat_xyzw"] = quaternions(radians, samples.convention)
    if "gripper" in values:
        channels["gripper"] = _widths(samples, values["gripper"], length, options)
    else:
        options.refuse("a file without a gripper", "gripper_widths")
    demo = Trajectory.of(t, samples.extra | channels, samples.labels)
    if options.up is None and "up" in samples.stated and "position" in values:
        raise axes_question(samples.stated["up"])
    return upright(demo, options.up)


def doubt(name: str, values: Array) -> str | None:
    """Why this channel's numbers may not be SI, if there is a reason."""
    if name not in (*SI, "rotvec", "euler") or np.isnan(values).all():
        return None
    largest = max(np.nanmax(values), -np.nanmin(values))
    if name == "t":
        step = _step(values)
        # A few waypoints may be seconds apart, and so may dates with fractions of a second.
        is_whole, is_date = not (values % 1).any(), _is_date(values[0])
        # Whole numbers that start late, or go on evenly, may as well count frames or milliseconds.
        is_even = len(values) > 10 and np.ptp(np.diff(values)) == 0
        is_count = is_whole and not is_date and (values[0] > max(step, 10) or is_even)
        is_sparse = step < 10 and ((len(values) <= 50 and not is_count) or (is_date and not is_whole))
        if step > _LONGEST_STEP and not is_sparse:
            return f"its stamps are {step:g} apart, which is long for seconds"
    elif name == "position":
        if largest > _FARTHEST:
            return f"its positions reach {largest:.4g}, which is far for metres"
        if (span := np.nanmax(np.fmax.reduce(values) - np.fmin.reduce(values))) > _WIDEST:
            return f"its positions span {span:.3g}, which is wide for metres"
    elif name == "gripper":
        if largest > WIDEST_GRIP:
            return f"its gripper column reaches {largest:g}, and a width is at most {WIDEST_GRIP} m"
    elif name == "euler":
        return "it does not say whether its Euler angles are in degrees or radians"
    elif largest > _LARGEST_ANGLE:
        what = "joints" if name == "joints" else "rotation vectors"
        return f"its {what} reach {largest:.4g}, which is over a turn in radians"
    return None


def may_be_increments(t: Array, position: Array) -> bool:
    """Whether these metres are as small as a hand's steps, and would add up to a larger motion."""
    largest = max(np.nanmax(position), -np.nanmin(position))
    if len(t) < 10 or not largest < min(_LARGEST_INCREMENT, _FASTEST * _step(t)):
        return False
    return bool(np.ptp(np.nancumsum(position, axis=0), axis=0).max() > max(4 * largest, 0.01))


def _ask_about_increments(
    samples: Samples, t: Array, position: Array, length: float, options: ReadOptions
) -> None:
    """Numbers that have a unit, or that the user has chosen as the position, get only a note."""
    if samples.is_metric or not may_be_increments(t, position):
        return
    reason = (
        f"its positions stay within {1000 * np.nanmax(abs(position)):.2g} mm of the origin, so they may be "
        "increments; if so, save the positions that they add up to"
    )
    unit = next((unit for unit in _CHOICES["length_unit"] if LENGTHS[unit] == length), None)
    if unit and not (options.length_unit or options.columns or options.body or "position" in samples.units):
        raise question(reason, {f"positions in {_CHOICES['length_unit'][unit]}": {"length_unit": unit}})
    samples.notes.append(reason)


def _recorded(channels: dict[str, Array]) -> dict[str, Array]:
    """The channels that hold anything."""
    for name, numbers in channels.items():
        if np.isinf(numbers).any():
            raise InputError(f"{name} is infinite at sample {np.argwhere(np.isinf(numbers))[0, 0] + 1}")
    values = {name: numbers for name, numbers in channels.items() if not np.isnan(numbers).all()}
    for name, numbers in values.items():
        if (
            numbers.ndim == 2
            and np.isnan(numbers[0]).any()
            and (blank := np.isnan(numbers).all(axis=0)).any()
        ):
            raise InputError(f"column {blank.argmax() + 1} of its {name} is blank in every sample")
    if "quat_xyzw" in values and not values["quat_xyzw"].any():
        del values["quat_xyzw"]  # how ROS writes an orientation that was never set
    if "position" not in values:
        if "joints" not in values:
            raise InputError("every sample is blank: nothing was tracked")
        values = {name: values[name] for name in values.keys() - {"quat_xyzw", "angles"}}
    return values


def _stamps(samples: Samples, values: dict[str, Array], count: int, options: ReadOptions) -> Array:
    if options.rate is not None:
        samples.sources["t"] = f"{options.rate:g} samples per second, as told"
        return np.arange(count) / options.rate
    if "t" in values and (count == 1 or np.ptp(values["t"]) != 0):
        size = _size(samples, "t", values["t"], options)
        return values["t"] * size if size > 1 else values["t"] / round(1 / size)
    lack = f"every stamp is {values['t'][0]:g}" if "t" in values else "it has no time stamps"
    rate = {"100 samples per second, or whatever its rate is": {"rate": 100}}
    raise question(lack, {**samples.choices.get("t", {}), **rate})


def _size(samples: Samples, name: str, values: Array, options: ReadOptions) -> float:
    """The size of a channel's unit in SI."""
    option = _OPTIONS[name]
    sizes = {"time_unit": TIMES, "length_unit": LENGTHS, "angle_unit": ANGLES}[option]
    named, given = samples.units.get(name), getattr(options, option)
    if named in sizes and given and sizes[given] != sizes[named]:
        flag = f"--{option.replace('_', '-')}"
        raise InputError(f"it states {name} in {named}, but {flag} says {given}; leave that out")
    unit = given or named or ("m" if name == "position" and samples.is_metric else samples.stated.get(option))
    kind = name if name != "angles" else "rotvec" if samples.convention == "rotvec" else "euler"
    if unit is None:
        reason = doubt(kind, values)
    elif unit not in sizes:
        reason = f"the unit of {name} is {unit!r}, which is not one that hilctl knows"
    elif not (given or named) and sizes[unit] < 1 and _is_tiny(name, values * sizes[unit]):
        reason = f"it mentions the unit {unit}, but the numbers of {name} are very small for that"
    else:
        samples.describe(name, f"in {unit} ({'as told' if given else 'from the file'})")
        return sizes[unit]
    guesses = [] if reason else [SI.get(name, "rad")]
    if reason and name == "t" and not unit:
        is_dense = [u for u in ("ms", "us", "ns") if _step(values) * TIMES[u] <= _LONGEST_STEP]
        guesses = [u for u in is_dense if _is_date(values[0] * TIMES[u])]
    if guesses:
        samples.describe(name, f"in {guesses[0]} (assumed)")
        return sizes[guesses[0]]
    choices: dict[str, dict[str, object]] = {word: {option: u} for u, word in _CHOICES[option].items()}
    if name == "t":
        choices["a count of frames, at 100 per second or whatever their rate is"] = {"rate": 100}
    raise question(str(reason), choices)


def _is_tiny(name: str, values: Array) -> bool:
    """Whether it has over 5,000 samples a second, or stays within 5 mm of the origin."""
    if name == "t":
        return 0 < _step(values) < 2e-4
    return name == "position" and float(np.nanmax(abs(values))) < 5e-3


def _is_date(seconds: float) -> bool:
    """Whether it is a Unix time from the year 2000 to 2100."""
    return 9.5e8 < seconds < 4.1e9


def _step(t: Array) -> float:
    steps = np.diff(t[:10_000])
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def _widths(samples: Samples, values: Array, length: float, options: ReadOptions) -> Array:
    """A width without a unit is in metres, or else in the positions' unit, if either is plausible."""
    named, low, high = samples.units.get("gripper"), float(np.nanmin(values)), float(np.nanmax(values))
    if options.gripper_widths is not None:
        a, at_a, b, at_b = options.widths()
        samples.describe(
            "gripper", f"with {a:g} as {1e3 * at_a:g} mm and {b:g} as {1e3 * at_b:g} mm (as told)"
        )
        share = (values - a) / (b - a)
        if (abs(share - 0.5) > 0.6).any():
            raise InputError(f"its gripper column goes from {low:g} to {high:g}, beyond --gripper-widths")
        return np.asarray(at_a + (at_b - at_a) * share.clip(0, 1))
    if named in LENGTHS:
        samples.describe("gripper", f"in {named}")
        return values * LENGTHS[named]
    reason = f"its gripper column is in {named!r}" if named else doubt("gripper", values)
    if reason is None:
        samples.describe("gripper", "in m (assumed)")
        return values
    may_be_length = not named and high > 2  # flags, shares and radians stay below that
    if may_be_length and doubt("gripper", values * length) is None:
        samples.describe("gripper", "in the positions' unit (assumed)")
        return values * length
    low, high = (low, high) if low < high else (min(low, 0), high if high > 0 else 1)
    scales = {
        f"closed at {shut:g} and open at {wide:g}, to 0.08 m or whatever your gripper opens to": {
            "gripper_widths": f"{high:g}={0.08 * (wide == high):g},{low:g}={0.08 * (wide == low):g}"
        }
        for shut, wide in ((high, low), (low, high))
    }
    as_length = samples.choices.get("width", {}) if may_be_length else {}
    raise question(reason, as_length | scales | samples.choices.get("gripper", {}))
