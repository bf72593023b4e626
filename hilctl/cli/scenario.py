"""The scenes of `hilctl demo`, and what each measures."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from hilctl.client import Cell, Run
from hilctl.errors import HilctlError
from hilctl.messages.control import Status
from hilctl.models.tables import minimum_jerk
from hilctl.trajectory import Array, Trajectory

from .output import say

NAME = "eight"
PMDS, DMP = f"{NAME}@1", f"{NAME}@2"
MOVING, PAUSE = 2.5, 1.0
"""Seconds for each half of the figure, and between them."""
LONGEST_RUN = 60.0
STALL = 0.04
"""Seconds that control, or this process, may be late before that could spoil a measurement."""
REPLAYS = 3


class MissedCue(HilctlError):
    """A run was over before the hand or the swap had its turn."""


class Measurement(NamedTuple):
    what: str
    value: float
    unit: str
    limit: float

    @property
    def ok(self) -> bool:
        return self.value <= self.limit

    def __str__(self) -> str:
        verdict = f"at most {self.limit:g}" + ("" if self.ok else ": WRONG")
        return f"{self.what:<48}{self.value:8.{2 if self.unit else 0}f} {self.unit:<7}({verdict})"


class Scenario:
    def __init__(self, cell: Cell, plot: Path) -> None:
        self._cell, self._plot = cell, plot
        self._stall = 0.0
        self._rate = cell.config().rate

    def scenes(self) -> dict[str, Callable[[], list[Measurement]]]:
        return {
            "A hand guides the arm through a figure of eight with a pause, and it is learned.": self.teach,
            "The arm performs it.": self.replay,
            "It performs it again. The hand holds it for 3 s, and later pushes it 10 cm aside.": self.disturb,
            "While it moves, a DMP of the same motion with a new goal is swapped in.": self.swap,
        }

    def play(self, scene: Callable[[], list[Measurement]]) -> list[Measurement]:
        """A scene's measurements. One that goes wrong while the machine stalls is played again."""
        for _ in range(REPLAYS):
            self._stall = 0.0
            try:
                measurements = scene()
                if self._stall < STALL or all(each.ok for each in measurements):
                    return measurements
                wrong = next(f"{m.what} {m.value:.2f} {m.unit}" for m in measurements if not m.ok)
            except MissedCue as error:
                if self._stall < STALL:
                    raise
                wrong = str(error)
            say(f"   This machine stalled for {1000 * self._stall:.0f} ms ({wrong}). Once more.")
            self._cell.stop()
        return scene()

    def teach(self) -> list[Measurement]:
        cell = self._cell
        figure = figure_of_eight(cell.pose())
        for replays_left in range(REPLAYS, -1, -1):
            with cell.record(NAME, countdown=0) as take:
                cell.hand.guide(figure)
            # A stall would be learned as a pause, and spoil every later scene.
            if (stall := np.diff(cell.demo(NAME).t).max()) < STALL or not replays_left:
                break
            say(f"   This machine stalled for {1000 * stall:.0f} ms in the take. Once more.")
        learned = cell.learn(NAME)
        cell.learn(NAME, model="dmp")
        path = cell.model(PMDS).rollout(0.001)
        self._phases, self._path = path.t, path.channels()
        self._travelled = np.r_[0, np.linalg.norm(np.diff(self._path["position"], axis=0), axis=1).cumsum()]
        self._duration = learned.duration
        return [
            Measurement("gaps in the recording", len(take.state.notes), "", 0),
            Measurement("the model's distance from the recording, RMS", 1000 * learned.rms, "mm", 1),
        ]

    def replay(self) -> list[Measurement]:
        run = self._cell.run(PMDS)
        motion = [state for state in self._watch(run) if state.stage == "motion"]
        distances, angles = self._errors(motion)
        lateness = abs(self._seconds(motion) / self._duration - 1)
        return [
            Measurement(
                "the tool's distance from the model's path, RMS", np.sqrt(np.mean(distances**2)), "mm", 1.5
            ),
            Measurement("at worst", distances.max(), "mm", 3),
            Measurement("its orientation, at worst", angles.max(), "°", 1),
            Measurement("its duration differs by", 100 * lateness, "%", 1),
        ]

    def disturb(self) -> list[Measurement]:
        hand, run = self._cell.hand, self._cell.run(PMDS)
        self._watch(run, lambda state: state.stage == "motion" and state.phase > 0.8)
        hand.hold()
        caught, held = self._cell.status(), self._watch(run, seconds=3.0)[-1]
        force = hand.force
        hand.release()
        crept = np.ptp(np.interp([caught.phase, held.phase], self._phases, self._travelled))

        self._watch(run, lambda state: state.phase > self._duration - MOVING + 0.3)
        hand.push([0.0, 0.0, 0.1], 1.0)
        after = self._watch(run)
        self._cell.plot(None, self._plot)
        away = np.flatnonzero(self._errors(after)[0] > 3)
        return [
            Measurement("held, the phase moves on by", 1000 * crept, "mm", 10),
            Measurement("and the hand then feels", force, "N", 35),
            Measurement(
                "pushed, it is back within 3 mm after",
                self._seconds(after[: away.max(initial=0) + 1]),
                "s",
                2,
            ),
            self._miss(self._path["position"][-1]),
        ]

    def swap(self) -> list[Measurement]:
        cell = self._cell
        goal = self._path["position"][-1] + (0.05, 0.08, 0.05)
        self._watch(cell.run(PMDS), lambda state: state.stage == "motion" and state.phase > 0.8)
        with closing(cell.link.subscribe("setpoint")) as stream:
            run = cell.run(DMP, goal=goal)
            self._watch(run, seconds=0.5)
            setpoints = stream.take()
        self._watch(run)
        dq, steps = np.array([each.dq for each in setpoints]), np.diff([each.seq for each in setpoints])
        acceleration = abs(np.diff(dq, axis=0)) / steps[:, None] * self._rate
        allowed = [joint.acceleration for joint in cell.arm().joints]
        return [
            Measurement("stops for the swap", float(not run.swapped), "", 0),
            Measurement(
                "joint acceleration in it, against the limit", 100 * (acceleration / allowed).max(), "%", 100
            ),
            self._miss(goal),
        ]

    def _watch(
        self, run: Run, until: Callable[[Status], bool] | None = None, seconds: float | None = None
    ) -> list[Status]:
        """The arm's states up to a condition, for a while, or else to the end of the run."""
        seen: list[Status] = []
        ticked: Status | None = None
        for state in self._cell.states():
            seen.append(state)
            ticked = ticked if ticked and ticked.ticks == state.ticks else state
            self._stall = max(self._stall, self._cell.link.now() - ticked.stamp)
            if (until and until(state)) or (seconds and self._seconds(seen) >= seconds):
                return seen
            if state.mode != "run" or self._seconds(seen) > LONGEST_RUN:
                break
        if (outcome := run.outcome()) != "finished" or until or seconds:
            raise MissedCue(f"after {self._seconds(seen):.1f} s, the run is {outcome}")
        return seen

    def _seconds(self, states: list[Status]) -> float:
        """Counted in control's ticks, which wait while a busy machine stalls."""
        return (states[-1].ticks - states[0].ticks) / self._rate

    def _errors(self, states: list[Status]) -> tuple[Array, Array]:
        """From the path, in mm and degrees. At a crossing, only the branch of the phase counts."""
        distances, angles = [], []
        for start in range(0, len(states), 100):
            part = states[start : start + 100]
            phases = [round(1000 * state.phase) for state in part]
            near = slice(max(min(phases) - 500, 0), max(phases) + 500)
            distance, nearest = KDTree(self._path["position"][near]).query(
                np.array([state.position for state in part])
            )
            wanted = Rotation.from_quat(self._path["quat_xyzw"][near][nearest])
            distances.append(1000 * distance)
            angles.append(
                (wanted.inv() * Rotation.from_quat([state.quat_xyzw for state in part])).magnitude()
            )
        return np.concatenate(distances), np.degrees(np.concatenate(angles))

    def _miss(self, goal: Array) -> Measurement:
        self._cell.sleep(0.3)
        miss = np.linalg.norm(self._cell.pose()[:3] - goal)
        return Measurement("it ends this far from its goal", 1000 * float(miss), "mm", 3)


def figure_of_eight(start: list[float]) -> Trajectory:
    """A level figure from `start` that crosses itself, pauses at its far end, and turns the wrist."""
    t = np.arange(0, 2 * MOVING + PAUSE, 0.01)
    halves = np.clip([t / MOVING, (t - MOVING - PAUSE) / MOVING], 0, 1)
    angle = np.pi * minimum_jerk(halves).sum(axis=0)
    offset = np.c_[0.05 * np.sin(2 * angle), 0.1 * (1 - np.cos(angle)), np.zeros_like(t)]
    turn = Rotation.from_rotvec(np.outer(0.15 * (1 - np.cos(angle)), [0, 0, 1]))
    return Trajectory(t, start[:3] + offset, (turn * Rotation.from_quat(start[3:])).as_quat())
