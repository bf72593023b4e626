"""The strokes of a path, and the surface that they press on."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation

from hilctl.errors import InputError
from hilctl.trajectory import Array

from .model import Model
from .tables import arc_length, resample

Flags = NDArray[np.bool_]

CONTACT_FORCE = 2.0  # N
CONTACT_DEPTH = 0.003  # m
STEEPEST = 0.64  # the sine of 40°: a path that runs more along the tool's axis comes down or lifts off
LEAST_DROP = 0.004  # m: a smaller one is the hand's unsteadiness
SPAN = 0.01  # m of path over which its direction is taken


class Surface(NamedTuple):
    """What a path presses on, at each point. Off the surface, the values are those of the nearest touch.

    Attributes:
        touching: The tool was on the surface.
        leaving: It has left it, and is not yet on its way to the next touch.
        normal: A unit vector into the surface.
        height: m from where it touches.
        force: N along the normal, if the take shows one.
    """

    touching: Flags
    leaving: Flags
    normal: Array
    height: Array
    force: Array | None


def surface_under(position: Array, axes: Array, wrench: Array | None, phases: Array) -> Surface:
    """The surface comes from the stroke, since nobody holds the tool's z `axes` square to it.

    A recorded force against the tool says where it touched. Without one (a guiding hand cancels it on an
    arm that senses at its joints), it touched between each coming down and the next lifting off.
    """
    touching, force = _strokes(position, axes), None
    if wrench is not None and touching.any():
        width, far = max(round(0.1 / (phases[1] - phases[0])), 1), ~touching
        bias = np.median(wrench[far, :3], axis=0) if far.mean() > 0.05 else np.zeros(3)
        pushed = uniform_filter1d(wrench[:, :3] - bias, width, axis=0, mode="nearest")
        felt = -(pushed * axes).sum(axis=1) > CONTACT_FORCE
        # Force along the strokes tells a surface from a hand that merely lifted the tool.
        if felt[touching].mean() > 0.5:
            touching, force = felt & (_to_nearest(position, touching)[1] < 4 * CONTACT_DEPTH), pushed
    normal, rows = axes.copy(), np.arange(len(position))
    for stroke in _runs(touching):
        if np.ptp(position[stroke], axis=0).max() > SPAN:
            along = directions(position[stroke])
            slope = (along * axes[stroke]).sum(axis=1, keepdims=True)
            level = np.flatnonzero(abs(slope[:, 0]) < STEEPEST)
            if len(level):
                square = (axes[stroke] - slope * along)[level]
                normal[stroke] = _evened(
                    resample(np.arange(len(along), dtype=float), level.astype(float), square),
                    position[stroke],
                )
    nearest, height = _to_nearest(position, touching)
    normal = (normal / np.linalg.norm(normal, axis=1, keepdims=True))[nearest]
    if force is not None:
        force = np.maximum(-(force[nearest] * normal).sum(axis=1), 2 * CONTACT_FORCE)
    return Surface(touching, nearest < rows, normal, height, force)


def pressed(
    force: float | str, position: Array, tool: Rotation, wrench: Array | None, phases: Array
) -> tuple[Surface, float | Array]:
    """The surface under a path, and the N with which it is pressed."""
    surface = surface_under(position, tool.apply([0, 0, 1.0]), wrench, phases)
    if not surface.touching.any():
        raise InputError(
            "the skill presses, but its path never comes down on a surface along the tool's z axis"
        )
    if (newtons := surface.force if isinstance(force, str) else force) is None:
        raise InputError(
            'press is "recorded", but the take shows no force against a surface. Only a sensor beyond '
            "the guiding hand records one; give press in N instead"
        )
    return surface, newtons


def check_press(model: Model) -> None:
    """Refuse a skill that presses, if no arm could. Without an orientation, only its run can tell."""
    if model.skill.press and model.space == "pose":
        position, tool = model.table[:, :3], Rotation.from_quat(model.table[:, 3:7])
        pressed(model.skill.press, position, tool, model.carried.get("wrench"), model.phases)


def directions(position: Array) -> Array:
    """A path's unit direction at each point, which no pause or tremor turns. Zero if it has none."""
    along = _steady_length(position)
    chord = resample(along + SPAN / 2, along, position) - resample(along - SPAN / 2, along, position)
    return np.asarray(chord / np.maximum(np.linalg.norm(chord, axis=1, keepdims=True), 1e-9))


