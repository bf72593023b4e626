"""What a camera's driver has to do: give each picture with the time of its capture."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hilctl.config import CameraConfig, Section
from hilctl.link import Link


class Capture(NamedTuple):
    stamp: float
    """When it was captured, on the clock of `link.now()`."""
    image: NDArray[np.uint8]
    """(height, width, 3) RGB."""


class Camera(ABC):
    """A device that takes pictures. The host checks, compresses and publishes them."""

    Options: ClassVar[type[Section]] = Section

    @abstractmethod
    def __init__(self, config: CameraConfig, options: Any, link: Link) -> None:
        """Starts the device at the size and rate of `config`, or raises DeviceError."""

    @abstractmethod
    def read(self) -> Capture | None:
        """Waits for the next picture. None is a short wait in vain; DeviceError means that none will come."""

    def close(self) -> None:
        return
