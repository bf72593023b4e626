"""Columns in which a tracker says that it has lost the body: `valid`, `occluded`, `residual` and the like."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..options import question
from . import words as w
from .groups import Group
from .header import Header
from .headings import Heading, words_of
from .sheet import number

_STATUS = {"status", "state"}
_CUES = w.SEEN | w.LOST | w.QUALITY | w.RESIDUAL | _STATUS
_OF_A_TRACKER = {"valid", "tracked", "tracking", "visible", "occluded"}
_TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def flags_of(body: Group, found: Sequence[Group], headings: Sequence[Heading]) -> list[Heading]:
    """The columns that may say whether `body` was seen, and are not about another of those `found`."""
    others = {word for group in found for word in group.owner} - body.owner | w.GRIPPER
    flags = [
        heading
        for heading in headings
        if _CUES.intersection(heading.words)
        and (heading.index is None or str(heading.index) in body.owner)
        and others.isdisjoint(heading.words)
        and (_is_about(body, heading) or _OF_A_TRACKER.intersection(heading.words))
    ]
    return [flag for flag in flags if _is_about(body, flag)] or flags


def lost_samples(header: Header, body: Group, flag: Heading, cells: Sequence[str]) -> NDArray[np.bool_]:
    """Which samples the flag marks. Asks if that would be all, or if its name leaves a doubt."""
    verdicts = {cell: _is_lost(set(flag.words), cell) for cell in set(cells)}
    shown, column = header.shown([flag.column]), [flag.column]
    skipping = {"leaving it out": {"columns": header.skipping(column)}}
    # A status's numbers are each maker's own.
    is_code = _STATUS.intersection(flag.words) and any(cell.strip()[:1].isdecimal() for cell in verdicts)
    is_sure = _is_about(body, flag) and not is_code
    if is_sure and all(verdicts.values()):
        raise question(f"{shown} marks every sample as lost", skipping)
    if not is_sure and len(set(verdicts.values())) > 1:
        meanings = {"0 or false as lost": "valid", "1 or true as lost": "lost"}
        choices = {
            meaning: {"columns": header.renaming(column, [name])} for meaning, name in meanings.items()
        }
        raise question(f"{shown} may mark the samples in which this body was lost", choices | skipping)
    return np.array([is_sure and verdicts[cell] for cell in cells], bool)


def _is_about(body: Group, flag: Heading) -> bool:
    return flag.owner <= _CUES | w.TRACKING_FILLER | body.owner


def _is_lost(name: set[str], cell: str) -> bool:
    value = _TRUTHS.get(cell.strip().lower(), number(cell))
    if value is None:
        words = set(words_of(cell))
        return bool(words & w.SEEN if "not" in words else words & w.LOST)
    if name & w.LOST:
        return value == 1
    if name & w.RESIDUAL:
        return value == -1
    return bool(name & (w.SEEN | w.QUALITY)) and value <= 0
