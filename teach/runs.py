"""A finished run, and its file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hilctl.errors import InputError
from hilctl.files.atomic import replacing
from hilctl.files.tables.arrays import load_arrays
from hilctl.trajectory import CHANNELS, Array, Trajectory

VERSION = 1


@dataclass(frozen=True)
class Run:
    ref: str
    measured: Trajectory
    phase: Array
    """(n,) the model's phase at each sample, s."""
    target: Array | None
    """(n, 7) where the tool was meant to be: a position, then `quat_xyzw`."""


def save_run(path: Path, measured: Trajectory, phase: Array, target: Array | None) -> None:
    check_run(measured, phase, target)
    arrays = {"hilctl_run": np.array(VERSION), "t": measured.t, "phase": phase, **measured.channels()}
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays, **({} if target is None else {"target": target}))


def load_run(path: Path, ref: str) -> Run:
    arrays = load_arrays(path)
    if not {"hilctl_run", "t", "phase"} <= arrays.keys():
        raise InputError("this is not a hilctl run")
    if (version := arrays["hilctl_run"].tolist()) != VERSION:
        raise InputError(f"the run has format {version}, and this hilctl reads {VERSION}; upgrade it")
    measured = Trajectory.of(arrays["t"], {name: arrays[name] for name in CHANNELS if name in arrays})
    check_run(measured, arrays["phase"], arrays.get("target"))
    return Run(ref, measured, arrays["phase"], arrays.get("target"))


def check_run(measured: Trajectory, phase: Array, target: Array | None) -> None:
    if phase.shape != (len(measured),):
        raise InputError(f"phase has shape {phase.shape}; it must be ({len(measured)},), like the stamps")
    if target is not None and target.shape != (len(measured), 7):
        raise InputError(f"target has shape {target.shape}; it must be ({len(measured)}, 7)")
