"""Between an arm's driver and the rest of the cell."""

from typing import ClassVar

from msgspec import Struct

from hilctl.arms.arm import Arm
from hilctl.messages import Quaternion, Request, Six, Triple

Floats = bytes
"""Little-endian float64. A tick copies these in a third of the time that a list takes."""


class ArmState(Struct, gc=False):
    """The arm as measured, once in each cycle."""

    seq: int
    stamp: float
    epoch: int
    """Changes when the driver starts, recovers or takes a new payload. It then holds still until a
    setpoint of the new epoch arrives, and its watchdog runs from that one on."""
    q: list[float]
    dq: list[float]
    position: Triple
    quat_xyzw: Quaternion
    wrench: Six
    """What the world exerts on the tool, about the tool point, beyond the configured load."""
    gripper: float | None = None
    """The width between the fingers; None without a gripper."""
    grip_done: int = 0
    """The id of the last `Grip` that the gripper has finished, with or without success."""
    grasping: bool = False
    speed_scale: float = 1.0
    """How much the robot itself slows motion down, as by a UR's speed slider."""
    fault: str | None = None
    """Why the driver has stopped the arm, and what to do. It stays until `RecoverArm`."""
    external_torque: list[float] = []
    """What the world exerts on each joint, beyond the configured load. Empty if the arm cannot tell."""
    tares: int = 0
    """Counts each `TareArm`. Control takes the readings that follow a change as their bias."""

    @property
    def grasp_reading(self) -> bool | None:
        """`grasping`, or None without a gripper."""
        return None if self.gripper is None else self.grasping


class Grip(Struct, frozen=True, gc=False):
    """What the gripper is to do. It is repeated in every setpoint, and acted on when `id` changes."""

    id: int
    width: float
    force: float = 0.0
    """Above zero, close on whatever is there and hold it with this force."""
    stop: bool = False
    """Cut this grip short, without letting go of anything. `id` stays, so a driver that knows nothing of
    this field finishes the move."""


class Setpoint(Struct, gc=False):
    """Control's answer to a state. The fields after `grip` are for the recorder; a driver ignores them."""

    seq: int
    stamp: float
    epoch: int
    answers: int
    """The `seq` of the state that it was computed from."""
    q: list[float]
    dq: list[float]
    tau: list[float]
    """Feed-forward torque, without gravity. A position servo ignores it."""
    guide: bool = False
    """Let a hand move the arm freely. `q` and `dq` then follow the measured ones."""
    stiffness: float = 1.0
    """The share of the arm table's joint stiffness to use."""
    grip: Grip | None = None
    reference_pose: Floats = b""
    """The reference's `T_base_tool`, before smoothing."""
    reference_q: Floats = b""
    yielding: float = 0.0
    """From 0, running free, to 1, giving way to a hand."""
    run: int = 0
    """The id of the run that this tick belongs to, or 0. The fields below are set only in a run."""
    model: str | None = None
    approach: bool | None = None
    """The arm is on its way to the start of the motion."""
    phase: float | None = None
    target_pose: Floats = b""
    """Where the model is at this phase. A model in joint space sets `target_q` instead."""
    target_q: Floats = b""
    correction: Floats = b""
    """In a correction run: the offset along and about the target's axes, a `Lead`, and the unled phase."""

    @property
    def grip_width(self) -> float | None:
        """The width that the gripper was last told, or 0 for a grasp; None if it has no order in force."""
        return None if self.grip is None or self.grip.stop else 0.0 if self.grip.force else self.grip.width


class DescribeArm(Request[Arm]):
    """The arm as it really is, with the robot's own calibration, tool and load."""

    service: ClassVar[str] = "arm"


class HaltArm(Request[None]):
    """Brake and latch a fault, whatever control says."""

    service: ClassVar[str] = "arm"
    reason: str


class RecoverArm(Request[int]):
    """Clear the driver's and the robot's fault, and hold where the arm is. The reply is the new epoch."""

    service: ClassVar[str] = "arm"
    patience: ClassVar[float] = 30.0


class SetPayload(Request[None]):
    """Tell the robot what it carries, while it stands still. `DescribeArm` then shows it as the tool's."""

    service: ClassVar[str] = "arm"
    patience: ClassVar[float] = 10.0
    mass: float
    """kg of everything on the flange, the tool included."""
    centre: Triple
    """Its centre of mass, in the flange's frame."""
    seconds: float | None = None
    """For a trial: after so long, the earlier payload comes back, even if the asker has died."""


class TareArm(Request[None]):
    """Zero the force reading, while the arm stands still. The asker vouches that nothing touches it."""

    service: ClassVar[str] = "arm"
