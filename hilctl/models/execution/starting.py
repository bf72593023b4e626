"""From a model and the options of `Model.start` to a run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from hilctl.errors import InputError
from hilctl.geometry.poses import PoseLike
from hilctl.messages.options import RunOptions
from hilctl.models import checks, tables
from hilctl.models.execution.offsets import depart
from hilctl.models.execution.run import FASTEST, Run
from hilctl.models.execution.scaling import rescaled
from hilctl.models.execution.state import MOST_VIA_POINTS, RUN
from hilctl.models.grips import Anchors, anchors
from hilctl.models.metric import LEVER
from hilctl.models.objects import BASE, by_name
from hilctl.models.tabulated import TabulatedPath
from hilctl.options import is_timed
from hilctl.runtime.compiled import boxed
from hilctl.trajectory import Array

_IDENTITY = np.array([0.0, 0, 0, 0, 0, 0, 1])
_CREEP = 0.005  # m/s


def begin(model: TabulatedPath, pose: PoseLike | None, options: RunOptions) -> Run:
    """A run at its start, with its offsets planned. `pose` and the options' points are in the base frame."""
    goal, frame, via = options.get("goal"), options.get("frame"), options.get("via")
    nearest, cycles, arrive_in = options.get("nearest"), options.get("cycles"), options.get("arrive_in")
    speed, goal_velocity = options.get("speed", 1.0), options.get("goal_velocity")
    for body in goal, *(frame.values() if isinstance(frame, dict) else [frame]):
        if isinstance(body, str):
            raise InputError(f"only a cell can follow the body {body!r}; give a pose")
    if isinstance(frame, dict):
        model, frame = model.with_frames(frame), None
    elif model.objects and frame is not None:
        raise InputError(by_name(model.objects.names))
    joints = model.size if model.joint_space else 0
    task = _Task(model, frame)
    here = None if pose is None else checks.point("the start", pose, joints)
    goal = None if goal is None else checks.point("the goal", goal, joints)
    if model.space == "position" and here is not None and len(here) == 7:
        model = model.with_orientation(task.local(here)[3:])
    pinned = Anchors([], None)
    if "gripper" in model.carried and not model.periodic:
        points = model.table[:, :joints] * LEVER if joints else model.table[:, :3]
        pinned = anchors(model.phases, points, model.carried)
    pinned.fixed.extend((tie.start, tie.end) for tie in model.ties[1:] if tie.frame != BASE)
    if model.law.scaling != "blend" and not (model.periodic or any(pinned)):
        ends = [None if point is None else task.local(point) for point in (None if nearest else here, goal)]
        model = model._changed(table=rescaled(model, *ends))
    if model.periodic and (via or goal_velocity is not None or arrive_in is not None):
        raise InputError("a repeating motion has no goal to strike or arrive at, and takes no via-points")
    if cycles is not None and not model.periodic:
        raise InputError(
            "only a repeating motion has cycles; learn it as rhythmic, or as a PMDS that repeats"
        )

    run = _at_rest(model, task.pose)
    record = run.state[0]
    if nearest and here is not None:
        run.seek(here)
    else:
        run.jump(0.0)
    phase = record["origin"] = run.phase
    if cycles is not None:
        record["stop"] = phase + checks.whole("cycles", cycles, 1, 10**9) * model.duration
    if arrive_in is not None:
        speed = (model.duration - phase) / checks.number("arrive_in", arrive_in, 1e-3, 1e9)
    speed = checks.number("the speed", speed, 1e-3, FASTEST)
    record["speed"] = record["speed_halfway"] = record["speed_wanted"] = speed

    on_path = tables.at(model.table, model.duration, phase, model.joint_space)
    here = task.base(on_path) if here is None else np.r_[here, task.base(on_path)[len(here) :]]
    record["here"][: model.size] = record["target"][: model.size] = here
    plan, axes = record["plan"], int(record["axes"])
    if pinned.rigid:
        plan["rigid"], task.pivot = pinned.rigid, model.pivot[:3]
    run.change({"goal": goal, "amplitude": options.get("amplitude"), "centre": options.get("centre")})
    if goal_velocity is not None:
        plan["strike"][:axes] = task.velocity(goal_velocity) / speed
        plan["swing"] = min(
            checks.number("swing", options.get("swing", 0.5), 0.01, 100) * speed, model.duration - phase
        )
        record["stop"] += plan["swing"]
    plan["offset"][:] = 0
    if model.starts_anywhere:
        plan["offset"][:axes] = task.offset(on_path, here)
    _add_knots(run, model, task, via or (), pinned)
    depart(run.state)
    run.set_obstacles(options.get("obstacles") or ())
    return run


def _at_rest(model: TabulatedPath, frame: Array) -> Run:
    state = boxed(
        RUN,
        joint_space=model.joint_space,
        periodic=model.periodic,
        coupled=model.law.coupling,
        reversible=not model.starts_anywhere,
        size=model.size,
        axes=len(model.weight),
        duration=model.duration,
        stop=math.inf if model.periodic else model.duration,
        gain=model.law.gain,
        creep=min(_CREEP, max(model.mean_speed / 2, 1e-6)),
        ceiling=math.inf,
        correction_cap=math.inf,
        presence=1.0,
    )
    record = state[0]
    record["weight"][: len(model.weight)] = model.weight
    record["pivot"][: model.size] = model.pivot
    record["frame"]["pose"] = record["frame"]["seen"] = frame
    record["frame"]["age"] = record["plan"]["rigid"] = math.inf
    if not (objects := model.objects):
        return Run(state, model.table)
    record["objects"] = len(objects.names)
    own = record["object"][: len(objects.names)]
    own["name"] = [name.encode() for name in objects.names]
    own["held"] = [objects.held.get(name, math.inf) for name in objects.names]
    own["tabled"] = own["frame"]["pose"] = own["frame"]["seen"] = objects.poses
    own["frame"]["age"] = math.inf
    shares = np.stack([objects.shares, objects.share_rates(model.duration)], axis=2)
    return Run(state, np.hstack([model.table, shares.reshape(len(shares), -1)]))


