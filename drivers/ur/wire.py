"""What passes between the driver and its worker process, one message to a packet."""

from typing import TypeAlias

from msgspec import Struct

from hilctl.messages import Triple
from hilctl.messages.arm import Grip

from .options import UROptions

LARGEST = 8192


class Settings(Struct):
    host: str
    rate: int
    watchdog: float
    options: UROptions
    polyscope_x: bool
    zero_record: str | None
    """The file that keeps the force sensor's zero; None for a robot with no sensor."""


class Servo(Struct, tag=True, array_like=True):
    q: list[float]
    guide: bool
    answers: float
    """The stamp of the sample that it was made from."""


class MoveFingers(Struct, tag=True, array_like=True):
    grip: Grip


class ToolLoad(Struct, tag=True, array_like=True):
    """All that is on the flange, in kg, and its centre of mass, in m in the flange's frame."""

    mass: float
    centre: Triple


class Tare(Struct, tag=True, array_like=True):
    """Zero the wrist sensor."""

    vouched: bool
    """The user has asked for it, and so says that nothing touches the tool."""


class RTDEState(Struct, tag=True, array_like=True):
    """One packet of the robot's state."""

    stamp: float
    """By the robot's clock."""
    q: list[float]
    dq: list[float]
    pose: list[float]
    """A position and a rotation vector."""
    wrench: list[float]
    tares: int
    """How many this worker has finished."""
    doubt: str | None
    """Why the wrench is not to be trusted. It is then zero."""
    speed_scale: float
    gripper: float | None
    grip_done: int | None
    grasping: bool
    fault: str | None


class WorkerFailure(Struct, tag=True, array_like=True):
    """The worker's last words."""

    reason: str


Order: TypeAlias = Servo | MoveFingers | ToolLoad | Tare
News: TypeAlias = RTDEState | ToolLoad | WorkerFailure
