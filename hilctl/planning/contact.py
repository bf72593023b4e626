"""A skill's contact settings, checked against the arm and laid out along its path."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import Arm
from hilctl.config import Limits
from hilctl.control.compliance import asking
from hilctl.control.compliance.asking import (
    AXIS,
    BEHAVIOUR,
    ENDING,
    IMPEDANCE,
    ON_SURFACE,
    PRESS,
    PULL,
    REMAINING,
    SEARCH,
)
from hilctl.control.compliance.contact import Behaviour
from hilctl.control.compliance.impedance import STRONGEST
from hilctl.control.compliance.pressing import DEEPEST, FULL_SPEED, SLOWEST
from hilctl.control.compliance.searching import SPEED
from hilctl.control.parameters import parameters_for
from hilctl.errors import InputError, RefusedError
from hilctl.messages import Six
from hilctl.messages.control import GripEvent
from hilctl.models import Model
from hilctl.models.settings import Skill
from hilctl.models.strokes import along_strokes, directions, pressed
from hilctl.models.tables import arc_length, resample, stretches
from hilctl.trajectory import Array

from .timing import FASTEST

NEAR = 0.03  # m from a surface, or from where something was let go, within which the offset is kept
LONGEST_INSERTION = 0.05  # m
BRAKING = 0.4  # m/s², before the place where something may be met
FASTEST_PULL = 0.1  # m/s
BLOW = 2200.0  # N for each m/s at which a gripped handle meets its end stop, with a margin
EARLY_STOP, EARLY_SHARE = 0.01, 0.1  # m, and of its stroke, by which a drawer's end stop may come early
ARRIVAL = 0.05  # s of phase before the end of a sequence's skill, in which its springs are checked


class Contact(NamedTuple):
    """At each row of a model's table.

    Attributes:
        rows: The contact table that control reads.
        fastest: The greatest rate of the phase.
        standoff: m by which a run that begins here keeps off its surface, until it has felt for it.
    """

    rows: Array
    fastest: Array
    standoff: Array

    def beginning(self, share: float, quat_xyzw: Array, resumed: Six | None) -> tuple[Six | None, float]:
        """The offset of a run that begins so far through its table, and the N that resist its way there."""
        row = round(min(share, 1.0) * (len(self.rows) - 1))
        if self.rows[row, BEHAVIOUR] not in (Behaviour.NONE, Behaviour.PRESS):
            return resumed, float(self.rows[row, PULL]) * bool(resumed)
        x, y, z = (
            Rotation.from_quat(quat_xyzw).apply(-self.standoff[row] * self.rows[row, AXIS:IMPEDANCE]).tolist()
        )
        return (x, y, z, 0.0, 0.0, 0.0) if self.standoff[row] else None, 0.0


def lead_in(
    offset: Six | None, phases: Array, poses: Array, joints: Array | None
) -> tuple[Array, Array, Array | None]:
    """A path's phases, poses and joints, with rows in front that come from `offset` beside its start."""
    if offset is None:
        return phases, poses, joints
    steps = np.outer(np.linspace(1, 0, 10, endpoint=False), offset)
    turned = Rotation.from_rotvec(steps[:, 3:]) * Rotation.from_quat(poses[0, 3:])
    rows = np.r_[np.zeros(len(steps), int), np.arange(len(phases))]
    led = np.vstack([np.c_[poses[0, :3] + steps[:, :3], turned.as_quat()], poses])
    return phases[rows], led, None if joints is None else joints[rows]


