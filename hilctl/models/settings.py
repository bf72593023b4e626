"""The settings that are stored with a model."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from msgspec import Struct, structs

from hilctl.errors import InputError
from hilctl.models import checks
from hilctl.models.metric import LEVER
from hilctl.trajectory import Array

SCALINGS = ("blend", "talk", "rotate")


MOST_KEYS = 10_000


class Skill(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How an arm carries itself while it runs the model."""

    stiffness: float = 1.0
    """A share of the cell's stiffness."""
    yield_force: float = 0.0
    """N of contact, beyond the usual, that is not taken for a hand."""
    press: float | Literal["recorded"] = 0.0
    """N on the surface under its stroke, or the take's own force."""
    check_grasp: bool = True
    """A run fails if a grasp finds nothing, or if what it holds is lost."""
    impedance: tuple[tuple[float, float, float, float, float, float, float], ...] = ()
    """Rows of a phase, N/m along the tool's axes, and N·m/rad about them, or zeros for the arm's own."""
    pull: float = 0.0
    """N that a drawer or a door may resist with, while it leads the tool across the path."""
    search: float = 0.0
    """m from the end of the path, within which it feels for an opening."""
    parts: tuple["SkillSpan", ...] = ()
    """Of a sequence: each has its own `press`, `impedance`, `pull` and `search`."""

    def __post_init__(self) -> None:
        for name, lowest, highest in _RANGES:
            if name != "press" or self.press != "recorded":
                structs.force_setattr(self, name, checks.number(name, getattr(self, name), lowest, highest))
        structs.force_setattr(self, "check_grasp", bool(self.check_grasp))
        structs.force_setattr(self, "impedance", impedance_keys(self.impedance))
        if len(asked := [name for name in self.in_contact if name != "impedance"]) > 1:
            raise InputError(
                f"a skill cannot both {asked[0]} and {asked[1]}; learn two, and run them in sequence"
            )
        if self.parts and self.in_contact:
            raise InputError(
                f"this sequence's skills have their own contact settings; set {self.in_contact[0]} on those"
            )

    @property
    def in_contact(self) -> list[str]:
        """The names of the contact settings that are in use."""
        return [name for name in ("press", "pull", "search", "impedance") if getattr(self, name)]

    def common(self) -> "Skill":
        """Only the settings that all steps of a sequence share."""
        return Skill(self.stiffness, self.yield_force, check_grasp=self.check_grasp)

    def in_parts(self, duration: float) -> tuple["SkillSpan", ...]:
        return self.parts or (SkillSpan(0.0, duration, self),)

    def shifted(self, *delays: float) -> "Skill":
        """With its impedance coming later by each of these seconds in turn."""
        keys = [(key[0] + delay, *key[1:]) for delay in delays for key in self.impedance]
        return structs.replace(self, impedance=sorted(keys)) if len(self.impedance) > 1 else self


class SkillSpan(Struct, frozen=True, forbid_unknown_fields=True):
    """The phases between which one skill of a sequence holds."""

    begin: float
    end: float
    skill: Skill


_RANGES = (
    ("stiffness", 0.1, 1.5),
    ("yield_force", 0, 100),
    ("press", 0, 1000),
    ("pull", 0, 100),
    ("search", 0, 0.02),
)


def impedance_keys(given: Any) -> tuple[tuple[float, ...], ...]:
    """`Skill.impedance`, from three or six numbers, a mapping from phases to those, or its own rows."""
    if given is None or (isinstance(given, tuple | list) and not given):
        return ()
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif isinstance(given, tuple | list) and all(isinstance(row, tuple | list) and row for row in given):
        pairs = [(row[0], row[1:]) for row in given]
    else:
        pairs = [(0.0, given)]
    checks.number("the number of impedances", len(pairs), 1, MOST_KEYS)
    keys = []
    for phase, values in pairs:
        numbers = [*checks.vector("the impedance", values, 3, 6).tolist(), 0.0, 0.0, 0.0][:6]
        for k, value in enumerate(numbers[: 6 if any(numbers[3:]) else 3]):
            what = f"the impedance {'along' if k < 3 else 'about'} {'xyz'[k % 3]}"
            checks.number(what, value, *((20, 20_000) if k < 3 else (1, 500)))
        keys.append((checks.number("the phase of an impedance", phase, -1e7, 1e7), *numbers))
    if len({bool(key[4]) for key in keys}) > 1:
        raise InputError("give three numbers for the impedance at every phase, or six at every phase")
    return tuple(sorted(keys))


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
