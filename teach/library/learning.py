"""From demonstrations in the library to a model in it."""

from typing import Any

import msgspec
import numpy as np
from scipy.spatial import KDTree

from hilctl import models
from hilctl.errors import InputError
from hilctl.link import Progress
from hilctl.messages.teach import Learn, Learned, Part
from hilctl.models.fitting.cycles import trim_to_cycles
from hilctl.models.fitting.spread import impedance_from_spread
from hilctl.models.fitting.tying import poses_met
from hilctl.models.grips import LEAST_CHANGE
from hilctl.models.strokes import check_press
from hilctl.trajectory import Trajectory, body_channel

from .catalog import Library
from .importing import without_filler
from .store import check_name

MAX_DEMOS = 100
_SCORED_RATE = 200
"""Samples a second that are enough to measure a fit."""
_POOR_RMS, _POOR_JOINT_RMS, _POOR_ANGLE = 0.01, np.radians(2), np.radians(15)
"""A fit that is further off, in m or rad, gets a note. So does one with a point three times as far off."""


def learn(library: Library, request: Learn, progress: Progress) -> Learned:
    """Fit a model, store it as the next version, and measure it: in m, or in rad for joints."""
    if not 1 <= len(request.demos) <= MAX_DEMOS:
        raise InputError(f"give 1 to {MAX_DEMOS} demonstrations to learn from, not {len(request.demos)}")
    refs = [library.demo_ref(ref) for ref in request.demos]
    name = refs[0].partition("@")[0] if request.name is None else request.name
    check_name(name)

    demos, parts, notes = [], [], []
    for ref in refs:
        progress(f"reading {ref}")
        try:
            demo, remarks = _part_to_learn(whole := library.demo(ref), request)
        except InputError as error:
            raise InputError(f"{ref}: {error}") from None
        demos.append(demo)
        parts.append(Part(ref, float(demo.t[0] - whole.t[0]), float(demo.t[-1] - whole.t[0])))
        notes += [f"{ref}: {remark}" for remark in remarks] if len(refs) > 1 else remarks

    progress(f"fitting a {request.model} model")
    model, skill = models.fit(request.model, demos, **request.options), request.skill
    if skill.get("impedance") == "spread":
        skill = skill | {"impedance": impedance_from_spread(model, demos)}
    model = model.with_skill(None, **skill)
    check_press(model)
    if model.joint_space and model.arm is None:
        notes.append("the demonstration does not name its arm; run this only on the arm model that made it")
    if "gripper" not in model.carried and any(map(_grips, demos)):
        notes.append(f"the demonstration moves the gripper, and this {model.kind} model leaves that out")
    notes += _tie_notes(model, demos)
    given = request.options.get("frames") if model.objects else None
    rms, worst, angle = _error(model, demos[0]) if len(demos) == 1 else _spread(model, demos, given)
    notes += _misfit(model, rms, worst, angle, len(demos))
    return Learned(
        ref=library.add_model(name, model, parts, _keywords(request)),
        kind=model.kind,
        demos=refs,
        duration=model.duration,
        rms=rms,
        worst=worst,
        worst_angle=angle,
        joint_space=model.joint_space,
        notes=notes,
    )


def warm_up() -> None:
    """Load all that learning needs, so that the first model comes as quickly as the next."""
    t = np.linspace(0, 1, 50)
    demo = Trajectory(t, np.outer(t * t, [0.1, 0.0, 0.0]), np.tile([1.0, 0, 0, 0], (len(t), 1)))
    for kind in ("pmds", "dmp"):
        models.model_from_bytes(models.fit(kind, [demo]).to_bytes()).error(demo)
    models.fit("dmp", [demo, demo]).rollout(0.1)  # several takes need two kernels more
    models.warm_up(playback=False)


def _keywords(request: Learn) -> dict[str, Any]:
    """What `learn` was given that is not its default, in the types of JSON."""
    given: dict[str, Any] = {
        "start": request.start,
        "end": request.end,
        "trim": request.trim and None,
        "relative_to": request.relative_to,
        **request.skill,
    }
    given["check_grasp"] = bool(request.skill.get("check_grasp", True)) and None
    plain: dict[str, Any] = msgspec.to_builtins(
        {name: value for name, value in (given | request.options).items() if value is not None},
        enc_hook=lambda value: value.tolist() if hasattr(value, "tolist") else repr(value),
    )
    return plain


