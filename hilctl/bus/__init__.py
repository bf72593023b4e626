"""How the processes of a cell reach each other: msgpack over ZeroMQ. See `docs/protocol.md`."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar, cast
from weakref import WeakSet

from hilctl.link import Progress, silent
from hilctl.messages import Reply, Request
from hilctl.runtime.home import home as default_home

from .asking import Asker
from .presence import holds, serving
from .sockets import socket_folder
from .streams import Latest, Publisher, Subscription
from .topics import DEVICES, TOPICS, find_topic, stream_name

if TYPE_CHECKING:
    from .server import Server

__all__ = ["TOPICS", "Bus", "Latest", "Publisher", "Subscription"]

End = TypeVar("End", Publisher, Latest, Subscription, "Server")


class Bus:
    """A `Link` to the cell of one home. Threads may share it, and its subscriptions."""

    real_time = True

    def __init__(self, home: Path | str | None = None) -> None:
        self.home = default_home() if home is None else Path(home).expanduser().resolve()
        self.folder = socket_folder(self.home)
        """Where the sockets are."""
        self._asker = Asker(self.folder, self.home)
        self._ends: WeakSet[Publisher | Latest | Subscription | Server] = WeakSet()
        self._lock = threading.Lock()

    def ask(
        self,
        request: Request[Reply],
        progress: Progress = silent,
        waiting: Callable[[], None] | None = None,
        stamp: float | None = None,
    ) -> Reply:
        """The answer. Raises what the service raised, or NoAnswerError.

        `waiting` is called many times a second meanwhile, and may raise to withdraw the request.
        Whoever passes on another's request for motion gives as `stamp` the time when that was made.
        """
        return cast(
            Reply, self._asker.ask(request, progress, waiting, self.now() if stamp is None else stamp)
        )

    def subscribe(self, topic: str, source: str | None = None) -> Subscription:
        """Every sample from now on. Without a source, `poses` come from all trackers."""
        declared = find_topic(topic)
        if declared.publisher in DEVICES:
            source = source or "*"
        return self._own(Subscription(self.folder, f"{stream_name(topic, source)}.pub", declared.type))

    def latest(self, topic: str, source: str | None = None) -> Latest:
        return self._own(Latest(self.folder / f"{stream_name(topic, source)}.pub", TOPICS[topic].type))

    def publisher(self, topic: str, source: str | None = None) -> Publisher:
        return self._own(Publisher(self.folder / f"{stream_name(topic, source)}.pub"))

    def server(self, name: str) -> "Server":
        """Take the requests for `arm`, `control`, `teach`, `console` or `tracker.NAME`."""
        from .server import Server  # a client does without it, and without `logging`

        return self._own(Server(self.folder, name))

    def running(self, process: str | None = None) -> bool:
        """Whether that process is alive, frozen or not. By default, whether any is."""
        return holds(self.folder, process) if process else bool(serving(self.folder))

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0.0))

    def close(self) -> None:
        """Close all that this bus has opened."""
        self._asker.close()
        with self._lock:
            for end in list(self._ends):
                end.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _own(self, end: End) -> End:
        with self._lock:
            self._ends.add(end)
        return end
