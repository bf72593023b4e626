"""The one process that loads ur-rtde. The driver starts it, and kills it at the first doubt.

The library can crash, spin, block for seconds, and reconnect unasked. Here none of that
takes the arm's process with it. After any stop, a worker never commands the robot again.
"""

import math
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import msgspec
from rtde_control import RTDEControlInterface
from rtde_io import RTDEIOInterface
from rtde_receive import RTDEReceiveInterface

from hilctl.errors import DeviceError

from .conditions import BUSY, CHOOSE_REMOTE, PLAYING, ROBOT_MODES, RUNNING, SAFETY_MODES, STOPPED, hindrance
from .dashboard import Dashboard, soon
from .grippers import Digital, Robotiq, URGripper
from .options import ROBOTIQ
from .polyscope_x import PolyScopeX
from .wire import LARGEST, MoveFingers, News, Order, RTDEState, Servo, Settings, Tare, ToolLoad, WorkerFailure
from .zero import SensorZero

OUTPUTS = [
    *("timestamp", "actual_q", "actual_qd", "actual_TCP_pose", "actual_TCP_force"),
    *("speed_scaling", "target_speed_fraction", "robot_mode", "safety_mode", "runtime_state"),
    *("payload", "payload_cog", "actual_digital_output_bits"),
]
PRIORITY = 70
"""Below the arm's and control's, which a spinning library must not starve."""
_SETTLING = 0.15
"""Seconds in which the servo's goal passes from where freedrive ended to the commanded place."""
_ORPHANED = 30
_SCRIPT_TIMEOUT, _POLL = 5.0, 0.005


