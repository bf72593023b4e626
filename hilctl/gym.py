"""A Gymnasium environment over a real or simulated cell. It needs the extra `gym`."""

import math
from contextlib import ExitStack
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from scipy.spatial.transform import Rotation

from hilctl.client import Cell, connect
from hilctl.client.stream import Stream
from hilctl.errors import InputError, RefusedError
from hilctl.trajectory import Array

Observation = dict[str, Array]
PAUSE = 60.0  # s that a learner may take between two steps


class CellEnv(gymnasium.Env[Observation, Any]):
    """A Gymnasium environment. Each action moves the tool's target by a step, along the base's axes.

    An action is (dx, dy, dz, rx, ry, rz) from −1 to 1, in units of `step` and `turn`. With a gripper, a
    seventh number grasps if it is under −0.5, and opens if it is over 0.5. The reward is 0 and no episode
    ends by itself: give a task its own in a subclass or a wrapper.

    Args:
        cell: By default, the running one.
        rate: Steps in a second.
        step, turn: Of a full action, in m and rad.
        start: The saved pose or sequence that `reset` runs. By default the arm goes home.
    """

    def __init__(
        self,
        cell: Cell | None = None,
        rate: float = 10.0,
        step: float = 0.01,
        turn: float = 0.05,
        start: str | None = None,
    ) -> None:
        if not (0.1 <= rate <= 1000 and 0 <= step <= 0.05 and 0 <= turn <= 0.25):
            raise InputError(
                "the rate must be 0.1 to 1000 Hz, a step up to 0.05 m, and a turn up to 0.25 rad"
            )
        self._owned = ExitStack()
        self.cell = cell or self._owned.enter_context(connect())
        self._period, self._step, self._turn, self._start = 1 / rate, step, turn, start
        self._stream: Stream | None = None
        arm = self.cell.arm()
        self._widest = arm.gripper_width
        self.action_space = Box(-1.0, 1.0, (7 if self._widest else 6,), np.float32)
        bounds = {"position": (3, 10), "quat_xyzw": (4, 1), "q": (len(arm.joints), 100)}
        bounds |= {"dq": (len(arm.joints), 100), "wrench": (6, 10_000)} | (
            {"gripper": (1, 1)} if self._widest else {}
        )
        self.observation_space: Any = Dict(
            {k: Box(-most, most, (n,), np.float64) for k, (n, most) in bounds.items()}
        )
        self._observed = list(bounds)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Move to the start. It does not open the gripper, which might drop something."""
        super().reset(seed=seed)
        self._end_episode()
        run = self.cell.run(self._start) if self._start else self.cell.home()
        if (outcome := run.wait()) != "finished":
            raise RefusedError(f"the move to the start was {outcome}")
        self._stream = self.cell.stream(timeout=PAUSE)
        self._target, self._due = np.array(self.cell.pose()), -math.inf
        return self._observe(), {"intervention": False, "intervened_by": None, "limit": None}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Send the target, and wait out the period. `info` tells of an intervention and of a limit."""
        if self._stream is None:
            raise RefusedError("call reset before the first step")
        action = np.clip(np.asarray(action, float), -1, 1)
        if action.shape != self.action_space.shape or np.isnan(action).any():
            raise InputError(f"the action is {action.tolist()}; give {self.action_space.shape} numbers")
        turned = Rotation.from_rotvec(self._turn * action[3:6]) * Rotation.from_quat(self._target[3:])
        self._target = np.hstack([self._target[:3] + self._step * action[:3], turned.as_quat()])
        grips = self._widest and abs(action[6]) > 0.5
        before = self._stream.send(
            pose=self._target, gripper=self._widest * (action[6] > 0) if grips else None
        )
        now = self.cell.now()
        self._due = (self._due if now - self._due < self._period else now) + self._period
        self.cell.sleep(self._due - now)
        feedback = self._stream.feedback()
        person = feedback.intervention or before.intervention
        if person or feedback.limit:  # what the tool was kept from doing is not saved up
            self._target = np.array(self.cell.pose())
        info = {"intervention": bool(person), "intervened_by": person}
        return self._observe(), 0.0, False, False, info | {"limit": feedback.limit}

    def close(self) -> None:
        """End the stream, so that the arm holds. A connection that this made itself is closed."""
        self._end_episode()
        self._owned.close()

    def _observe(self) -> Observation:
        status = self.cell.status()
        return {name: np.array(getattr(status, name), float, ndmin=1) for name in self._observed}

    def _end_episode(self) -> None:
        if self._stream:
            self._stream.stop()
        self._stream = None


gymnasium.register("hilctl/Cell-v0", "hilctl.gym:CellEnv", nondeterministic=True)
