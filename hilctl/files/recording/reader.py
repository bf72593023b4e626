"""Reads hilctl's own recordings, finished or not, without decoding message by message."""

import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import IO, Any

import lz4.frame  # type: ignore[import-untyped]
import numpy as np
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from numpy.typing import NDArray

from hilctl.errors import InputError
from hilctl.trajectory import Array, Trajectory

from ..limits import check_samples
from . import layout as form

_RECORD_HEAD = struct.Struct("<BQ")  # the opcode, and the length of the rest
_FOOTER = struct.Struct("<BQQQI8s")
_LARGEST_RECORD = 1 << 24
_DATA = {Opcode.SCHEMA, Opcode.CHANNEL, Opcode.METADATA, Opcode.CHUNK, Opcode.MESSAGE_INDEX}
_PROFILE = b"\4\0\0\0ros2"
_LIBRARY_AT = len(form.MAGIC) + _RECORD_HEAD.size + len(_PROFILE) + 4


@dataclass(frozen=True)
class Summary:
    """A recording's metadata, and the seconds from its first sample to its last."""

    metadata: dict[str, str]
    duration: float
    finished: bool
    """False for a take that is still being recorded, or was interrupted. Its duration is of all streams."""


def is_recording(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_LIBRARY_AT + len(form.LIBRARY))
    return start.startswith(form.MAGIC) and start[_LIBRARY_AT:] == form.LIBRARY.encode()


def read_recording(*paths: Path) -> Trajectory:
    """One recording, or several that follow each other.

    A channel with stamps of its own gives each sample its last value before the next sample.
    """
    stamps: list[Array] = []
    pieces: dict[str, list[tuple[int, Array]]] = {}
    others: dict[str, list[tuple[Array, Array]]] = {}
    samples = 0
    for path in paths:
        with _opened(path) as source:
            for t, channels in source.chunks():
                is_main = "position" in channels or "joints" in channels
                for name, values in channels.items():
                    if is_main:
                        pieces.setdefault(name, []).append((samples, values.copy()))
                    else:
                        others.setdefault(name, []).append((t, values.copy()))
                if is_main:
                    stamps.append(t)
                    check_samples(samples := samples + len(t))
    if not samples:
        raise InputError("the recording ended before its first sample")
    t = np.concatenate(stamps)
    channels = {name: _joined(pieces.pop(name), samples) for name in list(pieces)}
    channels |= {name: _held(others.pop(name), t) for name in list(others)}
    return Trajectory.of(t, channels, source.metadata)


def summarize(path: Path) -> Summary:
    """What a recording holds, without reading its samples."""
    with _opened(path) as source:
        statistics = source.statistics()
        if statistics:
            first, last = source.span() or (statistics.message_start_time, statistics.message_end_time)
        else:
            chunks = (source.stream(16) for opcode, _ in source.data() if opcode == Opcode.CHUNK)
            times = [ns for chunk in chunks for ns in (chunk.read8(), chunk.read8())] or [0]
            first, last = min(times), max(times)
    return Summary(source.metadata, (last - first) / 1e9, statistics is not None)


