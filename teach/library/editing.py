"""A skill's next version, with a part recorded again or at another speed."""

import numpy as np
from msgspec import structs
from scipy.spatial.transform import Rotation

from hilctl import models
from hilctl.control.regrasping import carries, describe
from hilctl.errors import InputError
from hilctl.messages.correcting import EditSkill, Revision
from hilctl.models import editing, tables
from hilctl.models.fitting.tying import poses_met
from hilctl.models.grips import grip_events
from hilctl.models.objects import BASE
from hilctl.trajectory import Trajectory

from .catalog import Library
from .importing import without_filler
from .learning import among


def edit(library: Library, request: EditSkill) -> Revision:
    ref, model = library.model(request.skill)
    start, end = request.start, request.end
    moved: list[str] = []
    if request.splice is not None and request.speed is None:
        source = library.demo_ref(request.splice)
        take = models.trim_idle(without_filler(library.demo(source))[0])
        tied = sorted({tie.frame for tie in model.ties} - {BASE})
        try:
            frames = poses_met(among(take, tied)) if tied else {}
            part = models.PMDS.fit(
                _like(among(take, []), model), space="joint" if model.joint_space else "pose"
            )
            edited, start, end = editing.spliced(model, part, frames, start, end)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        edited, moved = _released_as_grasped(model, edited, start, end)
        note = f"{source} takes the place of {start:.1f} to {end:.1f} s"
    elif request.speed is not None and request.splice is None:
        edited = editing.with_speed(model, request.speed, start, end)
        end = model.duration if end is None else min(end, model.duration)
        note = f"the part from {start or 0:.1f} to {end:.1f} s goes {request.speed:g} times as fast"
    else:
        raise InputError("give either a demonstration to splice in, or a speed")
    notes = [note, *moved, f"it lasts {edited.duration:.1f} s instead of {model.duration:.1f} s"]
    return Revision(ref=library.add_revision(ref, edited, "edited", notes[:1]), notes=notes)


def _released_as_grasped(
    old: models.Model, new: models.Model, start: float, end: float
) -> tuple[models.Model, list[str]]:
    """If the part from `start` to `end` held a grasp and not its release, that goes with the new grasp."""
    if old.joint_space or old.periodic or old.provenance.relative_to:  # in a body's frame, up is not known
        return new, []
    was = carries(old.phases, old.table, grip_events(old.phases, old.carried))
    split = next((each for each in was if start < each.grasp.start < end < each.release.start), None)
    rejoins, grips = new.duration - (old.duration - end), grip_events(new.phases, new.carried)
    grasp = next((grip for grip in reversed(grips) if grip.start < rejoins), None)
    if split is None or grasp is None or not grasp.holds:
        return new, []
    phases, path = editing.fine_phases(new), tables.curve(new.table, new.duration)
    here, there = path(grasp.end), tables.curve(old.table, old.duration)(split.grasp.end)
    # What the take showed stays as shown, so the shift begins where the old path goes on.
    later = [structs.replace(grasp, end=rejoins), *(grip for grip in grips if grip.start >= rejoins)]
    offsets = np.zeros((len(phases), 6))
    for carry in carries(phases, path(phases), later)[:1]:
        by = Rotation.from_quat(here[3:]).inv().apply(here[:3] - there[:3])
        offsets[carry.rows, :3] = carry.shifts(by, here[3:])
    if not offsets.any():
        return new, []
    return editing.reshaped(new, np.ones(len(phases)), offsets), [describe(grasp, offsets)]


def _like(take: Trajectory, model: models.Model) -> Trajectory:
    """The take without the channels that the model has none of."""
    take = take if "gripper" in model.carried else take.replace(gripper=None)
    return take.replace(quat_xyzw=None) if model.space == "position" else take
