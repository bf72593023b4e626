"""`hilctl doctor`."""

from hilctl.bus import Bus
from hilctl.setup.doctor import examine

from .output import say


def doctor(cell: str | None = None, /, *, host: str | None = None) -> int:
    """Check a cell without moving it, and say how to fix what is wrong.

    The exit status is 1 if there is a problem. Warnings leave it 0.

    Parameters
    ----------
    cell
        A shipped cell's name, or the path of a cell file. By default the running cell, or else `sim`.
    host
        The robot's address.
    """
    levels = []
    with Bus() as bus:
        for finding in examine(bus, cell, host):
            levels.append(finding.level)
            say(f"{finding.level:8} {finding.what}" + (f"\n{'':8} fix: {finding.fix}" if finding.fix else ""))
    say(f"problems: {levels.count('problem')}, warnings: {levels.count('warning')}")
    return int("problem" in levels)