def lay_out(model: Model, grips: list[GripEvent], arm: Arm, limits: Limits) -> Contact | None:
    """None if the skill asks for no contact. Raises what this arm cannot do."""
    _check_force(model.skill.yield_force, 0.0, limits)
    if model.skill.stiffness != 1 and not arm.compliant:
        raise RefusedError(
            f"the skill's stiffness is {model.skill.stiffness:g}, and the {arm.name} has no joint springs "
            f"for that to scale; leave it at 1{', and give an impedance' * arm.senses_force}"
        )
    parts = [part for part in model.skill.in_parts(model.duration) if part.skill.in_contact]
    if not parts:
        return None
    count = len(model.table)
    whole = Contact(np.zeros((count, asking.COLUMNS)), np.full(count, FASTEST), np.zeros(count))
    for part in parts:
        what = part.skill.in_contact[0]
        asking.need_force_sensor(arm, f"the skill's {what}")
        if model.joint_space:
            raise InputError(f"a skill's {what} needs a model of the tool's pose, and this one is of joints")
        span = slice(*np.searchsorted(model.phases, [part.begin - 1e-9, part.end + 1e-9]))
        _SkillRows(model, span, whole, arm, limits).fill(part.skill, grips)
        if part.skill.impedance and span.stop < count:
            whole.rows[
                min(np.searchsorted(model.phases, part.end - ARRIVAL), span.stop - 1) : span.stop, ENDING
            ] = 1
    for part in parts:  # a skill may end in its hole or on its surface, and leave the way out to the next
        last = int(np.searchsorted(model.phases, part.end + 1e-9)) - 1
        if whole.rows[last, BEHAVIOUR] != Behaviour.NONE:
            _keep_from(last, whole.rows, model.table[:, :3])
    asking.check_impedance(arm, whole.rows[:, IMPEDANCE:].max(axis=0).tolist())
    _check_force(model.skill.yield_force, float(whole.rows[:, [PRESS, PULL]].max()), limits)
    whole.fastest[:] = minimum_filter1d(whole.fastest, 3, mode="nearest")
    return whole


def check_spring_reaches(contact: Contact | None, until_force: float) -> None:
    if contact and contact.rows[:, IMPEDANCE].any() and until_force > STRONGEST:
        raise InputError(
            f"until_force is {until_force:g} N, and an impedance pushes with at most {STRONGEST:g} N"
        )


