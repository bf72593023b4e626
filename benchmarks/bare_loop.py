"""The yardstick: two processes that pass a state and a setpoint with pyzmq and msgpack, and do no more."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import msgpack
import msgspec
import zmq

from hilctl.bus.sockets import open_socket
from hilctl.messages.arm import ArmState, Setpoint
from hilctl.runtime import realtime

RATE = 1000
REAL_TIME = {"HILCTL_REALTIME": os.environ.get("HILCTL_REALTIME", "1")}
THIS = [sys.executable, __file__]


def bare_sockets(folder, sends, takes):
    out, into = open_socket("streams", zmq.PUB), open_socket("streams", zmq.SUB)
    out.bind(f"ipc://{folder}/{sends}")
    into.conflate, into.rcvtimeo = 1, 1000
    into.subscribe(b"")
    into.connect(f"ipc://{folder}/{takes}")
    return out, into


def bare_control(folder):
    """Echoes each state as a setpoint. Late is what control calls late: skipped, or over a period old."""
    out, into = bare_sockets(folder, "setpoint", "state")
    setpoint = msgspec.to_builtins(Setpoint(0, 0.0, 0, 0, [0.1] * 7, [0.1] * 7, [0.1] * 7))
    into.rcvtimeo, last, late = -1, None, 0
    realtime.enter()
    while True:
        state = msgpack.unpackb(into.recv())
        if last is not None:
            late += state["seq"] - last - 1 + (time.monotonic() - state["stamp"] > 1 / RATE)
        last, setpoint["answers"], setpoint["epoch"] = state["seq"], state["seq"], late
        out.send(msgpack.packb(setpoint))


def bare_arm(folder, seconds, timed):
    out, into = bare_sockets(folder, "state", "setpoint")
    state = msgspec.to_builtins(
        ArmState(0, 0.0, 0, [0.1] * 7, [0.1] * 7, (0.1,) * 3, (0.1,) * 4, (0.1,) * 6, 0.1)
    )

    def publish():
        state["seq"] += 1
        state["stamp"] = time.monotonic()
        out.send(msgpack.packb(state))

    granted = realtime.enter()
    while not into.poll(10):
        publish()
    time.sleep(0.1)
    late_before = (answer := msgpack.unpackb(into.recv()))["epoch"]
    pacer, delays, end = realtime.Pacer(RATE), [], time.monotonic() + float(seconds)
    while pacer.deadline < end:
        pacer.wait()
        began = time.perf_counter()
        publish()
        if timed == "timed":
            while (answer := msgpack.unpackb(into.recv()))["answers"] != state["seq"]:
                pass
            delays.append(time.perf_counter() - began)
        elif into.poll(0):  # as a driver does, it takes whatever has come
            answer = msgpack.unpackb(into.recv())
    late = pacer.missed + answer["epoch"] - late_before  # the echo sends its count as the epoch
    print(json.dumps({"delays": delays, "late": late, "end": end, "fifo": granted.fifo}))


class BareLoop(NamedTuple):
    arm: subprocess.Popen
    echo: subprocess.Popen

    def running(self):
        return self.arm.poll() is None

    def figures(self):
        """Waits for the loop to end."""
        return json.load(self.arm.stdout)


@contextmanager
def bare_loop(seconds, timed, core):
    start = partial(
        subprocess.Popen, env=os.environ | REAL_TIME, preexec_fn=lambda: os.sched_setaffinity(0, {core})
    )
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        start([*THIS, "bare_control", folder]) as echo,
        start([*THIS, "bare_arm", folder, str(seconds), timed], stdout=subprocess.PIPE) as arm,
    ):
        try:
            yield BareLoop(arm, echo)
        finally:
            echo.kill()
            arm.kill()


if __name__ == "__main__":
    {"bare_control": bare_control, "bare_arm": bare_arm}[sys.argv[1]](*sys.argv[2:])
