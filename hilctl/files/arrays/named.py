"""Flattens what a file holds into arrays that are named by their paths, such as `demos/0/pos`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilctl.errors import InputError

from ..limits import MAX_ARRAYS, MAX_COLUMNS, check_arrays

Named = dict[str, NDArray[Any]]
"""Settings have no axes. A file that is one array without a name has it under ""."""
UNREAD = np.empty(0)
"""Stands for pictures and other things that are only named."""
RAGGED = np.empty(0)
"""Stands for samples that differ in size."""
MATRICES = ((3, 3), (3, 4), (4, 4))
LONGEST_SETTING = 16
"""Arrays up to this long may be a goal or gains, and not samples."""


def flattened(tree: object) -> Named:
    """`tree` is made of mappings, lists, arrays, numbers and text."""
    leaves = list(islice(_leaves("", tree), MAX_ARRAYS + 1))
    check_arrays(len(leaves))
    return dict(leaves)


def squeezed(array: NDArray[Any]) -> NDArray[Any]:
    """An array of MATLAB, which has no vectors and keeps a series of matrices along the last axis."""
    is_series = array.ndim == 3 and array.shape[:2] in MATRICES and array.shape[1:] not in MATRICES
    return np.moveaxis(array, -1, 0) if is_series else array.squeeze()


def _leaves(name: str, node: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(node, np.ndarray) and node.dtype.names:
        node = {field: node[field] for field in node.dtype.names}
    if isinstance(node, list):
        node = _from_list(node)
    if isinstance(node, Mapping) and node:
        for key, child in node.items():
            yield from _leaves(f"{name}/{key}" if name else str(key), child)
    else:
        yield name, UNREAD if node is None or isinstance(node, Mapping) else np.asarray(node)


def _from_list(items: list[Any]) -> object:
    """A list is an array, or a record for each sample, or else numbered things such as episodes."""
    first = next((item for item in items if item is not None), None)
    if isinstance(first, Mapping):
        if not _has_series(first, len(items)):
            return _by_key(items)
    elif (array := _stacked(items)) is not RAGGED:
        # JSON's nested lists are one array, but MATLAB's cells are each a whole one.
        is_cells = isinstance(first, np.ndarray) and first.size > LONGEST_SETTING
        if array.shape[1:] in MATRICES or not is_cells:
            return array
    elif (
        isinstance(first, list)
        and len(first) <= LONGEST_SETTING
        and not isinstance(next(iter(first), 0), list | dict)
    ):
        return RAGGED  # rows, and not episodes
    return dict(enumerate(items))


def _has_series(record: Mapping[str, Any], count: int) -> bool:
    """Whether one of `count` records holds a motion, and not a sample of one."""
    return any(array.size > max(count, 8) and array.shape not in MATRICES for _, array in _leaves("", record))


def _by_key(records: Sequence[Any]) -> dict[str, object]:
    records = [record if isinstance(record, Mapping) else {} for record in records]
    columns: dict[str, object] = {}
    for key in dict.fromkeys(key for record in records for key in record):
        if len(columns) == MAX_COLUMNS:
            raise InputError(f"its records have over {MAX_COLUMNS:,} different keys, so they are not samples")
        cells = [record.get(key) for record in records]
        columns[key] = _by_key(cells) if any(isinstance(c, Mapping) for c in cells) else _stacked(cells)
    return columns


def _stacked(cells: list[Any]) -> NDArray[Any]:
    """Numbers with NaN for the missing cells, or text, or else `RAGGED`."""
    try:
        blank = np.full(np.shape(next((cell for cell in cells if cell is not None), 0)), np.nan)
        return np.array([blank if cell is None else cell for cell in cells] if blank.ndim else cells, float)
    except (ValueError, TypeError, OverflowError):
        is_text = all(isinstance(cell, str | float | int | None) for cell in cells)
        return np.array(["" if cell is None else str(cell)[:60] for cell in cells]) if is_text else RAGGED
