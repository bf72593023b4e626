"""Small pictures of the cameras: live, or from a moment of a take."""

from __future__ import annotations

from base64 import b64encode
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np

from hilctl.client import Cell
from hilctl.errors import DeviceError, NoAnswerError
from hilctl.messages.teach import Entry

from .jobs import Job, Notices

if TYPE_CHECKING:
    from hilctl.files.recording.h264 import Image
    from hilctl.files.recording.video import Video

_PERIOD = 0.2  # s
_SIZE = (320, 240)


class Pictures:
    """`shown` has a JPEG as a data URL for each camera, or None for one that gives nothing."""

    def __init__(self, cell: Cell, cameras: list[str], notices: Notices) -> None:
        self._cell, self._cameras = cell, cameras
        self.shown: dict[str, str | None] = {}
        self._live = False
        self._asked: tuple[Entry, float] | None = None
        self._videos: tuple[Entry | None, dict[str, Video]] = (None, {})
        self._due = 0.0
        self._reader = Job(self._read, notices)

    def ask_for(self, take: Entry, share: float) -> None:
        """That far through the take, from 0 to 1. Its videos can be large, and are read only now."""
        self._asked = take, share
        self._reader.poke()

    def update(self, live: bool, browsed: Entry | None) -> None:
        """Never waits."""
        now, live = self._cell.now(), live and bool(self._cameras)
        if self._asked and self._asked[0] != browsed:
            self._asked = None
        elif live == self._live and not (live and now >= self._due):
            return
        self._live, self._due = live, now + _PERIOD
        self._reader.poke()

    def _read(self) -> None:
        if (asked := self._asked) is None:
            self._videos = None, {}
            self.shown = {camera: self._newest(camera) for camera in self._cameras} if self._live else {}
            return
        take, share = asked
        if self._videos[0] != take:
            self._videos = take, self._cell.videos(take.ref)
        videos = {camera: video for camera, video in self._videos[1].items() if len(video)}
        ends = [video.t[end] for video in videos.values() for end in (0, -1)] or [0.0]
        at = min(ends) + share * np.ptp(ends)
        self.shown = {camera: _url(each[int(abs(each.t - at).argmin())]) for camera, each in videos.items()}

    def _newest(self, camera: str) -> str | None:
        try:
            return _url(self._cell.picture(camera))
        except (DeviceError, NoAnswerError):
            return None


def _url(image: Image) -> str:
    import PIL.Image

    picture, file = PIL.Image.fromarray(image), BytesIO()
    picture.thumbnail(_SIZE)
    picture.save(file, "JPEG")
    return f"data:image/jpeg;base64,{b64encode(file.getvalue()).decode()}"
