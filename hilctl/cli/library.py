"""Commands on the library. They work with or without a running cell."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Group, Parameter

from hilctl.client import connect, open_library
from hilctl.errors import InputError
from hilctl.files.options import ReadOptions
from hilctl.messages.teach import Entry

from .output import say
from .terminal import progress

_READING = Group("What the file does not say")


def import_(
    file: Path,
    /,
    *,
    name: str | None = None,
    here: bool = False,
    turn: bool = False,
    reading: Annotated[ReadOptions | None, Parameter(name="*", group=_READING)] = None,
) -> None:
    """Add a demonstration from a file.

    It reads CSV, TSV, TUM, Motive's CSV, ROS 1 and ROS 2 bags, MCAP and NumPy files. It prints which
    columns, units and axes it took and which it left. Where a file can be read in several ways, the
    error names the option for each.

    Parameters
    ----------
    file
        The recording.
    name
        What to call it; by default as the file. A name that is in use gets a new version.
    here
        Start the motion at the tool's present pose. Up stays up. This needs a running cell.
    turn
        With --here, turn the path along with the tool, as one rigid body.
    """
    at = None
    if here:
        with connect() as cell:
            at = cell.pose()
    options = asdict(reading or ReadOptions())
    name = file.stem if name is None else name
    with open_library() as library, progress(f"reading {file}"):
        imported = library.import_demo(file, name, at=at, turn=turn, **options)
    say(f"imported {imported.ref}: {imported.duration:.1f} s, {imported.samples:,} samples", imported.notes)
    say(f"next: hilctl learn {name}")


def export(name: str, file: Path, /, *, force: bool = False) -> None:
    """Write a demonstration to a file.

    Parameters
    ----------
    name
        A demonstration, such as `pour` or `pour@2`.
    file
        Its suffix chooses the format: .csv, .tsv, .tum or .mcap.
    force
        Replace the file if it exists.
    """
    if file.expanduser().exists() and not force:
        raise InputError(f"{file} exists; choose another name, or replace it with --force")
    with open_library() as library, progress(f"writing {file}"):
        entry = library.export(name, file)
    notes = [f"its poses are in the frame of {entry.relative_to}"] if entry.relative_to else []
    say(f"wrote {entry.ref} to {file}", notes)


def plot(
    name: str | None = None,
    file: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    *,
    demo: bool = False,
    run: bool = False,
) -> None:
    """Draw a model against its demonstration, a demonstration, or a finished run.

    Parameters
    ----------
    name
        Such as `pour` or `pour@2`. By default, the latest run.
    file
        A .png, .svg or .pdf. By default NAME.png.
    demo
        Draw the demonstration alone, although it has a model.
    run
        Draw what the arm did when it last ran NAME.
    """
    if demo and run:
        raise InputError("give --demo or --run, not both")
    file = file or Path(f"{name or 'run'}{'-run' if name and run else ''}.png")
    with open_library() as library, progress("drawing"):
        drawn = library.plot(name, file, "demo" if demo else "run" if run else None)
    say(f"drew {drawn} in {file}")


def list_(*, json: bool = False) -> None:
    """List the demonstrations and models in the library.

    Parameters
    ----------
    json
        Print them as JSON.
    """
    with open_library() as library:
        entries = library.list()
    if json:
        print(msgspec.json.encode(entries).decode())
    elif not entries:
        say("the library is empty; fill it with `hilctl record NAME` or `hilctl import FILE`")
    else:
        rows = [
            ("name", "kind", "length", "made", ""),
            *map(_row, sorted(entries, key=lambda entry: entry.name)),
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        say("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def _row(entry: Entry) -> tuple[str, str, str, str, str]:
    if entry.problem:
        return entry.ref, entry.kind, "", "", entry.problem
    remarks = [
        entry.demo and f"learned from {entry.demo}",
        entry.relative_to and f"relative to {entry.relative_to}",
        None if entry.finished else "unfinished",
    ]
    kind = f"{entry.model_kind} model" if entry.model_kind else entry.kind
    made = f"{datetime.fromtimestamp(entry.created):%Y-%m-%d %H:%M}"
    return entry.ref, kind, f"{entry.duration:.1f} s", made, ", ".join(filter(None, remarks))
