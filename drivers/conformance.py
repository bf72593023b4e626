"""Checks that an arm driver keeps its side of the interface. It moves the arm. See `docs/drivers.md`.

python -m hilctl.drivers.conformance CELL [--host ADDRESS]
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing

import numpy as np

from hilctl.cellfile import load_cell
from hilctl.config import CellConfig
from hilctl.errors import HilctlError
from hilctl.messages.arm import ArmState, DescribeArm, Grip, HaltArm, RecoverArm, SetPayload, Setpoint
from hilctl.runtime.realtime import Pacer

from .arm_process import claim
from .host import ArmHost
from .interface import Finding

SWING, SPEED = 0.08, 0.15
"""Each joint goes up to this many rad toward the middle of its range, at up to this many rad/s."""
STILL = 0.01
"""rad within which a compliant arm's friction may leave it."""


class NonconformanceError(Exception):
    pass


class NotOfferedError(Exception):
    """The driver lacks the optional part that a check is about."""


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise NonconformanceError(otherwise)


class Bench:
    """Plays control's part against a host."""

    def __init__(self, host: ArmHost, config: CellConfig, paced: bool) -> None:
        self.host, self.period, self.watchdog = host, 1 / config.rate, config.watchdog
        self.guide = False
        self.grip: Grip | None = None
        self.costs: list[float] = []
        self._pacer = Pacer(config.rate) if paced else None
        self._now, self._seq = 0.0, 0
        self.restart()
        middles = [(joint.lower + joint.upper) / 2 for joint in host.arm.joints]
        self.inward = np.where(self.q < middles, 1.0, -1.0)

    def restart(self) -> None:
        self.step(None)
        self.q = np.array(self.state.q)

    def step(self, setpoint: Setpoint | None) -> None:
        if self._pacer:
            self._pacer.wait()
        self._now += self.period
        started = time.perf_counter()
        self.state: ArmState = self.host.step(self._now, setpoint)
        self.costs.append(time.perf_counter() - started)

    def drive(self, seconds: float, start: float = 0.0, end: float = 0.0) -> None:
        """Stream setpoints whose speed goes evenly from `start` to `end`."""
        for speed in np.linspace(start, end, round(seconds / self.period) + 1)[1:]:
            state, dq = self.state, speed * self.inward
            self._seq += 1
            self.q = np.array(state.q) if self.guide else self.q + dq * self.period
            motion = self.q.tolist(), dq.tolist(), [0.0] * len(dq)
            self.step(
                Setpoint(self._seq, self._now, state.epoch, state.seq, *motion, self.guide, 1.0, self.grip)
            )
            expect(self.state.fault is None, f"it faulted: {self.state.fault}")

    def go_back(self, to: np.ndarray) -> None:
        speed = float(np.mean((to - self.q) * self.inward)) / 0.4
        self.drive(0.4, 0, speed)
        self.drive(0.4, speed, 0)

    def fall_silent(self, seconds: float) -> None:
        for _ in range(round(seconds / self.period)):
            self.step(None)

    def expect_at(self, q: np.ndarray, otherwise: str) -> None:
        distance = abs(q - self.state.q).max()
        expect(distance < STILL, f"{otherwise}: a joint is {distance:.3g} rad off")


def holds_still_from_the_start(bench: Bench) -> None:
    arm, state = bench.host.arm, bench.state
    expect(0 < arm.delay < 0.5, f"arm.delay is {arm.delay} s")
    expect((state.gripper is None) == (arm.gripper_width == 0), "arm.gripper_width and readings disagree")
    bench.fall_silent(0.1)
    bench.drive(0.1)
    bench.expect_at(bench.q, "it moved unasked")


def follows_with_its_stated_delay(bench: Bench) -> None:
    start, lags, speeds = bench.q, [], []
    bench.drive(0.2, 0, SPEED)
    for _ in range(20):
        bench.drive(max((SWING / SPEED - 0.2) / 20, bench.period), SPEED, SPEED)
        lags.append(np.median((bench.q - bench.state.q) * bench.inward) / SPEED + bench.period)
        speeds.append(np.median(bench.state.dq * bench.inward))
    bench.drive(0.2, SPEED, 0)
    bench.drive(0.3)
    bench.expect_at(bench.q, "it did not arrive")
    arm = bench.host.arm
    drag = (
        np.median([joint.friction / joint.stiffness for joint in arm.joints]) / SPEED if arm.compliant else 0
    )
    lag, speed = np.median(lags), np.median(speeds)
    expect(abs(speed - SPEED) < 0.4 * SPEED, f"it reports {speed:.3g} rad/s while turning at {SPEED}")
    slack = 0.01 + arm.delay / 2
    expect(
        -slack < lag - arm.delay < slack + drag, f"it lags {lag:.3f} s, and arm.delay is {arm.delay:.3f} s"
    )
    bench.go_back(start)


