"""Turns each command of a page into a call of the client. Nothing here waits for the cell."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import NamedTuple

from msgspec.structs import asdict, replace

from hilctl.bus import Bus
from hilctl.client import Cell, Take
from hilctl.config import CellConfig
from hilctl.errors import ConfirmationError, RefusedError
from hilctl.messages import control, correcting
from hilctl.messages.teach import TakeState

from . import commands, objects
from .browser import LibraryBrowser
from .corrections import CorrectionNews
from .jobs import Notices, Revocable
from .monitor import CellMonitor
from .mouse import Mouse
from .pictures import Pictures
from .review import RunReview
from .runs import RunEditor
from .selection import Selection
from .transfers import Upload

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
    upload: Upload | None = None
    downloads: list[tuple[str, bytes]] = field(default_factory=list)
    """The name and content of each file that it has yet to be sent."""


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
        self.demo = Selection(self._cell, self.monitor, self.notices, "demo")
        self.runs = RunEditor(bus, self.monitor, self.notices)
        self._corrections = CorrectionNews(self._cell, self.monitor, self.notices, self.runs.skill)
        self.review = RunReview(self._cell, self.monitor, self.notices)
        self.library = LibraryBrowser(self._cell, self.monitor, self.notices, [self.demo, self.runs.skill])
        self.pictures = Pictures(self._cell, [*config.cameras], self.notices)
        self._trim: tuple[str | None, tuple[float, float]] | None = None
        self.step: commands.Step = "teach"
        self.busy: str | None = None
        self.recovering = False
        self.question: Question | None = None
        self._questions = count(1)
        self._moving = Revocable(bus, 0.0)
        self._seen: tuple[object, ...] = ()
        self._dismissed = 0
        self._episode: int | None = None
        self._latest: commands.PageCommand | None = None
        self.monitor.on_take = self._take_ended

    @property
    def trim(self) -> tuple[float, float] | None:
        """Of the chosen take, in seconds."""
        trim = self._trim
        return trim[1] if trim and trim[0] == self.demo.ref else None

    @property
    def episode(self) -> bool:
        """Whether the latest take was given a task here, and so is one of many."""
        return self.monitor.take.id == self._episode

    @property
    def failure(self) -> str | None:
        """Why the last run did not do what was shown, until the user has gone on to something else."""
        status = self.monitor.status
        if status.failure and status.run != self._dismissed:
            return f"{status.model} failed: {status.failure}"
        return None

    def handle(self, command: commands.PageCommand, tab: Tab) -> None:
        if self._continues(command, tab):
            return
        question, self.question, self._latest = self.question, None, replace(command, stamp=0.0)
        self._dismissed = self.monitor.status.run if self.failure else self._dismissed
        self.notices.clear()
        link = Revocable(self._bus, command.stamp)
        match command:
            case commands.Show(step):
                self.step = step
                self.monitor.library.poke()
            case commands.Confirm(asked, yes=True) if question and question.id == asked:
                self._move(tab, link, question.move, confirmed=True)
        for part in (self._handle_arm, self._handle_scene, self._handle_teaching, self._handle_run):
            part(command, tab, link)
        self._handle_library(command, tab)

    def update(self) -> None:
        """Keep up with the cell. Called for each frame."""
        self.monitor.update()
        self.mouse.update()
        self.runs.update(drafting=self.step == "run")
        self._corrections.update()
        if shown := {"learn": self.demo, "library": self.library.selection}.get(self.step):
            shown.update()
        self.pictures.update(
            self.step == "teach", self.library.selection.entry if self.step == "library" else None
        )
        status = self.monitor.status
        seen = (status.mode, status.run, status.interruptions, self.monitor.processes)
        if seen != self._seen:  # a question, and an error, were about the cell as it was then
            self._seen, self.question = seen, None
            self.notices.cell_changed()

    def _continues(self, command: commands.PageCommand, tab: Tab) -> bool:
        """Deals with the rest of a drag, and with a click that is given again while it is being done."""
        match command:
            case commands.MoveTool(position, quat_xyzw):
                self.mouse.move(tab, command.stamp, position, quat_xyzw)
            case commands.ReleaseTool():
                self.mouse.release(tab)
            case (
                commands.StartRun()
                | commands.Correct()
                | commands.Resume()
                | commands.Home()
                | commands.Record()
                | commands.Learn()
            ):
                return bool(self.busy) and replace(command, stamp=0.0) == self._latest
            case _:
                return False
        return True

    def _handle_arm(self, command: commands.PageCommand, tab: Tab, link: Revocable) -> None:
        match command:
            case commands.Stop():
                self._moving.revoked = True
                self.notices.spawn(lambda: self._cell.stop(wait=False))
                self.mouse.let_go()
            case commands.Recover() if not self.recovering:
                self.recovering = True
                self.notices.spawn(self._recover)
            case commands.Guide():
                self._with_arm(tab, link, "freeing the arm", lambda cell: self._free(cell.guide, tab))
            case commands.Teleop():
                self._with_arm(tab, link, "freeing the arm", lambda cell: self._free(cell.teleop, tab))
            case commands.Home():
                self._move(tab, link, lambda cell, yes: cell.home(confirmed=yes, progress=self._progress))
            case commands.Jog(offset, turn, frame):
                self._move(tab, link, lambda cell, _: cell.move_by(offset, frame, turn=turn))
            case commands.GoTo(ref):
                self._move(tab, link, lambda cell, yes: cell.run(ref, confirmed=yes, progress=self._progress))
            case commands.SavePose(name):
                self.notices.spawn(lambda: self._save_pose(name.strip()))
            case commands.SetGripper(to):
                self.notices.spawn(lambda: Cell(link).gripper(to, wait=False))

    def _handle_scene(self, command: commands.PageCommand, tab: Tab, link: Revocable) -> None:
        cell, monitor, table = self._cell, self.monitor, self.config.limits.table

        def change(work: Callable[[], object]) -> None:
            self.notices.spawn(lambda: (work(), monitor.scene.poke()))

        match command:
            case commands.GrabTool():
                self.mouse.grab(tab, command.stamp)
            case commands.ReachFor(name):
                change(lambda: self.mouse.lead(tab, command.stamp, objects.way_to(monitor, table, name)))
            case commands.SetOutObjects():
                change(lambda: objects.set_out(cell, monitor, table))
            case commands.PlaceObject(name, position, quat_xyzw):
                change(lambda: objects.place(cell, monitor, table, name, position, quat_xyzw))
            case commands.ClearObjects():
                change(lambda: objects.clear(cell))

    def _handle_teaching(self, command: commands.PageCommand, tab: Tab, link: Revocable) -> None:
        match command:
            case commands.Record():
                self._with_arm(tab, link, "starting the take", lambda cell: self._record(cell, command, tab))
            case commands.EndTake(keep, success):
                take = Take(self._bus, self.monitor.take)
                self.notices.spawn(partial(take.finish, success) if keep else take.discard)
            case commands.ChooseDemo(ref):
                self.demo.pick(ref)
            case commands.Trim(start, end):
                self.demo.pick(self.demo.ref)
                self._trim = self.demo.ref, (start, end)
            case commands.Learn(ref):
                _require_chosen(ref, self.demo)
                trim = self.trim
                self._work("learning", lambda: self._learn(command, trim))

    def _handle_run(self, command: commands.PageCommand, tab: Tab, link: Revocable) -> None:
        runs, stamp = self.runs, command.stamp
        match command:
            case commands.ChooseSkill(ref):
                runs.skill.pick(ref)
            case commands.StartRun(ref):
                _require_chosen(ref, runs.skill)
                self._move(tab, link, lambda cell, yes: runs.start(cell, ref, yes, self._progress))
            case commands.Correct(ref):
                _require_chosen(ref, runs.skill)
                self._move(tab, link, lambda cell, yes: runs.correct(cell, ref, yes, self._progress))
            case commands.GripHere():
                self.notices.spawn(partial(link.ask, correcting.GripHere(self.monitor.status.run)))
            case commands.Resume():
                self._move(tab, link, lambda cell, yes: cell.resume(confirmed=yes, progress=self._progress))
            case commands.Finish():
                self.notices.spawn(lambda: self._finish(Cell(link)))
            case commands.ReviewRun(shown):
                self.review.show(shown)
            case commands.Speed(speed):
                runs.set_speed(stamp, speed)
            case commands.MoveGoal(position, quat_xyzw):
                runs.move_goal(stamp, position, quat_xyzw)
            case commands.ResetGoal():
                runs.reset_goal(stamp)
            case commands.AddObstacle():
                runs.add_obstacle(stamp)
            case commands.MoveObstacle(index, position):
                runs.change_obstacle(stamp, index, centre=position)
            case commands.SizeObstacle(index, radius):
                runs.change_obstacle(stamp, index, radius=radius)
            case commands.RemoveObstacle(index):
                runs.remove_obstacle(stamp, index)

    def _handle_library(self, command: commands.PageCommand, tab: Tab) -> None:
        library, spawn = self.library, self.notices.spawn
        match command:
            case commands.Browse(kind, ref):
                library.show(kind, ref)
            case commands.ShowPictures(share) if take := library.selection.entry:
                self.pictures.ask_for(take, share)
            case commands.SetNote(kind, ref, text):
                spawn(lambda: library.note(kind, ref, text))
            case commands.MarkTake(ref, success, task):
                spawn(lambda: library.mark(ref, success, task))
            case commands.Rename(name, new):
                spawn(lambda: library.rename(name, new.strip()))
            case commands.Remove(kind, ref):
                spawn(lambda: library.remove(kind, ref))
            case commands.UndoRemove():
                spawn(library.undo)
            case commands.Export(kind, ref):
                self._work("exporting", lambda: tab.downloads.append(library.export(kind, ref)))
            case commands.ExportDataset(name):
                self._work("exporting", lambda: tab.downloads.append(library.dataset(name, self._progress)))
            case commands.Import(name, size, offset, data):
                if offset == 0:
                    tab.upload = Upload(name, size)
                if (upload := tab.upload) and upload.add(data):
                    tab.upload = None
                    self._work("importing", lambda: library.add(upload))

    def leave(self, tab: Tab) -> None:
        """A page has gone, so nobody is left to end what it began. A run ends by itself."""
        tab.open = False
        if tab.link:
            tab.link.revoked = True
        self.mouse.let_go(tab)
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
            task=wanted.task.strip(),
            countdown=countdown,
            lease=TAKE_LEASE,
            wait=False,
        )
        tab.take, self.monitor.own_take = Take(self._bus, take.state), take.state.id
        self.monitor.take, self._episode = take.state, take.state.id if wanted.task.strip() else None
        self.monitor.takes.poke()
        self._note_owner(tab)

    def _note_owner(self, tab: Tab) -> None:
        status = self._cell.ask(control.GetStatus())
        if status.mode in ("guide", "teleop"):
            tab.freed_at = status.interruptions
        if not tab.open:
            self._end_what_it_began(tab)

    def _learn(self, wanted: commands.Learn, trim: tuple[float, float] | None) -> None:
        start, end = trim or (None, None)
        options = {name: value for name, value in asdict(wanted).items() if name not in ("stamp", "ref")}
        learned = self._cell.learn(wanted.ref, start=start, end=end, progress=self._progress, **options)
        self.runs.skill.pick(learned.ref)
        self.step = "run"
        self.notices.say(f"Learned {learned.ref}", *learned.notes)

    def _save_pose(self, name: str) -> None:
        self.notices.say(f"Saved this pose as {self._cell.save_pose(name).ref}")
        self.monitor.library.poke()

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
            self.demo.pick(take.saved)
            self.step = self.step if self.episode else "learn"


def _require_chosen(ref: str, selection: Selection) -> None:
    if ref != selection.ref:
        raise RefusedError(f"{selection.ref} has just been chosen in place of {ref}; look again")
