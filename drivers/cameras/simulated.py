"""The simulator's camera: it draws the arm's states and the scene at the times of its pictures."""

import math
from collections import deque
from contextlib import suppress

from hilctl.config import SCENE, CameraConfig
from hilctl.errors import NoAnswerError
from hilctl.link import Link
from hilctl.messages.arm import ArmState, DescribeArm
from hilctl.messages.sim import DescribeScene
from hilctl.messages.supervisor import GetConfig
from hilctl.messages.trackers import Poses

from .driver import Camera, Capture
from .rendering import Renderer, View

BACKLOG = 4
"""Pictures that wait while this process is held up, as in a real camera's buffers."""
SCENE_PERIOD = 0.1
"""Seconds between looks for things that were added, moved by a script or removed."""


class SimulatedCamera(Camera):
    """Each picture is of the first state at or after a whole number of periods, so cameras are in step."""

    Options = View

    def __init__(self, config: CameraConfig, options: View, link: Link) -> None:
        self._link, self._fps = link, config.fps
        cell = link.ask(GetConfig())
        self._has_scene, arm = cell.arm.driver == "sim", link.ask(DescribeArm())
        self._renderer = Renderer(arm, cell.limits.table, options, config.width, config.height)
        self._states, self._poses = link.subscribe("state"), link.subscribe("poses")
        self._due: deque[ArmState] = deque(maxlen=BACKLOG)
        self._scenes: deque[Poses] = deque(maxlen=200)
        self._count, self._looked = -1, -math.inf

    def read(self) -> Capture | None:
        if self._link.real_time and not self._due:
            self._link.sleep(-self._link.now() % (1 / self._fps) + 0.003)  # once a picture, not once a state
        for state in self._states.take():
            if (count := math.floor(state.stamp * self._fps + 1e-6)) > self._count:
                self._due += [state] if self._count >= 0 else []
                self._count = count
        self._scenes += (frame for frame in self._poses.take() if frame.tracker == SCENE)
        if not self._due:
            return None
        state = self._due.popleft()
        if self._has_scene and state.stamp - self._looked >= SCENE_PERIOD:
            with suppress(NoAnswerError):
                self._renderer.set_scene(self._link.ask(DescribeScene()))
            self._looked = state.stamp
        scene = min(self._scenes, key=lambda frame: abs(frame.stamp - state.stamp), default=None)
        image = self._renderer.render(state.q, state.gripper or 0.0, scene.bodies if scene else {})
        return Capture(state.stamp, image)

    def close(self) -> None:
        self._states.close()
        self._poses.close()
        self._renderer.close()
