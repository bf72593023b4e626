"""Removes, restores, renames and annotates what the library holds. None of it deletes a file."""

import os
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import structs

from hilctl.errors import InputError, NotFoundError, RefusedError
from hilctl.files.atomic import write_error
from hilctl.messages.teach import Entry, Kind

from . import sequences
from .cards import checked_text, read_card, write_card
from .catalog import Library, describe
from .store import VersionedStore, check_name, locked, not_found

Stores = dict[Kind, VersionedStore]
Versions = list[tuple[Kind, str]]


def remove(library: Library, ref: str, kind: Kind | None) -> list[Entry]:
    """Moves one version, or all versions of a bare name, into the bin.

    Each entry's `named_by` has the remaining sequences that would have run it.
    """
    with locked(library.root):
        found, now = _find(library.stores, ref, kind), time.time_ns()
        _require_no_take(library, ref)
        if "@" in ref:
            _require_one_meaning(library.stores, found)
        users = _users(library, ref.partition("@")[0], found)
        for kind, each in found:
            store = library.stores[kind]
            store.spend(each.partition("@")[0], 0)  # 0.1 left no mark
            try:
                os.utime(store.folder(each), ns=(now, now))  # tells what was removed together
            except OSError as error:
                raise write_error(store.folder(each), error) from None
            library.bins[kind].put(store.folder(each), each)
        entries = _described(library.bins, found)
        return [structs.replace(entry, named_by=tuple(users[entry.kind, entry.ref])) for entry in entries]


def restore(library: Library, ref: str, kind: Kind | None) -> list[Entry]:
    """Brings back from the bin what was last removed under that reference, with its old numbers."""
    with locked(library.root):
        found = _find(library.bins, ref, kind, "removed ")
        times = [library.bins[kind].folder(each).stat().st_mtime_ns for kind, each in found]
        last = max(times)
        found = [version for version, removed in zip(found, times, strict=True) if removed == last]
        for kind in dict(found):
            library.require_free_name(ref.partition("@")[0], kind, "rename or remove that first")
        for kind, each in found:
            library.stores[kind].put(library.bins[kind].folder(each), each)
        return _described(library.stores, found)


def rename(library: Library, name: str, new: str) -> list[Entry]:
    """Gives every version of `name` the new one. Models and sequences go on naming what they did.

    The versions keep their numbers, unless `new` has spent some: they then follow those.
    """
    check_name(name)
    check_name(new)
    with locked(library.root):
        found = _find(library.stores, name, None)
        if any(store.versions(new) for store in library.stores.values()):
            raise RefusedError(
                f"the library has a {new!r} already; choose another name, or remove that first"
            )
        _require_no_take(library, name)
        renamed: dict[tuple[Kind, str], str] = {}
        for kind, store in library.stores.items():
            if versions := store.versions(name):
                store.spend(name, 0)
                spent = store.spend(new, versions[-1])
                renamed |= {(kind, f"{name}@{version}"): f"{new}@{spent + version}" for version in versions}
        for (kind, old), ref in renamed.items():
            library.stores[kind].put(library.stores[kind].folder(old), ref)
        demos: dict[str, str | None] = {old: ref for (kind, old), ref in renamed.items() if kind == "demo"}
        steps = {old: ref for (kind, old), ref in renamed.items() if kind != "demo"}
        for stores in library.stores, library.bins:
            _relink(stores["model"], partial(_relink_model, demos))
            if steps:
                _relink(stores["sequence"], partial(_relink_sequence, steps | {name: new}))
        return _described(library.stores, [(kind, renamed[kind, old]) for kind, old in found])


def note(library: Library, ref: str, text: str, kind: Kind | None) -> list[Entry]:
    """Replaces the note of one version, by default the newest."""
    text = checked_text(text, "note")
    with locked(library.root):
        found = list(dict(_find(library.stores, ref, kind)).items())  # the last of each kind
        _require_one_meaning(library.stores, found)
        folders = [library.stores[kind].folder(each) for kind, each in found]
        for folder, card in [(folder, read_card(folder)) for folder in folders]:
            write_card(folder, structs.replace(card, note=text))
        return _described(library.stores, found)


def mark(library: Library, ref: str, success: bool | None, task: str | None) -> Entry:
    """Sets the success or the task of one demonstration, by default the newest."""
    with locked(library.root):
        folder = library.stores["demo"].folder(ref := library.demo_ref(ref))
        card = read_card(folder)
        card.success = card.success if success is None else success
        card.task = card.task if task is None else checked_text(task, "task")
        write_card(folder, card)
        return library.entry("demo", ref)


def _find(stores: Stores, ref: str, kind: Kind | None, state: str = "") -> Versions:
    if kind not in (None, *stores):
        raise InputError(f"the kind is {kind!r}; it must be 'demo', 'model' or 'sequence'")
    stores = {kind: stores[kind]} if kind else stores
    if found := [(kind, each) for kind, store in stores.items() for each in store.matching(ref)]:
        return found
    raise not_found(ref, state + " or ".join(store.kind for store in stores.values()), *stores.values())


def _described(stores: Stores, versions: Versions) -> list[Entry]:
    split = [(kind, ref.split("@")) for kind, ref in versions]
    return [describe(kind, stores[kind], name, int(version)) for kind, (name, version) in split]


def _require_one_meaning(stores: Stores, found: Versions) -> None:
    """Demonstrations and models are numbered separately, so one reference may name two unrelated things."""
    if len(found) == 2:
        demo, model = _described(stores, found)
        if demo.ref not in (model.demo, *(part.demo for part in model.parts)):
            raise InputError(
                f"that could be the demonstration {demo.ref}, or the model {model.ref}, which was not "
                "learned from it; add --kind demo or --kind model"
            )


def _require_no_take(library: Library, ref: str) -> None:
    if library.recording == ref.partition("@")[0]:
        raise RefusedError(f"a take of {library.recording!r} is being recorded; finish that first")


def _users(library: Library, name: str, leaving: Versions) -> dict[tuple[Kind, str], list[str]]:
    """For the versions of `name`, the sequences that stay and have a step that means that version."""
    users: dict[tuple[Kind, str], list[str]] = defaultdict(list)
    store, gone = library.stores["sequence"], set(leaving)
    for user in store.refs():
        refs: list[str] = []
        with suppress(InputError):  # a damaged entry names nothing
            refs = (
                []
                if ("sequence", user) in gone
                else sequences.named(sequences.read_steps(store.folder(user)))
            )
        for ref in refs:
            with suppress(InputError, NotFoundError):
                if (
                    ref.partition("@")[0] == name
                    and user not in users[meant := sequences.meaning(library, ref)]
                ):
                    users[meant].append(user)
    return users


def _relink(store: VersionedStore, change: Callable[[Path], bool]) -> None:
    for folder in map(store.folder, store.refs()):
        before = folder.stat()
        if change(folder):
            os.utime(folder, ns=(before.st_atime_ns, before.st_mtime_ns))  # in the bin, its time of removal


def _relink_model(demos: dict[str, str | None], folder: Path) -> bool:
    try:
        card = read_card(folder)
    except InputError:  # a damaged entry names nothing
        return False
    if is_linked := bool(demos.keys() & card.demos):
        write_card(folder, card.relinked(demos))
    return is_linked


def _relink_sequence(refs: dict[str, str], folder: Path) -> bool:
    try:
        steps = sequences.read_steps(folder)
    except InputError:
        return False
    if is_linked := bool(refs.keys() & sequences.named(steps)):
        sequences.write_steps(folder, sequences.relinked(steps, refs))
    return is_linked
