"""What control publishes and answers."""

from enum import IntEnum
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct, field

from hilctl.messages import Motion, Packed, Quaternion, Request, Six, Triple
from hilctl.messages.commissioning import Commissioning
from hilctl.messages.options import LiveOptions, RunOptions

Mode = Literal["hold", "guide", "teleop", "run", "stream", "fault"]
Outcome = Literal["running", "finished", "contact", "stopped", "replaced", "failed", "fault"]
Reason = Literal["missed_grasp", "dropped", "blocked"]


class Steering(IntEnum):
    """Who moves the arm."""

    NOBODY = 0
    HAND = 1
    """A hand on the arm, or anything else that it yields to."""
    OPERATOR = 2
    """Someone who holds a tracker's grip."""
    PROGRAM = 3
    """A run, a plain move or a stream."""


class Status(Struct, kw_only=True, gc=False):
    """The cell at one moment. `position`, `quat_xyzw`, `q` and `dq` are measured."""

    seq: int = 0
    stamp: float = 0.0
    mode: Mode
    fault: str | None = None
    model: str | None = None
    """What is running, or ran last."""
    run: int = 0
    """That run's id."""
    options: RunOptions = field(default_factory=RunOptions)
    """Those in force in that run, with every change since it began."""
    failure: str | None = None
    """Why that run did not do what was shown."""
    stage: Literal["approach", "motion", "gripper", "lost", "stopping"] | None = None
    """`gripper` and `lost` wait: for the gripper, and for a tracked body to return."""
    phase: float = 0.0
    duration: float = 0.0
    speed: float = 1.0
    q: list[float] = []
    dq: list[float] = []
    position: Triple = (0.0, 0.0, 0.0)
    quat_xyzw: Quaternion = (0.0, 0.0, 0.0, 1.0)
    wrench: Six = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    gripper: float | None = None
    gripper_busy: bool = False
    grasping: bool = False
    target: list[float] = []
    """Where the model is at this phase: a pose, or joints."""
    yielding: float = 0.0
    """From 0, running free, to 1, giving way to a hand."""
    waiting_for: str | None = None
    """Why a run stands still, or what else pushes on the arm, as a sentence."""
    limit: str | None = None
    """The limit that is slowing or deflecting the arm."""
    load: float = 0.0
    """kg that the arm carries beyond its configured payload."""
    correcting: bool = False
    """The run goes with a hand, and learns from it."""
    clutch: bool = False
    released_because: str | None = None
    """Why the clutch let go, or did not engage."""
    ticks: int = 0
    late_ticks: int = 0
    interruptions: int = 0
    """Counts every stop, fault and change of mode that must cancel a move still being planned."""
    processes: dict[str, int] = {}
    """Name to pid. The client fills this in."""

    @property
    def steering(self) -> Steering:
        if self.clutch:
            return Steering.OPERATOR
        if self.mode == "guide" or self.yielding > 0.5:
            return Steering.HAND
        return Steering.PROGRAM if self.mode in ("run", "stream") else Steering.NOBODY

    @property
    def intervention(self) -> bool:
        """Whether a hand or an operator has taken over from a program."""
        return self.mode in ("run", "stream") and self.steering != Steering.PROGRAM


class GripEvent(Struct):
    """The gripper starts to move at phase `start`, and the motion does not pass `end` before it is done."""

    start: float
    end: float
    width: float
    grasp: bool = False
    """Close on whatever is there, with the cell's force."""
    holds: bool = False
    """The run fails unless the fingers then hold something."""


class Following(Struct):
    """A tracked body that a run keeps its frame, its goal or one of its objects on."""

    body: str
    role: Literal["frame", "goal"]
    pose: Annotated[list[float], Meta(min_length=7, max_length=7)]
    """Where it was last seen."""
    held: bool = False
    """It is in the gripper, and counts as still at that pose."""
    object: str | None = None
    """The model's name for it, where the frame is one of several."""


class Segment(Struct, kw_only=True):
    """One checked part of a move, ready to step."""

    stage: Literal["approach", "motion"]
    state: bytes
    """The model's run record."""
    table: Packed
    """The model's table."""
    retimed: Packed
    """Rows at even steps of phase: the phase, its fastest rate, then the joints."""
    grips: list[GripEvent] = []
    stiffness: float = 1.0
    yield_force: float = 0.0
    contact: Packed | None = None
    """What the task does in contact, at each row of the table."""
    offset: Six | None = None
    """From the path to where the segment begins: a translation and a rotation vector."""


