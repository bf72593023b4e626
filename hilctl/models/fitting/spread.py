"""An impedance from several demonstrations: stiff where they agree, and soft where they differ."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from hilctl.errors import InputError
from hilctl.models import tables
from hilctl.models.fitting.alignment import align, prepare_all
from hilctl.models.tabulated import TabulatedPath
from hilctl.trajectory import Array, Trajectory

SOFTEST, STIFFEST = 100.0, 2000.0  # N/m
USUAL_FORCE = 4.0  # N that take the tool one standard deviation off its path
KEYS = 50


def impedance_from_spread(model: TabulatedPath, demos: list[Trajectory]) -> dict[float, Array]:
    """N/m along the tool's axes by phase: K = 4 N / σ, for the takes' spread σ at matching points."""
    if len(demos) < 2:
        raise InputError(
            'an impedance of "spread" needs two or more demonstrations; give three numbers instead'
        )
    if not model.has_orientation or model.periodic or model.objects:
        raise InputError(
            'an impedance of "spread" needs a model of the tool\'s whole pose, which neither repeats nor is '
            "tied to objects; give three numbers instead"
        )
    takes = prepare_all(demos, "pose")
    mean, stamps, _ = align(takes)
    rows = np.linspace(0, len(mean.t) - 1, 4 * KEYS).round().astype(int)
    to_tool = Rotation.from_quat(mean.values[rows, 3:]).inv()
    misses = [
        to_tool.apply(tables.resample(own[rows], take.t, take.values[:, :3]) - mean.values[rows, :3])
        for take, own in zip(takes, stamps, strict=True)
    ]
    spread = np.sqrt(gaussian_filter1d(np.var(misses, axis=0, ddof=1), 2.0, axis=0, mode="nearest"))
    stiffness = (USUAL_FORCE / (spread + 1e-9)).clip(SOFTEST, STIFFEST).round()
    phases = mean.t[rows] * model.duration / mean.duration
    return dict(zip(phases[::4].tolist(), stiffness[::4], strict=True))
