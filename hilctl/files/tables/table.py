"""From named or unnamed columns to channels."""

from collections.abc import Callable, Sequence

import numpy as np

from hilctl.errors import InputError
from hilctl.trajectory import Array

from ..export import COLUMNS
from ..options import ReadOptions
from ..units import ANGLES, LENGTHS, Samples, doubt
from .choice import choose_motion, choose_stamps
from .headings import Group, parse

Columns = Callable[[list[int], int | None], Array]
"""Gives the numbers in these columns. The second argument is the one that may hold dates."""


def read_named(names: Sequence[str], read: Columns, options: ReadOptions) -> Samples:
    headings = [parse(column, name) for column, name in enumerate(names)]
    motion = choose_motion(headings, names, options.body)
    stamps = [] if options.rate else choose_stamps(headings, names)
    # Only under hilctl's own names is a wrench known to be along the base's axes.
    by_name = {"".join(heading.words): heading for heading in headings}
    wrench = [by_name[name] for name in COLUMNS["wrench"] if name in by_name]
    if len(wrench) == 6:
        motion.append(Group("wrench", tuple(wrench)))

    columns = sorted({h.column for h in stamps} | {column for group in motion for column in group.columns})
    table = read(columns, stamps[0].column if stamps else None)
    if stamps and np.isnan(table[:, columns.index(stamps[0].column)]).any():
        table = table[~np.isnan(table).all(axis=1)]  # a row of dashes is no sample
    samples = Samples({})
    for group in motion:
        _add(samples, group, table.take([*map(columns.index, group.columns)], axis=1), options)
    if stamps:
        t, *rest = (table[:, columns.index(heading.column)] for heading in stamps)
        is_split = rest and (rest[0] < 1e9).all() and (t == np.round(t)).all()
        samples.values["t"] = t + rest[0] / 1e9 if is_split else t
        if stamps[0].unit:
            samples.units["t"] = stamps[0].unit
    return samples


def read_unnamed(table: Array, options: ReadOptions) -> Samples:
    """Stamps if the first column rises, a position, and a quaternion if four columns have length 1."""
    width = table.shape[1]
    names = ["t"] if width in (4, 8) and (np.diff(table[:, 0]) >= 0).all() else []
    names += ["x", "y", "z"]
    if width == len(names) + 4 and _are_quaternions(table[:, -4:]):
        names += [f"quat{i}" for i in range(4)]
    if options.columns is None and len(names) != width:
        raise InputError(
            f"its {width} columns have no names; give them with --columns, "
            "as in t,x,y,z,qx,qy,qz,qw or t,q1,q2,q3,q4,q5,q6"
        )
    return read_named(given_names(options, width) or names, lambda columns, _: table[:, columns], options)


def given_names(options: ReadOptions, width: int) -> list[str] | None:
    if options.columns is None:
        return None
    names = [name.strip() for name in options.columns.split(",")]
    if names[-1] == "...":
        names[-1:] = ["_"] * (width + 1 - len(names))
    if len(names) != width:
        raise InputError(
            f"--columns has {len(names)} names for {width} columns; write _ to skip one, or ... for the rest"
        )
    return names


def _add(samples: Samples, group: Group, values: Array, options: ReadOptions) -> None:
    form = group.form
    if form == "quat" and "q" in group.words and options.quat_order is None and not _are_quaternions(values):
        form = "joints"
    elif form == "quat":
        if options.quat_order is None:
            raise InputError("it does not name its quaternion's parts; give --quat-order xyzw or wxyz")
        form, values = "quat_xyzw", values[:, [options.quat_order.index(axis) for axis in "xyzw"]]
    elif form == "quat_xyzw" and options.quat_order:
        order = "".join(axis for _, axis in sorted(zip(group.columns, "xyzw", strict=True)))
        if order != options.quat_order:
            raise InputError(
                f"it names its quaternion's parts in the order {order}, but --quat-order says "
                f"{options.quat_order}; leave that out, or rename them with --columns"
            )
    elif form == "matrix":
        from ..quaternions import quaternions

        form, T = "position", _matrices(values)
        values, samples.values["quat_xyzw"] = T[:, :3, 3], quaternions(T[:, :3, :3], "matrix")
    elif form in ("gripper", "fingers"):
        form, values = "gripper", values.sum(axis=1)

    units = list(dict.fromkeys(heading.unit for heading in group.headings if heading.unit))
    if units and form not in ("quat_xyzw", "wrench"):
        if len({(LENGTHS | ANGLES).get(unit, unit) for unit in units}) > 1:
            raise InputError(f"its {form} columns mix the units {' and '.join(units)}; convert them to one")
        samples.units[form] = units[0]
    if form == "rotvec" and "r" in group.words and options.angle_unit is None:
        is_degrees = ANGLES.get(samples.units.get(form, "rad")) != 1 or doubt(form, values)
        if is_degrees:
            raise InputError(
                "rx, ry and rz are not in radians, so they may be Euler angles; name them roll,pitch,yaw "
                "with --columns, or give --angle-unit deg if they are a rotation vector"
            )
    samples.values[form] = values


def _are_quaternions(values: Array) -> bool:
    with np.errstate(over="ignore"):
        length = np.linalg.norm(values, axis=1)
    length = length[length > 0]
    return bool(len(length)) and bool(abs(np.median(length) - 1) < 0.01)


def _matrices(values: Array) -> Array:
    """Sixteen numbers are in rows or, as libfranka has them, in columns; the zeros tell which."""
    T = values.reshape(-1, 4, 4)
    for candidate in (T, T.transpose(0, 2, 1)):
        if not (abs(candidate[:, 3] - (0, 0, 0, 1)) > 1e-3).any():
            return candidate
    raise InputError("its 4x4 matrices are not poses: their last row is not 0, 0, 0, 1")