class _SkillRows:
    """The rows of one skill, which may be one of a sequence."""

    def __init__(self, model: Model, span: slice, whole: Contact, arm: Arm, limits: Limits) -> None:
        self.rows, self.fastest, self.standoff = (values[span] for values in whole)
        self.phases, self.position = model.phases[span], model.table[span, :3]
        self.velocity, self.tool = model.table[span, 7:10], Rotation.from_quat(model.table[span, 3:7])
        self.wrench = model.carried["wrench"][span] if "wrench" in model.carried else None
        self.periodic, self.parameters, self.force_limit = model.periodic, parameters_for(arm), limits.force

    def fill(self, skill: Skill, grips: list[GripEvent]) -> None:
        grips = [grip for grip in grips if self.phases[0] <= grip.start <= self.phases[-1]]
        if skill.impedance:
            keys = np.array(skill.impedance)
            self.rows[:, IMPEDANCE:] = resample(self.phases, keys[:, 0], keys[:, 1:])
        if skill.press:
            self._press(skill.press)
        elif skill.pull:
            self._pull(skill.pull, grips)
        elif skill.search:
            self._search(skill.search, grips)

    def _press(self, force: float | str) -> None:
        surface, newtons = pressed(force, self.position, self.tool, self.wrench, self.phases)
        near = surface.height < NEAR
        self.rows[near, BEHAVIOUR], self.rows[:, ON_SURFACE] = Behaviour.PRESS, surface.touching
        self.rows[:, PRESS] = near * ~surface.leaving * newtons
        self.rows[:, AXIS:IMPEDANCE] = self.tool.inv().apply(surface.normal)
        self.standoff[:] = np.maximum(DEEPEST - surface.height, 0.0) * ~surface.leaving
        closing = (self.velocity * surface.normal).sum(axis=1) * ~(surface.touching | surface.leaving)
        speed = self.parameters.feeling_speed * np.clip(newtons / FULL_SPEED, SLOWEST, 1.0)
        self._slow_down(closing, surface.height - DEEPEST, speed)

    def _pull(self, force: float, grips: list[GripEvent]) -> None:
        """While the fingers hold something, or all the way if they never move."""
        held = np.full(len(self.rows), not grips or (not grips[0].grasp and len(grips) == 1))
        for grip in grips:
            held[self.phases >= (grip.start if grip.grasp else grip.end)] = grip.grasp
        if not held.any():
            raise InputError("the skill pulls, but its fingers never hold anything")
        for last in np.flatnonzero(held[:-1] & ~held[1:]):
            _keep_from(int(last), self.rows, self.position)
        self.rows[held, BEHAVIOUR], self.rows[held, PULL] = Behaviour.PULL, force
        tangent, left, early = np.zeros((len(held), 3)), np.zeros(len(held)), np.zeros(len(held))
        for stretch in stretches(held):
            tangent[stretch] = directions(self.position[stretch])
            left[stretch], length = along_strokes(self.position[stretch])
            early[stretch] = np.minimum(EARLY_STOP, EARLY_SHARE * length)
        self.rows[:, AXIS:IMPEDANCE], self.rows[:, REMAINING] = self.tool.inv().apply(tangent), left - early
        # No arm reacts in time to a rigid stop, so only the speed keeps the blow under the limit.
        speed = float(np.clip((self.force_limit - force) / BLOW, SPEED, FASTEST_PULL))
        pace = np.linalg.norm(self.velocity, axis=1) * held
        self._slow_down(pace, np.zeros(len(held)), speed)
        self._slow_down(pace, left - early, SPEED)

    def _search(self, radius: float, grips: list[GripEvent]) -> None:
        """Over the last straight stretch before the last release, or before the end."""
        if self.periodic:
            raise InputError("a repeating motion has no end to search for")
        held = [
            after for before, after in zip([None, *grips], grips, strict=False) if not before or before.grasp
        ]
        releases = [grip.start for grip in held if not grip.grasp]
        end = int(np.searchsorted(self.phases, releases[-1])) if releases else len(self.rows) - 1
        way = self.position[end] - self.position[: end + 1]
        distance = np.linalg.norm(way, axis=1)
        if distance.max() < 0.005:
            raise InputError("the skill searches, but moves less than 5 mm before it ends or lets go")
        axis = way[np.flatnonzero(distance >= min(0.015, distance.max()))[-1]]
        axis = axis / np.linalg.norm(axis)
        remaining = way @ axis
        aside = np.linalg.norm(way - np.outer(remaining, axis), axis=1)
        outside = np.flatnonzero((remaining > LONGEST_INSERTION) | (aside > 0.003 + 0.2 * remaining))
        begin = int(outside[-1]) + 1 if len(outside) else 0
        _keep_from(end, self.rows, self.position)
        zone = self.rows[begin : end + 1]
        zone[:, BEHAVIOUR], zone[:, SEARCH], zone[:, REMAINING] = Behaviour.SEARCH, radius, remaining[begin:]
        self.rows[:, AXIS:IMPEDANCE] = self.tool.inv().apply(axis)
        along = arc_length(self.position)
        pace = np.linalg.norm(self.velocity, axis=1) * (np.arange(len(along)) <= end)
        self._slow_down(pace, along[begin] - along, SPEED)

    def _slow_down(self, pace: Array, room: Array, speed: float | Array) -> None:
        """Keep `pace`, in m for each second of phase, to `speed` where no `room` is left."""
        allowed = np.sqrt(speed**2 + 2 * BRAKING * np.maximum(room - 0.002, 0.0))
        self.fastest[:] = np.minimum(self.fastest, allowed / np.maximum(pace, 1e-9))


def _keep_from(row: int, rows: Array, position: Array) -> None:
    """Keep the offset until the tool has left the place of that row."""
    near = np.logical_and.accumulate(np.linalg.norm(position[row:] - position[row], axis=1) < NEAR)
    rows[row:][near & (rows[row:, BEHAVIOUR] == Behaviour.NONE), BEHAVIOUR] = Behaviour.KEEP


def _check_force(yield_force: float, own: float, limits: Limits) -> None:
    if own + yield_force >= limits.force:
        raise InputError(
            f"the skill presses or pulls with {own:g} N and yields beyond {yield_force:g} N, "
            f"but limits.force is {limits.force:g} N"
        )
