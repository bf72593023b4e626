"""One path from demonstrations among objects, with each part tied to the object that it depends on."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from hilctl.errors import InputError
from hilctl.geometry.poses import PoseLike
from hilctl.models import checks, tables
from hilctl.models.fitting.alignment import align, check_agreement
from hilctl.models.fitting.events import REACH, Event, Outline, find_events
from hilctl.models.fitting.preparation import PreparedDemo
from hilctl.models.fitting.splines import condensed
from hilctl.models.grips import CLEAR
from hilctl.models.objects import BASE, LONGEST_NAME, MOST_OBJECTS, Objects, Tie, blend, displaced, turned
from hilctl.trajectory import Array, Trajectory

Frames: TypeAlias = Mapping[str, PoseLike] | Sequence[Mapping[str, PoseLike]]
"""For each demonstration, `T_base_object` by name: one pose, or a `Trajectory` on the same clock."""

_IDENTITY = np.array([0.0, 0, 0, 0, 0, 0, 1])
_NOISE = 0.003  # m by which a person misses the same place twice
_CLEARLY = 3.0  # times less spread, for a frame to take a stretch with no event in it
_CLOSING = 0.05  # s into a grasp, from which the fingers may move the object
_SHORTEST_PASS = 0.5  # s, for two takes, whose paths may just cross. More are less likely to


def tie(
    takes: list[PreparedDemo],
    demos: Sequence[Trajectory],
    frames: Frames,
    choices: Mapping[str, str],
    max_spread: float | None,
) -> PreparedDemo:
    """The path for the objects' mean poses. `choices` names the frame of any event."""
    names, scenes, fixed, moved = _scenes(demos, frames)
    if takes[0].space == "joint" or demos[0].relative_to:
        have = "joints" if takes[0].space == "joint" else f"poses relative to {demos[0].relative_to}"
        raise InputError(f"only poses in the base frame can be tied to objects, and these are {have}")
    outlines = [Outline.of(take) for take in takes]
    found = _alike(
        [
            find_events(outline, dict(zip(names, scene[:, :3], strict=True)), fixed)
            for outline, scene in zip(outlines, scenes, strict=True)
        ]
    )
    labels = _labels(found[0])
    if not isinstance(choices, Mapping):
        raise InputError(f'ties is {choices!r}; give a frame for each event, as in {{"release": "tray"}}')
    for label, frame in choices.items():
        checks.choice(f"the frame of the {label}", frame, [*names, BASE])
    for i, label in enumerate(labels):
        places = np.array([each.place(events[i].start) for each, events in zip(outlines, found, strict=True)])
        spreads = dict(zip([*names, BASE], _spreads(places[:, None], scenes)[:, 0] + _NOISE, strict=True))
        best = min(spreads, key=spreads.__getitem__)
        usual = Counter(events[i].frame for events in found).most_common(1)[0][0]
        frame = choices.get(label, best if 2 * spreads[best] < spreads[usual] else usual)
        for events in found:
            events[i] = events[i]._replace(frame=frame)

    held_in = partial(_held, fixed=fixed, moved=moved)
    if len(takes) == 1:
        path, outline, events, shown = takes[0], outlines[0], found[0], scenes[0]
    else:
        turns = [Rotation.from_quat(poses[:, 3:]).mean().as_quat() for poses in scenes.swapaxes(0, 1)]
        shown = np.hstack([scenes[:, :, :3].mean(axis=0), turns])
        path, outline, events = _mean(
            takes, outlines, found, names, scenes, shown, held_in, choices, max_spread
        )
    ties = _ties(outline, events)
    for label in choices:
        checks.choice("the event of a tie", label, [each.event for each in ties])
    objects = Objects(names, shown, _shares(outline, ties, names), tuple(ties), held_in(events))
    return replace(path, objects=objects)


def _held(events: list[Event], fixed: set[str], moved: set[str]) -> dict[str, float]:
    """The phase from which the tool moves each object that it does move."""
    held: dict[str, float] = {}
    for i, event in reversed([*enumerate(events)][1:]):
        # What a camera saw only once seems to stay put too, so only a return to it is taken as proof.
        returns = event.frame in fixed and event.frame in [later.frame for later in events[i + 1 : -1]]
        if event.frame in moved or (event.kind == "grasp" and event.frame != BASE and not returns):
            held[event.frame] = float(event.start) + _CLOSING
    return held


