"""The picture of a commissioning: what its figures were drawn from, in a colour for each joint."""

import io

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import uniform_filter1d

from hilctl.arms.arm import Arm
from hilctl.messages.commissioning import Commissioning

from . import fitting
from .move_log import MoveLog

_FORCE_SMOOTHING = 0.25  # s
_EVERY = 10  # rows


def draw(arm: Arm, measured: Commissioning, sweeps: list[MoveLog]) -> bytes:
    """As a PNG."""
    figure = Figure(figsize=(11, 7), dpi=100)
    (joints, tracking), (bias, wrist) = figure.subplots(2, 2, gridspec_kw={"hspace": 0.35, "wspace": 0.25})
    delay = arm.delay if measured.delay is None else measured.delay
    for joint, samples in enumerate(sweeps):
        colour, rows = f"C{joint}", slice(None, None, _EVERY)
        if not arm.compliant:
            behind = (samples.commanded(0.0, joint)[0] - samples.q[:, joint])[rows]
            joints.plot(samples.dq[rows, joint], 1000 * behind, ".", ms=2, color=colour)
        elif fit := fitting.fit_joint(arm, samples, joint, delay):
            joints.plot(fit.speed[rows], fit.loss[rows], ".", ms=2, color=colour)
        t, error = np.arange(len(samples.q)) * samples.period, fitting.tracking_error(arm, samples, delay)
        tracking.plot(t[rows], 1000 * error[rows], lw=1, color=colour, label=f"joint {joint + 1}")
        force = uniform_filter1d(samples.wrench[:, :3], round(_FORCE_SMOOTHING / samples.period), axis=0)
        angle = samples.q[rows, joint] - samples.q[0, joint]
        bias.plot(angle, np.linalg.norm(force[rows], axis=1), lw=1, color=colour)
        wrist.plot(*fitting.wrist_spectrum(samples), lw=1, color=colour)
    if arm.compliant:
        joints.set(title="Friction", xlabel="joint speed (rad/s)", ylabel="N·m")
    else:
        joints.set(title="Lag: the slope is the delay", xlabel="joint speed (rad/s)", ylabel="mrad")
    tracking.set(title="Tracking error", xlabel="time (s)", ylabel="mm")
    bias.set(title="Force read with nothing touching", xlabel="joint angle from the start (rad)", ylabel="N")
    wrist.set(title="Vibration of the wrist", xlabel="frequency (Hz)", ylabel="rad/s")
    figure.legend(loc="lower center", ncols=len(sweeps), frameon=False)
    figure.suptitle(f"Commissioning of the {arm.name}, {measured.date}")
    figure.savefig(picture := io.BytesIO(), format="png")
    return picture.getvalue()
