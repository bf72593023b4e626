"""The columns that are not read: a question if they look like part of the motion, and otherwise a note."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from hilctl.trajectory import Array

from ..naming import listed
from ..options import question
from ..quaternions import are_quaternions, are_rotations
from ..units import ANGLES
from . import words as w
from .choice import Candidates
from .groups import GRIPPERS, ORIENTATIONS, PLACES, Group, axes, families, of
from .header import SKIP, Header
from .headings import Heading

Glance = Callable[[list[int]], Array]
"""Gives the first rows of these columns."""
_ROTATIONS = ((9, are_rotations, "a rotation matrix", "rot"), (4, are_quaternions, "a quaternion", "quat"))


def planar(header: Header, glance: Glance) -> list[Group]:
    """The x and y of a table that names neither a whole position nor joints."""
    sets = families(header.headings)
    if pairs := [family for family in sets if axes(family) == "xy" and not family[0].is_other_quantity]:
        return [Group("position", pair) for pair in pairs]
    for family in sets:
        is_joints = len(family) > 3 and w.JOINT.intersection(family[0].words)
        is_step = family[0].is_derived and w.INERTIAL.isdisjoint(family[0].words)
        if is_step and (is_joints or axes(family) == "xy" or len(family) == 3):
            columns = [heading.column for heading in family]
            raise question(
                f"{header.shown(columns)} are increments or rates, not positions; save the positions that "
                "they add up to",
                {"positions that only have such names": _as_motion(header, columns, bool(is_joints))},
            )
    unknown = [h.column for h in header.headings if not h.is_other_quantity and w.TIME.isdisjoint(h.words)]
    runs = [run for run in _runs(unknown, 3) if {run[0] - 1, run[-1] + 1}.isdisjoint(unknown)]
    runs = [run for run in runs if np.isfinite(glance(run)).any(axis=0).all()]
    raise question(
        f"its columns are {listed(header.names)}, without x, y and z or joints q1, q2, … once each; name "
        "them with --columns (Python: columns=), all in order as in t,x,y,z or some as in old=x",
        {f"{header.shown(run)} as the position": _as_motion(header, run, False) for run in runs},
    )


def check_is_measured(header: Header, first: Group, left: list[Heading], unknown: list[Heading]) -> None:
    """Asks about what may be increments, and about a command beside what may be its measurement."""
    shown, count = header.shown(first.columns), len(first.columns)
    choices = {f"{shown} as the motion": {"body": header.names[first.columns[0]].replace(",", " ")}}
    if first.is_commanded and sum(not heading.is_commanded for heading in left) >= count:
        others = [heading for heading in unknown if not heading.is_commanded]
        for family in [*families(others), *[others] * all(h.index is None for h in others)]:
            if len(family) == count and first.form != "transform" and not family[0].is_derived:
                columns = [heading.column for heading in family]
                choices[header.shown(columns)] = _as_motion(header, columns, first.form == "joints")
        raise question(f"{shown} are a command, and it does not say which columns were measured", choices)
    if first.owner & w.STEP_OR_PLACE:
        raise question(f"{shown} may be increments; if so, save the positions that they add up to", choices)


def check_nothing_is_missed(
    header: Header, chosen: list[Group], unknown: list[Heading], glance: Glance
) -> None:
    """Asks about `unknown` columns that, by their names or their numbers, could complete `chosen`."""
    unknown = [h for h in unknown if not h.is_other_quantity and h.is_commanded <= chosen[0].is_commanded]
    owner = [word for word in chosen[0].words if word in chosen[0].owner]
    for odd, meaning, names in _suspects(chosen, unknown, glance):
        if odd:
            renaming = header.renaming(odd, ["_".join([*owner, name]) for name in names])
            choices = {meaning: {"columns": renaming}} if names else {}
            raise question(
                f"the columns {listed(header.names[i] for i in odd)} look like part of the motion, but are "
                "incomplete, repeated or unknown; name them with --columns, as qx,qy,qz,qw or q1,q2,… or "
                "gripper",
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
    for family in families([heading for heading in left if header.written[heading.column] != SKIP]):
        by_reason[reason(family[0])].append(header.shown(heading.column for heading in family))
    return [
        f"left out {why}: {'; '.join(sets[:20])}" + (f" and {len(sets) - 20} more" if sets[20:] else "")
        for why, sets in by_reason.items()
    ]


def _suspects(
    chosen: list[Group], unknown: list[Heading], glance: Glance
) -> Iterator[tuple[list[int], str, list[str]]]:
    """Columns, with what they may be and the names that would say so; the surest come first."""
    position = next(iter(of(chosen, "position")), None)
    columns = [heading.column for heading in unknown]
    if position and len(position.columns) == 2:
        yield (
            [h.column for h in unknown if h.column > min(position.columns) or h.index == "z"],
            "the first as z",
            ["z"],
        )
    elif position and not of(chosen, *ORIENTATIONS):
        for size, fits, meaning, stem in _ROTATIONS:
            for run in _runs(columns, size):
                # Flags and settings of 0 and 1 can have length 1 too.
                if fits(values := glance(run)) and (abs(abs(values) - 0.5) < 0.49).any():
                    yield run, meaning, [f"{stem}{i}" for i in range(size)]
        in_angles = [heading.column for heading in unknown if heading.unit in ANGLES]
        named = [heading.column for heading in unknown if w.ROTATION.intersection(heading.words)]
        few = sorted(h.column for family in families(unknown) if len(family) <= 3 for h in family)
        beside = [run for run in _runs(few, 3) if run[0] == max(position.columns) + 1]
        beside = [run for run in beside if _may_be_angles(glance(run)) and set(named) <= set(run)]
        for odd in (*beside, named, in_angles * (len(in_angles) >= 3)):
            yield odd, "three angles", ["euler0", "euler1", "euler2"] * (len(odd) == 3)
    if not of(chosen, "joints"):
        for family in families(unknown):
            if 5 <= len(family) <= 8 and (w.JOINT | {"angle"}).intersection(family[0].words):
                yield [h.column for h in family], "joints", [f"q{i + 1}" for i in range(len(family))]
    stems = [{*group.words} for group in of(chosen, "joints")]
    lone = [h for h, *more in families(unknown) if not more and any(stem <= {*h.words} for stem in stems)]
    bare = [h for h in unknown if h.words in (("q",), ("joint",))]
    yield [h.column for h in bare or lone if h.index is not None], "", []
    if not of(chosen, *PLACES):
        yield [h.column for h in unknown if h.index in (*"xyz",) and h.owner <= w.MEASURED], "", []
    if not of(chosen, *GRIPPERS):
        for h in unknown:
            is_bare = h.words and {*h.words} <= w.SWITCH | {"hand", "width"} | chosen[0].owner
            is_hand = w.JAWS.intersection(h.words) or (is_bare and {*h.words} - chosen[0].owner)
            yield [h.column] * bool(is_hand and h.index is None), "the gripper", ["gripper"]


def _runs(columns: list[int], size: int) -> list[list[int]]:
    """Each set of so many adjacent columns."""
    runs = (columns[start : start + size] for start in range(len(columns) - size + 1))
    return [run for run in runs if run[-1] - run[0] == size - 1]


def _may_be_angles(values: Array) -> bool:
    """Numbers within a turn in degrees, of which some change and are not whole."""
    values = values[np.isfinite(values).all(axis=1)]
    return bool(
        len(values) and abs(values).max() <= 360 and (values % 1).any() and np.ptp(values, axis=0).any()
    )


def _as_motion(header: Header, columns: list[int], is_joints: bool) -> dict[str, str]:
    names = [f"q{i + 1}" for i in range(len(columns))] if is_joints else [*"xyz"]
    return {"columns": header.renaming(columns, names)}
