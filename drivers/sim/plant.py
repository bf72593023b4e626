"""The simulated robot: MuJoCo's arm, under the robot's own joint controller."""

import math

import mujoco
import numpy as np

from hilctl.arms.arm import GRAVITY, MAX_JOINTS, Arm
from hilctl.arms.chain import CHAIN, chain_of, forward_kinematics, in_base, inertial_torque, tool_twist
from hilctl.geometry.lie import add, clip, cross, quaternion_at, scale, store, subtract, vector_at
from hilctl.runtime.compiled import Boxed, Record, boxed, kernel, layout, writer
from hilctl.trajectory import Array

from ..interface import Command
from .forces import EXTERNAL, clear, exert
from .model import mjcf
from .options import SimOptions
from .realism import Flaws

GUIDE_DAMPING = 0.03
"""The share of the joints' damping that stays in guide mode."""
FREEDRIVE_FRICTION = 0.5
"""The share of friction that a position servo's freedrive does not cancel."""
_LONGEST_STEP = 0.002

PLANT = layout(
    chain=CHAIN,
    dt=float,
    compliant=bool,
    smoothing=float,
    stiffness=MAX_JOINTS,
    damping=MAX_JOINTS,
    friction=MAX_JOINTS,
    effort=MAX_JOINTS,
    servo=(4, MAX_JOINTS),  # the goal after one lag and after two; the latter's speed and acceleration
    torque=MAX_JOINTS,
    # What the robot's gravity compensation gets wrong: a mass, and its moment in the last link's frame.
    excess_mass=float,
    excess_moment=3,
    load=float,
    tool=13,  # pose, then twist
    tool_acceleration=3,
    external=EXTERNAL,
)


class Plant:
    """Gravity is left out of the model, since the robot cancels it: only its error acts.

    A step is `begin`, then whatever the world exerts on `box`, then `advance`.
    """

    def __init__(
        self, arm: Arm, period: float, start: list[float], options: SimOptions, flaws: Flaws
    ) -> None:
        self.substeps = math.ceil(period / _LONGEST_STEP - 1e-9)
        self.dt = period / self.substeps
        self._arm, self._count, self._flaws = arm, len(arm.joints), flaws
        self.box = boxed(
            PLANT,
            chain=chain_of(arm),
            dt=self.dt,
            compliant=arm.compliant,
            smoothing=self.dt / (self.dt + (options.lag + flaws.delay) / 2),
        )
        self._plant = plant = self.box[0]
        joints = slice(self._count)
        for name in ("stiffness", "friction", "effort"):
            plant[name][joints] = [getattr(joint, name) for joint in arm.joints]
        plant["friction"][joints] *= options.friction * flaws.friction
        plant["servo"][:2, joints] = start
        self.tool, self._link_force = plant["tool"], plant["external"]["link_force"]
        self._tool_wrench = plant["external"]["wrench"]
        self._command = np.zeros(3 * self._count)
        self._write_command, self._share = writer(self._command), 1.0
        self.q, self.dq = np.array(start, float), np.zeros(self._count)
        self.rebuild(self.specification())
        inertia = 1.0 if arm.compliant else 0.5 * self.model.dof_M0
        plant["damping"][joints] = 2 * np.sqrt(plant["stiffness"][joints] * inertia)
        _sense(self.box, self.q, self.dq)

    def specification(self) -> mujoco.MjSpec:
        """The bare arm, to which a scene adds its boxes."""
        spec = mujoco.MjSpec.from_string(mjcf(self._arm, self.dt))
        spec.option.gravity = [0, 0, 0]
        for number, factor in enumerate(self._flaws.mass, 1):
            link = spec.body(f"link{number}")
            link.mass, link.fullinertia = factor * link.mass, factor * link.fullinertia
        return spec

    def rebuild(self, spec: mujoco.MjSpec) -> None:
        """Go on in a new model, with the arm as it is."""
        q, dq, n = self.q, self.dq, self._count
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self.q, self.dq, self._torque = self.data.qpos[:n], self.data.qvel[:n], self.data.qfrc_applied[:n]
        self.q[:], self.dq[:] = q, dq
        self.carry(float(self._plant["load"]))
        self._set_friction()

    def obey(self, command: Command) -> None:
        self._write_command(*command.q, *command.dq, *command.tau)
        switched = command.guide == bool(self._share)
        self._share = 0.0 if command.guide else command.stiffness
        if switched:
            self._set_friction()

    def begin(self) -> None:
        _weigh(self.box)

    def advance(self) -> None:
        _drive(self.box, self._command, self._share, self.q, self.dq, self._torque)
        mujoco.mj_step(self.model, self.data)
        _sense(self.box, self.q, self.dq)

    def unfelt_force(self) -> float:
        """N on what a position servo cannot feel: its links, and its tool too if it has no sensor."""
        force = math.hypot(*self._link_force.tolist())
        return force if self._arm.senses_force else force + math.hypot(*self._tool_wrench[:3].tolist())

    def carry(self, mass: float) -> None:
        """Set the load at the tool point."""
        self._plant["load"] = self.model.body_mass[self._count + 1] = mass

    def compensate_for(self, configured: Arm) -> None:
        true, believed = self._plant["chain"], chain_of(configured)
        last = self._count - 1
        self._plant["excess_mass"] = true["mass"][last] - believed["mass"][last]
        moments = [chain["mass"][last] * chain["centre_of_mass"][last] for chain in (true, believed)]
        self._plant["excess_moment"] = moments[0] - moments[1]

    def _set_friction(self) -> None:
        left = 1.0 if self._arm.compliant or self._share else FREEDRIVE_FRICTION
        self.model.dof_frictionloss[: self._count] = left * self._plant["friction"][: self._count]


