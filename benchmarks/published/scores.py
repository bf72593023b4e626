"""What a run is judged by. Every method gets the same measures, on positions."""

import numpy as np
from scipy.spatial import KDTree

from hilctl.models.tables import resample

PASSING = 0.010  # m
ARRIVING = 0.005  # m
STANDING = 0.01  # m/s
TIME_ALLOWED = 3  # times the demonstration's length


def evenly(path, count):
    travelled = np.r_[0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()]
    return resample(np.linspace(0, travelled[-1], count), travelled, path)


def tracking_error(run, demo):
    """The RMS distance from the demonstrated path, over points evenly spaced along the run."""
    return np.sqrt(np.mean(KDTree(evenly(demo.position, 20000)).query(evenly(run.position, 1000))[0] ** 2))


def frechet(run, demo, count=600):
    """The discrete Fréchet distance, filled in one anti-diagonal at a time."""
    a, b = evenly(run.position, count), evenly(demo.position, count)
    leash = np.full((count + 1, count + 1), np.inf)
    leash[0, 0] = 0
    for total in range(2 * count - 1):
        i = np.arange(max(0, total - count + 1), min(count, total + 1))
        j = total - i
        before = np.minimum(np.minimum(leash[i, j + 1], leash[i + 1, j]), leash[i, j])
        leash[i + 1, j + 1] = np.maximum(before, np.linalg.norm(a[i] - b[j], axis=1))
    return leash[-1, -1]


def pause(run, place):
    """The longest time for which the run stands at `place`, with speed taken over half a second."""
    early, late = (resample(run.t + shift, run.t, run.position) for shift in (-0.25, 0.25))
    standing = np.linalg.norm(late - early, axis=1) / 0.5 < STANDING
    standing &= np.linalg.norm(run.position - place, axis=1) < PASSING
    edges = np.flatnonzero(np.diff(np.r_[False, standing, False]))
    return max((run.t[end - 1] - run.t[start] for start, end in edges.reshape(-1, 2)), default=0.0)


def pause_place(demo):
    """Where the demonstration pauses for over two seconds, or None."""
    middle = demo.position[len(demo) // 2]
    return middle if pause(demo, middle) > 2 else None


def finishing_time(run, demo):
    """When the run comes to the goal for good, or infinity."""
    away = np.flatnonzero(np.linalg.norm(run.position - demo.position[-1], axis=1) > ARRIVING)
    return np.inf if len(away) and away[-1] == len(run) - 1 else run.t[away[-1] + 1 if len(away) else 0]


def succeeds(run, demo):
    """It passes 50 points of the path in order, keeps 90% of the pause, and ends at the goal in time."""
    sample = 0
    for point in evenly(demo.position, 50):
        near = np.linalg.norm(run.position[sample:] - point, axis=1) <= PASSING
        if not near.any():
            return False
        sample += near.argmax()
    place = pause_place(demo)
    paused = place is None or pause(run, place) >= 0.9 * pause(demo, place)
    return bool(paused and finishing_time(run, demo) <= TIME_ALLOWED * demo.duration)
