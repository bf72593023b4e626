"""Whether a run gets to the places that matter: those of its grips, and its goal."""

import math
from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.control.tracking import PLACE_DISTANCE
from hilctl.errors import PreflightError
from hilctl.geometry.vectors import triple
from hilctl.messages.control import GripEvent
from hilctl.models import Model, Run
from hilctl.models.execution.obstacles import MARGIN
from hilctl.models.execution.offsets import lag
from hilctl.trajectory import Array

from .steps import PathError

SETTLING = 4.0  # s in which a detour has died away, if it can
BESIDE_OBJECT = 0.06  # m from a grip
TIPPED, SPILT = math.radians(30), 0.005  # a tilt that may be a pour, and the m by which it may miss
STEP = 0.02  # s of phase


def check_in_time(run: Run, grips: list[GripEvent]) -> None:
    """A goal that changes must have moved the last release before the fingers get there."""
    probe = run.copy()
    for grip in grips:
        if grip.start >= run.phase:
            probe.state["phase"] = grip.start
            where = probe.play(np.full(2, grip.start), 1e-3)[-1]
            if lag(probe.state[0]) > PLACE_DISTANCE:
                raise PreflightError(
                    f"it is too late for that goal: the fingers act in {grip.start - run.phase:.1f} s, "
                    "before the path could get there",
                    triple(where[:3]),
                )


def begins_at_a_grip(grips: list[GripEvent], phases: Array, poses: Array) -> bool:
    """Whether the first pose lies so near a grip that is still to come that an object may be in the way."""
    rows = np.searchsorted(phases, [grip.start for grip in grips if phases[0] <= grip.start <= phases[-1]])
    return bool((np.linalg.norm(poses[rows, :3] - poses[0, :3], axis=1) < BESIDE_OBJECT).any())


def check_goal_matters(run: Run, grips: list[GripEvent]) -> None:
    """A goal says where the last object goes, which no longer changes once that is let go."""
    if len(grips) > 1 and not grips[-1].grasp and grips[-1].start < run.phase:
        raise PreflightError(
            f"it is too late for a new goal: the last release was at {grips[-1].start:.1f} s"
        )


def path_with_stays(run: Run, grips: list[GripEvent], phases: Array) -> tuple[Array, Array]:
    """The phases and poses of a run that waits at each place until its detour has died away.

    Raises if an obstacle that stands still keeps the tool from one.
    """
    probe, step = run.copy(), float(phases[1] - phases[0])
    record = probe.state[0]
    obstacles, period = record["obstacles"], record["duration"]
    obstacles["centre"][obstacles["velocity"].any(axis=1)] = 1e6  # one that moves will pass
    cycles = np.arange(phases[0] // period, phases[-1] // period + 1) if record["periodic"] else [0]
    places = [
        (max(start, phases[0]), f"the {'grasp' if grip.grasp else 'release'} at {grip.start:.1f} s")
        for cycle in cycles
        for grip in grips
        if phases[0] - (grip.end - grip.start) <= (start := cycle * period + grip.start) <= phases[-1]
    ]
    rows, poses, last = [], [], phases[0]
    for phase, name in [*places, (phases[-1], "" if record["periodic"] else "the goal")]:
        rows.append(np.r_[np.arange(last, phase, step), np.full(math.ceil(SETTLING / step), last := phase)])
        poses.append(probe.play(rows[-1], step))
        if name and (off := np.linalg.norm(obstacles["detour"])) > PLACE_DISTANCE / 2:
            raise PathError(
                f"an obstacle keeps the tool {1000 * off:.0f} mm from {name}: the gripper and what it holds "
                f"cannot come within {1000 * MARGIN:g} mm of one",
                triple(poses[-1][-1, :3] - obstacles["detour"]),
                phase,
            )
    return np.concatenate(rows), np.vstack(poses)


def moved_pours(model: Model, run: Run, grips: list[GripEvent]) -> list[str]:
    """A note on each place where a held thing is tipped, if the goal or an obstacle has moved it."""
    record = run.state[0]
    notes: list[str] = []
    if model.space != "pose" or not (record["plan"]["aim"].any() or record["obstacles"]["count"]):
        return notes
    for grasp, release in pairwise(grips):
        rows = slice(*model.phases.searchsorted([grasp.end, release.start]))
        if not grasp.holds or rows.start >= rows.stop:
            continue
        # A turn about the vertical spills nothing.
        R_base_frame = Rotation.from_quat(record["frame"]["pose"][3:])
        ups = (R_base_frame * Rotation.from_quat(model.table[rows, 3:7])).inv().apply([0, 0, 1.0])
        upright = np.maximum(ups @ ups[0], ups @ ups[-1])
        phase = float(model.phases[rows][upright.argmin()])
        if upright.min() > math.cos(TIPPED) or phase < run.phase:
            continue
        phases, unbent = np.linspace(run.phase, phase, 2 + int((phase - run.phase) / STEP)), run.copy()
        unbent.state[0]["obstacles"]["count"] = unbent.state[0]["obstacles"]["detour"] = 0
        for name in ("quintic", "aim", "via_offset", "end_slope"):
            unbent.state[0]["plan"][name] = 0.0
        places = [each.play(phases, STEP)[-1, :3] for each in (run.copy(), unbent)]
        if (off := math.dist(*places)) > SPILT:
            notes.append(
                f"the tool tips what it holds at {phase:.1f} s, and will be {1000 * off:.0f} mm from where "
                "that was shown; to keep that place, tie it to an object or give a via-point"
            )
    return notes
