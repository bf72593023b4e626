"""One performance of a model."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hilctl.errors import InputError
from hilctl.geometry.poses import PoseLike, pose_from
from hilctl.messages.options import LiveOptions
from hilctl.models import checks
from hilctl.models.execution.adjusting import move_pivot, nearest_phase
from hilctl.models.execution.frames import see_frame
from hilctl.models.execution.offsets import restart, skip
from hilctl.models.execution.playback import step_once, trace
from hilctl.models.execution.state import MOST_CYLINDERS, MOST_KNOTS, MOST_OBSTACLES, RUN
from hilctl.models.execution.steering import EASING
from hilctl.models.objects import MOST_OBJECTS, by_name, index_of
from hilctl.models.tables import MOST_JOINTS
from hilctl.options import sphere
from hilctl.runtime.compiled import Boxed, Record
from hilctl.trajectory import Array

FASTEST = 100.0
MOST_STEPS = 50_000_000
_NOWHERE = np.empty(0)
_NO_OFFSET = np.zeros(MOST_JOINTS + 1)


class Run:
    """A model under way; `Model.start` makes one. Every pose given to it is in the base frame."""

    def __init__(self, state: Boxed, table: Array) -> None:
        self.state = state
        self.table = table
        self._record = state[0]
        self._axes = int(self._record["axes"])
        self._joints = self._axes if self._record["joint_space"] else 0
        self._periodic = bool(self._record["periodic"])
        self._objects = self._record["object"][: self._record["objects"]]
        self.objects = [name.decode(errors="replace") for name in self._objects["name"]]
        """The names of the model's objects."""

    @classmethod
    def restore(cls, state: bytes, table: Array) -> Run:
        """The run whose `state.tobytes()` and `table` these are."""
        if len(state) != RUN.itemsize:
            raise InputError(f"a run's state has {RUN.itemsize} bytes, not {len(state)}; restart the cell")
        box = np.frombuffer(bytearray(state), RUN)
        record, table = box[0], np.require(table, float, ["C", "A", "W"])
        size, plan = int(record["size"]), record["plan"]
        if not (
            (
                1 <= size == record["axes"] <= MOST_JOINTS
                if record["joint_space"]
                else (size, record["axes"]) == (7, 6)
            )
            and 0 <= record["objects"] <= MOST_OBJECTS
            and table.shape[1:] == (2 * (size + record["objects"]),)
            and len(table) > 1
            and record["duration"] > 0
            and 0 <= plan["next_via"] <= plan["vias"] <= MOST_KNOTS
            and 0 <= record["obstacles"]["cylinders"] <= MOST_CYLINDERS
            and 0 <= record["obstacles"]["count"] <= MOST_OBSTACLES
        ):
            raise InputError(
                f"the run's state is damaged, or does not go with a table of shape {table.shape}"
            )
        return cls(box, table)

    def copy(self) -> Run:
        """A run that goes on from here by itself."""
        return Run(np.frombuffer(bytearray(self.state.tobytes()), RUN), self.table)

    @property
    def phase(self) -> float:
        """Progress, in seconds of the demonstration. A repeating motion counts on past its period."""
        phase = float(self._record["phase"])
        return phase if self._periodic else min(phase, float(self._record["duration"]))

    @property
    def done(self) -> bool:
        """Whether the motion is over, and the follower has arrived and come to rest."""
        return bool(self._record["done"])

    @property
    def target(self) -> Array:
        """Where the model was at the last step: a position and `quat_xyzw`, or joints."""
        return np.array(self._record["target"][: self._joints or 7])

    @property
    def offset(self) -> list[float]:
        """How far the run is from the learned path on each axis, then its change of amplitude."""
        return list(self._record["plan"]["offset"][: self._axes + 1].tolist())

    def step(self, pose: PoseLike, twist: ArrayLike | None, dt: float) -> Array:
        """The body twist `(v, ω)` to make for the next `dt` seconds.

        Args:
            pose: where the tool is, as an SE3 or a 4×4 matrix. In joint space, the joints.
            twist: the body twist that it really made over the last step. In joint space, this and
                the result are joint velocities.
        """
        desired = np.empty(self._axes)
        try:
            matrix = pose if type(pose) is np.ndarray else pose.data[0]
            matrix, made = np.ascontiguousarray(matrix, float), np.ascontiguousarray(twist, float)
            if self._joints:
                matrix = matrix[None]
            if (
                matrix.ndim == 2
                and made.ndim == 1
                and step_once(self.state, self.table, matrix, made, float(dt), desired)
            ):
                return desired
        except (AttributeError, IndexError, NotImplementedError, TypeError, ValueError):
            pass
        # Any other way to write the arguments takes the slow road, which also names what is wrong.
        here = checks.point("the pose", pose, self._joints)
        if not self._joints and len(here) == 3:
            raise InputError("step needs a whole pose, not a position alone")
        matrix = here[None] if self._joints else pose_from(here[:3], here[3:]).A
        made = checks.vector(
            "the twist", np.zeros(self._axes) if twist is None else getattr(twist, "A", twist), self._axes
        )
        step_once(self.state, self.table, matrix, made, checks.number("dt", dt, 1e-9, 1e9), desired)
        return desired

    def change(self, options: LiveOptions) -> None:
        """Set each of these options, or none if one is wrong."""
        for run in (self.copy(), self):
            for name in ("speed", "frame", "goal", "obstacles", "amplitude", "centre"):
                if (value := options.get(name)) is not None:
                    getattr(run, f"set_{name}")(value)

    def set_goal(self, goal: PoseLike) -> None:
        """End at this pose, position or joints. Call it as often as the goal moves."""
        if self._periodic:
            raise InputError("a repeating motion has no goal; move its centre instead")
        if self.objects and (shares := self._shares(self._record["plan"]["rigid"][0], math.inf)).any():
            name = self.objects[shares.argmax()]
            raise InputError(
                f"this motion ends on {name}, so it takes no goal; give the pose of {name} instead"
            )
        move_pivot(self.state, checks.point("the goal", goal, self._joints), math.nan)

    def set_speed(self, speed: float) -> None:
        """Change smoothly to this multiple of the demonstration's speed; 0 pauses."""
        self._record["speed_wanted"] = checks.number("the speed", speed, 0, FASTEST)

    def set_frame(self, T_base_frame: PoseLike | Mapping[str, PoseLike]) -> None:
        """Move the task frame or, given poses by name, the model's objects. Call it as often as they move."""
        self._need_poses("run in a task frame")
        if isinstance(T_base_frame, Mapping):
            for name, pose in T_base_frame.items():
                index, point = index_of(name, self.objects), checks.point(f"the pose of {name}", pose)
                if not self.holds(name):
                    self._see(self._objects[index], index, point)
        elif self.objects:
            raise InputError(by_name(self.objects))
        else:
            self._see(self._record, -1, checks.point("the frame", T_base_frame))

    def holds(self, name: str) -> bool:
        """Whether the tool has taken hold of that object, which from then on counts as lying where it was."""
        return bool(self._record["phase"] > self._objects["held"][index_of(name, self.objects)])

    def needs(self, name: str, within: float = 0.0) -> bool:
        """Whether the path depends on where that object is, now or `within` so many seconds of phase."""
        phase = self.phase
        return not self.holds(name) and bool(self._shares(phase, phase + within)[self.objects.index(name)])

    def set_obstacles(self, obstacles: Sequence[Any]) -> None:
        """Keep the tool out of these, each a `Sphere` or `(x, y, z, radius)` and its velocity."""
        if len(obstacles):
            self._need_poses("avoid obstacles")
        if len(obstacles) > MOST_OBSTACLES:
            raise InputError(f"there are {len(obstacles)} obstacles; a run takes at most {MOST_OBSTACLES}")
        spheres = [sphere(each) for each in obstacles]
        radii = [checks.number("an obstacle's radius", each.radius, 1e-6, 1e3) for each in spheres]
        held = self._record["obstacles"]
        for n, each in enumerate(spheres):
            held["centre"][n], held["radius"][n], held["velocity"][n] = each.centre, radii[n], each.velocity
        held["count"] = len(spheres)

    def set_amplitude(self, amplitude: float) -> None:
        """Scale a repeating motion about its centre; 1 is as demonstrated."""
        self._need_repeating("an amplitude")
        move_pivot(self.state, _NOWHERE, checks.number("the amplitude", amplitude, 0, 100) - 1)

    def set_centre(self, centre: PoseLike) -> None:
        """Move a repeating motion's mean to this pose, position or joints."""
        self._need_repeating("a centre")
        move_pivot(self.state, checks.point("the centre", centre, self._joints), math.nan)

    def finish(self) -> None:
        """Bring a repeating motion to rest at the end of the first cycle that leaves room to brake."""
        self._need_repeating("cycles to finish")
        period = float(self._record["duration"])
        cycles = math.ceil((self.phase + min(EASING, period / 2)) / period)
        self._record["stop"] = min(self._record["stop"], cycles * period)

    def jump(self, phase: float) -> None:
        """Go on from `phase`, on the learned path. A new goal is blended in afresh from there."""
        restart(self.state, min(checks.number("the phase", phase, 0, 1e12), self._last_phase()), _NO_OFFSET)

    def skip_to(self, phase: float) -> None:
        """Go on from rest at `phase`, on the path as its goal and via-points have bent it."""
        record = self._record
        for frame in record["frame"], self._objects["frame"]:
            frame["pose"], frame["twist"], frame["seen_twist"], frame["age"] = frame["seen"], 0, 0, math.inf
        record["frame"]["moving"], record["obstacles"]["detour_velocity"] = False, 0
        record["speed"] = record["speed_halfway"] = record["speed_wanted"]
        record["floor"], record["ceiling"] = 0, math.inf
        skip(self.state, float(phase))

    def seek(self, here: PoseLike, window: float = math.inf) -> None:
        """Jump to the point of the learned path nearest to `here`, within ± `window` of the phase."""
        self._join(self.phase, _NO_OFFSET, here, window)

    def join(self, phase: float, offset: ArrayLike, here: PoseLike, window: float) -> None:
        """Take over from another run of the same skill, given its `phase` and `offset`.

        It goes on from the nearest point within ± `window`, and blends from that offset to its own
        goal. A repeating motion counts its cycles from the one that it joins.
        """
        phase = checks.number("the phase", phase, 0, 1e12)
        offset = checks.vector("the offset", offset, self._axes + 1)
        if self._periodic:
            self._record["stop"] += phase - phase % self._record["duration"]
        self._join(min(phase, self._last_phase()), offset, here, window)

    def preview(self, step: float) -> tuple[Array, Array]:
        """Phases `step` apart from here to the end, and the target's coordinates at each.

        A repeating motion is shown until it has settled and made two more cycles.
        """
        record = self._record
        start, end = float(record["phase"]), max(record["stop"], record["plan"]["arrival"])
        if self._periodic:
            settled = max(start, record["plan"]["arrival"])
            end = min(record["stop"], (math.ceil(settled / record["duration"]) + 2) * record["duration"])
        step = checks.number("the step", step, max((end - start) / MOST_STEPS, 1e-6), 1e9)
        phases = start + step * np.arange(max(math.ceil((end - start) / step - 1e-9), 1) + 1)
        return phases, self.copy().play(np.minimum(phases, end), step)

    def play(self, phases: Array, step: float) -> Array:
        """Pass through `phases`, one every `step` seconds, and give the target's coordinates at each."""
        moving = self._record["obstacles"]["count"] or self._record["frame"]["moving"]
        moving = moving or self._objects["frame"]["moving"].any()
        parts, rows = math.ceil(step / 0.01) if moving else 1, len(phases)
        finer = np.interp(np.arange((rows - 1) * parts + 1) / parts, np.arange(rows), phases)
        path = np.empty((len(finer), self._joints or 7))
        trace(self.state, self.table, finer, step / parts, path)
        return np.ascontiguousarray(path[::parts])

    def _see(self, owner: Record, index: int, pose: Array) -> None:
        see_frame(self.state, index, pose if len(pose) == 7 else np.append(pose, owner["frame"]["seen"][3:]))

    def _shares(self, *phases: float) -> Array:
        """Each object's greatest share between two phases."""
        rows, duration = len(self.table) - 1, float(self._record["duration"])
        first, last = (int(min(phase / duration, 1.0) * rows) for phase in phases)
        return np.asarray(self.table[first : last + 2, 14::2].max(axis=0))

    def _last_phase(self) -> float:
        return float(self._record["stop" if self._periodic else "duration"])

    def _join(self, phase: float, offset: Array, here: PoseLike, window: float) -> None:
        point = checks.point("the pose", here, self._joints)
        window = checks.number("the window", window, 0, math.inf)
        restart(self.state, nearest_phase(self.state, self.table, point, offset, phase, window), offset)

    def _need_poses(self, what: str) -> None:
        if self._joints:
            raise InputError(f"a joint-space model cannot {what}; learn it in pose space")

    def _need_repeating(self, what: str) -> None:
        if not self._periodic:
            raise InputError(
                f"only a repeating motion has {what}; learn it as rhythmic, or as a PMDS that repeats"
            )
