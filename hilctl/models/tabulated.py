"""What every model is: a table of its path, and the settings of the law that follows it."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from hilctl.errors import InputError
from hilctl.geometry.poses import PoseLike
from hilctl.models import checks
from hilctl.models.objects import Objects, Tie, displaced, index_of
from hilctl.models.provenance import Provenance
from hilctl.models.settings import LawParameters, Skill
from hilctl.models.tables import Space
from hilctl.trajectory import Array, Trajectory


class TabulatedPath:
    """A path X(s) over the phase s, which runs from 0 to `duration` in seconds of the demonstration.

    X is the tool's position (m) and `quat_xyzw` in the frame `relative_to`, or the joints (rad).

    Attributes:
        table: (rows, 2 × size): X and then dX/ds, at even steps of s.
        duration: in s; one period if the motion repeats.
        size: the number of coordinates in X.
        weight: the diagonal of W, under which the length of a twist or of joint speeds is in m/s.
        carried: the demonstration's other channels at the same phases.
        parameters: what the fit found, such as a DMP's weights.
        provenance: the frame and the arm that it was taught in.
        objects: those that the path is tied to, if any.
    """

    kind: str = "path"
    starts_anywhere: bool = False
    """Whether a start off the path bends the path, as in a DMP, or is drawn to it, as in a PMDS."""

    def __init__(
        self,
        table: Array,
        duration: float,
        *,
        space: Space,
        periodic: bool = False,
        law: LawParameters | None = None,
        skill: Skill | None = None,
        carried: dict[str, Array] | None = None,
        parameters: dict[str, Array] | None = None,
        provenance: Provenance | None = None,
        objects: Objects | None = None,
    ) -> None:
        self.table = np.require(table, float, ["C", "A", "W"])
        self.duration = float(duration)
        self.space = space
        self.periodic = periodic
        self.law = law or LawParameters()
        self.skill = skill or Skill()
        self.carried = carried or {}
        self.parameters = parameters or {}
        self.provenance = provenance or Provenance()
        self.objects = objects
        self.size = self.table.shape[1] // 2
        self.weight = self.law.metric(self.size if self.joint_space else 0)

    @property
    def relative_to(self) -> str | None:
        """The tracked body in whose frame the path lies, and in which a cell runs it; None for the base."""
        return self.provenance.relative_to

    @property
    def arm(self) -> str | None:
        """The arm model that it was taught on, if that is known. In joint space it runs on no other."""
        return self.provenance.arm

    @property
    def ties(self) -> list[Tie]:
        """Which object each part of the path goes with, in order. Empty if it was learned with none."""
        return list(self.objects.ties) if self.objects else []

    @property
    def joint_space(self) -> bool:
        return self.space == "joint"

    @property
    def has_orientation(self) -> bool:
        return self.space == "pose"

    @property
    def phases(self) -> Array:
        """The phase of each row of the table."""
        return np.linspace(0, self.duration, len(self.table))

    @property
    def path(self) -> Trajectory:
        """The learned path, with the demonstration's other channels at the same phases."""
        return self._trajectory(self.phases, self.table[:, : self.size].copy(), self.carried)

    @cached_property
    def mean_speed(self) -> float:
        """In m/s, with turns counted by the weight W."""
        rates = self.table[:, self.size :]
        weight = self.weight if self.joint_space else np.r_[self.weight[:3], [4 * self.weight[3:].mean()] * 4]
        return float(np.sqrt((rates * rates) @ weight).mean())

    @cached_property
    def pivot(self) -> Array:
        """The coordinates of the goal or, if the motion repeats, of its centre."""
        rows = self.table[:-1] if self.periodic else self.table[-1:]
        pivot: Array = rows[:, : self.size].mean(axis=0)
        if not self.joint_space:
            length = np.linalg.norm(pivot[3:])
            pivot[3:] = pivot[3:] / length if length > 0.1 else rows[0, 3:7]
        return pivot

    def with_skill(self, skill: Skill | None = None, **changes: Any) -> Self:
        """A copy with other settings, such as `press` or `impedance`. `docs/contact.md` describes them."""
        for name in changes:
            checks.choice("the skill's setting", name, Skill.__struct_fields__)
        return self._changed(skill=Skill(**msgspec.structs.asdict(skill or self.skill) | changes))

    def with_orientation(self, quat_xyzw: ArrayLike) -> Self:
        """A copy that keeps this one orientation, in its own frame, all the way."""
        if self.joint_space:
            raise InputError("a joint-space model has no orientation to set")
        quaternion = checks.vector("the orientation", quat_xyzw, 4)
        table = self.table.copy()
        table[:, 3:7], table[:, 10:] = checks.point("the orientation", np.r_[0, 0, 0, quaternion])[3:], 0
        return self._changed(table=table, space="pose")

    def with_frames(self, frames: Mapping[str, PoseLike]) -> Self:
        """A copy for objects at these `T_base_object`. Those that are left out stay where they were."""
        objects = self.objects
        given = {index_of(name, objects.names if objects else ()): name for name in frames}
        if not (objects and given):
            return self
        poses = objects.poses.copy()
        for index, name in given.items():  # a position alone keeps the orientation
            point = checks.point(f"the pose of {name}", frames[name])
            poses[index, : len(point)] = point
        (values, rates), share_rates = np.hsplit(self.table, 2), objects.share_rates(self.duration)
        before, at, after = (
            displaced(
                values + h * rates,
                objects.shares + h * share_rates,
                objects.poses,
                poses,
                self.has_orientation,
            )
            for h in (-1e-5, 0.0, 1e-5)
        )
        table = np.hstack([at, (after - before) / 2e-5])
        return self._changed(table=table, objects=objects._replace(poses=poses))

    def _changed(self, **attributes: Any) -> Self:
        model = copy.copy(self)
        vars(model).pop("pivot", None)
        vars(model).update(attributes)
        return model

    def _trajectory(
        self, t: Array, path: Array, others: dict[str, Array], turned: bool = False
    ) -> Trajectory:
        own = {"joints": path} if self.joint_space else {"position": path[:, :3]}
        if not self.joint_space and (self.has_orientation or turned):
            own["quat_xyzw"] = path[:, 3:]
        return Trajectory.of(t, own | others, {"relative_to": self.relative_to, "arm": self.arm})
