"""Demonstrations in files. Each format's libraries, and numpy too, load when they are first used."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from hilctl.errors import InputError

from .naming import reading
from .options import ReadOptions, checked
from .placing import placed

if TYPE_CHECKING:
    from hilctl.trajectory import Trajectory

    from .units import Samples

__all__ = ["ReadOptions", "placed", "read_demo", "read_with_account", "write_demo"]


def read_demo(path: str | os.PathLike[str], **options: object) -> Trajectory:
    """Reads a table, a TUM trajectory, a Motive export, a bag, an MCAP file or a NumPy array.

    The options are the fields of `ReadOptions`. Where the file leaves something open, the
    error names the option that settles it.
    """
    return read_with_account(path, **options)[0]


def read_with_account(path: str | os.PathLike[str], **options: object) -> tuple[Trajectory, list[str]]:
    """As `read_demo`, with lines that say which columns, units and axes were taken, and which left."""
    from .account import account
    from .units import to_trajectory

    settings = checked(options)
    with reading(path):
        samples = _samples(Path(path).expanduser(), settings)
        demo = to_trajectory(samples, settings)
    return demo, account(samples, demo, settings)


def write_demo(path: str | os.PathLike[str] | Trajectory, demo: Trajectory | str | os.PathLike[str]) -> None:
    """Writes .csv, .tsv, .tum, .txt (TUM) or .mcap, atomically. The arguments may come in either order."""
    from hilctl.trajectory import Trajectory

    from .export import export

    if isinstance(path, Trajectory):
        path, demo = demo, path
    if not isinstance(demo, Trajectory) or not isinstance(path, str | os.PathLike):
        raise InputError("write_demo takes a path and a Trajectory")
    export(Path(path).expanduser(), demo)


def _samples(path: Path, options: ReadOptions) -> Samples:
    if path.name == "metadata.yaml":
        path = path.parent
    if path.is_dir():
        if not (path / "metadata.yaml").exists():
            raise InputError("this is a folder without metadata.yaml, so not a ROS 2 bag; name a file in it")
        start = b""
    elif path.exists() and not path.is_file():
        raise InputError("this is a pipe or a device; save its content to a file first")
    else:
        with path.open("rb") as file:
            if not (start := file.read(16)):
                raise InputError("the file is empty")

    if path.is_dir() or start.startswith((b"\x89MCAP", b"#ROSBAG", b"SQLite format 3")):
        from .bags import read_bag

        options.refuse("a bag", "rotation")
        return read_bag(path, start, options)
    options.refuse("a file that is not a bag", "topic", "base")
    if start.startswith((b"\x93NUMPY", b"PK\3\4")):
        from .tables.arrays import read_arrays

        return read_arrays(path, options)
    from .tables.text import read_text

    return read_text(path, options)