class ControlRequest:
    service: ClassVar[str] = "control"


class GetStatus(ControlRequest, Request[Status]):
    patience: ClassVar[float] = 1.0


class Stop(ControlRequest, Request[int]):
    """Brake along the path and hold. The reply is the new count of interruptions."""

    patience: ClassVar[float] = 0.5
    outcome: Literal["stopped", "replaced"] = "stopped"
    """`stopped` halts the fingers too. `replaced` makes way for what comes next, and lets a grip finish."""
    interruptions: int | None = None
    """If given, the stop belongs to a planned move, and is refused when the count has changed."""


class BeginMove(Motion, ControlRequest, Request[int]):
    """The count of interruptions, for a move or a take that teach is to prepare.

    Unlike `GetStatus`, it is refused if a stop overtakes it, so the count never includes that stop.
    """


class Guide(Motion, ControlRequest, Request[None]):
    interruptions: int | None = None


class Teleoperate(Motion, ControlRequest, Request[None]):
    body: str | None = None
    """By default, the first body whose clutch is pressed."""
    scale: float | None = None
    interruptions: int | None = None


class MoveGripper(Motion, ControlRequest, Request[None]):
    width: float | None
    """None opens fully, and 0 grasps."""
    force: float | None = None


class RecoverControl(ControlRequest, Request[None]):
    """Leave the fault mode, once the arm's state shows this epoch."""

    epoch: int


class Execute(Motion, ControlRequest, Request[None]):
    """Start a checked move. While another runs, blend into it."""

    run: int
    name: str
    segments: list[Segment]
    interruptions: int
    after: int
    """The latest run when this one was checked, which must still be the latest."""
    q: list[float]
    """The reference's joints at that time."""
    blend: bool = False
    """That run is under way, and this one takes its place without stopping."""
    take_over: bool = False
    """Join near the running phase, not at the beginning."""
    ready: GripEvent | None = None
    """How the fingers are to stand before the motion begins."""
    following: list[Following] = field(default_factory=list)
    options: RunOptions = field(default_factory=RunOptions)
    check_grasp: bool = True
    """Fail if a grasp finds nothing, or if what is held is lost."""
    load_radius: float = 0.0
    """Of the ball round the tool point that obstacles must keep out of, for what the gripper holds."""


class Adjust(Motion, ControlRequest, Request[None], forbid_unknown_fields=True):
    """Change how the running motion goes along its path. A new path is teach's to check: see `AdjustRun`."""

    speed: float | None = None
    finish: bool = False
    """Bring a repeating motion to its end."""


class Revise(Adjust, kw_only=True):
    """Change the path of the running motion, as preflight has checked it."""

    run: int
    changes: LiveOptions
    """With each body's pose in place of its name."""
    retimed: Packed
    following: list[Following]


class Report(Struct):
    outcome: Outcome
    fault: str | None = None
    """Why it ended on a fault, or failed."""
    reason: Reason | None = None
    contact: list[float] | None = None
    """The tool's pose where it met `until_force`."""
    warnings: list[str] = []
    """What may have gone wrong although the arm did all that was shown, as sentences."""


class GetOutcome(ControlRequest, Request[Report]):
    run: int


class Checkpoint(Struct, kw_only=True):
    """Where a run is, or where it ended."""

    outcome: Outcome
    state: bytes
    """The model's run record."""
    offset: list[float]
    """Of the model from its learned path."""
    speed: float
    """The last that was no pause."""
    approaching: bool
    next_grip: float
    """The phase of the first grip that has not been made."""
    following: list[Following]
    idle: float
    """Seconds since it ended."""
    displaced: Six | None = None
    """How far contact had led the tool off the path."""
    table: Packed | None = None
    """The model's table, if a correction has changed the height of a grasp and its release."""


class Snapshot(Struct):
    """The reference as it is now, for preflight to start from."""

    status: Status
    q: list[float]
    dq: list[float]
    last_run: Checkpoint | None = None
    closed: bool = False
    """The fingers hold something, or have closed to grasp."""
    resting_wrench: list[float] = []
    """The reading when the arm last came to rest."""


class GetSnapshot(ControlRequest, Request[Snapshot]):
    pass


class Tune(ControlRequest, Request[None]):
    """Take the delay and the friction from a commissioning of this arm, while it holds."""

    commissioning: Commissioning


class GetCommissioning(ControlRequest, Request[Commissioning | None]):
    """The one that control has. It is in force unless the cell has changed since."""
