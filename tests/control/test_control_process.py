import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from cells import until

from hilctl.bus import Bus
from hilctl.cellfile import load_cell
from hilctl.drivers.host import ArmHost
from hilctl.messages.control import GetStatus

CONTROL = """
from hilctl.bus import Bus
from hilctl.cellfile import load_cell
from hilctl.control import process
process.FIRST_STATE = 60
process.serve(load_cell("sim"), Bus(), "control")
"""


def test_its_first_answer_knows_where_the_arm_is(monkeypatch):
    monkeypatch.setattr(GetStatus, "patience", 60)
    host, env = ArmHost(load_cell("sim")), os.environ | {"HILCTL_REALTIME": "0"}
    with Bus() as bus, ThreadPoolExecutor() as pool:
        requests, states = bus.server("arm"), bus.publisher("state")
        with subprocess.Popen([sys.executable, "-c", CONTROL], env=env) as control:
            try:
                until(lambda: not requests.serve(host) and bus.running("control"), 240)
                status = pool.submit(bus.ask, GetStatus())
                bus.sleep(0.5)
                until(lambda: states.send(host.step(bus.now(), None)) or status.done())
            finally:
                control.kill()
        assert len(status.result().q) == 7
