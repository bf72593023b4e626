"""Pictures of a demonstration, of a model against its demonstration, and of a finished run."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.files.quaternions import product, without_flips
from hilctl.trajectory import Array, Trajectory

from ..library.runs import motion_of
from .comparison import at, differences, lag
from .figure import COLOURS, Page, draw

if TYPE_CHECKING:
    from hilctl.models import Model

_Curves = dict[str, tuple[Array, list[str]]]
"""By a panel's title: its values, a column for each line, and the lines' labels."""
_XYZ = ["x", "y", "z"]


def plot_demo(demo: Trajectory, path: str | os.PathLike[str], title: str = "") -> None:
    """The path in 3D, and each measured channel against the time since the first sample."""
    t = demo.t - demo.t[0]
    curves = _curves(demo, _first_orientation(demo))
    if demo.wrench is not None:
        curves["Force (N)"] = (demo.wrench[:, :3], _XYZ)
    page = Page(path, len(curves), demo.position is not None)
    for name, (values, labels) in curves.items():
        draw(page.panel(name), t, values, labels)
    facts = [f"{demo.duration:,.2f} s", f"{len(demo):,} samples"]
    if demo.position is not None:
        page.path(demo.position, t, "time (s)", demo.quat_xyzw)
    if lost := np.isnan(next(iter(demo.channels().values()))).any(axis=1).sum():
        facts.append(f"{lost:,} lost")
    page.save(title or "Demonstration", facts)


def plot_model(model: Model, demo: Trajectory | None, path: str | os.PathLike[str], title: str = "") -> None:
    """The model's path in thin lines, over the demonstration in broad pale ones."""
    learned = ["joints"] if model.joint_space else ["position"] + ["quat_xyzw"] * model.has_orientation
    whole = model.path
    motion = Trajectory(whole.t, gripper=whole.gripper, **{name: getattr(whole, name) for name in learned})
    t = motion.t - motion.t[0]
    start = _first_orientation(motion)
    curves, shown, errors = _curves(motion, start), {}, {}
    if demo is not None:
        demo = demo.replace(t=demo.t - demo.t[0] - lag(motion, demo))
        shown = _curves(demo, start)
        during = (demo.t >= 0) & (demo.t <= t[-1])
        if during.any() and not model.periodic:
            errors = differences(demo[during].channels(), at(motion.replace(t=t), demo.t[during]))

    page = Page(path, len(curves) + len(errors), motion.position is not None)
    for name, (values, labels) in curves.items():
        axes = page.panel(name)
        if demo is not None and name in shown:
            draw(axes, demo.t, shown[name][0], lw=4.5, alpha=0.22)
        draw(axes, t, values, labels)
    facts = [f"{model.kind} model", f"{model.duration:,.2f} s{' a cycle' * model.periodic}"]
    if demo is not None and model.periodic:
        fit = model.error(demo)
        spread = (
            f"{np.degrees(fit.joint_rms):.2f}°" if model.joint_space else f"{1000 * fit.position_rms:.2f} mm"
        )
        facts.append(f"the demonstration lies {spread} RMS from the cycle")
    elif demo is not None:
        facts += _draw_errors(page, demo.t[during], errors)
    if motion.position is not None:
        if demo is not None and demo.position is not None:
            page.reference_path(demo.position, "demonstration")
        page.path(motion.position, t, "phase (s)", motion.quat_xyzw)
    page.save(title or "Model", facts)


def plot_run(measured: Trajectory, path: str | os.PathLike[str], title: str = "") -> None:
    """The tool's path coloured by phase, its error from the target, and the phase against time."""
    measured = motion_of(measured)
    phase, poses = measured["phase"], measured.extra.get("target_pose")
    t = measured.t - measured.t[0]
    wanted = {} if poses is None else {"position": poses[:, :3], "quat_xyzw": poses[:, 3:]}
    errors = differences(measured.channels(), wanted)
    name, (values, labels) = next(iter(_curves(measured, None).items()))

    page = Page(path, len(errors) + 2, measured.position is not None)
    draw(page.panel(name), t, values, labels)
    facts = [f"{measured.duration:,.2f} s", *_draw_errors(page, t, errors)]
    draw(page.panel("Phase (s)"), t, phase)
    if measured.position is not None:
        if poses is not None:
            page.reference_path(poses[:, :3], "target")
        page.path(measured.position, phase, "phase (s)")
    page.save(title or "Run", facts)


def _curves(motion: Trajectory, start: Rotation | None) -> _Curves:
    curves: _Curves = {}
    if motion.position is not None:
        curves["Position (m)"] = (motion.position, _XYZ)
    if motion.quat_xyzw is not None and start is not None:
        curves["Rotation from the start (°)"] = (_turns(motion.quat_xyzw, start), _XYZ)
    if motion.joints is not None:
        curves["Joints (°)"] = (
            np.degrees(motion.joints),
            [f"q{i + 1}" for i in range(motion.joints.shape[1])],
        )
    if motion.gripper is not None:
        curves["Gripper width (mm)"] = (1000 * motion.gripper, [])
    return curves


def _first_orientation(motion: Trajectory) -> Rotation | None:
    if motion.quat_xyzw is None or (lost := np.isnan(motion.quat_xyzw[:, 0] + motion.quat_xyzw[:, 3])).all():
        return None
    return Rotation.from_quat(motion.quat_xyzw[lost.argmin()])


def _turns(quat_xyzw: Array, start: Rotation) -> Array:
    """Rotation vectors from `start` along the base's axes, in degrees, continuous past a half turn."""
    seen = ~np.isnan(quat_xyzw).any(axis=1)
    turns = np.full((len(quat_xyzw), 3), np.nan)
    if seen.any():
        q = without_flips(product(quat_xyzw[seen], right=start.inv()))
        q *= np.copysign(1, q[0, 3])
        sine = np.linalg.norm(q[:, :3], axis=1, keepdims=True)
        turns[seen] = np.degrees(2 * np.arctan2(sine, q[:, 3:])) * q[:, :3] / np.maximum(sine, 1e-12)
    return turns


def _draw_errors(page: Page, t: Array, errors: dict[str, Array]) -> list[str]:
    """Adds a panel for each error, and returns its figures in words."""
    facts = []
    for name, error in errors.items():
        axes = page.panel(name)
        draw(axes, t, error, color=COLOURS[4], lw=1.1)
        axes.set_ylim(0, max(1.1 * np.nanmax(error), 0.01))
        what, unit = name.lower().rstrip(")").split(" (")
        unit = unit if unit == "°" else f" {unit}"
        facts.append(
            f"{what} {np.sqrt(np.nanmean(error**2)):.2f}{unit} RMS, {np.nanmax(error):.2f}{unit} at most"
        )
    return facts
