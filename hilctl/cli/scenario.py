"""The scenes of `hilctl demo`, and what each measures."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from spatialmath import SE3

from hilctl.client import Cell, Run
from hilctl.errors import FaultError, HilctlError, SkillError
from hilctl.geometry.poses import pose_from
from hilctl.messages.control import Status
from hilctl.trajectory import Array

from .output import say

NAME = "place"
SIZES = {"cube": (0.04, 0.04, 0.04), "tray": (0.16, 0.16, 0.02)}
SHOWN = {"cube": SE3(0.42, -0.2, 0), "tray": SE3(0.42, 0.2, 0)}
MOVED = {"cube": SE3(0.54, -0.24, 0) * SE3.Rz(0.5), "tray": SE3(0.5, 0.28, 0) * SE3.Rz(-0.4)}
"""Where each object stands on the table, in the take and in the runs."""
ON_CUBE, ON_TRAY, ABOVE = SE3(0, 0, 0.005), SE3(0, 0, 0.036), SE3(0, 0, 0.12)
LIFT = 0.08
"""m by which the hand corrects the path."""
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
        return f"{self.what:<52}{self.value:7.{1 if self.unit else 0}f} {self.unit:<4}({verdict})"


class Scenario:
    """A pick-and-place that is shown once, run among moved objects, held, corrected and swapped."""

    def __init__(self, cell: Cell, plot: Path) -> None:
        self._cell, self._plot = cell, plot
        self._stall = 0.0
        config = cell.config()
        self._rate, self._table = config.rate, config.limits.table
        self._down = pose_from((0, 0, 0), cell.pose()[3:])

    def scenes(self) -> dict[str, Callable[[], list[Measurement]]]:
        return {
            "A hand shows the arm once how to put a cube on a tray.": self.teach,
            "The cube and the tray are moved. The arm does it there.": self.repeat,
            "A hand holds the arm, and pushes it aside. It yields.": self.disturb,
            "A hand corrects it: carry the cube higher.": self.correct,
            "The new version is swapped in while the arm moves.": self.swap,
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
            except (MissedCue, FaultError, SkillError) as error:  # a stalled arm cannot yield to the hand
                if self._stall < STALL:
                    raise
                wrong = str(error)
            say(f"   This machine stalled for {1000 * self._stall:.0f} ms ({wrong}). Once more.")
            self._start_over()
        return scene()

    def teach(self) -> list[Measurement]:
        cell, hand = self._cell, self._cell.hand
        self.set_out(SHOWN)
        pick, place = self._pose("cube") * ON_CUBE * self._down, self._pose("tray") * ON_TRAY * self._down
        cell.move_to(ABOVE * pick, speed=0.4).wait()
        with cell.record(NAME, relative_to=[*SIZES], countdown=0) as take:
            for target in pick, place:
                if target is place:
                    hand.move_to(ABOVE * target, 2.5)
                hand.move_to(target, 1.2)
                take.grip()
                cell.sleep(0.1)
                while cell.status().gripper_busy:
                    cell.sleep(0.02)
                hand.move_to(ABOVE * target, 0.8)
            hand.release()
        self._on_tray = self._cube_on_tray()
        self._stall = np.diff(cell.demo(NAME).t).max()
        learned = cell.learn(NAME)
        self._first = learned.ref
        return [
            Measurement("gaps in the recording", len(take.state.notes), "", 0),
            Measurement("the model's distance from the recording, RMS", 1000 * learned.rms, "mm", 1),
        ]

    def repeat(self) -> list[Measurement]:
        self.set_out(MOVED)
        self._watch(self._cell.run(self._first))
        return [self._miss()]

    def disturb(self) -> list[Measurement]:
        self.set_out(MOVED)
        hand, run = self._cell.hand, self._cell.run(self._first)
        self._watch(run, self._carried(0.05))
        hand.hold()
        caught, held = self._cell.status(), self._watch(run, seconds=1.5)[-1]
        force = hand.force
        hand.push([-0.08, 0.0, 0.04], 1.5, wait=False)
        self._watch(run)
        self._cell.plot(None, self._plot)
        crept = np.linalg.norm(np.subtract(held.position, caught.position))
        return [
            Measurement("held, the tool moves on by", 1000 * float(crept), "mm", 10),
            Measurement("and then rests against the hand with", force, "N", 15),
            self._miss(),
        ]

    def correct(self) -> list[Measurement]:
        self.set_out(MOVED)
        cell, run = self._cell, self._cell.correct(self._first)
        for share, speed in (0.1, 0.4), (0.4, 0.1):  # a slow tool is easier to lead; the speed is not learned
            self._watch(run, self._carried(share))
            cell.adjust(speed=speed)
        self._watch(run, self._carried(0.48))
        cell.hand.push([0.0, 0.0, LIFT], 1.5, release=False, wait=False)
        self._watch(run, seconds=1.5)
        cell.hand.wait()
        self._led_to = self._watch(run, seconds=0.2)[-1].position
        force = cell.hand.peak_force
        cell.hand.release()
        self._watch(run, seconds=0.8)
        cell.adjust(speed=1.0)
        self._watch(run)
        self._corrected = run.ref
        return [
            Measurement(f"lifting the tool by {100 * LIFT:.0f} cm takes", force, "N", 20),
            Measurement("corrections that were not saved", float(run.ref == self._first), "", 0),
        ]

    def swap(self) -> list[Measurement]:
        cell = self._cell
        self.set_out(MOVED)
        self._watch(cell.run(self._first), lambda state: state.stage == "motion" and state.phase > 0.3)
        with closing(cell.link.subscribe("setpoint")) as stream:
            run = cell.run(self._corrected)
            self._watch(run, seconds=0.5)
            setpoints = stream.take()
        self._watch(run)
        dq, steps = np.array([each.dq for each in setpoints]), np.diff([each.seq for each in setpoints])
        acceleration = abs(np.diff(dq, axis=0)) / steps[:, None] * self._rate
        allowed = [joint.acceleration for joint in cell.arm().joints]
        nearest = np.linalg.norm(run.log().channels()["position"] - self._led_to, axis=1).min()
        return [
            Measurement("stops for the swap", float(not run.swapped), "", 0),
            Measurement(
                "joint acceleration in it, against the limit", 100 * (acceleration / allowed).max(), "%", 100
            ),
            Measurement("the tool passes where the hand led it, within", 1000 * nearest, "mm", 5),
            self._miss(),
        ]

    def set_out(self, places: dict[str, SE3]) -> None:
        """Put the cube and the tray on the table, whatever the last scene has left."""
        scene = self._cell.scene
        for name in scene:
            scene.remove(name)
        self._cell.gripper("open")
        for name, place in places.items():
            scene.add(name, SIZES[name], SE3(0, 0, self._table + SIZES[name][2] / 2) * place, mass=0.1)

    def _start_over(self) -> None:
        cell = self._cell
        cell.hand.release()
        cell.stop()
        cell.recover()
        self.set_out({})
        cell.home().wait()

    def _pose(self, name: str) -> SE3:
        box = self._cell.scene[name]
        return pose_from(box.position, box.quat_xyzw)

    def _cube_on_tray(self) -> Array:
        return np.array((self._pose("tray").inv() * self._pose("cube")).t)

    def _miss(self) -> Measurement:
        miss = np.linalg.norm(self._cube_on_tray() - self._on_tray)
        return Measurement("the cube misses its place on the tray by", 1000 * float(miss), "mm", 2)

    def _carried(self, share: float) -> Callable[[Status], bool]:
        """Whether the cube has come that share of its way to the tray."""
        y = (1 - share) * MOVED["cube"].y + share * MOVED["tray"].y
        return lambda state: state.grasping and state.position[1] > y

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
