"""A spring along and about each of the tool's axes, made on the reference: ẋ = (F − K x) / D.

x is measured, so it includes what a torque-controlled arm's joint springs give.
"""

from hilctl.control.compliance.offset import (
    UNFELT,
    across,
    beyond_error,
    comply,
    explain,
    offset_turn,
    within,
)
from hilctl.control.compliance.signals import MOMENT
from hilctl.geometry.lie import (
    Vector,
    add,
    capped,
    clip,
    inverse,
    norm,
    quaternion_at,
    rotate,
    scale,
    store,
    vector_at,
)
from hilctl.runtime.compiled import Record, kernel

STRONGEST = 25.0  # N of a spring that are no hand
FARTHEST, FARTHEST_TURN = 0.12, 0.5  # m and rad, beyond which a force is a hand's
SPRING_TIME = 0.15  # s: a spring's least D / K, several times the loop's delay
AT_REST = 0.0003  # m


@kernel
def be_springy(offset: Record, t: Record, taken: Vector) -> None:
    """`taken` is a direction that something else looks after, or zero."""
    estimate, lever = t.estimate, t.parameters.lever
    force = across(vector_at(estimate.external, 0), taken)
    velocity, own = _springs(offset, t, 0, force, across(vector_at(offset.measured, 0), taken), 1.0)
    store(offset.wanted, 0, within(across(velocity, taken), vector_at(offset.position, 0), FARTHEST))
    moving = norm(vector_at(offset.path_velocity, 0)) > 0.005
    offset.felt |= norm(force) > (2 * UNFELT if moving else UNFELT / 2)
    explain(estimate, 0, own)
    if t.task.impedance[MOMENT] > 0:
        moment, turn = vector_at(estimate.external, MOMENT), vector_at(offset.position, MOMENT)
        velocity, own = _springs(offset, t, MOMENT, moment, scale(offset_turn(offset, t), lever), lever**-2)
        store(offset.wanted, MOMENT, within(scale(velocity, 1 / lever), turn, FARTHEST_TURN))
        offset.felt |= norm(moment) > (2 * UNFELT if moving else UNFELT / 2)
        explain(estimate, MOMENT, own)


@kernel
def _springs(
    offset: Record, t: Record, start: int, force: Vector, stretch: Vector, unit: float
) -> tuple[Vector, Vector]:
    """The velocity, and the part of `force` that the springs explain. All are along the base's axes."""
    R = quaternion_at(t.reference.chain.tool, 3)
    F, x = rotate(inverse(R), beyond_error(force)), rotate(inverse(R), stretch)
    velocity = own = (0.0, 0.0, 0.0)
    for k in range(3):
        K, axis = (
            unit * t.task.impedance[start + k],
            rotate(R, (1.0 * (k == 0), 1.0 * (k == 1), 1.0 * (k == 2))),
        )
        error = F[k] - K * x[k]
        # A soft spring's way back takes little force, and would never count as an error that stays.
        free = F[k] == 0 and abs(x[k]) > AT_REST
        urge = max(1.0, 1.5 * UNFELT / (abs(error) + 1e-9)) if free else 1.0
        speed = comply(offset, start + k, t.parameters, scale(axis, urge * error), SPRING_TIME * K, t.dt)
        velocity = add(velocity, scale(speed, 1 / urge))
        own = add(own, scale(axis, clip(F[k], min(K * x[k], 0.0), max(K * x[k], 0.0))))
        offset.busy |= abs(error) > max(UNFELT, 2 * K * AT_REST) or (free and abs(x[k]) > 3 * AT_REST)
    return velocity, capped(own, STRONGEST)
