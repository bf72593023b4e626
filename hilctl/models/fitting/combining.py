"""From what a user gives to `fit`, to the one path that a model is fitted to."""

import math
from collections.abc import Mapping

import numpy as np

from hilctl.errors import InputError
from hilctl.models import checks, tables
from hilctl.models.fitting.alignment import Demos, align, check_agreement, prepare_all
from hilctl.models.fitting.preparation import PreparedDemo
from hilctl.models.fitting.tying import Frames, tie
from hilctl.trajectory import Trajectory


def combine(
    demos: Demos,
    space: str | None,
    frames: Frames | None,
    ties: Mapping[str, str] | None,
    max_spread: float | None,
) -> PreparedDemo:
    """The one demonstration or the mean of several, tied to any objects. The options are `PMDS.fit`'s."""
    takes = prepare_all(demos, space)
    max_spread = None if max_spread is None else checks.number("max_spread", max_spread, 1e-4, math.inf)
    demos = [demos] if isinstance(demos, Trajectory) else demos
    frames = [demo.objects() for demo in demos] if frames is None else frames
    if not isinstance(frames, dict | list) or any(not isinstance(each, dict) or each for each in frames):
        return tie(takes, demos, frames, ties or {}, max_spread)
    if ties:
        raise InputError("ties need objects; name them with `relative_to` in a cell, or give `frames`")
    if len(takes) == 1:
        return takes[0]
    mean, stamps, _ = align(takes)
    values = [tables.resample(own, take.t, take.values) for take, own in zip(takes, stamps, strict=True)]
    check_agreement(mean, np.array(values) - mean.values, max_spread)
    return mean
