"""Parquet files, and LeRobot's datasets, which name the parts of each vector in a file beside them."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from hilctl.errors import InputError

from ..formats import LEROBOT_INFO
from ..limits import check_bytes, check_samples
from ..naming import decoding
from .named import RAGGED, UNREAD, Named


def load_parquet(path: Path) -> Named:
    root = path if path.is_dir() else path.absolute().parent.parent.parent
    paths = sorted(path.glob("data/*/*.parquet")) if path.is_dir() else [path]
    if not paths:
        raise InputError("this LeRobot dataset has no Parquet files under data/")
    with decoding("Parquet file"):
        table, unread = _table(paths)
        arrays = {name: _array(table[name].combine_chunks()) for name in table.column_names}
    features = {}
    if "episode_index" in arrays and (root / LEROBOT_INFO).is_file():
        with decoding(f"file {LEROBOT_INFO}"):
            described = json.loads((root / LEROBOT_INFO).read_bytes())["features"]
            features = {key: _names(feature.get("names")) for key, feature in described.items()}
    named: Named = dict.fromkeys(unread, UNREAD)
    for key, array in arrays.items():
        parts = features.get(key, [])
        if array.shape[1:] == (len(parts),):
            # A name that is repeated, as for two fingers, gets a number.
            parts = [f"{p}_{parts[:i].count(p)}" if parts.count(p) > 1 else p for i, p in enumerate(parts)]
            named |= {f"{key}/{part}": column for part, column in zip(parts, array.T, strict=True)}
        else:
            named[key] = array
    return named


def _table(paths: list[Path]) -> tuple[pa.Table, list[str]]:
    """The files' rows, and the names of the columns that were left in them: pictures and other bytes."""
    batches, unread, size, count = [], list[str](), 0, 0
    for path in paths:
        with pq.ParquetFile(path) as file:
            check_samples(count := count + file.metadata.num_rows)
            unread = [field.name for field in file.schema_arrow if _has_bytes(field.type)]
            wanted = [name for name in file.schema_arrow.names if name not in unread]
            for batch in file.iter_batches(8192, columns=wanted):
                check_bytes(size := size + batch.nbytes)
                batches.append(batch)
    if not batches:
        raise InputError("it holds no samples")
    table = pa.Table.from_batches(batches)
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table, unread


def _has_bytes(kind: pa.DataType) -> bool:
    is_bytes = pa.types.is_binary(kind) or pa.types.is_large_binary(kind)
    return is_bytes or any(_has_bytes(kind.field(i).type) for i in range(kind.num_fields))


def _array(column: pa.Array) -> NDArray[Any]:
    kind = column.type
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        widths = column.value_lengths().drop_null().unique()
        if len(widths) > 1:
            return RAGGED
        if (cells := _array(column.flatten())).dtype.kind != "f" or not cells.size:
            return UNREAD
        rows = np.full((len(column), widths[0].as_py(), *cells.shape[1:]), np.nan)
        rows[column.is_valid().to_numpy(zero_copy_only=False)] = cells.reshape(-1, *rows.shape[1:])
        return rows
    if pa.types.is_temporal(kind) and not pa.types.is_time(kind):
        return np.asarray(column.to_numpy(zero_copy_only=False))
    if pa.types.is_nested(kind):
        return UNREAD
    if pa.types.is_time(kind) or not pa.types.is_primitive(kind):
        return np.array([text[:60] for text in column.cast(pa.string()).fill_null("").to_pylist()])
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def _names(names: object) -> list[str]:
    """LeRobot has them in a list, or in lists under headings such as `motors`."""
    if isinstance(names, dict):
        names = [*names.values()]
    if isinstance(names, list):
        return [name for item in names for name in _names(item)]
    return [names] if isinstance(names, str) else []
