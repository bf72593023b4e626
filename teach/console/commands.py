"""What a page can ask for. Each travels as JSON, with its class's name under `type`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Step = Literal["teach", "learn", "run"]
Seconds = Annotated[float, Meta(ge=0)]


class PageCommand(Struct, tag=True, forbid_unknown_fields=True, kw_only=True):
    stamp: float = 0.0
    """When the user gave it, on the console's clock. Without one, it is too old to move anything."""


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


class SetGripper(PageCommand):
    to: Literal["open", "close"]


class Drag(PageCommand):
    """The pointer is down in the view. This dates the view's own messages, which have no stamp."""

    first: bool


class Show(PageCommand):
    step: Step


class Record(PageCommand):
    name: str
    source: str = "arm"
    follow: bool = False


class EndTake(PageCommand):
    keep: bool


class ChooseDemo(PageCommand):
    ref: str


class Trim(PageCommand):
    start: Seconds
    end: Seconds


class Learn(PageCommand):
    model: str


class ChooseSkill(PageCommand):
    ref: str


class StartRun(PageCommand):
    ref: str
    """What the page showed, since another page may just have chosen something else."""


class Resume(PageCommand):
    pass


class Finish(PageCommand):
    pass


class Speed(PageCommand):
    speed: Annotated[float, Meta(ge=0.1, le=2)]


class ResetGoal(PageCommand):
    pass


class AddObstacle(PageCommand):
    pass


class SizeObstacles(PageCommand):
    radius: Annotated[float, Meta(ge=0.01, le=0.3)]


class ClearObstacles(PageCommand):
    pass


class Confirm(PageCommand):
    question: int
    yes: bool


class Dismiss(PageCommand):
    pass
