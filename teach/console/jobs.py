"""Threads that wait for the cell, so that the pages never do."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hilctl.bus import Bus
from hilctl.errors import HilctlError, RefusedError
from hilctl.link import Progress, Subscription, silent
from hilctl.messages import LEASE, Reply, Request

log = logging.getLogger(__name__)


_SETTLING = 1.0
"""Seconds after an error in which a change of the cell is taken to be its cause, and not its cure."""


class Notices:
    """The latest news and the latest error. They come from many threads, so neither may hide the other."""

    def __init__(self) -> None:
        self.news = self.error = ""
        self._source: object = None
        self._erred_at = 0.0

    def say(self, *sentences: str, bad: bool = False, source: object = None) -> None:
        if bad:
            self.error, self._source, self._erred_at = "\n".join(sentences), source, time.monotonic()
        else:
            self.news = "\n".join(sentences)

    def clear(self) -> None:
        self.news = self.error = ""

    def cell_changed(self) -> None:
        """An error was about the cell as it was."""
        if time.monotonic() - self._erred_at > _SETTLING:
            self.error = ""

    @contextmanager
    def catching(self, source: object = None) -> Iterator[None]:
        """Shows what is raised. It goes again when the same `source` next succeeds."""
        try:
            yield
        except HilctlError as error:
            self.say(str(error), bad=True, source=source)
        except Exception as error:
            log.exception("the console failed")
            self.say(f"the console failed with {error!r}; `hilctl up` shows where", bad=True, source=source)
        else:
            if source is not None and source is self._source:
                self.error = ""

    def spawn(self, work: Callable[[], object]) -> None:
        threading.Thread(target=self.catching()(work), daemon=True).start()


class Job:
    """Does its work after each `poke`. Pokes that come meanwhile add up to one, so a drag never queues."""

    def __init__(self, work: Callable[[], None], notices: Notices) -> None:
        self._wanted = threading.Event()
        self.poke = self._wanted.set

        def loop() -> None:
            while self._wanted.wait():
                self._wanted.clear()
                with notices.catching(self):
                    work()

        notices.spawn(loop)


class Revocable:
    """A link for one command that moves the arm, so that it neither overtakes a stop nor starts late."""

    real_time = True

    def __init__(self, bus: Bus, stamp: float) -> None:
        """`stamp` is when the user gave the command."""
        self._bus, self._stamp, self._begun = bus, stamp, False
        self.revoked = False
        self.home, self.now, self.sleep = bus.home, bus.now, bus.sleep

    def ask(self, request: Request[Reply], progress: Progress = silent) -> Reply:
        self._check()
        if request.moves and not self._begun:
            if self.now() - self._stamp > LEASE:
                raise RefusedError(
                    f"That took over {LEASE:g} s to reach the cell, so it is cancelled; try again"
                )
            self._begun = True
        return self._bus.ask(request, progress, self._check, self._stamp)

    def subscribe(self, topic: str) -> Subscription:
        return self._bus.subscribe(topic)

    def close(self) -> None:
        """The bus is the console's."""

    def _check(self) -> None:
        if self.revoked:
            raise RefusedError("Cancelled before it was under way")
