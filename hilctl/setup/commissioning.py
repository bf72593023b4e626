"""Measures the user's own arm, and tunes control to it. See `docs/commissioning.md`."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np

from hilctl.arms.arm import Arm
from hilctl.arms.tuning import setup_of
from hilctl.client import health
from hilctl.config import CellConfig
from hilctl.errors import ConfirmationError, DeviceError, HilctlError, PreflightError, RefusedError
from hilctl.files import commissionings
from hilctl.link import Link, Progress, silent
from hilctl.messages.arm import DescribeArm
from hilctl.messages.commissioning import Commissioning
from hilctl.messages.control import GetSnapshot, Tune
from hilctl.messages.options import RunOptions
from hilctl.messages.supervisor import GetConfig
from hilctl.messages.teach import CheckSkill, OwnModel
from hilctl.models import Model
from hilctl.network.keys import identify
from hilctl.trajectory import Array

from . import fitting, moves, report, sign
from .move_log import MoveLog
from .session import CommissioningSession
from .tare import untouched_wrenches

QUESTION = (
    f"commissioning turns each joint in turn by up to {np.degrees(moves.SWING):.0f}° each way, for about a "
    "minute. First it rocks the tool by 6 mm, or tells a torque-controlled arm for a moment that its payload "
    "is 0.25 kg heavier. Keep 30 cm clear around the whole arm, and the emergency stop in your hand"
)
MOST_TRACKING_ERROR = 0.02  # m
MOST_BUZZ = 0.05  # rad/s
_SETTLING = 0.25  # s
_SHARES = 1.0, 0.5  # of the full swing, tried in turn


def commission(
    link: Link, confirmed: bool, output: str | os.PathLike[str] | None = None, progress: Progress = silent
) -> report.CommissioningReport:
    """Sweep each joint, fit the delay, friction and force errors, then tune control and store the result.

    Raises StoppedError if the user ends it. After any error, an earlier result stays in use.
    """
    if not confirmed:
        raise ConfirmationError(f"{QUESTION}. Then agree with --yes, or confirmed=True in Python")
    config, arm = link.ask(GetConfig()), link.ask(DescribeArm())
    if config.machines and identify(config, link.home) != "arm":
        raise RefusedError("commission the cell on the arm's machine, since control reads the result there")
    session = CommissioningSession(link, 1 / config.rate)
    progress("reading the force at rest; keep hands off the arm")
    resting = untouched_wrenches(link)
    progress("checking the moves")
    q = np.array(link.ask(GetSnapshot()).q)
    sweeps = [_checked(link, partial(moves.sweep, arm, q, joint)) for joint in range(len(q))]
    feels_inertia = arm.senses_force and not arm.compliant
    rocking = _checked(link, lambda _: moves.rocking(arm, q)) if feels_inertia else None
    commissionings.make_folder(
        folder := link.home / "reports" if output is None else Path(output).expanduser()
    )

    try:
        with health.stopping_if_interrupted(link):
            gain = _check_sign(session, arm, rocking, progress)
            samples = []
            for number, sweep in enumerate(sweeps, 1):
                progress(f"turning joint {number} of {len(sweeps)}")
                samples.append(session.perform(f"joint {number}", sweep))
                _check_motion(arm, samples[-1], number)
        progress("fitting")
        result = _fit(config, arm, resting, samples, gain)
        written = report.write(folder, config, arm, result, samples, session.moves)
        session.rest(_SETTLING)
        link.ask(Tune(result))
    except HilctlError as error:
        words = f"commissioning ended, and stored no result: {error}"
        with suppress(HilctlError):  # a full disk must not hide the cause
            file = report.write_failure(folder, config, arm, str(error), session.moves)
            words += f". For a bug report, attach {file}"
        error.args = (words,)
        raise
    commissionings.save(link.home, config, result)
    return written


def _checked(link: Link, move: Callable[[float], Model]) -> Model:
    """The widest version of the move that preflight allows."""
    for share in _SHARES:
        model = move(share)
        preview = link.ask(CheckSkill([OwnModel(model.to_bytes())], RunOptions()))
        if preview.objection is None:
            return model
    reason = str(preview.objection).partition(". ")[0]  # its advice is for a taught motion
    raise PreflightError(
        f"there is no room here for commissioning's moves: {reason}. "
        "Guide the arm into the open, or run `hilctl home`",
        preview.objection_position,
    )


def _check_sign(
    session: CommissioningSession, arm: Arm, rocking: Model | None, progress: Progress
) -> float | None:
    """It comes first, since every later move relies on the arm's giving way."""
    if session.rest(_SETTLING)[-1].speed_scale < 0.99:
        raise RefusedError("the robot's speed slider is below 100%, which would lengthen the delay")
    progress("checking the sign of the force reading")
    if rocking is not None:
        return sign.by_inertia(arm, session.perform("rocking", rocking))
    return sign.by_payload(session, arm) if arm.senses_force else None


def _check_motion(arm: Arm, samples: MoveLog, number: int) -> None:
    if (error := fitting.tracking_error(arm, samples, arm.delay).max()) > MOST_TRACKING_ERROR:
        raise DeviceError(
            f"as joint {number} turned, the tool was {1000 * error:.0f} mm from its setpoint, more than "
            f"{1000 * MOST_TRACKING_ERROR:g} mm; check the payload, and run `hilctl doctor`"
        )
    amplitude, frequency = fitting.buzz(samples)
    if amplitude > MOST_BUZZ:
        raise DeviceError(
            f"as joint {number} turned, the wrist buzzed at {frequency:.0f} Hz with {amplitude:.2f} rad/s, "
            f"more than {MOST_BUZZ:g} rad/s; check that the tool is tight and its payload right"
        )


def _fit(
    config: CellConfig, arm: Arm, resting: Array, sweeps: list[MoveLog], gain: float | None
) -> Commissioning:
    delay = fitting.fit_delay(arm, sweeps)
    lag = arm.delay if delay is None else delay
    # With a wrong delay, a joint's lag would pass for friction.
    fits = [
        None if delay is None else fitting.fit_joint(arm, each, i, delay) for i, each in enumerate(sweeps)
    ]
    errors = np.concatenate([fitting.tracking_error(arm, samples, lag) for samples in sweeps])
    return Commissioning(
        version=1,
        date=date.today().isoformat(),
        setup=setup_of(config, arm),
        delay=delay,
        friction=[fit.friction if fit else None for fit in fits],
        force=fitting.force_errors(resting, sweeps),
        force_gain=gain,
        tracking=(float(np.sqrt(np.mean(errors**2))), float(errors.max())),
        buzz=max(map(fitting.buzz, sweeps)),
    )