def guiding_starts_and_ends_without_a_jump(bench: Bench) -> None:
    bench.drive(0.2)
    start = np.array(bench.state.q)
    for guide in (True, False):
        bench.guide = guide
        for _ in range(10):
            bench.drive(0.03)
            bench.expect_at(start, "it moved; in guide mode, a wrong payload does that")


def stops_when_setpoints_do_and_recovers(bench: Bench) -> None:
    start = bench.q
    bench.drive(0.2, 0, SPEED)
    bench.fall_silent(bench.watchdog + 0.2)
    expect(bench.state.fault, "there is no fault")
    bench.expect_at(bench.q, "it did not stop")
    _recover(bench)
    bench.go_back(start)
    bench.drive(0.3)
    bench.expect_at(start, "it does not follow after recovering")


def recovers_from_a_halt_in_guide_mode(bench: Bench) -> None:
    bench.guide = True
    bench.drive(0.1)
    bench.host.handle(HaltArm("halted by the conformance suite"))
    bench.guide = False
    bench.fall_silent(0.1)
    _recover(bench)


def _recover(bench: Bench) -> None:
    stopped = np.array(bench.state.q)
    bench.host.handle(RecoverArm())
    bench.restart()
    bench.drive(0.1)
    bench.expect_at(stopped, "it moved on recovering")


def moves_its_gripper(bench: Bench) -> None:
    full = bench.host.arm.gripper_width
    if not full:
        raise NotOfferedError("has no gripper, so none was tried")
    for width in (0.9 * full, full):
        bench.grip = Grip(bench.state.grip_done + 1, width)
        for _ in range(200):
            if bench.state.grip_done != bench.grip.id:
                bench.drive(0.05)
        expect(bench.state.grip_done == bench.grip.id, "a grip was not reported done within 10 s")
        at = bench.state.gripper
        expect(at is not None and abs(at - width) < 0.15 * full, f"it is at {at} m when told {width:.3g} m")


def takes_a_payload_if_it_offers_to(bench: Bench) -> None:
    if not hasattr(bench.host.driver, "set_payload"):
        raise NotOfferedError("has no set_payload, so no payload was tried")
    tool = bench.host.arm.tool
    for mass in (tool.mass + 0.02, tool.mass):
        bench.host.handle(SetPayload(mass, tool.centre_of_mass))
        bench.drive(0.1)
        shown = bench.host.handle(DescribeArm()).tool.mass
        expect(abs(shown - mass) < 1e-3, f"its tool weighs {shown} kg after setting {mass} kg")


def never_blocks(bench: Bench) -> None:
    cost = statistics.median(bench.costs)
    expect(cost < bench.period / 2, f"a cycle takes {1000 * cost:.2f} ms, over half the period")


CHECKS: list[Callable[[Bench], None]] = [
    holds_still_from_the_start,
    follows_with_its_stated_delay,
    guiding_starts_and_ends_without_a_jump,
    stops_when_setpoints_do_and_recovers,
    recovers_from_a_halt_in_guide_mode,
    moves_its_gripper,
    takes_a_payload_if_it_offers_to,
    never_blocks,
]


def check_driver(config: CellConfig, paced: bool = True) -> Iterator[Finding]:
    """A finding for each check, up to the first that fails.

    `paced=False` suits a simulator whose time advances with each `read`.
    """
    with claim(config.arm), closing(ArmHost(config)) as host:
        bench = Bench(host, config, paced)
        for check in CHECKS:
            name = check.__name__.replace("_", " ")
            try:
                check(bench)
            except NotOfferedError as lack:
                name = str(lack)
            except (NonconformanceError, HilctlError) as error:
                yield Finding("problem", f"{name}: {error}")
                return
            yield Finding("ok", name)


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m hilctl.drivers.conformance", description="Check an arm driver."
    )
    parser.add_argument("cell", help="a shipped cell, or a cell file")
    parser.add_argument("--host", help="the robot's address")
    parser.add_argument("--move", action="store_true", help="agree that the arm and its gripper move")
    arguments = parser.parse_args()
    if not arguments.move:
        sys.exit(
            f"This turns every joint by {SWING} rad with no check of the workspace, and opens the gripper. "
            "Empty the gripper, clear 30 cm around the arm, and run it again with --move."
        )
    try:
        for finding in check_driver(load_cell(arguments.cell, arguments.host)):
            print(f"{finding.level:8}{finding.what}")
    except HilctlError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:  # the host has braked the arm on the way out
        sys.exit(130)
    sys.exit(finding.level != "ok")


if __name__ == "__main__":
    main()
