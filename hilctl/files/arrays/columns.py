"""Reads one episode's arrays as the columns of a table."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilctl.errors import InputError
from hilctl.trajectory import Array

from ..limits import MAX_COLUMNS, check_samples
from ..naming import listed
from ..options import ReadOptions, question
from ..tables.preamble import stated
from ..tables.sheet import number, seconds
from ..tables.table import Numbers, read_table, read_unnamed
from ..units import Samples
from .named import LONGEST_SETTING, RAGGED, Named
from .shapes import (
    column_names,
    has_motion,
    is_part_of_motion,
    length,
    sample_count,
    sample_shape,
)

_WIDEST = 64
"""An array with more columns, beside others, is a picture or a simulator's state."""


_ABOUT = ("", "meta", "metadata", "header", "info")
"""Groups whose settings are about the whole file."""


@dataclass(frozen=True)
class _Table(Numbers):
    """One that may have columns of text, which are NaN in `table`."""

    texts: dict[int, list[str]]

    def read(self, columns: list[int], clock: int | None = None) -> Array:
        numbers = super().read(columns)
        for column in self.texts.keys() & columns:
            for row, cell in enumerate(self.texts[column]):
                if (value := number(cell)) is None and (column != clock or (value := seconds(cell)) is None):
                    raise InputError(
                        f"sample {row + 1} has {cell!r} in {self.names[column]!r}; it must be a number"
                    )
                numbers[row, columns.index(column)] = value
        return numbers

    def cells(self, column: int, most: int | None = None) -> list[str]:
        return self.texts.get(column, [])[:most] or super().cells(column, most)


def read_columns(arrays: Named, options: ReadOptions) -> Samples:
    """Arrays that do not fit the samples are left out, and named in a note."""
    series = {name: a for name, a in arrays.items() if a.ndim and a.size and a.dtype.kind in "fiubUMm"}
    count = sample_count(series)
    check_samples(count)
    kept = {}
    for name, array in series.items():
        if (shape := sample_shape(array.shape, count)) is not None:
            is_text = array.dtype.kind == "U"
            if max(shape, default=1) <= (1 if is_text else _WIDEST if len(series) > 1 else MAX_COLUMNS):
                kept[name] = array if len(array) == count else array.T
    left = {name: array for name, array in arrays.items() if array.ndim and name not in kept}
    _check_is_no_motion(left, kept, count)

    names: list[str] = []
    parts, texts = [], {}
    for name, array in kept.items():
        if array.dtype.kind == "U":
            texts[len(names)], array = array.ravel().tolist(), np.full(count, np.nan)
        elif array.dtype.kind in "Mm":
            name, array = f"{name} [s]", _seconds(array)
        names += column_names(name, array.shape[1:])
        parts.append(array.reshape(count, -1))
    if len(names) > MAX_COLUMNS:
        raise InputError(f"it has {len(names):,} columns, over the limit of {MAX_COLUMNS:,}; give --part")
    with np.errstate(invalid="ignore"):
        table = np.hstack(parts, dtype=float)
    facts = _stated(arrays, kept)
    if "" in kept and kept[""].ndim < 3:
        samples = read_unnamed(table, options, facts)
    else:
        samples = read_table(_Table(names, table, texts), options, facts)
    if turned := [name or "the array" for name, array in kept.items() if array is not arrays[name]]:
        samples.notes.append(f"read with a column for each sample: {listed(turned)}")
    if left:
        samples.notes.append(f"left out as no series of these samples: {listed(left)}")
    return samples


def _check_is_no_motion(left: Named, kept: Named, count: int) -> None:
    """Refuses to leave out an array that has a channel's name, only because its shape does not fit."""
    for name, array in left.items():
        is_harmless = array is not RAGGED and (
            not array.size or (max(array.shape) <= LONGEST_SETTING and kept)
        )
        if is_harmless or not (is_part_of_motion(name, array) or not kept):
            continue
        if array is RAGGED:
            raise InputError(
                f"the samples of its {name!r} differ in size; mend them, or name the other arrays with --part"
            )
        if (
            (array.ndim > 2 and sample_shape(array.shape, len(array)) is None)
            or not kept
            or count in array.shape
        ):
            raise InputError(
                f"its array {name!r} has shape {array.shape}; save one motion with a row for each sample, "
                "or several as a list"
            )
        by_length: dict[int, Named] = defaultdict(dict, {count: kept})
        for other, values in left.items():
            if values.size and length(values.shape) != count:
                by_length[length(values.shape)][other] = values
        choices = {f"those with {n}": {"part": ",".join(of)} for n, of in by_length.items() if has_motion(of)}
        raise question(f"its array {name!r} has {length(array.shape)} rows, and the others {count}", choices)


def _stated(arrays: Named, kept: Named) -> dict[str, str]:
    """What the settings beside or above the samples say, read like the lines above a table."""
    found: dict[str, str] = {}
    settings = [
        (*name.rpartition("/")[::2], array.item()) for name, array in arrays.items() if not array.ndim
    ]
    for folder in sorted({folder for folder, _, _ in settings}, key=len):  # the nearest comes last
        if folder.lower() in _ABOUT or all(name.startswith(f"{folder}/") for name in kept):
            lines = []
            for key, value in ((key, value) for at, key, value in settings if at == folder):
                if key == "dt" and isinstance(value, float) and 0 < value <= 0.2:
                    key, value = "rate", 1 / value
                if isinstance(value, int | float) or len(str(value)) < 40:
                    lines.append(
                        f"{'rate' if key.lower() in ('fs', 'hz') else key.replace('_', ' ')}: {value}"
                    )
            found |= stated(lines, [], "\0")
    return found


def _seconds(times: NDArray[Any]) -> Array:
    since = times - np.datetime64(0, "s") if times.dtype.kind == "M" else times
    return np.asarray(since / np.timedelta64(1, "s"))
