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


__all__ = ["ReadOptions", "placed", "read_demo", "read_demos", "read_with_account", "write_demo"]


def read_demo(path: str | os.PathLike[str], **options: object) -> Trajectory:
    """Reads the motion in a table, a bag, a mocap export or a file of arrays.

    The options are the fields of `ReadOptions`. Where the file leaves something open, the
    error names the option that settles it.
    """
    return _read(path, options, only_one=True)[0][0]


def read_demos(path: str | os.PathLike[str], **options: object) -> list[Trajectory]:
    """As `read_demo`, for every episode of a file that may have several."""
    return _read(path, options)[0]


def read_with_account(path: str | os.PathLike[str], **options: object) -> tuple[list[Trajectory], list[str]]:
    """As `read_demos`, with lines that say which columns, units and axes were taken, and which left."""
    return _read(path, options)


def write_demo(path: str | os.PathLike[str] | Trajectory, demo: Trajectory | str | os.PathLike[str]) -> None:
    """Writes .csv, .tsv, .tum, .txt (TUM) or .mcap, atomically. The arguments may come in either order."""
    from hilctl.trajectory import Trajectory

    from .export import export

    if isinstance(path, Trajectory):
        path, demo = demo, path
    if not isinstance(demo, Trajectory) or not isinstance(path, str | os.PathLike):
        raise InputError("write_demo takes a path and a Trajectory")
    export(Path(path).expanduser(), demo)


def _read(
    path: str | os.PathLike[str], options: dict[str, object], only_one: bool = False
) -> tuple[list[Trajectory], list[str]]:
    from .account import account, merged
    from .readers import chosen, open_episodes
    from .units import to_trajectory

    settings = checked(options)
    demos, accounts = [], {}
    with reading(path):
        episodes = open_episodes(Path(path).expanduser(), settings)
        episodes = chosen(episodes, settings, only_one)
    for number, read in episodes.items():
        with reading(path if number is None else f"{path}, episode {number}"):
            demos.append(to_trajectory(samples := read(), settings))
        accounts[number] = account(samples, demos[-1], settings)
    return demos, merged(accounts)
