"""A finished run, from its log: where the tool went, how far from the model, and with what force."""

from dataclasses import dataclass

import numpy as np

from hilctl.arms.arm import Arm
from hilctl.client import Cell
from hilctl.messages.teach import GetRun
from hilctl.trajectory import Array, Trajectory

from .curves import Curve, Series
from .jobs import Job, Notices
from .monitor import CellMonitor


@dataclass(frozen=True, eq=False)
class RunRecord:
    """`error` is from the model's target, after the approach."""

    run: int
    points: Array
    error: Series | None
    force: Series | None

    @classmethod
    def of(cls, run: int, log: Trajectory, arm: Arm) -> "RunRecord":
        from ..library.runs import errors_and_force

        series, error = errors_and_force(log), None
        if "position" in series:
            error = Series.of(1000 * series["position"], "mm")
        elif "joint" in series:
            error = Series.of(np.degrees(series["joint"]), "°")
        force = Series.of(series["force"], "N") if "force" in series else None
        return cls(run, Curve.of(log, arm).position, error, force)


class RunReview:
    """Reading a long log keeps teach busy, so it is read only when asked for."""

    def __init__(self, cell: Cell, monitor: CellMonitor, notices: Notices) -> None:
        self._cell, self._monitor = cell, monitor
        self._asked: int | None = None
        self._record: RunRecord | None = None
        self._reader = Job(self._read, notices)

    @property
    def record(self) -> RunRecord | None:
        record, ended = self._record, self._monitor.ended
        return record if record and ended and record.run == self._asked == ended.run else None

    def show(self, shown: bool) -> None:
        self._asked = ended.run if shown and (ended := self._monitor.ended) else None
        self._reader.poke()

    def _read(self) -> None:
        if (run := self._asked) and not self.record:
            log = self._cell.ask(GetRun(id=run)).measured.trajectory()
            self._record = RunRecord.of(run, log, self._monitor.arm)
