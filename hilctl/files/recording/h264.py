"""Pictures as H.264 key frames.

No picture depends on another. So a lost one spoils nothing, and a dataset can take any selection of them
without compressing them again.
"""

import numpy as np
from numpy.typing import NDArray

from hilctl.errors import InputError

try:
    import av
except ImportError as error:
    raise InputError(f"pictures need PyAV ({error}); install hilctl with its extra: '.[cameras]'") from None

Image = NDArray[np.uint8]
"""Rows from the top, columns from the left, then red, green and blue."""

QUALITY = 23  # x264's constant rate factor
LARGEST = 800  # kbit for one picture, which keeps it within a sample of the bus


class Encoder:
    """Compresses each picture at once, in the calling thread."""

    def __init__(self, width: int, height: int) -> None:
        codec = self._codec = av.CodecContext.create("libx264", "w")
        codec.width, codec.height, codec.pix_fmt = width, height, "yuv420p"
        codec.framerate = codec.gop_size = codec.thread_count = 1
        codec.options = {
            "preset": "superfast",
            "tune": "zerolatency",
            "crf": str(QUALITY),
            "x264-params": f"ipratio=1:qcomp=1:fps=30:vbv-bufsize={LARGEST}:vbv-maxrate={30 * LARGEST}",
        }

    def encode(self, image: Image) -> bytes:
        (packet,) = self._codec.encode(av.VideoFrame.from_ndarray(image, format="rgb24"))
        return bytes(packet)


def decode(data: bytes) -> Image:
    codec = av.CodecContext.create("h264", "r")
    codec.thread_count = 1
    try:
        (frame,) = [*codec.decode(av.Packet(data)), *codec.decode()]
    except (av.FFmpegError, ValueError) as error:
        raise InputError(f"a picture is damaged: {error}") from None
    return frame.to_ndarray(format="rgb24").astype(np.uint8, copy=False)
