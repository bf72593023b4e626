"""Chooses, among a table's groups of columns, those that hold the stamps and one body's motion.

What `body` names comes first. Then columns in use go before idle ones, and measured before commanded
ones. The other channels are those whose names are most like the first one's. Any tie is a question.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hilctl.errors import InputError
from hilctl.trajectory import Array

from ..naming import listed
from ..options import question
from ..units import TIMES
from . import words as w
from .groups import GRIPPERS, ORIENTATIONS, PLACES, Group, of
from .header import Header
from .headings import Heading, words_of


@dataclass(frozen=True)
class Candidates:
    header: Header
    groups: list[Group]
    idle: list[Group]
    """Those that hold no motion, such as a command that was never sent."""

    def choose(self, names: list[str]) -> list[Group]:
        """At most one group each for the position, the joints, the orientation and the gripper."""
        for name in names:
            if not self._named(self.groups, name):
                has = listed(self.header.names[group.columns[0]] for group in self.groups)
                raise InputError(f"no columns of a motion are named {name!r}; give --body one of {has}")
        first = self._first(names)
        asked = [self._name(first), *(name for name in names if not self._named([first], name))]
        chosen = [first, *self._beside(first, PLACES if first.form == "joints" else ("joints",), asked)]
        if position := of(chosen, "position"):
            chosen += self._beside(position[0], ORIENTATIONS, asked)
        return chosen + self._beside(first, GRIPPERS, asked)

    def _first(self, names: list[str]) -> Group:
        every = of(self.groups, *PLACES, "joints")
        pool = self._narrowed(every, names) or every
        pool = _prefer(pool, lambda group: group not in self.idle)
        pool = _prefer(pool, lambda group: not group.is_commanded)
        pool = _best_form(of(pool, *PLACES) or pool)
        if len(pool) > 1:
            choices = {
                self.header.shown(group.columns): {"body": ",".join([*names, self._short_name(group, pool)])}
                for group in pool
            }
            raise question("several sets of columns could be the motion", choices)
        return pool[0]

    def _beside(self, first: Group, forms: Sequence[str], asked: list[str]) -> list[Group]:
        """The group in one of `forms` that goes with `first`, if there is one."""
        every = of(self.groups, *forms)
        named = self._narrowed(every, asked[1:])
        pool = named or [group for group in every if self._may_join(group, first)]
        pool = _prefer(pool, lambda group: group.is_commanded == first.is_commanded)
        pool = _prefer(pool, lambda group: group.owner <= first.owner | w.MEASURED)
        most = max((len(group.owner & first.owner) for group in pool), default=0)
        pool = _best_form([group for group in pool if len(group.owner & first.owner) == most])
        is_foreign = forms == ORIENTATIONS and not named and any(_are_strangers(g, first) for g in pool)
        if len(pool) > 1 or is_foreign:
            choices = {
                self.header.shown(g.columns): {"body": ",".join([*asked, self._name(g)])} for g in pool
            }
            choices["none"] = {"columns": self.header.skipping([i for g in pool for i in g.columns])}
            raise question(
                f"it does not say which columns go with {self.header.shown(first.columns)}", choices
            )
        return pool

    def _may_join(self, group: Group, first: Group) -> bool:
        if group in self.idle or (
            group.is_commanded > first.is_commanded and group.form in (*PLACES, "joints")
        ):
            return False
        return not any(
            _likeness(group, rival) > _likeness(group, first)
            for rival in of(self.groups, *(PLACES if first.form in PLACES else ("joints",)))
            if rival.is_commanded == group.is_commanded
            and (group.form in ORIENTATIONS or group.owner & rival.owner)
        )

    def _narrowed(self, pool: list[Group], names: list[str]) -> list[Group]:
        """The groups that the names single out; none if no name applies to any."""
        named: list[Group] = []
        for name in names:
            named = self._named(named or pool, name) or named
        return named

    def _named(self, pool: list[Group], name: str) -> list[Group]:
        """Those with a column of this name, or else with its words in their names."""
        words = words_of(name)
        exact = [g for g in pool if any(words_of(self.header.names[i]) == words for i in g.columns)]
        partial = [group for group in pool if words and set(words) <= set(group.words)]
        return exact or _prefer(partial, lambda group: group.owner == set(words) - w.KINDS)

    def _name(self, group: Group) -> str:
        return self.header.names[group.columns[0]].replace(",", " ").lstrip("-")

    def _short_name(self, group: Group, pool: list[Group]) -> str:
        owner = "_".join(word for word in group.words if word in group.owner)
        return owner if self._named(pool, owner) == [group] else self._name(group)


def idle(found: list[Group], values: Callable[[Group], Array]) -> list[Group]:
    """Groups that were never filled in, or that stay put while something else moves."""
    moving, empty = [], []
    for group in found:
        # Most groups show their motion at once, which saves a pass over a long file.
        if _changes((numbers := values(group))[:1000]) or _changes(numbers):
            moving.append(group)
        elif not np.nan_to_num(numbers).any():
            empty.append(group)
    if not of(moving, *PLACES, *ORIENTATIONS, "joints"):
        return of(empty, *PLACES, "joints")
    turning = {group.owner for group in of(moving, *ORIENTATIONS)}
    posed = turning | {group.owner for group in of(moving, *PLACES)}

    def is_idle(group: Group) -> bool:
        if group.form in PLACES:
            return group.owner not in posed and (group in empty or bool(group.owner))
        if group.form in ORIENTATIONS and group.owner in turning:
            return group not in moving
        return group in empty and (
            group.is_commanded or group.form in ("joints", "quat", "quat_xyzw", "matrix")
        )

    return [group for group in found if is_idle(group)]


def choose_stamps(header: Header, glance: Callable[[list[int]], Array]) -> list[Heading]:
    """The time column, then the one that may hold its nanoseconds. Empty if there is none."""
    clocks = [h for h in header.headings if h.index is None and w.TIME & {*h.words}]
    # In whatever language, what rises in seconds is a clock.
    clocks = clocks or [h for h in header.headings if h.unit in TIMES and rises(glance([h.column]))]
    clocks = [heading for heading in clocks if w.INTERVAL.isdisjoint(heading.words)]
    in_header = [heading for heading in clocks if "header" in heading.words]
    plain = [heading for heading in clocks if w.TIME.issuperset(heading.words)]
    if not (in_header or plain) and len({heading.words for heading in clocks}) > 1:
        raise question("it has several clocks", as_stamps(header, clocks))
    clocks = in_header or plain or clocks
    same = [heading for heading in clocks if heading.words == clocks[0].words]
    by_size = {TIMES.get(heading.unit or ""): heading for heading in same}
    return [by_size[1], by_size[1e-9]] if {1, 1e-9} <= by_size.keys() else clocks[:1]


def as_stamps(header: Header, clocks: list[Heading]) -> dict[str, dict[str, str]]:
    return {
        f"{header.shown([h.column])} as stamps": {"columns": header.renaming([h.column], "t")} for h in clocks
    }


def rises(column: Array) -> bool:
    """Whether it goes up often and hardly ever down, as stamps do even over several episodes."""
    with np.errstate(all="ignore"):
        steps = np.diff(column[:, 0])
    return bool((steps > 0).sum() > max(len(steps) / 4, 10 * (steps < 0).sum()))


def _changes(numbers: Array) -> bool:
    return bool((np.fmax.reduce(numbers) > np.fmin.reduce(numbers)).any())


def _prefer(pool: list[Group], is_better: Callable[[Group], bool]) -> list[Group]:
    return [group for group in pool if is_better(group)] or pool


def _best_form(pool: list[Group]) -> list[Group]:
    """Of the ways in which one body's channel is written, the most exact."""
    forms = ("transform", "position", "joints", *ORIENTATIONS, *GRIPPERS)

    def rank(group: Group) -> tuple[int, bool]:
        return forms.index(group.form), "theta" in group.words  # a Franka's motors, not its links

    return [g for g in pool if not any(other.owner == g.owner and rank(other) < rank(g) for other in pool)]


def _likeness(a: Group, b: Group) -> tuple[int, bool, bool]:
    return len(a.owner & b.owner), a.is_commanded == b.is_commanded, a.owner == b.owner


def _are_strangers(a: Group, b: Group) -> bool:
    is_another = a.owner - b.owner - w.MEASURED and b.owner - a.owner - w.MEASURED
    return bool(is_another) or a.is_commanded > b.is_commanded
