"""A way round what blocks the straight line between two postures, by RRT-Connect (Kuffner and LaValle).

It is hilctl's own so that a whole edge is checked in one compiled call, with the tick's own shapes, and so
that the same request always gets the same way.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter1d

from hilctl.control.limits.bounds import JOINT_MARGIN
from hilctl.control.limits.clearance import room_at
from hilctl.models.tables import arc_length, resample
from hilctl.runtime.compiled import Boxed, kernel
from hilctl.trajectory import Array

BERTH = 0.012  # m of room that a way keeps, so that its corners can be rounded
OPENING = 0.04  # m of that for each radian from its ends, which may lie at a limit
LEAST_STEP = 0.004  # m that a point of the arm moves between two checks
EXTENSION = 0.8  # rad
MOST_ROUNDS = 6000
SHORTCUTS = 150
SPACING = 0.02  # rad between the points of a way


def ways_round(reference: Boxed, start: Array, goal: Array) -> Iterator[Array]:
    """One way as rows of joints, with its corners ever less rounded; nothing if none is found."""
    search = _Search(reference, start, goal)
    if (corners := search.connect()) is not None:
        way = _evenly(search.shortened(corners))
        for width in (20, 8, 3, 1):
            padded = np.pad(way, ((4 * width,) * 2, (0, 0)), "reflect", reflect_type="odd")
            yield gaussian_filter1d(padded, width, axis=0)[4 * width : -4 * width]


def is_free(reference: Boxed, q: Array) -> bool:
    """Whether the arm at `q` touches no limit. If it does, the reference's `limit` names it."""
    reference["limit"], q = 0, np.array(q)
    return free_share(reference, q, q, np.array([q, q])) == 1


class _Search:
    def __init__(self, reference: Boxed, start: Array, goal: Array) -> None:
        limits, self._reference, self._ends = reference[0]["limits"], reference, np.array([start, goal])
        # A joint that can turn twice round need not be tried all the way.
        lowest, highest = self._ends.min(axis=0) - 2.5, self._ends.max(axis=0) + 2.5
        self._lower = np.maximum(limits["lower"][: len(start)] + 2 * JOINT_MARGIN, lowest)
        self._upper = np.minimum(limits["upper"][: len(start)] - 2 * JOINT_MARGIN, highest)
        self._weight = np.maximum(limits["reach"][: len(start)] / limits["reach"][0], 0.3)
        self._random = np.random.default_rng(0)

    def connect(self) -> Array | None:
        """Grow a tree from each end, in turn toward a random posture and toward the other's new branch."""
        trees = [_Tree(end, self._weight) for end in self._ends]
        for turn in range(MOST_ROUNDS):
            one, other = trees[turn % 2], trees[1 - turn % 2]
            aim = self._random.uniform(self._lower, self._upper)
            if turn % 4 > 1:  # an end in a narrow place is left by small steps
                near = one.nodes[self._random.integers(len(one.parents))]
                aim = np.clip(near + self._random.normal(0, 0.3, len(aim)), self._lower, self._upper)
            if self._extend(one, aim, EXTENSION) and self._extend(other, one.newest, math.inf) == 1:
                return np.array([*reversed(trees[0].branch()), *trees[1].branch()[1:]])
        return None

    def shortened(self, corners: Array) -> Array:
        """With stretches cut short, for all joints or for one."""
        way = _evenly(corners, 5 * SPACING, keep=True)
        for attempt in range(SHORTCUTS):
            a, b = np.sort(self._random.choice(len(way), 2, replace=False)) if attempt else (0, len(way) - 1)
            line, stretch = np.linspace(way[a], way[b], b - a + 1), way[a : b + 1].copy()
            joints = slice(None) if attempt % 2 == 0 else self._random.integers(way.shape[1])
            stretch[:, joints] = line[:, joints]
            if all(self._free(*stretch[k : k + 2]) == 1 for k in range(b - a)):
                way[a : b + 1] = stretch
        return way

    def _extend(self, tree: "_Tree", aim: Array, farthest: float) -> float:
        """Add a node on the way to `aim`. Returns the share of the way that it has come."""
        parent = tree.nearest(aim)
        step = aim - tree.nodes[parent]
        length = float(np.linalg.norm(step)) + 1e-12
        share = min(farthest / length, 1.0)
        free = self._free(tree.nodes[parent], tree.nodes[parent] + share * step)
        share *= 1.0 if free == 1 else 0.7 * free
        if share < 1 and share * length < SPACING:
            return 0.0
        tree.add(tree.nodes[parent] + share * step, parent)
        return share

    def _free(self, start: Array, end: Array) -> float:
        return free_share(self._reference, start, end, self._ends)


class _Tree:
    def __init__(self, root: Array, weight: Array) -> None:
        self.nodes, self.parents, self._weight = np.empty((MOST_ROUNDS + 1, len(root))), [-1], weight**2
        self.nodes[0] = root

    @property
    def newest(self) -> Array:
        return np.asarray(self.nodes[len(self.parents) - 1])

    def add(self, node: Array, parent: int) -> None:
        self.nodes[len(self.parents)] = node
        self.parents.append(parent)

    def nearest(self, aim: Array) -> int:
        return int(((self.nodes[: len(self.parents)] - aim) ** 2 @ self._weight).argmin())

    def branch(self) -> list[Array]:
        """From the newest node to the root."""
        nodes, index = [], len(self.parents) - 1
        while index >= 0:
            nodes.append(self.nodes[index])
            index = self.parents[index]
        return nodes


def _evenly(corners: Array, spacing: float = SPACING, keep: bool = False) -> Array:
    """Points along a polyline, `spacing` apart. With `keep`, its corners are among them."""
    lengths = arc_length(corners)
    places = np.linspace(0, lengths[-1], math.ceil(lengths[-1] / spacing) + 2)
    return resample(np.union1d(places, lengths) if keep else places, lengths, corners)


@kernel
def free_share(box: Boxed, start: Array, end: Array, ends: Array) -> float:
    """How much of a straight line of joints is clear. Each step is as long as the room there allows."""
    reference, travel, share, clear = box[0], 1e-12, 0.0, 0.0
    for i in range(len(start)):
        travel += abs(end[i] - start[i]) * reference.limits.reach[i]
    while clear < 1:
        from_start = from_goal = 0.0
        for i in range(len(start)):
            q = reference.probe[i] = start[i] + share * (end[i] - start[i])
            from_start, from_goal = from_start + (q - ends[0, i]) ** 2, from_goal + (q - ends[1, i]) ** 2
        needed = min(BERTH, OPENING * math.sqrt(min(from_start, from_goal)) - 0.001)
        spare = room_at(reference, reference.probe, (1 - share) * travel + BERTH) - needed
        if spare < 0:
            break
        clear, share = share, min(share + max(spare, LEAST_STEP) / travel, 1.0)
    return clear