@kernel
def _drive(box: Boxed, command: Array, share: float, q: Array, dq: Array, applied: Array) -> None:
    """Set `applied` to the motors' torque and the world's. `share` of the stiffness is 0 when guiding."""
    plant = box[0]
    n = plant.chain.joints
    goal, speed, torque = command[:n], command[n : 2 * n], command[2 * n :]
    if not plant.compliant:
        _lag(plant, goal if share else q, plant.smoothing if share else 1.0)
    for i in range(n):
        if share == 0:
            motor = (torque[i] if plant.compliant else 0.0) - GUIDE_DAMPING * plant.damping[i] * dq[i]
        elif plant.compliant:
            spring = share * plant.stiffness[i] * (goal[i] - q[i])
            motor = spring + math.sqrt(share) * plant.damping[i] * (speed[i] - dq[i]) + torque[i]
        else:
            spring = plant.stiffness[i] * (plant.servo[1, i] - q[i])
            motor = spring + plant.damping[i] * (plant.servo[2, i] - dq[i]) + plant.torque[i]
        goal[i] += speed[i] * plant.dt
        applied[i] = clip(motor, -plant.effort[i], plant.effort[i]) + plant.external.torque[i]


@kernel
def _lag(plant: Record, goal: Array, smoothing: float) -> None:
    """A position servo follows its goal through two first-order lags, and knows its own dynamics."""
    servo, guiding = plant.servo, smoothing == 1
    for i in range(plant.chain.joints):
        servo[0, i] += smoothing * (goal[i] - servo[0, i])
        step = smoothing * (servo[0, i] - servo[1, i])
        servo[1, i] += step
        speed = 0.0 if guiding else step / plant.dt
        servo[2, i], servo[3, i] = speed, (speed - servo[2, i]) / plant.dt
    inertial_torque(plant.chain, servo[2], servo[3], plant.torque)
    for i in range(plant.chain.joints):
        plant.torque[i] += plant.friction[i] * math.tanh(servo[2, i] / 0.005)


@kernel
def _sense(box: Boxed, q: Array, dq: Array) -> None:
    plant = box[0]
    chain, before = plant.chain, vector_at(plant.tool, 7)
    forward_kinematics(chain, q)
    store(plant.tool, 0, vector_at(chain.tool, 0) + quaternion_at(chain.tool, 3))
    tool_twist(chain, dq, plant.tool[7:])
    store(plant.tool_acceleration, 0, scale(subtract(vector_at(plant.tool, 7), before), 1 / plant.dt))


@kernel
def _weigh(box: Boxed) -> None:
    """Start the sum of the external forces with the weight that the robot does not know of."""
    plant = box[0]
    chain, down = plant.chain, (0.0, 0.0, -GRAVITY)
    origin, tool = vector_at(chain.link[chain.joints], 0), vector_at(chain.tool, 0)
    moment = subtract(in_base(chain, chain.joints, vector_at(plant.excess_moment, 0)), origin)
    moment = add(moment, scale(subtract(origin, tool), plant.excess_mass))
    clear(plant.external)
    weight = scale(down, plant.excess_mass + plant.load)
    exert(plant.external, chain, chain.joints, tool, weight, cross(moment, down))
