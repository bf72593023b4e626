"""Skills joined into one motion that does not stop between them."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.interpolate import CubicHermiteSpline, PPoly

from hilctl.errors import InputError
from hilctl.models import checks, sequence_objects, tables
from hilctl.models.fitting.preparation import moving_between
from hilctl.models.metric import coordinate_scale
from hilctl.models.model import Model
from hilctl.models.provenance import shared
from hilctl.models.settings import LawParameters, Skill, SkillSpan
from hilctl.trajectory import Array

_SPEED = 0.25  # m/s at the peak of a move across a gap
_ACCELERATION = 1.0  # m/s²
_LEEWAY = 0.01  # m that a join may coast beyond the motion that it replaces
_IDLE = 0.001  # m from its end, within which a skill or its gripper is standing still


class _Piece(NamedTuple):
    """A stretch of the whole: its path from `start` to `end` of its own time, which runs to `duration`."""

    path: Callable[[Array, int], Array]
    start: float
    end: float
    duration: float


def sequence(models: Sequence[Model], blend: float = 0.5) -> Model:
    """The skills one after another, as one model.

    At each join the idle time goes, and `blend` seconds of motion are replaced by a curve that matches
    position, velocity and acceleration. It takes longer where it has a gap to cross, and it never cuts
    into a motion of the gripper. A repeating skill makes one cycle; give `skill.repeated(n)` for more.
    """
    blend = checks.number("blend", blend, 0.05, 60)
    skills = sequence_objects.in_one_scene(_alike(models))
    first = skills[0]
    kept: list[_Piece] = []
    for i, skill in enumerate(skills):
        start, end = _core(skill, blend / 2)
        table = skill.table.copy()
        if (
            kept
            and not skill.joint_space
            and kept[-1].path(np.array(kept[-1].end), 0)[3:] @ table[0, 3:7] < 0
        ):
            table[:, 3:7] *= -1
            table[:, 10:] *= -1
        start, end = start if i else 0.0, end if i < len(skills) - 1 else skill.duration
        kept.append(_Piece(tables.curve(table, skill.duration), start, end, skill.duration))
    pieces = kept[:1]
    for before, after in pairwise(kept):
        pieces += [_bridge(before, after, blend, coordinate_scale(first.space, first.size)), after]

    begins = np.cumsum([0.0] + [piece.end - piece.start for piece in pieces])
    phases = tables.grid(begins[-1], min(skill.phases[1] for skill in skills))
    parts = np.split(phases, np.searchsorted(phases, begins[1:-1]))
    own = [t - begin + piece.start for t, begin, piece in zip(parts, begins[:-1], pieces, strict=True)]

    def path(_: Array, derivative: int) -> Array:
        return np.vstack([piece.path(t, derivative) for piece, t in zip(pieces, own, strict=True)])

    delays = [float(begin - piece.start) for begin, piece in zip(begins[::2], kept, strict=True)]
    whole = Model(
        tables.tabulate(path, phases, first.joint_space),
        begins[-1],
        space=first.space,
        law=LawParameters(first.law.gain, first.law.weight),
        skill=_settings(skills, kept, begins),
        carried=_carried(skills, kept, begins[::2], phases),
        provenance=shared([skill.provenance for skill in skills], "skills", first.joint_space),
        objects=sequence_objects.joined(skills, delays, begins, phases),
    )
    whole.kind = "sequence"
    return whole


def _alike(models: Sequence[Model]) -> list[Model]:
    """The skills as discrete motions in one space."""
    if not isinstance(models, list | tuple) or not models or not all(isinstance(m, Model) for m in models):
        raise InputError("a sequence needs a list of one or more models")
    skills = [model.repeated(1) if model.periodic else model for model in models]
    for number, skill in enumerate(skills, 1):
        if (skill.joint_space, skill.size) != (skills[0].joint_space, skills[0].size):
            raise InputError(
                f"skill {number} is a {skill!r} and the first a {skills[0]!r}; learn them in one space"
            )
        for name in ("stiffness", "yield_force", "check_grasp"):
            if (own := getattr(skill.skill, name)) != (first := getattr(skills[0].skill, name)):
                raise InputError(
                    f"skill {number} has {name}={own} and the first has {first}; a sequence has one {name}, "
                    "so give them the same or run them one by one"
                )
    if oriented := [skill for skill in skills if skill.has_orientation]:
        held = oriented[0].table[0, 3:7]
        for i, skill in enumerate(skills):
            skills[i] = skill if skill.has_orientation else skill.with_orientation(held)
            held = skills[i].table[-1, 3:7]
    return skills


def _settings(skills: list[Model], kept: list[_Piece], begins: Array) -> Skill:
    """Each skill's contact settings hold from the middle of the join before it to that of the next.

    Those of a springy skill end at its goal, where the arm checks that it has arrived.
    """
    springy = [any(part.skill.impedance for part in skill.skill.in_parts(0)) for skill in skills[:-1]]
    ends, middles = begins[1:-1:2], (begins[1:-1:2] + begins[2:-1:2]) / 2
    joins = [0.0, *np.where(springy, ends, middles).tolist(), float(begins[-1])]
    parts = []
    for skill, piece, begin, (first, last) in zip(skills, kept, begins[::2], pairwise(joins), strict=True):
        delay = float(begin - piece.start)
        for part in skill.skill.in_parts(skill.duration):
            since = part.begin + delay if part.begin > 0 else first
            until = part.end + delay if part.end < skill.duration else last
            if part.skill.in_contact:
                parts.append(SkillSpan(since, until, part.skill.shifted(delay)))
    return replace(skills[0].skill.common(), parts=tuple(parts))


def _core(skill: Model, cut: float) -> tuple[float, float]:
    """The phases between which the skill is kept as it is."""
    if any(part.skill.in_contact for part in skill.skill.in_parts(0)):
        return 0.0, skill.duration  # a join must not round off where it lands, goes in or must arrive
    points = skill.table[:, : skill.size] * coordinate_scale(skill.space, skill.size)
    start, end = moving_between(skill.phases, points, _IDLE)
    cut = min(cut, (end - start) / 3)
    start, end = start + cut, end - cut
    if "gripper" in skill.carried and np.ptp(skill.carried["gripper"]) > 4 * _IDLE:
        begins, ends = moving_between(skill.phases, skill.carried["gripper"][:, None], _IDLE)
        start, end = min(start, begins), max(end, ends)
    return start, end


def _bridge(before: _Piece, after: _Piece, blend: float, scale: Array) -> _Piece:
    """The one's velocity fades out and the other's in, while a minimum-jerk move covers what is left."""
    leaving, joining = before.path(np.array(before.end), 0), after.path(np.array(after.start), 0)
    fading, rising = _run_out(before, 1, blend, scale), _run_out(after, -1, blend, scale)
    fade, rise = fading.x[-1], rising.x[-1]
    gap = joining + rising(rise) - leaving - fading(fade)
    length = float(np.linalg.norm(gap * scale))
    seconds = max(blend, 1.875 * length / _SPEED, math.sqrt(5.77 * length / _ACCELERATION))

    def path(t: Array, derivative: int) -> Array:
        x = t / seconds
        out, back = fading(t.clip(0, fade), derivative), rising((seconds - t).clip(0, rise), derivative)
        if derivative:
            return np.asarray(out - back + np.outer(30 * (x * (1 - x)) ** 2 / seconds, gap))
        return np.asarray(leaving + out + back - rising(rise) + np.outer(tables.minimum_jerk(x), gap))

    return _Piece(path, 0.0, seconds, seconds)


def _run_out(piece: _Piece, direction: int, seconds: float, scale: Array) -> PPoly:
    """The displacement as a piece comes to rest past its end or, with time reversed, past its start.

    It takes less than `seconds` where the arm would otherwise coast farther than it was shown to go.
    """
    left_out = np.linspace(*((piece.end, piece.duration) if direction > 0 else (piece.start, 0.0)))
    here, velocity, acceleration = (piece.path(np.array(left_out[0]), order) for order in range(3))
    reach = np.linalg.norm((piece.path(left_out, 0) - here) * scale, axis=1).max() + _LEEWAY
    still = np.zeros(len(scale))
    while True:
        slowing = CubicHermiteSpline([0, seconds], [direction * velocity, still], [acceleration, still])
        curve = slowing.antiderivative()
        if np.linalg.norm(curve(np.linspace(0, seconds)) * scale, axis=1).max() <= reach:
            return curve
        seconds *= 0.8


def _carried(skills: list[Model], kept: list[_Piece], begins: Array, phases: Array) -> dict[str, Array]:
    """Each channel that all have, bridged linearly. A skill with no gripper leaves it as it was."""
    carried = {}
    for name in {name for skill in skills for name in skill.carried}:
        of_gripper = name in ("gripper", "grasping")
        asked = [skill.carried for skill in skills if "gripper" in skill.carried or not of_gripper]
        if len({channels[name].shape[1:] if name in channels else None for channels in asked}) > 1:
            continue
        stamps: list[Array] = []
        values: list[Array] = []
        for skill, piece, begin in zip(skills, kept, begins, strict=True):
            own = np.linspace(piece.start, piece.end, len(skill.table))
            if name in skill.carried:
                values.append(tables.resample(own, skill.phases, skill.carried[name]))
            elif values:
                values.append(np.full(len(own), values[-1][-1]))
            else:
                continue
            stamps.append(own - piece.start + begin)
        carried[name] = tables.resample(phases, np.concatenate(stamps), np.concatenate(values))
    return carried
