"""Writes a trajectory for other programs."""

from pathlib import Path
from typing import IO

import msgspec
import numpy as np

from hilctl.errors import InputError
from hilctl.trajectory import Array, Trajectory

from .atomic import replacing
from .labels import further_headings, label_words
from .units import SI, doubt, may_be_increments

COLUMNS = {
    "t": ["t"],
    "position": ["x", "y", "z"],
    "quat_xyzw": ["qx", "qy", "qz", "qw"],
    "gripper": ["gripper"],
    "wrench": ["fx", "fy", "fz", "mx", "my", "mz"],
}
TUM_COLUMNS = ["timestamp", "tx", "ty", "tz", "qx", "qy", "qz", "qw"]
_BLOCK = 8192


def export(path: Path, demo: Trajectory) -> None:
    """Writes the format of the path's suffix, in SI units. The file is replaced whole or not at all."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".tum", ".txt", ".mcap"):
        raise InputError(
            f"cannot write {path}: its name must end in .csv, .tsv, .tum, .txt (TUM) or .mcap. "
            "For a whole skill, write a .skill file with `hilctl export` or `export_skill`"
        )
    with replacing(path) as file:
        if suffix == ".mcap":
            from .recording import write_recording

            write_recording(file, demo, {})
        elif suffix in (".tum", ".txt"):
            _write_tum(file, demo)
        else:
            _write_table(file, demo, "," if suffix == ".csv" else "\t")


def _write_table(file: IO[bytes], demo: Trajectory, delimiter: str) -> None:
    channels = {"t": demo.t, **demo.channels()}
    header = []
    for channel, values in channels.items():
        if channel in demo.extra:
            header += further_headings(channel, values)
            continue
        # The header is bare, unless a reader would then have to ask for the unit.
        is_unclear = doubt(channel, values) or (channel == "position" and may_be_increments(demo.t, values))
        unit = f" [{SI[channel]}]" if is_unclear else ""
        names = COLUMNS.get(channel) or [f"q{i + 1}" for i in range(values.shape[1])]
        header += [name + unit for name in names]
    # A label is a column without numbers: other programs would take a comment for the header.
    labels = label_words(demo)
    file.write(f"{delimiter.join(header + labels)}\n".encode())
    _write_rows(file, [*channels.values(), np.broadcast_to(np.nan, (len(demo), len(labels)))], delimiter)


def _write_tum(file: IO[bytes], demo: Trajectory) -> None:
    if demo.position is None or demo.quat_xyzw is None:
        raise InputError("TUM needs positions and orientations, which this motion lacks; write .csv or .mcap")
    seen = ~(np.isnan(demo.position).any(axis=1) | np.isnan(demo.quat_xyzw).any(axis=1))
    for words in filter(None, (label_words(demo), TUM_COLUMNS)):
        file.write(f"# {' '.join(words)}\n".encode())
    _write_rows(file, [demo.t[seen], demo.position[seen], demo.quat_xyzw[seen]], " ")


def _write_rows(file: IO[bytes], channels: list[Array], delimiter: str) -> None:
    for start in range(0, len(channels[0]), _BLOCK):
        rows = np.column_stack([values[start : start + _BLOCK] for values in channels])
        # JSON has the shortest digits that read back exactly, several times faster than savetxt.
        # The list is flat, since a list for each row would set the garbage collector going.
        numbers = msgspec.json.encode(rows.ravel().tolist()).replace(b"null", b"nan")
        text = np.frombuffer(numbers, np.uint8)[1:].copy()
        ends = np.append(np.flatnonzero(text == ord(",")), len(text) - 1).reshape(rows.shape)
        text[ends[:, :-1]], text[ends[:, -1]] = ord(delimiter), ord("\n")
        file.write(text.data)
