"""The cameras' pictures during a take, each camera in a file of its own beside the recording."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from hilctl.config import CameraConfig
from hilctl.files.recording.video import VideoWriter
from hilctl.messages.cameras import Picture

from ..library.catalog import video_path
from .sources import Notes

GAP = 1.6
"""Periods between two pictures, beyond which one is missing."""
SILENCE = 0.5
"""Seconds by which a working camera's pictures may trail the arm's states."""


class VideoLog:
    """Every camera gets a file, so that one which gave nothing is known to have been wanted."""

    def __init__(self, folder: Path, cameras: Mapping[str, CameraConfig], notes: Notes) -> None:
        self._cameras, self._notes = cameras, notes
        self._latest = dict.fromkeys(cameras, 0.0)
        with ExitStack() as stack:
            self._files: dict[str, VideoWriter] = {}
            for name in cameras:
                self._files[name] = VideoWriter(video_path(folder, name), name)
                stack.callback(self._files[name].close)
            self._closing = stack.pop_all()

    def add(self, pictures: Iterable[Picture], seconds: float) -> None:
        """Keeps the pictures of the take's first `seconds`."""
        for picture in pictures:
            name, t = picture.camera, picture.stamp - self._notes.start
            if name in self._files and self._latest[name] < t <= seconds:
                self._note_gap(name, t, GAP / self._cameras[name].fps)
                self._files[name].append(t, picture.data)
                self._latest[name] = t

    def silent(self, elapsed: float) -> list[str]:
        """The cameras that give no pictures now."""
        return [name for name in self._cameras if elapsed - self._latest[name] > self._patience(name)]

    def close(self, elapsed: float) -> None:
        for name in self._cameras:
            self._note_gap(name, elapsed, self._patience(name))
        self._closing.close()

    def _patience(self, name: str) -> float:
        return SILENCE + 1 / self._cameras[name].fps

    def _note_gap(self, name: str, until: float, longest: float) -> None:
        if (gap := until - (since := self._latest[name])) > longest:
            self._notes.add(self._notes.start + since, f"the camera {name} gave no picture for {gap:.2f} s")
