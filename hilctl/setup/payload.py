"""Measures the load on a holding arm, and tells the robot. See `docs/payload.md`."""

import math
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import GRAVITY
from hilctl.client import health
from hilctl.client.arm import ArmClient
from hilctl.config import Tool
from hilctl.control.parameters import parameters_for
from hilctl.errors import InputError, RefusedError, StoppedError
from hilctl.geometry.vectors import triple
from hilctl.link import Link, Progress, silent
from hilctl.messages import Triple
from hilctl.messages.arm import SetPayload
from hilctl.messages.control import BeginMove, GetSnapshot
from hilctl.trajectory import Array, Trajectory

from .readings import require_no_fault, require_steady, states_for

TILT = math.radians(30)
_SETTLING = 0.3
_SINKING = 30
_SECONDS = 1.0
_BIAS = 3.0, 0.4
"""The force in N and the moment in N·m that a sensor typically reads with no load."""
_SCATTER = 0.3, 0.02
"""By how much that bias differs from pose to pose."""
_LEAST_CHANGE, _LEAST_MOMENT = 0.1, 0.3
"""kg and N·m. One pose cannot tell less from the bias."""


class Payload(NamedTuple):
    mass: float
    """kg of everything on the flange, the tool included."""
    centre: Triple
    """Its centre of mass, in the flange's frame."""
    change: float
    """kg more than was set before."""


class Weighing(NamedTuple):
    turn: Array
    """The tool's rotation matrix."""
    wrench: Array
    """The mean at the tool point, in N and N·m along the base's axes."""


def payload(
    link: Link,
    mass: float | None = None,
    centre: Sequence[float] | None = None,
    *,
    tilt: bool = False,
    progress: Progress = silent,
) -> Payload:
    """Set the payload: to `mass`, or else to what the arm feels. Only `tilt` moves the arm."""
    if mass is None and centre is not None:
        raise InputError("a centre of mass needs the mass too; give both, or neither to measure them")
    if mass is not None and tilt:
        raise InputError("tilting measures the payload, so it does not go with a given mass")
    cell = ArmClient(link)
    _check_holding(link)
    before = cell.arm().tool
    if mass is not None:
        _set(
            cell,
            float(mass),
            _centre_with(before, mass) if centre is None else triple(centre, "the centre of mass"),
        )
    else:
        progress("weighing; keep hands off the arm")
        sample = _weigh(cell, less_bias=True)
        weight, moment = abs(sample.wrench[2]) / GRAVITY, np.linalg.norm(sample.wrench[3:])
        if weight >= _LEAST_CHANGE or moment > _LEAST_MOMENT:
            _set(cell, *fit(before, [sample]))  # before any tilting, which an unknown load would upset
        if tilt:
            _set(cell, *fit(cell.arm().tool, _weigh_tilted(cell, progress)))
    after = cell.arm().tool
    return Payload(after.mass, after.centre_of_mass, after.mass - before.mass)


def fit(tool: Tool, samples: list[Weighing]) -> tuple[float, Triple]:
    """The mass and centre that explain the wrenches, which were felt while `tool` was set.

    The unknowns are the extra mass, its first moment about the tool point, and the sensor's bias, which
    turns with the tool. What the poses leave open is settled by a small bias and a load at the tool point.
    """
    g = np.array([0.0, 0.0, -GRAVITY])
    rows, across = [], np.cross(np.eye(3), g).T  # across @ h = h × g
    for sample in samples:
        block = np.zeros((6, 10))
        block[:3, 0], block[3:, 1:4] = g, across @ sample.turn
        block[:3, 4:7] = block[3:, 7:] = sample.turn
        rows.append(np.column_stack([block, sample.wrench]) / np.repeat(_SCATTER, 3)[:, None])
    rows.append(np.eye(10, 11) / np.array([50, 1, 1, 1, *np.repeat(_BIAS, 3)])[:, None])
    system = np.vstack(rows)
    extra, *moment = np.linalg.lstsq(system[:, :10], system[:, 10])[0][:4]
    mass = tool.mass + extra
    if mass < -_BIAS[0] / GRAVITY:
        raise RefusedError(
            f"something pushes the tool up with {-extra * GRAVITY:.1f} N, more than its payload weighs; "
            "move it clear of whatever it touches"
        )
    return max(float(mass), 0.0), _centre_with(tool, mass, Rotation.from_euler("xyz", tool.rpy).apply(moment))


