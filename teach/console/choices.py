"""What the user has picked: a take and its trim, or a skill and how it is to run."""

from __future__ import annotations

import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from hilctl.bus import Bus
from hilctl.client import Cell
from hilctl.errors import HilctlError, RefusedError
from hilctl.link import Progress
from hilctl.messages import Triple
from hilctl.messages.control import Status
from hilctl.messages.moves import Preview
from hilctl.messages.options import RunOptions
from hilctl.messages.packing import pack, unpack
from hilctl.messages.teach import GetDemo
from hilctl.options import sphere
from hilctl.trajectory import Array

from .curves import Curve, FitError
from .jobs import Job, Notices, Revocable
from .monitor import CellMonitor

if TYPE_CHECKING:
    from hilctl.models import Model

MOST_OBSTACLES = 4


class LoadedDemo(NamedTuple):
    ref: str
    curve: Curve
    duration: float
    speeds: list[float]
    relative_to: str | None


class DemoChoice:
    def __init__(self, cell: Cell, monitor: CellMonitor, notices: Notices) -> None:
        self._cell, self._monitor = cell, monitor
        self.ref: str | None = None
        self.trim: tuple[float, float] | None = None
        self._loaded: LoadedDemo | None = None
        self._loader = Job(self._load, notices)

    @property
    def demo(self) -> LoadedDemo | None:
        loaded = self._loaded
        return loaded if loaded and loaded.ref == self.ref else None

    def choose(self, ref: str) -> None:
        self.ref, self.trim = ref, None
        self._loader.poke()

    def _load(self) -> None:
        if ref := self.ref:
            stored = self._cell.ask(GetDemo(ref))
            motion = stored.samples.trajectory()
            curve = Curve.of(motion, self._monitor.arm)
            self._loaded = LoadedDemo(ref, curve, motion.duration, curve.speeds(), stored.entry.relative_to)


class LoadedSkill(NamedTuple):
    ref: str
    model: Model
    demo: Curve | None
    misfit: FitError | None
    relative_to: str | None


@dataclass(frozen=True)
class Draft:
    ref: str | None = None
    speed: float = 1.0
    goal: Triple | None = None
    obstacles: tuple[Triple, ...] = ()
    radius: float = 0.04

    def options(self) -> dict[str, Any]:
        spheres = [(*centre, self.radius) for centre in self.obstacles]
        return {"speed": self.speed, "goal": self.goal, "obstacles": spheres}

    def changes_since(self, before: Draft) -> dict[str, Any]:
        return {key: new for key, new in self.options().items() if new != before.options()[key]}


@dataclass(frozen=True, eq=False)
class Checked:
    draft: Draft
    preview: Preview
    path: Array = field(repr=False)