def _add_knots(run: Run, model: TabulatedPath, task: _Task, via: Sequence[Any], pinned: Anchors) -> None:
    """The offsets that the run passes through: at the via-points, and where its grips pin it down."""
    plan, axes, start = run.state[0]["plan"], len(model.weight), run.phase
    first, aim = plan["offset"][:axes].copy(), plan["aim"][:axes]
    asked = _via_offsets(run, model, task, via)
    held: dict[float, Array] = {}
    for stretch in filter(None, [*pinned.fixed, pinned.rigid]):
        if not any(stretch[0] <= phase <= stretch[1] for phase in asked):  # a via-point there moves it
            offset = aim if stretch is pinned.rigid else np.zeros(axes)
            held |= {phase: offset for phase in stretch if start < phase < model.duration}
            if stretch[0] <= start <= stretch[1] and abs(first).max() < 1e-9:
                plan["offset"][:axes] = first = offset
        elif stretch is pinned.rigid:
            plan["rigid"][1] = -math.inf
    knots = [(start, first), *sorted((held | asked).items()), (model.duration, aim)]
    # Between two that are as shown, a third adds nothing.
    knots[1:-1] = [
        knot
        for before, knot, after in zip(knots, knots[1:], knots[2:], strict=False)
        if before[1].any() or knot[1].any() or after[1].any() or after[1] is aim or knot[1] is aim
    ]
    if count := len(knots) - 2:
        phases, offsets = zip(*knots, strict=True)
        slopes = PchipInterpolator(phases, offsets)(phases[1:-1], 1)
        plan["vias"], plan["via_phase"][:count] = count, phases[1:-1]
        plan["via_offset"][:count, :axes] = offsets[1:-1]
        plan["via_slope"][:count, :axes] = slopes * [[phase in asked] for phase in phases[1:-1]]


def _via_offsets(run: Run, model: TabulatedPath, task: _Task, via: Sequence[Any]) -> dict[float, Array]:
    if len(via) > MOST_VIA_POINTS:
        raise InputError(f"there are {len(via)} via-points; a run takes at most {MOST_VIA_POINTS}")
    plan, axes, start = run.state[0]["plan"], len(model.weight), run.phase
    offsets, last, gap = {}, start, model.duration / 100
    for number, item in enumerate(via, 1):
        timed = is_timed(item)
        point = checks.point(f"via-point {number}", item[1] if timed else item, axes * model.joint_space)
        if timed:
            phase = checks.number(f"the phase of via-point {number}", item[0], 0, model.duration)
        else:
            (probe := run.copy()).seek(point)
            phase = probe.phase
        if not last + gap <= phase <= model.duration - gap:
            raise InputError(
                f"via-point {number} falls at phase {phase:.3g} s; give it as (phase, point) "
                f"with a phase from {last + gap:.3g} to {model.duration - gap:.3g} s"
            )
        # A position alone leaves the orientation to blend as it would have.
        share = tables.minimum_jerk((phase - start) / (model.duration - start))
        turn = plan["offset"][3:6] + share * (plan["aim"][3:6] - plan["offset"][3:6])
        on_path = tables.at(model.table, model.duration, phase, model.joint_space)
        offsets[last := phase] = task.offset(on_path, point, turn)
    return offsets


class _Task:
    """The frame that the model's coordinates are in. In joint space it changes nothing."""

    def __init__(self, model: TabulatedPath, frame: PoseLike | None) -> None:
        if model.joint_space and frame is not None:
            raise InputError("a joint-space model cannot run in a task frame; learn it in pose space")
        self.joints = model.size if model.joint_space else 0
        given = _IDENTITY if frame is None else checks.point("the frame", frame)
        self.pose = np.r_[given, _IDENTITY[len(given) :]]
        self.R = Rotation.from_quat(self.pose[3:])
        self.pivot: Array | None = None
        """What an offset turns the path about, if it does."""

    def base(self, local: Array) -> Array:
        if self.joints:
            return local
        turned = self.R * Rotation.from_quat(local[3:])
        return np.concatenate([self.pose[:3] + self.R.apply(local[:3]), turned.as_quat()])

    def local(self, point: Array) -> Array:
        if self.joints:
            return point
        position = self.R.inv().apply(point[:3] - self.pose[:3])
        if len(point) == 3:
            return position
        return np.concatenate([position, (self.R.inv() * Rotation.from_quat(point[3:])).as_quat()])

    def offset(self, on_path: Array, point: Array, turn: Array | None = None) -> Array:
        """From coordinates of the model to a point in the base frame. A position alone gets `turn`."""
        local = self.local(point)
        if self.joints:
            return local - on_path
        if len(local) == 7 or turn is None:
            turn = (Rotation.from_quat(local[3:]) * Rotation.from_quat(on_path[3:]).inv()).as_rotvec()
        lever = on_path[:3] - self.pivot if self.pivot is not None else np.zeros(3)
        return np.concatenate(
            [local[:3] - on_path[:3] + lever - Rotation.from_rotvec(turn).apply(lever), turn]
        )

    def velocity(self, given: ArrayLike) -> Array:
        if self.joints:
            return checks.vector("goal_velocity", given, self.joints)
        twist = np.r_[checks.vector("goal_velocity", given, 3, 6), 0, 0, 0][:6]
        return self.R.inv().apply(twist.reshape(2, 3)).ravel()
