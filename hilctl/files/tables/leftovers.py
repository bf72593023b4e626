"""The columns that are not read: a question if they look like part of the motion, and otherwise a note."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from hilctl.errors import InputError
from hilctl.trajectory import Array

from ..export import COLUMNS
from ..naming import listed
from ..options import question
from ..quaternions import are_quaternions, are_rotations
from ..units import ANGLES, UNITS
from . import words as w
from .choice import Candidates
from .groups import ORIENTATIONS, PLACES, Group, axes, families, of
from .header import SKIP, Header
from .headings import Heading


def planar(header: Header) -> Group:
    """The x and y of a table that names neither a whole position nor joints."""
    sets = families(header.headings)
    for family in sets:
        if axes(family) == "xy" and not family[0].is_other_quantity:
            return Group("position", family)
    for family in sets:
        if family[0].is_derived and axes(family) in ("xy", "xyz"):
            columns = [heading.column for heading in family]
            names = [
                f"{heading.index}[m]" if heading.unit not in (None, *UNITS) else axes([heading])
                for heading in family
            ]
            raise question(
                f"{header.shown(columns)} are increments or rates, not positions; save the positions that "
                "they add up to",
                {"positions that only have such names": {"columns": header.renaming(columns, names)}},
            )
    raise InputError(
        f"its columns are {listed(header.names)}, without x, y and z or joints q1, q2, … once each; name "
        "them with --columns (Python: columns=), all in order as in t,x,y,z or some as in old=x"
    )


def check_command(header: Header, first: Group, left: list[Heading]) -> None:
    """A command is read unasked only if nothing else could be the measurement. An action may be a step."""
    others = [heading.column for heading in left if not heading.is_commanded]
    if len(others) >= len(first.columns) or {"action", "actions"} & first.owner:
        raise question(
            f"{header.shown(first.columns)} are a command, and no other columns are known to hold the "
            "measured motion; if some do, name them x,y,z or q1,q2,… with --columns",
            {"the command as the motion": {"body": header.names[first.columns[0]].replace(",", " ")}},
        )


def check_nothing_is_missed(
    header: Header, chosen: list[Group], unknown: list[Heading], read: Callable[[list[int]], Array]
) -> None:
    """Asks about `unknown` columns that, by their names or their numbers, could complete `chosen`."""
    unknown = [h for h in unknown if not h.is_other_quantity and h.is_commanded <= chosen[0].is_commanded]
    place = next(iter(of(chosen, *PLACES)), None)
    lacks_turn = bool(of(chosen, "position")) and not of(chosen, *ORIENTATIONS)
    in_angles = [heading for heading in unknown if heading.unit in ANGLES]

    def is_odd(h: Heading) -> bool:
        words = set(h.words)
        return bool(
            (h.words in (("q",), ("joint",)) and h.index in (*"xyz", *range(1, 9)))
            or (not place and h.index in (*"xyz",) and words <= w.KINDS | w.MEASURED)
            or (place and len(place.columns) == 2 and (h.index is not None or h.column > place.columns[0]))
            or (lacks_turn and (words & w.ROTATION or (h in in_angles and len(in_angles) >= 3)))
        )

    odd = [heading.column for heading in unknown if is_odd(heading)]
    if lacks_turn:
        odd = next(_rotations([heading.column for heading in unknown], read), odd)
    if not odd:
        return
    readings: dict[str, Sequence[str]] = {}
    if place and len(place.columns) == 2:
        readings["the first as z"] = ["_".join([*place.words, "z"])]
    elif place and lacks_turn:
        meanings = {
            3: ("three angles", "euler"),
            4: ("a quaternion", "quat"),
            9: ("a rotation matrix", "rot"),
        }
        if len(odd) in meanings:
            meaning, stem = meanings[len(odd)]
            readings[meaning] = [f"{stem}{i}" for i in range(len(odd))]
    choices = {meaning: {"columns": header.renaming(odd, names)} for meaning, names in readings.items()}
    raise question(
        f"the columns {listed(header.names[i] for i in odd)} look like part of the motion, but are "
        f"incomplete, repeated or unknown; name them with --columns, as {','.join(COLUMNS['quat_xyzw'])} "
        "or q1,q2,… for example",
        choices | {"leaving them out": {"columns": header.skipping(odd)}},
    )


def left_out(candidates: Candidates, left: list[Heading]) -> list[str]:
    """A line for each reason why columns were not read."""
    header = candidates.header
    groups = {column: group for group in candidates.groups for column in group.columns}

    def reason(heading: Heading) -> str:
        if header.names[heading.column] == SKIP:
            return "as told"
        if groups.get(heading.column) in candidates.idle:
            return "as they never change"
        if heading.is_other_quantity:
            return "as other quantities"
        if heading.is_commanded:
            return "as commands"
        return "as another body or form" if heading.column in groups else "as unknown"

    by_reason = defaultdict(list)
    for family in families(left):
        by_reason[reason(family[0])].append(header.shown(heading.column for heading in family))
    return [
        f"left out {why}: {'; '.join(sets[:20])}" + (f" and {len(sets) - 20} more" if sets[20:] else "")
        for why, sets in by_reason.items()
    ]


def _rotations(columns: list[int], read: Callable[[list[int]], Array]) -> Iterator[list[int]]:
    """Runs of adjacent columns whose first rows are rotation matrices or quaternions."""
    for size, fits in ((9, are_rotations), (4, are_quaternions)):
        for start in range(len(columns) - size + 1):
            if (run := columns[start : start + size])[-1] - run[0] == size - 1:
                values = read(run)
                # Flags and settings of 0 and 1 can have length 1 too.
                if fits(values) and ((abs(values) > 0.01) & (abs(values) < 0.99)).any():
                    yield run
