"""The path that a skill takes with given options, as preflight sees it."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hilctl.client import Cell
from hilctl.errors import HilctlError
from hilctl.messages import Triple
from hilctl.messages.moves import Preview
from hilctl.messages.options import RunOptions
from hilctl.messages.packing import pack, unpack
from hilctl.trajectory import Array

from .jobs import Job, Notices
from .monitor import CellMonitor
from .selection import Loaded

_MOVED = 0.003
"""m, or parts of a quaternion, by which a tracked body must move for its skill to be checked again."""
_IN_HAND = 0.1  # m from a grasping tool


class PathRequest(NamedTuple):
    """`bodies` are the poses that the skill depends on, and `situation` all else that a verdict does."""

    ref: str
    options: RunOptions
    bodies: dict[str, tuple[float, ...]]
    situation: object


@dataclass(frozen=True, eq=False)
class CheckedPath:
    """`points` are the tool's positions in the base frame, m."""

    request: PathRequest
    preview: Preview
    points: Array = field(repr=False)


class PathCheck:
    """Keeps one preview up to date."""

    def __init__(self, cell: Cell, monitor: CellMonitor, notices: Notices) -> None:
        self._cell, self._monitor = cell, monitor
        self._request: PathRequest | None = None
        self._skill: Loaded | None = None
        self._checked: CheckedPath | None = None
        self._sketch: tuple[str, Array] | None = None
        self._checker, self._sketcher = Job(self._check, notices), Job(self._draw_sketch, notices)

    @property
    def checked(self) -> CheckedPath | None:
        """The latest preview of this skill. During a drag it is a moment behind."""
        checked, request = self._checked, self._request
        return checked if checked and request and checked.request.ref == request.ref else None

    @property
    def outdated(self) -> bool:
        return (checked := self.checked) is None or checked.request != self._request

    @property
    def refused_at(self) -> Triple | None:
        return None if self.outdated or not (checked := self.checked) else checked.preview.objection_position

    @property
    def points(self) -> Array | None:
        """Preflight can take seconds to give up on a path. Meanwhile, this is the model's own account."""
        checked, request, sketch = self.checked, self._request, self._sketch
        if not (checked and request):
            return None
        if checked.request.options != request.options and sketch and sketch[0] == request.ref:
            return sketch[1]
        return checked.points

    def update(self, skill: Loaded | None, options: RunOptions, situation: object) -> None:
        """Check again if anything has changed. Never waits."""
        request = skill and PathRequest(skill.entry.ref, options, self._bodies(skill, options), situation)
        if request != self._request:
            self._skill, self._request = skill, request
            self._checker.poke()
            self._sketcher.poke()

    def _bodies(self, skill: Loaded, options: RunOptions) -> dict[str, tuple[float, ...]]:
        """Each stays where it was last checked while it only jitters, or is being carried."""
        before, status, poses = self._request.bodies if self._request else {}, self._monitor.status, {}
        frames = frame.values() if isinstance(frame := options.get("frame"), dict) else [frame]
        for name in (*skill.objects, options.get("goal"), *frames):
            if isinstance(name, str) and (body := self._monitor.body(name)):
                now = (*body.position, *body.quat_xyzw)
                carried = status.grasping and np.linalg.norm(np.subtract(now[:3], status.position)) < _IN_HAND
                still = name in before and (carried or abs(np.subtract(now, before[name])).max() < _MOVED)
                poses[name] = before[name] if still else now
        return poses

    def _check(self) -> None:
        if (request := self._request) is None:
            return
        try:
            preview = self._cell.preview(request.ref, **request.options)
        except HilctlError as error:
            preview = Preview(path=pack([]), objection=str(error))
        self._checked = CheckedPath(request, preview, unpack(preview.path).reshape(-1, 8)[:, 1:4])

    def _draw_sketch(self) -> None:
        request, skill, sketch = self._request, self._skill, None
        if request and skill and (model := skill.model) and not (model.joint_space or skill.objects):
            with suppress(HilctlError):  # the preview will say why
                sketch = request.ref, model.start(**request.options).preview(model.duration / 300)[1][:, :3]
        self._sketch = sketch
