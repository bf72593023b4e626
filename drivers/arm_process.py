"""The arm's process: the host, on the bus, at the cell's rate or in step with the robot."""

import errno
import hashlib
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from hilctl.bus import Bus
from hilctl.config import SCENE, ArmConfig, CellConfig
from hilctl.errors import RefusedError
from hilctl.runtime import realtime

from .host import ArmHost
from .interface import find_driver
from .kinematics import compile_kernels


def warm_up(config: CellConfig) -> None:
    compile_kernels()
    if hasattr(driver := find_driver(config.arm.driver), "warm_up"):
        driver.warm_up(config)
    realtime.lock_memory()


def serve(config: CellConfig, bus: Bus, name: str) -> None:
    """Runs until the process is told to exit, and brakes the arm before it does."""
    with claim(config.arm):
        states, setpoints = bus.publisher("state"), bus.latest("setpoint")
        revived = bus.running("control") or bus.running("teach")  # at the start, they wait for the arm
        with closing(ArmHost(config, revived)) as host:
            requests = bus.server(name)
            simulator: Any = host.driver if config.arm.driver == "sim" else None
            scene = bus.publisher("poses", SCENE) if simulator else None
            realtime.enter()
            wait = getattr(host.driver, "await_reading", None)
            pacer = realtime.DevicePacer(config.rate, wait) if wait else realtime.Pacer(config.rate)
            while True:
                pacer.wait()
                setpoint = setpoints.take()
                state = host.step(bus.now(), setpoint)
                if not (simulator and simulator.loses_state()):
                    states.send(state)
                if scene and (poses := simulator.scene_poses(state)):
                    scene.send(poses)
                requests.serve(host)


@contextmanager
def claim(arm: ArmConfig) -> Iterator[None]:
    """Keep every other cell on this machine off the robot at `arm.host`, whoever's it is.

    The lock is a name in the abstract socket namespace: it needs no file that all users may write,
    and the kernel frees it however the process ends.
    """
    if arm.host is None:
        yield
        return
    address = arm.host
    with suppress(OSError, UnicodeError):  # the driver reports an unknown host
        address = socket.gethostbyname(address)
    with socket.socket(socket.AF_UNIX) as lock:
        try:
            lock.bind(f"\0hilctl-arm-{hashlib.sha256(f'{arm.driver} {address}'.encode()).hexdigest()}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise RefusedError(
                f"another cell is driving the arm at {arm.host}; stop that one first"
            ) from None
        yield
