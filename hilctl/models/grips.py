"""What a demonstration did with the fingers, and which parts of its path that pins down."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hilctl.messages.control import GripEvent
from hilctl.trajectory import Array

LEAST_CHANGE = 0.004  # m: less is sensor noise, or the object giving
SHUT = 0.002  # m between fingers that have closed all the way
PAUSE = 0.3  # s for which the fingers rest between two moves
STEP_TIME = 0.07  # s: no gripper shuts so fast, so such a width is a command, as from a trigger
CLEAR = 0.02  # m from a grip's place, beyond which a new goal may bend the path


class Anchors(NamedTuple):
    """Stretches of phase, each from its start to its end, that a new goal must not bend.

    Attributes:
        fixed: These stay where they were shown.
        rigid: This one moves with the goal, as one body.
    """

    fixed: list[tuple[float, float]]
    rigid: tuple[float, float] | None


def grip_events(phases: Array, carried: dict[str, Array]) -> list[GripEvent]:
    """Each move of the fingers. A closing is a grasp if something stopped it, or if it went all the way.

    Where the recording does not say whether the fingers held something, the last closing before they
    open again is taken to have been stopped.
    """
    if (widths := carried.get("gripper")) is None:
        return []
    events, moves, grasping = [], _moves(phases, widths), carried.get("grasping")
    for (first, last), following in zip(moves, [*moves[1:], None], strict=False):
        start, end, width = float(phases[first]), float(phases[last]), float(widths[last])
        if width > widths[first]:
            holds = False
        elif grasping is not None:
            holds = bool(grasping[last : following[0] + 1 if following else None].max() > 0.5)
        elif width > SHUT:
            holds = following is None or bool(widths[following[1]] > width)
        else:
            holds = end - start < STEP_TIME
        events.append(GripEvent(start, end, max(width, 0.0), holds or width <= SHUT, holds))
    return events


def begins_holding(carried: dict[str, Array], events: list[GripEvent]) -> bool | None:
    """Whether the fingers held something at the start; None if the recording cannot tell."""
    if "grasping" in carried:
        return bool(carried["grasping"][0] > 0.5)
    return False if events and events[0].width < carried["gripper"][0] else None


def grasps_and_releases(
    phases: Array, points: Array, carried: dict[str, Array]
) -> tuple[list[GripEvent], bool]:
    """The moves of the fingers that take or free something, and whether they begin by holding it."""
    events = grip_events(phases, carried)
    held = begins_holding(carried, events)
    if held is None and events:  # an early opening makes ready for a grasp, and a late one lets go
        place = points[np.searchsorted(phases, events[0].start)]
        held = bool(np.linalg.norm(place - points[-1]) < np.linalg.norm(place - points[0]))
    pairs = pairwise([GripEvent(0, 0, 0, bool(held)), *events])
    return [event for before, event in pairs if event.grasp or before.grasp], bool(held)


def stay(phases: Array, points: Array, event: GripEvent) -> tuple[float, float]:
    """The phases between which the tool is at the event's place."""
    first, last = np.searchsorted(phases, [event.start, event.end])
    before = np.flatnonzero(np.linalg.norm(points[:first] - points[first], axis=1) > CLEAR)
    after = np.flatnonzero(np.linalg.norm(points[last:] - points[last], axis=1) > CLEAR)
    return phases[before[-1] if len(before) else 0], phases[last + after[0] if len(after) else -1]


def anchors(phases: Array, points: Array, carried: dict[str, Array]) -> Anchors:
    """Every grasp stays where it was shown, and the last release moves with the goal.

    A grasp that the path never leaves again is the goal itself. `points` are the path's, in metres.
    """
    grips = grasps_and_releases(phases, points, carried)[0]
    stays = [stay(phases, points, event) for event in grips]
    if not grips or (grips[-1].grasp and stays[-1][1] < phases[-1]):
        return Anchors(stays, None)
    # Where two places lie so close that their stays meet, the path bends between the fingers' moves.
    if len(grips) > 1 and stays[-1][0] < stays[-2][1] + PAUSE:
        stays[-2:] = (stays[-2][0], grips[-2].end), (grips[-1].start, stays[-1][1])
    return Anchors(stays[:-1], stays[-1])


def _moves(phases: Array, widths: Array) -> list[tuple[int, int]]:
    """The rows at which each move of the fingers begins and ends."""
    moves, first, values, times = [], 0, widths.tolist(), phases.tolist()
    last, direction, margin = 0, 0.0, LEAST_CHANGE / 4
    for row, width in enumerate(values):
        if abs(change := width - values[last]) > margin:
            if change * direction <= 0 or times[row] - times[last] > PAUSE:
                moves.append((first, last))
                first, direction = row - 1, change
            last = row
    # The last millimetre of a move falls within the margin.
    ends = [(first, min(last + 1, len(values) - 1)) for first, last in [*moves, (first, last)]]
    return [(first, last) for first, last in ends if abs(values[last] - values[first]) > LEAST_CHANGE]
