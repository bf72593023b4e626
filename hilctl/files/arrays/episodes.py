"""Splits a file's arrays into its episodes: numbered groups, a stack, or rows with an episode's number."""

import re
from collections import defaultdict

import numpy as np

from hilctl.errors import InputError

from ..limits import MAX_EPISODES
from ..naming import listed
from ..options import question
from .named import LONGEST_SETTING, MATRICES, UNREAD, Named
from .shapes import has_motion, is_clock

_EPISODE = "demo|demonstration|episode|ep|traj|trajectory|trial|take|run|rollout"
_NUMBERED = re.compile(rf"(?:^|/)(?:(?:{_EPISODE})[ _-]?)?(\d{{1,18}})(?=/|$)", re.IGNORECASE)
_COUNTER = re.compile(r"(episode|demo|trial)([ _]?(index|idx|id))?", re.IGNORECASE)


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
        if name in chosen or not array.ndim or _COUNTER.fullmatch(name)
    }


def episodes(arrays: Named, may_stack: bool) -> dict[int | None, Named]:
    """In the order of their numbers. A file without episodes gives all its arrays under None."""
    found = _by_group(arrays) or (_by_stack(arrays) if may_stack else {}) or _by_counter(arrays)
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
    _check_count(len(groups))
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
            _check_count(count)
            own = [n for n, a in arrays.items() if a.shape[:1] == (count,) and not is_clock(n, a.shape)]
            return {i: arrays | {n: np.asarray(arrays[n][i]) for n in own} for i in range(count)}
    return {}


def _by_counter(arrays: Named) -> dict[int, Named]:
    name = next((name for name, a in arrays.items() if _COUNTER.fullmatch(name) and a.ndim == 1), None)
    if name is None or (counter := arrays[name]).dtype.kind not in "fiu" or len(counter) < 2:
        return {}
    if not (np.isfinite(counter).all() and (counter == np.round(counter)).all()):
        raise InputError(f"its {name!r} is not a whole number in every sample")
    order = np.argsort(counter, kind="stable")
    numbers, starts = np.unique(counter[order], return_index=True)
    _check_count(len(numbers))
    return {
        int(number): {
            n: a[rows] if a.shape[:1] == counter.shape else a for n, a in arrays.items() if n != name
        }
        for number, rows in zip(numbers, np.split(order, starts[1:]), strict=True)
    }


def _check_count(count: int) -> None:
    if count > MAX_EPISODES:
        raise InputError(
            f"it holds {count:,} episodes, and the limit is {MAX_EPISODES:,}; save those you need"
        )
