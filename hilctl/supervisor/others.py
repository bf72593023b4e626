"""The processes on a cell's other machines, as their own supervisors last reported them."""

import threading
from collections.abc import Callable

from hilctl.bus import Bus
from hilctl.config import CellConfig
from hilctl.errors import HilctlError
from hilctl.link import Progress
from hilctl.messages.supervisor import GetProcesses, Process, Revive

from .roles import roles

LOST = ("dead", "frozen")


class OtherMachines:
    def __init__(self, config: CellConfig, machine: str | None, bus: Bus) -> None:
        self._config, self._bus = config, bus
        # The arm's machine comes first: the others' processes wait for the arm when they start.
        self._machines = sorted(config.machines.keys() - {machine}, key=lambda name: name != "arm")
        self._seen = {
            other: self._unreachable(other, "it has not been heard from") for other in self._machines
        }
        self._done = threading.Event()
        for other in self._machines:
            threading.Thread(target=self._keep_looking, args=[other], daemon=True).start()

    def processes(self) -> dict[str, Process]:
        return {name: process for seen in self._seen.values() for name, process in seen.items()}

    def revive(self, progress: Progress, waiting: Callable[[], None]) -> list[str]:
        revived = []
        for machine in self._machines:
            if any(process.state in LOST for process in self._look(machine).values()):
                revived += self._bus.ask(Revive(machine), progress, waiting)
                self._look(machine)
        return revived

    def close(self) -> None:
        self._done.set()

    def _keep_looking(self, machine: str) -> None:
        while not self._done.wait(0.5):
            self._look(machine)

    def _look(self, machine: str) -> dict[str, Process]:
        try:
            seen = self._bus.ask(GetProcesses(machine))
            seen.pop("console", None)
        except HilctlError:
            seen = self._unreachable(machine, f"machine {machine} does not answer")
        self._seen[machine] = seen
        return seen

    def _unreachable(self, machine: str, why: str) -> dict[str, Process]:
        return {name: Process(0, "unreachable", why, machine) for name in roles(self._config, False, machine)}