def poses_met(demo: Trajectory) -> dict[str, Array]:
    """`T_base_object` of each of a take's objects, as the tool came to it."""
    return {name: _met(demo, track, name)[0] for name, track in demo.objects().items()}


def _mean(
    takes: list[PreparedDemo],
    outlines: list[Outline],
    found: list[list[Event]],
    names: tuple[str, ...],
    scenes: Array,
    shown: Array,
    held_in: Callable[[list[Event]], dict[str, float]],
    choices: Mapping[str, str],
    max_spread: float | None,
) -> tuple[PreparedDemo, Outline, list[Event]]:
    """The path that comes nearest to every take when it is moved to that take's scene."""
    oriented, alike = takes[0].space == "pose", []
    takes = [PreparedDemo(*condensed(take), take.space, take.others) for take in takes]
    for take, outline, events, scene in zip(takes, outlines, found, scenes, strict=True):
        shares = tables.resample(take.t, outline.t, _shares(outline, _ties(outline, events), names))
        values = displaced(take.values, shares, scene, shown, oriented)
        alike.append(replace(take, values=values))
    for take, other in zip(takes, alike, strict=True):  # the objects' turns are out of it only now
        if other.values[0, 3:] @ alike[0].values[0, 3:] < 0:
            take.values[:, 3:], other.values[:, 3:] = -take.values[:, 3:], -other.values[:, 3:]
    mean, stamps, typical = align(alike)
    outline, t = Outline.of(mean), mean.t
    events = [
        event._replace(start=float(start), end=float(end))
        for event in found[typical]
        for start, end in [np.interp([event.start, event.end], stamps[typical], t)]
    ]
    values = np.array(
        [tables.resample(s, take.t, take.values) for take, s in zip(takes, stamps, strict=True)]
    )

    def shares_of(events: list[Event]) -> Array:
        return tables.resample(t, outline.t, _shares(outline, _ties(outline, events), names))

    def solve(events: list[Event]) -> tuple[Array, Array]:
        """Least squares on x = A p + c, and each take's miss. A half turn can leave A singular."""
        shares = shares_of(events)
        matrices, shifts, turns = zip(*(blend(shares, shown, scene) for scene in scenes), strict=True)
        A, x = np.array(matrices), (values[:, :, :3] - shifts)[..., None]
        normal = (A.swapaxes(2, 3) @ A).sum(axis=0) + 1e-3 * np.eye(3)
        p = np.linalg.solve(normal, (A.swapaxes(2, 3) @ x).sum(axis=0) + 1e-3 * mean.values[:, :3, None])
        quats = values[:, :, 3:]
        if oriented:
            quats = np.array([turned(turn.inv(), q) for turn, q in zip(turns, quats, strict=True)])
        misses = np.concatenate([(x - A @ p)[..., 0], quats - quats.mean(axis=0)], axis=2)
        return np.hstack([p[..., 0], quats.mean(axis=0)]), misses

    path, misses = solve(events)
    unexplained = np.sqrt(np.mean(np.sum(misses[:, :, :3] ** 2, axis=2), axis=0))
    spreads = _spreads(values[:, :, :3], scenes) + _NOISE
    # An object says nothing of the path once the tool has moved it, nor from afar, where its turn is a lever.
    held = held_in(events)
    for k, name in enumerate(names):
        far = np.linalg.norm(path[:, :3] - shown[k, :3], axis=1) > REACH * outline.near
        spreads[k, far | (t > held.get(name, np.inf))] = np.inf
    best = np.where(_CLEARLY * spreads.min(axis=0) < unexplained, spreads.argmin(axis=0), -1)
    least = _SHORTEST_PASS / min(len(takes) - 1, 5)
    if passes := _passes(outline, t, best, [*names, BASE], _ties(outline, events), least):
        labelled = zip(_labels(passes), passes, strict=True)
        passes = [each._replace(frame=choices.get(label, each.frame)) for label, each in labelled]
        events = sorted(events + passes, key=lambda event: event.start)
        path, misses = solve(events)
    # Between two ties, an object's turn swings the path on a long lever, and a person may well go straight.
    shares = shares_of(events)
    levers = np.linalg.norm(path[:, None, :3] - shown[:, :3], axis=2)
    leeway = tables.angles(scenes[:, :, 3:], shown[:, 3:]) @ (2 * shares * (1 - shares) * levers).T
    check_agreement(mean := replace(mean, values=path), misses, max_spread, leeway)
    return mean, outline, events


