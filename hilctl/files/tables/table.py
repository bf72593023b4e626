"""From named or unnamed columns to channels."""

from dataclasses import dataclass, replace

import numpy as np

from hilctl.errors import InputError
from hilctl.trajectory import Array

from ..export import COLUMNS
from ..lost import POSE, blanked
from ..options import ReadOptions
from ..quaternions import are_quaternions, quaternions
from ..units import UNITS, Samples
from . import words as w
from .choice import Candidates, as_stamps, choose_stamps, idle, rises
from .flags import flags_of, lost_samples
from .groups import GRIPPERS, ORIENTATIONS, PLACES, Group, groups, of
from .header import SKIP, Header
from .headings import Heading
from .leftovers import check_is_measured, check_nothing_is_missed, left_out, planar
from .orientations import add_orientation, transforms
from .rows import check_is_one_body, counter, episode_numbers, named_rows
from .sheet import GLANCE, Sheet, number


@dataclass(frozen=True)
class Numbers:
    """A table in memory, which is read like a `Sheet`."""

    names: list[str]
    table: Array

    def read(self, columns: list[int], clock: int | None = None) -> Array:
        return self.table.take(columns, axis=1)

    def cells(self, column: int, most: int | None = None) -> list[str]:
        return [*map(str, self.table[:most, column].tolist())]

    def glance(self, columns: list[int]) -> Array:
        return self.table[:GLANCE, columns]


def read_table(
    table: Sheet | Numbers,
    options: ReadOptions,
    stated: dict[str, str],
    extra: dict[str, Array] | None = None,
) -> Samples:
    """`stated` is what the file says outside the table, and `extra` its further channels."""
    header = Header(table.names, options.columns)
    found = _with_four_joints(groups(header.headings), table, options)
    if not of(found, *PLACES, "joints"):
        found += planar(header, table.glance)
    wrench = _wrench(header)
    stamps = [] if options.rate else choose_stamps(header, table.glance)
    rate = None if stamps or options.rate else number(stated.get("rate", "none"))
    frames = [h for h in header.headings if h.words == ("frame",) and rate and rate > 0][:1]

    columns = sorted({h.column for h in stamps + frames} | {i for g in found + wrench for i in g.columns})
    numbers = table.read(columns, stamps[0].column if stamps else None)
    if not len(numbers):
        raise InputError("it holds no samples")

    def values(group: Group) -> Array:
        return numbers.take([*map(columns.index, group.columns)], axis=1)

    candidates = Candidates(header, found, idle(found, values))
    names = [name.strip() for name in options.body.split(",")] if options.body else []
    wanted, names = [name for name in names if "=" in name], [name for name in names if "=" not in name]
    chosen = candidates.choose(names) + wrench
    flags = flags_of(chosen[0], found, [h for h in header.headings if h.column not in columns])
    episodes = episode_numbers(header, table.cells, table.read)
    used = {h.column for h in stamps + frames + flags} | {i for group in chosen for i in group.columns}
    used.update(counter(header))
    left = [h for h in header.headings if h.column not in used and header.names[h.column]]
    unskipped = [heading for heading in left if header.names[heading.column] != SKIP]
    unknown = [heading for heading in unskipped if heading.column not in columns]
    if not names:
        check_is_measured(header, chosen[0], unskipped, unknown)
    check_nothing_is_missed(header, chosen, unknown, table.glance)

    t = (
        values(Group("t", tuple(stamps + frames)))[:, 0]
        if stamps + frames
        else np.arange(len(numbers), dtype=float)
    )
    rows = named_rows(header, wanted, table.cells, t)
    if stamps:
        rows &= ~np.isnan(numbers).all(axis=1)  # a row of dashes is no sample
    first = rows if episodes is None else rows & (episodes == episodes[0])
    check_is_one_body(header, unknown, table.cells, t, values(chosen[0]), first, options.body)

    samples = Samples({}, stated=stated, extra=extra or {}, episodes=episodes)
    if not of(chosen, *ORIENTATIONS):
        options.refuse("a table without three angles or a 3x3 matrix", "rotation")
    for group in chosen:
        _add(samples, header, group, values(group), options)
    for flag in flags:
        if (lost := lost_samples(header, chosen[0], flag, table.cells(flag.column)) & rows).any():
            samples.values = blanked(samples.values, POSE if of(chosen, *PLACES) else ("joints",), lost)
            samples.notes.append(f"taken as lost: {lost.sum():,} that {header.shown([flag.column])} marks")
        else:
            left.append(flag)
    if stamps:
        _add_stamps(samples, header, stamps, values(Group("t", tuple(stamps))))
    elif rate and rate > 0:
        count = t - t[0] if frames else rows.cumsum() - 1
        samples.add("t", count / rate, f"{rate:g} samples per second")
        samples.units["t"] = "s"
    elif not options.rate:
        samples.choices["t"] = as_stamps(header, [h for h in unknown if rises(table.glance([h.column]))])
    samples.notes += [f"rows: those with {pair}" for pair in wanted]
    samples.notes += left_out(candidates, [h for h in left if table.names[h.column] != SKIP])
    return samples if rows.all() else samples.at(np.flatnonzero(rows))


