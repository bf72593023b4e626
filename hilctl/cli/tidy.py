"""`remove`, `restore`, `rename` and `note`. They work with or without a running cell."""

from typing import Annotated

from cyclopts import Parameter

from hilctl.client import open_library
from hilctl.errors import InputError
from hilctl.messages.teach import Entry, Kind

from .output import say

_MOST_NAMED = 6


def remove(name: str, /, *, kind: Kind | None = None) -> None:
    """Move demonstrations, models, poses or sequences into the bin, from which `restore` brings them back.

    Parameters
    ----------
    name
        `pour@2` is one version, and `pour` is all of them.
    kind
        Remove only the demonstration, or only the model.
    """
    with open_library() as library:
        removed = library.remove(name, kind=kind)
    notes = [
        f"{entry.ref} was a step of {', '.join(entry.named_by)}; a sequence that names no version now takes "
        "the newest that is left, and any other is refused"
        for entry in removed
        if entry.named_by
    ]
    say(f"removed {named(removed)}", [*notes, f"to undo that: hilctl restore {name}"])


def restore(name: str, /, *, kind: Kind | None = None) -> None:
    """Bring back from the bin what was last removed under this name. `list --removed` shows the bin.

    Parameters
    ----------
    name
        Such as `pour` or `pour@2`.
    kind
        Restore only the demonstration, or only the model.
    """
    with open_library() as library:
        say(f"restored {named(library.restore(name, kind=kind))}")


def rename(name: str, new: str, /) -> None:
    """Give every version of a name another. Sequences that name it follow.

    Parameters
    ----------
    name
        Their present name, without a version.
    new
        A name that is not in use.
    """
    with open_library() as library:
        say(f"{name} is now {named(library.rename(name, new))}")


def note(name: str, text: str, /, *, kind: Kind | None = None) -> None:
    """Attach a note to a version, in place of any that it had. `list` shows it.

    Parameters
    ----------
    name
        Such as `pour@2`, or `pour` for the newest.
    text
        The note. An empty one clears it.
    kind
        Attach it only to the demonstration, or only to the model.
    """
    with open_library() as library:
        say(f"{'noted on' if text else 'cleared the note of'} {named(library.note(name, text, kind=kind))}")


def mark(
    name: str,
    /,
    *,
    success: Annotated[bool | None, Parameter(negative="--failure")] = None,
    task: str | None = None,
) -> None:
    """Say whether a demonstration succeeded, or what its task is. `list` shows both.

    Parameters
    ----------
    name
        Such as `pour@2`, or `pour` for the newest.
    success
        Whether it achieved its task. A dataset leaves failures out.
    task
        What it shows, in words.
    """
    if success is None and task is None:
        raise InputError("give --success, --failure or --task")
    with open_library() as library:
        say(f"marked {library.mark(name, success=success, task=task).ref}")


def named(entries: list[Entry]) -> str:
    """As in "the demonstrations pour@1, pour@2 and the model pour@1"."""
    phrases = []
    for kind, word in ("demo", "demonstration"), ("model", "model"), ("sequence", "sequence"):
        refs = [entry.ref for entry in entries if entry.kind == kind]
        if len(refs) > _MOST_NAMED:
            phrases.append(f"{len(refs):,} {word}s ({refs[0]} to {refs[-1]})")
        elif refs:
            phrases.append(f"the {word}{'s' * (len(refs) > 1)} {', '.join(refs)}")
    return " and ".join(phrases)
