"""The mouse as the simulated cell's hand."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.arms.arm import Arm
from hilctl.bus import Bus
from hilctl.config import CellConfig, Limits
from hilctl.errors import NoAnswerError, RefusedError
from hilctl.messages import LEASE, Quaternion, Triple
from hilctl.messages.control import BeginMove, GetStatus, Status
from hilctl.messages.packing import pack
from hilctl.messages.sim import GetHand, MoveHand, ReleaseHand
from hilctl.trajectory import Array

from .jobs import Job, Notices
from .monitor import CellMonitor

_REACH = 0.3
"""Seconds in which the hand gets to each new aim. It smooths a mouse's jumps."""
_STAY = 1.0
"""Seconds after which the hand lets go by itself, should the console die."""
_GUIDING_LEAD, _TURNING_LEAD = 0.12, 0.35
_PUSHING_LEAD = 0.012 / 80
"""How far ahead of the tool the hand aims: m and rad when guiding, and otherwise m for each N of the force
limit. The hand is a stiff spring, and a pointer far from the tool would pull with all its strength."""
_BRAKING = 0.7
"""The share of the way that is left to the table, by which the hand aims downwards."""
_CREEP, _RESTING, _LONGEST_SETTLING = 0.003, 0.02, 3.0  # m, rad/s, s


@dataclass
class _Grip:
    """One hold on the tool.

    Attributes:
        owner: The tab that holds it.
        stamp: When the button went down. A stop since then ends the hold.
        path: Rows of time and pose that the hand has yet to be given, in place of following the pointer.
        up: The button has come up.
        released: When the hand was given its last aim, or came to the end of the path.
    """

    owner: object
    stamp: float
    position: Array
    quat_xyzw: Array
    path: Array | None = None
    follows_pointer: bool = True
    up: bool = False
    released: float = math.inf


class Mouse:
    def __init__(self, config: CellConfig, bus: Bus, monitor: CellMonitor, notices: Notices) -> None:
        self._bus, self._monitor, self._limits = bus, monitor, config.limits
        self._grip: _Grip | None = None
        self._gripping = self._warm = False
        self._notices = notices
        self._job = Job(self._act, notices)
        try:
            bus.ask(GetHand())
            self.available = True
        except RefusedError:  # a real arm
            self.available = False

    @property
    def holding(self) -> bool:
        return self._grip is not None

    def grab(self, owner: object, stamp: float) -> None:
        status = self._monitor.status
        self._grip = _Grip(owner, stamp, np.array(status.position), np.array(status.quat_xyzw))

    def move(self, owner: object, stamp: float, position: Triple, quat_xyzw: Quaternion | None) -> None:
        if (grip := self._grip) and grip.owner is owner and self._bus.now() - stamp < LEASE:
            grip.position = np.array(position)
            grip.quat_xyzw = grip.quat_xyzw if quat_xyzw is None else Rotation.from_quat(quat_xyzw).as_quat()

    def lead(self, owner: object, stamp: float, path: Array) -> None:
        """Take the tool along rows of time and pose."""
        if self._bus.now() - stamp > LEASE:
            raise RefusedError(f"That took over {LEASE:g} s to reach the cell, so it is cancelled; try again")
        self._grip = _Grip(owner, stamp, path[-1, 1:4], path[-1, 4:], path, follows_pointer=False)

    def release(self, owner: object) -> None:
        """The button is up. A guided arm would coast on, so the hand first brings it to rest."""
        if (grip := self._grip) and grip.owner is owner and grip.follows_pointer:
            grip.up = True

    def let_go(self, owner: object = None) -> None:
        """At once, and until the next `grab`, even if the button stays down. By default, whoever holds."""
        if (grip := self._grip) and owner in (None, grip.owner):
            self._grip = None
            self._job.poke()

    def update(self) -> None:
        if self.available and not self._warm:  # the import is slow, and must not hold up the first drag
            self._warm = True
            self._notices.spawn(lambda: tool_depth(self._monitor.arm, Rotation.identity()))
        if self.holding:
            self._job.poke()

    def _act(self) -> None:
        grip, status = self._grip, self._bus.ask(GetStatus())
        if grip and not self._over(grip, status):
            self._gripping = True
            if grip.follows_pointer:
                up = grip.up
                aim = hand_aim(status, grip.position, grip.quat_xyzw, self._monitor.arm, self._limits)
                self._bus.ask(MoveHand(_REACH, path=pack([[0.0, *aim]]), stay=_STAY))
                grip.released = min(grip.released, self._bus.now() if up else math.inf)
            elif grip.path is not None:
                self._bus.ask(MoveHand(_REACH, path=pack(grip.path), stay=_LONGEST_SETTLING))
                grip.path = None
            elif self._bus.ask(GetHand()).remaining <= _LONGEST_SETTLING:  # a busy simulator runs late
                grip.released = min(grip.released, self._bus.now())
            return
        if self._grip is grip:
            self._grip = None
        if self._gripping:
            self._gripping = False
            self._bus.ask(ReleaseHand())

    def _over(self, grip: _Grip, status: Status) -> bool:
        waited, guided = self._bus.now() - grip.released, status.mode == "guide"
        if not guided and (status.mode == "fault" or grip.up or not grip.follows_pointer):
            return True
        if waited > _LONGEST_SETTLING or (waited > _REACH and max(map(abs, status.dq)) < _RESTING):
            return True
        try:
            self._bus.ask(BeginMove(), stamp=grip.stamp)
        except (RefusedError, NoAnswerError):  # someone has stopped the arm since the button went down
            return True
        return False


def hand_aim(status: Status, position: Array, quat_xyzw: Array, arm: Arm, limits: Limits) -> Array:
    """The pose that the hand aims at, a little ahead of the tool on its way to the pointer's."""
    R = Rotation.from_quat(status.quat_xyzw)
    guided = status.mode == "guide"
    floor = limits.table + tool_depth(arm, R)
    pull = np.maximum(position, (-np.inf, -np.inf, floor)) - status.position
    pull = _capped(pull, _GUIDING_LEAD if guided else _PUSHING_LEAD * limits.force)
    room = status.position[2] - floor
    pull[2] = max(pull[2], -max(_BRAKING * room, min(room, _CREEP)))
    turn = (Rotation.from_quat(quat_xyzw) * R.inv()).as_rotvec() if guided else np.zeros(3)
    turned = Rotation.from_rotvec(_capped(turn, _TURNING_LEAD)) * R
    return np.concatenate([status.position + pull, turned.as_quat()])


def tool_depth(arm: Arm, R_base_tool: Rotation) -> float:
    """How far the tool and the last link reach below the tool point, m."""
    from hilctl.planning.tool_shape import capsules

    return float(max(radius - R_base_tool.apply(ends)[:, 2].min() for ends, radius in capsules(arm)))


def _capped(vector: Array, length: float) -> Array:
    return vector * length / max(float(np.linalg.norm(vector)), length)
