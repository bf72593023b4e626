"""The `kernel` decorator, and the records that give compiled code named fields."""

import fcntl
import hashlib
import pickle
import platform
import re
import shutil
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import IO, Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import make_concrete_template

from hilctl.errors import HilctlError
from hilctl.runtime.garbage import uncollected
from hilctl.runtime.linking import OPTIONS, Part, Program, translate

Record: TypeAlias = Any
"""One element of a structured array: `record.field` in a kernel, `record["field"]` outside."""

Boxed: TypeAlias = np.ndarray[Any, Any]
"""An array of one record. Python passes this to a kernel in 0.3 µs, and a bare record in 3 µs."""

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_CACHE = platformdirs.user_cache_path("hilctl") / "kernels"
_KEPT_UNUSED = 30 * 24 * 3600.0  # s
_OWN_IMPORT = re.compile(r"^from (hilctl|)\.(\w[\w.]*) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, and keep the machine code on disk. It cannot allocate.

    A kernel's file must import other kernels as `from hilctl.module import name`, or from `.module`.
    """
    usual = numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.CachePlace"
    try:
        compiled = numba.njit(function, cache=True, pipeline_class=Program, **OPTIONS)
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = usual
    compile_unlocked, place, name = compiled.compile, CachePlace(function), function.__name__

    def compile_alone(signature: Any) -> Any:
        with place.alone(name):
            return compile_unlocked(signature)

    @cache
    def part_for(kinds: tuple[Any, ...]) -> Part:
        symbol = f"{name}.{_hash(place.folder.name + ' '.join(map(str, kinds)))}"
        file = place.folder / f"{symbol}.part"
        with place.alone(name):
            if not file.exists():
                file.with_suffix(".new").write_bytes(pickle.dumps(translate(function, kinds, symbol)))
                file.with_suffix(".new").replace(file)
            part: Part = pickle.loads(file.read_bytes())
        part.register()
        return part

    def type_call(kinds: tuple[Any, ...], named: dict[str, Any]) -> Any:
        parameters, kinds = compiled._compiler.fold_argument_types(tuple(map(_any_length, kinds)), named)
        return make_concrete_template(name, name, [part_for(kinds).signature]), parameters, kinds, {}

    compiled.compile, compiled.get_call_template = compile_alone, type_call
    compiled.get_overload = lambda kinds: part_for(tuple(kinds)).description
    # Before it loads a kernel, numba would import all that compiling needs, which takes 0.3 s.
    compiled._cache.load_overload = compiled._cache._load_overload
    return cast(Function, compiled)


def _any_length(kind: Any) -> Any:
    """A record's field has its length in its type, so a kernel would compile anew for each length."""
    is_vector = isinstance(kind, numba.types.Array) and (kind.dtype, kind.ndim) == (numba.float64, 1)
    return numba.float64[:] if is_vector else kind


class CachePlace:
    """Tells numba where to keep a kernel: in a folder named for all the sources that it can reach.

    By itself numba notices a change only in the kernel's own file, and would go on running the old
    code of a kernel that it calls.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.folder = _CACHE / _digest(Path(function.__code__.co_filename))

    @contextmanager
    def alone(self, name: str) -> Iterator[None]:
        """A cell's processes start together. Each would compile the same, and garble the other's files."""
        try:
            with global_compiler_lock, uncollected(), self._open_lock(name) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield
        except OSError as error:
            raise HilctlError(
                f"cannot keep compiled kernels in {_CACHE}: {error.strerror}. "
                "Make that folder writable, or set XDG_CACHE_HOME to one that is"
            ) from None

    def _open_lock(self, name: str) -> IO[str]:
        """A kernel's lock file. Opening it dates the folder's last use, which keeps it from being pruned."""
        _CACHE.mkdir(parents=True, exist_ok=True)
        with (_CACHE / "pruning.lock").open("w") as pruning:
            fcntl.flock(pruning, fcntl.LOCK_EX)
            if not self.folder.exists():  # the cache grows only now, and compiling takes far longer
                _prune()
            self.ensure_cache_path()
            return (self.folder / f"{name}.lock").open("w")

    @classmethod
    def from_function(cls, function: Callable[..., Any], _file: str) -> "CachePlace":
        return cls(function)

    def ensure_cache_path(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)

    def get_cache_path(self) -> str:
        return str(self.folder)

    def get_source_stamp(self) -> str:
        return self.folder.name

    def get_disambiguator(self) -> str:
        return ""


@cache  # once for each process
def _prune() -> None:
    """Remove the folders that no install has used for a month. One that is needed again is made again."""
    oldest = time.time() - _KEPT_UNUSED
    for folder in _CACHE.glob("[0-9a-f]" * 16):
        with suppress(OSError):  # it may be another user's
            if folder.stat().st_mtime < oldest and all(f.stat().st_mtime < oldest for f in folder.iterdir()):
                shutil.rmtree(folder)


@cache
def _digest(source: Path) -> str:
    text = source.read_text(encoding="utf-8")
    imported = [
        (_PACKAGE if package else source.parent) / f"{module.replace('.', '/')}.py"
        for package, module in _OWN_IMPORT.findall(text)
    ]
    reach = [_digest(path) for path in imported if path.is_file()]
    return _hash("".join([numba.__version__, sys.implementation.cache_tag, platform.machine(), text, *reach]))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def layout(**fields: Any) -> np.dtype[np.void]:
    """A record type. A field is a type, another layout, or a shape for an array of floats."""
    return np.dtype(
        [
            (name, float, kind) if isinstance(kind, int | tuple) else (name, kind)
            for name, kind in fields.items()
        ],
        align=True,
    )


def boxed(dtype: np.dtype[np.void], **values: Any) -> Boxed:
    """A record that is zero but for `values`. Kernels change it in place."""
    box = np.zeros(1, dtype)
    for name, value in values.items():
        box[name] = value
    return box


def writer(field: np.ndarray[Any, Any]) -> Callable[..., None]:
    """A function that stores its arguments in a field of floats, in a third of numpy's time."""
    return partial(struct.Struct(f"{len(field)}d").pack_into, field.data, 0)
