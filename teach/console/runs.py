"""The options that the page shows and edits: control's during a run, and otherwise a draft of the next."""

import math
import threading
from collections.abc import Callable, Hashable
from typing import Any, cast

import numpy as np
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from hilctl.bus import Bus
from hilctl.client import Cell
from hilctl.errors import RefusedError
from hilctl.link import Progress
from hilctl.messages import Quaternion, Triple
from hilctl.messages.control import Status
from hilctl.messages.options import LiveOptions, RunOptions, Sphere
from hilctl.options import checked

from .jobs import Job, Notices, Revocable
from .monitor import CellMonitor, options_in_force
from .paths import PathCheck
from .selection import Loaded, Selection

RADIUS = 0.04
"""Of the first obstacle, m."""
_EDITED = ("speed", "goal", "obstacles")
_ONCE = ("confirmed", "nearest", "arrive_in")
"""These were about one start, and do not pass on to the next."""

Edit = Callable[[RunOptions], LiveOptions]
"""From the options as they are to those that change."""


class RunEditor:
    """An edit during a run is made to what control has at that moment, and shows once control has taken it.

    The draft follows each run, so that a swap, or the next run, keeps the speed, goal and obstacles.

    Attributes:
        skill: The one that Run would start.
        running: The one that runs, while `path` has a preview.
        next_path, path: Their previews.
    """

    def __init__(self, bus: Bus, monitor: CellMonitor, notices: Notices) -> None:
        self._bus, self._cell, self._monitor = bus, Cell(bus), monitor
        self.skill, self.running = (Selection(self._cell, monitor, notices, "model") for _ in range(2))
        self.next_path, self.path = (PathCheck(self._cell, monitor, notices) for _ in range(2))
        self._draft: RunOptions = {}
        self._goal_of: str | None = None
        self._followed: tuple[int, RunOptions] = (0, {})
        self._followed_at = 0.0
        self._first_seen = 0, 0.0
        """A run, and when. It becomes the chosen skill, unless the user has chosen since."""
        self._edits: dict[Hashable, tuple[float, Edit]] = {}
        self._lock, self._applying = threading.Lock(), threading.Lock()
        self._notices = notices
        self._editor = Job(self._apply, notices)

    @property
    def live(self) -> bool:
        return self._monitor.status.mode == "run"

    @property
    def chosen_runs(self) -> bool:
        return self.live and self._monitor.status.model == self.skill.ref

    @property
    def pending(self) -> bool:
        """An edit is still being checked."""
        return bool(self._edits) or self._applying.locked()

    @property
    def options(self) -> RunOptions:
        """What the controls show."""
        return self._monitor.options if self.live else self.next_options

    @property
    def next_options(self) -> RunOptions:
        """What Run would give. A swap also keeps the running skill's frame, amplitude and centre."""
        options, skill = self._draft.copy(), self.skill.loaded
        if _name(self.skill.ref) != self._goal_of or (skill and skill.model and skill.model.periodic):
            options.pop("goal", None)
        return options

    @property
    def shown(self) -> tuple[Loaded | None, PathCheck]:
        """The skill whose options the controls show, and its path."""
        if not self.live:
            return self.skill.loaded, self.next_path
        running = self.running.loaded
        return running if running and running.entry.ref == self._monitor.status.model else None, self.path

    @property
    def own_goal(self) -> list[float] | None:
        """Where the shown skill ends by itself; None if it has no goal that could be moved."""
        skill = self.shown[0]
        if not (skill and (model := skill.model)) or model.periodic or model.joint_space or skill.tied:
            return None
        frame = self.options.get("frame") or model.relative_to or [0, 0, 0]
        if isinstance(frame, str):
            if (body := self._monitor.body(frame)) is None:
                return None
            frame = [*body.position, *body.quat_xyzw]
        R = Rotation.from_quat(frame[3:] or [0, 0, 0, 1])
        turn = (R * Rotation.from_quat(model.pivot[3:])).as_quat()
        position = R.apply(model.pivot[:3]) + frame[:3]
        return [*position.tolist(), *(turn.tolist() if model.has_orientation else self._held_turn)]

    @property
    def _held_turn(self) -> list[float]:
        """A skill without orientations keeps the tool's."""
        return [round(part, 3) for part in self._monitor.status.quat_xyzw]

    @property
    def goal(self) -> list[float] | None:
        """The goal's pose in the base frame."""
        own, goal, skill = self.own_goal, self.options.get("goal"), self.shown[0]
        if isinstance(goal, str):
            goal = [*body.position] if (body := self._monitor.body(goal)) else None
        if not (goal and skill and skill.model) or skill.model.joint_space:
            return own
        return [*goal, *(own or [0, 0, 0, *self._held_turn])[len(goal) :]]

    @property
    def goal_moved(self) -> bool:
        goal, own = self.goal, self.own_goal
        return bool(goal and not (own and math.dist(goal, own) < 1e-3))

    @property
    def as_it_ended(self) -> bool:
        """Whether the controls show the options with which the last run would resume."""
        ended = self._monitor.ended
        return bool(
            ended and ended.name == self.skill.ref and _edited(self.next_options) == _edited(ended.options)
        )

    def update(self, drafting: bool) -> None:
        """Follow control, and keep the previews fresh. Never waits."""
        monitor, status = self._monitor, self._monitor.status
        self._follow(status)
        self.skill.update()
        if self.live and ("model", status.model) in monitor.usable:
            self.running.pick(status.model)
            self.running.update()
        teach = monitor.processes.get("teach")
        self.path.update(self.shown[0] if self.live else None, _lasting(status.options), (status.run, teach))
        situation = (status.mode, status.run, status.interruptions, status.stage == "stopping", teach)
        skill = self.skill.loaded if drafting and not self.chosen_runs else None
        self.next_path.update(skill, self.next_options, (*situation, status.grasping, status.options))

    def start(self, cell: Cell, ref: str, confirmed: bool, progress: Progress) -> None:
        """Edits that came before the click count for the run, and later ones wait for it to begin."""
        self._apply()
        with self._applying:
            if (status := self._cell.status()).mode == "run" and status.model == ref:
                return
            self._follow(status)
            options = self.next_options | {"confirmed": confirmed}
            if status.mode == "run" and status.options.get("obstacles"):
                options.pop("obstacles", None)  # a swap keeps them, and a moving one where it has got to
            cell.run(ref, progress=progress, **options)

    def correct(self, cell: Cell, ref: str, confirmed: bool, progress: Progress) -> None:
        """As `start`. A goal or an obstacle is refused, since the run would ignore what the page shows."""
        self._apply()
        with self._applying:
            options = self.next_options
            if options.get("obstacles") or (options.get("goal") and self.goal_moved):
                first = "remove the obstacles" if options.get("obstacles") else "reset the goal"
                raise RefusedError(f"a correction is made on the learned path, so first {first}")
            cell.correct(ref, speed=options.get("speed"), confirmed=confirmed, progress=progress)

    def set_speed(self, stamp: float, speed: float) -> None:
        self._edit(stamp, "speed", lambda _: {"speed": speed})

    def move_goal(self, stamp: float, position: Triple, quat_xyzw: Quaternion | None) -> None:
        """Without `quat_xyzw`, it stays turned as it is."""

        def moved(options: RunOptions) -> LiveOptions:
            before = goal[3:] if isinstance(goal := options.get("goal"), list) else []
            return {"goal": [*position, *(quat_xyzw or before)]}

        self._edit(stamp, "goal", moved)

    def reset_goal(self, stamp: float) -> None:
        own = self.own_goal if self.live else None
        self._edit(stamp, "goal", lambda _: {"goal": own})

    def add_obstacle(self, stamp: float) -> None:
        """Beyond the farthest point of the path, so that it changes nothing until it is dragged."""
        from hilctl.models.execution.state import MOST_OBSTACLES

        points = self.shown[1].points
        if points is None or not len(points):
            points = np.array([self._monitor.status.position])
        x, y, z = points[np.hypot(points[:, 0], points[:, 1]).argmax()]
        outward = Rotation.from_euler("z", np.arctan2(y, x))

        def added(options: RunOptions) -> LiveOptions:
            if len(spheres := obstacles(options)) >= MOST_OBSTACLES:
                raise RefusedError(f"a run takes at most {MOST_OBSTACLES} obstacles")
            radius = spheres[-1].radius if spheres else RADIUS
            centre = np.add(outward.apply([0.18 + radius, 2.5 * radius * len(spheres), 0]), (x, y, z))
            return {"obstacles": [*spheres, Sphere(centre, radius)]}

        self._edit(stamp, object(), added)

    def change_obstacle(self, stamp: float, index: int, **changes: Any) -> None:
        def changed(options: RunOptions) -> LiveOptions:
            spheres = enumerate(obstacles(options))
            return {"obstacles": [replace(each, **changes) if n == index else each for n, each in spheres]}

        self._edit(stamp, (index, *changes), changed)

    def remove_obstacle(self, stamp: float, index: int) -> None:
        def removed(options: RunOptions) -> LiveOptions:
            return {"obstacles": [each for n, each in enumerate(obstacles(options)) if n != index]}

        self._edit(stamp, object(), removed)

    def _edit(self, stamp: float, key: Hashable, edit: Edit) -> None:
        """`stamp` is when the user made it. It takes the place of a waiting one with that `key`."""
        if not self.live:
            self.skill.pick(self.skill.ref)
        with self._lock:
            self._edits.pop(key, None)
            self._edits[key] = stamp, edit
        self._editor.poke()

    def _apply(self) -> None:
        with self._applying:
            try:
                while self._edits:
                    with self._lock:
                        stamp, edit = self._edits.pop(next(iter(self._edits)))
                    self._make(stamp, edit)
            finally:
                if self._edits:  # a refusal is only of its own edit
                    self._editor.poke()

    def _make(self, stamp: float, edit: Edit) -> None:
        status = self._cell.status()  # the monitor may not have seen a new run yet
        if status.mode == "run":
            try:
                changes = edit(options_in_force(self._cell, status))
                if notes := Cell(Revocable(self._bus, stamp)).adjust(**changes):
                    self._notices.say("Changed", *notes)
                return
            except RefusedError:
                if (status := self._cell.status()).mode == "run":  # or else it has just ended
                    raise
        self._follow(status)
        changes = edit(self.next_options)
        with self._lock:
            self._draft = checked({**self._draft, **changes})
            self._goal_of = _name(self.skill.ref) if "goal" in changes else self._goal_of

    def _follow(self, status: Status) -> None:
        """Make the draft what control has, whenever that changes. A plain move leaves it alone."""
        known = ("model", status.model) in self._monitor.usable
        with self._lock:
            if status.stamp < self._followed_at:
                return
            if status.run != self._first_seen[0]:
                self._first_seen = status.run, self._bus.now()
            if known and status.mode == "run" and self.skill.picked_at <= self._first_seen[1]:
                self.skill.pick(status.model)
            if (status.run, status.options) != self._followed and (known or "obstacles" in status.options):
                speed = status.options.get("speed", 1.0) or self._draft.get("speed")  # a pause is not kept
                self._draft = checked({**_edited(status.options), "speed": speed})
                self._goal_of, self._followed = _name(status.model), (status.run, status.options)
                self._followed_at = status.stamp


def obstacles(options: RunOptions) -> list[Sphere]:
    return cast(list[Sphere], checked({"obstacles": options.get("obstacles") or ()})["obstacles"])


def _name(ref: str | None) -> str | None:
    return ref and ref.partition("@")[0]


def _lasting(options: RunOptions) -> RunOptions:
    """Without a pause, too."""
    kept = {name: value for name, value in options.items() if name not in _ONCE}
    return checked(kept | {"speed": options.get("speed") or None})


def _edited(options: RunOptions) -> RunOptions:
    return checked({"speed": 1.0, "obstacles": []} | {key: options[key] for key in _EDITED if key in options})  # type: ignore[literal-required]
