"""Targets that a client streams to control. See `docs/streaming.md`."""

from typing import ClassVar, Literal

from msgspec import Struct, field

from hilctl.messages import Motion, Packed, Request
from hilctl.messages.control import ControlRequest

Kind = Literal["pose", "joints", "twist"]


class Feedback(Struct):
    """What has kept the arm from its targets since the last reply."""

    limit: str | None = None
    """The limit that has slowed or deflected the arm."""
    intervention: Literal["hand", "teleop"] | None = None
    """A hand or an obstacle has made the arm yield, or an operator has steered it with a grip."""
    dropped: bool = False
    """These targets were not taken: their time was past, later ones came first, or an operator steers."""
    error: float = 0.0
    """m from the tool to where the stream now wants it, with 1 rad counted as 0.14 m; 0 for twists."""


class OpenStream(Motion, ControlRequest, Request[None]):
    """Take the arm, which holds still until the first target."""

    id: int
    """A random number above 0, which its requests carry. `GetOutcome` takes it too."""
    timeout: float = 0.25
    """Seconds after its last target at which the stream ends."""
    lease: float | None = 0.25
    """Seconds without any request, after which the client counts as dead even if its targets go on."""
    impedance: list[float] = field(default_factory=list)
    """As in `SetImpedance`."""
    interruptions: int | None = None


class StreamRequest(ControlRequest):
    """For the stream with that `id`. It is refused once that has ended."""

    id: int


class SendTargets(Motion, StreamRequest, Request[Feedback]):
    id: int
    kind: Kind
    targets: Packed
    """A row for each: a position and perhaps `quat_xyzw`, the joints, or (v, ω) along the base's axes."""
    stamp: float
    """When they were sent."""
    after: Packed | None = None
    """For each target, the seconds from `stamp` until the arm is to be there. Without, there is only one."""
    gripper: Packed | None = None
    """For each target, a width. 0 grasps."""


class GetFeedback(StreamRequest, Request[Feedback]):
    id: int


class SetImpedance(Motion, StreamRequest, Request[None]):
    id: int
    impedance: list[float]
    """N/m along the tool's axes, and perhaps N·m/rad about them. Empty for none."""


class KeepStream(StreamRequest, Request[None]):
    """Renew the lease."""

    patience: ClassVar[float] = 1.0
    id: int


class FinishStream(StreamRequest, Request[None]):
    """No more targets will come. The stream ends once the arm has reached the last, or can get no nearer."""

    id: int
