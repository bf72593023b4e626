"""Lays chunks of samples out as an indexed MCAP file."""

import zlib
from collections import Counter
from collections.abc import Mapping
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


class Container:
    """Everything up to the last `append` is readable, whether or not `finish` follows."""

    def __init__(self, file: IO[bytes], metadata: Mapping[str, str]) -> None:
        if wrong := [key for key, value in metadata.items() if not isinstance(value, str)]:
            raise InputError(f"metadata must be text, but {wrong[0]!r} is {metadata[wrong[0]]!r}")
        self.samples = 0
        self._file = file
        self._size = 0
        self._chunks = 0
        self._origin = 0.0
        self._first_ns = self._last_ns = 0
        self._messages: Counter[int] = Counter()
        self._metadata_index: list[records.MetadataIndex] = []
        self._chunk_index = SpooledTemporaryFile(1 << 18)  # noqa: SIM115 (it lives until `close`)
        self._write(form.MAGIC + _encode(records.Header("ros2", f"{form.LIBRARY}{form.VERSION}")))
        self._write_metadata(form.METADATA, metadata)
        file.flush()

    def append(self, t: Array, channels: Mapping[str, Array]) -> None:
        """Writes one chunk. Each channel has a row for each stamp."""
        if not self.samples and not 0 <= t[0] < _LAST_SECOND - _ROOM:
            self._origin = float(t[0])
            self._write_metadata(form.TIME_ORIGIN, {"seconds": repr(self._origin)})
        if t[-1] - self._origin >= _LAST_SECOND:
            raise InputError(f"the stamp {t[-1]:g} s is past {_LAST_SECOND} s, the last that ROS can hold")
        widths = {name: values.shape[1] for name, values in channels.items()}
        if widths.get("joints", 0) > form.MAX_JOINTS:
            raise InputError(f"a recording holds up to {form.MAX_JOINTS} joints, not {widths['joints']}")
        topics = [topic for topic, _ in form.topics_of(widths)]
        for topic in topics:
            if topic.id not in self._messages:
                self._write(_encode(_schema(topic), _channel(topic)))

        fraction, seconds = np.modf(t - self._origin)
        ns = seconds.astype(np.int64) * 10**9 + np.rint(fraction * 1e9).astype(np.int64)
        sec, nanosec = np.divmod(ns, 10**9)
        rows = form.layout(tuple(widths.items())).empty(len(t))
        for topic in topics:
            messages = rows[topic.name]
            messages["sequence"] = np.arange(self.samples, self.samples + len(t))
            messages["log_time"] = messages["publish_time"] = ns
            messages["sec"], messages["nanosec"] = sec, nanosec
        for name, view in form.channels_of(rows).items():
            view[:] = channels[name]
        self._write_chunk(rows, ns, topics)

        self._first_ns, self._last_ns = self._first_ns if self.samples else int(ns[0]), int(ns[-1])
        self._messages.update({topic.id: len(t) for topic in topics})
        self._chunks += 1
        self.samples += len(t)

    def finish(self) -> None:
        """Writes the summary, which other programs need."""
        self._write(_encode(records.DataEnd(0)))
        summary_start = self._size
        topics = [form.TOPICS[channel] for channel in self._messages]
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
        self._write(_encode(*map(_schema, topics), *map(_channel, topics), statistics, *self._metadata_index))
        self._chunk_index.seek(0)
        while block := self._chunk_index.read(1 << 18):
            self._write(block)
        self._write(_encode(records.Footer(summary_start, 0, 0)) + form.MAGIC)
        self._file.flush()

    def close(self) -> None:
        self._chunk_index.close()

    def _write_chunk(self, rows: NDArray[Any], ns: NDArray[np.int64], topics: list[form.Topic]) -> None:
        plain = rows.view(np.uint8).data
        packed = lz4.frame.compress(plain)
        start, first, last = self._size, int(ns[0]), int(ns[-1])
        self._write(_encode(records.Chunk("lz4", packed, last, first, zlib.crc32(plain), len(plain))))
        index_start, index_at = self._size, {}
        for topic in topics:
            offsets = rows.dtype.fields[topic.name][1] + rows.itemsize * np.arange(len(rows))  # type: ignore[index]
            entries = np.column_stack([ns, offsets]).astype("<u8").tobytes()
            body = topic.id.to_bytes(2, "little") + len(entries).to_bytes(4, "little") + entries
            index_at[topic.id] = self._size
            self._write(form.RECORD_HEAD.pack(Opcode.MESSAGE_INDEX, len(body)) + body)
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
        self._chunk_index.write(_encode(index))

    def _write_metadata(self, name: str, metadata: Mapping[str, str]) -> None:
        # A file's name may hold bytes that are not UTF-8.
        text = {key: value.encode(errors="replace").decode() for key, value in metadata.items()}
        record = _encode(records.Metadata(name, text))
        self._metadata_index.append(records.MetadataIndex(self._size, len(record), name))
        self._write(record)

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._size += len(data)


def _schema(topic: form.Topic) -> records.Schema:
    return records.Schema(topic.id, topic.schema.encode(), "ros2msg", topic.kind.replace("/", "/msg/"))


def _channel(topic: form.Topic) -> records.Channel:
    return records.Channel(topic.id, topic.name, "cdr", {"offered_qos_profiles": ""}, topic.id)


def _encode(*items: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    for item in items:
        item.write(builder)
    return bytes(builder.end())