def _part_to_learn(demo: Trajectory, request: Learn) -> tuple[Trajectory, list[str]]:
    demo, notes = without_filler(demo)
    if request.start is not None or request.end is not None:
        demo = demo.between(request.start, request.end)
    if request.relative_to is not None:
        demo = among(demo, request.relative_to)
    if request.trim:
        whole, demo = demo, models.trim_idle(demo)
        head, tail = demo.t[0] - whole.t[0], whole.t[-1] - demo.t[-1]
        if head + tail >= 0.1:
            notes.append(f"trimmed {head:.1f} s of idle time from the start and {tail:.1f} s from the end")
    if request.trim and request.model == "rhythmic" and request.options.get("period") is None:
        whole, demo = demo, trim_to_cycles(demo, request.options.get("space"))
        if (head := demo.t[0] - whole.t[0]) + (tail := whole.t[-1] - demo.t[-1]) >= 1.0:
            notes.append(f"left out the first {head:.1f} s and the last {tail:.1f} s, which do not repeat")
    return demo, notes


def among(demo: Trajectory, names: list[str]) -> Trajectory:
    """The demonstration with these of its bodies as its objects."""
    bodies = demo.bodies()
    changes: dict[str, Any] = {body_channel("object", name) or "": None for name in demo.objects()}
    for name in names:
        if name not in bodies or not (channel := body_channel("object", name)):
            raise InputError(f"it recorded no body named {name!r}; it has {', '.join(bodies) or 'none'}")
        changes[channel] = np.hstack([*bodies[name].channels().values()])
    return demo.replace(**changes)


def _tie_notes(model: models.Model, demos: list[Trajectory]) -> list[str]:
    names = model.objects.names if model.objects else demos[0].objects()
    if unused := [name for name in names if name not in {tie.frame for tie in model.ties}]:
        advice = "; if something should, give a tie for it" if model.objects else f" in a {model.kind} model"
        return [*map(str, model.ties), f"nothing goes with {' or '.join(unused)}{advice}"]
    return [*map(str, model.ties)]


def _misfit(model: models.Model, rms: float, worst: float, angle: float, count: int) -> list[str]:
    most, scale, unit = (_POOR_JOINT_RMS, 180 / np.pi, "°") if model.joint_space else (_POOR_RMS, 1e3, " mm")
    if rms > most or worst > 3 * most:
        off = f"{scale * rms:.0f}{unit} RMS and up to {scale * worst:.0f}{unit}"
    elif angle > _POOR_ANGLE:
        off = f"turned by up to {np.degrees(angle):.0f}°"
    else:
        return []
    what, cause = (
        ("demonstration", "jumps or noise") if count == 1 else ("demonstrations", "ones that differ")
    )
    return [f"the model is {off} from its {what}; look for {cause} with `hilctl plot` before you run it"]


def _grips(demo: Trajectory) -> bool:
    widths = demo.gripper
    return widths is not None and bool(np.fmax.reduce(widths) - np.fmin.reduce(widths) > LEAST_CHANGE)


def _thinned(demo: Trajectory) -> Trajectory:
    return demo[:: max(1, int(len(demo) / (_SCORED_RATE * max(demo.duration, 1.0))))]


def _error(model: models.Model, demo: Trajectory) -> tuple[float, float, float]:
    error = model.error(_thinned(demo))
    if model.joint_space:
        return error.joint_rms, error.joint_worst, 0.0
    return error.position_rms, error.position_worst, error.orientation_worst


def _spread(model: models.Model, demos: list[Trajectory], given: Any) -> tuple[float, float, float]:
    """Demonstrations differ in timing, so each sample is measured to the nearest point of the path."""
    channel = "joints" if model.joint_space else "position"
    dt, misses = max(0.001, model.duration / 100_000), []
    for i, demo in enumerate(demos):
        if i == 0 or model.objects:
            frames = given[i] if given else poses_met(demo) if model.objects else None
            path = KDTree(model.rollout(dt, frame=frames).channels()[channel])
        points = _thinned(demo).channels()[channel]
        misses.append(path.query(points[np.isfinite(points).all(axis=1)])[0])
    distances = np.concatenate(misses)
    return float(np.sqrt(np.mean(distances**2))), float(distances.max()), 0.0
