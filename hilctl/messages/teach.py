"""What teach answers: about the library, takes and moves."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from msgspec import Struct, field

from hilctl.messages import Motion, Packed, Request
from hilctl.messages.moves import Move, Preview, Started
from hilctl.messages.options import LiveOptions, RunOptions

if TYPE_CHECKING:
    from hilctl.trajectory import Trajectory


class TeachRequest:
    service: ClassVar[str] = "teach"
    patience: ClassVar[float] = 30.0


class LibraryRequest(TeachRequest):
    """Needs no arm, and so can also be answered where no cell is running."""


class PackedTrajectory(Struct):
    """A Trajectory on its way between processes."""

    t: Packed
    channels: dict[str, Packed]
    labels: dict[str, str] = {}
    """Its `relative_to` and `arm`."""

    @classmethod
    def of(cls, trajectory: "Trajectory") -> Self:
        from hilctl.messages.packing import pack

        channels = {name: pack(values) for name, values in trajectory.channels().items()}
        return cls(pack(trajectory.t), channels, trajectory.labels())

    def trajectory(self) -> "Trajectory":
        from hilctl.messages.packing import unpack
        from hilctl.trajectory import Trajectory

        channels = {name: unpack(values) for name, values in self.channels.items()}
        return Trajectory.of(unpack(self.t), channels, self.labels)


Kind = Literal["demo", "model", "sequence"]
MAX_BUNDLE = 1 << 30
"""Bytes of a skill's file."""


class Part(Struct, frozen=True, gc=False):
    """What a model was learned from, after trimming: in seconds since the demonstration's first sample."""

    demo: str
    start: float
    end: float


class Entry(Struct, frozen=True, gc=False):
    """One version of a demonstration, a model or a sequence in the library."""

    kind: Kind
    """`demo`, `model` or `sequence`. A saved pose is a sequence."""
    name: str
    version: int
    """Counts from 1 for each name and kind."""
    created: float = 0.0
    """Seconds since the epoch."""
    duration: float = 0.0
    """In s."""
    size: int = 0
    """Bytes."""
    model_kind: str | None = None
    """For a model, its kind, such as `pmds`."""
    demo: str | None = None
    """The demonstration that a model was learned from; of several, the first."""
    finished: bool = True
    """False for a take that is still being recorded, or was interrupted."""
    problem: str | None = None
    """Why it cannot be read."""
    relative_to: str | None = None
    """The tracked body in whose frame the poses are."""
    note: str = ""
    """What a user has attached with `note`."""
    parts: tuple[Part, ...] = ()
    """For a model, the part of each demonstration that it was learned from."""
    options: dict[str, Any] = {}
    """The keywords that `learn` was given for a model, besides its kind and its name."""
    task: str = ""
    """What a demonstration shows, in words."""
    success: bool | None = None
    """Whether it achieved that; None if nobody has said."""
    named_by: tuple[str, ...] = ()
    """In the answer to `remove`: the sequences that would have run this version."""
    left_out: tuple[str, ...] = ()
    """In the answer to an export: which of its "pictures", "task", "success" and "note" the file lacks."""

    def __hash__(self) -> int:
        return hash((self.kind, self.name, self.version))

    @property
    def ref(self) -> str:
        """`name@version`."""
        return f"{self.name}@{self.version}"

    def source_in(self, entries: "list[Entry]") -> str | None:
        """This model's demonstration, unless that is gone or damaged, or a later one took its number."""
        demos = (each for each in entries if each.kind == "demo" and not each.problem)
        return next((d.ref for d in demos if d.ref == self.demo and d.created <= self.created), None)


class ListLibrary(LibraryRequest, Request[list[Entry]]):
    removed: bool = False
    """List the bin."""


class Remove(LibraryRequest, Request[list[Entry]]):
    ref: str
    """A bare name stands for all its versions."""
    kind: Kind | None = None


class Restore(LibraryRequest, Request[list[Entry]]):
    ref: str
    kind: Kind | None = None


class Rename(LibraryRequest, Request[list[Entry]]):
    name: str
    new: str


class SetNote(LibraryRequest, Request[list[Entry]]):
    ref: str
    text: str
    kind: Kind | None = None


