"""Where a stream wants the arm at each moment: x(t) and its two derivatives, from the targets so far.

A pose counts as seven plain coordinates, and its quaternion is made unit only where it is used.
"""

import math

from hilctl.arms.arm import MAX_JOINTS
from hilctl.geometry.lie import clip
from hilctl.geometry.linalg import copy
from hilctl.runtime.compiled import Boxed, Record, kernel, layout
from hilctl.trajectory import Array

MOST_TARGETS = 10_000
TIME, WIDTH, X = range(3)  # the columns of a knot
SHORTEST_STEP, LONGEST_STEP = 0.02, 0.25  # s between untimed targets that give their velocity
GRACE = 0.006  # s that the next may be late, before the sender is taken to have halted

CURVE = layout(
    size=int,
    weight=MAX_JOINTS,  # of each coordinate in a distance, squared
    knots=int,  # rows of the table that are in use
    next=int,  # the first of them that is still ahead
    timed=bool,
    # An untimed target is reached at `arrival`, with this velocity and acceleration.
    arrival=float,
    slope=MAX_JOINTS,
    bend=MAX_JOINTS,
    wanted=(3, MAX_JOINTS),  # x, ẋ and ẍ
)


@kernel
def sample(curve: Record, knots: Array, now: float) -> None:
    """Set `wanted`. Timed knots are joined by cubics, and the last is held."""
    while curve.next < curve.knots and knots[curve.next, TIME] <= now:
        curve.next += 1
    after, wanted = curve.next, curve.wanted
    if not curve.timed or after in (0, curve.knots):
        early = min(now - curve.arrival, 0.0)
        moving = 1.0 if now < curve.arrival + GRACE and not curve.timed else 0.0
        for i in range(curve.size):
            slope, bend = moving * curve.slope[i], moving * curve.bend[i]
            wanted[0, i] = knots[max(after - 1, 0), X + i] + early * (slope + early * bend / 2)
            wanted[1, i], wanted[2, i] = slope + early * bend, bend
        return
    h = knots[after, TIME] - knots[after - 1, TIME]
    s = (now - knots[after - 1, TIME]) / h
    _slope(curve, knots, after - 1, curve.slope)
    _slope(curve, knots, after, curve.bend)
    for i in range(curve.size):
        x, start, end = knots[after - 1, X + i], curve.slope[i], curve.bend[i]
        mean = (knots[after, X + i] - x) / h
        b, c = 3 * mean - 2 * start - end, start + end - 2 * mean
        wanted[0, i] = x + h * s * (start + s * (b + s * c))
        wanted[1, i], wanted[2, i] = start + s * (2 * b + 3 * s * c), (2 * b + 6 * s * c) / h


@kernel
def _slope(curve: Record, knots: Array, k: int, slope: Array) -> None:
    """That of the parabola through a knot and its neighbours, but so small that a halt is not overshot.

    Two knots at one time are a seam between chunks, which no slope crosses.
    """
    before, after = max(k - 1, 0), min(k + 1, curve.knots - 1)
    h0, h1 = knots[k, TIME] - knots[before, TIME], knots[after, TIME] - knots[k, TIME]
    size = size0 = size1 = 0.0
    for i in range(curve.size):
        d1 = (knots[after, X + i] - knots[k, X + i]) / h1 if h1 > 0 else 0.0
        d0 = (knots[k, X + i] - knots[before, X + i]) / h0 if h0 > 0 else d1
        d1 = d0 if h1 == 0 and after > k else d1
        slope[i] = (h1 * d0 + h0 * d1) / (h0 + h1) if h0 * h1 > 0 else d1
        weight = curve.weight[i]
        size, size0, size1 = size + weight * slope[i] ** 2, size0 + weight * d0**2, size1 + weight * d1**2
    share = min(3 * math.sqrt(min(size0, size1) / (size + 1e-30)), 1.0)
    for i in range(curve.size):
        slope[i] *= share


