"""The emulated controller: its modes, its registers, and what ur-rtde's script does with them."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import Arm
from hilctl.config import CellConfig
from hilctl.geometry.lie import compose, exp, log, quaternion_of, vector_at
from hilctl.trajectory import Array

from ...interface import Command
from ...sim.driver import SimDriver
from ..conditions import PLAYING, PROTECTIVE_STOP, RUNNING, STOPPED
from .clock import ControllerClock
from .sensor import Sensor

NORMAL, SAFEGUARD_STOP, EMERGENCY_STOP = 1, 5, 7
POWER_OFF, PAUSED = 3, 4
READY, DONE = 1, 2
SERVO_J, SERVO_STOP, SET_PAYLOAD, TEACH_MODE, END_TEACH_MODE = 11, 16, 17, 18, 19
SET_WATCHDOG = 35
COMMAND, ANSWER = "input_int_register_0", "output_int_register_0"
UNLOCK_AFTER = 0.5
"""A real robot makes one wait five seconds."""

_SAFETY_BITS = {NORMAL: 1, PROTECTIVE_STOP: 1 << 2, SAFEGUARD_STOP: 1 << 4, EMERGENCY_STOP: 3 << 6}


class EmulatedRobot:
    """It does not interpret URScript: any script that arrives is taken to be ur-rtde's."""

    def __init__(self, config: CellConfig, version: tuple[int, int]) -> None:
        self.sim = SimDriver(config)
        self.sim.arm = replace(self.sim.arm, senses_force=True)  # a CB3 estimates it
        self.clock, self.sensor = ControllerClock(config.rate), Sensor()
        self.period = 1 / config.rate
        self.version = (*version, 0, 0)
        self.dh = miscalibrated(self.sim.arm)
        self.tcp = np.r_[self.sim.arm.tool.xyz, Rotation.from_euler("xyz", self.sim.arm.tool.rpy).as_rotvec()]
        self.inputs: dict[str, Any] = defaultdict(int)
        self.outputs: dict[str, Any] = defaultdict(int)
        self.safety_mode, self.robot_mode, self.runtime_state = NORMAL, RUNNING, STOPPED
        self.remote, self.slider, self.digital_outputs = True, 1.0, 0
        self.time, self.stopped_at, self.scripts = 0.0, 0.0, 0
        self.reading = self.sim.read(0.0)
        self._goal = self._target = np.array(self.reading.q)
        self._servoing = self._teaching = self._executing = False
        self._watchdog, self._fed = math.inf, 0.0
        self._targets = 0
        """How many have come in this cycle."""
        self.step()

    def start_script(self) -> None:
        self.stop_script()
        if self.remote and self.safety_mode == NORMAL and self.robot_mode == RUNNING:
            self.runtime_state, self.scripts = PLAYING, self.scripts + 1
            if self.version[0] > 3:
                self.sensor.zero()

    def stop_script(self) -> None:
        self.runtime_state, self._watchdog = STOPPED, math.inf
        self._servoing = self._teaching = self._executing = False

    def set_safety_mode(self, mode: int) -> None:
        """A safeguard pauses the program, which then goes on by itself.

        A protective stop leaves it paused, and other stops end it.
        """
        if mode not in (NORMAL, SAFEGUARD_STOP, PROTECTIVE_STOP):
            self.stop_script()
        elif self.runtime_state != STOPPED and mode != NORMAL:
            self.runtime_state = PAUSED
        elif self.runtime_state == PAUSED and self.safety_mode == SAFEGUARD_STOP:
            self.runtime_state = PLAYING
        self.safety_mode, self.stopped_at, self._fed = mode, self.time, self.time
        if mode == EMERGENCY_STOP:
            self.robot_mode = POWER_OFF

    def unlock(self) -> bool:
        """False if it is too soon after a protective stop."""
        if self.safety_mode == PROTECTIVE_STOP and self.time - self.stopped_at >= UNLOCK_AFTER:
            self.set_safety_mode(NORMAL)
        return self.safety_mode != PROTECTIVE_STOP

    def set_inputs(self, values: dict[str, Any]) -> None:
        self.inputs.update(values)
        if COMMAND in values:
            self._fed = self.time
            self._targets += values[COMMAND] == SERVO_J
        for prefix, shift in (("standard", 0), ("tool", 16)):
            mask = values.get(f"{prefix}_digital_output_mask", 0) << shift
            levels = values.get(f"{prefix}_digital_output", 0) << shift
            self.digital_outputs = self.digital_outputs & ~mask | levels & mask

    def step(self) -> None:
        self.time += self.period
        self.reading = self.sim.read(self.time)
        if self.runtime_state == PLAYING:
            if self.time - self._fed > self._watchdog:
                self.stop_script()
                self.set_safety_mode(PROTECTIVE_STOP)
            else:
                self._run_script()
        playing = self.runtime_state == PLAYING
        if self._servoing and playing:
            self.clock.count(self._targets)
        self._targets = 0
        if self._teaching and playing:
            self._goal = np.array(self.reading.q)
        elif self._servoing and playing:  # the slider stretches the time in which a target is reached
            self._goal = self._goal + self.slider * (self._target - self._goal)
        self.sim.write(Command(self._goal.tolist(), [0.0] * 6, [0.0] * 6, guide=self._teaching and playing))
        self._publish(playing)

    def _run_script(self) -> None:
        """One pass of the script's loop: `servoJ` is taken in every cycle, and any other command once."""
        command = self.inputs[COMMAND]
        numbers = [self.inputs[f"input_double_register_{i}"] for i in range(6)]
        if command == SERVO_J:
            self._servoing, self._target = True, np.array(numbers)
            if self._teaching or not abs(self._target - self._goal).max() < 0.5:
                self.set_safety_mode(PROTECTIVE_STOP)
        elif command and not self._executing:
            self._execute(command, numbers)
        self._executing = command not in (0, SERVO_J)
        self.outputs[ANSWER] = DONE if self._executing else READY

    def _execute(self, command: int, numbers: list[float]) -> None:
        if command == SERVO_STOP:
            self._servoing = False
        elif command in (TEACH_MODE, END_TEACH_MODE) and not self._servoing:
            self._teaching = command == TEACH_MODE
        elif command == SET_WATCHDOG:
            self._watchdog = 1 / numbers[0]
        elif command == SET_PAYLOAD:
            mass, x, y, z = numbers[:4]
            self.sim.set_payload(mass, (x, y, z) if x or y or z else self.sim.arm.tool.centre_of_mass)
        else:  # stopScript, or what would be an error in the script or is not emulated
            self.stop_script()

    def _publish(self, playing: bool) -> None:
        reading, tool = self.reading, self.sim.arm.tool
        flange = flange_pose(self.dh, reading.q)
        lever = flange[:3, :3] @ self.tcp[:3]
        rotation = log(compose(quaternion_of(flange[:3, :3]), exp(vector_at(self.tcp, 3))))
        (x, y, z), (fx, fy, fz, mx, my, mz) = lever, reading.wrench
        about_flange = [fx, fy, fz, mx + y * fz - z * fy, my + z * fx - x * fz, mz + x * fy - y * fx]
        true = np.reshape(about_flange if self.version[0] > 3 else reading.wrench, (2, 3))
        sensed = self.sensor.read(true @ flange[:3, :3], reading.q[5], self.period) @ flange[:3, :3].T
        self.outputs.update(
            timestamp=self.time,
            actual_q=reading.q,
            actual_qd=reading.dq,
            actual_TCP_pose=[*(flange[:3, 3] + lever), *rotation],
            actual_TCP_force=sensed.ravel(),
            speed_scaling=float(playing),
            target_speed_fraction=self.slider,
            robot_mode=self.robot_mode,
            safety_mode=self.safety_mode,
            runtime_state=self.runtime_state,
            robot_status_bits=(self.robot_mode == RUNNING) | playing << 1,
            safety_status_bits=_SAFETY_BITS.get(self.safety_mode, 0),
            payload=tool.mass,
            payload_cog=tool.centre_of_mass,
            actual_digital_output_bits=self.digital_outputs,
        )