def read_unnamed(table: Array, options: ReadOptions, stated: dict[str, str]) -> Samples:
    """Stamps if the first column rises, a position, and a quaternion if four columns have length 1."""
    width = table.shape[1]
    if options.columns is None:
        names = ["t"] if width in (4, 8) and (np.diff(table[:, 0]) >= 0).all() else []
        names += ["x", "y", "z"]
        if width == len(names) + 4 and are_quaternions(table[:, -4:]):
            names += [f"quat{i}" for i in range(4)]
        if len(names) != width:
            raise InputError(
                f"its {width} columns have no names; give them with --columns (Python: columns=), "
                "as in t,x,y,z,qx,qy,qz,qw or t,q1,q2,q3,q4,q5,q6"
            )
        options = replace(options, columns=",".join(names))
    return read_table(Numbers([""] * width, table), options, stated)


def _with_four_joints(found: list[Group], table: Sheet | Numbers, options: ReadOptions) -> list[Group]:
    """q1 to q4 are a quaternion if a position needs one and they have length 1, and otherwise joints."""

    def is_joints(group: Group) -> bool:
        if group.form != "quat" or "q" not in group.words:
            return False
        has_other = any(other.owner == group.owner for other in of(found, "quat_xyzw"))
        if has_other or not of(found, "position"):
            return True
        first_rows = table.glance(group.columns)
        return not (options.quat_order or are_quaternions(first_rows) or not np.nan_to_num(first_rows).any())

    return [Group("joints", group.headings) if is_joints(group) else group for group in found]


def _wrench(header: Header) -> list[Group]:
    """Only under hilctl's own names is a wrench known to be along the base's axes."""
    by_name = {"".join(heading.words): heading for heading in header.headings}
    wrench = tuple(by_name[name] for name in COLUMNS["wrench"] if name in by_name)
    return [Group("wrench", wrench)] if len(wrench) == 6 else []


def _add(samples: Samples, header: Header, group: Group, values: Array, options: ReadOptions) -> None:
    shown = header.shown(group.columns) + (" (a command)" if group.is_commanded else "")
    channel = "position" if group.form in PLACES else "gripper" if group.form in GRIPPERS else group.form
    channel = "angles" if group.form in ("rotvec", "rpy") else channel
    units = list(dict.fromkeys(heading.unit for heading in group.headings if heading.unit))
    if units and channel in ("position", "angles", "joints", "gripper"):
        if len({UNITS.get(unit, unit) for unit in units}) > 1:
            raise InputError(
                f"its {channel} columns mix the units {' and '.join(units)}; convert them to one"
            )
        samples.units[channel] = units[0]

    if group.form in ORIENTATIONS:
        add_orientation(samples, header, group, values, options)
    elif group.form == "transform":
        T, order = transforms(values)
        samples.add("position", T[:, :, 3], f"{shown}, a transform by {order}")
        samples.add("quat_xyzw", quaternions(T[:, :, :3], "matrix"), "the same transform")
    elif channel == "gripper":
        samples.add(channel, _widths(values), shown)
        in_mm = [f"{header.names[i].partition('[')[0].strip()} [mm]" for i in group.columns]
        samples.choices["width"] = {
            "a width in millimetres": {"columns": header.renaming(group.columns, in_mm)}
        }
        samples.choices["gripper"] = {"leaving it out": {"columns": header.skipping(group.columns)}}
        if w.SWITCH.intersection(group.words) and np.isin(np.nan_to_num(values), (0, 1)).all():
            samples.units.setdefault(channel, "0 or 1")
    elif channel == "position" and len(group.columns) == 2:
        samples.add(channel, np.column_stack([values, 0 * values[:, 0]]), f"{shown}, with z = 0")
    else:
        samples.add(channel, values, shown)


def _widths(fingers: Array) -> Array:
    """The sum of the fingers' positions, which some simulators count in opposite directions."""
    is_mirrored = fingers.shape[1] == 2 and np.prod(np.sign(np.nansum(fingers, axis=0))) < 0
    return np.asarray((abs(fingers) if is_mirrored else fingers).sum(axis=1))


def _add_stamps(samples: Samples, header: Header, stamps: list[Heading], values: Array) -> None:
    t, *rest = values.T
    is_split = bool(rest) and not (rest[0] >= 1e9).any() and not (abs(t - np.round(t)) > 0).any()
    shown = header.shown(heading.column for heading in stamps[: 1 + is_split])
    samples.add("t", t + rest[0] / 1e9 if is_split else t, shown)
    if stamps[0].unit:
        samples.units["t"] = stamps[0].unit
