"""The options of a run: one set for a model alone, a cell, the command line and the console."""

from collections.abc import Sequence
from typing import Any, TypedDict

from msgspec import Struct


class Sphere(Struct):
    """An obstacle in the base frame. It moves on at `velocity` until it is set again."""

    centre: Any
    radius: float
    velocity: Any = (0.0, 0.0, 0.0)


class LiveOptions(TypedDict, total=False):
    """A point is an SE3, a 4×4 matrix, three or seven numbers, or a joint-space model's joints.

    speed: A multiple of the demonstration's. During a run, 0 pauses.
    goal: The point to end at. In a cell, a string names a tracked body to follow.
    frame: `T_base_frame`, in which the learned path lies. In a cell, a string names a tracked body.
        A model that is tied to objects takes a dict of these, by the objects' names.
    obstacles: Spheres to keep out of, each a `Sphere` or `(x, y, z, radius)` and its velocity.
    amplitude: Scales a repeating motion about its centre; 1 is as demonstrated.
    centre: The point that a repeating motion's mean moves to.
    """

    speed: float | None
    goal: Any
    frame: Any
    obstacles: Sequence[Sphere | Sequence[float]] | None
    amplitude: float | None
    centre: Any


class RunOptions(LiveOptions, total=False):
    """
    nearest: Begin at the nearest point of the path, not at its start.
    cycles: How often a repeating motion runs. By default, until it is told to finish.
    via: Points to pass through, each alone or as `(phase, point)`.
    goal_velocity: Strike the goal with this velocity, along the base's axes.
    arrive_in: Reach the goal after this many seconds. It sets the speed.
    swing: The seconds that a strike's back-swing takes, and its follow-through too; 0.5 by default.
    until_force: In a cell, end with the outcome `contact` as soon as the tool meets this force, in N.
    confirmed: The user's yes to a large change of the arm's configuration.
    """

    nearest: bool | None
    cycles: float | None
    via: Sequence[Any] | None
    goal_velocity: Any
    arrive_in: float | None
    swing: float | None
    until_force: float | None
    confirmed: bool | None
