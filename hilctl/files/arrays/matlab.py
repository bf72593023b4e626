"""MATLAB's files up to version 7. Those of version 7.3 are HDF5."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np

from hilctl.errors import InputError

from ..limits import check_bytes
from ..naming import decoding
from .named import Named, flattened, squeezed

_LOAD = "import pickle, sys, scipy.io; pickle.dump(scipy.io.loadmat(sys.stdin.buffer), sys.stdout.buffer, 5)"


def load_matlab(path: Path) -> Named:
    check_bytes(path.stat().st_size)
    # One wrong byte can crash scipy's reader, so it gets a process of its own.
    with path.open("rb") as file:
        child = subprocess.run(
            [sys.executable, "-P", "-W", "ignore", "-c", _LOAD], stdin=file, capture_output=True
        )
    if child.returncode:
        cause = (child.stderr.decode(errors="replace").splitlines() or ["its reader crashed"])[-1]
        raise InputError(f"the MATLAB file is damaged or incomplete: {cause[:200]}")
    check_bytes(len(child.stdout))
    with decoding("MATLAB file"):
        variables = pickle.loads(child.stdout)
        return flattened({name: _tree(value) for name, value in variables.items() if name[:2] != "__"})


def _tree(value: object) -> object:
    if type(value) is not np.ndarray:  # a table, a figure or another object that only MATLAB can open
        return None
    if not value.dtype.hasobject:
        return squeezed(value)
    fields = value.dtype.names
    items = [{f: _tree(item[f]) for f in fields} if fields else _tree(item) for item in value.ravel("F")]
    return items[0] if len(items) == 1 else items