def along_strokes(position: Array) -> tuple[Array, Array]:
    """At each point, the m that are left until the path turns back or ends, and that stroke's length."""
    along = _steady_length(position)
    before, after = (resample(along + shift, along, position) - position for shift in (-SPAN, SPAN))
    folded = (before * after).sum(axis=1)
    turns = [along[run][folded[run].argmax()] for run in _runs(folded > SPAN**2 / 4)]
    ends = np.array([along[0], *turns, along[-1]])
    stroke = np.searchsorted(ends, along).clip(1)
    return ends[stroke] - along, np.diff(ends)[stroke - 1]


def _steady_length(position: Array) -> Array:
    """The arc length, without what a trembling hand adds while it stands still."""
    marks, points = [0], position.tolist()
    for row, point in enumerate(points):
        if math.dist(point, points[marks[-1]]) > SPAN / 10:
            marks.append(row)
    marks = np.unique([*marks, len(points) - 1]).tolist()
    own = arc_length(position) + 1e-12 * np.arange(len(points))
    return np.asarray(
        np.interp(own, own[marks], arc_length(position[marks])) + 1e-12 * np.arange(len(points))
    )


def _evened(values: Array, position: Array) -> Array:
    """`values`, averaged over two spans of the path."""
    along = _steady_length(position)
    shifted = [resample(along + shift, along, values) for shift in np.linspace(-SPAN, SPAN, 9)]
    return np.asarray(np.mean(shifted, axis=0))


def _strokes(position: Array, axes: Array) -> Flags:
    """The low stretches of a path: those that it comes down to, and leaves by lifting off."""
    slope = (directions(position) * axes).sum(axis=1)
    depth = np.r_[0, np.cumsum((np.diff(position, axis=0) * axes[1:]).sum(axis=1))]
    steep = [
        run for sign in (1, -1) for run in _runs(sign * slope > STEEPEST) if np.ptp(depth[run]) > LEAST_DROP
    ]
    moves: list[slice | None] = [None, *sorted(steep, key=lambda run: run.start), None]
    lows = []
    for before, after in pairwise(moves):
        if (before is None or slope[before.start] > 0) and (after is None or slope[after.start] < 0):
            # Of the way down and up, the last half millimetre is on the surface.
            first = before.start + int((depth[before] > depth[before].max() - 5e-4).argmax()) if before else 0
            last = (
                after.stop - int((depth[after] > depth[after].max() - 5e-4)[::-1].argmax())
                if after
                else len(depth)
            )
            lows.append((slice(first, last), before is not None and after is not None))
    # A path may also begin or end in the air.
    level = position @ axes.mean(axis=0)
    closed = [level[low].min() for low, between in lows if between]
    lowest = min(closed) if closed else max(level[low].max() for low, _ in lows) if lows else 0.0
    touching = np.zeros(len(position), bool)
    for low, between in lows:
        if between or level[low].max() > lowest - CONTACT_DEPTH:
            touching[low] = _without_shallow_ends(position[low], axes[low].mean(axis=0))
    return touching


def _without_shallow_ends(position: Array, axis: Array) -> Flags:
    """Where most of a stroke lies in one plane, a glide onto it or off it is not on the surface."""
    kept = np.ones(len(position), bool)
    along = _steady_length(position)
    if along[-1] < 4 * SPAN:
        return kept
    even = resample(np.linspace(0, along[-1], 200), along, position)
    centre, inner = even.mean(axis=0), slice(40, 160)
    flat = (even - centre) - np.outer((even - centre) @ axis, axis)
    depth = (even - centre) @ axis
    terms = np.c_[np.ones(len(even)), flat]
    above = terms @ np.linalg.lstsq(terms[inner], depth[inner], rcond=0.01)[0] - depth
    if abs(above[inner]).max() > CONTACT_DEPTH / 3:
        return kept
    on = np.linspace(0, along[-1], 200)[above < CONTACT_DEPTH / 2]
    return np.asarray((along >= on[0] - 1e-9) & (along <= on[-1] + 1e-9))


def _to_nearest(position: Array, touching: Flags) -> tuple[NDArray[np.intp], Array]:
    """For each point, the row of the touch that is nearest along the path, and its distance."""
    rows, along = np.flatnonzero(touching), arc_length(position) + 1e-12 * np.arange(len(position))
    if not len(rows):
        return np.arange(len(position)), np.full(len(position), np.inf)
    following = np.searchsorted(rows, np.arange(len(position))).clip(max=len(rows) - 1)
    before, after = rows[(following - 1).clip(0)], rows[following]
    nearest = np.where(abs(along - along[before]) < abs(along[after] - along), before, after)
    return nearest, np.linalg.norm(position - position[nearest], axis=1)


def _runs(flags: Flags) -> list[slice]:
    edges = np.flatnonzero(np.diff(np.r_[False, flags, False].astype(int)))
    return [slice(int(begin), int(end)) for begin, end in zip(edges[::2], edges[1::2], strict=True)]
