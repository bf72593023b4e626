"""Which step of a sequence a refusal is about."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from hilctl.errors import PreflightError
from hilctl.messages import Triple
from hilctl.models import Model

STEP = "step"
"""A carried channel of a sequence: the number of its step, which rises evenly across a join."""


class PathError(PreflightError):
    """A refusal at this `phase` of a path."""

    def __init__(self, message: str, position: Triple, phase: float) -> None:
        super().__init__(message, position)
        self.phase = phase


def numbered(part: Model, number: int) -> Model:
    return part._changed(carried=part.carried | {STEP: np.full(len(part.table), float(number))})


@contextmanager
def naming_steps(steps: Model | int | None) -> Iterator[None]:
    """Begin a `PathError` with its step: this number, or the one that a sequence has at its phase."""
    try:
        yield
    except PathError as error:
        if isinstance(steps, Model) and STEP in steps.carried:
            steps = round(np.interp(error.phase, steps.phases, steps.carried[STEP]))
        if isinstance(steps, int):
            raise PreflightError(f"in step {steps}, {error}", error.position) from None
        raise
