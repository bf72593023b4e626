"""The simulated robot: MuJoCo's arm, the robot's own joint controller, and its sensors."""

import math

import mujoco
import numpy as np

from hilctl.arms.arm import GRAVITY, MAX_JOINTS, Arm
from hilctl.arms.chain import CHAIN, chain_of, in_base, inertial_torque, place, tool_twist
from hilctl.compiled import Boxed, Record, boxed, kernel, layout
from hilctl.lie import add, clip, cross, quaternion_at, scale, store, subtract, vector_at
from hilctl.trajectory import Array

from ..interface import Command
from .model import mjcf
from .options import SimOptions
from .table import Table

GUIDE_DAMPING = 0.03
"""The share of the joints' damping that stays in guide mode."""
FREEDRIVE_FRICTION = 0.5
"""The share of friction that a position servo's freedrive does not cancel."""
NOISE = {"q": 1e-5, "dq": 1e-3, "force": 0.15, "moment": 0.01}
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
    hand=6,
    contact=6,
    wrench=6,
)


class Plant:
    """Gravity is left out of the model, since the robot cancels it: only its error acts."""

    def __init__(
        self, arm: Arm, period: float, table: float, start: list[float], options: SimOptions
    ) -> None:
        self.substeps = math.ceil(period / _LONGEST_STEP - 1e-9)
        self.dt = period / self.substeps
        self._arm, self._count = arm, len(arm.joints)
        self._model = mujoco.MjModel.from_xml_string(mjcf(arm, self.dt))
        self._model.opt.gravity = 0
        self._model.dof_frictionloss *= options.friction
        self._data = mujoco.MjData(self._model)
        self._q, self._dq, self._torque = self._data.qpos, self._data.qvel, self._data.qfrc_applied
        self._q[:] = start
        self._table = Table(arm, table, options.table_friction, self.dt)
        self._box = boxed(
            PLANT,
            chain=chain_of(arm),
            dt=self.dt,
            compliant=arm.compliant,
            smoothing=self.dt / (self.dt + options.lag / 2),
        )
        self._plant = plant = self._box[0]
        self._tune(options)
        self.tool, self.hand_wrench = plant["tool"], plant["hand"]
        self._command = np.zeros(3 * self._count)
        self._share = 1.0
        spread = np.repeat(list(NOISE.values()), [self._count, self._count, 3, 3]) * options.noise
        self._noise = np.random.default_rng(options.seed).normal(size=(4999, len(spread))) * spread
        self._samples, self._measured = 0, np.zeros(len(spread))
        _sense(self._box, self._q, self._dq)
        self._table.check_clear(self._box)

    def obey(self, command: Command) -> None:
        self._command[:] = command.q + command.dq + command.tau
        if not self._arm.compliant and command.guide == bool(self._share):
            left = FREEDRIVE_FRICTION if command.guide else 1.0
            self._model.dof_frictionloss = left * self._plant["friction"][: self._count]
        self._share = 0.0 if command.guide else command.stiffness

    def advance(self) -> None:
        """One substep."""
        _drive(self._box, self._command, self._share, self._q, self._dq, self._torque)
        self._table.push(self._box, self._dq, self._torque)
        mujoco.mj_step(self._model, self._data)
        _sense(self._box, self._q, self._dq)

    def measure(self) -> list[float]:
        """q, dq and the external wrench, with noise."""
        self._samples += 1
        _measure(self._box, self._q, self._dq, self._noise, self._samples, self._measured)
        return self._measured.tolist()

    def carry(self, mass: float) -> None:
        """Set the load at the tool point."""
        self._plant["load"] = self._model.body_mass[-1] = mass

    def compensate_for(self, configured: Arm) -> None:
        true, believed = self._plant["chain"], chain_of(configured)
        last = self._count - 1
        self._plant["excess_mass"] = true["mass"][last] - believed["mass"][last]
        moments = [chain["mass"][last] * chain["centre_of_mass"][last] for chain in (true, believed)]
        self._plant["excess_moment"] = moments[0] - moments[1]

    def _tune(self, options: SimOptions) -> None:
        plant, joints = self._plant, slice(self._count)
        for name in ("stiffness", "friction", "effort"):
            plant[name][joints] = [getattr(joint, name) for joint in self._arm.joints]
        plant["friction"] *= options.friction
        inertia = 1.0 if self._arm.compliant else 0.5 * self._model.dof_M0
        plant["damping"][joints] = 2 * np.sqrt(plant["stiffness"][joints] * inertia)
        plant["servo"][:2, joints] = self._q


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
        applied[i] = clip(motor, -plant.effort[i], plant.effort[i])
        for k in range(6):
            applied[i] += plant.chain.jacobian[i, k] * (plant.hand[k] + plant.wrench[k])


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
    """Find the tool, and set `wrench` to the weight that the robot does not know of."""
    plant = box[0]
    chain, before = plant.chain, vector_at(plant.tool, 7)
    place(chain, q)
    store(plant.tool, 0, vector_at(chain.tool, 0) + quaternion_at(chain.tool, 3))
    tool_twist(chain, dq, plant.tool[7:])
    store(plant.tool_acceleration, 0, scale(subtract(vector_at(plant.tool, 7), before), 1 / plant.dt))
    origin, down = vector_at(chain.link[chain.joints], 0), (0.0, 0.0, -GRAVITY)
    moment = subtract(in_base(chain, chain.joints, vector_at(plant.excess_moment, 0)), origin)
    moment = add(moment, scale(subtract(origin, vector_at(chain.tool, 0)), plant.excess_mass))
    store(plant.wrench, 0, scale(down, plant.excess_mass + plant.load) + cross(moment, down))


@kernel
def _measure(box: Boxed, q: Array, dq: Array, noise: Array, sample: int, out: Array) -> None:
    plant, n, row = box[0], len(q), noise[sample % len(noise)]
    for i in range(n):
        out[i], out[n + i] = q[i] + row[i], dq[i] + row[n + i]
    for k in range(6):
        inertial = plant.load * plant.tool_acceleration[k] if k < 3 else 0.0
        out[2 * n + k] = plant.hand[k] + plant.contact[k] + plant.wrench[k] - inertial + row[2 * n + k]
