"""The table under the simulated arm: a spring and damper, with friction that sticks and slips.

MuJoCo's own contacts lift a sliding body off the surface, which reads as a train of blows.
"""

import numpy as np

from hilctl.arms.arm import Arm
from hilctl.arms.chain import in_base
from hilctl.errors import ConfigError
from hilctl.geometry.lie import add, capped, clip, scale, store, subtract, vector_at
from hilctl.runtime.compiled import Boxed, boxed, kernel, layout
from hilctl.trajectory import Array

from .forces import exert, point_velocity

STIFFNESS, DAMPING = 20_000.0, 100.0
"""As of a tool with a pad, in N/m and N·s/m."""

BALL = layout(link=int, centre=3, radius=float, grip=3)
"""An end of a capsule. `grip` is the sideways force in the surface's give, before it slips."""
TABLE = layout(height=float, friction=float, dt=float, deepest=float)


class Table:
    """Its methods take the plant's record."""

    def __init__(self, arm: Arm, height: float, friction: float, dt: float) -> None:
        self._box = boxed(TABLE, height=height, friction=friction, dt=dt)
        # The base and the first link only ever stand on the table.
        ends = {(c.link, end, c.radius) for c in arm.capsules if c.link > 1 for end in (c.start, c.end)}
        self._balls = np.array([(*end, (0, 0, 0)) for end in sorted(ends)], BALL)

    def push(self, plant: Boxed, dq: Array) -> None:
        _push(self._box, self._balls, plant, dq)

    def check_clear(self, plant: Boxed, dq: Array) -> None:
        self.push(plant, dq)
        if (depth := self._box["deepest"][0]) > 0.002:
            raise ConfigError(
                f"the arm would start {1000 * depth:.0f} mm inside the table; "
                f"lower limits.table from {self._box['height'][0]:g} m, or start from other joint angles"
            )


@kernel
def _push(box: Boxed, balls: Boxed, plant: Boxed, dq: Array) -> None:
    table, chain = box[0], plant[0].chain
    for ball in balls:
        point = subtract(in_base(chain, ball.link, vector_at(ball.centre, 0)), (0.0, 0.0, ball.radius))
        depth = table.height - point[2]
        if depth <= 0:
            store(ball.grip, 0, (0.0, 0.0, 0.0))
            continue
        table.deepest = max(table.deepest, depth)
        velocity = point_velocity(chain, dq, ball.link, point)
        spring = STIFFNESS * depth
        normal = spring + clip(-DAMPING * velocity[2], -spring, spring)
        sliding, most = (velocity[0], velocity[1], 0.0), table.friction * normal
        grip = capped(subtract(vector_at(ball.grip, 0), scale(sliding, STIFFNESS * table.dt)), most)
        store(ball.grip, 0, grip)
        force = add(capped(subtract(grip, scale(sliding, DAMPING)), most), (0.0, 0.0, normal))
        exert(plant[0].external, chain, ball.link, point, force, (0.0, 0.0, 0.0))
