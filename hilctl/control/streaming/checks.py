"""From a client's request to a chunk of knots, or to the reason why it is refused."""

import math

import numpy as np

from hilctl.errors import InputError, RefusedError
from hilctl.messages import Packed
from hilctl.messages.packing import unpack
from hilctl.messages.streaming import Kind, SendTargets
from hilctl.models.tables import angles, resample
from hilctl.trajectory import Array

from .curve import MOST_TARGETS, TIME, WIDTH, X

NEAR, NEAR_TURN, NEAR_JOINT = 0.1, 0.5, 0.3  # m, rad and rad from the arm, for a first target


def chunk_of(request: SendTargets, joints: int, orientation: Array, delay: float) -> Array:
    """The targets as knots, `delay` s before their times. A position alone gets the `orientation`."""
    targets, kind = unpack(request.targets), request.kind
    sizes = {"pose": (3, 7), "joints": (joints,), "twist": (6,)}[kind]
    if targets.ndim != 2 or targets.shape[1] not in sizes or not 0 < len(targets) <= MOST_TARGETS:
        raise InputError(
            f"the targets have the shape {targets.shape}; each {kind} target has "
            f"{' or '.join(map(str, sizes))} numbers, and a chunk up to {MOST_TARGETS:,} targets"
        )
    chunk = np.empty((len(targets), X + sizes[-1]))
    chunk[:, X : X + targets.shape[1]], chunk[:, TIME], chunk[:, WIDTH] = targets, request.stamp, math.nan
    if targets.shape[1] < sizes[-1]:
        chunk[:, X + 3 :] = orientation
    if request.after is not None:
        chunk[:, TIME] += _column(request.after, len(chunk), "times") - delay
    elif len(chunk) > 1:
        raise InputError(f"there are {len(chunk)} targets and no times; give a time for each with `at`")
    if request.gripper is not None:
        chunk[:, WIDTH] = _column(request.gripper, len(chunk), "gripper widths")
    return chunk


def fault_of(chunk: Array, row: int) -> InputError:
    """What is wrong with a row that was not admitted."""
    target, time = chunk[row, X:], chunk[row, TIME]
    if not np.linalg.norm(target) < 100:
        return InputError(f"target {row + 1} is {target.tolist()}; its numbers must be finite, and under 100")
    if not (math.isfinite(time) and (row == 0 or time > chunk[row - 1, TIME])):
        return InputError(f"the time of target {row + 1} must be finite, and later than the one before")
    return InputError(
        f"the quaternion of target {row + 1} is {target[3:].tolist()}; it must have the length 1"
    )


def check_near(kind: Kind, chunk: Array, now: float, q: Array, tool: Array) -> None:
    """Refuse a first chunk that would now have the arm far from where it is."""
    target = resample(np.array([now]), chunk[:, TIME], chunk[:, X:])[0]
    if kind == "joints" and (off := abs(target - q)).max() > NEAR_JOINT:
        far = f"{off.max():.2f} rad from joint {off.argmax() + 1}, and may be {NEAR_JOINT:g} rad"
    elif kind == "pose" and (distance := math.dist(target[:3], tool[:3])) > NEAR:
        far = f"{distance:.3f} m from the tool, and may be {NEAR:g} m"
    elif kind == "pose" and (turn := float(angles(target[3:], tool[3:]))) > NEAR_TURN:
        far = f"turned {turn:.2f} rad from the tool, and may be {NEAR_TURN:g} rad"
    else:
        return
    raise RefusedError(f"the first target is {far}; begin where the arm is, or move it there first")


def _column(packed: Packed, rows: int, what: str) -> Array:
    if (values := unpack(packed)).shape != (rows,):
        raise InputError(f"there are {rows} targets, and the {what} have the shape {values.shape}")
    return values
