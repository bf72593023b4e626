"""A webcam, or any other Video4Linux camera, through OpenCV."""

from typing import Annotated

from msgspec import Meta

from hilctl.config import CameraConfig, Section
from hilctl.errors import DeviceError
from hilctl.link import Link

from ..extras import require
from .driver import Camera, Capture


class OpenCVOptions(Section):
    device: str = "/dev/video0"
    format: Annotated[str, Meta(pattern=r"^[ -~]{4}\Z")] = "MJPG"
    """What crosses the cable, as a FOURCC. Uncompressed, two cameras may not fit on one USB bus."""


class OpenCVCamera(Camera):
    """Its stamps are the kernel's, which are on the monotonic clock already."""

    Options = OpenCVOptions

    def __init__(self, config: CameraConfig, options: OpenCVOptions, link: Link) -> None:
        cv2 = self._cv2 = require("cv2", "opencv")
        self._device, self._capture = options.device, cv2.VideoCapture(options.device, cv2.CAP_V4L2)
        if not self._capture.isOpened():
            raise DeviceError(
                f"{options.device} does not open as a camera; `ls /dev/v4l/by-id` shows those plugged in. "
                "Another program may have it, or this user may not be in the group `video`"
            )
        # The format goes first, since it decides which sizes and rates there are.
        self._capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*options.format))
        self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, config.width)
        self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, config.height)
        self._capture.set(cv2.CAP_PROP_FPS, config.fps)
        if (fps := self._capture.get(cv2.CAP_PROP_FPS)) > 0 and round(fps) != config.fps:
            self.close()
            raise DeviceError(f"{options.device} offers {fps:g} pictures a second, and not {config.fps}")

    def read(self) -> Capture:
        came, image = self._capture.read()
        if not came:
            raise DeviceError(f"{self._device} gives no more pictures; check its cable")
        stamp = self._capture.get(self._cv2.CAP_PROP_POS_MSEC) / 1000
        return Capture(stamp, self._cv2.cvtColor(image, self._cv2.COLOR_BGR2RGB))

    def close(self) -> None:
        self._capture.release()
