"""Lays chunks of samples out as an indexed MCAP file."""

import zlib
from collections import Counter
from collections.abc import Mapping
from functools import cache
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import lz4.frame  # type: ignore[import-untyped]
import numpy as np
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from numpy.typing import NDArray

from hilctl.errors import InputError
from hilctl.trajectory import Array

from . import layout as form

_LAST_SECOND = 2**31 - 1
_ROOM = 1e7  # seconds that a recording may go on for
_CHUNK_BYTES = 1 << 21
MAX_JOINTS = 64


class Container:
    """Everything up to the last `append` is readable, whether or not `finish` follows."""

    def __init__(self, file: IO[bytes], metadata: Mapping[str, str]) -> None:
        if wrong := [key for key, value in metadata.items() if not isinstance(value, str)]:
            raise InputError(f"metadata must be text, but {wrong[0]!r} is {metadata[wrong[0]]!r}")
        self._file = file
        self._size = 0
        self._chunks = 0
        self._origin = 0.0
        self._frame = metadata.get("relative_to", "base").encode(errors="replace").decode()
        self._first_ns = self._last_ns = 0
        self._motion_ns: tuple[int, int] | None = None
        self._ids: dict[form.RosTopic, int] = {}
        self._samples: Counter[str] = Counter()
        self._messages: Counter[int] = Counter()
        self._metadata_index: list[records.MetadataIndex] = []
        self._chunk_index = SpooledTemporaryFile(1 << 18)  # noqa: SIM115 (it lives until `close`)
        self._write(form.MAGIC + form.encode(records.Header("ros2", f"{form.LIBRARY}{form.VERSION}")))
        self._write_metadata(form.METADATA, metadata)
        file.flush()

    def append(self, t: Array, channels: Mapping[str, Array]) -> None:
        """Writes samples of one stream. Each channel has a row for each stamp."""
        if not self._chunks and not 0 <= t[0] < _LAST_SECOND - _ROOM:
            self._origin = float(t[0])
            self._write_metadata(form.TIME_ORIGIN, {"seconds": repr(self._origin)})
        if t[-1] - self._origin >= _LAST_SECOND:
            raise InputError(f"the stamp {t[-1]:g} s is past {_LAST_SECOND} s, the last that ROS can hold")
        topics = form.topics_of(channels)
        if topics.get(form.JOINTS, 0) > MAX_JOINTS:
            raise InputError(f"a recording holds up to {MAX_JOINTS} joints, not {topics[form.JOINTS]}")
        for topic in topics:
            if topic not in self._ids:
                self._ids[topic] = len(self._ids) + 1
                self._write(form.encode(self._schema(topic), self._channel(topic)))
        blank = form.blank_sample(
            tuple((self._ids[topic], topic, n) for topic, n in topics.items()), self._frame
        )
        if blank.itemsize > _CHUNK_BYTES:
            raise InputError(
                f"a recording's sample holds up to {_CHUNK_BYTES:,} bytes, not {blank.itemsize:,}"
            )
        stream = "" if "position" in channels or "joints" in channels else next(iter(channels))
        step = _CHUNK_BYTES // blank.itemsize
        for part in (slice(start, start + step) for start in range(0, len(t), step)):
            fraction, seconds = np.modf(t[part] - self._origin)
            ns = seconds.astype(np.int64) * 10**9 + np.rint(fraction * 1e9).astype(np.int64)
            sec, nanosec = np.divmod(ns, 10**9)
            sequence = self._samples[stream] + np.arange(len(ns))
            stamps = {
                "sequence": sequence,
                "log_time": ns,
                "publish_time": ns,
                "sec": sec,
                "nanosec": nanosec,
            }
            rows = np.frombuffer(bytearray(blank.data.cast("B")) * len(ns), blank.dtype)
            for topic in topics:
                messages = rows[topic.name]
                for field in stamps.keys() & (messages.dtype.names or ()):
                    messages[field] = stamps[field]
                for name, view in topic.channels(messages["values"]).items():
                    view[:] = channels[name][part]
            self._write_chunk(rows, ns, [*topics])
            self._samples[stream] += len(ns)
            if not stream:
                self._motion_ns = int((self._motion_ns or ns)[0]), int(ns[-1])

    def finish(self) -> None:
        """Writes the summary, which other programs need."""
        if self._motion_ns and self._motion_ns != (self._first_ns, self._last_ns):
            first, last = self._motion_ns
            self._write_metadata(form.SPAN, {"first_ns": str(first), "last_ns": str(last)})
        self._write(form.encode(records.DataEnd(0)))
        summary_start = self._size
        topics = self._ids
        statistics = records.Statistics(
            attachment_count=0,
            channel_count=len(topics),
            channel_message_counts=self._messages,
            chunk_count=self._chunks,
            message_count=self._messages.total(),
            message_end_time=self._last_ns,
            message_start_time=self._first_ns,
            metadata_count=len(self._metadata_index),
            schema_count=len(topics),
        )
        self._write(form.encode(*map(self._schema, topics), *map(self._channel, topics)))
        self._write(form.encode(statistics, *self._metadata_index))
        self._chunk_index.seek(0)
        while block := self._chunk_index.read(1 << 18):
            self._write(block)
        self._write(form.encode(records.Footer(summary_start, 0, 0)) + form.MAGIC)
        self._file.flush()

    def close(self) -> None:
        self._chunk_index.close()

    def _write_chunk(self, rows: NDArray[Any], ns: NDArray[np.int64], topics: list[form.RosTopic]) -> None:
        plain = rows.view(np.uint8).data
        packed = lz4.frame.compress(plain)
        start, first, last = self._size, int(ns[0]), int(ns[-1])
        self._write(form.encode(records.Chunk("lz4", packed, last, first, zlib.crc32(plain), len(plain))))
        index_start, index_at = self._size, {}
        for topic in topics:
            offsets = rows.dtype.fields[topic.name][1] + rows.itemsize * np.arange(len(rows))  # type: ignore[index]
            entries, builder = np.column_stack([ns, offsets]).astype("<u8").tobytes(), RecordBuilder()
            builder.start_record(Opcode.MESSAGE_INDEX)  # as records.MessageIndex does, without its loop
            builder.write2(self._ids[topic])
            builder.write4(len(entries))
            builder.write(entries)
            builder.finish_record()  # type: ignore[no-untyped-call]
            index_at[self._ids[topic]] = self._size
            self._write(bytes(builder.end()))
        self._file.flush()
        index = records.ChunkIndex(
            chunk_length=index_start - start,
            chunk_start_offset=start,
            compression="lz4",
            compressed_size=len(packed),
            message_end_time=last,
            message_index_length=self._size - index_start,
            message_index_offsets=index_at,
            message_start_time=first,
            uncompressed_size=len(plain),
        )
        self._chunk_index.write(form.encode(index))
        self._first_ns = min(self._first_ns, first) if self._chunks else first
        self._last_ns, self._chunks = max(self._last_ns, last), self._chunks + 1
        self._messages.update(dict.fromkeys(index_at, len(rows)))

    def _write_metadata(self, name: str, metadata: Mapping[str, str]) -> None:
        # A file's name may hold bytes that are not UTF-8.
        text = {key: value.encode(errors="replace").decode() for key, value in metadata.items()}
        record = form.encode(records.Metadata(name, text))
        self._metadata_index.append(records.MetadataIndex(self._size, len(record), name))
        self._write(record)

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._size += len(data)

    def _schema(self, topic: form.RosTopic) -> records.Schema:
        return records.Schema(self._ids[topic], _definition(topic.type), "ros2msg", topic.type)

    def _channel(self, topic: form.RosTopic) -> records.Channel:
        return records.Channel(
            self._ids[topic], topic.name, "cdr", {"offered_qos_profiles": ""}, self._ids[topic]
        )


@cache
def _definition(kind: str) -> bytes:
    return form.typestore().generate_msgdef(kind, ros_version=2)[0].encode()
