"""Motive's CSV export: a line of settings, rows that label each column, then a row that starts `Frame`."""

from itertools import zip_longest
from pathlib import Path

import numpy as np

from hilctl.errors import InputError

from ..naming import listed
from ..options import ReadOptions, question
from ..units import Samples
from .sheet import DELIMITERS, Sheet, split

_EULER = ("XYZ", "XZY", "YXZ", "YZX", "ZXY", "ZYX")


def read_motive(path: Path, lines: list[str], options: ReadOptions) -> Samples:
    options.refuse("Motive's export", "columns", "quat_order", "rotation", "angle_unit")
    at, delimiter = _frame_row(lines)
    rows = [[cell.strip() for cell in split(line, delimiter)] for line in lines[: at + 1]]
    rows = [row for row in rows if any(row)]
    first = next((i for i, row in enumerate(rows) if row[0].lower() == "format version"), len(rows))
    if len(rows) < first + 2:
        raise InputError("this Motive export has lost its first row; export it again")
    line, *labels, axes = rows[first:]
    labels = [row for row in labels if any(row[2:])]
    settings = {key.lower(): value for key, value in zip(line[::2], line[1::2], strict=False)}

    # The labels start with each column's type and name, and end with its quantity.
    things: dict[tuple[str, str], dict[str, int]] = {}
    if len(labels) >= 3:
        described = zip_longest(labels[0], labels[1], labels[-1], axes, fillvalue="")
        for column, (kind, name, quantity, axis) in list(enumerate(described))[2:]:
            things.setdefault((kind.lower(), name), {}).setdefault(f"{quantity} {axis}".lower(), column)
    things = {thing: has for thing, has in things.items() if all(f"position {a}" in has for a in "xyz")}
    chosen = _choose(list(things), options.body)
    has, source = things.pop(chosen), f"the {chosen[0]} {chosen[1]!r}"

    rotation = [has[key] for axis in "xyzw" if (key := f"rotation {axis}") in has]
    wanted = [1, *(has[f"position {axis}"] for axis in "xyz"), *rotation]
    columns = sorted(wanted)
    names = axes + [""] * (len(labels[0]) - len(axes))
    table = Sheet(path, at, at + 1, delimiter, names).read(columns)[:, [columns.index(i) for i in wanted]]
    samples = Samples({}, {"t": "s"}, stated={"up": "y"})
    samples.add("t", table[:, 0], repr(axes[1]))
    samples.add("position", table[:, 1:4], source)
    if things:
        samples.notes.append(f"left out as other bodies and markers: {listed(name for _, name in things)}")
    if unit := settings.get("length units"):
        samples.units["position"] = unit.lower()
    order = settings.get("rotation type", "").upper()
    if len(rotation) == 4:
        samples.add("quat_xyzw", table[:, 4:], f"{source}, a quaternion")
    elif len(rotation) == 3 and order in _EULER:
        from ..quaternions import quaternions

        # Motive's Euler angles are degrees about the body's own, moving axes.
        angles = np.radians(table[:, [4 + "XYZ".index(axis) for axis in order]])
        samples.add("quat_xyzw", quaternions(angles, order), f"{source}, degrees about moving axes {order}")
    elif rotation:
        raise InputError(f"its rotations of type {order!r} have {len(rotation)} columns; export quaternions")
    return samples


def _frame_row(lines: list[str]) -> tuple[int, str]:
    for at, line in enumerate(lines):
        for delimiter in DELIMITERS[:-1]:
            cells = [cell.strip().lower() for cell in split(line, delimiter)]
            if len(cells) > 1 and cells[0] == "frame" and cells[1].startswith("time"):
                return at, delimiter
    raise InputError("this Motive export has no row that starts with Frame and Time; export it with headers")


def _choose(things: list[tuple[str, str]], body: str | None) -> tuple[str, str]:
    bodies = [thing for thing in things if thing[0] == "rigid body"]
    for thing in bodies + things:
        if thing[1] == body:
            return thing
    if body is None and len(bodies) == 1:
        return bodies[0]
    if bodies:
        doubt = f"this Motive export has the rigid bodies {listed(name for _, name in bodies)}"
    else:
        doubt = "this Motive export has no rigid body; define one in Motive and export rigid bodies"
    if not things:
        raise InputError(doubt)
    lack = "" if body is None else f"nothing is named {body!r}: "
    raise question(lack + doubt, {f"the {kind} {name!r}": {"body": name} for kind, name in bodies or things})
