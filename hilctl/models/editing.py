"""Changing a part of a learned model: bending it, giving it another pace, or splicing in another take."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import CubicHermiteSpline, CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from hilctl.errors import InputError
from hilctl.geometry.poses import PoseLike
from hilctl.models import checks, tables
from hilctl.models.grips import PAUSE, grasps_and_releases
from hilctl.models.metric import coordinate_scale
from hilctl.models.model import Model
from hilctl.models.objects import blend, turned
from hilctl.models.sequences import sequence
from hilctl.models.settings import Skill
from hilctl.trajectory import Array

FINE = 0.005  # s between the phases at which a change is given
EASING = 0.06  # s: the standard deviation over which a change of pace is smoothed
NEAR = 0.05  # m from the path, within which a new part must begin and end
SAME_WIDTH = 0.01  # m between the fingers
LONGEST = 4 * 3600.0  # s


def fine_phases(model: Model) -> Array:
    return tables.grid(model.duration, min(FINE, model.phases[1]))


def eased(model: Model, values: Array, seconds: float = EASING) -> Array:
    """`values` at the fine phases, smoothed along them."""
    rows = seconds * (len(values) - 1) / model.duration
    if not model.periodic:
        return gaussian_filter1d(values, rows, axis=0, mode="nearest")
    smooth = gaussian_filter1d(values[:-1], rows, axis=0, mode="wrap")
    return np.concatenate([smooth, smooth[:1]])


def reshaped(model: Model, slowness: Array, offsets: Array | None = None) -> Model:
    """A copy with another timing and path. Both arrays have a row for each of the `fine_phases`.

    Args:
        slowness: the seconds that each second of the old phase now takes.
        offsets: m and a rotation vector, along the axes of the model's frame; or rad for each joint.
    """
    old, path = fine_phases(model), tables.curve(model.table, model.duration)
    new = cumulative_trapezoid(slowness, old, initial=0)
    checks.number("the new duration", new[-1], 0.01, LONGEST)
    old_phase, phases = CubicHermiteSpline(new, old, 1 / slowness), tables.grid(new[-1], model.phases[1])
    bend = None if offsets is None else CubicSpline(old, offsets)

    def values(at: Array) -> Array:
        rows = path(was := old_phase(at))
        if bend is None:
            return rows
        by = bend(was)
        if model.joint_space:
            return np.asarray(rows + by)
        return np.hstack([rows[:, :3] + by[:, :3], turned(Rotation.from_rotvec(by[:, 3:]), rows[:, 3:])])

    was = old_phase(phases).clip(0, model.duration)
    carried = {name: tables.resample(was, model.phases, rows) for name, rows in model.carried.items()}
    return _on_new_phases(model, _table(model, values, phases), phases, carried, old, new)


def with_speed(model: Model, speed: float, start: float | None = None, end: float | None = None) -> Model:
    """A copy whose part from `start` to `end`, in seconds of its phase, is `speed` times as fast."""
    speed, phases = checks.number("the speed", speed, 0.05, 20), fine_phases(model)
    start, end = _part(model, start, end)
    within = (start <= phases) & (phases <= end)
    return reshaped(model, eased(model, np.where(within, 1 / speed, 1.0)))


def spliced(
    model: Model,
    part: Model,
    frames: Mapping[str, PoseLike],
    start: float | None = None,
    end: float | None = None,
) -> tuple[Model, float, float]:
    """A copy with `part` in place of the phases from `start` to `end`, and those two.

    By default they are where the path is nearest to the part's ends. `frames` are the `T_base_object` that
    the part was shown among.
    """
    phases, held = model.phases, model.objects.held if model.objects else {}
    # What the fingers hold from the part's start counts as picked up where it was shown.
    earliest = np.min(phases[_gripping_alike(model, part, 0)], initial=model.duration) + PAUSE
    frames = {name: pose for name, pose in frames.items() if held.get(name, math.inf) > earliest}
    here = model.with_frames(frames)
    _part(model, start, end)
    first = _nearest(here, part, 0, np.ones(len(phases), bool), start)
    last = _nearest(here, part, -1, phases > phases[first], end)
    start, end = float(phases[first]), float(phases[last])
    if model.objects:
        for name, shares in zip(model.objects.names, model.objects.shares.T, strict=True):
            if name in frames and held.get(name, math.inf) < start and shares[first : last + 1].max() > 0.01:
                raise InputError(f"that part still goes with {name}, so record it from before the grasp")
    if model.periodic and (first < 2 or last > len(phases) - 3):
        raise InputError("a part of a rhythm must begin and end within its cycle; record a shorter one")
    head, tail = _cut(here, 0, first), _cut(here, last, len(phases) - 1)
    whole = sequence([*head, *_cut(part, 0, len(part.table) - 1), *tail])

    # What is tied to a phase keeps its place before the part, after it, and at each grip.
    old = [0.0, start, end, model.duration]
    new = [0.0, start, max(whole.duration - (model.duration - end), start), whole.duration]
    grips = [grasps_and_releases(m.phases, m.table[:, :3], m.carried)[0] for m in (model, whole)]
    if len(grips[0]) == len(grips[1]):
        pairs = [(a, b) for a, b in zip(*grips, strict=True) if start < a.start < a.end < end]
        old[2:2] = [phase for a, _ in pairs for phase in (a.start, a.end)]
        new[2:2] = [phase for _, b in pairs for phase in (b.start, b.end)]
    elif model.objects:
        raise InputError(
            f"the skill has {len(grips[0])} grasps and releases, and with that part it would have "
            f"{len(grips[1])}; as they are tied to objects, the part must make the same ones"
        )
    knots = np.array(old), np.maximum.accumulate(new)
    result = _on_new_phases(model, whole.table, whole.phases, whole.carried, *knots)
    if (objects := result.objects) and here.objects:
        shares, there = objects.shares, here.objects.poses
        rates, path = objects.share_rates(whole.duration), tables.curve(whole.table, whole.duration)

        def as_shown(at: Array) -> Array:
            A, c, R = blend(shares + (at - whole.phases)[:, None] * rates, objects.poses, there)
            rows = path(at)
            quats = turned(R.inv(), rows[:, 3:]) if model.has_orientation else rows[:, 3:]
            return np.hstack([np.linalg.solve(A, (rows[:, :3] - c)[..., None])[..., 0], quats])

        result = result._changed(table=_table(model, as_shown, whole.phases))
    return result, start, end


def _part(model: Model, start: float | None, end: float | None) -> tuple[float, float]:
    start = checks.number("the start of the part", 0.0 if start is None else start, 0, model.duration)
    if end is not None and not end > start:
        raise InputError(f"the part ends at {end:g} s, which is not after its start at {start:g} s")
    return start, model.duration if end is None else min(end, model.duration)


def _nearest(model: Model, part: Model, row: int, allowed: NDArray[np.bool_], given: float | None) -> int:
    """The model's row for that end of the part: the nearest at which the fingers are as in the part."""
    if given is not None:
        return int(abs(model.phases - given).argmin())
    size = model.size if model.joint_space else 3
    scale = coordinate_scale(model.space, model.size)[:size]
    distances = np.linalg.norm((model.table[:, :size] - part.table[row, :size]) * scale, axis=1)
    distances[~(allowed & _gripping_alike(model, part, row))] = math.inf
    if not (least := distances.min()) <= NEAR:
        which = "begins" if row == 0 else "ends"
        how = (
            f"{least:.2f} m from the path" if least < math.inf else "with the fingers as nowhere on the path"
        )
        raise InputError(
            f"the new part {which} {how}; keep its ends within {NEAR:g} m of the path and in the path's "
            "order, or give the start and the end of what it replaces"
        )
    return int(distances.argmin())


