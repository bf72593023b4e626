"""The supervisor: one for a home, from the first process's start to the last one's end."""

import os
import signal
import sys
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from hilctl.bus import Bus
from hilctl.bus.presence import serving
from hilctl.config import CellConfig
from hilctl.errors import HilctlError, RefusedError
from hilctl.link import Progress, silent
from hilctl.messages import Request
from hilctl.messages.arm import HaltArm
from hilctl.messages.console import GetConsoleLink
from hilctl.messages.control import GetStatus, Stop
from hilctl.messages.supervisor import GetConfig, GetProcesses, Process, Revive
from hilctl.messages.trackers import DescribeTracker

from .child import Barrier
from .members import Member, Reaper, end
from .others import LOST, OtherMachines
from .reaper import GRACE
from .roles import Role

MOVERS = ("arm", "control")
SLOW_START = 8.0
START_LIMIT = 600.0
BRAKING_LIMIT = 3.0


class Supervisor:
    def __init__(
        self, config: CellConfig, roles: dict[str, Role], bus: Bus, say: Progress, machine: str | None = None
    ) -> None:
        self._machine = machine
        self._config, self._roles, self._bus, self._say = config, roles, bus, say
        self._members: dict[str, Member] = {}
        self._told: dict[str, Process] = {}
        self._ready = self._reviving = self._leaving = False

    def run(self) -> None:
        """Until Ctrl-C, SIGTERM or SIGHUP. Raises if the cell cannot start."""
        self._take_home()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, self._leave)
        self._guard = Reaper()
        self._others = OtherMachines(self._config, self._machine, self._bus)
        try:
            self._say(f"Starting {', '.join(self._roles)}.")
            self._start(list(self._roles))
            self._await_ready(list(self._roles), self._say)
            if not self._leaving:
                self._ready = True
                self._say("The cell is ready. Use it from another terminal; Ctrl-C here ends it.")
            while not self._leaving:
                self._serve()
                self._watch()
        finally:
            self._shut_down()

    def handle(self, request: Request[Any], progress: Progress = silent) -> Any:
        match request:
            case GetProcesses():
                here = {
                    name: replace(one.look(), machine=self._machine) for name, one in self._members.items()
                }
                return here if request.machine else here | self._others.processes()
            case GetConfig():
                return self._config
            case Revive() if self._reviving or not self._ready:
                raise RefusedError("the cell's processes are still starting; try again when they are ready")
            case Revive():
                self._reviving = True
                try:
                    return self._revive(progress, everywhere=not request.machine)
                finally:
                    self._reviving = False
        raise RefusedError(f"the supervisor does not answer {type(request).__name__}")

    def _take_home(self) -> None:
        try:
            self._servers = [self._bus.server("supervisor")]
        except RefusedError as error:
            raise RefusedError(
                f"a cell is already running for {self._bus.home} ({error}); "
                "end it with Ctrl-C, or set HILCTL_HOME to another folder"
            ) from None
        deadline = self._bus.now() + GRACE + 2
        while others := set(serving(self._bus.folder)) - {"supervisor"}:  # a killed cell may still be braking
            if self._bus.now() > deadline:
                raise RefusedError(f"{', '.join(sorted(others))} of another cell still run; end them first")
            self._bus.sleep(0.05)
        for stale in self._bus.folder.glob("*.pub"):
            stale.unlink()
        if self._machine:
            self._servers.append(self._bus.server(f"supervisor.{self._machine}"))

    def _serve(self) -> None:
        for server in self._servers:
            server.serve(self, 0.02 / len(self._servers))

    def _leave(self, *_: object) -> None:
        self._leaving = True

    def _serve_unless_leaving(self) -> None:
        self._serve()
        if self._leaving:
            raise RefusedError("the cell is ending")

    def _start(self, names: list[str]) -> None:
        barrier = Barrier(*os.pipe())
        try:
            for name in names:
                role = self._roles[name]
                joins = None if role.optional else barrier
                self._members[name] = Member(name, role, self._config, self._bus, self._guard, joins)
        finally:
            for descriptor in barrier:
                os.close(descriptor)

    def _await_ready(self, names: list[str], progress: Progress) -> None:
        awaited = [name for name in names if not self._roles[name].optional]
        began, explained = self._bus.now(), False
        while not self._leaving:
            states = {name: self._members[name].look() for name in awaited}
            for name, process in states.items():
                if process.state == "dead":
                    self._told[name] = process
                    raise HilctlError(f"{name} could not start: {process.problem}")
            if not (slow := ", ".join(name for name in awaited if states[name].state == "starting")):
                return
            if self._bus.now() - began > START_LIMIT:
                raise HilctlError(f"{slow} did not start within {START_LIMIT:g} s")
            if self._bus.now() - began > SLOW_START and not explained:
                progress(f"Waiting for {slow}. The first start compiles kernels, for up to a minute.")
                explained = True
            self._serve()

    def _revive(self, progress: Progress, everywhere: bool) -> list[str]:
        self._watch()
        lost = [name for name, member in self._members.items() if member.look_again().state in LOST]
        # A thawed arm or control would act on what was true before it froze.
        end([self._members[name] for name in lost if name in MOVERS], grace=0)
        if "control" in lost:
            self._halt("control was restarted")
        end([self._members[name] for name in lost])
        if lost:
            progress(f"Restarting {', '.join(lost)}.")
        self._start(lost)
        if everywhere and self._machine:
            self._await_ready([f"bridge.{self._machine}"], progress)
            lost += self._others.revive(progress, self._serve_unless_leaving)
        self._await_ready(list(self._roles), progress)  # a failed restart may have left some waiting
        self._serve_unless_leaving()
        return lost

    def _watch(self) -> None:
        for name, member in self._members.items():
            now, before = member.look(), self._told.get(name)
            if now == before or now.state == "starting":
                continue
            self._told[name] = now
            if now.state == "dead" and name == "control":
                self._halt(f"control died ({now.problem})")  # sooner than a lax watchdog, and with the cause
            if now.state != "running":
                self._say(f"{name} is {now.state}: {now.problem}. `hilctl recover` starts it again.")
                continue
            if before:
                self._say(f"{name} is running again.")
            if not before or before.pid != now.pid:
                with suppress(HilctlError):
                    self._introduce(name)

    def _introduce(self, name: str) -> None:
        kind, _, tracker = name.partition(".")
        if kind == "console":
            self._say(f"Console: {self._bus.ask(GetConsoleLink())}")
        elif kind == "tracker" and (info := self._bus.ask(DescribeTracker(tracker))).links:
            code = [info.qr] if info.qr and sys.stdout.isatty() else []
            self._say("\n".join([f"{tracker}: {info.advice}", *info.links, *code]))

    def _halt(self, reason: str) -> None:
        with suppress(HilctlError):
            self._bus.ask(HaltArm(reason))

    def _shut_down(self) -> None:
        try:
            if self._ready:
                self._stop_arm()
        finally:
            self._others.close()
            # Teach goes first, so that it does not record the end of the others as a fault.
            last = (f"bridge.{self._machine}", *MOVERS)
            end([member for name, member in self._members.items() if name not in last])
            for name in last:
                end([self._members[name]] if name in self._members else [])
            self._guard.dismiss()
        if self._ready:
            self._say("The cell has ended.")

    def _stop_arm(self) -> None:
        """Along its path if control can. Otherwise the driver brakes."""
        deadline = self._bus.now() + BRAKING_LIMIT
        with suppress(HilctlError):
            self._bus.ask(Stop())
            while self._bus.now() < deadline:
                status = self._bus.ask(GetStatus())
                if status.mode in ("hold", "fault") and status.stage != "stopping":
                    return
                self._bus.sleep(0.02)
        self._halt("the cell is ending")
