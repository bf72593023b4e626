"""The names of a table's columns, and the `columns` option that changes them."""

import re
from collections.abc import Iterable, Mapping, Sequence

from hilctl.errors import InputError

from ..naming import listed
from ..units import UNITS
from .headings import parse, parse_all

SKIP = "_"


class Header:
    def __init__(self, written: Sequence[str], columns: str | None) -> None:
        self.written = [name.strip() for name in written]
        self.given = {} if columns is None else self._given([part.strip() for part in columns.split(",")])
        self.names = [self._name(column) for column in range(len(written))]
        self.headings = parse_all(self.names)

    def shown(self, columns: Iterable[int]) -> str:
        """The columns as the file has them, for a message."""
        names = [repr(self.written[i][:60]) if self.written[i] else f"column {i + 1}" for i in columns]
        return ", ".join(names) if len(names) <= 4 else f"{names[0]} to {names[-1]}"

    def renaming(self, columns: Iterable[int], names: Iterable[str]) -> str:
        """The value of the `columns` option that gives them these names, and keeps what it says now."""
        changes: Mapping[int, str] = self.given | dict(zip(columns, names, strict=False))
        return ",".join(f"{self.key(column)}={name}" for column, name in sorted(changes.items()))

    def skipping(self, columns: Sequence[int]) -> str:
        return self.renaming(columns, SKIP * len(columns))

    def key(self, column: int) -> str:
        """What names the column in an option."""
        name = self.written[column]
        is_plain = re.fullmatch(r"[^\W\d][\w .:/\[\]()]{0,60}", name) and self.written.count(name) == 1
        return name if is_plain else str(column + 1)

    def _name(self, column: int) -> str:
        if (name := self.given.get(column)) is None:
            return self.written[column]
        unit = parse(column, self.written[column]).unit
        return f"{name} [{unit}]" if unit in UNITS and name != SKIP and not parse(column, name).unit else name

    def _given(self, parts: list[str]) -> dict[int, str]:
        width = len(self.written)
        if all("=" in part for part in parts):
            pairs = (part.rpartition("=") for part in parts)
            return {self.column(old.strip()): new.strip() for old, _, new in pairs}
        if parts[-1] == "...":
            parts[-1:] = [SKIP] * (width + 1 - len(parts))
        if len(parts) != width or any("=" in part for part in parts):
            raise InputError(
                f"--columns has {len(parts)} names for {width} columns; name each, with _ to skip one and "
                "... for the rest, or write only pairs such as old=new"
            )
        return dict(enumerate(parts))

    def column(self, key: str) -> int:
        if self.written.count(key) == 1:
            return self.written.index(key)
        if re.fullmatch(r"[0-9]{1,9}", key) and 1 <= int(key) <= len(self.written):
            return int(key) - 1
        raise InputError(
            f"an option names the column {key!r}, but {self.written.count(key)} columns have that name; "
            f"write a number from 1 to {len(self.written)}, or one of {listed(self.written)}"
        )
