"""How a source asks for contact: what this arm can do, and a path's table of it by phase."""

from collections.abc import Sequence

from hilctl.arms.arm import Arm
from hilctl.config import Limits
from hilctl.errors import InputError, RefusedError
from hilctl.geometry.lie import norm, quaternion_at, rotate, scale, store, vector_at
from hilctl.runtime.compiled import Boxed, kernel
from hilctl.trajectory import Array

# The columns of a contact table, whose rows lie at even steps of the model's phase. The axis is in the
# tool's frame, and the others are the fields of `TASK`.
BEHAVIOUR, PRESS, ON_SURFACE, PULL, SEARCH, REMAINING, ENDING, AXIS = range(8)
IMPEDANCE = AXIS + 3
COLUMNS = IMPEDANCE + 6

STIFFEST_SPRINGS, STIFFEST_SERVO = (4000.0, 100.0), (20_000.0, 500.0)
"""N/m and N·m/rad. Beyond its joint springs, a torque-controlled arm is that stiff only after a while."""
LEAST_FORCE = 3.0  # N that a reading tells from its own error
LEAST_AT_WRIST = 6.0  # and a wrist sensor, which is noisier


def need_force_sensor(arm: Arm, what: str) -> None:
    if not arm.senses_force:
        raise RefusedError(f"{what} needs a force sensor, and the {arm.name} has none")


def check_impedance(arm: Arm, stiffness: Sequence[float]) -> None:
    """`stiffness` is along the tool's three axes, and then about them."""
    need_force_sensor(arm, "an impedance")
    for k, value in enumerate(stiffness):
        if not value <= (most := (STIFFEST_SPRINGS if arm.compliant else STIFFEST_SERVO)[k // 3]):
            unit, way = ("N/m", "along") if k < 3 else ("N·m/rad", "about")
            raise RefusedError(
                f"the impedance {way} the tool's {'xyz'[k % 3]} axis is {value:g} {unit}, "
                f"and the {arm.name} can make at most {most:g} {unit}"
            )


def check_until_force(arm: Arm, limits: Limits, force: float) -> None:
    need_force_sensor(arm, "until_force")
    least = LEAST_FORCE if arm.compliant else LEAST_AT_WRIST
    if not (isinstance(force, int | float) and least <= force < limits.force):
        raise InputError(
            f"until_force is {force!r}; give from {least:g} N, which the {arm.name} can tell from its "
            f"reading's error, to under limits.force, {limits.force:g} N"
        )


@kernel
def ask_for_contact(box: Boxed, run_box: Boxed, rows: Array) -> bool:
    """Write the task for the run's present phase. True while contact holds the phase back."""
    t, run = box[0], run_box[0]
    task, phase = t.task, run.phase % run.duration if run.periodic else run.phase
    place = phase / run.duration * (len(rows) - 1)
    place = min(place, len(rows) - 1.000001) if place > 0 else 0.0  # and so for NaN
    before, after = rows[int(place)], rows[int(place) + 1]
    alike = before[BEHAVIOUR] == after[BEHAVIOUR]
    share = place % 1 if alike and (before[PRESS] > 0) == (after[PRESS] > 0) else 0.0
    task.behaviour, task.on_surface = int(before[BEHAVIOUR]), before[ON_SURFACE] > 0
    task.pull, task.search, task.paused = before[PULL], before[SEARCH], run.speed_wanted * t.speed_scale == 0
    task.ending = before[ENDING] > 0
    task.press = before[PRESS] + share * (after[PRESS] - before[PRESS])
    task.remaining = before[REMAINING] + share * (after[REMAINING] - before[REMAINING])
    for k in range(6):
        task.impedance[k] = before[IMPEDANCE + k]
    for k in range(3):
        task.axis[k] = before[AXIS + k] + share * (after[AXIS + k] - before[AXIS + k])
    axis = rotate(quaternion_at(run.target, 3), vector_at(task.axis, 0))
    store(task.axis, 0, scale(axis, 1 / (norm(axis) + 1e-12)))
    return bool(t.contact.offset.pace == 0)
