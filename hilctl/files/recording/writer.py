"""Writes recordings: sample by sample as they happen, or a whole trajectory at once."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO, Self

import numpy as np
from numpy.typing import ArrayLike

from hilctl.errors import HilctlError, InputError
from hilctl.trajectory import CHANNELS, Array, Trajectory

from ..atomic import write_error
from .container import Container
from .layout import CHUNK_SAMPLES

FLUSH_SECONDS = 0.1
_BATCH = 128
_WIDTHS = {"position": 3, "quat_xyzw": 4, "gripper": 1, "wrench": 6}


def write_recording(file: IO[bytes], demo: Trajectory, metadata: Mapping[str, str]) -> None:
    channels = {name: values.reshape(len(demo), -1) for name, values in demo.channels().items()}
    with closing(Container(file, {**metadata, **demo.labels()})) as container:
        for start in range(0, len(demo), CHUNK_SAMPLES):
            part = slice(start, start + CHUNK_SAMPLES)
            container.append(demo.t[part], {name: values[part] for name, values in channels.items()})
        container.finish()


class RecordingWriter:
    """Appends samples to a new file, and hands them to the system after each 0.1 s of stamps.

    Attributes:
        samples: How many have been added.
    """

    def __init__(self, path: str | os.PathLike[str], metadata: Mapping[str, str] | None = None) -> None:
        self.path = Path(path)
        self.samples = 0
        self._t = np.empty(_BATCH)
        self._batch: dict[str, Array] = {}
        self._waiting = 0
        self._latest = self._flushed = -math.inf
        try:
            self._file = self.path.open("xb")
        except OSError as error:
            raise write_error(path, error) from None
        with self._writing():
            self._container = Container(self._file, metadata or {})

    def add(
        self,
        t: float,
        position: ArrayLike | None,
        quat_xyzw: ArrayLike | None,
        joints: ArrayLike | None = None,
        gripper: float | None = None,
        wrench: ArrayLike | None = None,
    ) -> None:
        """Adds the sample stamped `t` seconds. NaN, or None for a channel seen before, marks it lost.

        A stamp before the previous one is recorded as equal to it.
        """
        if self._file.closed:
            raise HilctlError(f"the recording {self.path} has ended and takes no more samples")
        if not math.isfinite(t):
            raise InputError(f"the stamp of sample {self.samples + 1} is {t}; it must be a finite number")
        if position is None and (joints is None or quat_xyzw is not None):
            position = (math.nan,) * 3
        row = self._waiting
        for name, values in zip(CHANNELS, (position, quat_xyzw, joints, gripper, wrench), strict=True):
            if values is None:
                continue
            if name not in self._batch:
                self._batch[name] = np.full((_BATCH, _WIDTHS.get(name) or np.size(values)), np.nan)
            try:
                self._batch[name][row] = values
            except (TypeError, ValueError):
                width = self._batch[name].shape[1]
                raise InputError(f"{name} is {values!r}; it must be {width} numbers") from None
        self._t[row] = self._latest = max(t, self._latest)
        self._waiting += 1
        self.samples += 1
        if self._waiting == _BATCH or self._latest - self._flushed >= FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        """After this, the samples so far survive the death of this process."""
        count, self._waiting = self._waiting, 0
        if not count:
            return
        self._flushed = self._latest
        channels = {name: values[:count] for name, values in self._batch.items()}
        _mark_impossible_as_lost(channels)
        with self._writing():
            self._container.append(self._t[:count], channels)
        for values in channels.values():
            values[:] = np.nan

    def close(self) -> None:
        """Completes the file. Does nothing the second time, or after a failed write."""
        if self._file.closed:
            return
        self.flush()
        with self._writing(), closing(self._container):
            self._container.finish()
            os.fsync(self._file.fileno())
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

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


def _mark_impossible_as_lost(channels: dict[str, Array]) -> None:
    """One wild sample must not make the whole take unreadable."""
    for values in channels.values():
        values[np.isinf(values)] = np.nan
    if (quats := channels.get("quat_xyzw")) is not None:
        quats[abs(np.linalg.norm(quats, axis=1) - 1) > 0.04] = np.nan
