"""The interface of a motion source."""

from typing import Any, ClassVar, NamedTuple

from hilctl.arms.arm import Arm
from hilctl.config import CellConfig
from hilctl.control.gripper import Gripper
from hilctl.control.law import Law
from hilctl.errors import RefusedError
from hilctl.messages import Request
from hilctl.messages.arm import ArmState, Setpoint
from hilctl.messages.control import Mode, Report, Status
from hilctl.messages.trackers import Poses


class Context(NamedTuple):
    """What a source works with."""

    config: CellConfig
    arm: Arm
    law: Law
    gripper: Gripper


class Source:
    """Says in each tick what motion is wanted. The law then yields, and keeps every limit.

    A constructor takes a `Context` and the request. It checks them, and changes nothing.

    Attributes:
        id: By which `GetOutcome` tells how it ended; 0 if nobody will ask.
        ended: How the source ended. One that ends by itself sets this, and the arm then holds.
    """

    mode: ClassVar[Mode]
    id = 0
    ended: Report | None = None

    def __init__(self, context: Context) -> None:
        self.config, self.arm, self.law, self.gripper = context

    def start(self, previous: "Source", now: float) -> None:
        """Take the arm over from `previous`, or refuse before changing anything."""
        self.law.release()

    def observe(self, poses: Poses, now: float) -> None:
        """Take in a tracker's frame."""

    def handle(self, request: Request[Any], now: float) -> Any:
        """Answer a request that is meant for the source in force."""
        raise RefusedError(f"nothing is running to adjust; the arm is in {self.mode} mode")

    def step(self, state: ArmState, now: float) -> None:
        """Write the `law.task`, and the joint speeds that the reference wants. They are zero until then."""

    def annotate(self, setpoint: Setpoint) -> None:
        """Add what the source wanted in this tick, for the recorder."""

    def report(self, status: Status) -> None:
        """Add to the status."""
        if status.ticks and not self.law.at_rest:
            status.stage = "stopping"