class _Source:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self._size = os.fstat(file.fileno()).st_size
        file.seek(max(self._size - _FOOTER.size, 0))
        footer = _FOOTER.unpack(file.read(_FOOTER.size))
        self._summary_at: int | None = footer[2] if footer[-1] == form.MAGIC else None
        file.seek(len(form.MAGIC))
        _, length = _RECORD_HEAD.unpack(file.read(_RECORD_HEAD.size))
        version = int(records.Header.read(self.stream(length)).library.removeprefix(form.LIBRARY))
        if version > form.VERSION:
            raise InputError(
                f"the recording has format {version}, and this hilctl reads up to {form.VERSION}; upgrade it"
            )
        self._data_at = file.tell()
        self.metadata = records.Metadata.read(self.stream(next(self.data(), (0, 0))[1])).metadata
        self._topics: dict[int, form.RosTopic] = {}
        self._described: dict[int, tuple[int, str]] = {}

    def chunks(self) -> Iterator[tuple[Array, dict[str, Array]]]:
        """The stamps and the channels of each chunk."""
        kinds, origin, samples, messages = {}, 0.0, 0, 0
        for opcode, length in self.data():
            if opcode == Opcode.SCHEMA:
                schema = records.Schema.read(self.stream(length))
                kinds[schema.id] = schema.name.replace("/msg/", "/")
            elif opcode == Opcode.CHANNEL:
                channel = records.Channel.read(self.stream(length))
                self._topics[channel.id] = form.RosTopic(channel.topic, kinds[channel.schema_id])
            elif opcode == Opcode.METADATA:
                record = records.Metadata.read(self.stream(length))
                origin = float(record.metadata["seconds"]) if record.name == form.TIME_ORIGIN else origin
            elif opcode == Opcode.CHUNK:
                rows, topics = self._rows(_unpacked(records.Chunk.read(self.stream(length))))
                first = rows[topics[0].name]
                if not topics[0].name.startswith(form.FURTHER):
                    if first["sequence"][0] != samples:
                        raise ValueError(f"samples are missing after the first {samples}")
                    samples += len(rows)
                messages += len(rows) * len(topics)
                sec, nanosec = np.divmod(first["log_time"], 10**9)
                channels = (topic.channels(rows[topic.name]["values"]).items() for topic in topics)
                yield sec + nanosec / 1e9 + origin, dict(chain(*channels))
        if (statistics := self.statistics()) and statistics.message_count != messages:
            raise ValueError(f"it holds {messages} of its {statistics.message_count} messages")

    def data(self) -> Iterator[tuple[int, int]]:
        """The opcode and length of each whole record of data, with the file at its content."""
        for opcode, length in self._records(self._data_at):
            if opcode == Opcode.DATA_END:
                return
            if opcode not in _DATA:
                raise ValueError(f"there is no record at byte {self.file.tell() - _RECORD_HEAD.size}")
            yield opcode, length

    def statistics(self) -> records.Statistics | None:
        if self._summary_at is None:
            return None
        for opcode, length in self._records(self._summary_at):
            if opcode == Opcode.STATISTICS:
                statistics: records.Statistics = records.Statistics.read(self.stream(length))
                return statistics
        raise ValueError("its summary is missing")

    def span(self) -> tuple[int, int] | None:
        """The first and last sample's nanoseconds, if a finished file has messages outside them."""
        for opcode, length in self._records(self._summary_at or self._size):
            if opcode == Opcode.CHUNK_INDEX:  # these come last, and are many
                break
            if opcode == Opcode.METADATA_INDEX:
                index = records.MetadataIndex.read(self.stream(length))
                if index.name == form.SPAN:
                    self.file.seek(index.offset + _RECORD_HEAD.size)
                    span = records.Metadata.read(self.stream(index.length)).metadata
                    return int(span["first_ns"]), int(span["last_ns"])
        return None

    def stream(self, length: int) -> ReadDataStream:
        return ReadDataStream(BytesIO(self.file.read(min(length, _LARGEST_RECORD))))

    def _rows(self, chunk: bytes) -> tuple[NDArray[Any], list[form.RosTopic]]:
        """A chunk's samples and their topics. The first sample's messages tell the layout of all."""
        stream, ids = ReadDataStream(BytesIO(chunk)), []
        while stream.count < len(chunk) and stream.read1() == Opcode.MESSAGE:
            message = records.Message.read(stream, stream.read8())
            if (id := message.channel_id) in ids:
                break
            ids.append(id)
            if id not in self._described:
                self._described[id] = form.describe(self._topics[id], message.data)
        topics = tuple((id, self._topics[id], self._described[id][0]) for id in ids)
        blank = form.blank_sample(topics, self._described[ids[0]][1])
        return np.frombuffer(chunk, blank.dtype), [self._topics[id] for id in ids]

    def _records(self, at: int) -> Iterator[tuple[int, int]]:
        while at + _RECORD_HEAD.size <= self._size:
            self.file.seek(at)
            opcode, length = _RECORD_HEAD.unpack(self.file.read(_RECORD_HEAD.size))
            if length > _LARGEST_RECORD:
                raise ValueError(f"the record at byte {at} claims {length} bytes")
            at += _RECORD_HEAD.size + length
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
        except (InputError, OSError):
            raise
        except Exception as error:  # the decoders raise many kinds
            raise InputError(f"the recording is damaged: {str(error) or 'it ends too soon'}") from None


def _unpacked(chunk: records.Chunk) -> bytes:
    unpacker = lz4.frame.LZ4FrameDecompressor()
    plain: bytes = unpacker.decompress(chunk.data, min(chunk.uncompressed_size, _LARGEST_RECORD))
    if zlib.crc32(plain) != chunk.uncompressed_crc:
        raise ValueError("a chunk fails its checksum")
    return plain


def _joined(pieces: list[tuple[int, Array]], samples: int) -> Array:
    """One channel from its pieces and the sample at which each starts; NaN before it first appears."""
    whole = np.full((samples, *pieces[0][1].shape[1:]), np.nan)
    for start, values in pieces:
        whole[start : start + len(values)] = values
    return whole


def _held(pieces: list[tuple[Array, Array]], t: Array) -> Array:
    """A channel with stamps of its own at the stamps `t`; NaN before it first appears."""
    stamps, values = zip(*pieces, strict=True)
    rows = np.concatenate([np.full_like(values[0][:1], np.nan), *values])
    held: Array = rows[np.searchsorted(np.concatenate(stamps), np.append(t[1:], np.inf))]
    return held
