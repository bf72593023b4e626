"""The main program of each process of a cell. Its orders arrive on standard input."""

import faulthandler
import logging
import os
import signal
import sys
from importlib import import_module
from typing import NamedTuple

import msgspec

from hilctl.bus import Bus
from hilctl.config import CellConfig
from hilctl.errors import HilctlError, NoAnswerError
from hilctl.messages import Ping
from hilctl.runtime.garbage import uncollected
from hilctl.runtime.lifetime import end_with_parent

from .roles import Role


class Barrier(NamedTuple):
    """A pipe, shared by the processes that start together. It runs dry when all have arrived or died."""

    read: int
    write: int

    def arrive_and_wait(self) -> None:
        os.close(self.write)
        os.read(self.read, 1)
        os.close(self.read)


class ChildConfig(msgspec.Struct):
    config: CellConfig
    role: Role
    supervisor: int
    report: int
    """The file descriptor for the one line that says why the process ended."""
    barrier: Barrier | None


def main(name: str) -> int:
    arguments = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=ChildConfig)
    signal.signal(signal.SIGTERM, _leave)
    end_with_parent(signal.SIGTERM)
    if os.getppid() != arguments.supervisor:
        return 1
    faulthandler.enable()
    logging.basicConfig(format=f"{name}: %(message)s")
    try:
        with Bus() as bus:
            with uncollected():
                module = import_module(arguments.role.module)
                if hasattr(module, "warm_up"):
                    module.warm_up(arguments.config)
            if arguments.barrier:  # so that nothing is left to compile when the driver takes the arm
                arguments.barrier.arrive_and_wait()
            for needed in arguments.role.needs:
                _await_answer(bus, needed)
            module.serve(arguments.config, bus, name)
    except HilctlError as error:
        reason = str(error)
    except Exception as error:
        logging.exception("unexpected error")
        reason = repr(error)
    else:
        return 0
    os.write(arguments.report, reason.encode(errors="replace"))
    return 1


def _leave(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the braking short
    raise SystemExit(0)


def _await_answer(bus: Bus, process: str) -> None:
    while True:
        try:
            return bus.ask(Ping(process))
        except NoAnswerError:
            bus.sleep(0.02)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
