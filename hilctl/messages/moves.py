"""Plain moves, and what preflight makes of a run."""

from typing import Any, TypeAlias

from msgspec import Struct

from hilctl.geometry.poses import pose_numbers
from hilctl.messages import Packed, Triple


class MoveTo(Struct, tag=True):
    """A move to a pose, as a step of a sequence. It takes the arguments of `cell.move_to`."""

    pose: Any
    """A pose in the base frame, a position alone, or a saved pose's name."""
    speed: float = 0.1
    """The tool's greatest speed, in m/s."""
    straight: bool = True
    """Whether the tool goes in a line. If not, the joints take the shortest way that is free."""
    joints: list[float] = []
    """For a saved pose, the joint angles that the arm had there."""

    def __post_init__(self) -> None:
        self.pose = self.pose if isinstance(self.pose, str) else pose_numbers(self.pose)


class MoveBy(Struct, tag=True):
    """A straight move from where the last step ends. It takes the arguments of `cell.move_by`."""

    offset: Any = (0.0, 0.0, 0.0)
    """How far to move, in m."""
    frame: str = "base"
    """`base` or `tool`: whose axes `offset` and `turn` are along."""
    turn: Any = (0.0, 0.0, 0.0)
    """A turn about the tool point, as a rotation vector in rad."""
    speed: float = 0.1
    """The tool's greatest speed, in m/s."""


class MoveJoints(Struct, tag=True):
    """A move of the joints by the shortest way that is free, as a step of a sequence."""

    q: Any
    """The joint angles to end at, in rad."""


Move: TypeAlias = MoveTo | MoveBy | MoveJoints


class Started(Struct, kw_only=True):
    run: int
    name: str
    duration: float | None
    """Expected seconds, the approach included; None if it repeats until stopped."""
    approach: float = 0.0
    swapped: bool = False
    """It blended into a run that was under way."""
    notes: list[str] = []
    """What the user should know, such as that the limits slow it down."""


class Preview(Struct, kw_only=True):
    """What a run would do."""

    path: Packed
    """Rows of phase, then the tool's pose."""
    duration: float | None = None
    """Expected seconds; None if it repeats until stopped."""
    notes: list[str] = []
    """What the user should know, such as that the limits slow it down."""
    swapped: bool = False
    """It would blend into the run that is under way."""
    objection: str | None = None
    """Why the run would be refused; None if it would not."""
    objection_position: Triple | None = None
    """Where on the path that is, in the base frame."""
    needs_confirmation: bool = False
    """The objection is only that a large change of configuration needs a yes."""
