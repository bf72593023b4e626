"""A Franka as hilctl's host sees it."""

from typing import Any

from msgspec.structs import replace

from hilctl.arms.arm import Arm
from hilctl.arms.tables import with_payload
from hilctl.config import CellConfig
from hilctl.errors import RefusedError
from hilctl.messages import Six, Triple
from hilctl.messages.arm import Grip

from ..interface import Command, Reading
from . import checks
from .connection import Connection
from .description import Load, describe, load_for, total
from .gripper import FrankaGripper, find_gripper
from .guiding import Guiding
from .options import checked_options

_RESUME_DISTANCE = 0.05
"""rad from the arm within which the target must lie when tracking resumes."""
_RESUME_PERIODS = 250
"""In which the target then goes from the arm to the command. The tracker smooths no jump."""


class FrankaDriver:
    arm: Arm
    diagnose = staticmethod(checks.diagnose)

    def __init__(self, config: CellConfig) -> None:
        self._config, self._options = config, checked_options(config)
        self._gripper: FrankaGripper | None = None
        self._load: Load | None = None
        self._guiding: Guiding | None = None
        self._resuming = False
        self._resumed_at: Any = None
        self._easing = 0
        """Periods until the target is the command again."""
        self._connection = Connection(config, clearing=True)
        try:
            self._find_gripper(self._options.gripper)
            self._take_control()
        except BaseException:
            self.close()
            raise

    def read(self, now: float) -> Reading:
        connection, gripper = self._connection, self._gripper
        state = connection.read()
        tool = state.O_T_EE
        reading = Reading(
            state.q.tolist(),
            state.dq.tolist() if connection.tracking and not connection.fault else [0.0] * 7,
            _wrench(state),
            speed_scale=float(connection.tracking),
            pose=tool.translation.tolist() + tool.quaternion.tolist(),
            fault=connection.fault or (gripper.fault or gripper.blockage if gripper else None),
            # The measured torques less the model's: what the motors exert against the world.
            external_torque=(-state.tau_ext_hat_filtered).tolist(),
        )
        if gripper:
            reading.grip_done, reading.grasping = gripper.done, gripper.grasping
            reading.gripper = gripper.width
        return reading

    def write(self, command: Command) -> None:
        connection = self._connection
        if not connection.tracking:
            self._resuming = True
            return
        if self._resuming:
            self._resuming, self._resumed_at, self._easing = False, connection.state.q, _RESUME_PERIODS
            if abs(self._resumed_at - command.q).max() > _RESUME_DISTANCE:
                connection.halt("the arm was told to move while the robot was taking its new payload")
        if command.guide:
            self._guiding, self._easing = self._guiding or Guiding(self.arm.joints), 0
            connection.aim(*self._guiding.steer(command))
        else:
            self._guiding = None
            connection.aim(self._eased(command) if self._easing else command, [command.stiffness] * 7)

    def grip(self, grip: Grip) -> None:
        if self._gripper:
            self._gripper.grip(grip)

    def stop_gripper(self) -> None:
        if self._gripper:
            self._gripper.stop()

    def recover(self) -> None:
        if self._connection.fault or not self._connection.tracking:
            self._connection.close(clearing=True)
            self._connection = Connection(self._config, clearing=True)
        if self._gripper and self._gripper.fault:
            self._gripper.close()
            self._find_gripper(True)
        if not self._connection.tracking:
            self._take_control()

    def close(self) -> None:
        self._connection.close()
        if self._gripper:
            self._gripper.close()

    def set_payload(self, mass: float, centre: Triple) -> None:
        connection = self._connection
        if connection.fault:
            raise RefusedError("the robot is stopped; run `hilctl recover` before setting the payload")
        self._load = load_for(connection.state, mass, centre)
        self.arm = with_payload(self.arm, *total(connection.state, self._load))
        connection.change_load(self._load)

    def _eased(self, command: Command) -> Command:
        share, self._easing = self._easing / _RESUME_PERIODS, self._easing - 1
        return replace(command, q=(command.q + share * (self._resumed_at - command.q)).tolist())

    def _find_gripper(self, wanted: bool | None) -> None:
        done = self._gripper.done if self._gripper else 0
        self._gripper = find_gripper(str(self._config.arm.host), self._options.gripper_speed, wanted, done)

    def _take_control(self) -> None:
        connection, width = self._connection, self._gripper.max_width if self._gripper else 0.0
        arm = describe(self._config.arm, connection.state, connection.urdf, width)
        load, self._load = self._load, None  # one that the robot refuses must not block every recovery
        connection.take_control(load)
        self._load, self._resuming, self._easing = load, False, 0
        self.arm = with_payload(arm, *total(connection.state, load)) if load else arm


def _wrench(state: Any) -> Six:
    """libfranka counts what the robot exerts as positive, and gives this along the tool's axes."""
    (fx, fy, fz), (mx, my, mz) = (state.K_F_ext_hat_K.reshape(2, 3) @ state.O_T_EE.matrix[:3, :3].T).tolist()
    return -fx, -fy, -fz, -mx, -my, -mz
