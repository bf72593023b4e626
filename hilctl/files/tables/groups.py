"""Gathers columns whose names differ only in an axis or a number, and says what they could be."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..units import ANGLES
from . import words as w
from .headings import Heading

PLACES = ("position", "transform")
ORIENTATIONS = ("quat_xyzw", "quat", "matrix", "rotvec", "rpy", "angles")
"""From the form that leaves least open to the one that leaves most."""
GRIPPERS = ("gripper", "fingers")


@dataclass(frozen=True)
class Group:
    """Columns that make one channel, in the channel's order."""

    form: str
    """One of those above, joints or wrench. `quat` and `angles` do not state their order."""
    headings: tuple[Heading, ...]

    @property
    def words(self) -> tuple[str, ...]:
        return self.headings[0].words

    @property
    def owner(self) -> frozenset[str]:
        return self.headings[0].owner

    @property
    def is_commanded(self) -> bool:
        return self.headings[0].is_commanded

    @property
    def columns(self) -> list[int]:
        return [heading.column for heading in self.headings]


def families(headings: Sequence[Heading]) -> list[tuple[Heading, ...]]:
    """Each in the order of its axes or numbers."""
    found = defaultdict(list)
    for heading in headings:
        found[heading.words, type(heading.index)].append(heading)
    return [tuple(sorted(family, key=_place_in_family)) for family in found.values()]


def axes(family: Sequence[Heading]) -> str:
    return "".join(heading.index for heading in family if isinstance(heading.index, str))


def groups(headings: Sequence[Heading]) -> list[Group]:
    found: list[Group] = []
    for family in families([heading for heading in headings if not heading.is_other_quantity]):
        words = set(family[0].words)
        if isinstance(family[0].index, str):
            found += _lettered(words, family)
        elif isinstance(family[0].index, int):
            found += _numbered(words, family)
        elif words & w.GRIPPER and not words & (w.SEEN | w.LOST):
            found += [Group("gripper", (heading,)) for heading in family]
    if any(heading.words == ("fx",) for heading in headings) and len(of(found, *PLACES)) > 1:
        return [group for group in found if group.words != ("t",)]  # beside forces, tx is a torque
    return found


def of(found: Sequence[Group], *forms: str) -> list[Group]:
    return [group for group in found if group.form in forms]


def _place_in_family(heading: Heading) -> int:
    return "xyzw".index(heading.index) if isinstance(heading.index, str) else heading.index or 0


def _lettered(words: set[str], family: tuple[Heading, ...]) -> Iterator[Group]:
    if axes(family) == "xyzw":
        yield Group("quat_xyzw", family)
    elif axes(family) != "xyz":
        return
    elif "rpy" in words:
        yield Group("rpy", family)
    elif words & (w.POSITION - {"t"}) and family[0].unit not in ANGLES:
        yield Group("position", family)
    elif words & w.ROTVEC or {"axis", "angle"} <= words:
        yield Group("rotvec", family)
    elif words & (w.QUATERNION | w.EULER | {"theta"}) or family[0].unit in ANGLES:
        if not words & {"q", "quat", "quaternion"}:
            yield Group("angles", family)
    elif "axis" not in words and words not in ({"a"}, {"m"}):  # an acceleration or a moment
        yield Group("position", family)


def _numbered(words: set[str], family: tuple[Heading, ...]) -> Iterator[Group]:
    count = len(family)
    numbers = [_place_in_family(heading) - _place_in_family(family[0]) for heading in family]
    columns = 3 if count == 9 else 4
    if count in (9, 12, 16) and numbers == [10 * (i // columns) + i % columns for i in range(count)]:
        yield Group("matrix" if count == 9 else "transform", family)  # r11, r12, …
    elif numbers != [*range(count)] or family[0].index not in (0, 1):
        return
    elif words & w.GRIPPER and count <= 2:
        yield Group("fingers", family)
    elif count in (12, 16) and words & (w.POSE | w.MATRIX):
        yield Group("transform", family)
    elif count == 9 and words & (w.MATRIX | w.ROTATION - {"q"}) and not words & w.JOINT:
        yield Group("matrix", family)
    elif count == 4 and words & {"xyzw", "wxyz"}:
        yield Group("quat_xyzw", family if "xyzw" in words else family[1:] + family[:1])
    elif count == 4 and words & w.QUATERNION:
        yield Group("quat", family)
    elif count == 3 and words == {"theta"}:
        yield Group("angles", family)
    elif words & w.JOINT or ("a" in words and count in (6, 7)):
        if not words & w.GRIPPER:
            yield Group("joints", family)
    elif count == 3 and words & (w.ROTVEC | {"rpy"}) and not words & w.POSITION:
        yield Group("rpy" if "rpy" in words else "rotvec", family)
    elif count == 3 and words & (w.POSITION | w.EULER | w.QUATERNION):
        yield Group("position" if words & w.POSITION and "euler" not in words else "angles", family)
    elif count in (6, 7) and words & w.POSE:
        yield Group("position", family[:3])
        yield Group("quat" if count == 7 else "rotvec" if "tcp" in words else "angles", family[3:])
