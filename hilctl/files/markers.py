"""One marker of a C3D file."""

import warnings
from pathlib import Path

import c3d
import numpy as np

from hilctl.errors import InputError

from .limits import check_bytes, check_samples
from .naming import decoding, listed
from .options import ReadOptions, question
from .units import Samples

_NOT_MARKERS = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")
"""A model's outputs are stored as points, and these parameters list them."""
_MOST_IN_HEADER = 65535


def read_c3d(path: Path, options: ReadOptions) -> Samples:
    options.refuse("a C3D file", "columns", "quat_order", "rotation", "angle_unit", "time_unit", "part")
    check_bytes(path.stat().st_size)
    with path.open("rb") as file, decoding("C3D file"), warnings.catch_warnings(action="ignore"):
        reader = c3d.Reader(file)
        labels = [label for more in ("", *"23456789") for label in _texts(reader, f"LABELS{more}")]
        outputs = {label for kind in _NOT_MARKERS for label in _texts(reader, kind)}
        markers = [label for label in labels[: reader.point_used] if label not in outputs]
        name = _choose(markers, options.body)
        column, count, rate = labels.index(name), int(reader.frame_count), float(reader.point_rate)
        check_samples(count)
        frames = reader.read_frames(copy=False)
        points = np.array([frame[column].tolist() for _, frame, _ in frames]).reshape(-1, 5)
        unit, up = (next(iter(_texts(reader, key)), "") for key in ("UNITS", "Y_SCREEN"))
        width = (4 * int(reader.point_used) + int(reader.header.analog_count)) * (
            2 + 2 * (reader.point_scale < 0)
        )
        stored = (path.stat().st_size - 512 * int(reader.header.data_block)) // width
    if len(points) < count:
        raise InputError(f"it is cut short, with {len(points):,} of its {count:,} frames; export it again")
    if reader.last_frame == _MOST_IN_HEADER and stored > count:
        raise InputError(f"it has more frames than the {count:,} that it states; export it in shorter parts")

    samples = Samples({}, {"t": "s"}, stated={"length_unit": unit.lower() or "mm"})
    is_lost = points[:, 3:4] < 0  # the residual
    samples.add("position", np.where(is_lost, np.nan, points[:, :3]), f"the marker {name!r}")
    if rate > 0:
        samples.add("t", np.arange(len(points)) / rate, f"{rate:g} samples per second")
    if "Y" in up.upper():
        samples.stated["up"] = "y"
    elif up.upper() not in ("", "Z", "+Z"):
        samples.notes.append(f"it asks viewers to draw {up!r} upward, so check that z is up")
    if others := [marker for marker in markers if marker != name]:
        samples.notes.append(f"left out as other markers: {listed(others)}")
    return samples


def _texts(reader: c3d.Reader, key: str) -> list[str]:
    parameter = reader.get(f"POINT:{key}")
    return [] if parameter is None else [text.strip(" \0") for text in parameter.string_array.ravel()]


def _choose(markers: list[str], body: str | None) -> str:
    if not markers:
        raise InputError("it holds no markers")
    # Vicon puts the subject's name and a colon before a marker's.
    named = [m for m in markers if m == body] or [m for m in markers if body in (None, m.rpartition(":")[2])]
    if len(named) == 1:
        return named[0]
    if len(set(named)) == 1:
        raise InputError(f"{len(named)} of its markers are named {named[0]!r}; label them differently")
    doubt = "it has several markers" if named else f"no marker is named {body!r}"
    if len(choices := named or markers) > 16:
        doubt += f" ({listed(choices, 200)})"
    raise question(doubt, {f"the marker {marker!r}": {"body": marker} for marker in choices})
