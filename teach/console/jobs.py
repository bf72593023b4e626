"""Threads that wait for the cell, so that the pages never do."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hilctl.bus import Bus
from hilctl.errors import HilctlError, RefusedError
from hilctl.link import Progress, Subscription, silent
from hilctl.messages import LEASE, Reply, Request

log = logging.getLogger(__name__)


class Notices:
    """The latest news and the latest error. They come from many threads, so neither may hide the other."""

    def __init__(self) -> None:
        self.news = self.error = ""

    def say(self, *sentences: str, bad: bool = False) -> None:
        if bad:
            self.error = "\n".join(sentences)
        else:
            self.news = "\n".join(sentences)

    def clear(self) -> None:
        self.news = self.error = ""

    @contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except HilctlError as error:
            self.say(str(error), bad=True)
        except Exception as error:
            log.exception("the console failed")
            self.say(f"the console failed with {error!r}; `hilctl up` shows where", bad=True)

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
                with notices.catching():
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
