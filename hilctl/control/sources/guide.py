"""Guide: a person's hand moves the arm, and the reference follows."""

from hilctl.messages import control
from hilctl.messages.arm import ArmState

from .source import Context, Source


class Guide(Source):
    """Brakes, and frees the arm once it is at rest."""

    mode = "guide"

    def __init__(self, context: Context, request: control.Guide) -> None:
        super().__init__(context)
        self.law.check_can_float()

    def start(self, previous: Source, now: float) -> None:
        if not self.law.free:
            self.law.release()

    def step(self, state: ArmState, now: float) -> None:
        if not self.law.free and self.law.at_rest:
            self.law.task["free"] = self.law.free = True

    def report(self, status: control.Status) -> None:
        if not self.law.free:
            super().report(status)
