"""What the cell is doing, kept fresh for as long as a page is open."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from msgspec import Struct

from hilctl.bus import Bus, Latest
from hilctl.client import Cell
from hilctl.config import CellConfig
from hilctl.errors import NoAnswerError, NotFoundError, RefusedError
from hilctl.messages.control import GetOutcome, GetSnapshot, Outcome, Status
from hilctl.messages.options import RunOptions
from hilctl.messages.sim import GetSceneObjects, SceneObject
from hilctl.messages.supervisor import Process
from hilctl.messages.teach import Entry, GetTake, Kind, TakeState
from hilctl.messages.trackers import Body, Poses
from hilctl.options import sphere

from .jobs import Job, Notices

STALE = 1.0
"""Seconds after which a stream counts as silent."""
_HEALTH_SECONDS = 5


class EndedRun(Struct):
    """The latest run, once it is over. A plain move that finishes leaves it there to be resumed."""

    run: int
    name: str
    outcome: Outcome
    options: RunOptions


class CellMonitor:
    def __init__(self, config: CellConfig, bus: Bus, notices: Notices) -> None:
        self._bus, self._cell, self._trackers = bus, Cell(bus), list(config.trackers)
        self._notices = notices
        self.arm = self._cell.arm()
        self.status = self._cell.status()
        self.poses: dict[str, Poses] = {}
        self.processes: dict[str, Process] = {}
        self.objects: dict[str, SceneObject] = {}
        """Those of a simulated scene."""
        self.entries: list[Entry] = []
        """Without a take that is still being recorded."""
        self.usable: dict[tuple[str, str | None], Entry] = {}
        """The entries that can be read, by kind and reference."""
        self.newest: dict[Kind, str] = {}
        self.listed_at = 0.0
        """When the entries were asked for."""
        self.take = TakeState()
        self.own_take: int | None = None
        """Naming a take in each look keeps its lease alive."""
        self.on_take: Callable[[TakeState], None] = lambda _: None
        """Is told of the end of each take that a page has seen, whoever started it."""
        self._moving: tuple[RunOptions, RunOptions] | None = None
        self._streams: dict[str | None, Latest] = {}
        self._counts: deque[tuple[float, int, int]] = deque(maxlen=_HEALTH_SECONDS + 1)
        self._due: dict[Job, float] = {}
        self._heard = 0.0
        self._follows_takes = False
        self.library = Job(self._read_library, notices)
        self.takes = Job(self._read_take, notices)
        self._ended: tuple[int, EndedRun | None] = (0, None)
        """With the latest run that has been looked at."""
        self._outcomes = Job(self._read_outcome, notices)
        self._obstacles = Job(self._read_obstacles, notices)
        self.scene = Job(self._read_scene, notices)
        self._periods = {self.library: 2.0, self.takes: 0.2, self.scene: 1.0}
        self._periods[Job(self._read_health, notices)] = 1.0

    @property
    def options(self) -> RunOptions:
        """Those in force, with each obstacle where it is now."""
        options, moving = self.status.options, self._moving
        return moving[1] if moving and moving[0] == options else options

    @property
    def ended(self) -> EndedRun | None:
        run, ended = self._ended
        return ended if run == self.status.run else None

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
        if self.status.mode not in ("run", "stream") and self.status.run != self._ended[0]:
            self._outcomes.poke()
        if self.status.mode == "run" and _has_moving_obstacles(self.status.options):
            self._obstacles.poke()
        if self.objects:
            self.scene.poke()
        for job, period in self._periods.items():
            if now >= self._due.get(job, 0.0):
                self._due[job] = now + period
                job.poke()

    def rest(self) -> None:
        """Leave the streams, so that a console without a page costs nobody anything."""
        while self._streams:
            self._streams.popitem()[1].close()
        self._counts.clear()
        self._ended = (0, None)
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
        if (thing := self.objects.get((name or "").rpartition("/")[2])) and thing.spec.mass is not None:
            return Body(thing.state.position, thing.state.quat_xyzw, True)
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
        if not (status := self.status).run:
            self._ended = (0, None)
            return
        with suppress(NoAnswerError, NotFoundError):  # control has died, or is a new one
            if (outcome := (report := self._cell.ask(GetOutcome(status.run))).outcome) != "running":
                if report.warnings and outcome == "finished" and self._ended[0] != status.run:
                    self._notices.say(f"{status.model} finished", *report.warnings, bad=True)
                ended = EndedRun(status.run, status.model or "", outcome, status.options)
                aside = ended.name in ("move", "home") and outcome in ("finished", "replaced")
                self._ended = status.run, self._ended[1] if aside else ended

    def _read_obstacles(self) -> None:
        status = self.status
        with suppress(NoAnswerError):
            self._moving = status.options, options_in_force(self._cell, status)

    def _read_scene(self) -> None:
        try:
            self.objects = {each.spec.name: each for each in self._cell.ask(GetSceneObjects())}
        except RefusedError:  # a real arm
            self._periods[self.scene] = math.inf
        except NoAnswerError:
            self.objects = {}

    def _read_library(self) -> None:
        with suppress(NoAnswerError):  # `processes` says so
            asked, entries = self._bus.now(), self._cell.list()
            if not all(each.finished for each in entries) and (take := self._cell.ask(GetTake())).under_way:
                own = [each for each in entries if (each.kind, each.name) == ("demo", take.name)]
                entries = [each for each in entries if each.finished or each not in own[-1:]]
            if entries != self.entries:
                usable = sorted((each for each in entries if not each.problem), key=lambda each: each.created)
                self.usable = {(each.kind, each.ref): each for each in usable}
                self.entries, self.newest = entries, {each.kind: each.ref for each in usable}
            self.listed_at = asked

    def _read_take(self) -> None:
        before, own = self.take, self.own_take
        try:
            self.take = self._cell.ask(GetTake(own))
        except (NoAnswerError, NotFoundError):
            self.take = TakeState()
        if not self.take.under_way:
            if own == self.own_take:
                self.own_take = None
            if self.take.id and (before.under_way or (self._follows_takes and before.id != self.take.id)):
                self.on_take(self.take)
        self._follows_takes = True


def options_in_force(cell: Cell, status: Status) -> RunOptions:
    """`status.options` has a moving obstacle where it set out. Only the run's record has it where it is."""
    if not (_has_moving_obstacles(status.options) and (run := cell.ask(GetSnapshot()).last_run)):
        return status.options
    from hilctl.models.execution.state import RUN

    held = np.frombuffer(run.state, RUN)[0]["obstacles"]
    rows = np.column_stack([held["centre"], held["radius"], held["velocity"]])[: held["count"]]
    return status.options | {"obstacles": [sphere(row) for row in rows]}


def _has_moving_obstacles(options: RunOptions) -> bool:
    return any(any(sphere(each).velocity) for each in options.get("obstacles") or ())