class Mark(LibraryRequest, Request[Entry]):
    """Set a demonstration's task or success. None leaves either as it is."""

    ref: str
    success: bool | None = None
    task: str | None = None


class Bundle(Struct):
    """A skill's file, and the versions in it."""

    entries: list[Entry]
    file: Packed


class GetBundle(LibraryRequest, Request[Bundle]):
    ref: str


class AddBundle(LibraryRequest, Request[list[Entry]]):
    file: Packed
    name: str | None = None


class SaveSequence(LibraryRequest, Request[Entry]):
    name: str
    steps: list[str | Move]


class Imported(Struct):
    """What `import_demo` has added to the library."""

    ref: str
    """The new demonstration, as `name@version`."""
    samples: int
    """How many it has."""
    duration: float
    """In s."""
    notes: list[str] = []
    """How the file was read."""
    refs: list[str] = []
    """A version for each of a file's episodes. The fields above are of the last."""


class Exported(Struct):
    """A dataset that was written."""

    refs: list[str]
    """The takes in it, in the order of its episodes."""
    frames: int
    """How many it has, in all episodes."""
    notes: list[str]
    """What was left out, or is not as a policy would want it."""


class AddDemo(LibraryRequest, Request[Imported]):
    name: str
    samples: PackedTrajectory
    place_at: list[float] | None = None
    """Start the motion at this pose."""
    turn: bool = False
    """Turn the path along with the tool."""


class StoredDemo(Struct):
    entry: Entry
    samples: PackedTrajectory


class GetDemo(LibraryRequest, Request[StoredDemo]):
    ref: str


class GetVideo(LibraryRequest, Request[Packed]):
    """The file of one camera's pictures."""

    ref: str
    camera: str


class ListVideos(LibraryRequest, Request[list[str]]):
    """The cameras that a take was recorded with."""

    ref: str


class StoredModel(Struct):
    entry: Entry
    data: bytes


class GetModel(LibraryRequest, Request[StoredModel]):
    ref: str


class StoredRun(Struct):
    ref: str
    measured: PackedTrajectory


class GetRun(LibraryRequest, Request[StoredRun]):
    ref: str | None = None
    """By default the latest."""
    id: int | None = None
    """`Started.run`, in place of a reference."""


class RunSummary(Struct, kw_only=True):
    """One run's figures, each as its RMS and its worst. One that its log cannot give is None.

    Errors are from the model's target, after the approach: the tool's in m and rad, or the worst joint's in
    rad. The force is the length of the measured one throughout, in N.
    """

    ref: str
    """The run's log in the library."""
    model: str | None
    """What was run."""
    started: float
    """Seconds since the epoch."""
    outcome: str | None
    """None while it runs, or if teach did not see it end."""
    duration: float = 0.0
    position_rms: float | None = None
    position_worst: float | None = None
    orientation_rms: float | None = None
    orientation_worst: float | None = None
    joint_rms: float | None = None
    joint_worst: float | None = None
    force_rms: float | None = None
    force_worst: float | None = None
    yielded: float | None = None
    """Seconds for which the arm gave way by more than half."""
    problem: str | None = None
    """Why its log cannot be read."""


class ListRuns(LibraryRequest, Request[list[RunSummary]]):
    skill: str | None = None
    last: int = 20


class Learned(Struct, kw_only=True):
    """What `learn` has added to the library."""

    ref: str
    """The new model, as `name@version`."""
    kind: str
    """The kind of model, such as `pmds`."""
    demos: list[str]
    """The demonstrations that it was learned from."""
    duration: float
    """Of the model, in s."""
    rms: float
    """The RMS error, in m, or rad in joint space. For several demonstrations, it is to the path."""
    worst: float
    """The greatest error, in the same unit."""
    worst_angle: float = 0.0
    """The greatest error of orientation against a single demonstration, in rad."""
    joint_space: bool = False
    """Whether it is a model of the joints."""
    notes: list[str] = []
    """What the user should know, such as which object each part goes with."""


