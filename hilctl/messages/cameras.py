"""Between a camera's driver and the rest of the cell."""

from msgspec import Struct

from hilctl.messages import Request


class Picture(Struct, gc=False):
    """One compressed picture of a camera."""

    camera: str
    seq: int
    stamp: float
    """When it was captured."""
    data: bytes
    """An H.264 key frame in Annex B form, with its parameter sets, so that it needs no other."""


class GetPicture(Request[Picture]):
    """The newest. It is refused if the camera has fallen silent."""

    camera: str

    @property
    def service(self) -> str:
        return f"camera.{self.camera}"
