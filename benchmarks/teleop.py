"""Teleoperation through the real tick, in simulated time. Exits non-zero if it misses a target.

uv run python benchmarks/teleop.py
"""

import sys
import timeit

import msgspec
import numpy as np

from hilctl import Trajectory
from hilctl.arms.chain import tool_poses
from hilctl.cellfile import load_cell
from hilctl.config import TrackerConfig
from hilctl.control.clutch import Clutch, warm_up
from hilctl.drivers.sim import simulate
from hilctl.drivers.trackers.puppet import Puppet
from hilctl.messages.trackers import Body, Poses

RATE = 90
LAG, TREMOR_LEFT, RECENTRE = 0.015, 0.25, 0.001
SWINGS = [(0.05, 0.5), (0.03, 1.0), (0.01, 2.0), (0.02, 0.25), (0.005, 0.5)]
"""Amplitude in metres, and frequency."""


def reference(hand, seconds, then=lambda puppet: None):
    """The times, and the y of the setpoints sent to the arm, while the gripped hand's y is `hand(t)`."""
    tracker = TrackerConfig(driver="sim-tracker", options={"rate": RATE, "bodies": {"hand": [0, 0, 0]}})
    with simulate(msgspec.structs.replace(load_cell("sim"), trackers={"vr": tracker})) as cell:
        puppet = Puppet(cell.link, "vr", "hand")
        cell.teleop()
        puppet.release()
        puppet.press()
        t = np.arange(0, seconds, 0.001)
        start, stream = cell.link.now(), cell.link.subscribe("setpoint")
        puppet.play(Trajectory(t, np.outer(hand(t), [0, 1, 0])), wait=False)
        assert cell.status().clutch
        then(puppet)
        cell.sleep(seconds)
        setpoints = stream.take()
        y = tool_poses(cell.arm(), [setpoint.q for setpoint in setpoints])[:, 1]
    return np.array([setpoint.stamp for setpoint in setpoints]) - start, y - y[0]


def lag(amplitude, frequency):
    """The delay at which the hand's path best fits the reference's."""

    def hand(t):
        return amplitude * (1 - np.cos(2 * np.pi * frequency * np.maximum(t, 0)))

    t, y = reference(hand, 4)
    delays = np.arange(0, 0.2, 0.0005)
    return delays[np.argmin([np.std(hand(t - delay) - y) for delay in delays])]


def tremor_left(frequency):
    t, y = reference(lambda t: 0.0005 * np.sin(2 * np.pi * frequency * t), 3)
    return np.ptp(y[t > 1]) / 0.001


def costs():
    """Seconds for one `observe` and one `steer`."""
    warm_up()
    teleop, here, twist = Clutch(1.0, None, 0.001), np.array([0.0, 0, 0, 0, 0, 0, 1]), np.zeros(6)
    for grip in (0.0, 1.0):
        hand = Body((0.0, 0.0, 0.0), (0.0, 0.0, 0.0, 1.0), True, {"grip": grip})
        teleop.observe(poses := Poses("vr", 0, 0.0, {"hand": hand}, aligned=True), 0.0)
    calls = [lambda: teleop.observe(poses, 0.0), lambda: teleop.steer(0.0, here, twist)]
    times = [min(timeit.repeat(call, number=2000, repeat=9)) / 2000 for call in calls]
    assert teleop.engaged
    return times


def main():
    missed = False
    for amplitude, frequency in SWINGS:
        seconds = lag(amplitude, frequency)
        print(f"lag, ±{amplitude * 1e3:.0f} mm at {frequency} Hz: {seconds * 1e3:.1f} ms")
        missed |= seconds > LAG
    for frequency in (6, 8, 12):
        print(f"0.5 mm tremor at {frequency} Hz: {(left := tremor_left(frequency)):.0%} is left")
        missed |= left > TREMOR_LEFT
    moved = abs(reference(np.zeros_like, 0.5, then=Puppet.recentre)[1]).max()
    print(f"recentre with the grip held: {moved * 1e3:.3f} mm")
    print("observe: {:.1f} µs; steer: {:.1f} µs".format(*np.multiply(costs(), 1e6)))
    return int(missed or moved > RECENTRE)


if __name__ == "__main__":
    sys.exit(main())
