"""Tells the user how a file was read, so that a wrong reading shows before the arm moves."""

import numpy as np

from hilctl.trajectory import Array, Trajectory

from .axes import change_of_axes
from .options import ReadOptions
from .units import Samples

_TITLES = {"t": "time", "quat_xyzw": "orientation", "angles": "orientation"}
_ORDER = ("t", "position", "quat_xyzw", "angles", "joints", "gripper", "wrench")


def account(samples: Samples, demo: Trajectory, options: ReadOptions) -> list[str]:
    lines = []
    for name in _ORDER:
        if source := samples.sources.get(name):
            is_read = getattr(demo, "quat_xyzw" if name == "angles" else name) is not None
            lines.append(f"{_TITLES.get(name, name) if is_read else 'left out as blank'}: {source}")
    if demo.position is not None:
        kept = f"those of {demo.relative_to!r}" if demo.relative_to else "as in the file, with z up"
        lines.append(f"axes: {change_of_axes(options.up) or kept}")
    return [*lines, *samples.notes, f"extent: {extent(demo)}"]


def extent(demo: Trajectory) -> str:
    """How long a motion lasts, and how far each of its channels ranges."""
    with np.errstate(all="ignore"):
        return ", ".join(_extent(demo))


def merged(accounts: dict[int | None, list[str]]) -> list[str]:
    """The lines that all episodes share, then each one's own. The extent is always its own."""
    if None in accounts:
        return accounts[None]
    first, *others = accounts.values()
    shared = [line for line in first[:-1] if all(line in lines for lines in others)]
    own = [f"episode {n}, {line}" for n, lines in accounts.items() for line in lines if line not in shared]
    return shared + own


def _extent(demo: Trajectory) -> list[str]:
    parts = [f"{demo.duration:.4g} s"]
    if len(position := _seen(demo.position)):
        parts += [f"{a} {v.min():z.3f} to {v.max():z.3f} m" for a, v in zip("xyz", position.T, strict=True)]
    if len(quats := _seen(demo.quat_xyzw)):
        cosines = abs(quats @ quats[0]) / np.linalg.norm(quats, axis=1) / np.linalg.norm(quats[0])
        parts.append(f"a turn of up to {2 * np.degrees(np.arccos(min(cosines.min(), 1))):.1f}°")
    elif len(position):
        parts.append("no orientation")
    if len(joints := _seen(demo.joints)):
        parts.append(
            f"{joints.shape[1]} joints that move by up to {np.degrees(np.ptp(joints, axis=0).max()):.1f}°"
        )
    if len(widths := _seen(demo.gripper)):
        parts.append(f"a width of {1e3 * widths.min():.0f} to {1e3 * widths.max():.0f} mm")
    if lost := len(demo) - len(joints if demo.position is None else position):
        parts.append(f"{lost:,} of {len(demo):,} samples lost")
    return parts


def _seen(values: Array | None) -> Array:
    if values is None:
        return np.empty((0, 0))
    is_lost = np.isnan(values).reshape(len(values), -1).any(axis=1)
    return values[~is_lost] if is_lost.any() else values
