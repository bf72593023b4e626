"""A model beside its demonstration: how far apart they are at the same moments."""

import numpy as np

from hilctl.files.quaternions import without_flips
from hilctl.trajectory import Array, Trajectory

_PROBES, _LAGS = 100, 300


def at(motion: Trajectory, t: Array) -> dict[str, Array]:
    """The pose or the joints at the times `t`."""
    channels = {"position": motion.position, "joints": motion.joints}
    channels["quat_xyzw"] = None if motion.quat_xyzw is None else without_flips(motion.quat_xyzw)
    return {
        name: np.column_stack([np.interp(t, motion.t, column) for column in values.T])
        for name, values in channels.items()
        if values is not None
    }


def differences(a: dict[str, Array], b: dict[str, Array]) -> dict[str, Array]:
    """By name and unit: the distance or else the largest difference of a joint, and the angle."""
    errors = {}
    if "position" in a and "position" in b:
        errors["Position error (mm)"] = 1000 * np.linalg.norm(a["position"] - b["position"], axis=1)
    elif "joints" in a and "joints" in b and a["joints"].shape == b["joints"].shape:
        errors["Joint error (°)"] = np.degrees(abs(a["joints"] - b["joints"]).max(axis=1))
    if "quat_xyzw" in a and "quat_xyzw" in b:
        p, q = a["quat_xyzw"], b["quat_xyzw"]
        cosine = abs(np.einsum("ij,ij->i", p, q)) / np.linalg.norm(p, axis=1) / np.linalg.norm(q, axis=1)
        errors["Orientation error (°)"] = np.degrees(2 * np.arccos(np.minimum(cosine, 1)))
    return {name: error for name, error in errors.items() if np.isfinite(error).any()}


def lag(motion: Trajectory, demo: Trajectory) -> float:
    """How far into the demonstration a model's motion starts, since learning trims the idle head."""
    probes = np.linspace(0, motion.duration, _PROBES)
    wanted = at(motion, motion.t[0] + np.tile(probes, _LAGS))
    seen = np.flatnonzero(~np.isnan(next(iter(demo.channels().values()))).any(axis=1))
    origin = demo.t[0]
    demo = demo[seen] if len(seen) else demo
    low, high = 0.0, max(demo.t[-1] - origin - motion.duration, 0) + 0.1
    for _ in range(3):
        lags, step = np.linspace(low, high, _LAGS, retstep=True)
        errors = differences(wanted, at(demo, (origin + lags[:, None] + probes).ravel())).values()
        misfit = sum((np.nansum(error.reshape(_LAGS, -1) ** 2, axis=1) for error in errors), np.zeros(_LAGS))
        best = lags[misfit.argmin()]
        low, high = max(best - step, 0), best + step
    return float(best)
