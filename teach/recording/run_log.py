"""Records every channel during each run, for `run.log()` and `hilctl plot --run`."""

import logging
from bisect import bisect_right
from collections import defaultdict
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from typing import Any

from hilctl.errors import HilctlError
from hilctl.link import Link
from hilctl.messages.arm import Setpoint
from hilctl.messages.control import GetOutcome

from ..library.runs import PART_SECONDS, RunStore
from .stream_writer import Messages, StreamWriter

DELAY = 0.5
"""Seconds for which messages wait to be written, so that all streams have caught up with each other."""
_stamp = attrgetter("stamp")

log = logging.getLogger(__name__)


class RunLog:
    """A run lasts from the first to the last setpoint that names it.

    Args:
        room: Bytes for the logs of earlier runs.

    Attributes:
        failures: Why a run's log is not whole, by the run's id.
    """

    def __init__(self, runs: RunStore, room: float, link: Link, metadata: dict[str, str]) -> None:
        self.failures: dict[int, str] = {}
        self._runs, self._room, self._link, self._metadata = runs, room, link, metadata
        self._waiting: dict[str, list[Any]] = defaultdict(list)
        self._writer: StreamWriter | None = None
        self._run, self._written, self._part_began = 0, 0.0, 0.0

    def add(self, messages: Messages, now: float) -> None:
        for topic, batch in messages.items():
            self._waiting[topic] += batch
        if now - self._written > 2 * DELAY:
            self.flush(now - DELAY)
            self._take(now - 4 * DELAY)  # while control is away, no setpoint claims them

    def flush(self, until: float) -> None:
        """Writes each run's messages up to the stamp `until`, in seconds on the cell's clock."""
        self._written = until
        due = [setpoint for setpoint in self._waiting["setpoint"] if setpoint.stamp <= until]
        for run, (*setpoints,) in groupby(due, attrgetter("run")):
            if run != self._run:
                self.note_outcome()
                self.close()
            try:
                self._write(setpoints[0], self._take(setpoints[-1].stamp))
            except HilctlError as error:
                self._fail(run, error)
            self._run = run

    def note_outcome(self) -> None:
        """Stores how the run that is being logged has ended, if it has."""
        with suppress(HilctlError):  # a restarted control knows none, and the log is whole without it
            if self._writer and (outcome := self._link.ask(GetOutcome(self._run)).outcome) != "running":
                self._runs.set_outcome(self._ref, outcome)

    def close(self) -> None:
        writer, self._writer = self._writer, None
        try:
            if writer:
                writer.close()
        except HilctlError as error:
            self._fail(self._run, error)

    def _write(self, first: Setpoint, messages: Messages) -> None:
        if not first.run or first.run in self.failures:
            return
        if first.run != self._run:
            # Of what came before the run's first tick, only the latest still holds.
            ends = {topic: bisect_right(batch, first.stamp, key=_stamp) for topic, batch in messages.items()}
            messages = {topic: messages[topic][max(end - 1, 0) :] for topic, end in ends.items()}
            self._origin = min(message.stamp for message in (first, *messages["state"][:1]))
            self._metadata = self._metadata | {"model": first.model or ""}
            self._ref = self._runs.begin(self._metadata["model"], first.run, self._room)
            self._parts = 0
        if not self._writer or first.stamp - self._part_began >= PART_SECONDS:
            self.close()
            self._parts, self._part_began = self._parts + 1, first.stamp
            file = self._runs.new_part(self._ref, self._parts, self._metadata)
            self._writer = StreamWriter(file, self._origin)
        self._writer.add(messages)
        self._writer.flush()

    def _take(self, until: float) -> Messages:
        taken = {}
        for topic, batch in self._waiting.items():
            count = bisect_right(batch, until, key=_stamp)
            taken[topic], batch[:count] = batch[:count], []
        return taken

    def _fail(self, run: int, error: HilctlError) -> None:
        log.warning("a run's log is not whole: %s", error)
        self.failures[run], self._writer = str(error), None
