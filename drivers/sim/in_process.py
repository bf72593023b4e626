"""A whole cell in this process and in simulated time: deterministic, and as fast as it can be computed."""

import os
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast
from weakref import finalize

from msgspec import structs

from hilctl.bus import wire
from hilctl.bus.topics import STATUS_RATE, find_topic
from hilctl.cellfile import load_cell
from hilctl.client import Cell
from hilctl.config import CellConfig
from hilctl.control.controller import Controller
from hilctl.errors import InputError, NoAnswerError, NotFoundError
from hilctl.files.commissionings import load_or_warn
from hilctl.link import Progress, Service, silent
from hilctl.messages import Ping, Reply, Request
from hilctl.messages.arm import Setpoint
from hilctl.messages.supervisor import GetConfig, GetProcesses, Process, Revive
from hilctl.messages.trackers import Poses
from hilctl.rehearsal import on_simulator
from hilctl.teach.service import Teach

from ..host import ArmHost
from ..trackers.host import TrackerHost
from .driver import SimDriver


def simulate(
    cell: str | os.PathLike[str] | CellConfig = "sim",
    home: str | os.PathLike[str] | None = None,
    arm: str | None = None,
    **options: Any,
) -> Cell:
    """A simulated cell with the verbs of a real one. Time passes only while a call waits for it.

    Args:
        cell: A shipped cell's name, the path of a cell file, or its contents. A real robot's cell
            keeps its rate and limits.
        home: The folder of the library. By default, a temporary one.
        arm: An arm's name or a URDF, in place of the cell's.
        options: The simulator's `[arm.options]`, such as `realism` and `seed`, in place of the cell's.
    """
    if not isinstance(cell, CellConfig):
        cell = load_cell(cell if isinstance(cell, str) else Path(cell))
    cell = on_simulator(cell)
    cell.arm = structs.replace(cell.arm, model=arm or cell.arm.model, options=cell.arm.options | options)
    return Cell(SimulatedLink(cell, None if home is None else Path(home).expanduser()))


class SimulatedLink:
    """
    Attributes:
        arm_host, controller, trackers, cameras, teach: What would otherwise be processes.
    """

    real_time = False

    def __init__(self, config: CellConfig, home: Path | None) -> None:
        self.config = config
        self._ticks = 0
        self._owed = 0.0
        self._setpoint: Setpoint | None = None
        self.cameras: dict[str, Any] = {}
        self._streams: dict[str, dict[int, list[Any]]] = {}
        self._services: dict[str, Service] = {"supervisor": self}
        with ExitStack() as stack:
            self.home = home or Path(stack.enter_context(TemporaryDirectory(prefix="hilctl-")))
            stack.callback(self._services.clear)
            self.arm_host = stack.enter_context(closing(ArmHost(config)))
            self._simulator = cast(SimDriver, self.arm_host.driver)
            self.controller = Controller(config, lambda: self.arm_host.arm, load_or_warn(self.home, config))
            self.trackers = {
                name: stack.enter_context(closing(TrackerHost(config, name, self.home)))
                for name in config.trackers
            }
            self._services |= {f"tracker.{name}": host for name, host in self.trackers.items()}
            self._services |= {"arm": self.arm_host, "control": self.controller}
            teach = Teach(config, self, self.home)
            self._services["teach"] = self.teach = stack.enter_context(closing(teach))
            for name, camera in config.cameras.items():
                from ..cameras.host import CameraHost  # it needs an extra

                self.cameras[name] = stack.enter_context(closing(CameraHost(name, camera, self)))
                self._services[f"camera.{name}"] = self.cameras[name]
            self.sleep(0.02 + max((1 / camera.fps for camera in config.cameras.values()), default=0))
            self._parts = stack.pop_all()

    def ask(self, request: Request[Reply], progress: Progress = silent) -> Reply:
        if not self._services:
            raise NoAnswerError("this simulated cell has been closed")
        if request.service not in self._services:
            raise NotFoundError(f"this cell has no {request.service}; it has {', '.join(self._services)}")
        # As on the bus, the request is copied and its types are checked.
        request = wire.decode_body(wire.encode(0, type(request).__name__, request), type(request))
        service = self._services[request.service]
        reply = None if isinstance(request, Ping) else service.handle(request, progress)
        self._publish("poses", self.controller.user_poses())
        return cast(Reply, reply)

    def subscribe(self, topic: str) -> "_Stream":
        find_topic(topic)
        return _Stream(self, self._streams.setdefault(topic, {}))

    def now(self) -> float:
        return self._ticks / self.config.rate

    def sleep(self, seconds: float) -> None:
        if not seconds < float("inf"):
            raise InputError(f"a simulated cell cannot sleep for {seconds} s")
        self._owed += max(seconds, 0.0) * self.config.rate
        ticks = round(self._owed)
        self._owed -= ticks
        for _ in range(ticks):
            self.step()

    def step(self) -> None:
        """One tick of the whole cell."""
        if not self._services:
            raise NoAnswerError("this simulated cell has been closed")
        self._ticks += 1
        now = self.now()
        state, self._setpoint = self.arm_host.step(now, self._setpoint), None
        if not self._simulator.loses_state():
            self._setpoint = self.controller.tick(now, state)
            self._publish("state", state)
            self._publish("setpoint", self._setpoint)
        if boxes := self._simulator.scene_poses(state):
            self._deliver_poses(boxes)
        for tracker in self.trackers.values():
            for poses in tracker.step(now):
                self._deliver_poses(poses)
        self._publish("poses", self.controller.user_poses())
        if self._ticks * STATUS_RATE % self.config.rate < STATUS_RATE:
            self._publish("status", self.controller.status())
            for camera in self.cameras.values():
                while picture := camera.capture():
                    self._publish("pictures", picture)
            self.teach.poll()
            self.teach.attend()

    def close(self) -> None:
        self._parts.close()

    def handle(self, request: Request[Any], progress: Progress = silent) -> Any:
        """Stand in for the supervisor."""
        match request:
            case GetConfig():
                return self.config
            case GetProcesses():
                names = [name for name in self._services if name != "supervisor"]
                return dict.fromkeys(names, Process(os.getpid(), "running"))
            case Revive():
                return []
        raise InputError(f"a simulated cell knows no request {type(request).__name__}")

    def _deliver_poses(self, poses: Poses) -> None:
        self.controller.observe(poses)
        self._publish("poses", poses)

    def _publish(self, topic: str, sample: object) -> None:
        if sample is not None and (queues := self._streams.get(topic)):
            for queue in tuple(queues.values()):  # the garbage collector may close one meanwhile
                queue.append(sample)


class _Stream:
    def __init__(self, link: SimulatedLink, queues: dict[int, list[Any]]) -> None:
        self._link, self._waiting = link, queues.setdefault(id(self), [])
        self._leave = finalize(self, queues.pop, id(self))

    def take(self, timeout: float = 0.0) -> list[Any]:
        deadline = self._link.now() + timeout
        while not self._waiting and self._link.now() < deadline:
            self._link.step()
        samples = self._waiting.copy()
        self._waiting.clear()
        return samples

    def close(self) -> None:
        self._leave()