def _centre_with(tool: Tool, mass: float, moment: Array | float = 0.0) -> Triple:
    """What is added to `tool` lies at the tool point, but for its first `moment` about that."""
    if not _LEAST_CHANGE <= mass < math.inf:
        return tool.centre_of_mass
    return triple(
        (tool.mass * np.array(tool.centre_of_mass) + (mass - tool.mass) * np.array(tool.xyz) + moment) / mass
    )


def _known_bias(cell: ArmClient) -> Array:
    """What the arm read as it came to rest, if that is small enough to be its bias and no load."""
    wrench: Array = np.array(cell.ask(GetSnapshot()).resting_wrench)
    p = parameters_for(cell.arm())
    small = max(math.hypot(*wrench[:3]), math.hypot(*wrench[3:]) / p.lever) < p.most_bias
    return wrench if small else np.zeros(6)


def _weigh(cell: ArmClient, less_bias: bool = False) -> Weighing:
    for _ in range(_SINKING):  # the arm gives way to a load, until that has proved to be steady
        before = cell.pose()[:3]
        cell.sleep(_SETTLING)
        if math.dist(before, cell.pose()[:3]) < 0.0003:
            break
    states = states_for(cell.link, _SECONDS)
    _check_holding(cell.link)
    wrenches = np.array([state.wrench for state in states])
    if not wrenches.any():
        raise RefusedError(
            "the robot reports no force, as near a singularity or without a sensor; "
            "bend the arm, or give the mass"
        )
    require_steady(wrenches, 10, "a weight", "let go of the arm, and wait until the load hangs still")
    wrench = wrenches.mean(axis=0) - less_bias * _known_bias(cell)
    if (sideways := math.hypot(*wrench[:2])) > (bound := 1.5 * _BIAS[0] + 0.1 * abs(wrench[2])):
        raise RefusedError(
            f"{sideways:.1f} N pull the tool sideways, more than {bound:.1f} N, so this is no weight; "
            "free the arm of hands, cables and contact. If nothing touches it, its reading is "
            "too far off to weigh by: give the mass"
        )
    return Weighing(Rotation.from_quat(states[-1].quat_xyzw).as_matrix(), wrench)


def _weigh_tilted(cell: ArmClient, progress: Progress) -> list[Weighing]:
    """Tilt the tool about its own point, to four sides, and back."""
    from hilctl.models import DMP
    from hilctl.models.tables import minimum_jerk

    interruptions = cell.ask(BeginMove())
    start, samples = cell.pose(), [_weigh(cell)]
    t = np.linspace(0.0, 1.0, 101)
    ease = minimum_jerk(t)[:, None]
    stops = TILT * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0], [0, 0, 0]])
    for number in range(1, len(stops)):
        progress(f"tilting the tool, move {number} of {len(stops) - 1}")
        turns = Rotation.from_rotvec((1 - ease) * stops[number - 1] + ease * stops[number])
        path = Trajectory(
            2.5 * t, np.tile(start[:3], (len(t), 1)), (turns * Rotation.from_quat(start[3:])).as_quat()
        )
        model = DMP.fit(path)
        stopped = cell.ask(BeginMove()) != interruptions  # while the arm stood still between two moves
        if (outcome := "stopped" if stopped else cell.run(model).wait()) != "finished":
            raise StoppedError(
                f"the tilting was {outcome}; the payload stays as the first pose gave it", outcome
            )
        samples.append(_weigh(cell))
    return samples


def _set(cell: ArmClient, mass: float, centre: Triple) -> None:
    _check_holding(cell.link)
    cell.ask(SetPayload(mass, centre))
    cell.sleep(_SETTLING)  # a robot that refuses the load says so with a fault
    _check_holding(cell.link)


def _check_holding(link: Link) -> None:
    """An arm that control has stopped holds too: after an overload, only a new payload lets it recover."""
    status = health.status(link)
    if status.mode not in ("hold", "fault"):
        raise RefusedError(f"the arm is in {status.mode} mode; run `hilctl stop`, then set the payload")
    if status.fault:
        with closing(link.subscribe("state")) as stream:
            states = stream.take(_SECONDS)
        if not states or states[-1].fault:
            require_no_fault(status)
