"""Turns each command of a page into a call of the client. Nothing here waits for the cell."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from hilctl.bus import Bus
from hilctl.client import Cell, Take
from hilctl.config import CellConfig
from hilctl.errors import ConfirmationError, RefusedError
from hilctl.messages import control
from hilctl.messages.teach import TakeState

from . import commands
from .choices import DemoChoice, SkillChoice
from .jobs import Notices, Revocable
from .monitor import CellMonitor
from .mouse import Mouse

TAKE_LEASE = 5.0
"""Seconds that a take outlives a console that has died."""

Move = Callable[[Cell, bool], object]
"""Starts a move, with or without the user's yes."""


@dataclass(eq=False)
class Tab:
    """One browser tab, and what must end when it goes."""

    open: bool = True
    link: Revocable | None = None
    """Of its latest command to move the arm."""
    take: Take | None = None
    freed_at: int | None = None
    """The count of interruptions after it let a hand or a tracker move the arm."""


class Question(NamedTuple):
    id: int
    text: str
    move: Move


class CommandHandler:
    def __init__(self, config: CellConfig, bus: Bus) -> None:
        self.config, self._bus, self._cell = config, bus, Cell(bus)
        self.notices = Notices()
        self.monitor = CellMonitor(config, bus, self.notices)
        self.mouse = Mouse(config, bus, self.monitor, self.notices)
        self.demos = DemoChoice(self._cell, self.monitor, self.notices)
        self.skills = SkillChoice(bus, self.monitor, self.notices)
        self.step: commands.Step = "teach"
        self.busy: str | None = None
        self.recovering = False
        self.question: Question | None = None
        self._questions = count(1)
        self._moving = Revocable(bus, 0.0)
        self._seen: tuple[object, ...] = ()
        self.monitor.on_take, self.monitor.on_library = self._take_ended, self._choose_newest

    def handle(self, command: commands.PageCommand, tab: Tab) -> None:
        if isinstance(command, commands.Drag):  # looking around dismisses nothing
            self.mouse.note(command.stamp, command.first)
            return
        cell, skills, spawn, stamp = self._cell, self.skills, self.notices.spawn, command.stamp
        link = Revocable(self._bus, stamp)
        question, self.question = self.question, None
        self.notices.clear()
        match command:
            case commands.Stop():
                self._moving.revoked = True
                spawn(lambda: cell.stop(wait=False))
                self.mouse.let_go()
            case commands.Recover() if not self.recovering:
                self.recovering = True
                spawn(self._recover)
            case commands.Guide():
                self._with_arm(tab, link, "freeing the arm", lambda cell: self._free(cell.guide, tab))
            case commands.Teleop():
                self._with_arm(tab, link, "freeing the arm", lambda cell: self._free(cell.teleop, tab))
            case commands.Home():
                self._move(tab, link, lambda cell, yes: cell.home(confirmed=yes, progress=self._progress))
            case commands.SetGripper(to):
                spawn(lambda: Cell(link).gripper(to, wait=False))
            case commands.Show(step):
                self.step = step
                self.monitor.library.poke()
            case commands.Record():
                self._with_arm(tab, link, "starting the take", lambda cell: self._record(cell, command, tab))
            case commands.EndTake(keep):
                take = Take(self._bus, self.monitor.take)
                spawn(take.finish if keep else take.discard)
            case commands.ChooseDemo(ref):
                self.demos.choose(ref)
            case commands.Trim(start, end):
                self.demos.trim = start, end
            case commands.Learn(model) if demo := self.demos.ref:
                trim = self.demos.trim
                self._work("learning", lambda: self._learn(demo, model, trim))
            case commands.ChooseSkill(ref):
                skills.choose(ref)
            case commands.StartRun(ref):
                if ref != skills.draft.ref:
                    raise RefusedError(
                        f"{skills.draft.ref} has just been chosen in place of {ref}; look again"
                    )
                draft = skills.draft
                self._move(tab, link, lambda cell, yes: skills.run(cell, draft, yes, self._progress))
            case commands.Resume():
                self._move(tab, link, lambda cell, yes: cell.resume(confirmed=yes, progress=self._progress))
            case commands.Finish():
                spawn(lambda: self._finish(Cell(link)))
            case commands.Speed(speed):
                skills.change(stamp, speed=speed)
            case commands.ResetGoal():
                skills.change(stamp, goal=None)
            case commands.AddObstacle():
                skills.add_obstacle(stamp)
            case commands.SizeObstacles(radius):
                skills.change(stamp, radius=radius)
            case commands.ClearObstacles():
                skills.change(stamp, obstacles=())
            case commands.Confirm(asked, yes=True) if question and question.id == asked:
                self._move(tab, link, question.move, confirmed=True)

    def update(self) -> None:
        """Keep up with the cell. Called for each frame."""
        self.monitor.update()
        self.mouse.keep_up()
        status = self.monitor.status
        teach = self.monitor.processes.get("teach")
        seen = (status.mode, status.run, status.interruptions, status.stage == "stopping", teach, self.step)
        if seen != self._seen:
            # A verdict, and a question, were about the arm as it stood then.
            self._seen, self.question = seen, None
            if self.step == "run" and (status.mode != "run" or not self.skills.checked):
                self.skills.check.poke()

    def leave(self, tab: Tab) -> None:
        """A page has gone, so nobody is left to end what it began. A run ends by itself."""
        tab.open = False
        if tab.link:
            tab.link.revoked = True
        self.mouse.let_go()
        self.notices.spawn(lambda: self._end_what_it_began(tab))

    def _end_what_it_began(self, tab: Tab) -> None:
        if tab.freed_at is not None and tab.freed_at == self._cell.status().interruptions:
            self._cell.stop(wait=False)
        with suppress(RefusedError):  # the take was still empty
            if tab.take and tab.take.state.id == self.monitor.own_take:
                self.monitor.own_take = None
                tab.take.finish()

    def _work(self, doing: str, work: Callable[[], None]) -> None:
        """One thing at a time, and no queue: a move that began long after its click would be a surprise."""
        if self.busy:
            raise RefusedError(f"the console is still {self.busy}; try again in a moment")
        self.busy = doing

        def then_rest() -> None:
            try:
                work()
            finally:
                self.busy = None

        self.notices.spawn(then_rest)

    def _with_arm(self, tab: Tab, link: Revocable, doing: str, work: Callable[[Cell], None]) -> None:
        self._work(doing, lambda: work(Cell(link)))
        self._moving = tab.link = link

    def _progress(self, doing: str) -> None:
        self.busy = doing

    def _move(self, tab: Tab, link: Revocable, move: Move, confirmed: bool = False) -> None:
        def start(cell: Cell) -> None:
            try:
                move(cell, confirmed)
            except ConfirmationError as error:
                self.question = Question(next(self._questions), str(error.__cause__ or error), move)

        self._with_arm(tab, link, "checking the path", start)

    def _free(self, enter_mode: Callable[[], None], tab: Tab) -> None:
        enter_mode()
        self._note_owner(tab)

    def _record(self, cell: Cell, wanted: commands.Record, tab: Tab) -> None:
        countdown = 0.0 if self.mouse.available and wanted.source == "arm" else 3.0  # to walk to the arm
        take = cell.record(
            wanted.name.strip(),
            source=wanted.source,
            follow=wanted.follow,
            countdown=countdown,
            lease=TAKE_LEASE,
            wait=False,
        )
        tab.take, self.monitor.own_take = Take(self._bus, take.state), take.state.id
        self.monitor.takes.poke()
        self._note_owner(tab)

    def _note_owner(self, tab: Tab) -> None:
        status = self._cell.ask(control.GetStatus())
        if status.mode in ("guide", "teleop"):
            tab.freed_at = status.interruptions
        if not tab.open:
            self._end_what_it_began(tab)

    def _learn(self, demo: str, model: str, trim: tuple[float, float] | None) -> None:
        start, end = trim or (None, None)
        learned = self._cell.learn(demo, model=model, start=start, end=end, progress=self._progress)
        self.monitor.entries = self._cell.list()
        self.skills.choose(learned.ref)
        self.step = "run"
        self.notices.say(f"Learned {learned.ref}", *learned.notes)

    def _finish(self, cell: Cell) -> None:
        cell.adjust(finish=True)
        self.notices.say("The arm will come to rest at the end of a cycle")

    def _recover(self) -> None:
        try:
            self._cell.recover()
        finally:
            self.recovering = False

    def _take_ended(self, take: TakeState) -> None:
        outcome = f"Kept {take.saved}, {take.seconds:.1f} s long" if take.saved else "Nothing was kept"
        self.notices.say(outcome, *filter(None, [take.ending]), *take.notes, bad=take.faulted)
        if take.saved:
            self.monitor.library.poke()
            self.demos.choose(take.saved)
            self.step = "learn"

    def _choose_newest(self) -> None:
        """Until the user has chosen."""
        for kind, chosen, choose in (
            ("demo", self.demos.ref, self.demos.choose),
            ("model", self.skills.draft.ref, self.skills.choose),
        ):
            usable = [e for e in self.monitor.entries if e.kind == kind and e.finished and not e.problem]
            if usable and chosen is None:
                choose(max(usable, key=lambda entry: entry.created).ref)
