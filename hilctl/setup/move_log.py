"""What the arm was told and what it did during one move, on the clock of its own cycles."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.signal import savgol_filter

from hilctl.messages.arm import ArmState, Setpoint
from hilctl.trajectory import Array

_SMOOTHING = 0.05  # s, of a derivative
_REJOINING = 0.1  # s after a missed setpoint, in which the driver's command is not quite control's


@dataclass(frozen=True)
class MoveLog:
    """A row for every cycle. Those that were lost are interpolated."""

    period: float
    q: Array
    dq: Array
    position: Array
    wrench: Array
    setpoints: Array
    """The angles, then the speeds, then the torques, in the row of the state that they answer."""
    unbroken: NDArray[np.bool_]
    """Where control has not just missed a cycle."""

    @classmethod
    def of(cls, states: list[ArmState], setpoints: list[Setpoint], period: float) -> Self | None:
        """None if there are too few."""
        if min(len(states), len(setpoints)) * period < 2 * _SMOOTHING:
            return None
        seen, answered = np.array([s.seq for s in states]), np.array([s.answers for s in setpoints])
        cycles = np.arange(max(seen[0], answered[0]), min(seen[-1], answered[-1]) + 1)
        measured = [
            _interpolate(cycles, seen, np.array([getattr(state, name) for state in states]))
            for name in ("q", "dq", "position", "wrench")
        ]
        commanded = _interpolate(cycles, answered, np.array([s.q + s.dq + s.tau for s in setpoints]))
        missed = np.convolve(~np.isin(cycles, answered), np.ones(round(_REJOINING / period)))
        q, dq, position, wrench = measured
        return cls(period, q, dq, position, wrench, commanded, missed[: len(cycles)] == 0)

    def commanded(self, delay: float, joint: int | slice = slice(None)) -> list[Array]:
        """The angle, the speed and the torque that were asked for `delay` seconds before each row."""
        rows = np.arange(len(self.q))
        parts = (part[:, joint] for part in np.split(self.setpoints, 3, axis=1))
        return [_interpolate(rows - delay / self.period, rows, part) for part in parts]

    def derivative(self, values: Array, order: int = 1) -> Array:
        window = max(round(_SMOOTHING / self.period), 4) | 1
        return np.asarray(savgol_filter(values, window, 2, deriv=order, delta=self.period, axis=0))


def _interpolate(at: NDArray[Any], known: NDArray[Any], values: Array) -> Array:
    return np.apply_along_axis(lambda column: np.interp(at, known, column), 0, values)
