"""The schema of a cell file. `docs/cell-file.md` describes each key."""

import math
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

VERSION = 1
SCENE = "sim.scene"
"""The tracker whose bodies are the simulator's loose boxes. No cell file can give a tracker this name."""
USER = "user.bodies"
"""The tracker whose bodies are those of `set_body`. Control publishes it."""

Metres = Annotated[float, Meta(ge=-100, le=100)]
Point = tuple[Metres, Metres, Metres]
Angle = Annotated[float, Meta(ge=-20, le=20)]
Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}\Z")]


class Section(Struct, forbid_unknown_fields=True):
    """A table of the cell file. An unknown key is an error."""


class Box(Section):
    """A box with its edges along the base's axes."""

    min: Point
    max: Point

    def __post_init__(self) -> None:
        if any(low >= high for low, high in zip(self.min, self.max, strict=True)):
            raise ValueError(f"min {list(self.min)} must lie below max {list(self.max)} on every axis")


class Tool(Section):
    """What is mounted on the flange, in the flange's frame."""

    xyz: Point = (0.0, 0.0, 0.0)
    rpy: tuple[Angle, Angle, Angle] = (0.0, 0.0, 0.0)
    mass: Annotated[float, Meta(ge=0, le=50)] = 0.0
    centre_of_mass: Point = (0.0, 0.0, 0.0)
    radius: Annotated[float, Meta(gt=0, le=1)] = 0.04


class ArmConfig(Section, kw_only=True):
    driver: str
    model: str
    """A shipped arm's name, or the path of a URDF."""
    flange: str | None = None
    """The URDF's last link, where it has several ends."""
    tool: Tool | None = None
    """By default the arm's usual tool in simulation, and what the robot reports on hardware."""
    home: Annotated[list[Angle], Meta(max_length=8)] | None = None
    host: str | None = None
    options: dict[str, Any] = {}
    """The driver's own settings, which it checks."""


class Limits(Section):
    """What no motion may exceed, in m/s, m/s², rad/s and N.

    The table's height and the boxes are in metres in the base frame.
    """

    tool_speed: Annotated[float, Meta(gt=0, le=3)] = 0.25
    tool_acceleration: Annotated[float, Meta(gt=0, le=20)] = 3.0
    turn_rate: Annotated[float, Meta(gt=0, le=6)] = 1.5
    force: Annotated[float, Meta(ge=10, le=300)] = 80.0
    joint_speed: Annotated[float, Meta(gt=0, le=1)] = 0.9
    """The share of the maker's joint speed limits that may be used."""
    table: Metres = 0.0
    landing_speed: Annotated[float, Meta(gt=0, le=3)] | None = None
    """Downward, just above the table. By default, what the kind of arm needs."""
    workspace: Box | None = None
    keep_out: Annotated[list[Box], Meta(max_length=16)] = []


class GripperConfig(Section):
    """`force` is that of a grasp, in N."""

    force: Annotated[float, Meta(gt=0, le=250)] = 20.0


class TeleopConfig(Section):
    """`scale` is the metres that the tool moves for each metre of the tracked body."""

    scale: Annotated[float, Meta(gt=0, le=3)] = 1.0


class TrackerConfig(Section, kw_only=True):
    driver: str
    host: str | None = None
    machine: Name | None = None
    options: dict[str, Any] = {}


class HandEye(Section):
    """The known pose of a camera, in the frame of the tool or of the base."""

    on: Literal["tool", "base"]
    xyz: Point
    quat_xyzw: tuple[float, float, float, float]

    def __post_init__(self) -> None:
        if not abs((length := math.hypot(*self.quat_xyzw)) - 1) < 0.01:
            raise ValueError(f"quat_xyzw has length {length:.3g}; it must be 1")


class CameraConfig(Section, kw_only=True):
    """`latency` is the seconds by which the driver's stamps trail the exposure."""

    driver: str
    width: Annotated[int, Meta(ge=16, le=1920)] = 640
    height: Annotated[int, Meta(ge=16, le=1200)] = 480
    fps: Annotated[int, Meta(ge=1, le=120)] = 30
    latency: Annotated[float, Meta(ge=0, le=0.4)] = 0.0
    options: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if self.width % 2 or self.height % 2:
            raise ValueError(f"the width and the height must be even, not {self.width} and {self.height}")


class TeachConfig(Section):
    machine: Name | None = None
    run_log_mb: Annotated[float, Meta(ge=1, le=1e7)] = 2000.0
    """The room for the logs of earlier runs. The oldest give way."""


class ConsoleConfig(Section):
    port: Annotated[int, Meta(ge=0, le=65535)] = 0
    """0 takes a free one."""


class Machine(Section):
    """One computer of a cell that spans several. The one named `arm` runs the driver and control."""

    address: str | None = None
    port: Annotated[int, Meta(ge=1, le=65535)] = 7420
    key: str = ""
    """Its public key, from `hilctl keys`."""


class CellConfig(Section, kw_only=True):
    """A whole cell file. `rate` is in Hz and `watchdog` in seconds. See `docs/cell-file.md`."""

    version: Literal[1] = 1
    rate: Annotated[int, Meta(ge=100, le=1000)] = 1000
    watchdog: Annotated[float, Meta(ge=0.003, le=5)] = 0.015
    arm: ArmConfig
    limits: Limits = field(default_factory=Limits)
    gripper: GripperConfig = field(default_factory=GripperConfig)
    teleop: TeleopConfig = field(default_factory=TeleopConfig)
    trackers: Annotated[dict[Name, TrackerConfig], Meta(max_length=16)] = {}
    hand_eye: Annotated[dict[Name, HandEye], Meta(max_length=16)] = {}
    cameras: Annotated[dict[Name, CameraConfig], Meta(max_length=8)] = {}
    teach: TeachConfig = field(default_factory=TeachConfig)
    console: ConsoleConfig = field(default_factory=ConsoleConfig)
    machines: Annotated[dict[Name, Machine], Meta(max_length=32)] = {}

    @property
    def pose_sources(self) -> list[str]:
        """All whose `poses` control reads."""
        return [*self.trackers, SCENE] if self.arm.driver == "sim" else [*self.trackers]
