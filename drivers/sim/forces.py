"""What the world exerts on the simulated arm in one step: hands, the table, boxes and loads."""

from hilctl.arms.arm import MAX_JOINTS
from hilctl.arms.chain import swept
from hilctl.geometry.lie import Vector, add, cross, dot, store, subtract, vector_at
from hilctl.runtime.compiled import Record, kernel, layout
from hilctl.trajectory import Array

EXTERNAL = layout(
    torque=MAX_JOINTS,  # of all of it
    wrench=6,  # of the part that acts on the last link, about the tool point
    link_torque=MAX_JOINTS,  # of the rest,
    link_force=3,  # and the rest's sum
)


@kernel
def clear(external: Record) -> None:
    for i in range(MAX_JOINTS):
        external.torque[i] = external.link_torque[i] = 0.0
    store(external.wrench, 0, (0.0,) * 6)
    store(external.link_force, 0, (0.0,) * 3)


@kernel
def exert(external: Record, chain: Record, link: int, point: Vector, force: Vector, moment: Vector) -> None:
    """Add a force at a point of a link, and a moment on that link."""
    last = link == chain.joints
    for i in range(link):
        torque = dot(swept(chain, i, point), force) + dot(vector_at(chain.axis[i], 0), moment)
        external.torque[i] += torque
        external.link_torque[i] += 0.0 if last else torque
    if last:
        moment = add(moment, cross(subtract(point, vector_at(chain.tool, 0)), force))
        store(external.wrench, 0, add(vector_at(external.wrench, 0), force))
        store(external.wrench, 3, add(vector_at(external.wrench, 3), moment))
    else:
        store(external.link_force, 0, add(vector_at(external.link_force, 0), force))


@kernel
def point_velocity(chain: Record, dq: Array, link: int, point: Vector) -> Vector:
    velocity = (0.0, 0.0, 0.0)
    for i in range(link):
        x, y, z = swept(chain, i, point)
        velocity = add(velocity, (x * dq[i], y * dq[i], z * dq[i]))
    return velocity
