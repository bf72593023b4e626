"""From a file's numbers to a trajectory in SI units.

A unit comes from the file, or else from an option. Failing both, numbers are SI if an arm's motion
could be, and otherwise the user is asked.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from hilctl.errors import InputError
from hilctl.trajectory import Array, Trajectory

from .limits import check_samples
from .options import ReadOptions
from .placing import turned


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
        "in inch inches": 0.0254,
    }
)
ANGLES = _spellings({"rad radian": 1, "deg degree °": math.pi / 180})
TIMES = _spellings(
    {
        "s sec second": 1,
        "ms msec milli millisecond": 1e-3,
        "us µs μs usec micro microsecond": 1e-6,
        "ns nsec nano nanosec nanosecond": 1e-9,
    }
)
SI = {"t": "s", "position": "m", "joints": "rad", "gripper": "m"}

_FARTHEST, _WIDEST_GRIP = 10.0, 0.3  # m
_LARGEST_ANGLE = 2 * math.pi + 0.2
_LONGEST_STEP = 0.2  # s


@dataclass
class Samples:
    """Channels as a file holds them: those of a `Trajectory`, `t`, and `rotvec` or `rpy`."""

    values: dict[str, Array]
    units: dict[str, str] = field(default_factory=dict)
    """For the channels whose unit the file states."""
    is_metric: bool = False
    """The format's convention is metres, so no size is cause to ask."""
    labels: dict[str, str] = field(default_factory=dict)
    """The trajectory's `relative_to` and `arm`, where the file names them."""


def to_trajectory(samples: Samples, options: ReadOptions) -> Trajectory:
    count = len(next(iter(samples.values.values())))
    if not count:
        raise InputError("it holds no samples")
    check_samples(count)
    values = _recorded(samples.values)

    def size(name: str, option: str, sizes: dict[str, float]) -> float:
        return _size(name, values[name], samples.units.get(name), option, getattr(options, option), sizes)

    if options.rate is not None:
        t = np.arange(count) / options.rate
    elif "t" in values:
        if count > 1 and np.ptp(values["t"]) == 0:
            raise InputError(f"every stamp is {values['t'][0]:g}; give the samples per second with --rate")
        t = values["t"] / round(1 / size("t", "time_unit", TIMES))
    else:
        raise InputError("it has no time stamps; give the samples per second with --rate")
    channels: dict[str, Array] = {name: values[name] for name in ("quat_xyzw", "wrench") if name in values}
    length = LENGTHS[options.length_unit or "m"]
    if "position" in values:
        length = length if samples.is_metric else size("position", "length_unit", LENGTHS)
        channels["position"] = values["position"] * length
    if "joints" in values:
        channels["joints"] = values["joints"] * size("joints", "angle_unit", ANGLES)
    for name in values.keys() & {"rotvec", "rpy"}:
        from .quaternions import quaternions

        channels["quat_xyzw"] = quaternions(values[name] * size(name, "angle_unit", ANGLES), name)
    if "gripper" in values:
        channels["gripper"] = _widths(values["gripper"], samples.units.get("gripper"), length)
    demo = Trajectory.of(t, channels, samples.labels)
    if options.up == "y":
        from scipy.spatial.transform import Rotation

        demo = turned(demo, Rotation.from_euler("x", 90, degrees=True))
    return demo


def doubt(name: str, values: Array) -> str | None:
    """Why this channel's numbers may not be SI, if there is a reason."""
    if name not in (*SI, "rotvec", "rpy") or np.isnan(values).all():
        return None
    largest = max(np.nanmax(values), -np.nanmin(values))
    if name == "t":
        step = _step(values)
        # A few waypoints may be seconds apart, and so may dates with fractions of a second.
        is_sparse = step < 10 and (len(values) <= 50 or (_is_date(values[0]) and (values % 1).any()))
        if step > _LONGEST_STEP and not is_sparse:
            return f"its stamps are {step:g} apart, which is long for seconds"
    elif name == "position":
        if largest > _FARTHEST:
            return f"its positions reach {largest:.4g}, which is far for metres"
    elif name == "gripper":
        if largest > _WIDEST_GRIP:
            return f"its gripper column reaches {largest:g}, and a width is at most {_WIDEST_GRIP} m"
    elif name == "rpy":
        return "it does not say whether roll, pitch and yaw are in degrees or radians"
    elif largest > _LARGEST_ANGLE:
        what = "joints" if name == "joints" else "rotation vectors"
        return f"its {what} reach {largest:.4g}, which is over a turn in radians"
    return None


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
    _mark_unset_poses(values)
    if "position" not in values:
        if "joints" not in values:
            raise InputError("every sample is blank: nothing was tracked")
        values = {name: values[name] for name in values.keys() - {"quat_xyzw", "rotvec", "rpy"}}
    return values


def _size(
    name: str, values: Array, stated: str | None, option: str, given: str | None, sizes: dict[str, float]
) -> float:
    flag = f"--{option.replace('_', '-')}"
    if stated is not None:
        if stated not in sizes and given is None:
            raise InputError(f"the unit of {name} is {stated!r}, which hilctl does not know; give {flag}")
        if stated in sizes and given is not None and sizes[given] != sizes[stated]:
            raise InputError(f"it states {name} in {stated}, but {flag} says {given}; leave that out")
    if unit := given or stated:
        return sizes[unit]
    if (reason := doubt(name, values)) is None:
        return 1.0
    if name == "t":
        for size in (1e-3, 1e-6, 1e-9):
            if _is_date(values[0] * size) and _step(values) * size <= _LONGEST_STEP:
                return size
    choices = {"length_unit": "mm, cm, in or m", "angle_unit": "deg or rad"}
    raise InputError(f"{reason}; give {flag} {choices.get(option, 'ms, us, ns or s, or else --rate')}")


def _is_date(seconds: float) -> bool:
    """Whether it is a Unix time from the year 2000 to 2100."""
    return 9.5e8 < seconds < 4.1e9


def _step(t: Array) -> float:
    steps = np.diff(t[:10_000])
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0


def _widths(values: Array, stated: str | None, length: float) -> Array:
    if stated in LENGTHS:
        return values * LENGTHS[stated]
    reason = f"its gripper column is in {stated!r}" if stated else doubt("gripper", values)
    if reason is None:
        return values
    if not stated and np.nanmax(values) > 1 and doubt("gripper", values * length) is None:
        return values * length
    raise InputError(f"{reason}; with --columns, name it gripper_mm if it is in millimetres, or _ to skip it")


def _mark_unset_poses(values: dict[str, Array]) -> None:
    """A quaternion of zeros is how trackers write a lost body, and ROS an orientation never set."""
    if "quat_xyzw" not in values or not (unset := ~values["quat_xyzw"].any(axis=1)).any():
        return
    if unset.all():
        del values["quat_xyzw"]
        return
    for name in values.keys() & {"position", "quat_xyzw"}:
        values[name] = np.where(unset.reshape(-1, 1), np.nan, values[name])
