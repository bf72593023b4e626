"""Hands a file to its format's reader, which loads only then."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from hilctl.errors import InputError

from .formats import format_of
from .limits import check_episodes
from .options import ReadOptions, question
from .units import Samples

Episodes = dict[int | None, Callable[[], Samples]]
"""What reads each of a file's motions, by its number. That is None in a file without episodes."""


def open_episodes(path: Path, options: ReadOptions) -> Episodes:
    """Those that the file stores apart, or else those that a column counts."""
    if None not in (episodes := _stored(path, options)):
        return episodes
    if (counter := (samples := episodes[None]()).episodes) is None:
        return {None: lambda: samples}
    order = np.argsort(counter, kind="stable")
    numbers, starts = np.unique(counter[order], return_index=True)
    check_episodes(len(numbers))
    parts = zip(numbers, np.split(order, starts[1:]), strict=True)
    return {int(number): partial(samples.at, rows) for number, rows in parts}


def _stored(path: Path, options: ReadOptions) -> Episodes:
    if path.name == "metadata.yaml":
        path = path.parent
    kind = format_of(path)
    if kind == "bag":
        from .bags import read_bag

        options.refuse("a bag", "rotation", "part")
        return {None: lambda: read_bag(path, options)}
    options.refuse("a file that is not a bag", "topic", "base")
    if kind == "text":
        from .tables.text import read_text

        options.refuse("a table", "part")
        return {None: lambda: read_text(path, options)}
    if kind == "xlsx":
        from .workbook import read_workbook

        return {None: lambda: read_workbook(path, options)}
    if kind == "c3d":
        from .markers import read_c3d

        return {None: lambda: read_c3d(path, options)}
    from .arrays import open_arrays

    return open_arrays(path, kind, options)


def chosen(episodes: Episodes, options: ReadOptions, only_one: bool) -> Episodes:
    """The episodes that the user asked for."""
    first, *_ = numbers = list(episodes)
    has = f"it has {len(numbers):,} episodes, from {first} to {numbers[-1]}"
    if first is None:
        options.refuse("a file without episodes", "episode")
    elif options.episode is not None:
        if options.episode not in episodes:
            raise InputError(f"{has}, and none is numbered {options.episode}")
        return {options.episode: episodes[options.episode]}
    elif only_one and len(episodes) > 1:
        choices = {f"episode {number}": {"episode": number} for number in numbers}
        raise question(f"{has}, which hilctl.read_demos reads together", choices)
    return episodes
