"""A camera's pictures during a take: an MCAP file of ROS `CompressedImage` messages."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from mcap import records
from mcap.stream_reader import StreamReader
from mcap.writer import Writer

from hilctl.errors import InputError
from hilctl.trajectory import Array

from ..atomic import write_error
from ..naming import decoding
from .layout import MAGIC, typestore

if TYPE_CHECKING:
    from .h264 import Image

VERSION = 1
LIBRARY = "hilctl video "
_TYPE = "sensor_msgs/msg/CompressedImage"


class Video:
    """One camera's pictures. `video[i]` is a (height, width, 3) array of RGB bytes.

    Attributes:
        t: When each was captured, s, on the clock of its take's `t`.
        packets: Each as it is stored, an H.264 key frame.
    """

    def __init__(self, t: Array, packets: list[bytes]) -> None:
        self.t, self.packets = t, packets

    def __len__(self) -> int:
        return len(self.packets)

    def __getitem__(self, index: int) -> Image:
        from .h264 import decode

        return decode(self.packets[index])

    def __repr__(self) -> str:
        return f"<Video of {len(self)} pictures>"


class VideoWriter:
    """Appends to a new file. What has been appended survives the death of this process."""

    def __init__(self, path: Path, camera: str) -> None:
        self._path, self._camera = path, camera
        with self._writing():
            self._file = path.open("xb")
            self._writer = Writer(self._file, use_chunking=False, enable_data_crcs=True)
            self._writer.start("ros2", f"{LIBRARY}{VERSION}")
            definition = typestore().generate_msgdef(_TYPE, ros_version=2)[0].encode()
            schema = self._writer.register_schema(_TYPE, "ros2msg", definition)
            self._channel = self._writer.register_channel("/image/compressed", "cdr", schema)

    def append(self, t: float, packet: bytes) -> None:
        types, ns = typestore().types, round(t * 1e9)
        stamp = types["builtin_interfaces/msg/Time"](*divmod(ns, 10**9))
        header = types["std_msgs/msg/Header"](stamp, self._camera)
        message = types[_TYPE](header, "h264", np.frombuffer(packet, np.uint8))
        with self._writing():
            self._writer.add_message(self._channel, ns, bytes(typestore().serialize_cdr(message, _TYPE)), ns)
            self._file.flush()

    def close(self) -> None:
        """Completes the file. Does nothing the second time, or after a failed write."""
        if not self._file.closed:
            with self._writing(), self._file:
                self._writer.finish()  # type: ignore[no-untyped-call]
                self._file.flush()
                os.fsync(self._file.fileno())

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            with suppress(OSError, AttributeError):  # nothing may follow half a picture
                self._file.close()
            raise write_error(self._path, error) from None


def read_video(data: bytes | memoryview) -> Video:
    """From a file's bytes. Of one that was never finished, it gives the pictures that are whole."""
    stamps, packets = [], []
    with decoding("video"):
        for record in _records(data):
            if isinstance(record, records.Header):
                if (version := int(record.library.removeprefix(LIBRARY))) > VERSION:
                    raise InputError(f"it has format {version}, and this hilctl reads up to {VERSION}")
            elif isinstance(record, records.Message):
                message: Any = typestore().deserialize_cdr(record.data, _TYPE)
                stamps.append(record.log_time / 1e9)
                packets.append(message.data.tobytes())
    return Video(np.array(stamps), packets)


def _records(data: bytes | memoryview) -> Iterator[records.McapRecord]:
    source = _Source(data)
    try:
        yield from StreamReader(source, validate_crcs=True).records
    except EOFError:
        if data[-len(MAGIC) :] == MAGIC and len(data) > len(MAGIC):
            raise


class _Source(BytesIO):
    """`mcap` takes a short read for a whole record."""

    def read(self, size: int | None = -1, /) -> bytes:
        if len(data := super().read(size)) < (size or 0):
            raise EOFError("it ends too soon")
        return data
