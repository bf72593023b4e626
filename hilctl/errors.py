"""Every error that hilctl raises. A message names the bad value, its bound and what to do."""


class HilctlError(Exception):
    """The base of all errors that a user can cause or has to act on."""


class InputError(HilctlError, ValueError):
    """An argument, a demonstration or a file holds something that cannot be used."""


class ConfigError(InputError):
    """A cell file is wrong."""


class NotFoundError(HilctlError, LookupError):
    """The library, the cell or a tracker has nothing of that name."""


class NoAnswerError(HilctlError):
    """The cell, or one of its processes, is not running or does not answer."""


class RefusedError(HilctlError):
    """The cell will not do this in its present state. Nothing has changed."""


class PreflightError(RefusedError):
    """The arm cannot make this move. Nothing has changed."""

    def __init__(self, message: str, position: tuple[float, float, float] | None = None) -> None:
        super().__init__(message)
        self.position = position
        """Where on the path the check objected, in the base frame."""


class ConfirmationError(RefusedError):
    """The move needs a large change of arm configuration, and the user's yes."""


class StoppedError(RefusedError):
    """A stream, or a procedure of several moves such as commissioning, was ended early."""

    def __init__(self, message: str, outcome: str = "stopped") -> None:
        super().__init__(message)
        self.outcome = outcome
        """`stopped`, or `replaced` if the arm was given something else to do."""


class FaultError(HilctlError):
    """The arm has stopped on a fault, and stays so until `hilctl recover`."""


class SkillError(HilctlError):
    """A run did not do what was shown. The arm holds, and needs no `recover`."""

    def __init__(self, message: str, reason: str = "blocked") -> None:
        super().__init__(message)
        self.reason = reason
        """`missed_grasp`, `dropped` or `blocked`."""


class DeviceError(HilctlError):
    """A robot, a gripper or a tracker cannot be reached or misbehaves."""
