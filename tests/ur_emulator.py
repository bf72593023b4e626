"""The UR emulator in a process of its own, on a loopback address that no other test run has."""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from cells import until
from devices import loopback

from hilctl.bus import Bus
from hilctl.drivers.ur.dashboard import PORT, Dashboard
from hilctl.drivers.ur.emulator.__main__ import EVENTS_PORT
from hilctl.hand import Hand


class Emulator:
    def __init__(self, folder, *arguments):
        self.host = loopback()
        command = [sys.executable, "-P", "-m", "hilctl.drivers.ur.emulator", self.host, "--hand", folder]
        self.process = subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, text=True)
        self.bus = Bus(folder)
        self.hand = Hand(self.bus)
        self.dashboard = Dashboard(self.host, EVENTS_PORT if "--polyscope-x" in arguments else PORT)

    def emulate(self, event):
        assert self.dashboard.ask(f"emulate {event}") == "done"

    def start_program(self):
        """Someone else's, as from the pendant."""
        with socket.create_connection((self.host, 30003)) as scripts:
            scripts.sendall(b"def theirs():\n  sleep(100)\nend\n")
            until(self.dashboard.has_program)

    def clear_up(self):
        """A program that started under a press has left that force in the sensor's zero."""
        self.emulate("reset")
        self.emulate("drift 0")
        self.hand.release()
        time.sleep(0.2)
        self.start_program()
        self.dashboard.stop_program()

    def report(self):
        return json.loads(self.dashboard.ask("emulate report"))


@contextmanager
def running_emulator(folder, *arguments):
    emulator = Emulator(folder, *arguments)
    with emulator.process:
        try:
            assert "Emulating" in emulator.process.stdout.readline()
            yield emulator
        finally:
            emulator.process.kill()
            emulator.bus.close()
            shutil.rmtree(emulator.bus.folder, ignore_errors=True)
