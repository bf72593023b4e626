"""What the user has picked from the library, loaded so that it can be drawn."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from hilctl.arms.arm import Arm
from hilctl.client import Cell
from hilctl.errors import NotFoundError
from hilctl.messages.teach import Entry, Kind, ListVideos

from .curves import Curve, Series, fit_error
from .jobs import Job, Notices
from .monitor import CellMonitor

if TYPE_CHECKING:
    from hilctl.models import Model


class Loaded(NamedTuple):
    """A take, a model with its take, or a saved pose or sequence, which has neither.

    Attributes:
        take: None for a model whose take is gone.
        part: The seconds of the take from which the model was learned.
        tied: The objects that parts of the model go with, or that the take names for that.
        bodies, cameras: All that the take has recorded.
    """

    entry: Entry
    take: Curve | None
    part: tuple[float, float] | None = None
    model: Model | None = None
    error: Series | None = None
    tied: tuple[str, ...] = ()
    bodies: tuple[str, ...] = ()
    cameras: tuple[str, ...] = ()

    @property
    def objects(self) -> list[str]:
        """The tracked bodies that its path moves with."""
        return [self.entry.relative_to] if self.entry.relative_to else [*self.tied]


class Selection:
    """One version in the library. It is the newest until the user picks one, and again once that is gone."""

    def __init__(self, cell: Cell, monitor: CellMonitor, notices: Notices, kind: Kind) -> None:
        self._cell, self._monitor = cell, monitor
        self.kind = kind
        self._picked: str | None = None
        self.picked_at = 0.0
        self._wanted: tuple[Entry, str | None] | None = None
        self._loaded: Loaded | None = None
        self._loader = Job(self._load, notices)

    @property
    def ref(self) -> str | None:
        monitor, picked = self._monitor, self._picked
        if picked and ((self.kind, picked) in monitor.usable or monitor.listed_at < self.picked_at):
            return picked
        return monitor.newest.get(self.kind)

    @property
    def entry(self) -> Entry | None:
        return self._monitor.usable.get((self.kind, self.ref or ""))

    @property
    def loaded(self) -> Loaded | None:
        loaded = self._loaded
        return loaded if loaded and loaded.entry == self.entry else None

    def pick(self, ref: str | None) -> None:
        self.picked_at, self._picked = self._cell.link.now(), ref
        if ref and not self.entry:
            self._monitor.library.poke()

    def update(self) -> None:
        """Load it if it is new, or has changed. Never waits."""
        entry = self.entry
        take = entry and self._monitor.usable.get(("demo", entry.demo or ""))
        wanted = (entry, entry.source_in([take] if take else [])) if entry else None
        if wanted != self._wanted:
            self._wanted = wanted
            self._loader.poke()

    def _load(self) -> None:
        if wanted := self._wanted:
            try:
                self._loaded = _load(self._cell, self._monitor.arm, *wanted)
            except NotFoundError:  # it has just been removed
                self._monitor.library.poke()


def _load(cell: Cell, arm: Arm, entry: Entry, source: str | None) -> Loaded:
    from hilctl.models.objects import BASE

    if entry.kind == "sequence":
        return Loaded(entry, None)
    if entry.kind == "demo":
        demo = cell.demo(entry.ref)
        tied, bodies, cameras = (*demo.objects(),), (*demo.bodies(),), (*cell.ask(ListVideos(entry.ref)),)
        return Loaded(entry, Curve.of(demo, arm), tied=tied, bodies=bodies, cameras=cameras)
    model = cell.model(entry.ref)
    tied = (*dict.fromkeys(tie.frame for tie in model.ties if tie.frame != BASE),)
    if source is None:
        return Loaded(entry, None, None, model, tied=tied)
    demo = cell.demo(source)
    part = next(((each.start, each.end) for each in entry.parts if each.demo == source), None)
    error = fit_error(model, demo.between(*part) if part else demo)
    return Loaded(entry, Curve.of(demo, arm), part, model, error, tied)
