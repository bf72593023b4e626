"""Which axis of an array counts the samples, and what its columns are called."""

from collections import Counter
from typing import Any

from numpy.typing import NDArray

from hilctl.errors import InputError

from ..export import COLUMNS
from ..tables import words as w
from ..tables.groups import PLACES, groups, of
from ..tables.headings import parse, parse_all, words_of
from .named import LONGEST_SETTING, MATRICES, Named

_CHANNELS = w.KINDS - {"field", "data", "state", "states"}


def sample_count(arrays: Named) -> int:
    """The length that most arrays have. Clocks have the first say, and settings the last."""
    shapes = {name: array.shape for name, array in arrays.items() if array.ndim and array.size}
    if not shapes:
        raise InputError("it holds no array of real numbers")
    lengths = [length(shape) for shape in shapes.values()]
    clocks = [length(shape) for name, shape in shapes.items() if is_clock(name, shape)]
    votes = Counter([n for n in lengths if n > LONGEST_SETTING] or lengths)
    return max(clocks or votes, key=lambda n: (sum(n in shape[:2] for shape in shapes.values()), votes[n]))


def length(shape: tuple[int, ...]) -> int:
    """Samples are in rows, unless there are more columns than a channel has."""
    rows, columns = shape[0], shape[1] if len(shape) == 2 else 0
    return columns if columns > max(rows, LONGEST_SETTING if rows > 3 else 8) else rows


def sample_shape(shape: tuple[int, ...], count: int) -> tuple[int, ...] | None:
    """That of each of `count` samples. None if the array holds something else."""
    if shape[:1] == (count,) and (len(shape) < 3 or shape[1:] in MATRICES):
        return shape[1:]
    return shape[:1] if shape[1:] == (count,) else None


def is_clock(name: str, shape: tuple[int, ...]) -> bool:
    words = set(words_of(name.rpartition("/")[2]))
    is_series = sum(size > 1 for size in shape) == 1
    return is_series and bool(words & w.TIME) and not words & w.INTERVAL


def column_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """For an array whose samples have this shape."""
    if len(shape) == 2:
        return [f"{name or 'pose'}_{row}{column}" for row in range(shape[0]) for column in range(shape[1])]
    width = shape[0] if shape else 1
    if name == "wrench" and width == 6:
        return COLUMNS["wrench"]
    if width == 1:
        return [name]
    words = set(words_of(name))
    is_planar = width == 2 and words & (w.POSITION - {"t"} | {"xy"}) and not words & (w.JOINT | w.GRIPPER)
    unit = parse(0, name).unit
    stem = name.removesuffix(f"_{unit}").removesuffix(f"[{unit}]").removesuffix(f"({unit})").strip()
    return [f"{stem}_{i}{name[len(stem) :]}" for i in ("xy" if is_planar else range(width))]


def has_motion(arrays: Named) -> bool:
    """Whether their names and widths promise a position or joints."""
    names = []
    for name, array in arrays.items():
        shape = sample_shape(array.shape, length(array.shape)) if array.ndim and array.size else None
        if shape is not None and max(shape, default=1) <= LONGEST_SETTING:
            names += column_names(name, shape)
    headings = parse_all(names)
    is_planar = {"x", "y"} <= {heading.index for heading in headings if not heading.is_other_quantity}
    return is_planar or bool(of(groups(headings), *PLACES, "joints"))


def is_part_of_motion(name: str, array: NDArray[Any]) -> bool:
    """Whether its name is that of a measured channel, or of one of its axes."""
    own = parse(0, name.rpartition("/")[2])
    whole = parse(0, name)
    if whole.is_commanded or whole.is_other_quantity or array.ndim > 3:
        return False
    return isinstance(own.index, str) or any(word in _CHANNELS for word in own.words[-1:])
