"""The model file: a magic line with the version, a checksum, then one msgpack map."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
import numpy as np

from hilctl.errors import InputError
from hilctl.models.objects import BASE, MOST_OBJECTS, Objects, Tie
from hilctl.models.provenance import Provenance
from hilctl.models.settings import LawParameters, Skill
from hilctl.models.tables import MOST_JOINTS, Space
from hilctl.models.tabulated import TabulatedPath
from hilctl.trajectory import Array

MAGIC = b"hilctl model "
VERSION = 3
LARGEST = 2**30

Loaded = TypeVar("Loaded", bound=TabulatedPath)


class _Array(msgspec.Struct):
    shape: list[int]
    data: memoryview

    @classmethod
    def of(cls, values: Array) -> _Array:
        return cls(list(values.shape), np.ascontiguousarray(values, "<f8").reshape(-1).view(np.uint8).data)


class _Objects(msgspec.Struct, forbid_unknown_fields=True):
    names: tuple[str, ...]
    poses: _Array
    shares: _Array
    ties: tuple[Tie, ...]
    held: dict[str, float]


class _Stored(msgspec.Struct, forbid_unknown_fields=True):
    kind: str
    duration: float
    space: Space
    periodic: bool
    law: LawParameters
    skill: Skill
    table: _Array
    carried: dict[Literal["joints", "gripper", "grasping", "wrench"], _Array]
    parameters: dict[str, _Array]
    # Since version 2:
    starts_anywhere: bool = False
    relative_to: str | None = None
    arm: str | None = None
    kinematics: list[_Array] = []
    # Since version 3:
    objects: _Objects | None = None


def encode(model: TabulatedPath) -> bytes:
    """The model's file, in the newest version."""
    fields = {name: getattr(model, name) for name in _Stored.__struct_fields__ if name != "kinematics"}
    fields["kinematics"] = [_Array.of(rows) for rows in model.provenance.kinematics]
    fields["table"] = _Array.of(model.table)
    if own := model.objects:
        fields["objects"] = _Objects(
            own.names, _Array.of(own.poses), _Array.of(own.shares), own.ties, own.held
        )
    for group in ("carried", "parameters"):
        fields[group] = {name: _Array.of(values) for name, values in fields[group].items()}
    body = msgspec.msgpack.encode(fields)
    return b"".join([MAGIC, b"%d\n" % VERSION, zlib.crc32(body).to_bytes(4, "big"), body])


def decode(data: bytes, name: str, class_of: Callable[[str], type[Loaded]]) -> Loaded:
    """The model in a file of any version, as the class of its kind. Errors call it `name`."""
    line = bytes(data[:32]).partition(b"\n")[0]
    version = line.removeprefix(MAGIC)
    if not line.startswith(MAGIC) or not version.isdigit():
        raise InputError(f"{name} is not a hilctl model; make one with `hilctl learn` or `model.save`")
    if not 1 <= int(version) <= VERSION:
        raise InputError(
            f"{name} has format version {int(version)}, and this hilctl reads up to {VERSION}; upgrade it"
        )
    _check_size(name, len(data))
    rest = memoryview(data)[len(line) + 1 :]
    try:
        if zlib.crc32(rest[4:]).to_bytes(4, "big") != rest[:4]:
            raise InputError("its checksum is wrong")
        stored = msgspec.msgpack.decode(rest[4:], type=_Stored)
        model = class_of(stored.kind)(
            _table(stored),
            stored.duration,
            space=stored.space,
            periodic=stored.periodic,
            law=stored.law,
            skill=stored.skill,
            carried={key: _finite(key, values) for key, values in stored.carried.items()},
            parameters={key: _finite(key, values) for key, values in stored.parameters.items()},
            objects=_objects(stored),
            provenance=Provenance(
                stored.relative_to,
                stored.arm,
                tuple(_finite("kinematics", rows) for rows in stored.kinematics),
            ),
        )
        model.kind, model.starts_anywhere = stored.kind, stored.starts_anywhere or model.starts_anywhere
        if any(rows.shape[1:] != (model.size + 3,) or len(rows) < 2 for rows in model.provenance.kinematics):
            raise InputError("its kinematics are not rows of joints and a position")
        if model.joint_space and "joints" in model.carried:
            raise InputError("it has two sets of joints")
        model.path  # noqa: B018  # a Trajectory checks the shape of each channel
    except (InputError, msgspec.DecodeError) as error:
        raise InputError(f"{name} is damaged: {error}. Learn it again") from None
    return model


def read(path: str | PathLike[str]) -> bytes:
    try:
        _check_size(str(path), Path(path).stat().st_size)
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _check_size(name: str, size: int) -> None:
    if size > LARGEST:
        raise InputError(f"{name} has {size:,} bytes; a model has at most {LARGEST:,}")


def _finite(name: str, packed: _Array) -> Array:
    try:
        values = np.frombuffer(packed.data, "<f8").reshape(packed.shape).astype(float)
    except ValueError:
        raise InputError(f"its {name} is no array of shape {packed.shape}") from None
    if not np.isfinite(values).all():
        raise InputError(f"its {name} holds NaN or infinity")
    return values


def _table(stored: _Stored) -> Array:
    table = _finite("table", stored.table)
    widths = range(2, 2 * MOST_JOINTS + 1, 2) if stored.space == "joint" else [14]
    if table.ndim != 2 or len(table) < 2 or table.shape[1] not in widths:
        raise InputError(f"its table has shape {table.shape}")
    if not 0 < stored.duration < 1e7:
        raise InputError(f"its duration is {stored.duration} s")
    if stored.space != "joint" and abs(np.linalg.norm(table[:, 3:7], axis=1) - 1).max() > 1e-6:
        raise InputError("its quaternions are not unit")
    return table


def _objects(stored: _Stored) -> Objects | None:
    if (own := stored.objects) is None:
        return None
    poses, shares, count = _finite("poses", own.poses), _finite("shares", own.shares), len(own.names)
    if not (
        0 < len(set(own.names)) == count <= MOST_OBJECTS
        and (poses.shape, shares.shape) == ((count, 7), (stored.table.shape[0], count))
        and abs(np.linalg.norm(poses[:, 3:], axis=1) - 1).max() < 1e-6
        and 0 <= shares.min() <= shares.max() <= 1
        and {tie.frame for tie in own.ties} <= {*own.names, BASE}
        and not (stored.periodic or stored.space == "joint")
    ):
        raise InputError("its objects do not go with its table")
    return Objects(own.names, poses, shares, own.ties, own.held)
