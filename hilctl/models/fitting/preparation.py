"""The one preparation step between a recording and any model."""

from dataclasses import dataclass

import numpy as np

from hilctl.errors import InputError
from hilctl.models import checks, tables
from hilctl.models.metric import coordinate_scale
from hilctl.models.objects import Objects
from hilctl.trajectory import Array, Trajectory

FEWEST_SAMPLES = 4
LONGEST = 4 * 3600.0  # s
LONGEST_GAP = 0.5  # s
_STILL = 0.002  # m, and the same as a turn over ℓ: about 0.8°
_GRIPPER_STILL = 0.002  # m
_LEAD_IN = 0.25  # s kept at each end, for the gentle part of a start and a stop


@dataclass(frozen=True)
class PreparedDemo:
    """Finite coordinates at stamps that rise from 0. Quaternions are unit and never flip sign.

    Attributes:
        t: (n,) stamps, s.
        values: (n, 7) position in m and `quat_xyzw`, in the demonstration's frame; or (n, joints) in rad.
    """

    t: Array
    values: Array
    space: tables.Space
    others: dict[str, tuple[Array, Array]]
    """The stamps and values of each channel that is carried along."""
    objects: Objects | None = None

    @property
    def duration(self) -> float:
        return float(self.t[-1])

    @property
    def scale(self) -> Array:
        return coordinate_scale(self.space, self.values.shape[1])

    def carried(self, phases: Array) -> dict[str, Array]:
        return {name: tables.resample(phases, *channel) for name, channel in self.others.items()}


def prepare(demo: Trajectory, space: str | None = None, *, still: bool = False) -> PreparedDemo:
    """Clean `demo` without smoothing it. `still` lets through one that does not move."""
    if not isinstance(demo, Trajectory):
        raise InputError(f"a demonstration must be a Trajectory, not {type(demo).__name__}; see read_demo")
    kind, values = _coordinates(demo, space)
    found = np.isfinite(values.sum(axis=1))
    t, values = (demo.t, values) if found.all() else (demo.t[found], values[found])
    start = t[0] if len(t) else 0.0
    if kind == "pose":
        q = values[:, 3:]
        flips = np.cumprod(np.where(np.einsum("ij,ij->i", q[1:], q[:-1]) < 0, -1.0, 1.0))
        q *= (np.r_[1.0, flips][: len(q)] / np.sqrt(np.einsum("ij,ij->i", q, q)))[:, None]
    t, values = _untie(t - start, values)
    if len(t) < FEWEST_SAMPLES:
        raise InputError(
            f"the demonstration has {len(t)} usable samples at different times; a model needs at least "
            f"{FEWEST_SAMPLES}"
        )
    if not 0.01 <= t[-1] <= LONGEST:
        raise InputError(
            f"the demonstration lasts {t[-1]:.6g} s; it must last from 0.01 to {LONGEST:g} s. "
            "Are its stamps in seconds?"
        )
    others = {}
    for name in ("gripper", "grasping", "wrench", *(() if kind == "joint" else ["joints"])):
        if (channel := demo.channels().get(name)) is not None:
            known = np.isfinite(channel.reshape(len(channel), -1).sum(axis=1))
            if known.any():
                others[name] = (
                    (demo.t - start, channel) if known.all() else (demo.t[known] - start, channel[known])
                )
    samples = PreparedDemo(t, values, kind, others)
    _check_gaps(samples, start - demo.t[0])
    if not still and (extent := np.linalg.norm(np.ptp(values, axis=0) * samples.scale)) < _STILL / 2:
        raise InputError(
            f"the demonstration has no motion: it stays within {1000 * extent:.2g} mm, and a model needs "
            f"at least {500 * _STILL:g} mm. Record it again"
        )
    return samples


