"""Two moving frames: scores on demonstrations left out of the fit, beside TP-GMM and Laplacian editing.

Every method gets every split: each demonstration for each other one, and each five for the other four.

uv run python benchmarks/reach.py FOLDER      # with paths.csv and frames.csv of pbdlib's reaching set
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
from scipy.stats import multivariate_normal
from spatialmath import SE3

import hilctl
from hilctl.models.tables import arc_length, resample
from hilctl.runtime.compiled import kernel

UNIT = 0.005  # m: the data has no unit, and this makes the scene half a metre wide
STEP = 0.04  # s between samples, which have no stamps


def load(folder):
    """Each demonstration, and its frames."""
    rows = np.loadtxt(folder / "paths.csv", delimiter=",", skiprows=1)
    paths = [UNIT * np.pad(rows[rows[:, 0] == n, 1:], ((0, 0), (0, 1))) for n in np.unique(rows[:, 0])]
    frames = [{} for _ in paths]
    for n, name, x, y, angle in np.genfromtxt(folder / "frames.csv", None, delimiter=",", skip_header=1):
        frames[n][str(name)] = SE3(UNIT * x, UNIT * y, 0) * SE3.Rz(angle)
    return [hilctl.Trajectory(STEP * np.arange(len(path)), path) for path in paths], frames


def ours(kind):
    def fit(demos, frames):
        model = kind.fit(demos, frames=frames)
        return lambda scene: model.rollout(0.02, frame=scene).position

    return fit


def laplacian_editing(demos, frames, held=5):
    """Keeps a demonstration's second differences, while a few samples at each end move with their frame."""
    path, eye = demos[0].position, np.eye(len(demos[0]))
    laplacian, ends = np.diff(eye, 2, axis=0), {"start": slice(held), "end": slice(-held, None)}
    solver = np.linalg.pinv(np.vstack([laplacian, *(1e3 * eye[rows] for rows in ends.values())]))

    def predict(scene):
        moved = [1e3 * (scene[k] * frames[0][k].inv() * path[rows].T).T for k, rows in ends.items()]
        return solver @ np.vstack([laplacian @ path, *moved])

    return predict


def tp_gmm(demos, frames, states=5):
    """Calinon's task-parameterised mixture over time and position, with regression on time."""
    t = np.linspace(0, 1, 100)
    paths = [resample(t * demo.duration, demo.t, demo.position) for demo in demos]
    views = [
        np.vstack(
            [np.c_[t, (each[k].inv() * path.T)[:2].T] for path, each in zip(paths, frames, strict=True)]
        )
        for k in frames[0]
    ]
    share = np.eye(states)[np.minimum(views[0][:, 0] * states, states - 1).astype(int)].T
    for _ in range(20):
        gaussians = [
            [(np.average(x, 0, w), np.cov(x.T, aweights=w, ddof=0) + 1e-6 * np.eye(3)) for x in views]
            for w in share
        ]
        priors = share.mean(axis=1)
        logs = [
            sum(multivariate_normal(*g).logpdf(x) for g, x in zip(own, views, strict=True))
            for own in gaussians
        ]
        share = priors[:, None] * np.exp(logs - np.max(logs, axis=0))
        share /= share.sum(axis=0)

    def predict(scene):
        weights, means = [], []
        for prior, own in zip(priors, gaussians, strict=True):
            precision, moment = 0, 0
            for name, (mean, covariance) in zip(frames[0], own, strict=True):
                A = np.eye(3)
                A[1:, 1:] = scene[name].R[:2, :2]
                inverse = np.linalg.inv(A @ covariance @ A.T)
                precision, moment = (
                    precision + inverse,
                    moment + inverse @ (A @ mean + [0, *scene[name].t[:2]]),
                )
            covariance = np.linalg.inv(precision)
            mean = covariance @ moment
            weights.append(prior * multivariate_normal(mean[0], covariance[0, 0]).pdf(t))
            means.append(mean[1:] + np.outer(t - mean[0], covariance[1:, 0] / covariance[0, 0]))
        return np.einsum("kn,kni->ni", weights / np.sum(weights, axis=0), means)

    return predict


@kernel
def _frechet(leash):
    for i in range(len(leash)):
        for j in range(len(leash)):
            if i + j:
                before = min(leash[max(i - 1, 0), j] if i else np.inf, leash[i, j - 1] if j else np.inf)
                leash[i, j] = max(leash[i, j], min(before, leash[i - 1, j - 1]) if i and j else before)
    return leash[-1, -1]


def score(path, truth):
    """The discrete Fréchet distance, at 200 even steps of length, and the end's error; in the data's unit."""
    a, b = (
        resample(np.linspace(0, s[-1], 200), s, points[:, :2]) / UNIT
        for points in (path, truth)
        for s in [arc_length(points)]
    )
    return _frechet(np.linalg.norm(a[:, None] - b, axis=2)), np.linalg.norm(a[-1] - b[-1])


def medians(method, demos, frames, count, every=1):
    scores = []
    for split in list(combinations(range(len(demos)), count))[::every]:
        predict = method([demos[n] for n in split], [frames[n] for n in split])
        scores += [score(predict(frames[n]), demos[n].position) for n in range(len(demos)) if n not in split]
    return np.median(scores, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    demos, frames = load(parser.parse_args().folder)
    print("| Method | Demonstrations | Fréchet | End error |\n|---|---|---|---|")
    for count, peer, method in (1, "Laplacian editing", laplacian_editing), (5, "TP-GMM", tp_gmm):
        for name, each in ("PMDS", ours(hilctl.PMDS)), ("DMP", ours(hilctl.DMP)), (peer, method):
            print("| {} | {} | {:.2f} | {:.2f} |".format(name, count, *medians(each, demos, frames, count)))


if __name__ == "__main__":
    main()
