"""The grips of a run: each made at its place, and checked for what it was to hold."""

import math
from collections.abc import Iterator
from itertools import count

from hilctl.control.gripper import Gripper
from hilctl.messages.arm import ArmState
from hilctl.messages.control import GripEvent, Report
from hilctl.runtime.compiled import Record

LOST_AFTER = 0.1  # s for which the fingers must be empty: a gripper that tightens its hold says so too
RETRIES = 2  # of a grasp that a force pushes off its place; a fixed handle does so every time
LET_GO = 0.008  # m that the fingers open at least, from an object that is wider than the one shown
_NEVER = GripEvent(math.inf, math.inf, 0.0)


class GripSequence:
    """
    Attributes:
        moving: The move that the fingers are making for the run.
    """

    def __init__(
        self, gripper: Gripper, grips: list[GripEvent], check: bool, ready: GripEvent | None
    ) -> None:
        self._gripper, self._check, self._ready = gripper, check, ready
        first_grasp = next((n for n, grip in enumerate(grips) if grip.grasp), 0)
        self._delivers = any(not grip.grasp for grip in grips[first_grasp:])
        self.moving: GripEvent | None = None
        self._holding = self._interrupted = self._forced = False
        self._empty_since, self._opened, self._retries = math.inf, 0.0, 0

    def begin(self, events: list[GripEvent], run: Record, tracking: Record) -> None:
        """Go through the `events` of a segment, from its present phase on."""
        self._events, self._run, self._tracking = events, run, tracking
        self._ahead = self._from(0.0 if not run["periodic"] else run["phase"] - run["duration"])
        self._advance()
        while self._next.start < run["phase"]:
            self._made()

    def take_over(self, old: "GripSequence", window: float) -> None:
        """Go on from where the old version of the skill is, with no grip left out and none made twice."""
        phase, self._holding, self._run["floor"] = self._run["phase"], old._holding, 0.0
        self._ahead = self._from(phase - window)
        self._advance()
        while self._next.start < phase and self._next.grasp == self._gripper.closed:
            if old.moving:
                self._await(self._next)
                break
            self._made()

    @property
    def unmade(self) -> float:
        """The phase at which the first grip begins that has not been made."""
        return self._next.start

    @property
    def done(self) -> bool:
        """Whether nothing is under way, due or in doubt."""
        due = self._next.start <= self._run["phase"] and self._next.start < self._run["stop"]
        return not (self.moving or self._ready or due) and self._empty_since == math.inf

    def make_now(self) -> None:
        """Begin the next grip at the next `update`, wherever the tool is."""
        self._forced = True

    def needs_a_look(self, state: ArmState) -> bool:
        return bool(self.moving or self._ready or self._gripper.busy or self._holding != state.grasping)

    def update(self, state: ArmState, now: float, touched: bool) -> Report | None:
        """Start, watch or end a move of the fingers. Returns the failure, if there is one."""
        gripper, tracking = self._gripper, self._tracking
        if tracking["rejoining"]["active"]:
            gripper.knocks.pushed(state)
        if self.moving and gripper.busy:
            pushed_off = touched and not tracking["in_place"] and not state.grasping
            if pushed_off and self.moving is self._next and self.moving.grasp and self._retries < RETRIES:
                self._interrupted = True
                gripper.stop()
        elif self.moving:
            return self._end_move(self.moving, state)
        elif gripper.busy:  # the user's own command, which may let go only of what the run will not put down
            self._holding &= self._delivers
        elif self._holding and not state.grasping and self._check:
            self._empty_since = min(self._empty_since, now)
            if now - self._empty_since > LOST_AFTER:
                return Report("failed", f"the gripper lost what it held, {_at(state)}", "dropped")
        else:
            self._holding, self._empty_since = state.grasping, math.inf
            if self._ready:
                self._move(self._ready, state)
                self._ready = None
            elif self._forced or (self._run["phase"] >= self._next.start and tracking["in_place"]):
                self._forced = False
                self._move(self._next, state)
        return None

    def _move(self, grip: GripEvent, state: ArmState) -> None:
        self._opened = state.gripper or 0.0
        if state.grasping and not grip.grasp:
            self._gripper.knocks.releasing(state, grip.start)
        elif grip.grasp:
            self._gripper.knocks.closing(state)
        width = max(grip.width, self._opened + LET_GO) if state.grasping else grip.width
        self._gripper.move(*((0.0, None) if grip.grasp else (min(width, self._gripper.widest), 0.0)))
        self._await(grip)

    def _await(self, grip: GripEvent) -> None:
        self.moving, self._empty_since = grip, math.inf
        self._run["ceiling"], self._tracking["gripping"] = grip.end, True
        if grip is self._next:  # dragging the arm back does not undo a grip
            self._run["floor"], self._tracking["gate"] = grip.start, math.inf

    def _end_move(self, grip: GripEvent, state: ArmState) -> Report | None:
        self.moving, self._holding = None, state.grasping
        self._run["ceiling"], self._tracking["gripping"] = math.inf, False
        interrupted, self._interrupted = self._interrupted, False
        if interrupted and not state.grasping:  # open again, and wait at the place
            self._retries, self._tracking["gate"] = self._retries + 1, grip.start
            self._move(GripEvent(grip.start, grip.start, self._opened), state)
        elif grip.holds and self._check and not state.grasping:
            return Report("failed", f"the fingers closed on nothing, {_at(state)}", "missed_grasp")
        elif grip is self._next:
            if grip.grasp and state.grasping:
                self._gripper.knocks.grasped(state, grip.start)
            self._made()
        return None

    def _made(self) -> None:
        self._run["floor"] = min(self._next.start + 1e-6, self._run["stop"])
        self._advance()

    def _advance(self) -> None:
        self._next, self._retries = next(self._ahead, _NEVER), 0
        self._tracking["gate"] = self._next.start

    def _from(self, phase: float) -> Iterator[GripEvent]:
        """The events that begin at or after `phase`. Those of a repeating motion come again in each cycle."""
        period, repeats = float(self._run["duration"]), self._run["periodic"] and self._events
        for cycle in count(max(math.floor(phase / period), 0)) if repeats else [0]:
            for grip in self._events:
                if (start := cycle * period + grip.start) >= phase:
                    yield GripEvent(start, cycle * period + grip.end, grip.width, grip.grasp, grip.holds)


def _at(state: ArmState) -> str:
    return "at ({:z.3f}, {:z.3f}, {:z.3f}) m".format(*state.position)
