"""The user's demonstrations, models and latest runs, by name and version."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from hilctl.errors import HilctlError, InputError, NotFoundError, RefusedError
from hilctl.files.atomic import replacing, write_atomically
from hilctl.files.naming import reading
from hilctl.files.recording import RecordingWriter, read_recording, summarize, write_recording
from hilctl.messages.teach import Entry
from hilctl.trajectory import Trajectory

from .comparison import source_of
from .runs import Run, load_run, save_run
from .shelf import Shelf

if TYPE_CHECKING:
    from hilctl.models import Model

VERSION = 1
KEPT_RUNS = 20
_DEMO, _MODEL, _RUN, _CARD = "demo.mcap", "motion.model", "run.npz", "entry.json"


class _Card(msgspec.Struct, omit_defaults=True):
    """What `entry.json` says about the file beside it."""

    format: int
    created: Annotated[float, msgspec.Meta(ge=0, le=1e11)]
    duration: float = 0.0
    model_kind: str | None = None
    demo: str | None = None
    relative_to: str | None = None


class Library:
    """A reference is "pour", for the newest version of that name, or "pour@2"."""

    def __init__(self, home: Path) -> None:
        self.root = Path(home) / "library"
        self._demos = Shelf(self.root / "demos", "demonstration")
        self._models = Shelf(self.root / "models", "model")
        self._runs = Shelf(self.root / "runs", "run")
        self._takes: dict[str, RecordingWriter] = {}

    def add_demo(self, name: str, demo: Trajectory, metadata: Mapping[str, str] | None = None) -> str:
        def fill(folder: Path) -> None:
            with replacing(folder / _DEMO) as file:
                write_recording(file, demo, metadata or {})
            _write_card(folder, _Card(VERSION, time.time()))

        return self._demos.add(name, fill)

    def new_recording(
        self, name: str, metadata: Mapping[str, str] | None = None
    ) -> tuple[str, RecordingWriter]:
        """Claims the next version of `name`, which is listed and readable from then on."""
        writers = []

        def fill(folder: Path) -> None:
            _write_card(folder, _Card(VERSION, time.time()))
            writers.append(RecordingWriter(folder / _DEMO, metadata))

        ref = self._demos.add(name, fill)
        writer = writers[0]
        writer.path = self._demos.folder(ref) / _DEMO
        self._takes = {ref: writer}
        return ref, writer

    def discard(self, ref: str) -> None:
        """Removes the take that `new_recording` last began here, or an interrupted one."""
        if ref != (resolved := self._demos.resolve(ref)):
            raise InputError(f"name the version to discard, as in {resolved}")
        if learned := [entry.ref for entry in self._entries("model") if entry.demo == ref]:
            raise RefusedError(f"{ref} is kept, since the model {learned[0]} was learned from it")
        if writer := self._takes.pop(ref, None):
            with suppress(HilctlError):  # a full disk is a good reason to discard
                writer.close()
        elif self._entry("demo", ref).finished:
            raise RefusedError(f"{ref} is a finished demonstration; only an unfinished take can be discarded")
        self._demos.remove(ref)

    def demo_ref(self, ref: str) -> str:
        """A demonstration's reference with its version."""
        return self._demos.resolve(ref)

    def demo_path(self, ref: str) -> Path:
        return self._demos.folder(self.demo_ref(ref)) / _DEMO

    def demo(self, ref: str) -> Trajectory:
        with reading(path := self.demo_path(ref)):
            return read_recording(path)

    def demo_metadata(self, ref: str) -> dict[str, str]:
        with reading(path := self.demo_path(ref)):
            return summarize(path).metadata

    def add_model(self, name: str, model: Model, demo_ref: str | None = None) -> str:
        source = None if demo_ref is None else self.demo_ref(demo_ref)
        frame = model.relative_to

        def fill(folder: Path) -> None:
            write_atomically(folder / _MODEL, model.to_bytes())
            _write_card(folder, _Card(VERSION, time.time(), float(model.duration), model.kind, source, frame))

        return self._models.add(name, fill)

    def model_ref(self, ref: str) -> str:
        """A model's reference with its version."""
        try:
            return self._models.resolve(ref)
        except NotFoundError:
            name = ref.partition("@")[0]
            if self._demos.versions(name) and not self._models.versions(name):
                raise NotFoundError(f"{name!r} is not learned yet; run `hilctl learn {name}` first") from None
            raise

    def model(self, ref: str) -> tuple[str, Model]:
        """A file of format 1 names neither frame nor arm, so its entry and its demonstration tell them."""
        from hilctl.models import load_model, provenance

        ref = self.model_ref(ref)
        model, entry = load_model(self._models.folder(ref) / _MODEL), self.entry("model", ref)
        if model.joint_space and not (model.arm or model.provenance.kinematics) and entry.demo:
            with suppress(InputError, NotFoundError):  # a model runs without its demonstration
                if source := source_of(entry, [self.entry("demo", entry.demo)]):
                    model.provenance = provenance.of_demos(self.demo(source), joint_space=True)
        model.provenance = model.provenance._replace(relative_to=model.relative_to or entry.relative_to)
        return ref, model

    def add_run(
        self, name: str, measured: Trajectory, phase: ArrayLike, target: ArrayLike | None = None
    ) -> str:
        """Keeps a finished run of the model `name`, and drops all but the newest runs."""

        def fill(folder: Path) -> None:
            targets = None if target is None else np.asarray(target, float)
            save_run(folder / _RUN, measured, np.asarray(phase, float), targets)
            _write_card(folder, _Card(VERSION, time.time(), measured.duration))

        ref = self._runs.add(name.partition("@")[0], fill)
        for old in self.runs()[:-KEPT_RUNS]:
            self._runs.remove(old)
        return ref

    def runs(self) -> list[str]:
        """The references of the kept runs, oldest first. A run's version counts runs of that name."""

        def created(ref: str) -> float:
            try:
                return _read_card(self._runs.folder(ref)).created
            except InputError:
                return 0.0

        refs = [f"{name}@{version}" for name in self._runs.names() for version in self._runs.versions(name)]
        return sorted(refs, key=created)

    def run(self, ref: str | None = None) -> Run:
        """A kept run; the latest of all if no reference is given."""
        if ref is None and not self.runs():
            raise NotFoundError("no run has finished yet; start one with `hilctl run NAME`")
        ref = self._runs.resolve(self.runs()[-1] if ref is None else ref)
        with reading(path := self._runs.folder(ref) / _RUN):
            return load_run(path, ref)

    def entry(self, kind: Literal["demo", "model"], ref: str) -> Entry:
        """Raises if it is damaged, where `entries` only notes the problem."""
        entry = self._entry(kind, self.demo_ref(ref) if kind == "demo" else self.model_ref(ref))
        if entry.problem:
            raise InputError(entry.problem)
        return entry

    def entries(self) -> list[Entry]:
        """Every demonstration, then every model, by name and version."""
        return self._entries("demo") + self._entries("model")

    def _entries(self, kind: Literal["demo", "model"]) -> list[Entry]:
        shelf = self._demos if kind == "demo" else self._models
        return [self._entry(kind, f"{name}@{n}") for name in shelf.names() for n in shelf.versions(name)]

    def _entry(self, kind: Literal["demo", "model"], ref: str) -> Entry:
        name, version = ref.split("@")
        path = self._demos.folder(ref) / _DEMO if kind == "demo" else self._models.folder(ref) / _MODEL
        try:
            card = _read_card(path.parent)
            with reading(path):
                size = path.stat().st_size
                take = summarize(path) if kind == "demo" else None
        except InputError as error:
            return Entry(kind, name, int(version), problem=str(error))
        return Entry(
            kind,
            name,
            int(version),
            created=card.created,
            duration=take.duration if take else card.duration,
            size=size,
            model_kind=card.model_kind,
            demo=card.demo,
            finished=take.finished if take else True,
            relative_to=take.metadata.get("relative_to") if take else card.relative_to,
        )


def _write_card(folder: Path, card: _Card) -> None:
    write_atomically(folder / _CARD, msgspec.json.encode(card))


def _read_card(folder: Path) -> _Card:
    with reading(folder / _CARD):
        try:
            card = msgspec.json.decode((folder / _CARD).read_bytes(), type=_Card)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"the file is damaged: {error}") from None
        if card.format > VERSION:
            raise InputError(
                f"it has format {card.format}, and this hilctl reads up to {VERSION}; upgrade it"
            )
    return card
