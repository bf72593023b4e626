"""The record that holds all that changes while a model runs, and its inner product.

*Coordinates* are a position and `quat_xyzw`, or joints. *Axes* are what a velocity or an offset has:
three along and three about the frame's axes, or one for each joint.
"""

import math

import numpy as np

from hilctl.geometry.lie import quaternion_at, store, turn_between
from hilctl.models.objects import LONGEST_NAME, MOST_OBJECTS
from hilctl.models.tables import MOST_JOINTS
from hilctl.runtime.compiled import Record, kernel, layout
from hilctl.trajectory import Array

MOST_OBSTACLES = 16
MOST_VIA_POINTS = 16
MOST_KNOTS = 3 * MOST_VIA_POINTS + 4  # the grips on either side of a via-point are pinned down too
MOST_CYLINDERS = 8
_WIDTH = MOST_JOINTS + 1  # an offset ends with the change of amplitude

PLAN = layout(
    start=float,  # the phases between which the present quintic runs
    end=float,
    quintic=(_WIDTH, 6),  # each axis's coefficients, in seconds since `start`
    end_slope=_WIDTH,
    aim=_WIDTH,  # the offset that it comes to rest at
    arrival=float,  # the phase at which it does
    vias=np.int64,
    next_via=np.int64,
    via_phase=MOST_KNOTS,
    via_offset=(MOST_KNOTS, _WIDTH),
    via_slope=(MOST_KNOTS, _WIDTH),
    rigid=2,  # the phases between which the path moves with the goal as one body; infinite if none
    strike=_WIDTH,  # the velocity at the goal, per second of phase
    swing=float,  # the phase that the back-swing takes, and the follow-through too; 0 with no strike
    offset=_WIDTH,  # at the phase last looked up
)

FRAME = layout(
    moving=np.bool_,
    pose=7,  # T_base_frame, smoothed
    twist=6,
    seen=7,  # as last given
    seen_twist=6,
    age=float,  # seconds since then
)

OBJECT = layout(
    name=f"S{LONGEST_NAME}",
    frame=FRAME,  # T_base_object
    tabled=7,  # the pose for which the table holds
    held=float,  # the phase beyond which its poses are not heeded
    share=float,  # at the phase last looked up
)

OBSTACLES = layout(
    count=np.int64,
    centre=(MOST_OBSTACLES, 3),
    velocity=(MOST_OBSTACLES, 3),
    radius=MOST_OBSTACLES,
    cylinders=np.int64,
    cylinder=(MOST_CYLINDERS, 3),  # where each begins and ends along the tool's z axis, and its radius
    detour=3,  # how far they have pushed the target off its path
    detour_velocity=3,
)

RUN = layout(
    # What the model is.
    joint_space=np.bool_,
    periodic=np.bool_,
    coupled=np.bool_,  # whether the phase follows the realised motion
    reversible=np.bool_,  # whether it follows it backward too
    size=np.int64,  # coordinates
    axes=np.int64,
    duration=float,
    gain=float,
    weight=_WIDTH,
    creep=float,  # ε: below this speed the path counts as standing still
    pivot=_WIDTH,  # the coordinates that the amplitude scales about
    # What the caller allows.
    floor=float,
    ceiling=float,
    correction_cap=float,
    # Progress. The phase passes `stop` only while a goal that came late is being reached.
    phase=float,
    origin=float,  # the phase at which a repeating motion set off from rest
    stop=float,
    done=np.bool_,
    near_for=float,
    speed=float,
    speed_halfway=float,
    speed_wanted=float,
    # The last step.
    dt=float,
    rate=float,  # the nominal rate of the phase
    presence=float,  # γ
    here=_WIDTH,
    realised=_WIDTH,
    target=_WIDTH,
    ahead=_WIDTH,  # the target one step on
    tangent=_WIDTH,  # m
    drift=_WIDTH,  # the target's velocity that comes from the frame and the obstacles
    error=_WIDTH,
    desired=_WIDTH,
    plan=PLAN,
    frame=FRAME,
    objects=np.int64,
    object=np.dtype((OBJECT, MOST_OBJECTS)),
    obstacles=OBSTACLES,
)


@kernel
def inner(run: Record, a: Array, b: Array) -> float:
    """⟨a, b⟩, weighted by W."""
    total = 0.0
    for i in range(run.axes):
        total += run.weight[i] * a[i] * b[i]
    return total


@kernel
def distance(run: Record, a: Array, b: Array) -> float:
    """Between two offsets, in m."""
    total = 0.0
    for i in range(run.axes):
        total += run.weight[i] * (a[i] - b[i]) * (a[i] - b[i])
    return math.sqrt(total)


@kernel
def difference(run: Record, start: Array, end: Array, out: Array) -> None:
    """The offset that takes the coordinates `start` to `end`."""
    for i in range(run.axes):
        out[i] = end[i] - start[i]
    if not run.joint_space:
        store(out, 3, turn_between(quaternion_at(start, 3), quaternion_at(end, 3)))
