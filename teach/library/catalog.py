"""The user's demonstrations and models, by name and version.

Listing them loads no numpy, so what needs that is imported where it is used.
"""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from hilctl.errors import HilctlError, InputError, NotFoundError, RefusedError
from hilctl.files.atomic import replacing, write_atomically
from hilctl.files.naming import reading
from hilctl.messages.teach import Entry, Kind, Part

from .cards import MAX_NOTE, VERSION, Card, read_card, write_card
from .store import VersionedStore, locked

if TYPE_CHECKING:
    from hilctl.files.recording import RecordingWriter
    from hilctl.models import Model
    from hilctl.trajectory import Trajectory

FILES: dict[Kind, str] = {"demo": "demo.mcap", "model": "motion.model", "sequence": "steps.json"}
MAX_VIDEO = 1 << 30
_WORDS: dict[Kind, str] = {"demo": "demonstration", "model": "model", "sequence": "pose or sequence"}


class Library:
    """A reference is "pour", for the newest version of that name, or "pour@2".

    Attributes:
        stores: By kind. `bins` holds what was removed from them, under the same references.
        recording: The name of the take that this object has begun, and neither kept nor discarded.
    """

    def __init__(self, home: Path) -> None:
        root = self.root = Path(home) / "library"
        self.stores = {kind: VersionedStore(root / f"{kind}s", word) for kind, word in _WORDS.items()}
        self.bins = {kind: VersionedStore(root / "bin" / f"{kind}s", word) for kind, word in _WORDS.items()}
        self.recording: str | None = None
        self._demos, self._models = self.stores["demo"], self.stores["model"]
        self._demos.rival = self._models.rival = self.stores["sequence"]

    def add_demo(self, name: str, demo: Trajectory, metadata: Mapping[str, str] | None = None) -> str:
        """Stores the next version of `name`, whole or not at all, and returns its reference."""
        from hilctl.files.recording import write_recording

        def fill(folder: Path) -> None:
            with replacing(folder / FILES["demo"]) as file:
                write_recording(file, demo, metadata or {})
            write_card(folder, summarized(folder, Card(VERSION, time.time())))

        self.require_free_name(name, "demo")
        return self._demos.add(name, fill)

    def new_recording(self, name: str, metadata: Mapping[str, str]) -> tuple[str, RecordingWriter]:
        """Claims the next version of `name`, which is listed and readable from then on."""
        from hilctl.files.recording import RecordingWriter

        self.require_free_name(name, "demo")
        writers = []

        def fill(folder: Path) -> None:
            write_card(folder, Card(VERSION, time.time(), task=metadata.get("task", "")))
            writers.append(RecordingWriter(folder / FILES["demo"], metadata))

        with locked(self.root):
            ref, self.recording = self._demos.add(name, fill), name
        writers[0].path = self._demos.folder(ref) / FILES["demo"]
        return ref, writers[0]

    def end_recording(self, ref: str, keep: bool) -> None:
        """Follows `new_recording`, once its writer is closed. A take that is not kept is gone for good."""
        self.recording, folder = None, self._demos.folder(ref)
        if not keep:
            self._demos.delete(ref)
            return
        with suppress(HilctlError), locked(self.root):  # without this, listing it is only slower
            write_card(folder, summarized(folder, read_card(folder)))

    def require_free_name(self, name: str, kind: Kind, fix: str = "choose another, or remove that") -> None:
        """A name that can be run means a skill or a sequence, and never both."""
        others: tuple[Kind, ...] = ("demo", "model") if kind == "sequence" else ("sequence",)
        for store in (self.stores[other] for other in others):
            if store.matching(name):
                raise RefusedError(f"{name!r} is the name of a {store.kind}; {fix}")

    def demo_ref(self, ref: str) -> str:
        """A demonstration's reference with its version."""
        return self._demos.resolve(ref)

    def demo_path(self, ref: str) -> Path:
        return self._demos.folder(self.demo_ref(ref)) / FILES["demo"]

    def demo(self, ref: str) -> Trajectory:
        from hilctl.files.recording import read_recording

        with reading(path := self.demo_path(ref)):
            return read_recording(path)

    def cameras(self, ref: str) -> list[str]:
        """Those that a take was recorded with."""
        return sorted(path.name.split(".")[1] for path in self.demo_path(ref).parent.glob("camera.*.mcap"))

    def video_file(self, ref: str, camera: str) -> bytes:
        if camera not in (cameras := self.cameras(ref)):
            raise NotFoundError(f"{ref} has no camera {camera[:80]!r}; it has {', '.join(cameras) or 'none'}")
        with reading(path := video_path(self.demo_path(ref).parent, camera)):
            if (size := path.stat().st_size) > MAX_VIDEO:
                raise InputError(f"it has {size:,} bytes, and a video of up to {MAX_VIDEO:,} can be read")
            return path.read_bytes()

    def add_model(
        self, name: str, model: Model, parts: Sequence[Part] = (), options: Mapping[str, Any] = {}
    ) -> str:
        """Stores the next version of `name`, with what it was learned from and how."""
        card = Card(VERSION, time.time(), float(model.duration), model.kind, relative_to=model.relative_to)
        card.demo, card.parts, card.options = parts[0].demo if parts else None, tuple(parts), dict(options)
        return self._add_model(name, model, card)

    def add_revision(self, ref: str, model: Model, how: str, changes: Sequence[str]) -> str:
        """Stores the next version of the model `ref`, with its demonstrations and a note of the changes."""
        note = f"{how} from version {ref.partition('@')[2]}: {'; '.join(changes)}"[:MAX_NOTE]
        card = read_card(self._models.folder(ref))
        card = structs.replace(card, created=time.time(), duration=model.duration, note=note)
        return self._add_model(ref.partition("@")[0], model, card)

    def _add_model(self, name: str, model: Model, card: Card) -> str:
        def fill(folder: Path) -> None:
            write_atomically(folder / FILES["model"], model.to_bytes())
            write_card(folder, card)

        self.require_free_name(name, "model")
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
        model, entry = load_model(self._models.folder(ref) / FILES["model"]), self.entry("model", ref)
        if model.joint_space and not (model.arm or model.provenance.kinematics) and entry.demo:
            with suppress(InputError, NotFoundError):  # a model runs without its demonstration
                if source := entry.source_in([self.entry("demo", entry.demo)]):
                    model.provenance = provenance.of_demos(self.demo(source), joint_space=True)
        model.provenance = model.provenance._replace(relative_to=model.relative_to or entry.relative_to)
        return ref, model

    def entry(self, kind: Kind, ref: str) -> Entry:
        """Raises if it is damaged, where `entries` only notes the problem."""
        name, version = (self.model_ref(ref) if kind == "model" else self.stores[kind].resolve(ref)).split(
            "@"
        )
        entry = describe(kind, self.stores[kind], name, int(version))
        if entry.problem:
            raise InputError(entry.problem)
        return entry

    def entries(self, removed: bool = False) -> list[Entry]:
        """Every demonstration, then every model, by name and version; or those in the bin."""
        stores = self.bins if removed else self.stores
        return [describe(kind, store, *each) for kind, store in stores.items() for each in store.contents()]


