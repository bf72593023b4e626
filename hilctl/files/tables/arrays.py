"""NumPy's .npy and .npz files. Pickled objects in them are never loaded."""

import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilctl.errors import InputError

from ..export import COLUMNS
from ..limits import MAX_COLUMNS, check_bytes
from ..naming import decoding
from ..options import ReadOptions
from ..units import Samples
from .table import Numbers, read_table, read_unnamed


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """A file's arrays by name. A .npy file's has the name that `savez` would give it."""
    check_bytes(path.stat().st_size)
    with path.open("rb") as file, decoding("NumPy file"):
        if file.read(2) == b"PK":
            members = zipfile.ZipFile(file).infolist()
            if not all(member.filename.endswith(".npy") for member in members):
                raise InputError("this is a workbook or an archive; save the table in it as CSV")
            check_bytes(sum(member.file_size for member in members))
        file.seek(0)
        try:
            content = np.load(file, allow_pickle=False)
            return {"arr_0": content} if isinstance(content, np.ndarray) else dict(content)
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            raise InputError("it holds pickled objects, which could run code; save plain arrays") from None


def read_arrays(path: Path, options: ReadOptions) -> Samples:
    arrays = load_arrays(path)
    for name, array in list(arrays.items()):
        if array.dtype.names:
            arrays |= {field: arrays[name][field] for field in array.dtype.names}
    arrays = {name: a for name, a in arrays.items() if a.ndim and a.size and a.dtype.kind in "fiub"}
    if not arrays:
        raise InputError("it holds no array of real numbers")
    count = Counter(len(array) for array in arrays.values()).most_common(1)[0][0]
    names: list[str] = []
    parts = []
    for name, array in arrays.items():
        if len(array) != count:
            if len(array) > 16:  # shorter ones are settings, such as a goal or gains
                raise InputError(f"its array {name!r} has {len(array)} rows, and the others {count}")
            continue
        if (array.ndim > 2 and array.shape[1:] not in ((3, 3), (3, 4), (4, 4))) or array[
            0
        ].size > MAX_COLUMNS:
            raise InputError(
                f"its array {name!r} has shape {array.shape}; save one motion, with a row for each sample"
            )
        parts.append(array.reshape(count, -1))
        names += _names("pose" if array.ndim == 3 and len(arrays) == 1 else name, array.shape[1:])
    table = np.hstack(parts, dtype=float)
    if len(arrays) == 1 and names[0].startswith("arr_"):
        return read_unnamed(table, options, {})
    return read_table(Numbers(names, table), options, {})


def _names(name: str, shape: tuple[int, ...]) -> list[str]:
    if len(shape) == 2:
        return [f"{name}_{row}{column}" for row, column in np.ndindex(shape)]
    width = shape[0] if shape else 1
    if name == "wrench" and width == 6:
        return COLUMNS["wrench"]
    stem, _, unit = name.rpartition("_")
    if width > 1 and unit in ("m", "cm", "mm", "rad", "deg"):
        return [f"{stem}_{i}_{unit}" for i in range(width)]
    return [name] if width == 1 else [f"{name}_{i}" for i in range(width)]
