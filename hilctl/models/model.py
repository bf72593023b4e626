"""What every model can do: start a run, be rolled out, be measured against a demonstration, and be saved."""

from __future__ import annotations

import math
from dataclasses import replace
from os import PathLike
from typing import NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator

from hilctl.errors import InputError
from hilctl.files.atomic import write_atomically
from hilctl.geometry.poses import PoseLike
from hilctl.messages.options import RunOptions
from hilctl.models import checks, storage, tables
from hilctl.models.execution.playback import follow
from hilctl.models.execution.run import MOST_STEPS, Run
from hilctl.models.execution.starting import begin
from hilctl.models.fitting.alignment import Demos
from hilctl.models.fitting.cycles import loop_table
from hilctl.models.fitting.preparation import PreparedDemo, prepare
from hilctl.models.fitting.splines import smoothed
from hilctl.models.provenance import of_demos
from hilctl.models.settings import LawParameters
from hilctl.models.tabulated import TabulatedPath
from hilctl.options import checked, shows
from hilctl.trajectory import Array, Trajectory

_SETTLING = 60.0  # s that a rollout waits for a far start to converge
_MOST_SOUGHT = 3000  # samples whose nearest point is sought


class Residuals(NamedTuple):
    """How far a model is from a demonstration at its samples, in m and rad; 0 for what it lacks."""

    position_rms: float = 0.0
    position_worst: float = 0.0
    orientation_rms: float = 0.0
    orientation_worst: float = 0.0
    joint_rms: float = 0.0
    joint_worst: float = 0.0


