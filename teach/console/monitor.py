"""What the cell is doing, kept fresh for as long as a page is open."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from hilctl.bus import Bus, Latest
from hilctl.client import Cell
from hilctl.config import CellConfig
from hilctl.errors import NoAnswerError, NotFoundError
from hilctl.messages.control import GetOutcome, Outcome
from hilctl.messages.supervisor import Process
from hilctl.messages.teach import Entry, GetTake, TakeState
from hilctl.messages.trackers import Body, Poses

from .jobs import Job, Notices

STALE = 1.0
"""Seconds after which a stream counts as silent."""
_HEALTH_SECONDS = 5


class EndedRun(Struct):
    """The latest run, once it is over."""

    run: int
    name: str
    outcome: Outcome
    failure: str | None


class CellMonitor:
    def __init__(self, config: CellConfig, bus: Bus, notices: Notices) -> None:
        self._bus, self._cell, self._trackers = bus, Cell(bus), list(config.trackers)
        self.arm = self._cell.arm()
        self.status = self._cell.status()
        self.poses: dict[str, Poses] = {}
        self.processes: dict[str, Process] = {}
        self.entries: list[Entry] = []
        self.take = TakeState()
        self.own_take: int | None = None
        """Naming a take in each look keeps its lease alive."""
        self.on_take: Callable[[TakeState], None] = lambda _: None
        """Is told of each take that ends while a page is open, whoever started it."""
        self.on_library: Callable[[], None] = lambda: None
        self._streams: dict[str | None, Latest] = {}
        self._counts: deque[tuple[float, int, int]] = deque(maxlen=_HEALTH_SECONDS + 1)
        self._due: dict[Job, float] = {}
        self._heard = 0.0
        self._follows_takes = False
        self.library = Job(self._read_library, notices)
        self.takes = Job(self._read_take, notices)
        self._ended: EndedRun | None = None
        self._outcomes = Job(self._read_outcome, notices)
        self._periods = {self.library: 2.0, self.takes: 0.2, Job(self._read_health, notices): 1.0}

    @property
    def ended(self) -> EndedRun | None:
        ended = self._ended
        return ended if ended and ended.run == self.status.run else None

    def update(self) -> None:
        """Take in the streams, and have the rest asked for when it is due. Never waits."""
        bus, now = self._bus, self._bus.now()
        if not self._streams:
            self._streams = {name: bus.latest("poses", name) for name in self._trackers}
            self._streams[None] = bus.latest("status")
        poses = {name: frame for name, frame in self.poses.items() if now - frame.stamp < STALE}
        for tracker, stream in self._streams.items():
            if (sample := stream.take()) is None:
                continue
            if tracker:
                poses[tracker] = sample
            else:
                self.status, self._heard = sample, now
        self.poses = poses
        if self.status.run and self.status.mode != "run" and not self.ended:
            self._outcomes.poke()
        for job, period in self._periods.items():
            if now >= self._due.get(job, 0.0):
                self._due[job] = now + period
                job.poke()

    def rest(self) -> None:
        """Leave the streams, so that a console without a page costs nobody anything."""
        while self._streams:
            self._streams.popitem()[1].close()
        self._counts.clear()
        self._follows_takes = False

    def bodies(self) -> dict[str, Body]:
        """By `TRACKER/BODY`, those whose place in the base frame is known."""
        return {
            f"{tracker}/{name}": body
            for tracker, frame in self.poses.items()
            for name, body in frame.bodies.items()
            if frame.calibrated and body.tracked
        }

    def body(self, name: str | None) -> Body | None:
        return next((body for full, body in self.bodies().items() if name in (full, *full.split("/"))), None)

    def loop(self) -> tuple[float, float] | None:
        """Control's ticks a second and the share of them that was late, over the last few seconds."""
        if len(counts := list(self._counts)) < 2:
            return None
        seconds, ticks, late = (last - first for first, last in zip(counts[0], counts[-1], strict=True))
        return (ticks / seconds, late / ticks) if ticks > 0 and seconds > 0 else None

    def _read_health(self) -> None:
        if self._bus.now() - self._heard > STALE:
            with suppress(NoAnswerError):
                self.status = self._cell.status()
        status = self.status
        if self._counts and status.ticks <= self._counts[-1][1]:
            self._counts.clear()
        self._counts.append((status.stamp, status.ticks, status.late_ticks))
        with suppress(NoAnswerError):
            self.processes = self._cell.processes()

    def _read_outcome(self) -> None:
        status = self.status
        with suppress(NoAnswerError, NotFoundError):  # control has died, or is a new one
            if (outcome := self._cell.ask(GetOutcome(status.run)).outcome) != "running":
                self._ended = EndedRun(status.run, status.model or "", outcome, status.failure)

    def _read_library(self) -> None:
        with suppress(NoAnswerError):  # `processes` says so
            self.entries = self._cell.list()
            self.on_library()

    def _read_take(self) -> None:
        before, own = self.take, self.own_take
        try:
            self.take = self._cell.ask(GetTake(own))
        except (NoAnswerError, NotFoundError):
            self.take = TakeState()
        if not self.take.under_way:
            if own == self.own_take:
                self.own_take = None
            if self._follows_takes and self.take.id and (before.under_way or before.id != self.take.id):
                self.on_take(self.take)
        self._follows_takes = True
