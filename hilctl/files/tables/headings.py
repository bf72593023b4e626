"""What a column's name says: `Left.Pose.Position.X [mm]` is axis x of a position, in mm, of "left"."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..joints import UR_JOINTS
from ..units import TIMES, UNITS
from . import words as w

_STEMS = "|".join(word for word in w.KINDS | w.MEASURED | w.COMMANDED | w.DERIVED if len(word) > 1)
_MOTIONS = "|".join(w.POSITION - {"t"} | w.JOINT | w.POSE | {"x", "y", "z", "quat", "rot", "r"})
_SPELLINGS = [
    *((rf"\b{name.replace('_', ' ')}(?: joint)?\b", f"joint {i}") for i, name in enumerate(UR_JOINTS, 1)),
    (rf"^d (?=(?:{_MOTIONS})\b)|\b(?:dd?|δ)(?=(?:{_MOTIONS})\b)", "delta "),  # dX, dq
    (rf"\b({_MOTIONS})(?:d?dot|vel|acc)\b|\b(q)dd?\b", r"\1\2 dot"),  # xdot, qvel, qd
    (
        rf"\b(?!xyzw|wxyz)({_STEMS}|[qptrov])([xyzw])\b|\b(?!wxyz)([xyzw])({_STEMS})\b",
        r"\1\3 \2\4",
    ),  # posx, xcmd
    (rf"\b(q|pos)({'|'.join(w.MEASURED | w.COMMANDED)})\b", r"\1 \2"),  # qcmd
    (rf"\b({'|'.join(w.MATRIX)}) ([0-4]) ([0-4])$", r"\1 \2\3"),  # R[0][1]
    (r"\b(m|cm|mm|rad|deg) (per )?(s|sec)\b", "rate"),
]
_PATTERNS = [(re.compile(pattern), plain) for pattern, plain in _SPELLINGS]
_RPY = {"roll": "x", "pitch": "y", "yaw": "z"}
_EXPLICIT = {"pos", "position", "pose", "quat", "quaternion", "orientation"}


@dataclass(frozen=True)
class Heading:
    column: int
    words: tuple[str, ...]
    index: str | int | None
    """An axis letter, or a number."""
    unit: str | None

    @property
    def owner(self) -> frozenset[str]:
        """The words that say whose it is."""
        return frozenset(self.words) - w.KINDS

    @property
    def is_commanded(self) -> bool:
        return not w.COMMANDED.isdisjoint(self.words)

    @property
    def is_derived(self) -> bool:
        """An increment or a rate."""
        is_rate = re.search(r"/|\^|\bs-?\d|mps", self.unit or "") or self.words == ("v",)
        return bool(is_rate or w.DERIVED.intersection(self.words))

    @property
    def is_other_quantity(self) -> bool:
        """An increment, a velocity, a force or the like."""
        words = set(self.words)
        if self.is_derived or words & w.OTHER or self.unit in ("n", "n·m", "a", "ma", "v"):
            return True
        is_electric = isinstance(self.index, int) and self.words[-1:] == ("current",) and "q" not in words
        return bool(is_electric or words & w.SYMBOLS) and not words & _EXPLICIT


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def parse_all(names: Sequence[str]) -> list[Heading]:
    """Headings, with what only their neighbours tell."""
    headings = [parse(column, name) for column, name in enumerate(names)]
    spelled = [words_of(_split_unit(name)[0]) for name in names]
    for start in range(len(names) - 2):
        headings[start : start + 3] = _as_angles(headings[start : start + 3], spelled[start : start + 3])
    # Beside qx, qy and qz, a lone q0 is the scalar.
    indices = defaultdict(set)
    for heading in headings:
        indices[heading.words].add(heading.index)
    headings = [
        replace(h, index="w")
        if h.index == 0 and indices[h.words] == {0, *"xyz"} and w.QUATERNION.intersection(h.words)
        else h
        for h in headings
    ]
    # Beside `q`, `q_d` is the desired and `q_c` the commanded one; alone, it may be marker D.
    plain = {(heading.owner - w.MEASURED, heading.index) for heading in headings}
    return [
        replace(h, words=(*h.words, "desired"))
        if h.words[-1:] in (("d",), ("c",)) and (h.owner - {h.words[-1]}, h.index) in plain
        else h
        for h in headings
    ]


def parse(column: int, name: str) -> Heading:
    name, unit = _split_unit(name)
    text = " ".join(words_of(re.sub(r"(?<=\b[xyzq])'", " dot ", name)))
    for pattern, plain in _PATTERNS:
        text = pattern.sub(plain, text)
    words = text.split()
    suffixes = UNITS.keys() - ({"min"} if w.TIME.isdisjoint(words) else set())
    if unit is None and words and words[-1] in (suffixes if len(words) > 1 else suffixes & TIMES.keys()):
        unit = words.pop()
        words = [word for word in words if word != "in"] or ["time"]
    elif unit is None and (inner := [u for u in words[1:] if u in ("mm", "cm", "deg", "rad")]):
        words.remove(unit := inner[0])  # pos_mm_x
    index: str | int | None = None
    if angles := [word for word in words if word in _RPY]:
        index, words = _RPY[angles[0]], [word for word in words if word not in _RPY] + ["rpy"]
    elif axes := [i for i, word in enumerate(words) if word in ("x", "y", "z", "w")]:
        # In pos_x_w, w is the world's frame.
        is_frame = words[axes[-1]] == "w" and len(axes) > 1 and not w.QUATERNION.intersection(words)
        index = words.pop(axes[-1 - is_frame])
    elif numbers := [i for i, word in enumerate(words) if word.isdecimal()]:
        index = int(words.pop(numbers[-1]))
    return Heading(column, tuple(words), index, unit)


def _split_unit(name: str) -> tuple[str, str | None]:
    name = name[:200].strip()
    bracket = re.search(r"[\[(]([^\[\]()]*)[\])]$", name)
    if not bracket or re.fullmatch(r"[\d, ]+|[xyzw]", bracket[1]):
        return name, None
    return name[: bracket.start()], bracket[1].strip(" -").lower().removeprefix("in ") or None


def _as_angles(three: list[Heading], spelled: list[list[str]]) -> list[Heading]:
    """Three names that differ only in a letter, as A, B and C do, are angles 0, 1 and 2."""
    if len({len(words) for words in spelled}) > 1:
        return three
    differing = [letters for letters in zip(*spelled, strict=True) if len(set(letters)) > 1]
    for names in w.ANGLE_NAMES if len(differing) == 1 else ():
        if set(names) == set(letters := differing[0]):
            rest = (*(word for word in spelled[0] if word not in (letters[0], three[0].unit)), "euler")
            return [replace(h, words=rest, index=names.index(a)) for h, a in zip(three, letters, strict=True)]
    return three
