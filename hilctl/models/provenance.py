"""What a model inherits from what it is made of: the frame of its poses, and the arm of its joints."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hilctl.errors import InputError
from hilctl.models.tables import arc_length
from hilctl.trajectory import Array, Trajectory

_KINEMATIC_SAMPLES = 32


class Provenance(NamedTuple):
    """Where a motion was taught.

    Attributes:
        relative_to: the tracked body in whose frame the poses are; None for the base.
        arm: the arm model, such as "ur5e"; None if that is not known.
        kinematics: for each demonstration of a joint-space model that names no arm, rows of the joints
            (rad) and then the tool's position in the base frame (m). They show which arm it was.
    """

    relative_to: str | None = None
    arm: str | None = None
    kinematics: tuple[Array, ...] = ()


def of_demos(demos: Trajectory | Sequence[Trajectory], joint_space: bool) -> Provenance:
    """What one demonstration says of its frame and its arm, or what several agree on."""
    each = [
        Provenance(demo.relative_to, demo.arm, _kinematics(demo) if joint_space else ())
        for demo in ([demos] if isinstance(demos, Trajectory) else demos)
    ]
    return shared(each, "demonstrations", joint_space)


def shared(parts: Sequence[Provenance], what: str, joint_space: bool) -> Provenance:
    """What the parts of one model agree on. Poses mean the same on any arm, and joints do not."""
    frames, arms = {part.relative_to for part in parts}, {part.arm for part in parts}
    if len(frames) > 1:
        taught = " and ".join(sorted(frame or "the base" for frame in frames))
        raise InputError(
            f"these {what} were taught relative to {taught}, and a model has one frame; use them one by one"
        )
    if joint_space and len(arms := arms - {None}) > 1:
        taught = " and the ".join(sorted(map(str, arms)))
        raise InputError(f"these {what} hold joints of the {taught}; learn them in pose space")
    kinematics = tuple(rows for part in parts for rows in part.kinematics)
    return Provenance(frames.pop(), arms.pop() if len(arms) == 1 else None, kinematics)


def _kinematics(demo: Trajectory) -> tuple[Array, ...]:
    if demo.arm or demo.relative_to or demo.joints is None or demo.position is None:
        return ()
    rows = np.hstack([demo.joints, demo.position])
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(rows) < 2:
        return ()
    # Evenly along the way and not in time, of which most may be idle.
    travelled = arc_length(rows[:, :-3])
    return (rows[np.searchsorted(travelled, np.linspace(0, travelled[-1], _KINEMATIC_SAMPLES))],)
