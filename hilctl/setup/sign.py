"""Checks the sign of the force reading against a known force, with nothing touching the arm."""

from contextlib import suppress

import numpy as np

from hilctl.arms.arm import GRAVITY, Arm
from hilctl.client import health
from hilctl.errors import DeviceError, HilctlError, RefusedError
from hilctl.messages.arm import ArmState, SetPayload
from hilctl.trajectory import Array

from .fitting import inertial_gain
from .move_log import MoveLog
from .moves import linear_jacobian
from .readings import states_for
from .session import CommissioningSession

EXTRA_MASS = 0.25  # kg: 2.5 N, a fifth of what counts as a touch
CLEAR_GAIN = 0.5, 2.0  # a reading that shows less or more of the known force says nothing about its sign
CLEAR_ERRORS = 4.0  # nor does one within so many standard errors of zero
_SETTLING, _SECONDS = 1.0, 0.5
_TRIES = 10
_TRIAL = 4.0  # s, after which the arm's host puts the payload back if this process has not


def by_inertia(arm: Arm, rocking: MoveLog) -> float | None:
    """A wrist sensor reads −m a of its tool, unless the robot takes that out."""
    return _judged("the force reading", *inertial_gain(arm, rocking))


def by_payload(session: CommissioningSession, arm: Arm) -> float | None:
    """An arm that is told of more mass than it carries finds the difference pushing it up."""
    tool = arm.tool
    if tool.mass + EXTRA_MASS > arm.rated_load:
        return None
    before = session.rest(_SECONDS)
    refused = False
    try:
        try:
            session.link.ask(SetPayload(tool.mass + EXTRA_MASS, tool.centre_of_mass, _TRIAL))
        except RefusedError:  # not every driver can
            refused = True
            return None
        session.link.sleep(_SETTLING)
        after, status = states_for(session.link, _SECONDS), health.status(session.link)
    finally:
        if not refused:
            _restore(session, arm)

    lift = np.array([0.0, 0.0, EXTRA_MASS * GRAVITY])
    gain = _judged("the force reading", *_step_gain(lift, before, after, "wrench"))
    if after[-1].external_torque:
        torque = linear_jacobian(arm, np.array(after[-1].q)) @ lift
        _judged("the external joint torque", *_step_gain(torque, before, after, "external_torque"))
    session.check(status)  # only now: where just one of the two is wrong, control takes that for a touch
    session.rest(_SETTLING)
    return gain


def _restore(session: CommissioningSession, arm: Arm) -> None:
    mass, (x, y, z) = arm.tool.mass, arm.tool.centre_of_mass
    request, link = SetPayload(mass, (x, y, z)), session.link
    for _ in range(_TRIES):  # it is refused while the arm gives way to a hand
        with suppress(HilctlError):
            return link.ask(request)
        link.sleep(_SECONDS)
    try:
        link.ask(request)
    except HilctlError as error:
        raise DeviceError(
            f"the payload may still be set {EXTRA_MASS:g} kg too high, since it could not be put back "
            f"({error}); run `hilctl payload --mass {mass:g} --centre {x:g} {y:g} {z:g}`"
        ) from None


def _step_gain(
    expected: Array, before: list[ArmState], after: list[ArmState], field: str
) -> tuple[float, float]:
    """The share of `expected` by which the field changed, and the scatter of a single reading's share."""
    old, new = (
        np.array([getattr(state, field)[: len(expected)] for state in states]) @ expected
        for states in (before, after)
    )
    power = float(expected @ expected) + 1e-9
    return float(new.mean() - old.mean()) / power, float(max(old.std(), new.std())) / power


def _judged(what: str, gain: float, error: float) -> float | None:
    least, most = CLEAR_GAIN
    if not max(least, CLEAR_ERRORS * error) <= abs(gain) <= most:
        return None
    if gain < 0:
        raise DeviceError(
            f"{what} has the wrong sign: it shows {gain:.1f} times a known force, so the arm would not give "
            "way to a hand as it should. Unless something touched it, keep away from it and report this"
        )
    return gain
