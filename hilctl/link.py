"""How a client or a service reaches the rest of its cell: over ZeroMQ, or in simulated time."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from hilctl.messages import Reply, Request

Progress: TypeAlias = Callable[[str], None]
"""Is told, in a few words, what a long request is doing now. It may raise to cancel the request."""


def silent(_: str) -> None:
    """The progress report that nobody reads."""


class Ask(Protocol):
    """`Link.ask`, for what needs no more of a link."""

    def __call__(self, request: Request[Reply], progress: Progress = silent) -> Reply: ...


class Subscription(Protocol):
    """Every message of one stream, from the moment of subscribing."""

    def take(self, timeout: float = 0.0) -> list[Any]:
        """What has arrived, oldest first. Waits up to `timeout` seconds if that is nothing."""

    def close(self) -> None: ...


class Link(Protocol):
    home: Path
    """The cell's folder on this machine."""
    real_time: bool
    """The cell runs on by itself, and not only while a call waits."""

    def ask(self, request: Request[Reply], progress: Progress = silent) -> Reply:
        """The answer. Raises what the service raised, or NoAnswerError."""

    def subscribe(self, topic: str) -> Subscription:
        """`state`, `setpoint`, `status`, or `poses` of all trackers."""

    def now(self) -> float:
        """The time, on the clock of the stamps."""

    def sleep(self, seconds: float) -> None:
        """Let the cell run for a while."""

    def close(self) -> None: ...


class Service(Protocol):
    """The logic of a process, free of sockets so that it also runs in simulated time."""

    def handle(self, request: Request[Any], progress: Progress = silent) -> Any:
        """The request's reply. A HilctlError goes back to the asker."""
