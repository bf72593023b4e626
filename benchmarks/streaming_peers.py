"""The streaming laws of UMI, CRISP and franky, on hilctl's simulated arm with no hilctl in between.

UMI's gains are its own. The other two get 2000 N/m, which is stiffer than they ship with and so more exact.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from hilctl.arms.chain import chain_of, forward_kinematics
from hilctl.drivers.interface import Command
from hilctl.drivers.sim.driver import SimDriver


def gains(moving, turning):
    return np.repeat([moving, turning], 3).astype(float)


LAWS = {
    # stiffness, damping, and whether the damping acts toward the target's velocity
    "UMI": (gains(750, 15), gains(37, 2), False),
    "CRISP": (gains(2000, 100), gains(2 * 2000**0.5, 2 * 10), False),
    "franky": (gains(2000, 100), gains(2 * (2000 * 5) ** 0.5, 2 * 10**0.5), True),
}
CLIP = 0.02  # m of error that CRISP's spring acts on


def follow(config, law, t, positions, timed):
    """The times and the measured positions, as the arm follows `positions` at the times `t`.

    UMI interpolates its waypoints, of which an untimed one is due a period later. The others hold the latest:
    of timed ones they are given the interpolation at 50 Hz, and franky its velocity too.
    """
    driver, dt = SimDriver(config), 1 / config.rate
    arm, now = driver.arm, np.arange(0, t[-1], dt)
    chain, n = chain_of(arm), len(arm.joints)
    forward_kinematics(chain, home := np.array(arm.home))
    R_wanted, rest = Rotation.from_quat(chain["tool"][3:].copy()), [0.0] * n
    held = np.floor(now * 50) / 50 if timed else t[np.searchsorted(t, now, "right") - 1]
    when = now - (0 if timed else t[1] - t[0]) if law == "UMI" else held
    targets = np.column_stack([np.interp(when, t, column) for column in positions.T])
    slopes = np.diff(positions, axis=0, prepend=positions[:1]) / (t[1] - t[0])
    velocities = slopes[np.searchsorted(t, held, "right") - (not timed)]
    stiffness, damping, feeds_forward = LAWS[law]
    measured, commanded = [], home.copy()
    for stamp, target, velocity in zip(now, targets, velocities, strict=True):
        reading = driver.read(stamp)
        q, dq = np.array(reading.q), np.array(reading.dq)
        forward_kinematics(chain, q)
        measured.append(chain["tool"][:3].copy())
        if not arm.compliant:  # a position servo is sent the pose itself
            forward_kinematics(chain, commanded)
        J = chain["jacobian"][:n].T
        turn = (R_wanted * Rotation.from_quat(chain["tool"][3:]).inv()).as_rotvec()
        error = np.r_[target - chain["tool"][:3], turn]
        if not arm.compliant:
            commanded = commanded + np.linalg.solve(J, error)
            driver.write(Command(commanded.tolist(), rest, rest))
            continue
        error = error.clip(-CLIP, CLIP) if law == "CRISP" else error
        wrench = stiffness * error + damping * (np.r_[velocity * feeds_forward, 0, 0, 0] - J @ dq)
        posture = (np.eye(n) - np.linalg.pinv(J) @ J) @ (10 * (home - q) - 2 * dq)
        driver.write(Command(reading.q, reading.dq, (J.T @ wrench + posture).tolist(), stiffness=1e-12))
    return now, np.array(measured)
