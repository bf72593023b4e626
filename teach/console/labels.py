"""The words in the view, and what they point at."""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.messages.trackers import Body

from .handler import CommandHandler
from .monitor import CellMonitor
from .selection import Loaded

_MOST_BODIES = 32
_BASE = Body((0, 0, 0), (0, 0, 0, 1), True)


class ShownTake(NamedTuple):
    """What the open step shows: the seconds that are kept, and the frame of the poses if that is in view."""

    loaded: Loaded | None
    part: tuple[float, float]
    frame: Body | None


def shown_take(handler: CommandHandler) -> ShownTake:
    selections = {"learn": handler.demo, "run": handler.runs.skill, "library": handler.library.selection}
    loaded = selections[handler.step].loaded if handler.step in selections else None
    part = handler.trim if handler.step == "learn" else loaded and loaded.part
    relative_to = loaded and loaded.entry.relative_to
    return ShownTake(
        loaded, part or (0, math.inf), handler.monitor.body(relative_to) if relative_to else _BASE
    )


def drawn_bodies(monitor: CellMonitor) -> dict[str, Body]:
    return dict(islice(monitor.bodies().items(), _MOST_BODIES))


def labels(handler: CommandHandler) -> list[tuple[str, list[float], bool]]:
    """Each one's text, its point in the base frame, and whether it warns."""
    found = [(name, np.array(body.position), False) for name, body in drawn_bodies(handler.monitor).items()]
    if where := handler.runs.next_path.refused_at:
        found.append(("Refused here", np.array(where), True))
    loaded, (start, end), frame = shown_take(handler)
    if loaded and loaded.take and frame and handler.step != "run":
        for grip in loaded.take.grips:
            cut = grip.start < start or grip.end > end
            point = Rotation.from_quat(frame.quat_xyzw).apply(grip.position) + frame.position
            found.append((f"{grip.name}, cut off" if cut else grip.name, point, cut))
    return [(text, point.round(3).tolist(), warns) for text, point, warns in found]
