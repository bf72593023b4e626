"""An MP4 file of pictures that are compressed already."""

from fractions import Fraction
from io import BytesIO
from pathlib import Path

import av


class Movie:
    """`first` is any of its pictures, which tells their size and coding."""

    def __init__(self, path: Path, first: bytes, fps: int) -> None:
        self._file, self._tick = av.open(str(path), "w", format="mp4"), Fraction(1, fps)
        with av.open(BytesIO(first), "r", format="h264") as source:
            self._stream = self._file.add_stream_from_template(source.streams.video[0])
        self._stream.time_base = self._tick
        self._count = 0

    def append(self, pictures: list[bytes]) -> None:
        for data in pictures:
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = self._stream, self._tick, True
            packet.pts, packet.dts, packet.duration = self._count, self._count, 1
            self._file.mux_one(packet)
            self._count += 1

    def close(self) -> None:
        self._file.close()