@kernel
def schedule(box: Boxed, knots: Array, chunk: Array, now: float) -> bool:
    """Let timed knots replace all from their first on. False, with nothing changed, if there is no room."""
    curve, start = box[0], max(chunk[0, TIME], now)
    sample(curve, knots, now)
    first, last = max(curve.next - 2, 0), curve.next
    while last < curve.knots and knots[last, TIME] < start:
        last += 1
    if last - first + len(chunk) + 1 > len(knots):
        return False
    count = 0
    if start > now:  # the old curve goes on until then
        under_way = curve.timed and curve.next < curve.knots
        overlaps = under_way and last < curve.knots
        if overlaps:
            sample(curve, knots, start)
        for row in range(first, last if under_way else first):
            copy(knots[row], knots[count], knots.shape[1])
            count += 1
        if overlaps or not under_way:
            knots[count, TIME], knots[count, WIDTH] = start if overlaps else now, math.nan
            copy(curve.wanted[0], knots[count, X:], curve.size)
            count += 1
    for row in range(len(chunk)):
        copy(chunk[row], knots[count + row], chunk.shape[1])
    curve.knots, curve.next, curve.timed = count + len(chunk), 0, True
    return True


@kernel
def append(box: Boxed, knots: Array, target: Array, now: float) -> None:
    """Take an untimed target, whose knot has the time at which it was sent.

    It is reached one step of the sender's later, so the curve never leads beyond a target. Its velocity
    and acceleration count only as far as the last four targets lie on one smooth curve. So a jump or
    noise is smoothed, and not taken for speed.
    """
    curve = box[0]
    if curve.timed or curve.knots == len(knots):
        kept = 0 if curve.timed else len(knots) // 10
        for row in range(kept):
            copy(knots[curve.knots - kept + row], knots[row], knots.shape[1])
        curve.knots = kept
    copy(target, knots[curve.knots], len(target))
    a = curve.knots
    curve.next = curve.knots = a + 1
    curve.timed, curve.arrival = False, now - GRACE
    b = _earlier(knots, a)
    c = _earlier(knots, b)
    d = _earlier(knots, c)
    h1, h2, h3 = (
        knots[a, TIME] - knots[b, TIME],
        knots[b, TIME] - knots[c, TIME],
        knots[c, TIME] - knots[d, TIME],
    )
    if min(h1, h2, h3) <= 0:
        return
    surprise = speed1 = speed2 = speed3 = 0.0
    for i in range(curve.size):
        d1, d2 = (knots[a, X + i] - knots[b, X + i]) / h1, (knots[b, X + i] - knots[c, X + i]) / h2
        d3, weight = (knots[c, X + i] - knots[d, X + i]) / h3, curve.weight[i]
        curve.slope[i], curve.bend[i] = d1, 2 * (d1 - d2) / (h1 + h2)
        surprise += weight * (d1 - d2 - (d2 - d3) * (h1 + h2) / (h2 + h3)) ** 2
        speed1, speed2, speed3 = speed1 + weight * d1**2, speed2 + weight * d2**2, speed3 + weight * d3**2
    roughness = math.sqrt(surprise) / (math.sqrt(speed1) + math.sqrt(speed2) + math.sqrt(speed3) + 1e-12)
    # A halt or a start has a roughness of 0.5, and a jump of 1 or more.
    for i in range(curve.size):
        curve.bend[i] *= clip(1.5 - roughness / 0.2, 0.0, 1.0)
        curve.slope[i] = (curve.slope[i] + curve.bend[i] * h1 / 2) * clip(3 - roughness / 0.16, 0.0, 1.0)
    curve.arrival = now + min((h1 + h2 + h3) / (a - d), LONGEST_STEP)


@kernel
def _earlier(knots: Array, k: int) -> int:
    """The latest knot that is a whole step before the k-th, or else that one."""
    for row in range(k - 1, -1, -1):
        step = knots[k, TIME] - knots[row, TIME]
        if step >= SHORTEST_STEP - 1e-6:
            return row if step <= LONGEST_STEP else k
    return k
