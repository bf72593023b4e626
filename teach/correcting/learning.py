"""From how a correction run was led to the corrected model. No I/O."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from hilctl.control.compliance.attribution import LEAST_OFFSET
from hilctl.control.compliance.leading import CLOCK, SAMPLE, STATE, Lead, fade_length
from hilctl.control.regrasping import carries, describe
from hilctl.models import Model, editing, tables
from hilctl.models.grips import grasps_and_releases, grip_events
from hilctl.models.metric import LEVER, coordinate_scale
from hilctl.models.objects import blend
from hilctl.trajectory import Array

PHASE, COLUMNS = SAMPLE, SAMPLE + 8
"""A sample is a setpoint's `correction`, its `phase` and its `target_pose`."""

LEAST_TIME = 0.15  # s: less is a brush
SAME_PLACE = 0.25  # s of phase
SPACING = 0.001  # m of path between knots
SMOOTHING = 0.004  # m of path, as a standard deviation
MARGIN = 0.02  # m beyond the path's ends, for the smoothing
STEEPEST = 2.5  # m across for each m along: beyond that, the tool was stopped and put somewhere else
UNFOLDED = 3.5  # m of path, at least, over which each m of an offset along the path fades
FOLLOWED = 0.004  # m: a lead that never strays farther from the new path also gives the timing
CRAWL = 0.005  # m/s that a pause counts as, so that each phase has a place of its own
EASY_SPEED = 0.05  # m/s up to which a longer way takes no more time
_SCALE = np.repeat([1.0, LEVER], 3)


class Corrected(NamedTuple):
    model: Model
    notes: list[str]


def corrected(model: Model, performed: Model, samples: Array) -> Corrected | None:
    """None if the samples change nothing. `performed` is `model` as preflight laid it out in the cell."""
    leads = _leads(samples)
    if not any((lead[:, STATE] != Lead.GRIPPING).any() or lead[:, :6].any() for lead in leads):
        return None
    phases = editing.fine_phases(model)
    path = tables.curve(model.table, model.duration)(phases)
    lengths = tables.arc_length(path * coordinate_scale(model.space, model.size)) + CRAWL * phases

    def way(at: Array) -> Array:
        cycles = at // model.duration * model.periodic
        return np.asarray(cycles * lengths[-1] + np.interp(at - cycles * model.duration, phases, lengths))

    for lead in leads:
        lead[:, :6] = _in_model_frame(model, performed, lead)
    offsets = _offsets(model, leads, way, lengths, path)
    carried, notes = _carried(model, performed, samples, phases)
    notes = _path_notes(phases, path, offsets) + notes + _grip_notes(model, phases, offsets)
    speeds = [
        np.linalg.norm(np.gradient(path[:, :3] + by, phases, axis=0), axis=1)
        for by in (0, (offsets + carried)[:, :3])
    ]
    slowness = np.maximum(np.hypot(speeds[1], EASY_SPEED) / np.hypot(speeds[0], EASY_SPEED), 1.0)
    for lead in leads:
        at = lead[:, PHASE] % model.duration if model.periodic else lead[:, PHASE]
        if _size(lead[:, :6] - tables.resample(at, phases, offsets)).max() < FOLLOWED:
            notes += _retime(model, lead, slowness)
    if not notes:
        return None
    return Corrected(editing.reshaped(model, editing.eased(model, slowness), offsets + carried), notes)


def disregarded(samples: Array) -> list[str]:
    """A note on each force that was taken for no hand's, unless the tool was then led from there."""
    causes = {
        Lead.STEADY: "a force that stayed the same, as from a weight or a wrong reading",
        Lead.OBSTACLE: "a force that only stood in the tool's way; if that was your hand, slow the run",
    }
    void = samples[samples[:, STATE] >= Lead.STEADY]
    for lead in _leads(samples):
        led = lead[_size(lead[:, :6]) > LEAST_OFFSET]
        if len(led):
            there = (
                abs(void[:, PHASE] - void[:, PHASE].clip(led[:, PHASE].min(), led[:, PHASE].max()))
                < SAME_PLACE
            )
            void = void[~(there & (void[:, CLOCK] <= led[-1, CLOCK]))]
    notes = [f"at {row[PHASE]:.1f} s nothing was learned from {causes[Lead(row[STATE])]}" for row in void]
    return [*dict.fromkeys(notes)]


def _leads(samples: Array) -> list[Array]:
    """Each unbroken lead, up to where the hand was last known to be on the tool."""
    leads = []
    for part in np.split(samples, np.flatnonzero(samples[:, STATE] == Lead.NONE)):
        part = part[part[:, STATE] != Lead.NONE]
        if (void := np.flatnonzero(part[:, STATE] >= Lead.STEADY)).size:
            after = part[void[-1] + 1 :]
            part = np.vstack([part[: void[0]][part[: void[0], STATE] == Lead.GRIPPING], after])
        if (known := np.flatnonzero(part[:, STATE] != Lead.LINGERING)).size:
            leads.append(part[known[0] : known[-1] + 1].copy())
    return leads