def trim_idle(demo: Trajectory) -> Trajectory:
    """`demo` without the time at each end in which neither the tool nor the gripper moves."""
    samples = prepare(demo)
    first, last = active_span(samples)
    for name in samples.others.keys() & {
        "gripper",
        "grasping",
    }:  # a gripper takes a moment to tell of a grasp
        t, values = samples.others[name]
        if np.ptp(values) > 2 * _GRIPPER_STILL:
            opens, closes = moving_between(t, values[:, None], _GRIPPER_STILL)
            first, last = min(first, opens), max(last, closes)
    found = np.isfinite(_coordinates(demo, None)[1].sum(axis=1))
    elapsed = demo.t - demo.t[found.argmax()]
    kept = (elapsed >= first - _LEAD_IN) & (elapsed <= last + _LEAD_IN)
    return demo[kept] if len(np.unique(demo.t[kept & found])) >= FEWEST_SAMPLES else demo


def active_span(samples: PreparedDemo) -> tuple[float, float]:
    """The stamps, in s, between which it is over 2 mm from where it starts and ends."""
    return moving_between(samples.t, samples.values * samples.scale, _STILL)


def moving_between(t: Array, values: Array, still: float) -> tuple[float, float]:
    """When `values` leave their start by more than `still`, and when they come that near their end."""
    leaves = int((np.linalg.norm(values - values[0], axis=1) > still).argmax())
    arrives = len(t) - 1 - int((np.linalg.norm(values - values[-1], axis=1) > still)[::-1].argmax())
    first, last = float(t[max(leaves - 1, 0)]), float(t[min(arrives + 1, len(t) - 1)])
    return (first, last) if first < last else (float(t[0]), float(t[-1]))


def _coordinates(demo: Trajectory, space: str | None) -> tuple[tables.Space, Array]:
    space = space or ("joint" if demo.position is None else "pose")
    checks.choice("space", space, ("pose", "joint"))
    if space == "joint":
        if demo.joints is None:
            raise InputError("the demonstration has no joints; learn it in pose space")
        checks.number("the number of joints", demo.joints.shape[1], 1, tables.MOST_JOINTS)
        return "joint", demo.joints
    if demo.position is None:
        raise InputError("the demonstration has joints only; learn it in joint space")
    if demo.quat_xyzw is None or np.isnan(demo.quat_xyzw).all():
        return "position", np.hstack([demo.position, np.broadcast_to([0, 0, 0, 1.0], (len(demo), 4))])
    return "pose", np.hstack([demo.position, demo.quat_xyzw])


def _untie(t: Array, values: Array) -> tuple[Array, Array]:
    """Drop repeated samples, and spread those that only share a stamp up to the next one."""
    tied = np.r_[False, np.diff(t) == 0][: len(t)]
    if not tied.any():
        return t, values
    kept = ~(tied & np.r_[False, (values[1:] == values[:-1]).all(axis=1)])
    t, values, tied = t[kept], values[kept], tied[kept]
    own = np.flatnonzero(~tied)
    if len(own) < 2:
        return t[own], values[own]
    # A tie before a gap must not be spread across it.
    usual = np.median(np.diff(t[own]))
    group = np.cumsum(~tied) - 1
    room = np.diff(np.r_[t[own], t[-1]])
    counts = np.diff(np.r_[own, len(t)])
    t = t + (np.arange(len(t)) - own[group]) * np.minimum(room / counts, usual)[group]
    rising = np.r_[True, np.diff(t) > 0]
    return t[rising], values[rising]


def _check_gaps(samples: PreparedDemo, skipped: float) -> None:
    """Refuse a gap that is long, far longer than those around it, and in which the tool moved."""
    steps = np.diff(samples.t)
    for i in np.flatnonzero(steps > LONGEST_GAP):
        moved = np.linalg.norm((samples.values[i + 1] - samples.values[i]) * samples.scale)
        sides = [side for side in (steps[max(i - 3, 0) : i], steps[i + 1 : i + 4]) if len(side)]
        if moved > _STILL and steps[i] > 3 * max(sorted(side)[len(side) // 2] for side in sides):
            raise InputError(
                f"the demonstration has no samples from {skipped + samples.t[i]:.2f} to "
                f"{skipped + samples.t[i + 1]:.2f} s, while it moved {1000 * moved:.0f} mm; a gap of up to "
                f"{LONGEST_GAP} s can be bridged. Record it again, or learn from the part on one side"
            )
