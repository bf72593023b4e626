"""What the gripper must hold, and how its fingers must stand, for a run to begin at a phase."""

import numpy as np

from hilctl.errors import RefusedError
from hilctl.messages.control import GripEvent, Snapshot
from hilctl.models import Model
from hilctl.models.grips import LEAST_CHANGE, SHUT, begins_holding
from hilctl.trajectory import Array

from .blending import BLEND_DISTANCE


def ready(model: Model, grips: list[GripEvent], phase: float, now: Snapshot) -> GripEvent | None:
    """The move that brings the fingers to where they were shown. It never lets go of something."""
    width, grasping = now.status.gripper, now.status.grasping
    if width is None or "gripper" not in model.carried:
        return None
    phase = phase % model.duration if model.periodic else phase
    shown = _state_at(model, grips, phase)
    ahead = [grip for grip in grips if grip.start >= phase] or (grips if model.periodic else [])
    # A grip that was cut short may have taken or freed the object already.
    if phase > 0 and ahead and ahead[0].start - phase < 1e-3 and ahead[0].grasp == grasping != shown.grasp:
        return None
    when = f"at {phase:.1f} s the skill is" if phase else "this skill begins"
    if grasping:
        if ahead and not shown.grasp and (phase > 0 or begins_holding(model.carried, grips) is False):
            raise _refusal(now, f"holds something, and {when} empty-handed", "run `hilctl gripper open`")
        return None
    if shown.holds and model.skill.check_grasp:
        remedy = "put that between the fingers, and run `hilctl gripper close`"
        raise _refusal(now, f"is empty, and {when} holding something", remedy)
    return shown if abs(shown.width - width) >= LEAST_CHANGE else None


def _refusal(now: Snapshot, state: str, remedy: str) -> RefusedError:
    """Nobody is told to work the fingers of an arm that is moving."""
    if now.status.mode == "run":
        remedy = (
            "only a version of the running skill takes over midway, and only where it passes within "
            f"{100 * BLEND_DISTANCE:g} cm of the tool. {now.status.model} goes on"
        )
    return RefusedError(f"the gripper {state}; {remedy}")


def fitting(
    model: Model, grips: list[GripEvent], phases: Array, closed: bool
) -> np.ndarray[tuple[int], np.dtype[np.bool_]]:
    """At which phases the fingers were at rest and, as now, closed or not."""
    phases = phases % model.duration if model.periodic else phases
    fits = np.full(len(phases), not grips or _state_at(model, grips, 0.0).grasp == closed)
    if grips and begins_holding(model.carried, grips) is None:
        fits[:] = True
    for grip in grips:
        fits[phases > grip.start] = False
        fits[phases >= grip.end] = grip.grasp == closed
    return fits


def _state_at(model: Model, grips: list[GripEvent], phase: float) -> GripEvent:
    """The last grip before `phase`, or one that would have brought about the start."""
    width, holds = float(model.carried["gripper"][0]), bool(begins_holding(model.carried, grips))
    first = GripEvent(0.0, 0.0, max(width, 0.0), holds or width <= SHUT, holds)
    return [first, *(grip for grip in grips if grip.start < phase)][-1]
