"""A skill's next version, with a part recorded again or at another speed."""

from hilctl import models
from hilctl.errors import InputError
from hilctl.messages.correcting import EditSkill, Revision
from hilctl.models import editing
from hilctl.models.fitting.tying import poses_met
from hilctl.models.objects import BASE
from hilctl.trajectory import Trajectory

from .catalog import Library
from .importing import without_filler
from .learning import among
from .releases import released_as_grasped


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
            edited, moved = released_as_grasped(model, edited, take, start, end)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        note = f"{source} takes the place of {start:.1f} to {end:.1f} s"
    elif request.speed is not None and request.splice is None:
        edited = editing.with_speed(model, request.speed, start, end)
        end = model.duration if end is None else min(end, model.duration)
        note = f"the part from {start or 0:.1f} to {end:.1f} s goes {request.speed:g} times as fast"
    else:
        raise InputError("give either a demonstration to splice in, or a speed")
    notes = [note, *moved, f"it lasts {edited.duration:.1f} s instead of {model.duration:.1f} s"]
    return Revision(ref=library.add_revision(ref, edited, "edited", notes[:1]), notes=notes)


def _like(take: Trajectory, model: models.Model) -> Trajectory:
    """The take without the channels that the model has none of."""
    take = take if "gripper" in model.carried else take.replace(gripper=None)
    return take.replace(quat_xyzw=None) if model.space == "position" else take
