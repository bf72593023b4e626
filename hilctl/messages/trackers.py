"""Between a tracker's driver and the rest of the cell."""

import math
from typing import ClassVar

from msgspec import Struct, field

from hilctl.messages import Packed, Quaternion, Request, Triple

Seven = tuple[float, float, float, float, float, float, float]
"""A position, then `quat_xyzw`."""
FARTHEST = 1000.0
"""Metres from the origin beyond which a position is garbage."""


class Body(Struct, gc=False):
    """One tracked thing. Its pose means nothing unless it is `tracked`."""

    position: Triple
    quat_xyzw: Quaternion
    valid: bool
    buttons: dict[str, float] = {}
    """From 0 to 1. `grip` is the clutch, `trigger` the gripper, `record` starts and ends a take, and
    `align` is held for the alignment gesture. `good`, `redo` and `reset` are for episodes."""

    @property
    def tracked(self) -> bool:
        """Whether its pose can be used: the tracker calls it `valid`, and its numbers are a pose."""
        is_unit = abs(math.hypot(*self.quat_xyzw) - 1) < 0.01
        return self.valid and is_unit and math.hypot(*self.position) < FARTHEST


class Poses(Struct, gc=False):
    """One frame of a tracker, in metres and Z up: in the robot's base frame once it is calibrated."""

    tracker: str
    seq: int
    stamp: float
    """When the frame was captured."""
    bodies: dict[str, Body]
    origin: int = 0
    """Changes whenever the frame of reference jumps: a recentre, a reconnection, a calibration."""
    calibrated: bool = False
    """Positions are in the base frame."""
    aligned: bool = False
    """Directions, at least, are the base's: enough to teleoperate."""
    problem: str | None = None
    """Why the source is silent. Such frames have no bodies, and come a few times a second."""

    def find(self, name: str) -> Body | None:
        """The body called `BODY` or `TRACKER/BODY`, if this frame has it."""
        return self.bodies.get(name.removeprefix(f"{self.tracker}/"))


class Calibration(Struct, frozen=True, forbid_unknown_fields=True):
    """Where a tracker stands. Its frames are in metres and Z up."""

    T_base_tracker: Seven
    T_body_tool: dict[str, Seven]
    """A body named here is published as the pose of the tool that it stands for."""


class TrackerInfo(Struct, kw_only=True):
    driver: str
    bodies: dict[str, bool]
    """Those of the last frame, and whether each is tracked."""
    calibrated: bool
    aligned: bool
    problem: str | None
    links: list[str] = []
    """What a headset opens to pair, the best first. They hold the secret."""
    advice: str = ""
    """How to use them."""
    qr: str = ""
    """The first link as a QR code for a terminal, where a camera can use it."""


class BodyReading(Struct):
    """A body's mean pose over the last moments, before any calibration."""

    T_tracker_body: Seven
    shift: float
    """How far it strayed from that mean, m."""
    space: int
    """Changes when the tracker is recentred or its process restarts."""


class TrackerRequest:
    tracker: str

    @property
    def service(self) -> str:
        return f"tracker.{self.tracker}"


class DescribeTracker(TrackerRequest, Request[TrackerInfo]):
    tracker: str


class ReadBody(TrackerRequest, Request[BodyReading]):
    tracker: str
    body: str


class Calibrate(TrackerRequest, Request[str]):
    """Use a calibration from now on. The reply says where it is kept."""

    patience: ClassVar[float] = 10.0
    tracker: str
    calibration: Calibration
    space: int
    """That of the readings. If the tracker's frame has jumped since, this is refused."""


class Script(TrackerRequest, Request[None], kw_only=True):
    """Tell the simulated tracker what happens next. None leaves a thing as it is."""

    tracker: str
    body: str
    path: Packed | None = None
    """Rows of seconds from now and a pose in the base frame. The body stays at the last."""
    buttons: dict[str, float] = field(default_factory=dict)
    hidden: bool | None = None
    delay: float | None = None
    unplugged: bool | None = None
    recentre: bool = False


class Locate(TrackerRequest, Request[Seven]):
    """Where a body of the simulated tracker truly is, in the base frame."""

    tracker: str
    body: str
