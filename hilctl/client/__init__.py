"""The Python client of a cell. See `docs/api.md`."""

import os
from contextlib import suppress
from pathlib import Path

from hilctl.bus import Bus
from hilctl.errors import NoAnswerError
from hilctl.messages.supervisor import GetConfig

from .cell import Cell
from .run import Run
from .skills import Skills
from .take import Take

__all__ = ["Cell", "Run", "Skills", "Take", "connect", "open_library"]

Home = str | os.PathLike[str] | None


def connect(home: Home = None, *, wait: bool = True) -> Cell:
    """Connect to the running cell whose home folder is `home`, by default `HILCTL_HOME`.

    If the cell is still starting, this waits until it is ready, unless `wait` is False.
    """
    bus = Bus(None if home is None else Path(home))
    if not bus.running():
        raise NoAnswerError(f"no cell is running for {bus.home}; start one with `hilctl up`")
    cell = Cell(bus)
    if wait and not all(map(bus.running, ("arm", "control", "teach"))):
        with suppress(NoAnswerError):
            while any(
                each.state == "starting" for name, each in cell.processes().items() if name != "console"
            ):
                bus.sleep(0.05)
    return cell


def open_library(home: Home = None) -> Skills:
    """Open the library in the folder `home`, by default `HILCTL_HOME`. No cell need be running."""
    bus = Bus(None if home is None else Path(home))
    # In a cell of several machines, this one's folder may not be the library.
    if bus.running("teach") or (bus.running("supervisor") and bus.ask(GetConfig()).machines):
        return Skills(bus.ask, bus.close)
    from hilctl.teach.library.service import LibraryService

    return Skills(LibraryService(bus.home).handle, bus.close)
