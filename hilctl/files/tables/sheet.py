"""Delimited text as people save it: any of the usual delimiters, decimal commas, and blank cells."""

import csv
import math
import re
import warnings
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from hilctl.errors import InputError
from hilctl.trajectory import Array

from ..limits import MAX_LINE, MAX_SAMPLES, check_samples

DELIMITERS = ("\t", ";", ",", "|", " ")
"""In the order in which they are tried. A space stands for any run of white space."""
GLANCE = 200
"""The rows that are enough to tell what a column holds."""
_BLANKS = {"", "na", "n/a", "#n/a", "null", "none", "-", "-nan(ind)"}
_SPACED_CELL = re.compile(r"[^\s\[(]*(?:\s*[\[(][^\[\]()]*[\])])+|\S+")


def head(path: Path, lines: int) -> list[str]:
    with _open(path) as file:
        first = list(islice(_lines(file), lines))
    if any("\0" in line for line in first):
        raise InputError(
            "this is UTF-16 text, or a binary format that hilctl does not read; save it as CSV in UTF-8"
        )
    return first


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return _SPACED_CELL.findall(line) if "[" in line or "(" in line else line.split()
    if '"' not in line:
        return line.rstrip("\n").split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"a quoted cell cannot be read: {error}") from None


def number(cell: str) -> float | None:
    """NaN for a blank cell, and None for one that is not a number."""
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan if cell.strip().lower() in _BLANKS else None


def seconds(cell: str) -> float | None:
    """An ISO 8601 time, with or without its date."""
    for day in ("", "1970-01-01 ") if cell.count(":") >= 2 else ():
        with suppress(ValueError):
            moment = datetime.fromisoformat(day + cell.strip())
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return None


@dataclass(frozen=True)
class Sheet:
    """The rows of `path` that follow its first `skip` lines."""

    path: Path
    top: int
    """How many lines are above its header."""
    skip: int
    delimiter: str
    names: list[str]

    def read(self, columns: list[int], clock: int | None = None) -> Array:
        """The numbers in `columns`, which are in rising order."""
        with suppress(ValueError):
            return self._read_clean(columns)
        return self._read_by_cell(columns, clock)

    def cells(self, column: int, most: int | None = None) -> list[str]:
        """The text in one column, for each row that `read` gives or for `most` up to `GLANCE`."""
        if most is not None:
            return [cells[column] for cells in self._first_rows[:most]]
        with _open(self.path) as file:
            return [cells[column] for _, cells in self._rows(_lines(file))]

    def glance(self, columns: list[int]) -> Array:
        """The first rows of some columns, with NaN for text."""
        rows = [[number(cells[column]) for column in columns] for cells in self._first_rows]
        return np.array(rows, float).reshape(-1, len(columns))

    @cached_property
    def _first_rows(self) -> list[list[str]]:
        with _open(self.path) as file:
            return [cells for _, cells in islice(self._rows(_lines(file)), GLANCE)]

    def _read_clean(self, columns: list[int]) -> Array:
        # Unused columns are read too, as empty text: `usecols` would let rows of any length pass.
        fields = [(f"c{i}", "f8" if i in columns else "S0") for i in range(len(self.names))]
        with warnings.catch_warnings(action="ignore"):
            rows = np.loadtxt(
                self.path.absolute(),
                fields,
                comments=None,
                delimiter=None if self.delimiter == " " else self.delimiter,
                skiprows=self.skip,
                encoding="latin-1",
                max_rows=MAX_SAMPLES + 1 if self.path.stat().st_size > 8 * MAX_SAMPLES else None,
                ndmin=1,
            )
        return rows.view(float).reshape(-1, len(columns))

    def _read_by_cell(self, columns: list[int], clock: int | None) -> Array:
        values = array("d")
        marks: dict[str, int] = {}
        with _open(self.path) as file:
            for line, cells in self._rows(_lines(file)):
                used = [cells[column] for column in columns]
                text = "\n".join(used)
                try:
                    values.extend([*map(float, text.replace(",", ".").split("\n"))])
                except ValueError:
                    values.extend(self._cell(line, cells[i], i, i == clock) for i in columns)
                    text = "".join(cell for cell in used if number(cell) is not None)
                marks |= {mark: line for mark in ".," if mark not in marks and mark in text}
                if len(marks) == 2:
                    raise InputError(
                        f"line {marks['.']} has a number with a point and line {marks[',']} one with a "
                        "comma, so one may separate thousands; save it with one decimal mark and no other"
                    )
                check_samples(len(values) // len(columns))
        return np.frombuffer(values).reshape(-1, len(columns))

    def _rows(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        width = len(self.names)
        needed = max((i + 1 for i, name in enumerate(self.names) if name.strip()), default=width)
        for line, text in islice(enumerate(lines, 1), self.skip, None):
            cells = split(text, self.delimiter)
            if not "".join(cells).strip():
                continue
            if len(cells) < needed or "".join(cells[width:]).strip():
                if text.lstrip().startswith("#"):
                    continue
                commas = self.delimiter == "," and len(cells) > width
                fix = "decimal commas need quotes or semicolons" if commas else "mend or remove it"
                has = repr(text.strip()[:40]) if len(cells) == 1 else f"{len(cells)} cells"
                raise InputError(f"line {line} has {has}, and the table {width} columns; {fix}")
            yield line, cells + [""] * (width - len(cells))

    def _cell(self, line: int, cell: str, column: int, is_clock: bool) -> float:
        if (value := number(cell)) is not None:
            return value
        if is_clock and (value := seconds(cell)) is not None:
            return value
        expected = "a number or an ISO 8601 time" if is_clock else "a number"
        name = self.names[column].strip()[:60] or column + 1
        raise InputError(f"line {line} has {cell[:40]!r} in column {name}; it must be {expected}")


def _open(path: Path) -> IO[str]:
    return path.open(encoding="utf-8-sig", errors="replace")


def _lines(file: IO[str]) -> Iterator[str]:
    while line := file.readline(MAX_LINE + 1):
        if len(line) > MAX_LINE:
            raise InputError(f"it has a line of over {MAX_LINE:,} characters, so it is not a table")
        yield line
