"""Commands on the library. They work with or without a running cell."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from hilctl.client import connect, open_library
from hilctl.client.skills import SKILL_SUFFIX, omissions
from hilctl.errors import InputError
from hilctl.files.options import ReadOptions

from .output import say
from .run import Pose
from .terminal import progress
from .tidy import named

_READING = Group("What the file does not say")


def import_(
    file: Path,
    /,
    *,
    name: str | None = None,
    here: bool = False,
    at: Pose = None,
    turn: bool = False,
    reading: Annotated[ReadOptions | None, Parameter(name="*", group=_READING)] = None,
) -> None:
    """Add a demonstration from a file, or a whole skill from a .skill file.

    It reads CSV, TSV, TUM, xlsx, Motive's CSV, C3D, ROS bags, MCAP, NumPy, MATLAB, HDF5, JSON, Parquet and
    LeRobot datasets. Each of a file's episodes becomes a version. It prints which columns, units and axes it
    took and which it left. Where a file can be read in several ways, the error names the option for each.

    Parameters
    ----------
    file
        The recording.
    name
        What to call it; by default as the file. A name that is in use gets a new version.
    here
        Start the motion at the tool's present pose. Up stays up. This needs a running cell.
    at
        Start the motion at this position or pose of the base frame, in metres.
    turn
        With --here or --at, turn the path along with the tool, as one rigid body.
    """
    if file.suffix.lower() == SKILL_SUFFIX:
        if here or at or turn or reading not in (None, ReadOptions()):
            raise InputError("a skill's file is imported as it is; give no option but --name")
        with open_library() as library, progress(f"reading {file}"):
            added = library.import_skill(file, name)
        say(f"imported {named(added)}")
        return
    if here and at:
        raise InputError("--here and --at both say where the motion starts; give one of them")
    if here:
        with connect() as cell:
            at = cell.pose()
    options = asdict(reading or ReadOptions())
    name = file.stem if name is None else name
    with open_library() as library, progress(f"reading {file}"):
        imported = library.import_demo(file, name, at=at, turn=turn, **options)
    what = f"{imported.ref}: {imported.duration:.1f} s, {imported.samples:,} samples"
    if len(imported.refs) > 1:
        what = f"{imported.refs[0]} to {imported.ref}: {len(imported.refs):,} episodes"
    say(f"imported {what}", imported.notes)
    say(f"next: hilctl learn {name}")


def export(
    name: str,
    file: Path,
    /,
    *,
    format: Literal["lerobot"] | None = None,
    fps: int | None = None,
    failures: bool = False,
    force: bool = False,
) -> None:
    """Write a demonstration to a file, a skill with its takes, or episodes as a dataset.

    Parameters
    ----------
    name
        A demonstration, such as `pour` or `pour@2`.
    file
        Its suffix chooses the format: .csv, .tsv, .tum or .mcap. A .skill file holds every
        demonstration and model of the name, or the one model `pour@2` with its takes, for another cell.
        For a saved sequence, it also holds all that the sequence names.
    format
        Write every version of the name as a LeRobot v3.0 dataset, into a new folder.
    fps
        The dataset's frames a second; 30 by default.
    failures
        Also put in the takes that are marked as failures.
    force
        Replace the file if it exists. A folder is never replaced.
    """
    if format:
        with open_library() as library, progress(f"writing {file}") as report:
            rate = 30 if fps is None else fps
            done = library.export(name, file, format=format, fps=rate, failures=failures, progress=report)
        count = f"{len(done.refs):,} episode{'s' * (len(done.refs) > 1)}"
        say(f"wrote {count}, {done.frames:,} frames in all, to {file}", done.notes)
        return
    if fps is not None or failures:
        raise InputError("--fps and --failures are for a dataset; add --format lerobot")
    if file.expanduser().exists() and not force:
        raise InputError(f"{file} exists; choose another name, or replace it with --force")
    if file.suffix.lower() == SKILL_SUFFIX:
        with open_library() as library, progress(f"writing {file}"):
            entries = library.export_skill(name, file)
        say(f"wrote {named(entries)} to {file}", omissions(entries))
        return
    with open_library() as library, progress(f"writing {file}"):
        entry = library.export(name, file)
    notes = [f"its poses are in the frame of {entry.relative_to}"] if entry.relative_to else []
    say(f"wrote {entry.ref} to {file}", notes + omissions([entry]))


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