def _spreads(points: Array, scenes: Array) -> Array:
    """(objects and the base, rows): the RMS distance of (takes, rows, 3) from their mean in each frame, m."""
    spreads = []
    for poses in [*scenes.swapaxes(0, 1), np.tile(_IDENTITY, (len(scenes), 1))]:
        local = (points - poses[:, None, :3]) @ Rotation.from_quat(poses[:, 3:]).as_matrix()
        spreads.append(np.sqrt(local.var(axis=0).sum(axis=1)))
    return np.array(spreads)


def _passes(
    path: Outline, t: Array, best: Array, frames: list[str], ties: list[Tie], least: float
) -> list[Event]:
    """The stretches between ties in which one frame is `best` for `least` s. It is −1 where none is.

    The path needs room to go from one frame to another, so a pass gives way to a tie and to a longer pass.
    """
    travelled, tied, passes = np.interp(t, path.t, _travelled(path)), [*ties], []
    stretches = [rows for rows in tables.stretches(best) if best[rows[0]] >= 0]
    for rows in sorted(stretches, key=len, reverse=True):
        frame, free = frames[best[rows[0]]], np.ones(len(rows), bool)
        for each in tied:
            first, last = np.interp([each.start, each.end], t, travelled)
            room = path.near * (each.frame != frame)
            free &= (travelled[rows] < first - room) | (travelled[rows] > last + room)
        for part in (rows[own] for own in tables.stretches(free) if free[own[0]]):
            if t[part[-1]] - t[part[0]] >= least:
                passes.append(Event("pass", t[part[0]], t[part[-1]], frame))
                tied.append(Tie("pass", frame, t[part[0]], t[part[-1]]))
    return sorted(passes, key=lambda event: event.start)


def _ties(path: Outline, events: list[Event]) -> list[Tie]:
    """Each event, with as much of the way to it and from it as is near, up to a third."""
    travelled, last = _travelled(path), len(path.t) - 1
    rows = [[min(round(phase / path.t[1]), last) for phase in (event.start, event.end)] for event in events]

    def edge(kind: str, way: NDArray[np.intp]) -> int:
        radius = path.near if kind in ("grasp", "release", "contact") else CLEAR
        away = np.linalg.norm(path.points[way, :3] - path.points[way[0], :3], axis=1) > radius
        along = abs(travelled[way] - travelled[way[0]])
        return int(way[max((away | (along > along[-1] / 3)).argmax() - 1, 0)])

    for i, (before, after) in enumerate(pairwise(events)):
        way = np.arange(rows[i][1], max(rows[i][1], rows[i + 1][0]) + 1)
        rows[i][1], rows[i + 1][0] = edge(before.kind, way), edge(after.kind, way[::-1])
    return [
        Tie(label, event.frame, float(path.t[first]), float(path.t[end]), event.shown_by)
        for label, event, (first, end) in zip(_labels(events), events, rows, strict=True)
    ]


def _shares(path: Outline, ties: list[Tie], names: tuple[str, ...]) -> Array:
    """They pass from tie to tie by the distance travelled, evenly but for a smooth start and end."""
    x = np.linspace(0, 1, 1001)
    eased = np.cumsum(1 - np.cos(np.pi * np.minimum(3 * np.minimum(x, 1 - x), 1.0)))
    travelled, own = _travelled(path), [np.array(names) == each.frame for each in ties]
    shares = np.tile(own[0].astype(float), (len(path.t), 1))
    for i, (before, after) in enumerate(pairwise(ties)):
        first, last = np.interp([before.end, after.start], path.t, travelled)
        done = np.interp((travelled - first) / max(last - first, 1e-9), x, eased / eased[-1])
        shares += np.outer(done, own[i + 1].astype(float) - own[i])
    return np.asarray(shares.round(12).clip(0, 1))


def _travelled(path: Outline) -> Array:
    """In m. Time counts a little, so that it rises even between two events at one place."""
    return tables.arc_length(path.points) + 0.002 * path.t


