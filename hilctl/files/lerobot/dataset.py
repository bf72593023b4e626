"""Decides which takes go into a dataset, and tells what became of each."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hilctl.errors import InputError
from hilctl.messages.teach import Entry, Exported
from hilctl.trajectory import Array, Trajectory

from ..atomic import write_error
from ..naming import listed
from ..recording.video import Video
from .rows import GapError, Rows, align_quaternions, sample

try:
    from ..recording.h264 import decode
    from .writer import DatasetWriter
except (ImportError, InputError) as error:
    raise InputError(
        "a dataset needs pyarrow and PyAV; install hilctl with its extra: '.[lerobot]'"
    ) from error

MOST_FPS = 1000
IN_STEP = 0.005
"""Seconds between a picture and its state, beyond which the user is told."""


class Episode(NamedTuple):
    entry: Entry
    demo: Trajectory
    videos: Mapping[str, Video]


def write_dataset(folder: Path, episodes: Iterable[Episode], fps: int) -> Exported:
    """The folder appears whole or not at all. It must be new or empty."""
    if not (isinstance(fps, int) and 0 < fps <= MOST_FPS):
        raise InputError(f"fps is {fps!r}; give a whole number from 1 to {MOST_FPS}")
    target = Path(os.path.realpath(folder))
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InputError(f"{folder} exists; a dataset needs a new or empty folder")
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
            exported = _write(draft := Path(scratch, "draft"), episodes, fps)
            draft.rename(target)
    except OSError as error:
        raise write_error(folder, error) from None
    return exported


def _write(root: Path, episodes: Iterable[Episode], fps: int) -> Exported:
    refs: list[str] = []
    remarks: dict[str, list[str]] = defaultdict(list)
    worst: dict[str, float] = defaultdict(float)
    gaps = []
    firsts: dict[str, Array] = {}
    with ExitStack() as stack:
        for entry, demo, videos in episodes:
            try:
                rows = sample(demo, videos, fps)
            except GapError as error:
                gaps.append(f"left out {entry.ref}: {error}")
                continue
            if not refs:
                writer = stack.enter_context(closing(DatasetWriter(root, fps, demo.arm)))
                first, widths = _kind(demo, rows), _widths(rows)
            if (kind := _kind(demo, rows)) != first:
                raise InputError(f"one dataset cannot hold {refs[0]}, of {first}, and {entry.ref}, of {kind}")
            for key, width in _widths(rows).items():
                if widths.get(key) != width:
                    del rows.columns[key]
                    remarks[f"{key} is not as in {refs[0]}, and is left out of"].append(entry.ref)
            for key in widths.keys() - rows.columns.keys():
                remarks[f"{key} is NaN in"].append(entry.ref)
            for key, values in rows.columns.items():
                if np.isnan(values).any():
                    remarks[f"{key} is NaN in frames of"].append(entry.ref)
            if "commanded_joints" not in demo.extra:
                remarks["no commands were recorded, so the action is the next state in"].append(entry.ref)
            for camera, offsets in rows.offsets.items():
                worst[camera] = max(worst[camera], offsets.max())
            align_quaternions(rows, firsts)
            writer.add(rows, entry.task.strip() or entry.name, bool(entry.success), entry.ref)
            refs.append(entry.ref)
        if not refs:
            raise InputError(f"no episode is whole enough for a dataset; {'; '.join(gaps[:3])}")
        writer.finish()
    notes = gaps + [f"{remark} {listed(where)}" for remark, where in remarks.items()]
    notes += [
        f"a picture of {camera} is up to {1000 * offset:.0f} ms from its state"
        for camera, offset in worst.items()
        if offset > IN_STEP
    ]
    return Exported(refs, writer.frames, notes)


def _widths(rows: Rows) -> dict[str, int]:
    return {key: values[0].size for key, values in rows.columns.items()}


def _kind(demo: Trajectory, rows: Rows) -> str:
    """What all episodes of a dataset must share, in words."""
    shapes = {camera: decode(pictures[0]).shape for camera, pictures in rows.pictures.items()}
    cameras = ", ".join(f"{camera} {width}×{height}" for camera, (height, width, _) in shapes.items())
    parts = " ".join(name.removesuffix(".pos") for name in rows.names)
    frame = f" relative to {demo.relative_to}" if demo.relative_to else ""
    seen = f"the cameras {cameras}" if cameras else "no camera"
    return f"{demo.arm or 'no arm'} with {parts}{frame} and {seen}"
