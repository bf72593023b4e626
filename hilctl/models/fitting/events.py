"""What happens in a demonstration, and which object is nearest each time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, minimum_filter1d
from scipy.spatial import KDTree

from hilctl.models import tables
from hilctl.models.fitting.preparation import PreparedDemo
from hilctl.models.grips import CLEAR, grasps_and_releases, stay
from hilctl.models.objects import BASE
from hilctl.trajectory import Array

_NEAR = 0.1  # m
REACH = 2.5  # times `near`: from farther, no grip, contact or pass is an object's
_CLOSE = 1.5  # times `near`: nor is an end of the path, or a halt with no force to show for it
_FORCE = 5.0  # N
_STILL = 0.01  # m/s
_BRIEFEST = 0.1  # s of contact
_STEEP, _LEVEL = 0.7, 0.25  # the sines of a way that leaves a surface, and of one that keeps along it


class Event(NamedTuple):
    """A "start", "grasp", "release", "contact", "pass" or "end", between two phases (s), and its frame."""

    kind: str
    start: float
    end: float
    frame: str
    shown_by: str = ""  # "force" or "halt", for a contact


class Outline(NamedTuple):
    """A demonstration at the even phases `t` (s), with the tremor taken out of its `points` (m)."""

    t: Array
    points: Array
    carried: dict[str, Array]

    @classmethod
    def of(cls, take: PreparedDemo) -> "Outline":
        t = tables.grid(take.duration)
        points = tables.resample(t, take.t, take.values) * take.scale
        return cls(t, gaussian_filter1d(points, 2.0, axis=0, mode="nearest"), take.carried(t))

    @property
    def near(self) -> float:
        """How far from an event the path moves with its object, m. It grows with a path beyond 0.6 m."""
        return max(_NEAR, float(np.linalg.norm(np.ptp(self.points[:, :3], axis=0))) / 6)

    def place(self, phase: float) -> Array:
        return np.asarray(self.points[min(round(phase / self.t[1]), len(self.t) - 1), :3])


def find_events(take: Outline, origins: dict[str, Array], fixed: set[str]) -> list[Event]:
    """The events in their order, each with the nearest object that is not in the gripper.

    An object that has been put down is from then on part of what it was put on. A grasp lifts the nearest
    object, unless that is known to be `fixed`.
    """
    # Where each object lies at each phase, and whose frame that place belongs to.
    places = np.tile(np.array([*origins.values()]), (len(take.t), 1, 1))
    frames = np.tile(np.array([*origins], object), (len(take.t), 1))

    def nearest(phase: float, within: float) -> tuple[int | None, str]:
        row = min(round(phase / take.t[1]), len(take.t) - 1)
        distances = np.linalg.norm(places[row] - take.place(phase), axis=1)
        index = int(distances.argmin())
        return (index, frames[row, index]) if distances[index] < within * take.near else (None, BASE)

    def lift(index: int | None, phase: float) -> int | None:
        if index is None or [*origins][index] in fixed:
            return None
        places[take.t >= phase, index] = np.inf
        return index

    grips, begins_holding = grasps_and_releases(take.t, take.points[:, :3], take.carried)
    held = lift(nearest(0.0, 1.0)[0], 0.0) if begins_holding else None
    events, free = [Event("start", 0.0, 0.0, nearest(0.0, _CLOSE)[1])], np.ones(len(take.t), bool)
    for grip in grips:
        index, frame = nearest(grip.start, REACH)
        last, later = events[-1], take.t > grip.start
        if grip.grasp:
            held = lift(index, grip.start) if held is None else held
        if last.kind == "grasp" and np.linalg.norm(take.place(grip.start) - take.place(last.start)) < CLEAR:
            frame = last.frame  # it is put back
        if not grip.grasp and held is not None:
            places[later, held], frames[later, held], held = take.place(grip.start), frame, None
        events.append(Event("grasp" if grip.grasp else "release", grip.start, grip.end, frame))
        first, end = stay(take.t, take.points[:, :3], grip)
        free &= (take.t < first) | (take.t > end)
    events.append(Event("end", take.t[-1], take.t[-1], nearest(take.t[-1], _CLOSE)[1]))

    # A guiding hand can cancel the force, so a halt at an object that has no grip counts as contact too.
    distances = np.linalg.norm(places - take.points[:, None, :3], axis=2)
    closest, owners = distances.min(axis=1) / take.near, frames[range(len(frames)), distances.argmin(axis=1)]
    velocity = np.gradient(take.points[:, :3], take.t, axis=0)
    still = np.linalg.norm(velocity, axis=1) < 3 * _STILL
    gripped = np.isin(owners, [event.frame for event in events if event.kind in ("grasp", "release")])
    force = _force(take)
    pressing = _pressing(take, force, velocity) & (closest < REACH)
    close = still & (closest < _CLOSE) & ~gripped
    halts = close | (still & pressing)
    for rows in tables.stretches(still):
        if halts[rows].any():  # a hand that only pauses leaves a force too, which friction holds
            halts[rows] &= _comes_up_to(take, rows, places[rows[0], distances[rows[0]].argmin()])
    for end in take.points[[0, -1], :3]:
        free &= np.linalg.norm(take.points[:, :3] - end, axis=1) > CLEAR
    # A force that sets in as the tool comes to rest belongs to that halt.
    sliding = _lasting(take, pressing & ~still)
    for rows in tables.stretches(pressing):
        if sliding[rows].any():  # the reading's error can be as large, and changes along the way
            sliding[rows] &= _meets(take, force, rows)
    touching = free & (halts | sliding)
    # The path needs room to pass from one object to another, and a contact gives way for that.
    travelled, crowded = tables.arc_length(take.points), np.zeros(len(take.t), bool)
    for frame in set(owners[touching]):
        others = [
            event.start
            for event in events
            if event.frame != frame and (event.frame != BASE or event.kind in ("grasp", "release"))
        ]
        marks = np.interp([*others, *take.t[touching & (owners != frame)]], take.t, travelled)
        if len(marks):
            crowded |= (owners == frame) & (KDTree(marks[:, None]).query(travelled[:, None])[0] < take.near)
    for row in np.flatnonzero(touching & ~crowded):
        after = sum(event.start < take.t[row] for event in events)
        last, sign = events[after - 1], "halt" if close[row] else "force"
        if (last.kind, last.frame) == ("contact", owners[row]):
            events[after - 1] = last._replace(end=take.t[row], shown_by=sign if close[row] else last.shown_by)
        else:
            events.insert(after, Event("contact", take.t[row], take.t[row], owners[row], sign))
    for end, beside in (0, 1), (-1, -2):  # a lift that ends with the object in the gripper has no nearest
        apart = np.linalg.norm(take.place(events[end].start) - take.place(events[beside].start))
        if len(events) > 2 and events[end].frame == BASE and apart < _CLOSE * take.near:
            events[end] = events[end]._replace(frame=events[beside].frame)
    return events


def _comes_up_to(take: Outline, halt: NDArray[np.intp], origin: Array) -> bool:
    """Whether the tool halts at something, and does not just pause on its way.

    Then it comes down or toward the object and gets no farther, or leaves in that way, or works there.
    """
    first, last, sides = halt[0], halt[-1], []
    if np.linalg.norm(take.points[halt, 3:] - take.points[first, 3:], axis=1).max() > 2 * CLEAR:
        return True  # it turns on the spot, as to pour
    for way in take.points[first::-1, :3], take.points[last:, :3]:
        away = way - way[0]
        sides.append(away[(np.linalg.norm(away, axis=1) > CLEAR).argmax()] / CLEAR)
    outward = take.points[first, :3] - origin
    rises = np.array([[0, 0, 1.0], outward / (np.linalg.norm(outward) + 1e-9)]) @ np.transpose(sides)
    return bool(((rises.max(axis=1) > _STEEP) & (rises.min(axis=1) > -_LEVEL)).any())


def _meets(take: Outline, force: Array, rows: NDArray[np.intp]) -> bool:
    """Whether the tool comes to these rows against the force, or leaves them with it, as at a surface."""
    for row, way in (rows[0], take.points[rows[0] :: -1, :3]), (rows[-1], take.points[rows[-1] :, :3]):
        away = (way - way[0])[tables.arc_length(way) < take.near]
        distances = np.linalg.norm(away, axis=1)
        clear = distances > CLEAR
        if not clear.any() or (away @ force[row] > distances * np.linalg.norm(force[row]) / 2)[clear].any():
            return True
    return False


def _force(take: Outline) -> Array:
    """In N. The first reading counts as a bias only if the rest bear that out: a hand may push already."""
    if "wrench" not in take.carried:
        return np.zeros((len(take.t), 3))
    force = gaussian_filter1d(take.carried["wrench"][:, :3], 2.0, axis=0)
    return np.asarray(min(force, force - force[0], key=lambda each: np.median(np.linalg.norm(each, axis=1))))


def _pressing(take: Outline, force: Array, velocity: Array) -> NDArray[np.bool_]:
    """Where a force acts that the tool does not give way to, as it would to a hand, and that is no weight."""
    size = np.linalg.norm(force, axis=1)
    resisted = (
        (size > _FORCE) & (np.sum(force * velocity, axis=1) < _STILL * size) & (force[:, 2] > -size / 2)
    )
    return _lasting(take, resisted)


def _lasting(take: Outline, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.asarray(minimum_filter1d(rows, max(round(_BRIEFEST / take.t[1]), 1)))