def _labels(events: list[Event]) -> list[str]:
    kinds = [event.kind for event in events]
    return [f"{k} {kinds[: i + 1].count(k)}" if kinds.count(k) > 1 else k for i, k in enumerate(kinds)]


def _alike(found: list[list[Event]]) -> list[list[Event]]:
    """The events that all takes share. Contacts that differ are left to their spread."""
    if len({tuple(_labels(events)) for events in found}) > 1:
        found = [[event for event in events if event.kind != "contact"] for events in found]
    grips = [", ".join(event.kind for event in events[1:-1]) or "no grip" for events in found]
    for number, own in enumerate(grips, 1):
        if own != grips[0]:
            raise InputError(
                f"demonstration {number} has {own}, and the first has {grips[0]}; show them alike"
            )
    return found


def _scenes(demos: Sequence[Trajectory], frames: Frames) -> tuple[tuple[str, ...], Array, set[str], set[str]]:
    """The names, their (demonstrations, objects, 7) poses, and which are known to stay put or to move."""
    frames = [frames] if isinstance(frames, Mapping) else frames
    listed = isinstance(frames, list | tuple) and all(isinstance(each, Mapping) for each in frames)
    if not listed or len(frames) != len(demos):
        raise InputError(f'give frames as {len(demos)} of {{"cup": T_base_cup}}: one for each demonstration')
    names = tuple(frames[0])
    checks.number("the number of objects", len(names), 1, MOST_OBJECTS)
    for name in names:
        if not (isinstance(name, str) and name.isprintable() and 0 < len(name.encode()) <= LONGEST_NAME):
            raise InputError(f"{name!r} cannot name an object; use text of 1 to {LONGEST_NAME} bytes")
    if BASE in names:
        raise InputError(f"{BASE!r} is the arm's own frame; give the object another name")
    scenes, tracked, moved = np.tile(_IDENTITY, (len(demos), len(names), 1)), set(), set()
    for n, (demo, scene) in enumerate(zip(demos, frames, strict=True)):
        if set(scene) != set(names):
            raise InputError(
                f"demonstration {n + 1} has the objects {', '.join(map(str, scene)) or 'none'}, and the "
                f"first has {', '.join(names)}; give each the same"
            )
        for k, name in enumerate(names):
            what, pose = f"the pose of {name} in demonstration {n + 1}", scene[name]
            if isinstance(pose, Trajectory):
                pose, stays, moves = _met(demo, pose, what)
                tracked |= {(n, name)} if stays else set()
                moved |= {name} if moves else set()
            point = checks.point(what, pose)
            scenes[n, k, : len(point)] = point
    return (
        names,
        scenes,
        {name for name in names if all((n, name) in tracked for n in range(len(demos)))},
        moved,
    )


def _met(demo: Trajectory, track: Trajectory, what: str) -> tuple[Array, bool, bool]:
    """An object's pose as the tool comes to it, and whether it is then seen to stay there, or to move."""
    if track.position is None or demo.position is None:
        raise InputError(f"{what} has no positions, or the demonstration has none")
    poses = track.position if track.quat_xyzw is None else np.hstack([track.position, track.quat_xyzw])
    seen = np.isfinite(poses).all(axis=1)
    if not seen.any():
        raise InputError(f"{what} is not known: it was never in view")
    t, poses, known = track.t[seen], poses[seen], np.flatnonzero(np.isfinite(demo.position).all(axis=1))
    known = known[:: 1 + len(known) // 5000]
    latest = (np.searchsorted(t, demo.t[known], "right") - 1).clip(0)
    distances = np.linalg.norm(demo.position[known] - poses[latest, :3], axis=1)
    last = latest[(distances < distances.min() + CLEAR / 2).argmax()]
    # The mean of the last half second, as far back as it lay still, has less of a camera's noise.
    shifts = np.linalg.norm(poses[:, :3] - poses[last, :3], axis=1)
    still = poses[(t > t[last] - 0.5) & (t <= t[last]) & (shifts < _NOISE)]
    pose = still.mean(axis=0)
    if len(pose) == 7:
        pose[3:] = Rotation.from_quat(still[:, 3:]).mean().as_quat()
    moves = bool(shifts[last : latest[-1] + 1].max() > CLEAR)
    return pose, not moves and np.diff(np.r_[t[last:], demo.t[-1]]).max() < 1.0, moves
