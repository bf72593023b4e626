"""The simulated arm as a driver. Its time advances by one period at each reading."""

import math
from collections import deque
from typing import Any

import numpy as np
from msgspec.structs import asdict, replace

from hilctl.arms.tables import check_joints, load_arm, with_payload
from hilctl.config import SCENE, CellConfig
from hilctl.errors import ConfigError, InputError, RefusedError
from hilctl.link import Progress, silent
from hilctl.messages import Request, Triple, sim
from hilctl.messages.arm import ArmState, Grip
from hilctl.messages.trackers import Poses

from ..interface import Command, Finding, Reading, read_options
from . import contacts
from .gripper import Gripper
from .options import SimOptions
from .person import Person
from .plant import Plant
from .realism import LEVELS, draw_flaws
from .scene import Scene
from .sensors import Sensors
from .table import Table

PROTECTIVE_STOP = 150.0
"""N, on what a position servo does not feel, at which the robot stops itself."""
SCENE_PERIOD = 0.01


class SimDriver:
    """
    Attributes:
        plant: The true arm.
    """

    def __init__(self, config: CellConfig) -> None:
        self._options = options = read_options(config, SimOptions)
        arm, self._period = load_arm(config.arm), 1 / config.rate
        start = arm.home if options.start is None else options.start
        check_joints(start, arm.joints, "arm.options.start")
        periods = 1 + round(options.latency / self._period)
        self.arm = replace(
            arm,
            delay=periods * self._period + (0.0 if arm.compliant else options.lag),
            gripper_width=arm.gripper_width if options.gripper else 0.0,
        )
        self._realism, self._random = LEVELS[options.realism], np.random.default_rng(options.seed)
        flaws = draw_flaws(self._realism, len(start), self._random)
        mass = arm.tool.mass if options.tool_mass is None else options.tool_mass
        true = with_payload(self.arm, mass, arm.tool.centre_of_mass)
        self.plant = plant = Plant(true, self._period, start, options, flaws)
        plant.compensate_for(arm)
        self._table = Table(true, config.limits.table, options.table_friction, plant.dt)
        self._table.check_clear(plant.box, plant.dq)
        self._sensors = Sensors(true, self._period, start, self._realism, options.noise, self._random)
        self._scene, self._person = Scene(plant, true, config.limits.table), Person(plant, true)
        self._gripper = Gripper(self.arm.gripper_width, options.object_width, options.object_mass)
        self._grip: Grip | None = None
        self._hung, self._next_poses = 0.0, math.inf
        self._stop: str | None = None
        self._bearable = PROTECTIVE_STOP
        if arm.compliant:  # a position servo's error is in its lag
            periods = max(periods + round(flaws.delay / self._period), 1)
        rest = [0.0] * len(start)
        self._under_way = deque([Command(start, rest, rest)] * periods, maxlen=periods)
        for name, thing in options.scene.items():
            try:
                fields = asdict(thing)
                self._change_scene(sim.AddBox(name, pose=fields.pop("at"), **fields))
            except (InputError, RefusedError) as error:
                raise ConfigError(f"arm.options.scene.{name}: {error}") from None

    def read(self, now: float) -> Reading:
        plant, person, gripper = self.plant, self._person, self._gripper
        if gripper.moving:
            self._move_fingers(gripper.moving)
        plant.obey(self._under_way[0])
        for _ in range(plant.substeps):
            plant.begin()
            if person.touching:
                person.act()
            self._table.push(plant.box, plant.dq)
            plant.advance()
            if self._scene.boxes:
                self._scene.feel()
        measured, n = self._sensors.measure(plant.box, plant.q, plant.dq), len(plant.q)
        width = gripper.width if self.arm.gripper_width else None
        reading = Reading(
            measured[:n],
            measured[n : 2 * n],
            gripper=width,
            grip_done=gripper.done,
            grasping=gripper.grasping,
        )
        if self.arm.senses_force:
            fx, fy, fz, mx, my, mz = measured[2 * n : 2 * n + 6]
            reading.wrench = fx, fy, fz, mx, my, mz
        if self.arm.compliant:
            reading.external_torque = measured[2 * n + 6 :]
        else:
            reading.fault = self._protective_stop()
        return reading

    def write(self, command: Command) -> None:
        self._under_way.append(command)

    def grip(self, grip: Grip) -> None:
        self._gripper.moving = self._grip = grip

    def stop_gripper(self) -> None:
        self._gripper.stop()

    def recover(self) -> None:
        self._stop, self._bearable = None, math.inf

    def close(self) -> None:
        """It holds no resources."""

    def set_payload(self, mass: float, centre: Triple) -> None:
        self.arm = with_payload(self.arm, mass, centre)
        self.plant.compensate_for(self.arm)

    def loses_state(self) -> bool:
        """Whether nobody is to receive this cycle's state."""
        return bool(self._realism.lost_states) and self._random.random() < self._realism.lost_states

    def scene_poses(self, state: ArmState) -> Poses | None:
        """The loose boxes as tracked bodies, when a frame of them is due."""
        if state.stamp < self._next_poses:
            return None
        bodies = self._scene.bodies()
        self._next_poses = state.stamp + SCENE_PERIOD - self._period / 2 if bodies else math.inf
        return Poses(SCENE, state.seq, state.stamp, bodies, calibrated=True, aligned=True)

    def handle(self, request: Request[Any], progress: Progress = silent) -> Any:
        match request:
            case sim.GetHand():
                return self._person.state()
            case sim.MoveHand():
                self._person.move(request)
            case sim.PressHand():
                self._person.press(request)
            case sim.ReleaseHand():
                self._person.release()
            case sim.HangLoad(mass):
                if not 0 <= mass <= 50:
                    raise InputError(f"the hand cannot hang {mass} kg on the arm; give 0 to 50 kg")
                self._hung = mass
                self.plant.carry(mass + self._gripper.carried)
            case sim.SetBias(wrench):
                if not all(abs(part) <= 1000 for part in wrench):
                    raise InputError(f"the bias is {list(wrench)}; each part must be within 1000 N or N·m")
                self._sensors.bias[:] = wrench
            case sim.GetBox(name):
                return self._scene.state(name)
            case sim.DescribeScene():
                return list(self._scene.boxes.values())
            case sim.GetSceneObjects():
                return [
                    sim.SceneObject(box, self._scene.state(box.name)) for box in self._scene.boxes.values()
                ]
            case sim.ListBoxes():
                return list(self._scene.boxes)
            case sim.AddBox() | sim.PlaceBox() | sim.RemoveBox():
                self._change_scene(request)
            case _:
                raise RefusedError(f"the arm's process does not answer {type(request).__name__}")
        return None

    @staticmethod
    def warm_up(config: CellConfig) -> None:
        bare = replace(config.arm, options=config.arm.options | {"scene": {}})
        driver = SimDriver(replace(config, arm=bare))
        driver.handle(sim.AddBox("box", (0.1, 0.1, 0.1), [50.0, 50.0, 100.0], 1.0))
        driver.handle(sim.MoveHand())
        driver.read(0.0)
        contacts.warm_up(driver.plant)

    @staticmethod
    def diagnose(config: CellConfig) -> list[Finding]:
        return [Finding("ok", f"the simulated {SimDriver(config).arm.name} loads")]

    def _change_scene(self, request: sim.AddBox | sim.PlaceBox | sim.RemoveBox) -> None:
        match request:
            case sim.AddBox():
                self._scene.add(request)
            case sim.PlaceBox(name, pose):
                self._scene.place(name, pose)
            case sim.RemoveBox(name):
                self._scene.remove(name)
        self._next_poses = -math.inf
        if self._gripper.grasping:  # if it has lost its box, it closes further
            self._gripper.moving = self._gripper.moving or self._grip

    def _move_fingers(self, grip: Grip) -> None:
        gripper, scene, options = self._gripper, self._scene, self._options
        box = scene.width_between(gripper.width)
        gripper.object_width = box or options.object_width
        gripper.object_mass = 0.0 if box else options.object_mass
        gripper.advance(grip, self._period)
        self.plant.carry(self._hung + gripper.carried)
        scene.move_fingers(gripper.width, gripper.width == box > 0, gripper.moving is not None)

    def _protective_stop(self) -> str | None:
        """A force that was there at the recovery may stay, so that the arm can be moved out of it."""
        force = self.plant.unfelt_force()
        self._bearable = min(self._bearable, max(PROTECTIVE_STOP, 1.2 * force))
        if force > self._bearable and not self._under_way[0].guide:
            self._stop = self._stop or (
                f"the robot made a protective stop: over {PROTECTIVE_STOP:g} N bore on a part of the arm "
                "that senses no force"
            )
        return self._stop
