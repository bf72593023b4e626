"""Nearest points between the simple shapes that stand for the arm and its surroundings."""

import math

from hilctl.geometry.lie import Vector, add, clip, dot, norm, scale, subtract, vector_at
from hilctl.runtime.compiled import kernel
from hilctl.trajectory import Array


@kernel
def along(start: Vector, end: Vector, share: float) -> Vector:
    """start + share·(end − start)."""
    return add(start, scale(subtract(end, start), share))


@kernel
def unit(axis: int, sign: float) -> Vector:
    return sign * (axis == 0), sign * (axis == 1), sign * (axis == 2)


@kernel
def nearest_on_segment(start: Vector, end: Vector, point: Vector) -> Vector:
    span = subtract(end, start)
    return along(start, end, clip(dot(subtract(point, start), span) / (dot(span, span) + 1e-18), 0.0, 1.0))


@kernel
def nearest_between_segments(a0: Vector, a1: Vector, b0: Vector, b1: Vector) -> tuple[Vector, Vector]:
    """The point of a0–a1 and the point of b0–b1 that are nearest to each other."""
    a, b, apart = subtract(a1, a0), subtract(b1, b0), subtract(a0, b0)
    skew = dot(a, a) * dot(b, b) - dot(a, b) ** 2
    share = (dot(a, b) * dot(b, apart) - dot(b, b) * dot(a, apart)) / skew if skew > 1e-14 else 0.5
    on_b = nearest_on_segment(b0, b1, along(a0, a1, clip(share, 0.0, 1.0)))
    on_a = nearest_on_segment(a0, a1, on_b)
    return on_a, nearest_on_segment(b0, b1, on_a)


@kernel
def from_box(box: Array, point: Vector) -> tuple[float, Vector]:
    """The distance from a box (its least corner, then its greatest), negative inside, and the way out."""
    inside = (clip(point[0], box[0], box[3]), clip(point[1], box[1], box[4]), clip(point[2], box[2], box[5]))
    away = subtract(point, inside)
    distance = norm(away)
    if distance > 1e-12:
        return distance, scale(away, 1 / distance)
    below, above = subtract(vector_at(box, 0), point), subtract(point, vector_at(box, 3))
    distance = -math.inf
    for axis in range(3):
        if max(below[axis], above[axis]) > distance:
            distance = max(below[axis], above[axis])
            away = unit(axis, 1.0 if above[axis] > below[axis] else -1.0)
    return distance, away


@kernel
def nearest_to_box(box: Array, start: Vector, end: Vector) -> Vector:
    """The point of a segment that is nearest to a box, or deepest in it."""
    # The distance is convex along the segment, so bisect on its slope.
    span, low, high = subtract(end, start), 0.0, 1.0
    if dot(from_box(box, start)[1], span) > 0:
        return start
    if dot(from_box(box, end)[1], span) <= 0:
        return end
    for _ in range(14):
        middle = (low + high) / 2
        if dot(from_box(box, along(start, end, middle))[1], span) > 0:
            high = middle
        else:
            low = middle
    return along(start, end, (low + high) / 2)
