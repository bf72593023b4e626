"""Drains the cell's streams into takes, run logs and flight records. `poll` may have a thread of its own."""

import math
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from msgspec import structs

from hilctl.bus.topics import TOPICS
from hilctl.config import CellConfig
from hilctl.errors import HilctlError, NoAnswerError, NotFoundError, RefusedError
from hilctl.link import Link
from hilctl.messages.arm import DescribeArm, Setpoint
from hilctl.messages.control import GetStatus
from hilctl.messages.teach import AddSample, EndReset, EndTake, GetTake, StartTake, TakeState

from ..library import Library
from ..library.runs import RunStore
from .flight import FlightRecorder
from .pose_cache import BodyName, PoseCache
from .run_log import RunLog
from .stream_writer import Messages
from .take import ActiveTake
from .verdicts import judge

CATCH_UP_TIMEOUT = 1.0
"""Seconds for which control's last setpoints or poses may be on their way."""


class Recorder:
    """The one subscriber to teach's streams. At most one take is under way at a time."""

    def __init__(self, config: CellConfig, link: Link, library: Library, runs: RunStore, home: Path) -> None:
        self._link, self._library, self._cameras = link, library, config.cameras
        self._lock = threading.RLock()
        # Control's come first, so that the state which a setpoint answers is never taken after it.
        topics = sorted(TOPICS, key=lambda topic: TOPICS[topic].publisher != "control")
        self._streams = {topic: link.subscribe(topic) for topic in topics}
        self._poses = PoseCache(config.trackers)
        metadata = {}
        with suppress(NoAnswerError):  # the library must be there even if the driver is not
            metadata["arm"] = link.ask(DescribeArm()).name
        self._run_log = RunLog(runs, config.teach.run_log_mb * 1e6, link, metadata)
        self._flight = FlightRecorder(home, metadata)
        self._last_tick = -math.inf
        self._take: ActiveTake | None = None
        self._history = deque([TakeState()], maxlen=64)
        self.busy = False
        """Teach is at work on a request, so a take's client cannot get through."""
        self.on_setpoints: Callable[[Sequence[Setpoint]], None] = lambda _: None

    @property
    def under_way(self) -> ActiveTake | None:
        take = self._take
        return take if take and take.state.under_way else None

    def poll(self) -> None:
        """Passes on what has arrived, and acts on each press of a button."""
        with self._lock:
            messages = self._drain()
            presses = [press for frame in messages["poses"] for press in self._poses.see(frame)]
            if take := self.under_way:
                if self.busy:
                    take.attended = self._link.now()
                take.advance(messages)
            for body, button in presses:
                self._on_button(body, button)

    def start(self, plan: StartTake) -> TakeState:
        """Begins a take's countdown. A refusal changes nothing."""
        names = [plan.relative_to] if isinstance(plan.relative_to, str) else plan.relative_to or []
        self._poll_until(lambda: all(map(self._poses.shows, names)))  # one may have been set a moment ago
        with self._lock:
            self.poll()
            if take := self.under_way:
                raise RefusedError(
                    f"a take of {take.plan.name!r} is under way; `hilctl record --finish` ends and keeps it"
                )
            self._take = ActiveTake(
                self._history[-1].id + 1, plan, self._link, self._library, self._poses, self._cameras
            )
            self._history.append(self._take.state)
            self._take.advance(defaultdict(list))
            return self.report(GetTake())

    def report(self, request: GetTake) -> TakeState:
        """The state of one of the last 64 takes. Naming a take renews its lease."""
        with self._lock:
            if (take := self.under_way) and request.id == take.state.id:
                take.attended = self._link.now()
            for state in reversed(self._history):
                if request.id in (None, state.id):
                    return structs.replace(
                        state, notes=list(state.notes), last=state.last or self._last_words()
                    )
        raise NotFoundError(f"teach knows no take {request.id}; `hilctl list` shows what was kept")

    def add(self, sample: AddSample) -> None:
        with self._lock:
            take = self.under_way
            if not (take and take.state.id == sample.id and take.state.stage == "recording"):
                raise RefusedError(f"that take is not recording, so {sample.channel[:80]!r} was not added")
            take.add(sample)

    def end_reset(self, request: EndReset) -> TakeState:
        with self._lock:
            if (take := self.under_way) and take.state.id == request.id:
                take.end_reset(request)
            return self.report(GetTake(request.id))

    def end(self, request: EndTake) -> TakeState:
        with self._lock:
            if request.id is None and not self.under_way:
                raise RefusedError("no take is under way")
            self.poll()
            if (take := self.under_way) and request.id in (None, take.state.id):
                take.end(keep=request.keep)
            return self.report(GetTake(request.id))

    def catch_up(self, run: int | None) -> None:
        """Brings the logs up to this moment, so that a run that has just ended is whole in the library."""
        has_control = False
        with suppress(NoAnswerError):  # the run ended with control
            stamp = self._link.ask(GetStatus()).stamp
            has_control = True
            self._poll_until(lambda: self._last_tick >= stamp)
        with self._lock:
            self.poll()
            self._run_log.flush(self._link.now())
            if has_control:
                self._run_log.note_outcome()
            if failure := self._run_log.failures.get(run or 0):
                raise HilctlError(f"that run's log is not whole: {failure}")

    def close(self) -> None:
        """Completes every open file, and keeps a take that is under way."""
        with self._lock:
            messages = self._drain()
            if take := self.under_way:
                take.advance(defaultdict(list, messages, status=[]))
            if take := self.under_way:
                take.end("the cell was shut down")
            self._run_log.flush(math.inf)
            self._run_log.close()
            self._flight.save(self._link.now())
            for stream in self._streams.values():
                stream.close()

    def _poll_until(self, arrived: Callable[[], bool]) -> None:
        """Waits for what control has sent, for at most `CATCH_UP_TIMEOUT`."""
        deadline = self._link.now() + CATCH_UP_TIMEOUT
        self.poll()
        while not arrived() and self._link.now() < deadline:
            self._link.sleep(0.002)
            self.poll()

    def _drain(self) -> Messages:
        """What has arrived. The run log and the flight recorder have then seen it."""
        arrived = {topic: stream.take() for topic, stream in self._streams.items()}
        now = self._link.now()
        # A stamp that is garbage would spoil the order of all that follow.
        messages = {
            topic: [m for m in batch if -3600 < m.stamp - now < 1] for topic, batch in arrived.items()
        }
        if messages["setpoint"]:
            self._last_tick = messages["setpoint"][-1].stamp
            self.on_setpoints(messages["setpoint"])
        self._run_log.add(messages, now)
        self._flight.add(messages, now)
        return messages

    def _last_kept(self) -> TakeState | None:
        """The latest take that was kept, unless one of another name has been begun since."""
        series = takewhile(lambda state: state.name == self._history[-1].name, reversed(self._history))
        return next((state for state in series if state.saved), None)

    def _last_words(self) -> str:
        kept = self._last_kept()
        if kept is None:
            return ""
        return f"{kept.saved} is {kept.verdict or 'kept'}{f', but {kept.notes[0]}' if kept.notes else ''}"

    def _on_button(self, body: BodyName, button: str) -> None:
        take = self.under_way
        if take and take.tracker != body.tracker:
            return
        if take and take.state.resetting is not None:
            take.end("a button stopped the reset")
        elif button == "record":
            self._on_record(body)
        elif button == "reset" and take:
            with suppress(HilctlError):  # a stop or a fault came first, and ends the take
                take.begin_reset()
        elif button != "reset":
            self._on_verdict(body, good=button == "good")

    def _on_verdict(self, body: BodyName, good: bool) -> None:
        if (take := self.under_way) and take.state.stage == "recording":
            take.end(hold=False)
            if not take.state.saved:
                return
        if (kept := self._last_kept()) and kept.source.partition("/")[0] == body.tracker:
            judge(self._library, kept, good)
            self._history[-1].last = ""

    def _on_record(self, body: BodyName) -> None:
        take = self.under_way
        try:
            if take is None:
                status = self._link.ask(GetStatus())
                self.start(
                    StartTake(
                        name=body.tracker,
                        source=str(body),
                        follow=status.mode == "teleop",
                        countdown=0.0,
                        interruptions=status.interruptions,
                    )
                )
            elif take.state.stage == "recording":
                take.end(hold=False)  # whoever wears the headset may well want another take
            else:
                take.begin(body)
        except HilctlError as error:
            if take is None:
                self._history.append(TakeState(id=self._history[-1].id + 1, name=body.tracker))
            else:
                take.end()
            refused = self._history[-1]
            refused.stage, refused.ending, refused.faulted = "discarded", str(error), True