class SkillChoice:
    """Every change is previewed and, if this skill is the one running, passed on to it."""

    def __init__(self, bus: Bus, monitor: CellMonitor, notices: Notices) -> None:
        self._bus, self._cell, self._monitor = bus, Cell(bus), monitor
        self.draft = Draft()
        self._skill: LoadedSkill | None = None
        self._checked: Checked | None = None
        self._sketch: tuple[str, Array] | None = None
        self._sketcher = Job(self._draw_sketch, notices)
        self._own_goal: Triple | None = None
        self._unsent: dict[str, Any] = {}
        self._changed_at = 0.0
        self._lock = threading.Lock()
        self.check = Job(self._check, notices)
        self._adjuster = Job(self._adjust, notices)

    @property
    def skill(self) -> LoadedSkill | None:
        skill = self._skill
        return skill if skill and skill.ref == self.draft.ref else None

    @property
    def checked(self) -> Checked | None:
        """The latest preview of this skill. During a drag it is a moment behind the draft."""
        checked = self._checked
        return checked if checked and checked.draft.ref == self.draft.ref else None

    @property
    def path(self) -> Array | None:
        """Preflight can take seconds to give up on a path. Meanwhile, this is the model's own account."""
        checked, sketch = self.checked, self._sketch
        if checked and checked.draft != self.draft and sketch and sketch[0] == self.draft.ref:
            return sketch[1]
        return checked.path if checked else None

    @property
    def goal(self) -> Triple | None:
        """None if the skill has none that could be moved."""
        if not (skill := self.skill) or not self.checked or skill.model.periodic or skill.model.joint_space:
            return None
        return self.draft.goal or self._own_goal

    def runs_in(self, status: Status) -> bool:
        return status.mode == "run" and status.model == self.draft.ref

    def choose(self, ref: str) -> None:
        with self._lock:
            self.draft, self._unsent = replace(self.draft, ref=ref, goal=None), {}
        self.check.poke()

    def change(self, stamp: float, **changes: Any) -> None:
        """`stamp` is when the user made the change."""
        with self._lock:
            self._changed_at = stamp
            before, self.draft = self.draft, replace(self.draft, **changes)
            # Also what only repeats the draft: it may have been cancelled on its way the first time.
            given = {key: value for key, value in self.draft.options().items() if key in changes}
            self._unsent |= self.draft.changes_since(before) | given
        self._adjuster.poke()
        self._sketcher.poke()
        self.check.poke()

    def run(self, cell: Cell, draft: Draft, confirmed: bool, progress: Progress) -> None:
        cell.run(str(draft.ref), confirmed=confirmed, progress=progress, **draft.options())
        if self.draft.ref == draft.ref:  # what was dragged while the path was being checked
            self._send(self.draft.changes_since(draft), self._bus.now())

    def add_obstacle(self, stamp: float) -> None:
        """Above the path, so that it changes nothing until it is dragged."""
        draft, checked = self.draft, self.checked
        if len(draft.obstacles) >= MOST_OBSTACLES:
            raise RefusedError(f"the console places up to {MOST_OBSTACLES} obstacles")
        if checked and len(path := checked.path):
            x, y = (path[:, :2].min(axis=0) + path[:, :2].max(axis=0)) / 2
            aside = 2.5 * draft.radius * len(draft.obstacles)
            centre = (float(x), float(y + aside), float(path[:, 2].max() + draft.radius + 0.08))
            self.change(stamp, obstacles=(*draft.obstacles, centre))

    def move_obstacle(self, index: int, stamp: float, centre: Triple) -> None:
        centres = self.draft.obstacles
        self.change(stamp, obstacles=tuple(centre if n == index else old for n, old in enumerate(centres)))

    def _adjust(self) -> None:
        with self._lock:
            changes, self._unsent, stamp = self._unsent, {}, self._changed_at
        if self.runs_in(self._cell.status()):  # the monitor may not have seen a new run yet
            self._send(changes, stamp)

    def _send(self, changes: dict[str, Any], stamp: float) -> None:
        if "goal" in changes:
            changes["goal"] = changes["goal"] or self._own_goal
        if changes:
            try:
                Cell(Revocable(self._bus, stamp)).adjust(**changes)
            except RefusedError:
                if self.runs_in(status := self._cell.status()):  # or else it has just ended
                    self._fall_back_to(status.options)
                    raise

    def _fall_back_to(self, options: RunOptions) -> None:
        """A refused change has changed nothing."""
        goal, spheres = options.get("goal"), [sphere(each) for each in options.get("obstacles") or ()]
        with self._lock:
            self.draft = replace(
                self.draft,
                speed=options.get("speed") or self.draft.speed,
                goal=tuple(goal[:3]) if isinstance(goal, list) else None,
                obstacles=tuple(each.centre for each in spheres),
                radius=spheres[0].radius if spheres else self.draft.radius,
            )
        self.check.poke()

    def _draw_sketch(self) -> None:
        from hilctl.models import Sphere  # the models take longer to load than all the rest of the console

        draft, skill = self.draft, self.skill
        if skill and not (skill.model.joint_space or skill.relative_to):
            spheres = [Sphere(centre, draft.radius) for centre in draft.obstacles]
            with suppress(HilctlError):  # the preview will say why
                run = skill.model.start(goal=draft.goal, speed=draft.speed, obstacles=spheres)
                self._sketch = skill.ref, run.preview(skill.model.duration / 300)[1][:, :3]

    def _check(self) -> None:
        draft = self.draft
        if draft.ref is None:
            return
        try:
            if not self.skill:
                self._skill, self._own_goal = self._load(draft.ref), None
            preview = self._cell.preview(draft.ref, **draft.options())
        except HilctlError as error:
            preview = Preview(path=pack([]), objection=str(error))
        path = unpack(preview.path).reshape(-1, 8)[:, 1:4]
        if len(path) and draft.goal is None and not (draft.obstacles and self._own_goal):
            x, y, z = path[-1].tolist()
            self._own_goal = x, y, z
        self._checked = Checked(draft, preview, path)

    def _load(self, ref: str) -> LoadedSkill:
        cell, curve, misfit = self._cell, None, None
        model, entries = cell.model(ref), cell.list()
        entry = next((each for each in entries if each.kind == "model" and each.ref == ref), None)
        if entry and (source := entry.source_in(entries)):
            demo = cell.demo(source)
            curve, misfit = Curve.of(demo, self._monitor.arm), FitError.of(model, demo)
        relative_to = entry.relative_to if entry else None
        return LoadedSkill(ref, model, curve, misfit, relative_to)
