"""Columns of an orientation or a transform, in a form whose convention is settled."""

import numpy as np

from hilctl.errors import InputError
from hilctl.trajectory import Array

from ..options import ReadOptions, question
from ..quaternions import are_rotations, quaternions
from ..units import ANGLES, Samples, doubt
from .groups import Group, axes
from .header import Header


def add_orientation(
    samples: Samples, header: Header, group: Group, values: Array, options: ReadOptions
) -> None:
    shown = header.shown(group.columns)
    if group.form in ("quat", "quat_xyzw"):
        options.refuse("a quaternion", "rotation")
        order = _quaternion_order(group, shown, options.quat_order)
        values = values[:, [order.index(axis) for axis in "xyzw"]] if group.form == "quat" else values
        samples.add("quat_xyzw", values, f"{shown}, a quaternion in the order {order}")
    elif group.form == "matrix":
        has_two_indices = group.headings[-1].index in (22, 33)
        order = options.rotation or ("rows" if has_two_indices else samples.stated.get("matrix", ""))
        if order not in ("rows", "columns"):
            choices = {f"one that is written by {by}": {"rotation": by} for by in ("rows", "columns")}
            raise question(f"{shown} are a rotation matrix", choices)
        R = _without_zeros(values).reshape(-1, 3, 3)
        R = R if order == "rows" else R.transpose(0, 2, 1)
        samples.add("quat_xyzw", quaternions(R, "matrix"), f"{shown}, a rotation matrix by {order}")
    else:
        _add_angles(samples, header, group, values, options)


def transforms(values: Array) -> tuple[Array, str]:
    """(n, 3, 4) poses from 12 or 16 numbers each, and whether those are by rows or by columns."""
    values, rows = _without_zeros(values), values.shape[1] // 4
    readings = {
        "rows": values.reshape(-1, rows, 4),
        "columns": values.reshape(-1, 4, rows).transpose(0, 2, 1),
    }
    for order, T in readings.items():
        if not (abs(T[:, 3:] - (0, 0, 0, 1)) > 1e-3).any() and (rows == 4 or are_rotations(T[:, :, :3])):
            return T[:, :3], order
    raise InputError("its matrices are not poses: a rotation beside a position, over 0, 0, 0, 1")


def _without_zeros(values: Array) -> Array:
    """A matrix of zeros is a lost sample."""
    return np.where(values.any(axis=1, keepdims=True), values, np.nan)


def _quaternion_order(group: Group, shown: str, given: str | None) -> str:
    if group.form == "quat":
        if given is None:
            choices = {"the scalar last": {"quat_order": "xyzw"}, "the scalar first": {"quat_order": "wxyz"}}
            raise question(f"{shown} are a quaternion whose parts have no names", choices)
        return given
    order = "".join(axis for _, axis in sorted(zip(group.columns, "xyzw", strict=True)))
    if given not in (None, order):
        raise InputError(
            f"it names its quaternion's parts in the order {order}, but --quat-order says {given}; "
            "leave that out, or rename them with --columns"
        )
    return order


def _add_angles(samples: Samples, header: Header, group: Group, values: Array, options: ReadOptions) -> None:
    shown = header.shown(group.columns)
    unit = samples.units.get("angles") or samples.stated.get("angle_unit")
    is_degrees = ANGLES.get(unit or "rad") != 1 or doubt("rotvec", values)
    convention = options.rotation or {"rpy": "xyz", "rotvec": "rotvec"}.get(group.form)
    # Robots that write rx, ry and rz in degrees mostly mean Euler angles.
    is_unclear = "r" in group.words and is_degrees and not (options.rotation or options.angle_unit)
    has_axes = group.form == "rpy" or bool(axes(group.headings))
    if convention in (None, "rows", "columns") or (is_unclear and group.form == "rotvec"):
        usual = {"xyz": "as in ROS and FANUC's W, P, R", "XYZ": "as in Qualisys"}
        if not has_axes:
            usual = {"ZYX": "as in KUKA's A, B, C", **usual, "ZYZ": "as in Kawasaki's O, A, T"}
        meanings = {key: f"{_described(key)}, {who}" for key, who in usual.items()}
        degrees = {"angle_unit": "deg"} if is_degrees and not unit else {}
        choices = {
            meaning: {"rotation": key, **degrees}
            for key, meaning in (meanings | {"rotvec": _described("rotvec")}).items()
        }
        if group.headings[0].index in ("x", 0, 1):  # and not the second half of a pose
            choices["leaving them out"] = {"columns": header.skipping(group.columns)}
        raise question(f"{shown} are an orientation, but it does not say by which convention", choices)
    assert convention is not None
    if has_axes and convention != "rotvec":
        if len(set(convention)) < 3:
            raise InputError(f"{shown} are one angle about each axis, but --rotation says {convention}")
        values = values[:, ["xyz".index(axis) for axis in convention.lower()]]
    samples.convention = convention
    samples.add("angles", values, f"{shown}, {_described(convention)}")


def _described(convention: str) -> str:
    if convention == "rotvec":
        return "a rotation vector"
    kind = "moving" if convention.isupper() else "fixed"
    return f"angles about the {kind} axes {', '.join(convention.lower())}"
