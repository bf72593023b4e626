"""Reads the force on an arm at rest, and refuses a reading that is not steady."""

import math
from contextlib import closing

import numpy as np

from hilctl.errors import FaultError, RefusedError
from hilctl.link import Link
from hilctl.messages.arm import ArmState
from hilctl.messages.control import Status
from hilctl.trajectory import Array

WAVER = 1.0
"""N by which the mean force of one part of a reading may differ from another's, beside the noise."""
_FEWEST_STATES = 20


def states_for(link: Link, seconds: float) -> list[ArmState]:
    with closing(link.subscribe("state")) as stream:
        link.sleep(seconds)
        states: list[ArmState] = stream.take()
    if len(states) < _FEWEST_STATES:
        raise RefusedError(f"only {len(states)} states came from the arm in {seconds:g} s; try again")
    return states


def require_steady(wrenches: Array, parts: int, what: str, advice: str) -> None:
    """Refuses unless the force is constant, as that of `what` is, over `parts` equal spans of the rows."""
    means = [part.mean(axis=0) for part in np.array_split(wrenches[:, :3], parts)]
    noise = np.diff(wrenches[:, :3], axis=0).std() * math.sqrt(parts / 2 / len(wrenches))  # of such a mean
    if (waver := np.ptp(means, axis=0).max()) > (most := WAVER + 5 * noise):
        raise RefusedError(f"the force varies by {waver:.1f} N, and {what} by at most {most:.1f} N; {advice}")


def require_no_fault(status: Status) -> None:
    if status.fault:
        raise FaultError(f"the arm has stopped on a fault: {status.fault}. Then run `hilctl recover`")
