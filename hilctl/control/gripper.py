"""Control's side of the gripper: what it was last told, and whether it is done."""

from msgspec import structs

from hilctl.control.clutch import PRESSED, RELEASED
from hilctl.control.knocks import Knocks
from hilctl.errors import InputError, RefusedError
from hilctl.messages.arm import ArmState, Grip
from hilctl.models.grips import LEAST_CHANGE, SHUT

TIMEOUT = 10.0  # s for one move
NARROWER = 0.001  # m, more than the noise of a width


class Gripper:
    """Control's side of the gripper: the command in force. Widths are in m, and forces in N."""

    def __init__(self, widest: float, force: float) -> None:
        self.widest, self._force = widest, force
        self.command: Grip | None = None
        self.busy = self.closed = False
        self.waited = 0.0
        self.knocks = Knocks()
        self._id, self._width = 0, 0.0
        self._pressed: bool | None = None

    def move(self, width: float | None, force: float | None = None) -> None:
        """None opens fully, and 0 grasps."""
        self.check(width, force)
        if force is None:
            force = self._force if width == 0 else 0.0
        self._id += 1
        self.command, self.busy = Grip(self._id, self.widest if width is None else width, force), True
        self.closed, self.waited = force > 0, 0.0

    def check(self, width: float | None, force: float | None = None) -> None:
        """Raise unless the gripper can do that."""
        if not self.widest:
            raise RefusedError("this cell has no gripper")
        if width is not None and not 0 <= width <= self.widest:
            raise InputError(f"a width of {width:g} m is outside this gripper's 0 to {self.widest:g} m")
        if force is not None and not 0 <= force <= 250:
            raise InputError(f"a grip force of {force:g} N is outside 0 to 250 N")

    def stop(self) -> None:
        """Halt fingers that are on their way. It stays `busy` until they are at rest."""
        if self.busy and self.command:
            self.command = structs.replace(self.command, stop=True)

    def follow_trigger(self, trigger: float | None) -> None:
        if trigger is None or not self.widest:
            self._pressed = None
            return
        pressed = trigger > (RELEASED if self._pressed else PRESSED)
        if pressed != self._pressed:
            self.move(0.0 if pressed else None)
        self._pressed = pressed

    def follow_width(self, width: float, state: ArmState) -> bool:
        """Go to a streamed width, unless that is all but the last. False if the last move must end first."""
        shut, last = width <= SHUT, self.command
        if state.grasping and width < (state.gripper or 0.0) + LEAST_CHANGE:
            return True  # a width that was measured on the object must not loosen the grasp
        if last and not last.stop and (self.closed if shut else abs(width - last.width) < LEAST_CHANGE / 2):
            return True
        if self.busy:
            return False
        self.move(0.0 if shut else width)
        return True

    def observe(self, state: ArmState, dt: float) -> None:
        """Note whether the command is done. Call it while `busy`."""
        self.busy, self.waited = state.grip_done != self._id, self.waited + dt
        if self.command and self.command.stop:
            self.closed = state.grasping

    def has_narrowed(self, state: ArmState) -> bool:
        """Whether empty fingers have come nearer since it last said so. Call it while `busy`."""
        width = state.gripper or 0.0
        narrowed = width < self._width - NARROWER
        self._width = width if narrowed else max(width, self._width)
        return narrowed and not state.grasping

    def forget(self, state: ArmState) -> None:
        """A driver that has restarted must not be sent an old command."""
        self.command, self.busy, self._id = None, False, max(self._id, state.grip_done)
        self.closed = state.grasping
