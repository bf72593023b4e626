"""The objects that a path is tied to, and how it moves with them.

    p′ = p + Σ wₖ (Dₖ p − p),    R′ = exp(Σ wₖ log Rₖ) R,    Dₖ = T_base_objectₖ · (its pose as shown)⁻¹

Rₖ is the rotation of Dₖ. The share wₖ(s) is 1 where the path is tied to object k, and passes smoothly from
one tie to the next. What the shares leave of 1 stays with the base.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from scipy.spatial.transform import Rotation

from hilctl.errors import InputError
from hilctl.trajectory import Array

MOST_OBJECTS = 8
LONGEST_NAME = 128  # bytes
BASE = "base"


class Tie(Struct, frozen=True):
    """A stretch of the path that moves with one object, as one body.

    Attributes:
        event: "start", "grasp", "release", "contact", "pass" or "end"; numbered if there are several.
        frame: the object's name, or "base".
        start, end: phases, s.
        shown_by: what a contact was known by, "force" or "halt"; otherwise empty.
    """

    event: str
    frame: str
    start: float
    end: float
    shown_by: str = ""

    def __str__(self) -> str:
        where = "stays where it was shown" if self.frame == BASE else f"goes with {self.frame}"
        why = f"; a {self.shown_by} showed it" if self.shown_by else ""
        return f"the {self.event} ({self.start:.1f} to {self.end:.1f} s) {where}{why}"


class Objects(NamedTuple):
    """What a model knows of its objects.

    Attributes:
        names: all that it was given, whether it is tied to them or not.
        poses: (objects, 7) `T_base_object` for which the table holds, as a position (m) and `quat_xyzw`.
        shares: (rows, objects) w, at even steps of the phase.
        held: the phase (s) beyond which each object that the tool moves counts as lying where it was.
    """

    names: tuple[str, ...]
    poses: Array
    shares: Array
    ties: tuple[Tie, ...]
    held: dict[str, float]

    def share_rates(self, duration: float) -> Array:
        """dw/ds. It is zero at a tie's edge, so that a cubic between two rows is flat within the tie."""
        rates = np.gradient(self.shares, duration / (len(self.shares) - 1), axis=0)
        return np.where((self.shares > 0) & (self.shares < 1), rates, 0.0)


def index_of(name: str, names: Sequence[str]) -> int:
    if name not in names:
        known = f"its objects are {', '.join(names)}" if names else "it was learned with none"
        raise InputError(f"the model has no object named {name!r}; {known}")
    return names.index(name)


def by_name(names: Sequence[str]) -> str:
    """What to say to one who gives a model with objects a single frame."""
    return (
        "the model is tied to objects, so it takes no single frame. Move an object or, in Python, "
        f"give its frames by name, as in {{{names[0]!r}: pose}}"
    )


def blend(shares: Array, shown: Array, moved: Array) -> tuple[Array, Array, Rotation]:
    """A, c and R at each row of `shares`, for p′ = A p + c and R′ = R R, as objects go from `shown` on."""
    turns = Rotation.from_quat(moved[:, 3:]) * Rotation.from_quat(shown[:, 3:]).inv()
    matrices = np.eye(3) + np.tensordot(shares, turns.as_matrix() - np.eye(3), 1)
    shifts = shares @ (moved[:, :3] - turns.apply(shown[:, :3]))
    return matrices, shifts, Rotation.from_rotvec(shares @ turns.as_rotvec())


def displaced(poses: Array, shares: Array, shown: Array, moved: Array, oriented: bool) -> Array:
    """Rows of the tool's pose, once the objects have gone from `shown` to `moved`."""
    matrices, shifts, turns = blend(shares, shown, moved)
    quats = turned(turns, poses[:, 3:]) if oriented else poses[:, 3:]
    return np.hstack([np.einsum("nij,nj->ni", matrices, poses[:, :3]) + shifts, quats])


def turned(turns: Rotation, quats: Array) -> Array:
    """Each `quat_xyzw` turned about the base's axes. Unlike scipy's product, it keeps sign and length."""
    by = turns.as_quat()
    axis, w, vector, scalar = by[:, :3], by[:, 3:], quats[:, :3], quats[:, 3:]
    product = w * vector + scalar * axis + np.cross(axis, vector)
    return np.hstack([product, w * scalar - np.sum(axis * vector, axis=1, keepdims=True)])
