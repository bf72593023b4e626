"""The kernel's threads that receive a robot's packets, and whether the cell's loops can hold them up."""

import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hilctl.findings import Finding
from hilctl.runtime.realtime import PRIORITY

ADVISED = 85


def check_interrupts(host: str, root: Path = Path("/")) -> list[Finding]:
    """Nothing where interrupts have no threads, as on most kernels but PREEMPT_RT: no loop delays those."""
    try:
        port = _network_port(socket.gethostbyname(host), root)
    except (OSError, UnicodeError):  # the driver reports an unknown host
        return []
    threads = dict(_interrupt_threads(port, root)) if port else {}
    if low := sorted(pid for pid, priority in threads.items() if priority <= PRIORITY):
        what = (
            f"the interrupts of {port} run at priority {min(threads.values())}, "
            f"so the robot's packets can wait behind the loops at {PRIORITY}"
        )
        pids = " ".join(map(str, low))
        fix = f"Run `for pid in {pids}; do sudo chrt -f -p {ADVISED} $pid; done`"
        return [Finding("warning", what, f"{fix}. It lasts until the next boot")]
    return [Finding("ok", f"the interrupts of {port} run above the loops")] if threads else []


def _network_port(address: str, root: Path) -> str | None:
    """That of the narrowest route to it."""
    number = int.from_bytes(socket.inet_aton(address), sys.byteorder)
    rows = [line.split() for line in (root / "proc/net/route").read_text().splitlines()[1:]]
    routes = [row for row in rows if number & int(row[7], 16) == int(row[1], 16)]
    if not routes or address.startswith("127."):
        return None
    return max(routes, key=lambda row: (int(row[7], 16).bit_count(), -int(row[6])))[0]


def _interrupt_threads(port: str, root: Path) -> Iterator[tuple[int, int]]:
    """The id and the priority of each. They are named `irq/NUMBER-DEVICE`."""
    device = root / "sys/class/net" / port / "device"
    numbers = {entry.name for entry in device.glob("msi_irqs/*")}
    with suppress(OSError):
        numbers = numbers or {(device / "irq").read_text().strip()}
    for stat in root.glob("proc/[0-9]*/stat"):
        with suppress(OSError):  # it has ended
            head, _, fields = stat.read_text(errors="replace").rpartition(") ")
            pid, _, name = head.partition(" (")
            if name.startswith("irq/") and name[4:].partition("-")[0] in numbers:
                yield int(pid), int(fields.split()[37])
