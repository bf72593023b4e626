"""A run's log in its folder: a recording for each minute, so that a long run can drop the oldest."""

from collections.abc import Mapping
from pathlib import Path

from hilctl.errors import InputError
from hilctl.files.atomic import write_error
from hilctl.files.naming import reading
from hilctl.files.recording import RecordingWriter, read_recording
from hilctl.files.tables.arrays import load_arrays
from hilctl.trajectory import Trajectory

PART_SECONDS = 60.0
KEPT_PARTS = 10
"""Besides the one that is being written."""


def new_part(folder: Path, number: int, metadata: Mapping[str, str]) -> RecordingWriter:
    """Opens that part of a log, and deletes the one that is now too old."""
    try:
        (folder / f"log-{number - KEPT_PARTS - 1:06}.mcap").unlink(missing_ok=True)
    except OSError as error:
        raise write_error(folder, error) from None
    return RecordingWriter(folder / f"log-{number:06}.mcap", metadata)


def read_run(folder: Path) -> Trajectory:
    """The parts that are left, as one trajectory. Its stamps count from the run's first tick."""
    if parts := sorted(folder.glob("log-*.mcap")):
        with reading(folder):
            return read_recording(*parts)
    with reading(path := folder / "run.npz"):  # as hilctl 0.1 wrote it
        arrays = load_arrays(path)
        if arrays.pop("hilctl_run", None) != 1 or not {"t", "phase"} <= arrays.keys():
            raise InputError("this is not a hilctl run")
        return Trajectory.of(arrays.pop("t"), {"target_pose": arrays.pop("target", None), **arrays})
