"""Turns the cell's messages into the channels of a recording, as the table of topics declares them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np

from hilctl.bus.topics import TOPICS
from hilctl.files.recording import RecordingWriter
from hilctl.trajectory import Array

Messages: TypeAlias = Mapping[str, Sequence[Any]]
"""By topic, oldest first."""


class StreamWriter:
    """Writes takes, run logs and flight records alike. Each topic keeps its own rate.

    Args:
        origin: The time on the cell's clock that is 0 in the file.
        channels: For each topic, its channels and their fields, in place of the table's.
    """

    def __init__(
        self, file: RecordingWriter, origin: float, channels: Mapping[str, Mapping[str, str]] | None = None
    ) -> None:
        self._file, self.origin = file, origin
        self._channels = channels or {name: topic.channels for name, topic in TOPICS.items()}
        self._waiting: dict[str, list[Any]] = defaultdict(list)
        self._latest: dict[str, float] = defaultdict(float)
        self._shapes: dict[str, tuple[int, ...]] = {}

    def add(self, messages: Messages) -> None:
        for topic, batch in messages.items():
            if batch and self._channels.get(topic):
                self._waiting[topic] += batch

    def flush(self) -> None:
        """After this, the messages so far survive the death of this process."""
        waiting, self._waiting = self._waiting, defaultdict(list)
        for topic, batch in waiting.items():
            stamps = np.array([message.stamp for message in batch]) - self.origin
            t = np.maximum.accumulate(stamps.clip(self._latest[topic]))  # time never runs backward
            self._latest[topic] = t[-1]
            fields = self._channels[topic].items()
            columns = {name: self._column(name, [*map(attrgetter(field), batch)]) for name, field in fields}
            if channels := {name: values for name, values in columns.items() if values is not None}:
                self._file.append(t, channels)

    def close(self) -> None:
        self.flush()
        self._file.close()

    def _column(self, name: str, values: list[Any]) -> Array | None:
        """None until the channel has had a value. From then on, an empty or misshapen one is NaN."""
        if name not in self._shapes:
            if (first := next((value for value in values if value not in (b"", None, [], ())), None)) is None:
                return None
            self._shapes[name] = _numbers(first).shape
        shape = self._shapes[name]
        with suppress(ValueError):
            return _numbers(b"".join(values) if type(values[0]) is bytes else values).reshape(
                len(values), *shape
            )
        return np.array(
            [row if row.shape == shape else np.full(shape, np.nan) for row in map(_numbers, values)]
        )


def _numbers(value: Any) -> Array:
    return np.frombuffer(value, count=len(value) // 8) if type(value) is bytes else np.array(value, float)
