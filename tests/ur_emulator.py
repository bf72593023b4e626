"""The UR emulator in a process of its own, on a loopback address that no other test run has."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager

from devices import loopback

from hilctl.bus import Bus
from hilctl.drivers.ur.dashboard import Dashboard
from hilctl.hand import Hand


class Emulator:
    def __init__(self, folder, *arguments):
        self.host = loopback()
        command = [sys.executable, "-P", "-m", "hilctl.drivers.ur.emulator", self.host, "--hand", folder]
        self.process = subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, text=True)
        self.bus = Bus(folder)
        self.hand, self.dashboard = Hand(self.bus), Dashboard(self.host)

    def emulate(self, event):
        assert self.dashboard.ask(f"emulate {event}") == "done"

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
