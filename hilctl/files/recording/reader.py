"""Reads hilctl's own recordings, finished or not, without decoding message by message."""

import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO

import lz4.frame  # type: ignore[import-untyped]
import numpy as np
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode

from hilctl.errors import InputError
from hilctl.trajectory import Array, Trajectory

from ..limits import check_samples
from . import layout as form

_CHUNK_HEAD = struct.Struct("<QQQII3sQ")  # first and last ns, size, CRC, "lz4", compressed size
_FOOTER = struct.Struct("<BQQQI8s")
_LARGEST_RECORD = 1 << 24
_DATA = {Opcode.SCHEMA, Opcode.CHANNEL, Opcode.METADATA, Opcode.CHUNK, Opcode.MESSAGE_INDEX}
_PROFILE = b"\4\0\0\0ros2"
_LIBRARY_AT = len(form.MAGIC) + form.RECORD_HEAD.size + len(_PROFILE) + 4


@dataclass(frozen=True)
class Summary:
    metadata: dict[str, str]
    duration: float
    finished: bool
    """False for a take that is still being recorded, or was interrupted."""


def is_recording(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_LIBRARY_AT + len(form.LIBRARY))
    return start.startswith(form.MAGIC) and start[_LIBRARY_AT:] == form.LIBRARY.encode()


def read_recording(path: Path) -> Trajectory:
    stamps: list[Array] = []
    pieces: dict[str, list[tuple[int, Array]]] = {}
    samples = messages = 0
    origin = 0.0
    labels = {}
    with _opened(path) as source:
        for opcode, length in source.data():
            if opcode == Opcode.METADATA:
                record = records.Metadata.read(source.stream(length))
                if record.name == form.TIME_ORIGIN:
                    origin = float(record.metadata["seconds"])
                elif record.name == form.METADATA:
                    labels = record.metadata
            elif opcode == Opcode.CHUNK:
                chunk = _unpacked(source.file.read(length))
                rows = np.frombuffer(chunk, form.layout_in(chunk).dtype)
                topics = rows.dtype.names or ()
                first = rows[topics[0]]
                if first["sequence"][0] != samples:
                    raise ValueError(f"samples are missing after the first {samples}")
                stamps.append(first["sec"] + first["nanosec"] / 1e9)
                for name, values in form.channels_of(rows).items():
                    pieces.setdefault(name, []).append((samples, values.copy()))
                samples += len(rows)
                messages += len(rows) * len(topics)
                check_samples(samples)
        if (statistics := source.statistics()) and statistics.message_count != messages:
            raise ValueError(f"it holds {messages} of its {statistics.message_count} messages")
        channels = {name: _joined(pieces.pop(name), samples) for name in list(pieces)}
    if not samples:
        raise InputError("the recording ended before its first sample")
    if "gripper" in channels:
        channels["gripper"] = channels["gripper"][:, 0]
    return Trajectory.of(np.concatenate(stamps) + origin, channels, labels)


def summarize(path: Path) -> Summary:
    """What a recording holds, without reading its samples."""
    with _opened(path) as source:
        statistics = source.statistics()
        data = source.data()
        metadata = records.Metadata.read(source.stream(next(data, (0, 0))[1])).metadata
        if statistics:
            first, last = statistics.message_start_time, statistics.message_end_time
        else:
            spans = [struct.unpack("<QQ", source.file.read(16)) for op, _ in data if op == Opcode.CHUNK]
            first, last = (spans[0][0], spans[-1][1]) if spans else (0, 0)
    return Summary(metadata, (last - first) / 1e9, statistics is not None)


class _Source:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self._size = os.fstat(file.fileno()).st_size
        file.seek(max(self._size - _FOOTER.size, 0))
        footer = _FOOTER.unpack(file.read(_FOOTER.size))
        self._summary_at: int | None = footer[2] if footer[-1] == form.MAGIC else None
        file.seek(len(form.MAGIC))
        _, length = form.RECORD_HEAD.unpack(file.read(form.RECORD_HEAD.size))
        version = int(records.Header.read(self.stream(length)).library.removeprefix(form.LIBRARY))
        if version > form.VERSION:
            raise InputError(
                f"the recording has format {version}, and this hilctl reads up to {form.VERSION}; upgrade it"
            )
        self._data_at = file.tell()

    def data(self) -> Iterator[tuple[int, int]]:
        """The opcode and length of each whole record of data, with the file at its content."""
        for opcode, length in self._records(self._data_at):
            if opcode == Opcode.DATA_END:
                return
            if opcode not in _DATA:
                raise ValueError(f"there is no record at byte {self.file.tell() - form.RECORD_HEAD.size}")
            yield opcode, length

    def statistics(self) -> records.Statistics | None:
        if self._summary_at is None:
            return None
        for opcode, length in self._records(self._summary_at):
            if opcode == Opcode.STATISTICS:
                statistics: records.Statistics = records.Statistics.read(self.stream(length))
                return statistics
        raise ValueError("its summary is missing")

    def stream(self, length: int) -> ReadDataStream:
        return ReadDataStream(BytesIO(self.file.read(min(length, _LARGEST_RECORD))))

    def _records(self, at: int) -> Iterator[tuple[int, int]]:
        while at + form.RECORD_HEAD.size <= self._size:
            self.file.seek(at)
            opcode, length = form.RECORD_HEAD.unpack(self.file.read(form.RECORD_HEAD.size))
            if length > _LARGEST_RECORD:
                raise ValueError(f"the record at byte {at} claims {length} bytes")
            at += form.RECORD_HEAD.size + length
            if at > self._size:
                return  # the writer died in this record
            yield opcode, length


@contextmanager
def _opened(path: Path) -> Iterator[_Source]:
    if not is_recording(path):
        raise InputError("this is not a hilctl recording")
    with path.open("rb") as file:
        try:
            yield _Source(file)
        except InputError:
            raise
        except (ValueError, LookupError, RuntimeError, struct.error, McapError) as error:
            raise InputError(f"the recording is damaged: {str(error) or 'it ends too soon'}") from None


def _unpacked(record: bytes) -> bytes:
    _, _, size, crc, *_ = _CHUNK_HEAD.unpack_from(record)
    unpacker = lz4.frame.LZ4FrameDecompressor()
    chunk: bytes = unpacker.decompress(record[_CHUNK_HEAD.size :], min(size, _LARGEST_RECORD))
    if zlib.crc32(chunk) != crc:
        raise ValueError("a chunk fails its checksum")
    return chunk


def _joined(pieces: list[tuple[int, Array]], samples: int) -> Array:
    """One channel from its pieces and the sample at which each starts; NaN before it first appears."""
    whole = np.empty((samples, pieces[0][1].shape[1]))
    whole[: pieces[0][0]] = np.nan
    np.concatenate([values for _, values in pieces], out=whole[pieces[0][0] :])
    return whole