class Learn(LibraryRequest, Request[Learned], kw_only=True):
    demos: list[str]
    name: str | None = None
    """By default the first demonstration's."""
    model: str = "pmds"
    start: float | None = None
    end: float | None = None
    trim: bool = True
    """Drop the idle head and tail."""
    relative_to: list[str] | None = None
    """The recorded bodies to tie it to; by default those that the takes name."""
    options: dict[str, Any] = field(default_factory=dict)
    """For the model's `fit`."""
    skill: dict[str, Any] = field(default_factory=dict)
    """What `Model.with_skill` takes. An `impedance` may also be "spread"."""


class TakeState(Struct, kw_only=True):
    """The take that is under way, or else the last one."""

    id: int = 0
    """0 before the first take."""
    name: str = ""
    """The name under which it will be kept."""
    source: str = "arm"
    """`arm`, or the tracked body that is recorded."""
    stage: Literal["waiting", "countdown", "recording", "kept", "discarded", "none"] = "none"
    """`waiting` is for a body's `record` button."""
    countdown: float = 0.0
    """Seconds left until recording starts."""
    seconds: float = 0.0
    """How long it is so far."""
    samples: int = 0
    """How many it has so far."""
    saved: str | None = None
    """`name@version`, once it is kept."""
    ending: str = ""
    """What ended it, if that was neither a request nor its length."""
    faulted: bool = False
    """It ended early, on a fault of the arm or of the disk."""
    notes: list[str] = []
    """Missing samples and long dropouts, with their times."""
    silent_cameras: list[str] = []
    """Those that give no pictures now."""
    verdict: str = ""
    """What the `good` or the `redo` button made of it."""
    last: str = ""
    """What became of the last take that was kept, or why a reset failed, for a person in a headset."""
    can_reset: bool = False
    """Whether a `reset` was given for it."""
    resetting: int | None = None
    """While its client is to reset the arm: the count of interruptions when the button asked for that."""

    @property
    def under_way(self) -> bool:
        """Whether it has not ended yet."""
        return self.stage in ("waiting", "countdown", "recording")


class StartTake(Motion, TeachRequest, Request[TakeState], kw_only=True):
    name: str
    source: str = "arm"
    """`arm`, `TRACKER` or `TRACKER/BODY`."""
    guide: bool = True
    """Free the arm for a hand, when the arm is the source. Otherwise record whatever it does."""
    follow: bool = False
    """The arm follows the tracker, and its own motion is recorded."""
    relative_to: str | list[str] | None = None
    task: str = ""
    countdown: float = 3.0
    on_button: bool = False
    """Wait for the body's `record` button, not for the countdown."""
    reset: str | None = None
    """The saved pose or sequence that the `reset` button asks for while this take waits."""
    seconds: float | None = None
    interruptions: int
    """`Status.interruptions` when the user asked. A stop since then cancels the take."""
    lease: float | None = None
    """The take ends, and is kept, when no `GetTake` has named it for this long."""


class GetTake(TeachRequest, Request[TakeState]):
    patience: ClassVar[float] = 10.0
    id: int | None = None
    """By default the latest."""


class AddSample(TeachRequest, Request[None]):
    """One value of a channel of the user's own, for a take that is recording."""

    id: int
    channel: str
    value: float | list[float]
    stamp: float


class EndReset(Motion, TeachRequest, Request[TakeState]):
    """The reset is over, so the arm goes back to the operator."""

    id: int
    interruptions: int
    problem: str = ""
    """Why preflight refused it."""


class EndTake(TeachRequest, Request[TakeState]):
    id: int | None = None
    keep: bool = True


class OwnModel(Struct, tag=True):
    """A model that is not in the library."""

    data: bytes


class RunSkill(Motion, TeachRequest, Request[Started]):
    skills: list[str | OwnModel | Move]
    """References into the library, models or moves. Several are blended into one sequence."""
    options: RunOptions
    interruptions: int


class CheckSkill(TeachRequest, Request[Preview]):
    plans: ClassVar[bool] = True
    skills: list[str | OwnModel | Move]
    options: RunOptions


class GoHome(Motion, TeachRequest, Request[Started]):
    confirmed: bool
    interruptions: int


class ResumeRun(Motion, TeachRequest, Request[Started]):
    confirmed: bool
    interruptions: int


class AdjustRun(Motion, TeachRequest, Request[list[str]]):
    """Check a change of the running motion, and make it."""

    changes: LiveOptions
    interruptions: int
    finish: bool = False
