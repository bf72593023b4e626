"""Finds the table in a text file: its header, its delimiter, and where its numbers start."""

import math
import re
from dataclasses import replace
from pathlib import Path

from hilctl.errors import InputError

from ..export import TUM_COLUMNS
from ..joints import arm_joints, finger_joints
from ..labels import find_labels, read_further, without_labels
from ..limits import MAX_COLUMNS, check_bytes
from ..options import ReadOptions
from ..units import UNITS, Samples
from .groups import PLACES, groups, of
from .headings import parse_all
from .motive import read_motive
from .preamble import labelled, stated
from .sheet import DELIMITERS, Sheet, head, number, split
from .table import read_table, read_unnamed

_HEAD = 200
"""The table must start within so many lines."""


def read_text(path: Path, options: ReadOptions) -> Samples:
    check_bytes(path.stat().st_size)
    lines = head(path, _HEAD)
    if any(line.lstrip('" ').lower().startswith("format version") for line in lines[:10]):
        return read_motive(path, lines, options)
    sheet = _find_table(path, [*map(without_labels, lines)])
    width, is_named = len(sheet.names), any(sheet.names)
    if width > MAX_COLUMNS:
        raise InputError(f"it has {width:,} columns, over the limit of {MAX_COLUMNS:,}; put samples in rows")
    remarks = lines[: sheet.top] + [line for line in lines[sheet.skip :] if line.startswith("#")]
    facts = stated([*map(without_labels, remarks)], sheet.names, sheet.delimiter)
    is_tum = width == 8 and sheet.delimiter == " " and path.suffix.lower() in (".tum", ".txt")
    if not is_named and options.columns is None:
        if not is_tum or options.quat_order or "quat_order" in facts:
            return read_unnamed(sheet.read(list(range(width))), options, facts)
        sheet = replace(sheet, names=TUM_COLUMNS)
    extra = read_further(split(lines[sheet.top], sheet.delimiter), sheet.read)
    samples = read_table(sheet, options, facts, extra)
    samples.labels = find_labels(lines[: sheet.skip])
    if not is_named and options.columns is None:
        samples.describe("quat_xyzw", "as in TUM (assumed)")
    if sheet.names == TUM_COLUMNS and sheet.delimiter == " " and "length_unit" not in facts:
        samples.is_metric = is_named or path.suffix.lower() == ".tum"
    return samples


def _find_table(path: Path, lines: list[str]) -> Sheet:
    """The table under the last line that names a motion, or else at the first run of numbers."""
    found = None
    for at, line in enumerate(lines):
        if found and (row := _numbers_in(line)):
            if lines[found.top][0] == "#" and row[0] != found.delimiter and len(row[1]) != len(found.names):
                found = None  # a comment that only mentions x, y and z
            break
        for delimiter in DELIMITERS:
            names = split(line.lstrip("# "), delimiter)[: MAX_COLUMNS + 1]
            if len(names) > 1 and not _is_numbers(names) and _names_a_motion(labelled(names, [], delimiter)):
                found = Sheet(path, at, at + 1, delimiter, names)
                break
    if found:
        return _fitted(found, lines)

    rows = [(at, row) for at, line in enumerate(lines) if (row := _numbers_in(line))]
    if not rows:
        raise InputError(
            f"its first {_HEAD} lines hold neither a header such as t,x,y,z,qx,qy,qz,qw nor a row of numbers"
        )
    # A title may hold numbers too, but hardly as many as the rows do.
    shapes = [(delimiter, len(cells)) for _, (delimiter, cells) in rows]
    delimiter, width = max(shapes, key=shapes.count)
    at, (_, cells) = rows[shapes.index((delimiter, width))]
    if "".join(cells).strip() == "".join(map(str, range(width - (not cells[0])))):
        return Sheet(path, at, at + 1, delimiter, [""] * width)  # pandas numbers unnamed columns
    top = next((i for i in reversed(range(at)) if lines[i].strip(" \n" + delimiter)), None)
    above = "" if top is None else lines[top]
    if _numbers_in(above) and above[0].isdigit():
        raise InputError(f"line {at + 1} has {width} cells, unlike the line of numbers above it")
    names = split(above.lstrip("# "), delimiter)
    if top is not None and len(names) == width and sum(bool(name.strip()) for name in names) > 1:
        return _fitted(Sheet(path, top, at, delimiter, names), lines)
    return Sheet(path, at, at, delimiter, [""] * width)


def _names_a_motion(names: list[str]) -> bool:
    """Also if it has the same columns for each of several bodies."""
    found = groups(parse_all(list(dict.fromkeys(name.strip() for name in names))))
    return any(len(group.columns) > 1 for group in of(found, *PLACES, "joints"))


def _is_numbers(cells: list[str]) -> bool:
    values = [number(cell) for cell in cells]
    count = sum(value is not None and not math.isnan(value) for value in values)
    return count > values.count(None) and len(values) - values.count(None) > 1


def _numbers_in(line: str) -> tuple[str, list[str]] | None:
    """The delimiter and the cells of a line that is mostly numbers."""
    if line.lstrip().startswith("#"):
        return None
    for delimiter in (";", "\t", "|", ", ", " ", ","):
        cells = split(line, delimiter[0])[: MAX_COLUMNS + 1]
        if delimiter in line and _is_numbers(cells):
            return delimiter[0], cells
    return None


def _fitted(sheet: Sheet, lines: list[str]) -> Sheet:
    """Takes in what the lines around the header say about it."""
    sheet = replace(sheet, names=labelled(sheet.names, lines[: sheet.top], sheet.delimiter))
    below = [(at, line) for at, line in enumerate(lines) if at >= sheet.skip and line.strip(",;\t \n")]
    if not below:
        return sheet
    at, line = below[0]
    cells = split(line.lstrip("# "), sheet.delimiter)
    units = [cell.strip(" []()-").lower() for cell in cells]
    is_units = sum(unit.partition("/")[0] in UNITS for unit in units) >= 2 or not any(units)
    if len(units) == len(sheet.names) and is_units:
        names = [f"{name} [{unit}]" if unit else name for name, unit in zip(sheet.names, units, strict=True)]
        return replace(sheet, skip=at + 1, names=names)
    if (row := _numbers_in(line)) and len(cells) == 1 and len(row[1]) == len(sheet.names):
        return replace(sheet, delimiter=row[0])  # savetxt keeps to spaces, whatever the header has
    if sheet.names[0] == "%time":
        return replace(sheet, names=_rostopic_names(dict(zip(sheet.names, cells, strict=False)), sheet.names))
    return sheet


def _rostopic_names(first_row: dict[str, str], names: list[str]) -> list[str]:
    """`rostopic echo -p` has stamps in nanoseconds, and joints in the order of its name columns."""
    joints = {
        joint: name.replace("name", "position")
        for name, joint in first_row.items()
        if re.fullmatch(r"field\.name\d+", name)
    }
    renamed = {"%time": "time [ns]", "field.header.stamp": "header.stamp [ns]"}
    if first_row.get("field.header.stamp") == "0":
        renamed["field.header.stamp"] = "unset"
    renamed |= dict.fromkeys(joints.values(), "unused")
    renamed |= {joints[joint]: f"joint{i + 1}" for i, joint in enumerate(arm_joints(list(joints)))}
    if len(fingers := set(finger_joints(list(joints)))) == 2:
        renamed |= {joints[joint]: f"finger{i + 1}" for i, joint in enumerate(fingers)}
    return [renamed.get(name, name) for name in names]
