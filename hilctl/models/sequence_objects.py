"""The objects of a sequence, from those of its skills."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from hilctl.errors import InputError
from hilctl.models import tables
from hilctl.models.grips import grip_events
from hilctl.models.model import Model
from hilctl.models.objects import MOST_OBJECTS, Objects, Tie
from hilctl.trajectory import Array

IN_HAND = 0.25  # m from the tool, within which a grasp is taken to be of a skill's body


def tied(skill: Model) -> Model:
    """A skill that was taught relative to a body as one that is tied to it, so that it can join others."""
    if not (body := skill.relative_to) or skill.joint_space:
        return skill
    skill = skill.repeated(1) if skill.periodic else skill
    grasps = [grip.start for grip in grip_events(skill.phases, skill.carried) if grip.grasp]
    near = [
        s for s in grasps if np.linalg.norm(tables.at(skill.table, skill.duration, s, False)[:3]) < IN_HAND
    ]
    whole = Tie("pass", body, 0.0, skill.duration)
    objects = Objects(
        (body,), np.eye(7)[6:], np.ones((len(skill.table), 1)), (whole,), {body: near[0]} if near else {}
    )
    return skill._changed(objects=objects, provenance=skill.provenance._replace(relative_to=None))


def following_on(move: Model, before: Model) -> Model:
    """A move that goes on from the end of `before`, wherever its objects take that."""
    if not (objects := before.objects):
        return move
    shares = np.tile(objects.shares[-1], (len(move.table), 1))
    return move._changed(objects=objects._replace(shares=shares, ties=(), held={}))


def in_one_scene(skills: list[Model]) -> list[Model]:
    """The skills with each object where the first that knows it has it."""
    poses: dict[str, Array] = {}
    moved: set[str] = set()
    placed = []
    for number, skill in enumerate(skills, 1):
        if objects := skill.objects:
            if gone := moved & {tie.frame for tie in objects.ties}:
                raise InputError(
                    f"skill {number} goes with {gone.pop()}, which an earlier one moves; run them one by one"
                )
            moved |= objects.held.keys()
            poses = dict(zip(objects.names, objects.poses, strict=True)) | poses
            skill = skill.with_frames({name: poses[name] for name in objects.names})
        placed.append(skill)
    if len(poses) > MOST_OBJECTS:
        raise InputError(f"these skills have {len(poses)} objects, and a sequence takes {MOST_OBJECTS}")
    return placed


def joined(skills: list[Model], delays: Sequence[float], begins: Array, phases: Array) -> Objects | None:
    """`begins` holds the phases at which skills and joins begin, in turn. A share passes over in a join."""
    own = [(skill, skill.objects, delay) for skill, delay in zip(skills, delays, strict=True)]
    poses = {
        name: pose for _, each, _ in own if each for name, pose in zip(each.names, each.poses, strict=True)
    }
    if not poses:
        return None
    names, shares, ties = tuple(poses), np.zeros((len(phases), len(poses))), []
    held: dict[str, float] = {}
    for n, (skill, objects, delay) in enumerate(own):
        if objects:
            weight = np.ones(len(phases))
            if n:
                weight *= tables.minimum_jerk(np.interp(phases, begins[2 * n - 1 : 2 * n + 1], [0, 1]))
            if n < len(own) - 1:
                weight *= 1 - tables.minimum_jerk(np.interp(phases, begins[2 * n + 1 : 2 * n + 3], [0, 1]))
            columns = [names.index(name) for name in objects.names]
            shares[:, columns] += weight[:, None] * tables.resample(
                phases - delay, skill.phases, objects.shares
            )
            for tie in objects.ties:
                start, end = np.clip(
                    [tie.start + delay, tie.end + delay], *begins[2 * n : 2 * n + 2]
                ).tolist()
                ties.append(replace(tie, start=start, end=end))
            held |= {name: phase + delay for name, phase in objects.held.items()}
    return Objects(names, np.array([*poses.values()]), shares.round(12).clip(0, 1), tuple(ties), held)
