"""Trackers write a filler for a body that they have lost: zeros, or a number such as 9999."""

import numpy as np
from numpy.typing import NDArray

from hilctl.trajectory import Array

POSE = ("position", "quat_xyzw", "angles")
_JUMP = 3.0
"""A step this many times as long as the motion's own is not part of it."""


def without_fillers(t: Array, channels: dict[str, Array], notes: list[str]) -> dict[str, Array]:
    """The channels with NaN for their fillers, of which `notes` are told."""
    for name, affected in (("quat_xyzw", POSE), ("position", POSE), ("joints", ("joints",))):
        if name in channels:
            values = channels[name]
            lost = np.asarray(~values.any(axis=1)) if name == "quat_xyzw" else _jumps_to_filler(t, values)
            if lost.any():
                what = "quaternion" if name == "quat_xyzw" else name
                notes.append(
                    f"taken as lost: {lost.sum():,} with {values[lost][0, 0]:g} all through the {what}"
                )
                channels = blanked(channels, affected, lost)
    return channels


def blanked(channels: dict[str, Array], names: tuple[str, ...], lost: NDArray[np.bool_]) -> dict[str, Array]:
    return channels | {n: np.where(lost[:, None], np.nan, channels[n]) for n in names if n in channels}


def _jumps_to_filler(t: Array, values: Array) -> NDArray[np.bool_]:
    """Runs of samples with one number for every coordinate, unless the motion goes there smoothly."""
    lost = np.zeros(len(values), bool)
    is_uniform = (values == values[:, :1]).all(axis=1)
    is_waypoints = len(t) <= 10 and (np.diff(t) >= 0.5).all()
    if values.shape[1] < 3 or is_waypoints or not is_uniform.any():
        return lost
    rows = np.flatnonzero(~np.isnan(values).any(axis=1))
    is_uniform = is_uniform[rows]
    if len(ordinary := rows[~is_uniform]) < 2:
        return lost
    steps, own = _steps(values, rows), _steps(values, ordinary)
    # A step is compared with the faster ones of the whole motion, and with those next to it.
    nearby = np.pad(np.where(is_uniform[1:] | is_uniform[:-1], 0, steps), 1)
    usual = np.maximum(np.quantile(own, 0.9, method="higher"), np.maximum(nearby[:-2], nearby[2:]))
    is_jump = np.pad(steps / _JUMP > usual, 1)
    run = np.r_[0, np.cumsum(steps > 0)]
    lost[rows] = is_uniform & np.isin(run, run[is_jump[:-1] | is_jump[1:]])
    return lost


def _steps(values: Array, rows: NDArray[np.intp]) -> Array:
    """How far it goes for each sample, from each of these rows to the next."""
    with np.errstate(over="ignore"):
        return np.asarray(abs(np.diff(values[rows], axis=0)).max(axis=1) / np.diff(rows))
