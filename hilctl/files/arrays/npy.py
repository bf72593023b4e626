"""NumPy's .npy and .npz files. Pickled objects in them are never loaded."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilctl.errors import InputError

from ..limits import check_bytes
from ..naming import decoding
from .named import MATRICES, Named, flattened


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """A file's arrays by name. A .npy file's has the name that `savez` would give it."""
    check_bytes(path.stat().st_size)
    with path.open("rb") as file, decoding("NumPy file"):
        if file.read(2) == b"PK":
            check_bytes(sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
        file.seek(0)
        try:
            content = np.load(file, allow_pickle=False)
            return {"arr_0": content} if isinstance(content, np.ndarray) else dict(content)
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            raise InputError("it holds pickled objects, which could run code; save plain arrays") from None


def load_numpy(path: Path) -> Named:
    arrays = load_arrays(path)
    if len(arrays) == 1:
        ((name, array),) = arrays.items()
        if name == "arr_0" or array.shape[1:] in MATRICES:
            return flattened(array)
    # Arrays without names are the channels of one motion, unless their lengths differ.
    lengths = {array.shape[:1] for array in arrays.values()}
    if len(lengths) > 1 and all(name.startswith("arr_") and a.ndim > 1 for name, a in arrays.items()):
        return flattened(dict(enumerate(arrays.values())))
    return flattened(arrays)
