"""`list` and `runs`. This module loads neither numpy nor the parser, so that a long list comes quickly."""

import math
import time
from collections.abc import Sequence

import msgspec

from hilctl.client import open_library
from hilctl.messages.teach import Entry, RunSummary

from .output import say

_LONGEST_VALUE = 40
_MOST_PARTS = 3


def list_(*, removed: bool = False, json: bool = False) -> None:
    """List the demonstrations and models in the library, and how each model was learned.

    Parameters
    ----------
    removed
        List the bin instead.
    json
        Print them as JSON, with nothing shortened.
    """
    with open_library() as library:
        entries = library.list(removed=removed)
    if json:
        print(msgspec.json.encode(entries).decode())
    elif entries:
        entries.sort(key=lambda entry: entry.name)
        _say_table([("name", "kind", "length", "made", ""), *map(_entry_row, entries)])
    elif removed:
        say("the bin is empty")
    else:
        say("the library is empty; fill it with `hilctl record NAME` or `hilctl import FILE`")


def runs(name: str | None = None, /, *, last: int = 20, json: bool = False) -> None:
    """Show the errors and forces of the latest runs.

    An error is the distance from the model's target, once the arm has reached the start. Each figure is
    given as its RMS and its worst.

    Parameters
    ----------
    name
        Only the runs of this skill, such as `pour` or `pour@2`.
    last
        How many runs to show.
    json
        Print them as JSON, in SI units.
    """
    with open_library() as library:
        rows = library.runs(name, last=last)
    if json:
        print(msgspec.json.encode(rows).decode())
    elif rows:
        head = (
            "run",
            "model",
            "started",
            "outcome",
            "length",
            "error, mm",
            "error, °",
            "force, N",
            "yielded",
            "",
        )
        _say_table([head, *map(_run_row, rows)])
    else:
        say(f"no run of {name} is kept" if name else "no run is kept yet; start one with `hilctl run NAME`")


def _say_table(rows: Sequence[Sequence[str]]) -> None:
    *widths, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    line = "".join(f"{{:{width + 2}}}" for width in widths) + "{}"
    say("\n".join(line.format(*row).rstrip() for row in rows))


def _entry_row(entry: Entry) -> tuple[str, ...]:
    if entry.problem:
        return entry.ref, entry.kind, "", "", entry.problem
    if entry.kind == "sequence":
        return (
            entry.ref,
            entry.model_kind or entry.kind,
            "",
            _date(entry.created),
            " ".join(entry.note.split()),
        )
    parts = [f"{part.demo} ({part.start:.1f} to {part.end:.1f} s)" for part in entry.parts[:_MOST_PARTS]]
    more = len(entry.parts) - len(parts)
    remarks = [
        entry.demo and f"learned from {', '.join(parts) or entry.demo}{f' and {more} more' if more else ''}",
        " ".join(f"{name}={_short(value)}" for name, value in entry.options.items()),
        entry.relative_to and f"relative to {entry.relative_to}",
        None if entry.finished else "unfinished",
        {True: "success", False: "failure", None: None}[entry.success],
        entry.task and f"task: {' '.join(entry.task.split())}",
        entry.note and f"note: {' '.join(entry.note.split())}",
    ]
    kind = f"{entry.model_kind} model" if entry.model_kind else entry.kind
    return entry.ref, kind, f"{entry.duration:.1f} s", _date(entry.created), ", ".join(filter(None, remarks))


def _run_row(run: RunSummary) -> tuple[str, ...]:
    def pair(rms: float | None, worst: float | None, scale: float, digits: int) -> str:
        return (
            "" if rms is None or worst is None else f"{rms * scale:.{digits}f} / {worst * scale:.{digits}f}"
        )

    degree = math.degrees(1)
    return (
        run.ref,
        run.model or "",
        _date(run.started),
        run.outcome or "",
        "" if run.problem else f"{run.duration:.1f} s",
        pair(run.position_rms, run.position_worst, 1000, 2),
        pair(run.orientation_rms, run.orientation_worst, degree, 2)
        or pair(run.joint_rms, run.joint_worst, degree, 2),
        pair(run.force_rms, run.force_worst, 1, 1),
        "" if run.yielded is None else f"{run.yielded:.1f} s",
        run.problem or ("" if run.joint_rms is None else "the error is that of the worst joint"),
    )


def _date(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def _short(value: object) -> str:
    text = f"{value:g}" if isinstance(value, float) else " ".join(str(value).split())
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 1]}…"
