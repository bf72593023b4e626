"""What an arm's driver has to do. The host does the rest. See `docs/drivers.md`."""

from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal, Protocol, TypeVar, get_args, get_origin

import msgspec
from msgspec import Struct

from hilctl.arms.arm import Arm
from hilctl.config import ArmConfig, CameraConfig, CellConfig, TrackerConfig
from hilctl.errors import ConfigError
from hilctl.findings import Finding as Finding
from hilctl.messages import Six
from hilctl.messages.arm import Grip

GROUP = "hilctl.drivers"

Options = TypeVar("Options")


class Reading(Struct, gc=False):
    """The robot's newest measurement. Fields mean what those of `ArmState` do."""

    q: list[float]
    dq: list[float]
    wrench: Six = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    gripper: float | None = None
    grip_done: int = 0
    grasping: bool = False
    speed_scale: float = 1.0
    pose: list[float] | None = None
    """The tool's position and `quat_xyzw` at this `q`, by the robot's own account. The host will not
    move an arm whose model disagrees. It looks at the first reading after each start and recovery."""
    fault: str | None = None
    """Why the robot has stopped, and what to do about it."""
    external_torque: list[float] = []


class Command(Struct, gc=False):
    """What the robot is to do for one period: checked, continuous and within the arm's limits."""

    q: list[float]
    dq: list[float]
    tau: list[float]
    """Feed-forward torque, without gravity."""
    stiffness: float = 1.0
    """The share of the table's joint stiffness."""
    guide: bool = False
    """Let a hand move the arm. `q` and `dq` are then the measured ones, and `tau` still applies."""


class ArmDriver(Protocol):
    """Adapts one robot. Each period the host calls `read`, then `write`, and neither may block.

    Raise DeviceError, in plain words, for whatever goes wrong. The host then brakes and latches the
    fault, but goes on reading and writing: a robot that has stopped by itself, or has lost its link,
    must ignore `write` until `recover`.

    A driver may also have:

    - `stop_gripper()`, which halts the grip under way, and never lets go of what the fingers hold;
    - `set_payload(mass, centre)`, after which `arm.tool` shows the new load;
    - `tare()`, to zero a force sensor, which is called when the cell starts and when the user asks;
    - `await_reading(timeout)`, which waits for the robot's next state, so that the host runs by its clock;
    - `handle(request, progress)`, for requests of its own;
    - a static `diagnose(config) -> list[Finding]`, which checks the device without moving it.
    """

    arm: Arm
    """As it really is, with the robot's calibration, tool and load."""

    def __init__(self, config: CellConfig) -> None:
        """Connect, and leave the arm standing where it is."""

    def read(self, now: float) -> Reading: ...

    def write(self, command: Command) -> None: ...

    def grip(self, grip: Grip) -> None:
        """Start the gripper, and return. Readings show `grip.id` once it has finished."""

    def recover(self) -> None:
        """Clear the robot's errors, reconnect if need be, and stand still. This may take seconds."""

    def close(self) -> None: ...


def find_driver(name: str) -> Any:
    """The class that an entry point of this name, or `module:Class`, stands for."""
    installed = entry_points(group=GROUP)
    if ":" not in name and name not in installed.names:
        raise ConfigError(
            f"there is no driver {name!r}; give one of {', '.join(sorted(installed.names))}, or module:Class"
        )
    try:
        return (EntryPoint(name, name, GROUP) if ":" in name else installed[name]).load()
    except (ImportError, AttributeError, AssertionError, ValueError) as error:
        raise ConfigError(f"the driver {name!r} cannot be loaded: {error}") from None


def read_options(config: CellConfig, schema: type[Options]) -> Options:
    """The cell file's `[arm.options]`, checked against a driver's own Struct."""
    arm = config.arm
    if not hasattr(schema, "realism"):  # a robot's cell file may say how imperfect its stand-in is
        arm = msgspec.structs.replace(arm, options={k: v for k, v in arm.options.items() if k != "realism"})
    return convert_options("arm", arm, schema)


def convert_options(
    key: str, device: ArmConfig | CameraConfig | TrackerConfig, schema: type[Options]
) -> Options:
    """The options of the arm, tracker or camera that stands under `key` in the cell file."""
    try:
        return msgspec.convert(device.options, schema)
    except msgspec.ValidationError as error:
        fields = msgspec.structs.fields(schema)  # type: ignore[arg-type]
        problem = str(error).replace("`$.", "`")
        for field in fields:
            if get_origin(field.type) is Literal and problem.endswith(f"at `{field.name}`"):
                given, choices = device.options[field.name], " or ".join(map(repr, get_args(field.type)))
                raise ConfigError(f"{key}.options.{field.name} is {given!r}: it must be {choices}") from None
        known = ", ".join(field.name for field in fields)
        raise ConfigError(f"{key}.options: {problem}. The {device.driver} driver takes {known}") from None
