"""The methods under test. Each takes a pose and the twist that was made, and gives a twist.

A pose is a position and `quat_xyzw`, and twists are along the base's axes. The other authors' methods
are compact readings of their descriptions. All get the same smoothed path, and a gain of 3 or more.
"""

import numpy as np

from hilctl import DMP, PMDS
from hilctl.geometry.lie import exp, rotate, turn_between
from hilctl.models.metric import LEVER

GAIN = 3.0
SCALE = np.repeat([1, LEVER], 3)
_AXES = [tuple(axis) for axis in np.eye(3)]


def error(pose, target):
    return np.array([*(target[:3] - pose[:3]), *turn_between(tuple(pose[3:]), tuple(target[3:]))])


class Curve:
    """Poses at even steps of a parameter, and their twists per unit of it."""

    def __init__(self, poses, step):
        self.poses, self.step, self.end = poses, step, step * (len(poses) - 1)
        self.twists = np.array([*map(error, poses, poses[1:]), np.zeros(6)]) / step
        self.travelled = step * np.r_[0, np.linalg.norm(self.twists[:-1] * SCALE, axis=1).cumsum()]

    @classmethod
    def of(cls, demo):
        path = PMDS.fit(demo).rollout(0.01, seconds=demo.duration)
        return cls(np.hstack([path.position, path.quat_xyzw]), 0.01)

    def by_length(self):
        lengths, step = np.linspace(0, self.travelled[-1], 1500, retstep=True)
        return Curve(np.column_stack([np.interp(lengths, self.travelled, x) for x in self.poses.T]), step)

    def at(self, parameter):
        row, share = divmod(min(max(parameter, 0), self.end) / self.step + 1e-9, 1)
        here, following = self.poses[int(row)], self.poses[min(int(row) + 1, len(self.poses) - 1)]
        return here + share * (following - here), self.twists[int(row)]

    def nearest(self, pose, turn_length=LEVER):
        """The row, where a turn of one radian counts as `turn_length`."""
        apart, q = self.poses[:, :3] - pose[:3], self.poses[:, 3:]
        cosine = abs(q @ pose[3:]) / np.sqrt(np.einsum("ij,ij->i", q, q))
        angle = 2 * np.arccos(np.minimum(cosine, 1))
        return int((np.einsum("ij,ij->i", apart, apart) + (turn_length * angle) ** 2).argmin())


def bcsdm(demo, eta=5.0):
    """No phase: the nearest pose's twist, parallel-transported, plus η times the error to that pose."""
    curve = Curve.of(demo)

    def step(pose, made, dt):
        row = curve.nearest(pose, np.sqrt(2 / 100))  # distance² = 2 θ² + 100 |Δp|²
        e, twist = error(pose, curve.poses[row]), curve.twists[row]
        return np.array([*twist[:3], *rotate(exp(tuple(-e[3:] / 2)), tuple(twist[3:]))]) + eta * e

    return lambda start, nearest: step


def mpds(demo):
    """No phase and no timing: the nearest point's tangent, blended with the direction to the curve."""
    curve = Curve.of(demo).by_length()
    speed = curve.end / demo.duration

    def step(pose, made, dt):
        row = curve.nearest(pose)
        e = error(pose, curve.poses[row])
        barrier = GAIN / speed  # λ, which makes the pull near the curve that of the others
        braking = min(1, GAIN * (curve.end - row * curve.step) / speed)
        return speed * (braking * curve.twists[row] + barrier * e) / (1 + barrier * np.linalg.norm(e * SCALE))

    return lambda start, nearest: step


def sf_gvf(demo):
    """The path parameter w is one more coordinate, and a guiding field follows the lifted path."""
    curve = Curve.of(demo)
    speed = curve.travelled[-1] / curve.end  # w is the demonstration's time; this makes it a length

    def begin(start, nearest):
        w = curve.nearest(start) * curve.step if nearest else 0.0

        def step(pose, made, dt):
            nonlocal w
            target, tangent = curve.at(w)
            e = error(pose, target)
            pull = GAIN * (e * SCALE) @ (tangent * SCALE) / speed**2
            w = min(max(w + dt * (1 - pull), 0), curve.end)
            return tangent + GAIN * e

        return step

    return begin


def gdmp(demo, alpha=40.0):
    """A DMP over arc length, under the demonstration's own timing law. The follower tracks its state."""
    timed = Curve.of(demo)
    curve, stamps = timed.by_length(), np.linspace(0, timed.end, len(timed.poses))

    def begin(start, nearest):
        clock = timed.nearest(start) * timed.step if nearest else 0.0
        # The force cancels the spring along the path, which leaves the spring to act on the deviation.
        deviation, rate = -error(start, timed.at(clock)[0]), np.zeros(6)

        def step(pose, made, dt):
            nonlocal clock, deviation, rate
            length, further = np.interp([clock, clock + dt], stamps, timed.travelled)
            target, tangent = curve.at(length)
            rate = rate - dt * alpha * (alpha / 4 * deviation + rate)
            twist = tangent * (further - length) / dt + rate + GAIN * (error(pose, target) + deviation)
            clock, deviation = clock + dt, deviation + dt * rate
            return twist

        return step

    return begin


def stepping(model):
    """One of hilctl's models, through the public `step`."""

    def begin(start, nearest):
        run, T, last = model.start(start, nearest=nearest), np.eye(4), np.eye(3)

        def step(pose, made, dt):
            nonlocal last
            R = np.array([rotate(tuple(pose[3:]), axis) for axis in _AXES]).T
            T[:3, :3], T[:3, 3] = R, pose[:3]
            twist, last = run.step(T, (made.reshape(2, 3) @ last).ravel(), dt), R
            return (twist.reshape(2, 3) @ R.T).ravel()

        return step

    return begin


MODELS = {
    "DMP, coupling off": lambda demo: DMP.fit(demo, coupling=False),
    "DMP, coupling on": DMP.fit,
    "PMDS, k = 1": lambda demo: PMDS.fit(demo, gain=1),
    "PMDS, k = 3": lambda demo: PMDS.fit(demo, gain=3),
}
METHODS = {
    "BCSDM": bcsdm,
    "MPDS": mpds,
    "SF-GVF": sf_gvf,
    "GDMP": gdmp,
    **{name: lambda demo, fit=fit: stepping(fit(demo)) for name, fit in MODELS.items()},
}
