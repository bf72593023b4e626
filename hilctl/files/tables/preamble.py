"""What the lines above a table say about it: its rate, its units, and whose columns are whose."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from string import digits

from ..units import ANGLES, LENGTHS, TIMES, UNITS
from . import words as w
from .headings import parse, words_of
from .sheet import number, split

_FORMATS = {
    # Qualisys
    ("NO_OF_FRAMES", "NO_OF_CAMERAS"): {"length_unit": "mm", "angle_unit": "deg", "matrix": "columns"},
    # libfranka's log
    ("success_rate", "state.q[0]"): {"time_unit": "ms"},
}
"""What a maker's format fixes and does not write down, by names that only its files have."""
_RATE = re.compile(
    r"(?:^|[,;\t|])[\W_]*(?:(?:sampl(?:e|ing)|frame|data|export|record(?:ing|ed)|log(?:ging)?)[ _]?)?"
    r"(?:frequency|freq|rate|fps|(?<=d )at)(?:[\W_]+hz)?[^\w.-]+"
    r"(\d+(?:[.,]\d+)?)(?: ?(?:hz|fps))?\W*(?:$|[,;\t|])",
    re.IGNORECASE,
)
_DOUBTS = {
    ("up", "y"): r"y (axis )?(is |points )?up(wards?)?|up ?(axis )?(is )?y|yup",
    ("up", "y-down"): r"y (axis )?(is |points )?down(wards?)?|optical frame|opencv",
    ("up", "z-down"): r"z (axis )?(is |points )?down(wards?)?|ned|frd|north east down",
    ("up", "y-left z-left"): r"left ?handed|unity|unreal",
    ("quat_order", "wxyz"): r"(scalar|real|q? ?w) (part )?(is |comes )?first|q? ?w ?q? ?x ?q? ?y ?q? ?z",
}
"""Words that speak against a default, so that the user is asked. They match a line's words between spaces."""
_LEADS = {
    *["in", "are", "is", "[", "(", "=", "length", "lengths", "angle", "angles", "position", "positions"]
} | w.TIME
_ONLY_A_UNIT = re.compile(r"[cm]m|.*met(er|re)s|inches|radians")
_DIMENSIONS = {"length_unit": LENGTHS, "angle_unit": ANGLES, "time_unit": TIMES}


def stated(above: list[str], names: list[str], delimiter: str) -> dict[str, str]:
    """What the lines state, under the name of the option that would otherwise have to."""
    lines = [line.strip()[:1000] for line in above]
    for upper, lower in pairwise([split(line, delimiter) for line in lines]):
        if len(upper) == len(lower) > 2 and all(number(key) is None for key in upper):
            lines += map(": ".join, zip(upper, lower, strict=True))  # keys in a row above their values
    if names[1:2] == ["Sub Frame"] and lines[1:]:
        lines.append(f"rate: {lines[1]}")  # Vicon's second line
    found: dict[str, dict[float, str]] = defaultdict(dict)
    for line in lines:
        for rate in _RATE.findall(line):
            found["rate"][float(rate.replace(",", "."))] = rate.replace(",", ".")
        for unit in _units(line):
            option, sizes = next(item for item in _DIMENSIONS.items() if unit in item[1])
            found[option][sizes[unit]] = unit
    facts = {key: " or ".join(values.values()) for key, values in found.items()}
    said = "\n".join(" ".join(words_of(line)) for line in lines)
    for (option, value), words in _DOUBTS.items():
        if re.search(rf"\b({words})\b", said):
            facts[option] = f"{facts.get(option, '')} {value}".strip()
    text = " ".join(lines + names)
    for signature, fixed in _FORMATS.items():
        if all(name in text for name in signature):
            facts = fixed | facts
    return facts


def labelled(names: list[str], above: list[str], delimiter: str) -> list[str]:
    """The names, each with the label that its body has once for all its columns.

    A label stands over the body's first column, or before that column's name, or in a list of names.
    """
    names = [name.strip() for name in names]
    starts = [i for i, name in enumerate(names) if parse(i, name).index == "x"]
    prefixes = {i: names[i][:-1].strip() for i in starts if names[i + 1 : i + 3] == ["Y", "Z"]}
    labels = {i: prefix for i, prefix in prefixes.items() if prefix}
    names = ["X" if i in labels else name for i, name in enumerate(names)]
    starts = [i for i in starts if names[i].rstrip(digits) == names[starts[0]].rstrip(digits)]
    if not labels and starts and (not names[0] or names.count(names[starts[0]]) > 1):
        rows = [[cell.strip() for cell in split(line, delimiter)] for line in above]
        over = [*(rows[-1] if rows else []), *[""] * len(names)]
        lists = [[*filter(None, row[1:])] for row in rows if row and "names" in words_of(row[0])]
        if bodies := [bodies for bodies in lists if len(bodies) == len(starts)]:
            labels = dict(zip(starts, bodies[0], strict=True))
        elif labels := {i: over[i] for i in starts if over[i] and over[i + 1] in ("", over[i])}:
            names = [re.sub(r"^([XYZ])\d+$", r"\1", name) or over[i] for i, name in enumerate(names)]
    label = ""
    for i, name in enumerate(names):
        label = labels.get(i, label)
        if label and name and w.TIME.isdisjoint(words_of(name)):
            names[i] = f"{label} {name}"
    return names


def _units(line: str) -> Iterator[str]:
    """Units as in "Units: mm, deg", "time in ms" or "Path (cm)", but not "14 mm" or "speed in mm/s"."""
    is_about_units = "unit" in line.lower() or UNITS.keys() >= set(re.findall(r"\w+", line))
    for clause in re.split(r"[,;|](?!\s*\d)", line):
        if not (w.GRIPPER | w.DERIVED | w.OTHER | w.INTERVAL).isdisjoint(words_of(clause)):
            continue
        tokens = ["", *re.findall(r"\d+|[^\W\d_]+(?:/\w+)?|[°\[(=]", clause), ""]
        for before, word, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
            unit = word.lower() if len(word) > 1 else word
            is_announced = is_about_units or before.lower() in _LEADS or _ONLY_A_UNIT.fullmatch(unit)
            is_word = (unit == "in" and after) or after == "C"  # not inches, or not an angle
            if unit in UNITS and is_announced and not (is_word or before.isdecimal() or after.isdecimal()):
                yield unit
