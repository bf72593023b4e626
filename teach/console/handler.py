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

from . import commands as said
from .choices import DemoChoice, SkillChoice
from .mouse import Mouse
from .watch import Watch
from .workers import Notices, Revocable

TAKE_LEASE = 5.0
"""Seconds that a take outlives a console that has died."""

Move = Callable[[Cell, bool], object]
"""Starts a move, with or without the user's yes."""


@dataclass(eq=False)
class Page:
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
        self.watch = Watch(config, bus, self.notices)
        self.mouse = Mouse(config, bus, self.watch, self.notices)
        self.demos = DemoChoice(self._cell, self.watch, self.notices)
        self.skills = SkillChoice(bus, self.watch, self.notices)
        self.step: said.Step = "teach"
        self.busy: str | None = None
        self.recovering = False
        self.question: Question | None = None
        self._questions = count(1)
        self._moving = Revocable(bus, 0.0)
        self._seen: tuple[object, ...] = ()
        self.watch.on_take, self.watch.on_library = self._take_ended, self._choose_newest

    def obey(self, command: said.Command, page: Page) -> None:
        if isinstance(command, said.Drag):  # looking around dismisses nothing
            self.mouse.note(command.stamp, command.first)
            return
        cell, skills, spawn, stamp = self._cell, self.skills, self.notices.spawn, command.stamp
        link = Revocable(self._bus, stamp)
        question, self.question = self.question, None
        self.notices.clear()
        match command:
            case said.Stop():
                self._moving.revoked = True
                spawn(lambda: cell.stop(wait=False))
                self.mouse.let_go()
            case said.Recover() if not self.recovering:
                self.recovering = True
                spawn(self._recover)
            case said.Guide():
                self._with_arm(page, link, "freeing the arm", lambda cell: self._free(cell.guide, page))
            case said.Teleop():
                self._with_arm(page, link, "freeing the arm", lambda cell: self._free(cell.teleop, page))
            case said.Home():
                self._move(page, link, lambda cell, yes: cell.home(confirmed=yes, progress=self._progress))
            case said.Gripper(to):
                spawn(lambda: Cell(link).gripper(to, wait=False))
            case said.Show(step):
                self.step = step
                self.watch.library.poke()
            case said.Record():
                self._with_arm(
                    page, link, "starting the take", lambda cell: self._record(cell, command, page)
                )
            case said.EndTake(keep):
                take = Take(self._bus, self.watch.take)
                spawn(take.finish if keep else take.discard)
            case said.ChooseDemo(ref):
                self.demos.choose(ref)
            case said.Trim(start, end):
                self.demos.trim = start, end
            case said.Learn(model) if demo := self.demos.ref:
                trim = self.demos.trim
                self._work("learning", lambda: self._learn(demo, model, trim))
            case said.ChooseSkill(ref):
                skills.choose(ref)
            case said.Run(ref):
                if ref != skills.plan.ref:
                    raise RefusedError(
                        f"{skills.plan.ref} has just been chosen in place of {ref}; look again"
                    )
                plan = skills.plan
                self._move(page, link, lambda cell, yes: skills.run(cell, plan, yes, self._progress))
            case said.Finish():
                spawn(lambda: self._finish(Cell(link)))
            case said.Speed(speed):
                skills.change(stamp, speed=speed)
            case said.ResetGoal():
                skills.change(stamp, goal=None)
            case said.AddObstacle():
                skills.add_obstacle(stamp)
            case said.SizeObstacles(radius):
                skills.change(stamp, radius=radius)
            case said.ClearObstacles():
                skills.change(stamp, obstacles=())
            case said.Answer(asked, yes=True) if question and question.id == asked:
                self._move(page, link, question.move, confirmed=True)

    def look(self) -> None:
        """Keep up with the cell. Called for each frame."""
        self.watch.look()
        self.mouse.keep_up()
        status = self.watch.status
        teach = self.watch.processes.get("teach")
        seen = (status.mode, status.run, status.interruptions, status.stage == "stopping", teach, self.step)
        if seen != self._seen:
            # A verdict, and a question, were about the arm as it stood then.
            self._seen, self.question = seen, None
            if self.step == "run" and (status.mode == "hold" or not self.skills.checked):
                self.skills.check.poke()

    def leave(self, page: Page) -> None:
        """A page has gone, so nobody is left to end what it began. A run ends by itself."""
        page.open = False
        if page.link:
            page.link.revoked = True
        self.mouse.let_go()
        self.notices.spawn(lambda: self._tidy(page))

    def _tidy(self, page: Page) -> None:
        if page.freed_at is not None and page.freed_at == self._cell.status().interruptions:
            self._cell.stop(wait=False)
        with suppress(RefusedError):  # the take was still empty
            if page.take and page.take.state.id == self.watch.own_take:
                self.watch.own_take = None
                page.take.finish()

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

    def _with_arm(self, page: Page, link: Revocable, doing: str, work: Callable[[Cell], None]) -> None:
        self._work(doing, lambda: work(Cell(link)))
        self._moving = page.link = link

    def _progress(self, doing: str) -> None:
        self.busy = doing

    def _move(self, page: Page, link: Revocable, move: Move, confirmed: bool = False) -> None:
        def start(cell: Cell) -> None:
            try:
                move(cell, confirmed)
            except ConfirmationError as error:
                self.question = Question(next(self._questions), str(error), move)

        self._with_arm(page, link, "checking the path", start)

    def _free(self, enter_mode: Callable[[], None], page: Page) -> None:
        enter_mode()
        self._entrust(page)

    def _record(self, cell: Cell, wanted: said.Record, page: Page) -> None:
        countdown = 0.0 if self.mouse.available and wanted.source == "arm" else 3.0  # to walk to the arm
        take = cell.record(
            wanted.name.strip(),
            source=wanted.source,
            follow=wanted.follow,
            countdown=countdown,
            lease=TAKE_LEASE,
            wait=False,
        )
        page.take, self.watch.own_take = Take(self._bus, take.state), take.state.id
        self.watch.takes.poke()
        self._entrust(page)

    def _entrust(self, page: Page) -> None:
        status = self._cell.ask(control.GetStatus())
        if status.mode in ("guide", "teleop"):
            page.freed_at = status.interruptions
        if not page.open:
            self._tidy(page)

    def _learn(self, demo: str, model: str, trim: tuple[float, float] | None) -> None:
        start, end = trim or (None, None)
        learned = self._cell.learn(demo, model=model, start=start, end=end, progress=self._progress)
        self.watch.entries = self._cell.list()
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
            self.watch.library.poke()
            self.demos.choose(take.saved)
            self.step = "learn"

    def _choose_newest(self) -> None:
        """Until the user has chosen."""
        for kind, chosen, choose in (
            ("demo", self.demos.ref, self.demos.choose),
            ("model", self.skills.plan.ref, self.skills.choose),
        ):
            usable = [e for e in self.watch.entries if e.kind == kind and e.finished and not e.problem]
            if usable and chosen is None:
                choose(max(usable, key=lambda entry: entry.created).ref)
