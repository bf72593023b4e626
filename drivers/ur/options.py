"""The `[arm.options]` of a UR."""

from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from hilctl.config import Section


class RobotiqModel(NamedTuple):
    """A gripper's full opening, in m, the range of its force, in N, and its position counts."""

    width: float
    closed: int
    """The position count, of 255, at which the fingers meet."""
    weakest: float
    strongest: float
    opened: int = 3

    def count(self, width: float) -> int:
        return round(self.closed - (self.closed - self.opened) * width / self.width)

    def width_at(self, count: int) -> float:
        return self.width * min(max((self.closed - count) / (self.closed - self.opened), 0.0), 1.0)


ROBOTIQ = {
    "2f-85": RobotiqModel(0.085, 230, 20, 235),
    "2f-140": RobotiqModel(0.14, 230, 10, 125),
    "hand-e": RobotiqModel(0.05, 250, 20, 185),
}


class UROptions(Section, kw_only=True):
    lookahead: Annotated[float, Meta(ge=0.03, le=0.2)] = 0.03
    gain: Annotated[float, Meta(ge=100, le=2000)] = 2000.0
    gripper: Literal["none", "2f-85", "2f-140", "hand-e", "digital"] = "none"
    # A digital gripper's:
    output: Annotated[int, Meta(ge=0, le=7)] = 0
    on_tool: bool = False
    closes_when: Literal["high", "low"] = "high"
    width: Annotated[float, Meta(gt=0, le=1)] = 0.05
    seconds: Annotated[float, Meta(ge=0, le=10)] = 0.5

    def __post_init__(self) -> None:
        if self.on_tool and self.output > 1:
            raise ValueError(f"output is {self.output}, but the tool connector has only 0 and 1")

    @property
    def gripper_width(self) -> float:
        if self.gripper in ROBOTIQ:
            return ROBOTIQ[self.gripper].width
        return self.width if self.gripper == "digital" else 0.0
