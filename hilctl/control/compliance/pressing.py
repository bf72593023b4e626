"""Pressing on a surface with a set force, along the tool's z axis."""

from hilctl.geometry.lie import add, clip, dot, quaternion_at, rotate, scale, store, vector_at
from hilctl.runtime.compiled import Record, kernel, layout

DEEPEST = 0.02  # m that the surface may lie off the demonstrated path
TABLE_GIVE = 0.005  # m that the reference may sink into the table, which a real contact needs
FRICTION = 0.6  # of the pressing force, which drags on the tool and is no hand
SLEW = 60.0  # N/s
SPRING_DAMPING = 400.0  # N·s/m of the force loop, on a torque-controlled arm
SERVO_DAMPING = 3000.0  # and on a position servo, which a stiff contact would otherwise set bouncing
SEARCH_SPEED = 0.008  # m/s until the surface is felt,
TOUCH = 1.5  # with this many N
RELEASE_RATE = 5.0  # 1/s

PRESSING = layout(
    force=float,
    axis=3,  # zero unless pressing
    depth=float,  # of the reference beyond the path
    speed=float,
    normal=3,
)


@kernel
def press(pressing: Record, estimate: Record, wanted: float, dt: float) -> None:
    """Set `depth` and `speed` so that the force on the surface comes to `wanted`.

    That force is the task's own, so it is taken out of the external one. Any more may be a hand.
    """
    pressing.force += clip(wanted - pressing.force, -SLEW * dt, SLEW * dt)
    normal = rotate(quaternion_at(estimate.chain.tool, 3), (0.0, 0.0, 1.0))
    store(pressing.normal, 0, normal)
    if pressing.force > 0:
        felt = -dot(vector_at(estimate.external, 0), normal)
        own = scale(normal, clip(felt, 0.0, pressing.force))
        store(estimate.external, 0, add(vector_at(estimate.external, 0), own))
        speed = (pressing.force - felt) / (SPRING_DAMPING if estimate.compliant else SERVO_DAMPING)
        speed = max(speed, SEARCH_SPEED) if abs(felt) < TOUCH < pressing.force else speed
        store(pressing.axis, 0, normal)
    else:
        speed = -RELEASE_RATE * pressing.depth
        store(pressing.axis, 0, (0.0, 0.0, 0.0))
    depth = clip(pressing.depth + speed * dt, -DEEPEST, DEEPEST)
    pressing.speed, pressing.depth = (depth - pressing.depth) / dt, depth
