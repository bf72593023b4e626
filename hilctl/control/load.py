"""Tells an unannounced load from a hand, so that the arm carries it instead of yielding to it.

A weight is vertical, and stays the same however the arm moves. A hand's force grows as soon as
the arm resists it. So a steady vertical force is carried on trial, and dropped again if it grows.
"""

import math

from hilctl.compiled import Record, kernel, layout
from hilctl.lie import clip

LEAST = 2.5  # N: less is not worth carrying, and may be the sensor's bias
NOISE = 1.0  # N, and
WOBBLE = 0.2  # this share of itself, by which a weight's force varies as the arm speeds up and slows
STEADY_TIME = 0.08  # s
STEADY_TRAVEL = 0.004  # m, for an upward force: a table pushes up too, but keeps the tool at one height
TRIAL = 0.5  # s
RETRY = 1.0  # s after a failed trial
WEIGHING = 2.0  # s after a grasp, or until the tool is
LIFT = 0.02  # m above it, by when the object is off its support
SLEW = 300.0  # N/s
FILTER = 0.02  # s

LOAD = layout(
    weight=float,  # N, downward, that the arm now carries
    estimate=float,  # what `weight` is heading for
    down=float,  # the filtered force
    sideways=2,
    steady=float,  # the force when it last changed, and the height then, and the time since
    steady_height=float,
    steady_time=float,
    vertical=bool,
    trial=float,  # seconds left
    retry=float,
    before_trial=float,
    weighing=float,  # seconds left
    grasp_height=float,
)


@kernel
def weigh(load: Record, senses: Record, heaviest: float, moving: bool, dt: float) -> None:
    """Update `weight`. It is only tried while the arm is `moving`, so a holding arm never fights a hand."""
    blend, height = dt / (FILTER + dt), senses.chain.tool[2]
    load.down += (-senses.raw_wrench[2] - load.down) * blend
    for k in range(2):
        load.sideways[k] += (senses.raw_wrench[k] - load.sideways[k]) * blend
    vertical = load.vertical = math.hypot(load.sideways[0], load.sideways[1]) < LEAST + 0.3 * abs(load.down)
    load.steady_time += dt
    if not vertical or abs(load.down - load.steady) > _play(load.steady):
        load.steady, load.steady_height, load.steady_time = load.down, height, 0.0

    load.retry = max(load.retry - dt, 0.0)
    if load.trial > 0:
        load.trial = max(load.trial - dt, 0.0)
        if not vertical or abs(load.down) > abs(load.estimate) + 2 * _play(load.estimate):
            load.estimate, load.trial, load.retry = load.before_trial, 0.0, RETRY
    elif moving and load.retry == 0 and load.steady_time > STEADY_TIME:
        unexplained = load.down - load.estimate
        if unexplained > LEAST or (unexplained < -LEAST and abs(height - load.steady_height) > STEADY_TRAVEL):
            load.before_trial, load.estimate, load.trial = load.estimate, load.down, TRIAL

    load.weighing = load.weighing - dt if height < load.grasp_height + LIFT else 0.0
    if load.weighing > 0 and vertical and load.down > max(load.estimate + NOISE, LEAST):
        load.estimate = load.down
    # What is no longer felt has been put down or dropped, or was never there.
    felt = clip(load.down, min(load.estimate, 0.0), max(load.estimate, 0.0))
    if abs(felt - load.estimate) > 2 * _play(load.estimate) or abs(felt) < NOISE:
        load.estimate = felt
    elif (
        load.trial == 0 and load.steady_time > TRIAL and abs(load.down - load.estimate) < _play(load.estimate)
    ):
        load.estimate += (felt - load.estimate) * dt / TRIAL
    load.weight += clip(clip(load.estimate, -heaviest, heaviest) - load.weight, -SLEW * dt, SLEW * dt)


@kernel
def _play(force: float) -> float:
    return NOISE + WOBBLE * abs(force)
