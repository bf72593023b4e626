"""A *force signal*: all that pushes on the arm, as one array of newtons in three parts.

The parts are the force on the tool, the moment on it, and the joint torques that those two leave
unexplained, as from a push on the elbow. The last two are divided by a lever.
"""

import math

from hilctl.arms.arm import MAX_JOINTS
from hilctl.runtime.compiled import kernel
from hilctl.trajectory import Array

FORCE, MOMENT, JOINTS, SIGNAL = 0, 3, 6, 6 + MAX_JOINTS
PARTS = ((FORCE, MOMENT), (MOMENT, JOINTS), (JOINTS, SIGNAL))


@kernel
def length(signal: Array, start: int, end: int) -> float:
    """‖signal[start:end]‖."""
    total = 0.0
    for k in range(start, end):
        total += signal[k] * signal[k]
    return math.sqrt(total)


@kernel
def apart(a: Array, b: Array, start: int, end: int) -> float:
    """‖a[start:end] − b[start:end]‖."""
    total = 0.0
    for k in range(start, end):
        total += (a[k] - b[k]) ** 2
    return math.sqrt(total)


@kernel
def approach(signal: Array, goal: Array, share: float, least_left: float, most: float) -> None:
    """Move each part by `share` of its way to `goal`, or to within `least_left`, but by at most `most`."""
    for start, end in PARTS:
        way = apart(signal, goal, start, end) + 1e-12
        step = min(max(share * way, way - least_left), most) / way
        for k in range(start, end):
            signal[k] += step * (goal[k] - signal[k])


@kernel
def cap(signal: Array, most: float) -> None:
    """Shorten each part to `most`, if it is longer."""
    for start, end in PARTS:
        share = most / max(length(signal, start, end), most)
        for k in range(start, end):
            signal[k] *= share


@kernel
def largest(signal: Array) -> float:
    """The length of the longest part."""
    return max(length(signal, FORCE, MOMENT), length(signal, MOMENT, JOINTS), length(signal, JOINTS, SIGNAL))