def miscalibrated(arm: Arm) -> Array:
    """The table's θ, a, d and α, off by millimetres at the tool, and with far frames as real ones have."""
    xyz = [joint.xyz for joint in arm.joints]
    nominal: list[list[float]] = [
        [0] * 6,
        [0, xyz[2][0], xyz[3][0], 0, 0, 0],
        [xyz[0][2], 0, 0, xyz[3][2], -xyz[4][1], xyz[5][1]],
        [math.pi / 2, 0, 0, math.pi / 2, -math.pi / 2, 0],
    ]
    errors: list[list[float]] = [
        [0, 1e-3, -2e-3, 1e-3, 0, 0],
        [1e-4, 4e-4, -3e-4, 0, 0, 0],
        [2e-4, 30, -30, -3e-4, 1e-4, 2e-4],
        [-1e-3, 4e-5, 2e-3, 1e-3, -2e-3, 0],
    ]
    return np.asarray(np.add(nominal, errors))


def flange_pose(dh: Array, q: list[float]) -> Array:
    """T_base_flange = ∏ Rz(q + θ)·Tz(d)·Tx(a)·Rx(α), where `dh` has rows of θ, a, d and α."""
    T = np.eye(4)
    for angle, (theta, a, d, alpha) in zip(q, dh.T.tolist(), strict=True):
        c, s, ca, sa = math.cos(angle + theta), math.sin(angle + theta), math.cos(alpha), math.sin(alpha)
        T = T @ [[c, -s * ca, s * sa, a * c], [s, c * ca, -c * sa, a * s], [0, sa, ca, d], [0, 0, 0, 1]]
    return T
