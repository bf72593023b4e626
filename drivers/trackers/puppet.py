"""Works a body of the simulated tracker, in a running cell or in simulated time."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from hilctl.geometry.poses import PoseLike
from hilctl.link import Link
from hilctl.messages.packing import pack
from hilctl.messages.trackers import Locate, Script
from hilctl.models.tables import minimum_jerk
from hilctl.trajectory import Array, Trajectory

from .frames import full_pose
from .simulated import path_of

SETTLE = 0.05
"""Seconds for a change to be captured and to arrive."""


class Puppet:
    """Poses are the true ones, in the base frame. Each call lets the cell run until it has taken effect."""

    def __init__(self, link: Link, tracker: str, body: str) -> None:
        self._link, self._tracker, self._body = link, tracker, body

    @property
    def pose(self) -> Array:
        return np.array(self._link.ask(Locate(self._tracker, self._body)))

    def place(self, pose: PoseLike) -> None:
        """Put the body there at once, making it if need be. A position alone leaves it unturned."""
        self._script(path=pack([[0.0, *full_pose(pose)]]))

    def move(
        self, by: ArrayLike = (0, 0, 0), turn: ArrayLike = (0, 0, 0), seconds: float = 1.0, wait: bool = True
    ) -> None:
        """Shift it, and turn it by a rotation vector, as smoothly as a hand does."""
        start, s = self.pose, np.linspace(0, 1, 501)
        share = minimum_jerk(s)
        turns = Rotation.from_rotvec(np.outer(share, np.array(turn, float))) * Rotation.from_quat(start[3:])
        self.play(
            Trajectory(s * seconds, start[:3] + np.outer(share, np.array(by, float)), turns.as_quat()), wait
        )

    def play(self, demo: Trajectory, wait: bool = True) -> None:
        self._script(demo.duration + SETTLE if wait else 0.0, path=pack(path_of(demo)))

    def press(self, button: str = "grip", value: float = 1.0) -> None:
        self._script(buttons={button: value})

    def release(self, button: str = "grip") -> None:
        self.press(button, 0.0)

    def click(self, button: str) -> None:
        self.press(button)
        self.release(button)

    def align(self) -> None:
        """Make the alignment gesture, and come back."""
        self.press("align")
        self.move((0.2, 0, 0), seconds=0.3)
        self.release("align")
        self.move((-0.2, 0, 0), seconds=0.3)

    def hide(self) -> None:
        self._script(hidden=True)

    def show(self) -> None:
        self._script(hidden=False)

    def recentre(self) -> None:
        """Shift the whole tracker's frame by 0.5 m and 40°. It then needs aligning or calibrating."""
        self._script(recentre=True)

    def delay(self, seconds: float) -> None:
        """Make the whole tracker's frames arrive this late."""
        self._script(delay=seconds)

    def unplug(self) -> None:
        self._script(unplugged=True)

    def plug_in(self) -> None:
        self._script(unplugged=False)

    def _script(self, seconds: float = SETTLE, **changes: Any) -> None:
        self._link.ask(Script(tracker=self._tracker, body=self._body, **changes))
        if seconds:
            self._link.sleep(seconds)
