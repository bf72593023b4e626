"""The settings that are stored with a model."""

import numpy as np
from msgspec import Struct, structs

from hilctl.errors import InputError
from hilctl.models import checks
from hilctl.models.metric import LEVER
from hilctl.trajectory import Array

SCALINGS = ("blend", "talk", "rotate")


class Skill(Struct, frozen=True, forbid_unknown_fields=True):
    """How an arm carries itself while it runs the model."""

    stiffness: float = 1.0
    """A share of the cell's stiffness."""
    yield_force: float = 0.0
    """N of contact, beyond the usual, that is not taken for a hand."""
    press: float = 0.0
    """N along the tool's z."""
    check_grasp: bool = True
    """A run fails if a grasp finds nothing, or if what it holds is lost."""

    def __post_init__(self) -> None:
        checks.number("stiffness", self.stiffness, 0.1, 1.5)
        checks.number("yield_force", self.yield_force, 0, 100)
        checks.number("press", self.press, 0, 1000)


class LawParameters(Struct, frozen=True, forbid_unknown_fields=True):
    """How a run follows the path: u = r m + k e, for the path's twist m, its rate r and the error e."""

    gain: float = 3.0
    """k, 1/s: how fast an error decays."""
    weight: tuple[float, ...] | None = None
    """The diagonal of W."""
    coupling: bool = True
    """Whether the phase follows the realised motion, and not the clock."""
    scaling: str = "blend"
    """How the shape meets a new start or goal."""

    def __post_init__(self) -> None:
        structs.force_setattr(self, "gain", checks.number("the gain", self.gain, 0.001, 1000))
        checks.choice("scaling", self.scaling, SCALINGS)

    def metric(self, joints: int) -> Array:
        """W's diagonal, scaled so that a distance under it is in metres."""
        usual = np.full(joints, LEVER**2) if joints else np.repeat([1, LEVER**2], 3)
        if self.weight is None:
            return usual
        weight = checks.vector("the weight", self.weight, len(usual))
        if weight.min() <= 0:
            raise InputError(f"the weight is {weight.tolist()}; each part must be above 0")
        scaled: Array = weight * usual[0] / weight[: joints or 3].mean()
        return scaled
