"""Files of named arrays. Each format's loader gives the same `Named`, which is then read as a table."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..formats import Format
from ..naming import needing
from ..options import ReadOptions
from ..units import Samples
from .columns import read_columns
from .episodes import episodes, selected
from .named import Named


def open_arrays(path: Path, kind: Format, options: ReadOptions) -> dict[int | None, Callable[[], Samples]]:
    """What reads each of the file's episodes, by its number."""
    arrays = selected(_load(path, kind), options.part)
    # MATLAB stacks along the last axis and Python along the first, and either may have written the file.
    found = episodes(arrays, may_stack=path.suffix.lower() != ".mat" and kind != "matlab")
    return {number: partial(read_columns, episode, options) for number, episode in found.items()}


def _load(path: Path, kind: Format) -> Named:
    if kind == "numpy":
        from .npy import load_numpy

        return load_numpy(path)
    if kind == "json":
        from .records import load_json

        return load_json(path)
    if kind == "matlab":
        from .matlab import load_matlab

        return load_matlab(path)
    if kind == "hdf5":
        with needing("hdf5"):
            from .hdf5 import load_hdf5

        return load_hdf5(path)
    with needing("parquet"):
        from .parquet import load_parquet

    return load_parquet(path)
