"""The phase-modulated dynamical system of Jung, Kim and Kim (2026)."""

from collections.abc import Mapping, Sequence
from typing import Self

from hilctl.errors import InputError
from hilctl.models import checks
from hilctl.models.fitting.alignment import Demos
from hilctl.models.fitting.combining import combine
from hilctl.models.fitting.tying import Frames
from hilctl.models.model import Model
from hilctl.models.settings import LawParameters


class PMDS(Model):
    """Follows the demonstrated path itself. Its phase goes wherever the real motion goes, even backward.

        ṡ = ⟨m, V⟩ / ⟨m, m⟩,    u = m + k e⊥

    m is the path's twist for each second of the phase s, V the realised twist and u the desired one. e⊥ is
    the part of the error that lies across the path. Inner products use W. `docs/models.md` has the terms
    that carry this law through pauses and far starts.
    """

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
        frames: Frames | None = None,
        ties: Mapping[str, str] | None = None,
        max_spread: float | None = None,
    ) -> Self:
        """Learn from one demonstration, or from the mean of several.

        Args:
            gain: k, in 1/s: how fast the tool is drawn back to the path.
            weight: the diagonal of W, for `(v, ω)` or for each joint.
            repeat: the path is closed, and runs round until it is told to finish.
            smoothing: in s. By default, the most that keeps within 0.2 mm RMS of the recording.
            space: "pose" or "joint"; by default, "pose" if the demonstration has poses.
            frames: for each demonstration, `T_base_object` by name. The path then moves with those objects.
                By default they are a take's own `objects()`.
            ties: overrules which object an event goes with, as in `{"release": "tray", "end": "base"}`.
            max_spread: how far, in m, a demonstration may be from the mean. By default it is 2 cm at a
                grip, and elsewhere grows with the motion's size.
        """
        samples = combine(demos, space, frames, ties, max_spread)
        if repeat and samples.objects:
            raise InputError("a repeating motion is not tied to objects; teach it relative to one body")
        if weight is not None:
            axes = samples.values.shape[1] if samples.space == "joint" else 6
            weight = tuple(checks.vector("the weight", weight, axes).tolist())
        law = LawParameters(gain, weight)
        smoothing = None if smoothing is None else checks.number("smoothing", smoothing, 0.005, 0.5)
        return cls._through(samples, demos, law, bool(repeat), smoothing)
