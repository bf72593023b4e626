"""The logs of the latest runs. Each is a recording for each minute, so a long one can drop its oldest."""

import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np
from msgspec import structs

from hilctl.errors import InputError, NotFoundError
from hilctl.files.arrays.npy import load_arrays
from hilctl.files.atomic import write_error
from hilctl.files.naming import reading
from hilctl.files.recording import RecordingWriter, read_recording
from hilctl.messages.teach import RunSummary
from hilctl.trajectory import Array, Trajectory

from .cards import VERSION, Card, read_card, write_card
from .store import VersionedStore, not_found

PART_SECONDS = 60.0
KEPT_PARTS = 10
"""Besides the one that is being written."""


class RunStore:
    """The run "pour@7" is the seventh of any version of the skill "pour"."""

    def __init__(self, library: Path) -> None:
        self._store = VersionedStore(library / "runs", "run")

    def begin(self, model: str, id: int, room: float) -> str:
        """Deletes the oldest logs until the rest fit in `room` bytes, and returns a new one's reference."""
        sizes = self._sizes
        if last := next(reversed(sizes), None):
            sizes[last] = self._size(last)
        excess = sum(sizes.values()) - room
        while excess > 0:
            self._store.delete(oldest := next(iter(sizes)))
            excess -= sizes.pop(oldest)
        card = Card(VERSION, time.time(), run=id, model=model)
        ref = self._store.add(
            model.partition("@")[0].partition("+")[0], lambda folder: write_card(folder, card)
        )
        sizes[ref] = 0
        return ref

    def new_part(self, ref: str, number: int, metadata: Mapping[str, str]) -> RecordingWriter:
        """Opens that part of a log, and deletes the one that is now too old."""
        folder = self._store.folder(ref)
        try:
            (folder / f"log-{number - KEPT_PARTS - 1:06}.mcap").unlink(missing_ok=True)
        except OSError as error:
            raise write_error(folder, error) from None
        return RecordingWriter(folder / f"log-{number:06}.mcap", metadata)

    def set_outcome(self, ref: str, outcome: str) -> None:
        folder = self._store.folder(ref)
        write_card(folder, structs.replace(read_card(folder), outcome=outcome))

    def latest(self) -> str:
        if not (cards := self._cards(None)):
            raise NotFoundError("no run has finished yet; start one with `hilctl run NAME`")
        return next(reversed(cards))

    def with_id(self, id: int) -> str:
        """The reference of the run that control knows by this id."""
        for ref in reversed(list(self._sizes)):
            if self._card(ref).run == id:
                return ref
        raise NotFoundError(
            "that run has no log: teach did not see it, or it made room for later ones. "
            "`teach.run_log_mb` in the cell file sets that room"
        )

    def read(self, ref: str) -> tuple[str, Trajectory]:
        """The reference with its number, and the parts that are left. Time counts from the first tick."""
        folder = self._store.folder(ref := self._store.resolve(ref))
        if not (path := folder / "run.npz").exists():
            with reading(folder):
                return ref, read_recording(*sorted(folder.glob("log-*.mcap")))
        with reading(path):  # as 0.1 wrote it
            arrays = load_arrays(path)
            if arrays.pop("hilctl_run", None) != 1 or not {"t", "phase"} <= arrays.keys():
                raise InputError("this is not a hilctl run")
            return ref, Trajectory.of(arrays.pop("t"), {"target_pose": arrays.pop("target", None), **arrays})

    def table(self, skill: str | None, last: int) -> list[RunSummary]:
        """The last so many runs, oldest first: of all skills, of a name, or of one version of a model."""
        if last < 1:
            raise InputError(f"last is {last}; it must be 1 or more")
        name = None if skill is None else skill.partition("@")[0]
        cards = [(ref, card) for ref, card in self._cards(name).items() if skill in (name, card.model)]
        if name is not None and not self._store.versions(name):
            raise not_found(name, "run", self._store)
        rows = []
        for ref, card in cards[-last:]:
            row = RunSummary(ref=ref, model=card.model, started=card.created, outcome=card.outcome)
            try:
                rows.append(structs.replace(row, **_figures(self.read(ref)[1])))
            except (InputError, NotFoundError) as error:
                rows.append(structs.replace(row, problem=str(error)))
        return rows

    @cached_property
    def _sizes(self) -> dict[str, int]:
        """Bytes by reference, oldest first. One teach writes the logs, so the disk is read only once."""
        return {ref: self._size(ref) for ref in self._cards(None)}

    def _size(self, ref: str) -> int:
        with suppress(OSError):  # someone is tidying up
            return sum(file.stat().st_size for file in self._store.folder(ref).iterdir())
        return 0

    def _cards(self, name: str | None) -> dict[str, Card]:
        cards = [
            (ref, self._card(ref))
            for ref in (self._store.refs() if name is None else self._store.matching(name))
        ]
        return dict(sorted(cards, key=lambda each: each[1].created))

    def _card(self, ref: str) -> Card:
        try:
            return read_card(self._store.folder(ref))
        except InputError:
            return Card(VERSION, 0.0)


def motion_of(log: Trajectory) -> Trajectory:
    """A log without the approach to the start. If it got no farther, the whole, with no target to miss."""
    in_motion = log.extra.get("approach", np.zeros(len(log))) == 0
    if in_motion.any():
        return cast(Trajectory, log[in_motion])
    aimless = {name: values for name, values in log.channels().items() if not name.startswith("target_")}
    return Trajectory.of(log.t, aimless)


def errors_and_force(log: Trajectory) -> dict[str, Array]:
    """Over time, those of `position`, `orientation`, `joint` and `force` that it has, as in `RunSummary`."""
    motion, series = motion_of(log), dict[str, Array]()
    channels = motion.channels()
    if "target_pose" in channels:
        target = channels["target_pose"]
        series["position"] = np.linalg.norm(channels["position"] - target[:, :3], axis=1)
        cosine = abs(np.einsum("ij,ij->i", channels["quat_xyzw"], target[:, 3:]))
        series["orientation"] = 2 * np.arccos(np.minimum(cosine, 1))
    if "target_joints" in channels:
        series["joint"] = abs(channels["joints"] - channels["target_joints"]).max(axis=1)
    if log.wrench is not None:
        series["force"] = np.linalg.norm(log.wrench[:, :3], axis=1)
    return series


def _figures(log: Trajectory) -> dict[str, float]:
    figures = {"duration": log.duration}
    for name, values in errors_and_force(log).items():
        if (known := values[np.isfinite(values)]).size:
            figures |= {f"{name}_rms": float(np.sqrt(np.mean(known**2))), f"{name}_worst": float(known.max())}
    if "yielding" in log.extra:
        figures["yielded"] = float(np.diff(log.t)[log["yielding"][1:] > 0.5].sum())
    return figures
