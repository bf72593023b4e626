"""Columns that say whose each row is: an episode's counter, or the id of one of several bodies."""

import re
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from hilctl.errors import InputError
from hilctl.trajectory import Array

from ..naming import listed
from ..options import question
from .header import Header
from .headings import Heading
from .sheet import GLANCE, number

EPISODE = "demo|demonstration|episode|ep|traj|trajectory|trial|take|rollout|run(?=.)"
COUNTER = re.compile(rf"(?:{EPISODE})(?:[ _]?(?:index|idx|id|number|num|no|nr))?", re.IGNORECASE)
_TURN = "row"
"""Stands for a column that counts the rows of each stamp, from 1."""

Cells = Callable[[int, int | None], list[str]]
"""Gives a column's text, in all rows or in the first so many."""


def episode_numbers(header: Header, table_cells: Cells, read: Callable[[list[int]], Array]) -> Array | None:
    """Each row's, if a column counts episodes. Named ones are numbered from 0, as they appear."""
    if not (columns := counter(header)):
        return None
    (column,) = columns
    if any(number(cell) is None for cell in table_cells(column, GLANCE)):
        seen: dict[str, int] = {}
        return np.array([seen.setdefault(cell, len(seen)) for cell in table_cells(column, None)], float)
    numbers = read([column])[:, 0]
    if not (np.isfinite(numbers) & (numbers == np.round(numbers))).all():
        raise question(
            f"its {header.shown([column])} is not a whole number in every sample",
            {"leaving it out": {"columns": header.skipping([column])}},
        )
    return numbers


def counter(header: Header) -> list[int]:
    """The column that counts episodes, if there is one."""
    return [i for i, name in enumerate(header.names) if COUNTER.fullmatch(name)][:1]


def named_rows(header: Header, wanted: list[str], cells: Cells, t: Array) -> NDArray[np.bool_]:
    """The rows that have all the `wanted` values, each given as column=value."""
    rows = np.ones(len(t), bool)
    for key, _, value in (pair.partition("=") for pair in wanted):
        is_turn = key == _TURN and key not in header.written
        ids = _turns(t) if is_turn else _ids(cells(header.column(key), None))
        rows &= ids == _ids([value])[0]
        if not rows.any():
            raise InputError(f"no row has {value!r} in {key!r}; it has {listed(np.unique(ids))}")
    return rows


def check_is_one_body(
    header: Header,
    left: list[Heading],
    cells: Cells,
    t: Array,
    values: Array,
    rows: NDArray[np.bool_],
    body: str | None,
) -> None:
    """Asks if the first of these `rows` take turns between paths, and a column or the stamps tell which."""
    first = np.flatnonzero(rows[:GLANCE] & np.isfinite(values[:GLANCE]).all(axis=1))

    def keys() -> Iterator[tuple[str, NDArray[np.str_]]]:
        yield from ((header.key(h.column), _ids(cells(h.column, GLANCE))) for h in left)
        yield _TURN, _turns(t[:GLANCE])

    for key, ids in keys():
        if _takes_turns(ids[first], values[first]):
            choices = {
                f"the rows with {name!r}": {"body": ",".join(filter(None, [body, f"{key}={name}"]))}
                for name in dict.fromkeys(ids[first].tolist())
            }
            what = "share its stamps" if key == _TURN else f"take turns in its rows, by {key!r}"
            raise question(f"several bodies {what}", choices)


def _takes_turns(ids: NDArray[np.str_], values: Array) -> bool:
    """Whether the ids keep coming back, and the rows of each are much closer than neighbouring rows."""
    changes, order = ids[1:] != ids[:-1], np.argsort(ids, kind="stable")
    stays = ids[order][1:] == ids[order][:-1]
    returns = stays & (np.diff(order) > 1)  # a counter or a slow sensor changes too, but moves on
    if returns.sum() < max(2, len(ids) / 4):
        return False
    with np.errstate(over="ignore"):
        across, along = (abs(np.diff(v, axis=0)).max(axis=1) for v in (values, values[order]))
        return bool(np.median(across[changes]) > 3 * np.median(along[stays]))


def _ids(cells: list[str]) -> NDArray[np.str_]:
    """Spelled so that 1 and 1.0 are the same, and that `--body` can name them."""
    plain = {c: c.strip().replace(",", " ") if (n := number(c)) is None else f"{n:.17g}" for c in set(cells)}
    return np.array([plain[cell] for cell in cells], str)


def _turns(t: Array) -> NDArray[np.str_]:
    rows = np.arange(len(t))
    starts = np.maximum.accumulate(np.where(np.r_[True, t[1:] != t[:-1]], rows, 0))
    return (rows - starts + 1).astype(str)
