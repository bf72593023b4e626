"""A take of any length, from a real recording."""

import numpy as np

import hilctl
from hilctl.models.fitting.preparation import prepare
from hilctl.models.tables import resample


def repeated(demo, seconds):
    """The recording there and back again, at its own speed and 1 kHz, for `seconds`."""
    raw, t = prepare(demo), np.arange(0, seconds, 0.001)
    values = resample(abs((t + raw.duration) % (2 * raw.duration) - raw.duration), raw.t, raw.values)
    return hilctl.Trajectory(t, values[:, :3], values[:, 3:] / np.linalg.norm(values[:, 3:], axis=1)[:, None])
