"""How closely a stream is followed, beside the peers' laws on the same arm. Exits non-zero on a miss.

uv run python benchmarks/streaming.py RECORDING.csv...
uv run python benchmarks/streaming.py --latency
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import streaming_peers
from scipy.interpolate import CubicSpline
from scipy.signal import savgol_filter

import hilctl
from hilctl.client import Cell
from hilctl.models.tables import minimum_jerk

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from cells import running_cell
from motions_on_arm import cell_with

LONGEST, CHUNK = 10.0, 16  # s of a recording; targets in a chunk


def ours(cell, t, positions, timed):
    """Timed targets come as chunks, ten times a second, 50 ± 20 ms after their first is due."""
    states, began, random = cell.link.subscribe("state"), cell.now(), np.random.default_rng(0)
    with cell.stream() as stream:
        for n, due in enumerate(t[:-1]):
            cell.sleep(began + due + timed * random.uniform(0.03, 0.07) - cell.now())
            part = slice(n, n + CHUNK)
            stream.send(pose=positions[part if timed else n], at=began + t[part] if timed else None)
    taken = [state for state in states.take() if state.stamp - began < t[-1]]
    return np.array([state.stamp - began for state in taken]), np.array([state.position for state in taken])


def score(stamps, measured, truth, lead=0.0):
    """The RMS error in mm, and the RMS jerk in m/s³ over windows of 50 ms, both after the first second."""
    dt, settled = np.median(np.diff(stamps)), stamps > 1
    even = np.column_stack([np.interp(np.arange(1, stamps[-1], dt), stamps, x) for x in measured.T])
    jerk = savgol_filter(even, round(0.05 / dt) | 1, 3, deriv=3, delta=dt, axis=0)
    error = measured[settled] - truth(stamps[settled] - lead)
    return 1000 * np.sqrt((error**2).sum(axis=1).mean()), np.sqrt((jerk**2).sum(axis=1).mean())


def compare(arm, name, t, offsets, truth, timed):
    """One row of the table. A peer with timed targets is given whichever lead suits it best."""
    with cell_with(arm) as cell:
        config, start = cell.config(), np.array(cell.pose()[:3])
        stamps, measured = ours(cell, t, start + offsets, timed)
        scores = {"ours": score(stamps, measured - start, truth)}
    for law in streaming_peers.LAWS if arm == "fr3" else ["UMI"]:
        times, path = streaming_peers.follow(config, law, t, start + offsets, timed)
        leads = np.arange(0, 0.2, 0.005) if timed else [0.0]
        scores[law] = min(score(times, path - start, truth, lead) for lead in leads)
    cells = ", ".join(f"{law} {error:.2f} mm and {jerk:.1f} m/s³" for law, (error, jerk) in scores.items())
    print(f"{arm}, {name}: {cells}", flush=True)
    (error, jerk), (best, its_jerk) = scores.pop("ours"), min(scores.values())
    return error <= best / 2 and jerk <= its_jerk and (error < 1 or not timed), stamps, measured - start


def wave(t):
    return np.outer(0.05 * np.sin(np.pi * t), [0, 1, 0])


def tracking(files):
    met = True
    for arm, most_lag in (("fr3", 70), ("ur5e", 100)):
        t = np.arange(0, 7, 0.05)
        good, stamps, path = compare(arm, "20 Hz, untimed", t, wave(t), wave, timed=False)
        waves = np.c_[np.sin(np.pi * stamps), -np.cos(np.pi * stamps), stamps**0]
        a, b, _ = np.linalg.lstsq(waves[stamps > 1], path[stamps > 1, 1])[0]
        share, lag = np.hypot(a, b) / 0.05, 1000 * np.arctan2(b, a) / np.pi
        print(f"{arm}: {100 * share:.1f}% of the amplitude, {lag:.0f} ms late")
        met &= good and share > 0.97 and lag < most_lag
        for file in files:
            demo = hilctl.models.trim_idle(hilctl.read_demo(file))
            t = np.arange(0, min(demo.duration, LONGEST), 0.1)
            offsets = np.column_stack([np.interp(t + demo.t[0], demo.t, x) for x in demo.position.T])
            # Centred on the arm's home, as the recording's own place may be out of this arm's reach.
            offsets = (offsets - offsets.mean(axis=0) + [0.05, 0, 0]) * np.c_[
                minimum_jerk((t / 2).clip(0, 1))
            ]
            met &= compare(arm, file.stem, t, offsets, CubicSpline(t, offsets), timed=True)[0]
    return met


def latency():
    """From the call of `send` to the stamp of the first setpoint that differs, on real processes."""
    with tempfile.TemporaryDirectory() as home, running_cell(home, env={"HILCTL_REALTIME": "1"}) as up:
        cell, delays = Cell(up.bus), []
        setpoints = up.bus.subscribe("setpoint")
        for n in range(100):
            cell.stop()
            with cell.stream() as stream:
                stream.send(twist=np.zeros(6))
                time.sleep(0.05 + n * 1e-5)
                before, sent = setpoints.take()[-1].q, cell.now()
                stream.send(twist=[0, 0.05 * (-1) ** n, 0, 0, 0, 0])
                time.sleep(0.05)
                delays.append(next(each.stamp for each in setpoints.take() if each.q != before) - sent)
    print(f"median {1000 * np.median(delays):.2f} ms, and {1000 * np.quantile(delays, 0.9):.2f} at 90%")
    return np.median(delays) < 0.002


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--latency", action="store_true")
    arguments = parser.parse_args()
    sys.exit(not (latency() if arguments.latency else tracking(arguments.files)))