def _gripping_alike(model: Model, part: Model, row: int) -> NDArray[np.bool_]:
    """Which of the model's rows have the fingers as that row of the part has."""
    if "gripper" not in model.carried or "gripper" not in part.carried:
        return np.ones(len(model.table), bool)
    return np.asarray(abs(model.carried["gripper"] - part.carried["gripper"][row]) < SAME_WIDTH)


def _cut(model: Model, first: int, last: int) -> list[Model]:
    """Those rows as a plain model, unless they are too few to matter."""
    rows, space, provenance = slice(first, last + 1), model.space, model.provenance
    carried = {name: values[rows] for name, values in model.carried.items()}
    seconds = model.phases[last] - model.phases[first]
    cut = Model(model.table[rows], seconds, space=space, carried=carried, provenance=provenance)
    return [cut] if last - first > 1 else []


def _table(model: Model, values: Callable[[Array], Array], phases: Array) -> Array:
    def path(at: Array, derivative: int) -> Array:
        return (values(at + 1e-5) - values(at - 1e-5)) / 2e-5 if derivative else values(at)

    table = tables.tabulate(path, phases, model.joint_space)
    if model.periodic:
        table[-1, :3] = table[0, :3]
    return table


def _on_new_phases(
    model: Model, table: Array, phases: Array, carried: dict[str, Array], old: Array, new: Array
) -> Model:
    """The model with this table. What it had at each of the `old` phases, it has at the `new`."""

    def moved(phase: float) -> float:
        return float(np.interp(phase, old, new))

    def settings(skill: Skill) -> Skill:
        keys: Any = [(moved(key[0]), *key[1:]) for key in skill.impedance]
        return structs.replace(skill, impedance=keys)

    if objects := model.objects:
        objects = objects._replace(
            shares=tables.resample(np.interp(phases, new, old), model.phases, objects.shares),
            ties=tuple(structs.replace(t, start=moved(t.start), end=moved(t.end)) for t in objects.ties),
            held={name: moved(phase) for name, phase in objects.held.items()},
        )
    changed = model._changed(
        table=table, duration=float(phases[-1]), carried=carried, objects=objects, skill=settings(model.skill)
    )
    vars(changed).pop("mean_speed", None)
    return changed