class RTDEWorker:
    def __init__(self, link: socket.socket, settings: Settings) -> None:
        self._link, self._settings = link, settings
        self._fault: str | None = None
        self._gripper_fault: str | None = None
        """Leaves the robot under command, so that the host can brake it."""
        self._control: Any = None
        self._mode = "idle"
        self._ready = self._closed = False
        self._zero = SensorZero(Path(settings.zero_record)) if settings.zero_record else None
        self._offset = [0.0] * 6
        host, options = settings.host, settings.options
        self._receive = RTDEReceiveInterface(host, settings.rate, OUTPUTS, rt_priority=PRIORITY)
        self._gripper = URGripper()
        if options.gripper in ROBOTIQ:
            self._gripper = Robotiq(host, options.gripper, settings.watchdog)
        elif options.gripper == "digital":
            self._gripper = Digital(options, RTDEIOInterface(host), self._receive)
        self._gripper.poll()
        self._fault = self._hindrance()
        self._start(self._report)
        if self._fault is None:
            self._start_script()
        self._settle_zero(_SCRIPT_TIMEOUT)
        send(link, ToolLoad(self._receive.getPayload(), tuple(self._receive.getPayloadCog())))
        self._ready = True

    def run(self) -> None:
        """Obey until the driver closes the link or dies, then leave the robot standing and free."""
        self._start(self._work_gripper)
        if self._zero:
            self._start(self._keep_zero)
        if os.sched_getscheduler(0) == os.SCHED_FIFO:
            # A command spins until the library's own thread has received the robot's answer.
            os.sched_setparam(0, os.sched_param(PRIORITY - 1))
        while not self._closed:
            orders = self._orders()
            signal.alarm(_ORPHANED)
            newest = next((order for order in reversed(orders) if isinstance(order, Servo)), None)
            for order in orders:
                stops = isinstance(order, MoveFingers) and order.grip.stop  # they outrun the robot's own stop
                if isinstance(order, Tare) and self._zero:
                    self._zero.tare(order.vouched)
                elif stops or (self._fault is None and (order is newest or not isinstance(order, Servo))):
                    self._obey(order)
        if self._fault is None:
            self._fault = "the driver has closed"
            self._enter("idle")
            self._control.stopScript()
        self._settle_zero(0.5)

    def _start(self, job: Callable[[], None]) -> None:
        threading.Thread(target=last_resort, args=(self._link, job), daemon=True).start()

    def _start_script(self) -> None:
        settings, receive = self._settings, self._receive
        # The library would kill it. A worker whose driver has died needs a moment to end its own.
        if not soon(lambda: receive.getRuntimeState() == STOPPED, settings.watchdog + 0.2):
            raise DeviceError("; ".join(BUSY))
        # An upload by the constructor would hold Python's lock, so that the force could not be watched
        # across the start. Made so, the library does not upload its script unasked either.
        flags = RTDEControlInterface.FLAG_NO_WAIT
        control = RTDEControlInterface(settings.host, settings.rate, flags, rt_priority=PRIORITY)
        _send_without_delay()
        if self._zero:
            self._zero.expect_start()
        self._settle_zero(_SCRIPT_TIMEOUT)
        control.reuploadScript()

        def started() -> bool:
            """The two connections have their own packets, and both must show the script."""
            return bool(control.isProgramRunning() and receive.getRuntimeState() == PLAYING)

        if not soon(started, _SCRIPT_TIMEOUT, _POLL):
            if self._zero:
                self._zero.starting = False
                self._zero.save()
            raise DeviceError(
                self._hindrance() or f"the robot did not start hilctl's program; {CHOOSE_REMOTE}"
            )
        self._control = control
        time.sleep(3 / settings.rate)

    def _settle_zero(self, seconds: float) -> None:
        if zero := self._zero:
            soon(lambda: zero.settled, seconds, _POLL)
            zero.save()

    def _orders(self) -> list[Order]:
        """All that wait. Once the driver has gone, nothing may move, but a payload and a tare count."""
        orders: list[Order] = []
        while not self._closed:
            try:
                packet = self._link.recv(LARGEST, socket.MSG_DONTWAIT if orders else 0)
            except BlockingIOError:
                return orders
            except ConnectionResetError:  # it left samples unread; its last orders are still to come
                continue
            if packet:
                orders.append(msgspec.msgpack.decode(packet, type=Order))
            else:
                self._closed = True
        return [order for order in orders if isinstance(order, ToolLoad | Tare)]

    def _obey(self, order: Order) -> None:
        match order:
            case Servo(guide=True):
                self._enter("guide")
                self._insist(self._control.kickWatchdog())
            case Servo(q, answers=answers):
                self._await_packet(answers)
                self._servo(q)
            case MoveFingers(grip):
                self._gripper.wanted = grip
            case ToolLoad(mass, (x, y, z)):
                # To the robot's script, a centre of exactly zero means the old one.
                self._insist(self._control.setPayload(mass, [x, y, z or 1e-9]))

    def _await_packet(self, after: float) -> None:
        """A target leaves as the robot's next cycle begins, so that the host's jitter does not reach it."""
        period = 1 / self._settings.rate
        soon(lambda: self._receive.getTimestamp() != after, 2 * period, 0.05 * period)

    def _servo(self, q: list[float]) -> None:
        options, period = self._settings.options, 1 / self._settings.rate
        if self._mode != "servo":
            self._enter("servo")
            # A hand goes on moving the arm in the cycles that it takes to end freedrive.
            self._offset = [at - goal for at, goal in zip(self._receive.getActualQ(), q, strict=True)]
        self._offset = [offset * math.exp(-period / _SETTLING) for offset in self._offset]
        goal = [angle + offset for angle, offset in zip(q, self._offset, strict=True)]
        if self._fault is None:
            self._insist(self._control.servoJ(goal, 0.0, 0.0, period, options.lookahead, options.gain))

    def _enter(self, mode: str) -> None:
        control = self._control
        if mode == self._mode:
            return
        if self._mode == "idle":  # only now, since nothing would have fed it earlier
            self._insist(control.setWatchdog(1 / self._settings.watchdog))
        else:
            self._insist(control.servoStop() if self._mode == "servo" else control.endTeachMode())
        if mode == "guide" and self._fault is None:
            self._insist(control.teachMode())
        self._mode = mode

    def _insist(self, succeeded: bool) -> None:
        """The library says only False. The state, a moment later, says why."""
        if not succeeded:
            time.sleep(0.05)
            self._stop(self._hindrance() or "the robot does not take commands; see the log on its pendant")

    def _stop(self, reason: str) -> None:
        """A paused script would go on when a safeguard clears, so it is ended."""
        if self._fault is None:
            self._fault = reason
            threading.Thread(target=self._end_script, daemon=True).start()

    def _end_script(self) -> None:
        with suppress(DeviceError):
            (PolyScopeX if self._settings.polyscope_x else Dashboard)(self._settings.host).stop_program()

    def _hindrance(self) -> str | None:
        safety, robot = self._receive.getSafetyMode(), self._receive.getRobotMode()
        if found := hindrance(SAFETY_MODES.get(safety, str(safety)), ROBOT_MODES.get(robot, str(robot))):
            return "; ".join(found)
        if self._control and self._receive.getRuntimeState() != PLAYING:
            return "hilctl's program on the robot was stopped: from the pendant, or by a break in the link"
        return None

    def _report(self) -> None:
        """Each sample sets off a cycle of the host."""
        receive, zero, period, sent = self._receive, self._zero, 1 / self._settings.rate, None
        while receive.isConnected():
            if (stamp := receive.getTimestamp()) == sent:
                time.sleep(0.05 * period)
                continue
            if hindered := self._hindrance():
                self._stop(hindered)
            sample = RTDEState(
                stamp,
                receive.getActualQ(),
                receive.getActualQd(),
                receive.getActualTCPPose(),
                receive.getActualTCPForce(),
                0,
                None,
                receive.getSpeedScaling() * receive.getTargetSpeedFraction(),
                *self._gripper.state,
                self._fault or self._gripper_fault,
            )
            started, powered = receive.getRuntimeState() != STOPPED, receive.getRobotMode() == RUNNING
            if receive.getTimestamp() != stamp:  # the values are of two packets
                continue
            if zero:
                sample.wrench = zero.correct(sample.wrench, sample.pose[3:], started, powered)
                sample.tares, sample.doubt = zero.tares, zero.doubt
            if self._ready:
                send(self._link, sample)
            sent = stamp
            time.sleep(0.4 * period)
        raise DeviceError(f"the link to the robot at {self._settings.host} is lost; check the cable")

    def _keep_zero(self) -> None:
        """In a thread of its own, since a write can stall."""
        while self._zero and not self._closed:
            time.sleep(0.05)
            self._zero.save()

    def _work_gripper(self) -> None:
        while True:
            time.sleep(0.02)
            try:
                self._gripper.poll()
            except DeviceError as error:
                self._gripper_fault = str(error)
                return


