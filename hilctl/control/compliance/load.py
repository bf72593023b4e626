"""The weight of what the gripper has picked up. It is taken on at a grasp, and at no other time."""

from hilctl.arms.arm import GRAVITY
from hilctl.control.compliance.estimate import as_weight
from hilctl.geometry.lie import Vector, add, clip, scale, store, vector_at
from hilctl.runtime.compiled import Record, kernel, layout
from hilctl.trajectory import Array

PLAY = 2.0  # N of noise and of bias that the estimate has missed
TAKE_BACK = 0.3  # s of being blocked, after which the arm takes the whole weight back over as long again
FADE = 30.0  # N/s at which a weight that is still felt stops counting, once the fingers have opened

LOAD = layout(
    gripping=bool,  # the fingers hold something, or are closing on it
    closing=bool,  # they have just come nearer, so they hold nothing yet
    leaning=float,  # N that were there before the fingers had hold, and so are no weight
    heaviest=float,  # N
    age=float,  # of the grasp
    grasp_height=float,
    slack_height=float,  # at which nothing hung on the arm yet
    at_lift_off=float,  # N
    lifted=bool,
    weight=float,  # N
    carried=float,  # the part of it that nothing else bears
    force=3,  # what the load adds to the reading
)


@kernel
def weigh(
    load: Record, estimate: Record, p: Record, rising: bool, guided: bool, blocked: float, dt: float
) -> None:
    """A weight comes onto the arm as the fingers close, or as they lift it. A guiding hand would hide it.

    `blocked` is for how long something has been stopping the arm.
    """
    height, per_newton = estimate.chain.tool[2], as_weight(estimate)
    felt = (estimate.reading[2] - estimate.bias[2]) / per_newton[2]
    if not load.gripping:
        load.leaning = felt - load.carried
    elif load.closing and not rising:
        load.leaning = felt
    load.leaning, load.closing = max(min(load.leaning, felt), 0.0), False
    felt -= load.leaning
    if not load.gripping:
        load.age = load.at_lift_off = 0.0
        load.grasp_height = load.slack_height = height
        load.weight, load.lifted = max(min(load.weight - FADE * dt, load.carried), 0.0), False
    load.age += dt
    load.grasp_height = min(load.grasp_height, height)
    load.slack_height = height if felt < PLAY else min(load.slack_height, height)
    load.lifted = load.lifted or height > load.grasp_height + p.lift_height
    weighing = load.gripping and not (load.lifted or guided)
    if weighing and height > load.slack_height + p.lift_off:
        # A weight is whole by now. A force that goes on growing is a hand's, and was so from the start.
        load.at_lift_off = clip(felt + PLAY, 0.0, load.at_lift_off)
        load.weight = clip(2 * load.at_lift_off + PLAY - felt, 0.0, load.at_lift_off)
    elif weighing and (rising or load.age < p.weighing_time):
        load.weight = load.at_lift_off = clip(felt, 0.0, load.heaviest)

    # What bears the weight is a table, until it also stops the arm. Then it may be a hand.
    least = load.weight * clip(blocked / TAKE_BACK - 1, 0.0, 1.0) * (load.gripping and load.lifted)
    load.carried = clip(felt / p.support_share, least, load.weight)
    store(load.force, 0, scale(per_newton, load.carried))


@kernel
def support(load: Record, chain: Record, ddq: Array) -> Vector:
    """The force that it takes to carry the load, and to accelerate it."""
    acceleration = (0.0, 0.0, GRAVITY)
    for i in range(chain.joints):
        acceleration = add(acceleration, scale(vector_at(chain.jacobian[i], 0), ddq[i]))
    return scale(acceleration, load.carried / GRAVITY)
