"""Sees a correction run through: gathers how it is led, and checks and stores the next version."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hilctl.control.compliance.leading import SAMPLE, STATE, Lead
from hilctl.errors import HilctlError, InputError, NotFoundError, RefusedError
from hilctl.link import Link, Progress
from hilctl.messages.arm import DescribeArm, Setpoint
from hilctl.messages.control import GetOutcome
from hilctl.messages.correcting import CorrectSkill, Revision
from hilctl.messages.moves import Started
from hilctl.models import Model

from ..executor import Executor, Performance
from ..library import Library
from .learning import COLUMNS, corrected, disregarded

PERIOD = 0.004  # s between the samples that are kept
CATCH_UP_TIMEOUT = 1.0  # s for which control's last setpoints may be on their way
REMEMBERED = 64
GENTLE = 0.0014  # m of travel in the arm's delay, up to which a firm hand stops it with under 15 N


@dataclass
class _Correction:
    """
    Attributes:
        samples: The recorder's thread adds to them, and sets `state`, `stamp`, `over` and `settled`.
        settled: How many of them belong to leads that are over.
        learned: How many of them have been learned from.
        spent: How many of those came to nothing.
    """

    run: int
    name: str
    model: Model
    performance: Performance
    revision: Revision
    samples: list[bytes] = field(default_factory=list)
    state: float = Lead.NONE
    stamp: float = -math.inf
    over: bool = False
    settled: int = 0
    learned: int = 0
    spent: int = 0


class Corrector:
    """`see` may be called from a thread of its own, and the rest from the one that serves requests."""

    def __init__(self, link: Link, library: Library, executor: Executor) -> None:
        self._link, self._library, self._executor = link, library, executor
        self._active: _Correction | None = None
        self._revisions: dict[int, Revision] = {}

    def start(self, request: CorrectSkill, progress: Progress) -> Started:
        name, model = self._library.model(request.skill)
        if model.joint_space:
            raise InputError(f"{name} moves joints, and a hand leads the tool; learn it in pose space")
        if contact := model.skill.in_contact:
            raise InputError(
                f"{name} has the setting {contact[0]}, so a hand cannot be told from its own contact; "
                "record the part again, and splice it in with `hilctl edit`"
            )
        if other := request.options.keys() - {"speed", "frame", "cycles", "confirmed"}:
            raise InputError(f"a correction is made on the learned path, so it takes no {min(other)}")
        started, performance = self._executor.correct(
            name, model, request.options, request.interruptions, progress
        )
        started.notes += self._advice(performance.model, request.options.get("speed") or 1.0)
        self._conclude()
        self._revisions[started.run] = revision = Revision(ref=name)
        self._revisions = dict([*self._revisions.items()][-REMEMBERED:])
        self._active = _Correction(started.run, name, model, performance, revision)
        return started

    def see(self, setpoints: Sequence[Setpoint]) -> None:
        if (active := self._active) is None:
            return
        for setpoint in setpoints:
            if setpoint.run != active.run:
                active.over = active.stamp > -math.inf
            elif setpoint.model == active.name and len(setpoint.correction) == 8 * SAMPLE:
                state = memoryview(setpoint.correction).cast("d")[STATE]
                if state != active.state or setpoint.stamp >= active.stamp + PERIOD:
                    if state or active.state:
                        phase = np.float64(setpoint.phase).tobytes()
                        active.samples.append(b"".join([setpoint.correction, phase, setpoint.target_pose]))
                    active.state, active.stamp = state, setpoint.stamp
                    active.settled = active.settled if state else len(active.samples)

    def attend(self) -> None:
        """Store what has come of a run that has ended, and hand a rhythm what it has been shown."""
        if (active := self._active) is None:
            return
        if active.over:
            self._conclude()
        elif active.model.periodic and active.learned < active.settled == len(active.samples):
            active.learned = active.settled
            if (model := self._store(active)) is not None:
                self._swap(active, model)

    def revision(self, run: int) -> Revision:
        if self._active and self._active.run == run and self._outcome(run) != "running":
            self._conclude()
        if run not in self._revisions:
            raise NotFoundError("teach knows no such correction; it may have restarted, and saved nothing")
        return self._revisions[run]

    def _advice(self, model: Model, speed: float) -> list[str]:
        """A position servo goes on for its delay, into the hand that has seized it."""
        arm, fastest = self._link.ask(DescribeArm()), np.linalg.norm(model.table[:, 7:10], axis=1).max()
        if arm.compliant or not arm.senses_force or speed * fastest * arm.delay <= GENTLE:
            return []
        gentle = GENTLE / arm.delay / fastest
        return [f"this arm is slow to stop, so go along with the tool; to seize it, use speed {gentle:.2g}"]

    def _conclude(self) -> None:
        if (active := self._active) is None:
            return
        if self._outcome(active.run) == "finished":
            deadline = self._link.now() + CATCH_UP_TIMEOUT
            while not active.over and self._link.now() < deadline:
                self._link.sleep(0.002)
            if not active.over:
                active.revision.problem = "teach did not see the end of the run"
            elif len(active.samples) > active.learned:
                active.learned = len(active.samples)
                self._store(active)
        self._active = None

    def _store(self, active: _Correction) -> Model | None:
        """The next version, if there is a change and preflight accepts it."""
        rows, revision = active.samples[active.spent : active.learned], active.revision
        samples = np.frombuffer(b"".join(rows)).reshape(-1, COLUMNS)
        try:
            if (change := corrected(active.model, active.performance.model, samples)) is None:
                active.spent = active.learned
                return None
            notes = change.notes + active.performance.check(change.model)
            revision.ref = self._library.add_revision(active.name, change.model, "corrected", change.notes)
        except HilctlError as error:
            revision.problem = str(error)
            active.spent = active.learned  # or it would spoil each later correction of a rhythm
            return None
        else:
            revision.notes, revision.problem = revision.notes + notes, None
            return change.model
        finally:  # after what did change
            revision.notes += [note for note in disregarded(samples) if note not in revision.notes]

    def _swap(self, active: _Correction, model: Model) -> None:
        name = active.revision.ref
        try:
            performance = self._executor.take_next(active.run, name, model)
        except RefusedError:  # it is being led again, and the version after that will hold both
            return
        except HilctlError as error:
            active.revision.notes.append(f"the run goes on with {active.name}: {error}")
            return
        self._active = _Correction(
            active.run, name, model, performance, active.revision, stamp=self._link.now()
        )

    def _outcome(self, run: int) -> str:
        try:
            return self._link.ask(GetOutcome(run)).outcome
        except HilctlError:  # control has died, and the run with it
            return "fault"