def video_path(folder: Path, camera: str) -> Path:
    return folder / f"camera.{camera}.mcap"


def summarized(folder: Path, card: Card) -> Card:
    """The card with what the recording beside it says of itself. It has a `size` if that is finished."""
    from hilctl.files.recording import summarize

    with reading(path := folder / FILES["demo"]):
        size, take = path.stat().st_size, summarize(path)
    frame = take.metadata.get("relative_to")
    return structs.replace(
        card, duration=take.duration, relative_to=frame, size=size if take.finished else None
    )


def describe(kind: Kind, store: VersionedStore, name: str, version: int) -> Entry:
    """One version as `list` shows it. What cannot be read is its `problem`."""
    folder = f"{store.root}/{name}/{version}"
    try:
        card, size = read_card(folder), os.stat(f"{folder}/{FILES[kind]}").st_size  # noqa: PTH116
        if kind == "demo" and card.size != size:
            card = summarized(Path(folder), card)
    except InputError as error:
        return Entry(kind, name, version, problem=str(error))
    except OSError as error:
        return Entry(kind, name, version, problem=f"cannot read {error.filename}: {error.strerror}")
    return Entry(
        kind,
        name,
        version,
        created=card.created,
        duration=card.duration,
        size=size,
        model_kind=card.model_kind,
        demo=card.demo,
        finished=kind != "demo" or card.size is not None,
        relative_to=card.relative_to,
        note=card.note,
        parts=card.parts,
        options=card.options,
        task=card.task,
        success=card.success,
    )