class Model(TabulatedPath):
    """A motion that can be run, rolled out and saved. Each kind of model adds a `fit` to it."""

    @shows(RunOptions)
    def start(self, pose: PoseLike | None = None, **options: Unpack[RunOptions]) -> Run:
        """Begin a run from `pose`, or from the model's own start."""
        return begin(self, pose, checked(options))

    @shows(RunOptions)
    def rollout(
        self,
        dt: float = 0.001,
        *,
        start: PoseLike | None = None,
        seconds: float | None = None,
        **options: Unpack[RunOptions],
    ) -> Trajectory:
        """What an ideal follower does, to the end or for `seconds`.

        A repeating motion makes one cycle unless `cycles` or `seconds` is given. The samples are `dt`
        seconds apart. They are in the model's own frame or, if `frame` is given, in the base frame.
        """
        if self.periodic and seconds is None and options.get("cycles") is None:
            options["cycles"] = 1
        dt = checks.number("dt", dt, 1e-6, 1e3)
        phases, path = self._follow(self.start(start, **options), dt, seconds)
        others = {}
        if "gripper" in self.carried:
            others["gripper"] = tables.resample(phases, self.phases, self.carried["gripper"])
        in_frame = options.get("frame") is not None and not self.objects
        turned = in_frame or start is not None or options.get("goal") is not None
        made = self._trajectory(np.arange(len(path), dtype=float) * dt, path, others, turned)
        return made.replace(relative_to=None) if in_frame else made

    @classmethod
    def from_path(
        cls,
        path: Trajectory,
        demos: Demos,
        *,
        repeat: bool = False,
        gain: float = 3.0,
        parameters: dict[str, ArrayLike] | None = None,
    ) -> Self:
        """The model that follows a timed path, as a PMDS would. A plug-in's `fit` ends with this.

        Args:
            path: poses, or else joints, with any gripper widths and wrenches.
            demos: what it was learned from. The model takes their frame and their arm.
            repeat: the path is one cycle, and runs round until it is told to finish.
            gain: k, in 1/s: how fast the tool is drawn back to the path.
            parameters: arrays of numbers to store with it.
        """
        try:
            samples = prepare(path)
        except InputError as error:
            raise InputError(f"the path of {cls.__name__} would not do as a demonstration: {error}") from None
        if not np.isfinite(path.joints if path.position is None else path.position).all():  # type: ignore[arg-type]
            raise InputError(f"the path of {cls.__name__} holds NaN")
        model = cls._through(samples, demos, LawParameters(gain), repeat)
        model.parameters = {name: np.array(values, float) for name, values in (parameters or {}).items()}
        return model

    def error(self, demo: Trajectory) -> Residuals:
        """The distance from each sample of `demo` to the model at the same time since the start.

        A repeating motion keeps its own time, so there it is the distance to the nearest point.
        """
        samples = prepare(demo, "joint" if self.joint_space else "pose", still=True)
        if samples.values.shape[1] != self.size:
            raise InputError(
                f"the demonstration has {samples.values.shape[1]} joints, and the model {self.size}"
            )
        phases = samples.t
        if self.periodic:
            run, every = self.start(), math.ceil(len(phases) / _MOST_SOUGHT)
            samples = replace(samples, t=samples.t[::every], values=samples.values[::every])
            oriented = self.joint_space or (self.has_orientation and samples.space == "pose")
            phases = np.empty(len(samples.t))
            for i, point in enumerate(samples.values if oriented else samples.values[:, :3]):
                run.seek(point)
                phases[i] = run.phase
        mine = tables.curve(self.table, self.duration)(np.minimum(phases, self.duration))
        if self.joint_space:
            return Residuals(0, 0, 0, 0, *_rms_and_worst(abs(mine - samples.values).max(axis=1)))
        position = _rms_and_worst(np.linalg.norm(mine[:, :3] - samples.values[:, :3], axis=1))
        if self.space != "pose" or samples.space != "pose":
            return Residuals(*position)
        return Residuals(*position, *_rms_and_worst(tables.angles(mine[:, 3:], samples.values[:, 3:])))

    def repeated(self, cycles: int) -> Model:
        """A repeating motion as one that makes this many cycles, from rest to rest."""
        dt = min(tables.STEP / 2, self.duration / 100)
        phases, path = self._follow(self.start(cycles=cycles), dt, None)
        rates = np.gradient(path, dt, axis=0)
        rates[[0, -1]] = 0
        carried = {name: tables.resample(phases, self.phases, v) for name, v in self.carried.items()}
        table, duration = np.hstack([path, rates]), dt * (len(path) - 1)
        return Model(
            table,
            duration,
            space=self.space,
            law=self.law,
            skill=self.skill.shifted(*(self.duration * np.arange(cycles)).tolist()),
            carried=carried,
            provenance=self.provenance,
        )

    def to_bytes(self) -> bytes:
        """The content of the model's file, which `model_from_bytes` reads."""
        return storage.encode(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model's file, which `load_model` reads. An old file is replaced whole or not at all."""
        write_atomically(path, self.to_bytes())

    def __repr__(self) -> str:
        timing = f"{self.duration:.2f} s{' a cycle' if self.periodic else ''}"
        return f"<{type(self).__name__} of {timing} in {self.space} space>"

    @classmethod
    def _through(
        cls,
        samples: PreparedDemo,
        demos: Demos,
        law: LawParameters,
        periodic: bool,
        smoothing: float | None = None,
    ) -> Self:
        phases, joint_space = tables.grid(samples.duration), samples.space == "joint"
        if periodic:
            table = loop_table(samples, phases, smoothing)
        else:
            table = tables.tabulate(smoothed(samples, smoothing), phases, joint_space)
        return cls._learned(table, samples, demos, law, periodic)

    @classmethod
    def _learned(
        cls,
        table: Array,
        samples: PreparedDemo,
        demos: Demos,
        law: LawParameters,
        periodic: bool = False,
        **parameters: Array,
    ) -> Self:
        phases = np.linspace(0, samples.duration, len(table))
        if (objects := samples.objects) and len(objects.shares) != len(table):
            shares = PchipInterpolator(tables.grid(samples.duration), objects.shares)(phases)
            objects = objects._replace(shares=shares.round(12).clip(0, 1))
        return cls(
            table,
            samples.duration,
            space=samples.space,
            periodic=periodic,
            law=law,
            carried=samples.carried(phases),
            objects=objects,
            parameters=parameters,
            provenance=of_demos(demos, samples.space == "joint"),
        )

    def _follow(self, run: Run, dt: float, seconds: float | None) -> tuple[Array, Array]:
        """An ideal follower's phase in the table, and its coordinates, at each step."""
        record = run.state[0]
        expected = (max(record["stop"], record["plan"]["arrival"]) - record["phase"]) / record["speed"]
        span = expected if seconds is None else checks.number("seconds", seconds, 0, 1e9)
        if span / dt > MOST_STEPS:
            raise InputError(f"{span:g} s at dt = {dt:g} is over {MOST_STEPS:,} steps; use a longer dt")
        # Rows that are never reached are never touched, and so cost no memory.
        rows = math.ceil((span + (_SETTLING + span if seconds is None else 0)) / dt - 1e-6) + 1
        phases, path = np.empty(min(rows, MOST_STEPS)), np.empty((min(rows, MOST_STEPS), self.size))
        rows = follow(run.state, run.table, dt, seconds is None, phases, path)
        if seconds is None and not run.done:
            raise InputError(
                f"the motion has not ended after {rows * dt:.0f} s. Is its goal inside an obstacle? "
                "Give `seconds` to see what it does"
            )
        return phases[:rows] % self.duration if self.periodic else phases[:rows], path[:rows]


def _rms_and_worst(errors: Array) -> tuple[float, float]:
    return float(np.sqrt(np.mean(errors**2))), float(errors.max())
