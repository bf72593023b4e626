"""The phase-modulated dynamical system of Jung, Kim and Kim (2026)."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from hilctl.errors import InputError
from hilctl.models import checks, tables
from hilctl.models.alignment import Demos, combine
from hilctl.models.cycles import closed, closing_sign
from hilctl.models.model import Model
from hilctl.models.preparation import Samples
from hilctl.models.provenance import of_demos
from hilctl.models.settings import Law
from hilctl.models.splines import smoothed
from hilctl.trajectory import Array

_WIDEST_GAP = 0.15  # of a closed path's extent


class PMDS(Model):
    """Follows the demonstrated path itself. Its phase goes wherever the real motion goes, even backward."""

    kind = "pmds"

    @classmethod
    def fit(
        cls,
        demos: Demos,
        *,
        gain: float = 3.0,
        weight: Sequence[float] | None = None,
        repeat: bool = False,
        smoothing: float | None = None,
        space: str | None = None,
    ) -> Self:
        """Learn from one demonstration, or from the mean of several.

        Args:
            gain: k, in 1/s: how fast the tool is drawn back to the path.
            weight: the diagonal of W, for `(v, ω)` or for each joint.
            repeat: the path is closed, and runs round until it is told to finish.
            smoothing: in s. By default, the most that keeps within 0.2 mm RMS of the recording.
            space: "pose" or "joint"; by default, "pose" if the demonstration has poses.
        """
        samples = combine(demos, space)
        if weight is not None:
            axes = samples.values.shape[1] if samples.space == "joint" else 6
            weight = tuple(checks.vector("the weight", weight, axes).tolist())
        law = Law(checks.number("the gain", gain, 0.001, 1000), weight)
        smoothing = None if smoothing is None else checks.number("smoothing", smoothing, 0.005, 0.5)
        phases = tables.grid(samples.duration)
        if repeat:
            table = _loop_table(samples, phases, smoothing)
        else:
            table = tables.tabulate(smoothed(samples, smoothing), phases, samples.space == "joint")
        return cls(
            table,
            samples.duration,
            space=samples.space,
            periodic=bool(repeat),
            law=law,
            carried=samples.carried(phases),
            provenance=of_demos(demos, samples.space == "joint"),
        )


def _loop_table(samples: Samples, phases: Array, smoothing: float | None) -> Array:
    """The middle one of three laps smoothed together, so that the seam is as smooth as the rest."""
    period, sign = samples.duration, closing_sign(samples)
    gap = np.linalg.norm((samples.values[0] * sign - samples.values[-1]) * samples.scale)
    allowed = _WIDEST_GAP * np.linalg.norm(np.ptp(samples.values, axis=0) * samples.scale)
    if gap > allowed:
        raise InputError(
            f"the path ends {1000 * gap:.0f} mm from its start, and one that repeats must close within "
            f"{1000 * allowed:.0f} mm; cut the demonstration to one loop, or learn it as rhythmic"
        )
    t, lap = samples.t, closed(samples).values
    stamps = np.concatenate([t[:-1], t[:-1] + period, t + 2 * period])
    laps = Samples(stamps, np.vstack([lap[:-1] * sign, lap[:-1], lap * sign]), samples.space, {})
    table = tables.tabulate(smoothed(laps, smoothing), phases + period, samples.space == "joint")
    table[-1] = table[0] * np.tile(sign, 2)
    return table
