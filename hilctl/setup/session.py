"""The arm during commissioning: it moves and is recorded until the first stop, touch or fault."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from hilctl.client import health
from hilctl.client.run import Run
from hilctl.errors import HilctlError, RefusedError, StoppedError
from hilctl.link import Link
from hilctl.messages.arm import ArmState, Setpoint
from hilctl.messages.control import BeginMove, Status
from hilctl.messages.options import RunOptions
from hilctl.messages.teach import OwnModel, RunSkill
from hilctl.models import Model

from .move_log import MoveLog
from .readings import require_no_fault, states_for

_POLL_INTERVAL = 0.25  # s: a touch shows in the status for longer


class CommissioningSession:
    """
    Attributes:
        moves: The samples of each move by its name, also of one that was cut short.
    """

    def __init__(self, link: Link, period: float) -> None:
        self.link, self._period = link, period
        # Every move carries this one count, so a stop cancels all that follow, whenever it comes.
        self._interruptions = link.ask(BeginMove())
        self._run = health.status(link).run
        self.moves: dict[str, MoveLog] = {}

    def perform(self, name: str, model: Model) -> MoveLog:
        self.check()
        request = RunSkill([OwnModel(model.to_bytes())], RunOptions(), self._interruptions)
        with self._recording(name):
            try:
                run = Run(self.link, self.link.ask(request))
            except RefusedError:
                self.check()  # a stop during preflight is the likeliest cause
                raise
            self._run = run.id
            try:
                run.wait(watch=self._watch)
            except HilctlError as error:
                error.args = (f"in the move '{name}', {str(error).replace(run.name, 'it')}",)
                if health.status(self.link).run == run.id:  # another's run is not ours to stop
                    health.stop(self.link)
                raise
            self.check()  # first, since a move that is stopped at once has too few samples
        return self.moves[name]

    def rest(self, seconds: float) -> list[ArmState]:
        states = []
        for _ in range(round(seconds / _POLL_INTERVAL)):
            states += states_for(self.link, _POLL_INTERVAL)
            self.check()
        return states

    def check(self, status: Status | None = None) -> None:
        """Raises on a fault, a stop or a touch. By default, the status is that of now."""
        status = status or health.status(self.link)
        require_no_fault(status)
        if status.run != self._run or status.mode in ("guide", "teleop"):
            raise StoppedError("the arm was given something else to do", "replaced")
        if status.interruptions != self._interruptions:
            raise StoppedError("the arm was stopped")
        if status.yielding:
            raise RefusedError(
                "something touched the arm. Clear the space around it; "
                "if nothing did, check its payload, and run `hilctl tare`"
            )

    def _watch(self, status: Status) -> None:
        self.check(status)
        if status.waiting_for:
            raise RefusedError(f"the arm stood still, waiting for {status.waiting_for}")

    @contextmanager
    def _recording(self, name: str) -> Iterator[None]:
        link = self.link
        with closing(link.subscribe("state")) as states, closing(link.subscribe("setpoint")) as setpoints:
            try:
                yield
            finally:
                taken: tuple[list[ArmState], list[Setpoint]] = states.take(), setpoints.take()
                if samples := MoveLog.of(*taken, self._period):
                    self.moves[name] = samples
        if name not in self.moves:
            raise RefusedError(f"only {len(taken[0])} states and {len(taken[1])} setpoints came in a move")
