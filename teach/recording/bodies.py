"""Every tracked body's poses during a take, as further channels of its recording."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from hilctl.files.recording import RecordingWriter
from hilctl.messages.trackers import Poses
from hilctl.trajectory import body_channel

from .pose_cache import BodyName
from .sources import Notes

MOST_BODIES = 32
SILENCE = 0.5  # s without a frame that has a body, after which it is lost
_LOST = (math.nan,) * 7


class BodyLog:
    """Each body keeps its tracker's rate. `objects` are those that the take is relative to, by its names."""

    def __init__(self, file: RecordingWriter, objects: Mapping[str, BodyName], notes: Notes) -> None:
        self._file, self._notes = file, notes
        self._channels = {body: body_channel("object", name) for name, body in objects.items()}
        self._named = set(objects)
        self._waiting: dict[str, list[tuple[float, ...]]] = defaultdict(list)
        self._heard: dict[str, float] = {}

    def add(self, frames: Iterable[Poses], start: float, seconds: float) -> None:
        """Keeps the frames of the `seconds` from `start` on. An uncalibrated tracker's mean nothing."""
        for frame in frames:
            t = frame.stamp - start
            for name, body in frame.bodies.items() if frame.calibrated and t <= seconds else ():
                channel = self._channel(BodyName(frame.tracker, name))
                if channel and t >= self._heard.get(channel, 0.0):
                    self._heard[channel] = t
                    self._waiting[channel].append(
                        (t, *(body.position + body.quat_xyzw if body.tracked else _LOST))
                    )

    def flush(self, elapsed: float) -> None:
        for channel, heard in self._heard.items():
            if elapsed - heard > SILENCE:
                self._heard[channel] = elapsed
                self._waiting[channel].append((elapsed, *_LOST))
        waiting, self._waiting = self._waiting, defaultdict(list)
        for channel, rows in waiting.items():
            table = np.array(rows)
            self._file.append(table[:, 0], {channel: table[:, 1:]})

    def _channel(self, body: BodyName) -> str | None:
        if body not in self._channels:
            name = str(body) if body.body in self._named else body.body
            channel = body_channel("body", name) if len(self._channels) < MOST_BODIES else None
            self._channels[body] = channel
            self._named.add(name)
            if channel is None and len(self._channels) <= MOST_BODIES + 1:
                cause = "its name is too long" if len(self._channels) <= MOST_BODIES else "it is one too many"
                self._notes.append(f"the body {body} is not recorded: {cause}")
        return self._channels[body]
