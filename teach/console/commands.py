"""What a page can ask for. Each travels as JSON, with its class's name under `type`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from hilctl.messages.teach import Kind

Step = Literal["teach", "learn", "run", "library"]
Seconds = Annotated[float, Meta(ge=0)]
_Metres = Annotated[float, Meta(ge=-10, le=10)]
_Part = Annotated[float, Meta(ge=-1.001, le=1.001)]
Point = tuple[_Metres, _Metres, _Metres]
"""In the base frame."""
Turn = tuple[_Part, _Part, _Part, _Part]
"""`quat_xyzw`."""


class PageCommand(Struct, tag=True, forbid_unknown_fields=True, kw_only=True):
    stamp: float = 0.0
    """When the user gave it, on the console's clock. Without one, it is too old to move anything."""


class Show(PageCommand):
    step: Step


class Confirm(PageCommand):
    question: int
    yes: bool


class Dismiss(PageCommand):
    pass


# The arm


class Stop(PageCommand):
    pass


class Recover(PageCommand):
    pass


class Guide(PageCommand):
    pass


class Teleop(PageCommand):
    pass


class Home(PageCommand):
    pass


class Jog(PageCommand):
    """A step of the tool: `offset` in m, and `turn` as a rotation vector, along the axes of `frame`."""

    offset: Point
    turn: Point
    frame: Literal["base", "tool"]


class SavePose(PageCommand):
    name: str


class GoTo(PageCommand):
    """A saved pose, or through a saved sequence."""

    ref: str


class SetGripper(PageCommand):
    to: Literal["open", "close"]


# The simulated hand and scene


class GrabTool(PageCommand):
    pass


class MoveTool(PageCommand):
    position: Point
    quat_xyzw: Turn | None = None


class ReleaseTool(PageCommand):
    pass


class ReachFor(PageCommand):
    """The hand takes the tool to this object."""

    name: str


class SetOutObjects(PageCommand):
    pass


class PlaceObject(PageCommand):
    name: str
    position: Point
    quat_xyzw: Turn | None = None


class ClearObjects(PageCommand):
    pass


# Teach and Learn


class Record(PageCommand):
    name: str
    source: str = "arm"
    follow: bool = False
    task: str = ""


class EndTake(PageCommand):
    keep: bool
    success: bool | None = None


class ChooseDemo(PageCommand):
    ref: str


class Trim(PageCommand):
    start: Seconds
    end: Seconds


class Learn(PageCommand):
    ref: str
    """What the page showed."""
    model: str
    relative_to: list[str] | None = None
    press: float | Literal["recorded"] | None = None
    pull: float | None = None
    search: float | None = None
    impedance: tuple[float, float, float] | None = None


# Run


class ChooseSkill(PageCommand):
    ref: str


class StartRun(PageCommand):
    ref: str
    """What the page showed, since another page may just have chosen something else."""


class Correct(PageCommand):
    """Run it softly, and learn from where the tool is led."""

    ref: str


class GripHere(PageCommand):
    pass


class Resume(PageCommand):
    pass


class Finish(PageCommand):
    pass


class ReviewRun(PageCommand):
    """Show or hide the last run's path, error and force."""

    shown: bool


class Speed(PageCommand):
    speed: Annotated[float, Meta(ge=0, le=100)]


class MoveGoal(PageCommand):
    position: Point
    quat_xyzw: Turn | None = None


class ResetGoal(PageCommand):
    pass


class AddObstacle(PageCommand):
    pass


class MoveObstacle(PageCommand):
    index: int
    position: Point


class SizeObstacle(PageCommand):
    index: int
    radius: Annotated[float, Meta(ge=0.01, le=10)]


class RemoveObstacle(PageCommand):
    index: int


# The library


class Browse(PageCommand):
    kind: Kind
    ref: str


class ShowPictures(PageCommand):
    """Of the browsed take, this far through it."""

    share: Annotated[float, Meta(ge=0, le=1)]


class SetNote(PageCommand):
    kind: Kind
    ref: str
    text: str


class MarkTake(PageCommand):
    ref: str
    success: bool | None = None
    task: str | None = None


class Rename(PageCommand):
    name: str
    new: str


class Remove(PageCommand):
    kind: Kind
    ref: str


class UndoRemove(PageCommand):
    pass


class Export(PageCommand):
    kind: Kind
    ref: str


class ExportDataset(PageCommand):
    name: str


class Import(PageCommand):
    """One piece of a file."""

    name: str
    size: int
    offset: int
    data: bytes
