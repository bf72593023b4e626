"""HDF5, and MATLAB's version 7.3, which is HDF5 with its axes reversed and its cells as references."""

from pathlib import Path

import h5py
import numpy as np

from ..limits import check_arrays, check_bytes
from ..naming import decoding
from .named import MATRICES, Named, flattened, squeezed

_WIDEST_SAMPLE = 32
"""A series of things that are larger than this both ways holds pictures."""


def load_hdf5(path: Path) -> Named:
    with decoding("HDF5 file"), h5py.File(path, "r", locking=False) as file:
        return flattened(_Walk(file).tree(file))


class _Walk:
    """Counts what it reads, since a small file can stand for any amount."""

    def __init__(self, file: h5py.File) -> None:
        self.file, self.nodes, self.bytes = file, 0, 0

    def tree(self, node: object) -> object:
        self.nodes += 1
        check_arrays(self.nodes)
        if isinstance(node, h5py.Group):
            return self._group(node)
        # Neither links nor datasets are followed into other files.
        if not isinstance(node, h5py.Dataset) or node.external or node.is_virtual or not node.size:
            return None
        attributes = node.attrs
        kind = attributes.get("MATLAB_class")
        if _holds_pictures(node.shape[::-1] if kind else node.shape) or "MATLAB_object_decode" in attributes:
            return None
        self.bytes += node.size * max(node.dtype.itemsize, 8)
        check_bytes(self.bytes)
        array = np.asarray(node[()])
        if h5py.check_ref_dtype(node.dtype):
            items = [self.tree(self.file[reference]) for reference in array.ravel()]
            return items[0] if len(items) == 1 else items
        if h5py.check_string_dtype(node.dtype):
            return np.array([text[:200].decode(errors="replace") for text in array.ravel()]).reshape(
                array.shape
            )
        if "MATLAB_empty" in attributes:
            return None
        if kind == b"char":
            return "".join(map(chr, array.ravel()[:200]))
        return squeezed(array.T) if kind else array

    def _group(self, group: h5py.Group) -> object:
        names = [name for name in group if name[0] != "#"]
        names = [name for name in names if not isinstance(group.get(name, getlink=True), h5py.ExternalLink)]
        nodes = {name: group.get(name) for name in names}
        children = {name: self.tree(node) for name, node in nodes.items()}
        # An array of structs is stored as a list for each field, with no class of its own.
        if "MATLAB_class" in group.attrs and nodes and not any(n.attrs for n in nodes.values()):
            fields = [child if isinstance(child, list) else [child] for child in children.values()]
            return [dict(zip(children, item, strict=True)) for item in zip(*fields, strict=True)]
        for name, node in [("", group), *nodes.items()]:
            if node is group or isinstance(node, h5py.Dataset):
                children |= {f"{name} {key}".strip(): value for key, value in _settings(node).items()}
        return children


def _settings(node: h5py.HLObject) -> dict[str, object]:
    values = {key: node.attrs[key] for key in node.attrs if not key.startswith("MATLAB_")}
    values = {k: v.decode(errors="replace") if isinstance(v, bytes) else v for k, v in values.items()}
    return {
        k: v[:200] if isinstance(v, str) else v for k, v in values.items() if isinstance(v, str | np.number)
    }


def _holds_pictures(shape: tuple[int, ...]) -> bool:
    if len(shape) > 3:
        return len(shape) > 4 or shape[2:] not in MATRICES
    return len(shape) == 3 and min(shape[1:]) > _WIDEST_SAMPLE
