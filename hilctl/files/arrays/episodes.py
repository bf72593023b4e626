"""Splits a file's arrays into its episodes: numbered groups, or a stack."""

import re
from collections import defaultdict

import numpy as np

from hilctl.errors import InputError

from ..limits import check_episodes
from ..naming import listed
from ..options import question
from ..tables.rows import COUNTER, EPISODE
from .named import LONGEST_SETTING, MATRICES, UNREAD, Named
from .shapes import has_motion, is_clock

_NUMBERED = re.compile(rf"(?:^|/)(?:(?:{EPISODE})[ _-]?)?(\d{{1,18}})(?=/|$)", re.IGNORECASE)


def selected(arrays: Named, part: str | None) -> Named:
    """The arrays whose paths start with, or else hold, one of the names in `part`; and all settings."""
    if part is None:
        return arrays
    chosen = set()
    for name in part.split(","):
        key = f"/{name.strip(' /')}/"
        anywhere = {path for path in arrays if key in f"/{path}/"}
        if not (matches := {path for path in anywhere if f"/{path}/".startswith(key)} or anywhere):
            raise InputError(f"it has no array or group {name!r}; give --part some of {listed(arrays)}")
        chosen |= matches
    return {
        name: array
        for name, array in arrays.items()
        if name in chosen or not array.ndim or COUNTER.fullmatch(name)
    }


def episodes(arrays: Named, may_stack: bool) -> dict[int | None, Named]:
    """In the order of their numbers. A file without episodes gives all its arrays under None."""
    found = _by_group(arrays) or (_by_stack(arrays) if may_stack else {})
    return {number: found[number] for number in sorted(found)} if found else {None: arrays}


def _by_group(arrays: Named) -> dict[int, Named]:
    groups: dict[int, Named] = defaultdict(dict)
    shared = {}
    for name, array in arrays.items():
        if not (match := _NUMBERED.search(name)):
            shared[name] = array
        elif (rest := (name[: match.start()] + name[match.end() :]).strip("/")) in groups[int(match[1])]:
            raise InputError(f"two of its arrays are {rest!r} of episode {match[1]}; choose one with --part")
        else:
            groups[int(match[1])][rest] = array
    check_episodes(len(groups))
    groups = {number: own for number, own in groups.items() if any(a.ndim for a in own.values())}
    if all(len(own) == 1 and all(a.ndim == 1 for a in own.values()) for own in groups.values()):
        return {}  # numbered columns
    if has_motion(shared):
        if not has_motion(next(iter(groups.values()))):
            return {}
        series = {name: array for name, array in shared.items() if array.size > LONGEST_SETTING}
        if has_motion(series):
            inside = dict.fromkeys(name.partition("/")[0] for name in arrays if name not in shared)
            choices = {"the episodes": [*inside], "the single motion": [*series]}
            raise question(
                "it has episodes, and a motion beside them",
                {meaning: {"part": ",".join(names)} for meaning, names in choices.items()},
            )
    shared = {name: a if not a.ndim or is_clock(name, a.shape) else UNREAD for name, a in shared.items()}
    return {number: shared | own for number, own in groups.items()}


def _by_stack(arrays: Named) -> dict[int, Named]:
    """`(episodes, samples, columns)`. That there are fewer episodes than samples tells it from markers."""
    clocks = {array.shape for name, array in arrays.items() if is_clock(name, array.shape[-1:])}
    for name, array in arrays.items():
        if array.ndim < 3 or array.shape[1:] in MATRICES or not array.size:
            continue
        count, *shape = array.shape
        is_timed = any(clock[-1] in shape[:2] and clock[-1] > 4 for clock in clocks)
        if not is_timed and (count >= max(shape) or (count,) in clocks):
            continue
        if len(arrays) == 1 or has_motion({name: array[0]}):
            check_episodes(count)
            own = [n for n, a in arrays.items() if a.shape[:1] == (count,) and not is_clock(n, a.shape)]
            return {i: arrays | {n: np.asarray(arrays[n][i]) for n in own} for i in range(count)}
    return {}