def _in_model_frame(model: Model, performed: Model, lead: Array) -> Array:
    """The samples' offsets, which are along the target's axes, as offsets of the model's own table."""
    at = lead[:, PHASE] % model.duration if model.periodic else lead[:, PHASE].clip(0, model.duration)
    target = tables.curve(performed.table, performed.duration)(at)
    axes = Rotation.from_quat(target[:, 3:])
    place, turn = target[:, :3] + axes.apply(lead[:, :3]), axes.apply(lead[:, 3:6])
    if model.objects and performed.objects:
        shares = tables.resample(at, model.phases, model.objects.shares)
        A, c, R = blend(shares, model.objects.poses, performed.objects.poses)
        place[:], turn = np.linalg.solve(A, (place - c)[..., None])[..., 0], R.inv().apply(turn)
    shift = place - tables.curve(model.table, model.duration)(at)[:, :3]
    led = lead[:, :6].any(axis=1, keepdims=True)
    return np.asarray(np.hstack([shift, turn * model.has_orientation]) * led)


def _carried(model: Model, performed: Model, samples: Array, phases: Array) -> tuple[Array, list[str]]:
    """The offsets by which each release goes with its grasp, as it did in the run; and notes on them."""
    table = model.table if model.has_orientation else performed.table  # which has the tool's axes
    poses, offsets, notes = tables.curve(table, model.duration)(phases), np.zeros((len(phases), 6)), []
    gripping = samples[samples[:, STATE] == Lead.GRIPPING]
    for carry in carries(phases, poses, grip_events(model.phases, model.carried), model.periodic):
        grasp = carry.grasp
        since = (gripping[:, PHASE] - grasp.start + 1e-3) % (model.duration if model.periodic else np.inf)
        closing = gripping[since <= grasp.end - grasp.start + 2e-3]
        if len(closing) and (shifts := carry.shifts(closing[-1, :3], closing[-1, -4:])).any():
            offsets[:, :3] += shifts
            notes.append(describe(grasp, shifts))
    return offsets, notes


def _offsets(
    model: Model, leads: list[Array], way: Callable[[Array], Array], lengths: Array, path: Array
) -> Array:
    """The offset at each of the `lengths` along the path: as led, and fading on either side."""
    rows, total = np.vstack(leads), lengths[-1]
    places, numbers = way(rows[:, PHASE]), np.repeat(np.arange(len(leads)), [len(lead) for lead in leads])
    # Where the tool came by more than once, the last time counts.
    bins = places // SPACING
    last = bins < np.r_[np.minimum.accumulate(bins[::-1])[::-1][1:], np.inf]
    last &= places > places[-1] - total + SPACING if model.periodic else True
    places, values, numbers = places[last], rows[last, :6], numbers[last]
    pinned = np.isin(bins[last], bins[rows[:, STATE] == Lead.GRIPPING])
    kept = np.ones(len(places), bool)
    for number in np.unique(numbers):
        if _size(values[own := numbers == number]).max() < LEAST_OFFSET:
            values[own], kept[own] = 0.0, pinned[own]
    if not values.any():
        return np.zeros((len(lengths), 6))

    for k in range(len(places) - 1, 0, -1):
        first = int(np.searchsorted(places, places[k] - 0.01))
        if kept[k] and first < k:
            changes = _size(values[first:k] - values[k])
            if (changes > STEEPEST * np.maximum(places[k] - places[first:k], 2 * SPACING)).any():
                first = int(np.searchsorted(places, places[k] - fade_length(float(changes.max()))))
                kept[first:k] &= pinned[first:k]
    places, values, pinned = places[kept], values[kept], pinned[kept]
    if model.periodic:
        order = np.argsort(places % total)
        places = np.add.outer([-total, 0, total], places[order] % total).ravel()
        values, pinned = np.tile(values[order], (3, 1)), np.tile(pinned[order], 3)

    even = np.linspace(-MARGIN, total + MARGIN, int(total / SPACING * 2) + 81)
    tangents = np.gradient(path[:, :3], lengths, axis=0)
    tangents = tables.resample(even % total if model.periodic else even, lengths, tangents)
    bump = _through(places, values, even, tangents, pinned)
    bump = gaussian_filter1d(bump, SMOOTHING / (even[1] - even[0]), axis=0, mode="nearest")
    # Smoothing must not move a grip.
    missed = values[pinned] - tables.resample(places[pinned], even, bump)
    bump += _through(places[pinned], missed, even, tangents, pinned[pinned])
    return editing.eased(model, CubicSpline(even, bump)(lengths), editing.FINE)