def _send_without_delay() -> None:
    """ur-rtde's TCP_NODELAY is lost as it connects. After one stall, Nagle's algorithm then holds each
    target back for a cycle, until two leave together.

    The library does not show its sockets, so this goes through all that the process has open.
    """
    for file in filter(Path.is_socket, Path("/proc/self/fd").iterdir()):
        with suppress(OSError), socket.fromfd(int(file.name), socket.AF_INET, socket.SOCK_STREAM) as copy:
            copy.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def send(link: socket.socket, news: News) -> None:
    with suppress(ConnectionError):  # the main thread finds the driver gone, and stops the robot
        link.send(msgspec.msgpack.encode(news))


def last_resort(link: socket.socket, job: Callable[[], None]) -> None:
    try:
        job()
    except DeviceError as error:
        _give_up(link, str(error))
    except Exception as error:
        # ur-rtde raises a plain RuntimeError for every cause, so only its text tells this one.
        if "already in use" in str(error):
            _give_up(
                link,
                "the robot's RTDE registers are taken; close any other RTDE client, "
                "and disable EtherNet/IP and PROFINET under Installation > Fieldbus",
            )
        _give_up(link, f"the link to the robot failed: {error}")


def _give_up(link: socket.socket, reason: str) -> NoReturn:
    send(link, WorkerFailure(reason[:1000]))
    os._exit(1)


def main() -> NoReturn:
    # The driver brakes through this process when the cell ends. The alarm ends it if all else fails.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.alarm(_ORPHANED)
    if os.environ.get("HILCTL_REALTIME") != "0":
        with suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(PRIORITY))
    link = socket.socket(fileno=int(sys.argv[1]))
    settings = msgspec.msgpack.decode(link.recv(LARGEST), type=Settings)
    workers = []  # outlives the call: the library's destructors sleep, and can hang or crash

    def work() -> None:
        workers.append(RTDEWorker(link, settings))
        workers[0].run()

    last_resort(link, work)
    os._exit(0)


if __name__ == "__main__":
    main()
