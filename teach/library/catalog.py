"""The user's demonstrations, models and latest runs, by name and version."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec

from hilctl.errors import HilctlError, InputError, NotFoundError, RefusedError
from hilctl.files.atomic import replacing, write_atomically
from hilctl.files.naming import reading
from hilctl.files.recording import RecordingWriter, read_recording, summarize, write_recording
from hilctl.messages.teach import Entry
from hilctl.trajectory import Trajectory

from .runs import read_run
from .store import VersionedStore

if TYPE_CHECKING:
    from hilctl.models import Model

VERSION = 1
KEPT_RUNS = 20
KEPT_RUN_BYTES = 10**9
_DEMO, _MODEL, _CARD = "demo.mcap", "motion.model", "entry.json"


class _Card(msgspec.Struct, omit_defaults=True):
    """What `entry.json` says about the file beside it."""

    format: int
    created: Annotated[float, msgspec.Meta(ge=0, le=1e11)]
    duration: float = 0.0
    model_kind: str | None = None
    demo: str | None = None
    relative_to: str | None = None
    run: int | None = None


class Library:
    """A reference is "pour", for the newest version of that name, or "pour@2"."""

    def __init__(self, home: Path) -> None:
        self.root = Path(home) / "library"
        self._demos = VersionedStore(self.root / "demos", "demonstration")
        self._models = VersionedStore(self.root / "models", "model")
        self._runs = VersionedStore(self.root / "runs", "run")
        self._takes: dict[str, RecordingWriter] = {}

    def add_demo(self, name: str, demo: Trajectory, metadata: Mapping[str, str] | None = None) -> str:
        """Stores the next version of `name`, whole or not at all, and returns its reference."""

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
                if source := entry.source_in([self.entry("demo", entry.demo)]):
                    model.provenance = provenance.of_demos(self.demo(source), joint_space=True)
        model.provenance = model.provenance._replace(relative_to=model.relative_to or entry.relative_to)
        return ref, model

    def new_run(self, model: str, id: int) -> Path:
        """The folder for the log of a run. Drops the oldest runs, to keep within their number and size."""
        room = KEPT_RUN_BYTES
        for age, old in enumerate(reversed(self.runs()), 1):
            with suppress(OSError):  # someone is tidying up
                room -= sum(file.stat().st_size for file in self._runs.folder(old).iterdir())
            if age >= KEPT_RUNS or room < 0:
                self._runs.remove(old)
        name, card = model.partition("@")[0].partition("+")[0], _Card(VERSION, time.time(), run=id)
        return self._runs.folder(self._runs.add(name, lambda folder: _write_card(folder, card)))

    def runs(self) -> dict[str, int | None]:
        """The references of the kept runs, oldest first, with their ids. A version counts runs of a name."""

        def card(ref: str) -> _Card:
            try:
                return _read_card(self._runs.folder(ref))
            except InputError:
                return _Card(VERSION, 0.0)

        cards = {ref: card(ref) for ref in self._runs.refs()}
        return {ref: cards[ref].run for ref in sorted(cards, key=lambda ref: cards[ref].created)}

    def run(self, ref: str | None = None, id: int | None = None) -> tuple[str, Trajectory]:
        """The reference and the log of a kept run; of the latest if neither reference nor id is given."""
        if ref is None:
            ref = next((ref for ref, known in reversed(self.runs().items()) if id in (None, known)), None)
        if ref is None and id:
            raise NotFoundError(f"that run has no log: only the newest {KEPT_RUNS} that teach saw are kept")
        if ref is None:
            raise NotFoundError("no run has finished yet; start one with `hilctl run NAME`")
        ref = self._runs.resolve(ref)
        return ref, read_run(self._runs.folder(ref))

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
        store = self._demos if kind == "demo" else self._models
        return [self._entry(kind, ref) for ref in store.refs()]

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
