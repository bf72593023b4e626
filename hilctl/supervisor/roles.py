"""Which processes a cell has, and on which machine."""

from typing import NamedTuple

from hilctl.config import CellConfig
from hilctl.network.placement import places


class Role(NamedTuple):
    module: str
    """It has a function `serve(config, bus, name)`, and may have `warm_up(config)` to compile in."""
    needs: tuple[str, ...] = ()
    """The processes that answer before `serve` is called."""
    optional: bool = False
    """The cell starts without it."""


def roles(config: CellConfig, console: bool = True, machine: str | None = None) -> dict[str, Role]:
    """`machine` is None in a cell on one machine."""
    found = {
        "arm": Role("hilctl.drivers.arm_process"),
        "control": Role("hilctl.control.process", ("arm",)),
        "teach": Role("hilctl.teach.process", ("arm",)),
    }
    found |= {f"tracker.{name}": Role("hilctl.drivers.trackers.process") for name in config.trackers}
    camera = Role("hilctl.drivers.cameras.process", ("arm",), optional=True)
    found |= {f"camera.{name}": camera for name in config.cameras}
    if machine:
        found = {name: role for name, role in found.items() if places(config)[name] == machine}
        found[f"bridge.{machine}"] = Role("hilctl.network.bridge")
    if console:
        found["console"] = Role("hilctl.teach.console.process", ("control", "teach"), optional=True)
    return found
