"""Which mode may follow which. No I/O, and no knowledge of what the modes do."""

from hilctl.errors import FaultError, RefusedError
from hilctl.messages.control import Mode


class Modes:
    def __init__(self) -> None:
        self.mode: Mode = "hold"
        self.fault: str | None = None
        self.interruptions = 0
        """A move is planned against this count, so that a stop also stops what is still being planned."""

    def check(self, mode: Mode, interruptions: int | None = None) -> None:
        check_entry(mode, self.mode, self.fault, self.interruptions, interruptions)

    def enter(self, mode: Mode, interruptions: int | None = None) -> None:
        self.check(mode, interruptions)
        if mode not in ("run", self.mode):
            self.interruptions += 1
        self.mode = mode

    def stop(self) -> None:
        self.interruptions += 1
        self.finish()

    def finish(self) -> None:
        if self.mode != "fault":
            self.mode = "hold"

    def trip(self, cause: str) -> None:
        """The first cause stays: later ones are its consequences."""
        if self.mode != "fault":
            self.mode, self.fault = "fault", cause
            self.interruptions += 1

    def halted(self, cause: str) -> None:
        """The driver has stopped obeying. That is told after another fault, as the arm no longer yields."""
        if self.fault is not None and cause not in self.fault:
            self.fault += f". After that, {cause}"

    def recover(self) -> None:
        self.mode, self.fault = "hold", None
        self.interruptions += 1


def check_entry(
    wanted: Mode, mode: Mode, fault: str | None, interruptions: int, expected: int | None
) -> None:
    """Raise unless `wanted` may follow `mode`."""
    if mode == "fault":
        raise FaultError(f"the arm has stopped on a fault: {fault}. Then run `hilctl recover`")
    if expected is not None and expected != interruptions:
        raise RefusedError("the arm was stopped or changed mode since this was asked for, so it stays still")
    if wanted in ("run", "stream") and mode in ("guide", "teleop"):
        raise RefusedError(
            f"the arm is in {mode} mode, so someone may be handling it; run `hilctl stop` first"
        )
    if wanted in ("run", "stream") and mode == "stream":
        raise RefusedError("a program is streaming targets to the arm; end that, or run `hilctl stop` first")
