"""The channels that a user's own code adds to a take."""

import math
from collections import defaultdict

import numpy as np

from hilctl.bus.topics import TOPICS
from hilctl.errors import InputError
from hilctl.files.recording import RecordingWriter
from hilctl.messages.teach import AddSample
from hilctl.trajectory import Trajectory

MOST_CHANNELS = 64
MOST_NUMBERS = 1024
_OWN = {name for topic in TOPICS.values() for name in topic.in_takes}
_BODIES = ("body_", "object_")


class AddedChannels:
    """Each keeps the stamps that it was given, and the shape of its first value."""

    def __init__(self, file: RecordingWriter, notes: list[str]) -> None:
        self._file, self._notes = file, notes
        self._waiting: dict[str, list[tuple[float, float | list[float]]]] = defaultdict(list)
        self._latest: dict[str, tuple[float, tuple[int, ...]]] = {}

    def add(self, sample: AddSample, t: float) -> None:
        """`t` is in seconds since the take began. A refusal changes nothing."""
        name, shape = sample.channel, np.shape(sample.value)
        if name not in self._latest:
            self._check_new(name, shape)
        latest, first_shape = self._latest.get(name, (-math.inf, shape))
        if shape != first_shape:
            raise InputError(f"this value of {name} has the shape {shape}, and its first had {first_shape}")
        if t < latest:
            raise InputError(f"this value of {name} is stamped {latest - t:.3g} s before the last one")
        note = f"the channel {name} was given an infinity, which is stored as NaN"
        if np.isinf(sample.value).any() and note not in self._notes:
            self._notes.append(note)
        self._latest[name] = t, shape
        self._waiting[name].append((max(t, 0.0), sample.value))

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, defaultdict(list)
        for name, samples in waiting.items():
            t, values = map(np.array, zip(*samples, strict=True))
            self._file.append(t, {name: values})

    def _check_new(self, name: str, shape: tuple[int, ...]) -> None:
        if name in _OWN or name.startswith(_BODIES):
            raise InputError(f"{name!r} is a name for one of the take's own channels; choose another")
        Trajectory([0], [(0, 0, 0)], extra={name: None})  # refuses a name that no channel can have
        if not 0 < math.prod(shape) <= MOST_NUMBERS:
            raise InputError(f"{name} has {math.prod(shape):,} numbers; a value has 1 to {MOST_NUMBERS:,}")
        if len(self._latest) >= MOST_CHANNELS:
            raise InputError(f"a take holds up to {MOST_CHANNELS} added channels; join some into one")
