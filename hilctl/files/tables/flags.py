"""Columns in which a tracker says that it has lost the body: `valid`, `occluded`, `residual` and the like."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from . import words as w
from .groups import Group
from .headings import Heading, words_of
from .sheet import number

_CUES = w.SEEN | w.LOST | w.QUALITY | {"residual", "status", "state"}
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def flags_of(group: Group, headings: Sequence[Heading]) -> list[Heading]:
    """The columns that may say whether `group` was seen."""
    allowed = _CUES | w.TRACKING_FILLER | group.owner | w.KINDS - w.GRIPPER
    return [
        heading
        for heading in headings
        if _CUES.intersection(heading.words)
        and allowed.issuperset(heading.words)
        and (heading.index is None or str(heading.index) in group.owner)
    ]


def marks_lost(flag: Heading, cells: Sequence[str]) -> NDArray[np.bool_]:
    verdicts = {cell: _is_lost(set(flag.words), cell) for cell in set(cells)}
    return np.array([verdicts[cell] for cell in cells], bool)


def _is_lost(name: set[str], cell: str) -> bool:
    value = _TRUTHS.get(cell.strip().lower(), number(cell))
    if value is None:
        words = set(words_of(cell))
        return bool(words & w.SEEN if "not" in words else words & w.LOST)
    if name & w.LOST:
        return value == 1
    if "residual" in name:
        return value == -1
    # A status's numbers are each maker's own.
    return bool(name & (w.SEEN | w.QUALITY)) and not name & {"status", "state"} and value <= 0
