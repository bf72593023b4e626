"""Keeps a run's phase from passing any part of the path while the tool is pushed off it."""

import math

from hilctl.arms.chain import tool_twist
from hilctl.geometry.lie import clip, dot, norm, scale, subtract, vector_at
from hilctl.geometry.linalg import copy
from hilctl.models.metric import LEVER
from hilctl.runtime.compiled import Record, kernel, layout

ON_PATH = 0.002  # m of the measured tool from the path
LEAD = 0.0025  # m that the phase may run ahead of a blocked tool, so that it can put something down
LED = 0.009  # m within which the phase follows a hand that leads the tool along the path
BACK = 0.0005  # m of the reference from the path
UNTOUCHED = 3.0  # N: an arm that feels less is off its path by friction alone
LONGEST_REPEAT = 1.0  # s of phase that is done again
CREEP = 0.02  # m/s: where the path is slower than this, the phase does not wait for a blocked tool

REJOINING = layout(
    active=bool,  # from a touch until the tool is back
    waiting=bool,
    distance=float,  # of the reference from its target
    last_on_path=float,  # the phase
    error=6,
    tangent=6,
)


@kernel
def watch_path(rejoining: Record, yielding: Record, estimate: Record, p: Record, run: Record) -> None:
    """Set `waiting`. A springy arm leaves the path before a push is felt, so the phase goes back to there."""
    if run.joint_space:
        tool_twist(estimate.chain, run.error, rejoining.error)
        tool_twist(estimate.chain, run.tangent, rejoining.tangent)
    else:
        copy(run.error, rejoining.error, len(rejoining.error))
        copy(run.tangent, rejoining.tangent, len(rejoining.tangent))
    error, tangent = vector_at(rejoining.error, 0), vector_at(rejoining.tangent, 0)
    ahead = scale(tangent, 1 / math.hypot(norm(tangent), run.creep))
    measured = subtract(error, vector_at(estimate.deflection, 0))
    aside = norm(subtract(measured, scale(ahead, dot(measured, ahead))))
    turn = LEVER * norm(vector_at(rejoining.error, 3))
    rejoining.distance = norm(error)

    pushed = yielding.touched and yielding.size > p.give_force
    back = math.hypot(rejoining.distance, turn) < BACK and not pushed
    rejoining.active = yielding.touched or (rejoining.active and not back)
    moving_on = dot(vector_at(estimate.velocity, 0), ahead) > CREEP
    near = aside < (LED if moving_on else ON_PATH) and -LED < dot(error, ahead) < LEAD and turn < LED
    rejoining.waiting = rejoining.active and not (back or (near and yielding.level > 0))

    untouched = back if rejoining.active else yielding.size < UNTOUCHED
    if rejoining.waiting:
        run.phase = max(min(run.phase, rejoining.last_on_path), run.floor)
    elif aside < ON_PATH or untouched:
        rejoining.last_on_path = run.phase
    rejoining.last_on_path = clip(rejoining.last_on_path, run.phase - LONGEST_REPEAT, run.phase)
