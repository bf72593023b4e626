"""Tells a force that stays the same, however far the arm gives way, from a hand's, which changes."""

import math

from hilctl.control.compliance.estimate import as_weight
from hilctl.control.compliance.signals import FORCE, PARTS, SIGNAL, apart, approach
from hilctl.geometry.lie import add, clip, scale, store, subtract, vector_at
from hilctl.geometry.linalg import copy
from hilctl.runtime.compiled import Record, kernel, layout
from hilctl.trajectory import Array

WATCH = layout(
    smooth=SIGNAL,
    level=SIGNAL,  # `smooth`, when it last changed
    unchanged=float,  # seconds since then
    proof=float,  # from 0 to 1, as the arm has given way since then
)

# A weight reads more while the arm brakes under it, and a cable's pull does not. Either is steady.
STEADINESS = layout(force=WATCH, weight=WATCH, without_inertia=SIGNAL)


@kernel
def share_to_give(steadiness: Record, estimate: Record, p: Record, given: float, dt: float) -> float:
    """From 1 to 0 as the external force proves steady. `given` is the last tick's giving way, in m."""
    external, per_newton = estimate.external, as_weight(estimate)
    inertia = scale(add(per_newton, (0.0, 0.0, 1.0)), max(external[2] / per_newton[2], 0.0))
    copy(external, steadiness.without_inertia, len(external))
    store(steadiness.without_inertia, FORCE, subtract(vector_at(external, FORCE), inertia))
    _watch(steadiness.force, external, p, given, dt)
    _watch(steadiness.weight, steadiness.without_inertia, p, given, dt)
    proof = max(steadiness.force.proof, steadiness.weight.proof)
    # A hand that happens to slow down with the arm shows in the last, slow stretch.
    return float(clip(2 - 2.4 * proof, 0.2, 1.0)) if proof < 1 else 0.0


@kernel
def _watch(watch: Record, signal: Array, p: Record, given: float, dt: float) -> None:
    approach(watch.smooth, signal, dt / (p.steady_time + dt), math.inf, math.inf)
    step = min(given / p.steady_travel, dt / p.steady_duration)
    watch.proof, watch.unchanged = min(watch.proof + step, 1.0), watch.unchanged + dt
    play = p.steady_play * (1 + 0.7 * watch.proof**4)  # more at the end, since stopping shifts the bias
    for start, end in PARTS:
        if apart(watch.smooth, watch.level, start, end) > play:
            copy(watch.smooth, watch.level, len(watch.level))
            watch.proof = watch.unchanged = 0.0
    # The level was taken in mid-change, and the bias drifts. So it follows a little.
    approach(watch.level, watch.smooth, 1.0, 0.0, p.bias_drift * dt + p.steady_play * step / 2)