def _through(places: Array, values: Array, at: Array, tangents: Array, pinned: NDArray[np.bool_]) -> Array:
    """Offsets that have these `values` at these `places` along the path, and fade away from them."""
    places, values = np.r_[-1e6, places, 1e6], np.pad(values, ((1, 1), (0, 0)))
    fades, after = np.array([fade_length(float(size)) for size in _size(values)]), places.searchsorted(at)
    gaps, offsets = places[after] - places[after - 1], np.zeros((len(at), 6))
    # An offset that fades where the path runs its way takes back progress, and could fold the path over.
    ahead, behind = fades.copy(), fades.copy()
    for knot, side, longer in ((after - 1, 1, ahead), (after, -1, behind)):
        near = (abs(at - places[knot]) < fades[knot]) & ~np.pad(pinned, 1)[knot]
        np.maximum.at(longer, knot, UNFOLDED * side * np.sum(values[knot, :3] * tangents, axis=1) * near)
    # That must not make it reach the path's ends.
    ahead = np.minimum(ahead, np.maximum(fades, at[-1] - 1.5 * MARGIN - places))
    behind = np.minimum(behind, np.maximum(fades, places - at[0] - 1.5 * MARGIN))
    for knot, own in ((after - 1, ahead), (after, behind)):
        # Between two knots that are near, the two fades add up to a smooth step from one to the other.
        reach = np.where(gaps < ahead[after - 1] + behind[after], gaps, own[knot])
        x = (abs(at - places[knot]) / reach).clip(0, 1)
        offsets += (1 - tables.minimum_jerk(x))[:, None] * values[knot]
    return offsets


def _retime(model: Model, lead: Array, slowness: Array) -> list[str]:
    """Write how long the lead took over each phase into `slowness`, unless that is as before."""
    if (led := np.flatnonzero(lead[:, STATE] == Lead.LED)).size < 2:
        return []
    step, lead = model.duration / (len(slowness) - 1), lead[led[0] : led[-1] + 1]
    reached = np.minimum.accumulate(lead[::-1, PHASE])[::-1]
    spent = np.diff(lead[:, CLOCK]) * (lead[1:, PHASE] < reached[1:] + 0.1)  # not what was done again
    clock = np.r_[0, spent.cumsum()]
    extra = clock - (reached - reached[0])
    if np.ptp(extra) < LEAST_TIME:
        return []
    rows = np.arange(int(reached[0] / step), int(reached[-1] / step) + 2)
    edges = np.r_[rows - 0.5, rows[-1] + 0.5] * step
    taken = 1 + np.diff(np.interp(edges, reached, extra)) / step
    rows = rows % (len(slowness) - 1) if model.periodic else rows.clip(0, len(slowness) - 1)
    slowness[rows] = taken.clip(0.25)
    change = f"{abs(extra[-1]):.1f} s {'longer' if extra[-1] > 0 else 'less'}"
    first, last = rows[0] * step, rows[-1] * step
    if extra[-1] > 0 and reached[-1] - reached[0] < LEAST_TIME:
        return [f"it pauses for {extra[-1]:.1f} s at {first:.1f} s"]
    return [f"the part from {first:.1f} to {last:.1f} s takes {change}"]


def _path_notes(phases: Array, path: Array, offsets: Array) -> list[str]:
    """An offset along the path moves no part of it, so a note gives how far the two curves are apart."""
    notes, sizes = [], _size(offsets)
    changed = sizes > LEAST_OFFSET / 4
    for rows in tables.stretches(changed):
        if sizes[rows].max() > LEAST_OFFSET / 2:
            old, new = path[rows, :3], path[rows, :3] + offsets[rows, :3]
            shift = max(np.max(KDTree(a).query(b)[0]) for a, b in ((old, new), (new, old)))
            turn = np.linalg.norm(offsets[rows, 3:], axis=1).max()
            changes = [f"turned by up to {np.degrees(turn):.0f}°"] if turn > 0.01 else []
            if shift > LEAST_OFFSET / 2 or not changes:
                changes.insert(0, f"moved by up to {1000 * shift:.0f} mm")
            part = f"the path from {phases[rows[0]]:.1f} to {phases[rows[-1]]:.1f} s"
            notes.append(f"{part} {' and '.join(changes)}")
    return notes


def _grip_notes(model: Model, phases: Array, offsets: Array) -> list[str]:
    """One for each grasp and release that was led elsewhere."""
    notes = []
    for grip in grasps_and_releases(model.phases, model.table[:, :3], model.carried)[0]:
        if (shift := np.linalg.norm(offsets[phases.searchsorted(grip.start), :3])) > LEAST_OFFSET:
            name = "grasp" if grip.grasp else "release"
            notes.append(f"the {name} at {grip.start:.1f} s moved by {1000 * shift:.0f} mm")
    return notes


def _size(offsets: Array) -> Array:
    return np.asarray(np.linalg.norm(offsets * _SCALE, axis=1))
