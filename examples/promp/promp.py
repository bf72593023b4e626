"""A probabilistic movement primitive (Paraschos and others, 2013), as a model plug-in.

    y(z) = Φ(z) w,    w ~ N(μ, Σ),    z = t / duration

The arm follows the mean. Each demonstration gives one w, and their spread says how the rest of the path
should move when one point of it is moved.
"""

import numpy as np

from hilctl import Trajectory
from hilctl.errors import InputError
from hilctl.models import Model

COLUMNS = {"position": slice(0, 3), "quat_xyzw": slice(3, 7), "gripper": 7}


class ProMP(Model):
    kind = "promp"

    @classmethod
    def fit(cls, demos, weights=20):
        """Learn from a list of demonstrations, with this many basis functions for each coordinate."""
        names = [name for name in COLUMNS if all(name in demo.channels() for demo in demos)]
        if "position" not in names or weights < 2:
            raise InputError("a ProMP needs the tool's positions, and 2 weights or more")
        w = np.array([regress(demo, names, weights) for demo in demos])
        w[:, :, 3:7] *= np.where(w[:, 0, 3:7] @ w[0, 0, 3:7] < 0, -1, 1)[:, None, None]  # q and −q are alike
        # Σ is over the positions' weights. Its floor lets even a single demonstration be bent, smoothly.
        spread = (w - w.mean(axis=0))[:, :, :3].reshape(len(w), -1)
        z = np.linspace(0, 1, weights)
        floor = 0.002**2 * np.kron(np.exp(-(((z[:, None] - z) / 0.3) ** 2)), np.eye(3))
        duration = np.mean([demo.duration for demo in demos])
        return cls.of_weights(w.mean(axis=0), spread.T @ spread / len(w) + floor, duration, names, demos)

    @classmethod
    def conditioned(cls, model, z, position, noise=1e-5):
        """`model`, given that it passes `position` (m) at the share `z` of its duration.

        It needs only the stored parameters, so `model` may come from a file or from the library.
        """
        mean, covariance = model.parameters["mean"].copy(), model.parameters["covariance"]
        H = np.kron(basis(np.array([z]), len(mean)), np.eye(3))
        gain = covariance @ H.T @ np.linalg.inv(H @ covariance @ H.T + noise**2 * np.eye(3))
        mean[:, :3] += (gain @ (position - H @ mean[:, :3].ravel())).reshape(-1, 3)
        path, covariance = model.path, covariance - gain @ H @ covariance
        return cls.of_weights(mean, covariance, model.duration, path.channels(), path).with_skill(model.skill)

    @classmethod
    def of_weights(cls, mean, covariance, duration, names, demos):
        z = np.linspace(0, 1, 50 * len(mean))
        y = basis(z, len(mean)) @ mean
        y[:, 3:7] /= np.linalg.norm(y[:, 3:7], axis=1, keepdims=True).clip(1e-9)
        path = Trajectory(z * duration, **{name: y[:, COLUMNS[name]] for name in names})
        return cls.from_path(path, demos, parameters={"mean": mean, "covariance": covariance})


def basis(z, count):
    """Φ: Gaussians that sum to 1, with one beyond each end so that the ends are fitted well."""
    centres = np.linspace(-1 / count, 1 + 1 / count, count)
    phi = np.exp(-0.5 * ((z[:, None] - centres) / (centres[1] - centres[0])) ** 2)
    return phi / phi.sum(axis=1, keepdims=True)


def regress(demo, names, count):
    """One demonstration's w, by least squares."""
    y = np.zeros((len(demo), 8))
    for name in names:
        y[:, COLUMNS[name]] = getattr(demo, name)
    seen = np.isfinite(y).all(axis=1)  # NaN marks a lost sample
    y, t = y[seen], demo.t[seen]
    flips = np.sum(y[1:, 3:7] * y[:-1, 3:7], axis=1) < 0
    y[1:, 3:7] *= np.cumprod(np.where(flips, -1, 1))[:, None]
    z = np.linspace(0, 1, 50 * count)
    y = np.column_stack([np.interp(t[0] + z * (t[-1] - t[0]), t, column) for column in y.T])
    return np.linalg.lstsq(basis(z, count), y)[0]
