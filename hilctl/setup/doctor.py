"""Checks a cell without moving it. See `docs/doctor.md`."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from copy import deepcopy
from pathlib import Path
from pkgutil import resolve_name

from hilctl.arms.arm import Arm
from hilctl.arms.tuning import difference, is_bounded
from hilctl.bus import Bus
from hilctl.cellfile import load_cell
from hilctl.client.arm import ArmClient
from hilctl.config import CellConfig
from hilctl.errors import HilctlError, NoAnswerError, RefusedError
from hilctl.files import commissionings
from hilctl.findings import Finding
from hilctl.messages.commissioning import Commissioning
from hilctl.messages.control import GetCommissioning
from hilctl.messages.trackers import DescribeTracker, TrackerInfo
from hilctl.network.keys import identify
from hilctl.runtime import realtime
from hilctl.runtime.interrupts import check_interrupts

_TIMING_SECONDS = 1.0
_TRACKER_TIMEOUT = 2.0
_LATE_SHARE = 0.01
_QUIETER = "Close what else loads this computer, and boot a PREEMPT_RT kernel"


def examine(bus: Bus, cell: str | None = None, host: str | None = None) -> Iterator[Finding]:
    """By default the running cell, or else `sim`. A running cell is only asked: its devices are its own."""
    running = ArmClient(bus) if bus.running("supervisor") else None
    current = running.config() if running else None
    config = deepcopy(current) if current and cell is None else load_cell(cell or "sim")
    if current and current.arm.driver == config.arm.driver:
        config.arm.host = config.arm.host or current.arm.host
    config.arm.host = host or config.arm.host
    if config.arm.driver == "sim" and host:
        yield Finding(
            "problem",
            f"the simulated arm has no address, so {host} was not checked",
            "Name the robot's cell, as in `hilctl doctor franka --host ADDRESS`",
        )
    elif running and current == config:
        yield from _running(running, config, identify(config, bus.home) if config.machines else None)
    else:
        yield Finding("ok", f"the cell is valid: {config.arm.model} on the {config.arm.driver} driver")
        yield from _arm(config)
        yield _stored_commissioning(bus.home, config)
        yield from _scheduling(config)
        if config.arm.host:
            yield from check_interrupts(config.arm.host)
        for name in config.trackers:
            if running:
                yield Finding(
                    "warning", f"the tracker {name} was not checked", "Stop the cell that is running"
                )
            else:
                yield from _idle_tracker(bus, config, name)


def _running(cell: ArmClient, config: CellConfig, machine: str | None) -> Iterator[Finding]:
    yield Finding("ok", f"the cell is running: {config.arm.model} on the {config.arm.driver} driver")
    processes = cell.processes()
    if starting := [
        name for name, each in processes.items() if each.state == "starting" and name != "console"
    ]:
        yield Finding("warning", f"{', '.join(starting)}: still starting", "Try again when the cell is ready")
        return
    status = cell.status()
    for name, process in processes.items():
        if process.problem:
            away = process.state == "unreachable"
            fix = "Check the network, and `hilctl up` there" if away else "Run `hilctl recover`"
            yield Finding("problem", f"{name} is {process.state}: {process.problem}", fix)
    if status.fault:
        yield Finding("problem", f"the arm has a fault: {status.fault}", "Run `hilctl recover`")
    else:
        yield Finding("ok", f"the arm answers, in {status.mode} mode")
    with suppress(NoAnswerError):  # the dead process has been reported
        if in_control := cell.ask(GetCommissioning()):
            yield _commissioning(in_control, config, cell.arm())
        elif (on_disk := _stored_commissioning(cell.link.home, config)).level == "ok":
            yield Finding("warning", "control started without the stored commissioning", "Restart the cell")
        else:
            yield on_disk
    with suppress(KeyError, ProcessLookupError, FileNotFoundError):
        control = processes["control"]
        if control.state == "running" and control.machine == machine:  # elsewhere, its pid means nothing
            yield _priority(os.sched_getparam(control.pid).sched_priority > 0)
            yield _memory(realtime.has_locked_memory(control.pid))
            if config.arm.host:
                yield from check_interrupts(config.arm.host)
    late = f"{status.late_ticks:,} of {status.ticks:,} ticks were late"
    yield (
        Finding("warning", late, _QUIETER)
        if status.late_ticks > _LATE_SHARE * status.ticks
        else Finding("ok", late)
    )
    for name in config.trackers:
        try:
            yield from _tracker(name, cell.ask(DescribeTracker(name)))
        except HilctlError as error:
            yield Finding("problem", f"the tracker {name}: {error}")


def _arm(config: CellConfig) -> list[Finding]:
    try:
        driver = resolve_name("hilctl.drivers.interface:find_driver")(config.arm.driver)
        if not hasattr(driver, "diagnose"):
            return [Finding("warning", f"the {config.arm.driver} driver loads, but cannot check its robot")]
        with resolve_name("hilctl.drivers.arm_process:claim")(config.arm):
            return list(driver.diagnose(config))
    except RefusedError as error:
        return [Finding("problem", f"the robot was left alone: {error}")]
    except HilctlError as error:
        return [Finding("problem", str(error))]


def _stored_commissioning(home: Path, config: CellConfig) -> Finding:
    try:
        return _commissioning(commissionings.load(home, config), config, None)
    except HilctlError as error:
        return Finding("problem", str(error))


def _commissioning(measured: Commissioning | None, config: CellConfig, arm: Arm | None) -> Finding:
    if measured is None:
        what = "the cell has not been commissioned: it is safe, but follows a path less exactly"
    elif changed := difference(measured, config, arm):
        what = f"the cell has changed since it was commissioned, so that result is not used: {changed}"
    elif arm and is_bounded(measured, arm, config):
        what = "the stored commissioning has figures beyond their bounds, so control uses the nearest allowed"
    else:
        return Finding("ok", f"the cell was commissioned on {measured.date}")
    return Finding("warning", what, "Run `hilctl commission`")


def _scheduling(config: CellConfig) -> Iterator[Finding]:
    with ThreadPoolExecutor(1) as own_thread:
        granted, delays = own_thread.submit(_time_a_loop, config.rate).result()
    yield _priority(granted)
    yield _memory(realtime.may_lock_memory())
    usual, worst = delays[int((1 - _LATE_SHARE) * len(delays))], delays[-1]
    what = f"a {config.rate} Hz loop wakes up to {1000 * worst:.2f} ms late (99%: {1000 * usual:.2f} ms)"
    if worst >= config.watchdog:
        yield Finding(
            "problem", f"{what}, which would trip the {1000 * config.watchdog:g} ms watchdog", _QUIETER
        )
    elif usual > 0.5 / config.rate:
        yield Finding("warning", what, _QUIETER)
    else:
        yield Finding("ok", what)


def _time_a_loop(rate: int) -> tuple[bool, list[float]]:
    """Whether this thread got real-time priority, and by how much it woke late, in rising order."""
    if realtime.wanted():
        with suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(realtime.PRIORITY))
    pacer, delays = realtime.Pacer(rate), []
    end = pacer.deadline + _TIMING_SECONDS
    while (due := pacer.deadline) < end:
        pacer.wait()
        delays.append(time.monotonic() - due)
    return os.sched_getparam(0).sched_priority > 0, sorted(delays)


def _priority(granted: bool) -> Finding:
    if granted:
        return Finding("ok", "real-time priority is granted")
    what = "the loops have no real-time priority, so other programs can delay them"
    return Finding("warning", what, _how_to_grant("rtprio 99"))


def _memory(granted: bool) -> Finding:
    if granted:
        return Finding("ok", "locking memory is granted")
    what = "the loops cannot lock their memory, so a tick may have to wait for the disk"
    return Finding("warning", what, _how_to_grant("memlock unlimited"))


def _how_to_grant(limit: str) -> str:
    if not realtime.wanted():
        return "Unset HILCTL_REALTIME"
    return f"Add `USER - {limit}`, with your user name, to /etc/security/limits.conf, and log in again"


def _idle_tracker(bus: Bus, config: CellConfig, name: str) -> Iterator[Finding]:
    if (machine := config.trackers[name].machine) not in (None, "arm"):
        yield Finding("warning", f"the tracker {name} is on {machine}", "Check it once the cell is running")
        return
    try:
        with closing(
            resolve_name("hilctl.drivers.trackers.host:TrackerHost")(config, name, bus.home)
        ) as host:
            deadline = bus.now() + _TRACKER_TIMEOUT
            while not any(poses.bodies for poses in host.step(bus.now())) and bus.now() < deadline:
                host.driver.wait(0.01)
            info = host.handle(DescribeTracker(name))
    except HilctlError as error:
        yield Finding("problem", f"the tracker {name}: {error}")
    else:
        yield from _tracker(name, info)


def _tracker(name: str, info: TrackerInfo) -> Iterator[Finding]:
    seen = [body for body, tracked in info.bodies.items() if tracked]
    if info.links and not seen:  # a headset joins a running cell, whenever its user likes
        yield Finding("ok", f"the tracker {name} waits for a headset")
    elif info.problem:
        yield Finding("problem", f"the tracker {name}: {info.problem}")
    elif seen:
        yield Finding("ok", f"the tracker {name} sees {', '.join(seen)}")
    else:
        yield Finding("warning", f"the tracker {name} sees no body", "Bring one into its view")
    if info.calibrated:
        yield Finding("ok", f"the tracker {name} is calibrated")
    elif not info.links:
        yield Finding("warning", f"the tracker {name} is not calibrated", "Run `hilctl calibrate`")
