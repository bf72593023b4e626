"""Writes recordings: piece by piece as they happen, or a whole trajectory at once."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np

from hilctl.errors import HilctlError
from hilctl.trajectory import Array, Trajectory

from ..atomic import write_error
from .container import Container


def write_recording(file: IO[bytes], demo: Trajectory, metadata: Mapping[str, str]) -> None:
    """Writes a finished recording, with the trajectory's frame and arm among the metadata."""
    with closing(Container(file, {**metadata, **demo.labels()})) as container:
        container.append(demo.t, demo.channels())
        container.finish()


class RecordingWriter:
    """Appends to a new file. What has been appended survives the death of this process."""

    def __init__(self, path: str | os.PathLike[str], metadata: Mapping[str, str] | None = None) -> None:
        self.path = Path(path)
        try:
            self._file = self.path.open("xb")
        except OSError as error:
            raise write_error(path, error) from None
        with self._writing():
            self._container = Container(self._file, metadata or {})

    def append(self, t: Array, channels: Mapping[str, Array]) -> None:
        """Adds samples of one stream. Each channel has a row for each stamp, and NaN marks it lost.

        The stream that has `position` or `joints` gives the trajectory its stamps. Any other has stamps
        of its own, on the same clock.
        """
        if self._file.closed:
            raise HilctlError(f"the recording {self.path} has ended and takes no more samples")
        # One wild sample must not make the whole take unreadable.
        channels = {name: np.where(np.isinf(values), np.nan, values) for name, values in channels.items()}
        if (quats := channels.get("quat_xyzw")) is not None:
            quats[abs(np.linalg.norm(quats, axis=1) - 1) > 0.04] = np.nan
        with self._writing():
            self._container.append(t, channels)

    def close(self) -> None:
        """Completes the file. Does nothing the second time, or after a failed write."""
        if self._file.closed:
            return
        with self._writing(), closing(self._container):
            self._container.finish()
            os.fsync(self._file.fileno())
            self._file.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # Nothing may follow half a chunk: as the file's tail, a reader drops it.
            with suppress(OSError):
                self._file.close()
            raise HilctlError(
                f"the recording stopped: {error.strerror or error}. "
                f"What was written before is kept; make room for {self.path.name} and record again"
            ) from None
