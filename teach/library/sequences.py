"""Saved sequences of skills and plain moves. A saved pose is a sequence of one move."""

import time
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec.structs import replace

from hilctl.errors import InputError
from hilctl.files.atomic import write_atomically
from hilctl.files.naming import reading
from hilctl.messages.moves import Move, MoveTo
from hilctl.messages.teach import Entry, Kind

from .cards import VERSION as CARD_VERSION
from .cards import Card, write_card
from .catalog import FILES, Library

VERSION = 1
MOST_STEPS = 1000


class _File(msgspec.Struct):
    format: int
    steps: list[str | Move] = []


def save(library: Library, name: str, steps: list[str | Move]) -> Entry:
    """Stores the next version of `name`. It keeps names, so it follows what is later saved under them."""
    if not expanded(library, steps, (name,)):
        raise InputError("a sequence needs at least one step")
    library.require_free_name(name, "sequence")
    first = steps[0]
    is_pose = len(steps) == 1 and isinstance(first, MoveTo) and not isinstance(first.pose, str)

    def fill(folder: Path) -> None:
        write_steps(folder, steps)
        write_card(folder, Card(CARD_VERSION, time.time(), model_kind="pose" if is_pose else None))

    return library.entry("sequence", library.stores["sequence"].add(name, fill))


def read(library: Library, ref: str) -> list[str | Move]:
    """The steps as they were saved."""
    store = library.stores["sequence"]
    return read_steps(store.folder(store.resolve(ref)))


def write_steps(folder: Path, steps: list[str | Move]) -> None:
    write_atomically(folder / FILES["sequence"], msgspec.json.encode(_File(VERSION, steps)))


def read_steps(folder: Path) -> list[str | Move]:
    with reading(path := folder / FILES["sequence"]):
        try:
            file = msgspec.json.decode(path.read_bytes(), type=_File)
        except msgspec.DecodeError as error:
            raise InputError(f"the file is damaged: {error}") from None
        if file.format > VERSION:
            raise InputError(
                f"it has format {file.format}, and this hilctl reads up to {VERSION}; upgrade it"
            )
    return file.steps


def named(steps: list[str | Move]) -> list[str]:
    """The references to skills, poses and sequences among the steps."""
    refs = (step.pose if isinstance(step, MoveTo) else step for step in steps)
    return list(dict.fromkeys(ref for ref in refs if isinstance(ref, str)))


def relinked(steps: list[str | Move], refs: Mapping[str, str]) -> list[str | Move]:
    """The steps with new references in place of those."""

    def step_with_new(step: str | Move) -> str | Move:
        if isinstance(step, MoveTo) and isinstance(step.pose, str):
            return replace(step, pose=refs.get(step.pose, step.pose))
        return refs.get(step, step) if isinstance(step, str) else step

    return [*map(step_with_new, steps)]


def meaning(library: Library, ref: str) -> tuple[Kind, str]:
    """The sequence or the model that a step of this name runs now."""
    store = library.stores["sequence"]
    if store.matching(ref.partition("@")[0]):
        return "sequence", store.resolve(ref)
    return "model", library.model_ref(ref)


def expanded(library: Library, steps: list[str | Move], within: tuple[str, ...] = ()) -> list[str | Move]:
    """The steps with each saved sequence and pose in place of its name. What is left of names is models."""
    found: list[str | Move] = []
    for step in steps:
        ref = step.pose if isinstance(step, MoveTo) else step
        if isinstance(ref, str) and ref in within:
            raise InputError(f"the sequence {ref!r} cannot contain itself")
        if not isinstance(ref, str):
            found.append(step)
        elif isinstance(step, MoveTo):
            match read(library, ref):
                case [MoveTo(pose=list()) as saved]:
                    found.append(replace(step, pose=saved.pose, joints=saved.joints))
                case _:
                    raise InputError(f"{ref!r} is a sequence and no pose; start it with `hilctl run {ref}`")
        elif library.stores["sequence"].versions(ref.partition("@")[0]):
            found += expanded(library, read(library, ref), (*within, ref))
        else:
            found.append(library.model_ref(ref))
        if len(found) > MOST_STEPS:
            raise InputError(f"the sequence has over {MOST_STEPS:,} steps; run it in parts")
    return found
