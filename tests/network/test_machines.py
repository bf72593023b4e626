"""A real cell on three machines whose clocks are hours apart, over a slow and lossy network."""

import os
import signal
import subprocess
from contextlib import ExitStack, closing, suppress

import numpy as np
import pytest
from cells import HILCTL, running_cell, until
from network import lan

from hilctl import Trajectory
from hilctl.client.cell import Cell
from hilctl.errors import NoAnswerError
from hilctl.messages.control import GetStatus, Guide
from hilctl.setup.doctor import examine

pytestmark = pytest.mark.slow

CELL = """
watchdog = 5
rate = 250
arm = {{ driver = "sim", model = "fr3" }}
limits = {{ table = -0.05 }}
teach = {{ machine = "desk" }}

[trackers.mocap]
driver = "sim-tracker"
machine = "lab"
options.bodies.wand = [0.4, 0, 0.4, 0, 0, 0, 1]

[machines.arm]
address = "{address}"
{arm}
[machines.lab]
{lab}
[machines.desk]
{desk}
"""


def youngest(cell, host, topic):
    """The least age of some fresh samples on arrival, by that machine's own clock."""
    with closing(cell.bus.subscribe(topic)) as stream:
        return min(host.now() - until(lambda: stream.take(0.1))[-1].stamp for _ in range(10))


def answers(cell):
    with suppress(NoAnswerError):
        return cell.bus.ask(GetStatus())


@pytest.mark.skipif(not lan.possible(), reason="network and time namespaces need root")
def test_a_cell_on_three_machines(tmp_path, monkeypatch):
    with ExitStack() as stack:
        net = stack.enter_context(closing(lan.Lan({"arm": 0, "lab": 3600, "desk": 86400})))
        net.delay = 0.01
        printed = {
            name: subprocess.check_output(
                [*HILCTL, "keys"], env=os.environ | {"HILCTL_HOME": str(tmp_path / name)}, text=True
            )
            for name in net.hosts
        }
        (file := tmp_path / "cell.toml").write_text(CELL.format(address=net.hosts["arm"].address, **printed))
        cells = {
            name: stack.enter_context(
                running_cell(
                    tmp_path / name, file, "--machine", name, program=[*host.enter, *HILCTL], ready=False
                )
            )
            for name, host in net.hosts.items()
        }
        for cell in cells.values():
            cell.wait_for("The cell is ready")
        arm, desk = cells["arm"], cells["desk"]
        user = Cell(desk.bus)
        desk.bus.now = net.hosts["desk"].now  # a client there has that machine's clock
        monkeypatch.setattr("hilctl.bus.asking.monotonic", desk.bus.now)

        # Stamps are right on every machine, where the clocks alone would be an hour or a day out.
        net.loss = 0.01
        for name, topic in [("desk", "state"), ("arm", "poses"), ("desk", "poses")]:
            assert -0.1 < youngest(cells[name], net.hosts[name], topic) < 1
        assert abs(desk.bus.ask(GetStatus()).stamp - net.hosts["desk"].now()) < 5

        # Only the arm's machine can tell how control is scheduled.
        until(lambda: user.processes()["control"].state == "running")
        until(lambda: any("priority" in finding.what for finding in examine(arm.bus)))
        assert not any("priority" in finding.what for finding in examine(desk.bus))

        # Teach, on the desk, learns a skill and hands it to control. A slow reader holds nothing up.
        t = np.linspace(0, 60, 601)
        user.import_demo(Trajectory(t, user.pose()[:3] + np.outer(np.sin(t / 2), [0, 0.05, 0])), "sway")
        user.learn("sway")
        user.run("sway")
        os.kill(bridge := cells["lab"].pid("bridge.lab"), signal.SIGSTOP)

        # Cut off, the desk is told so, the run goes on, and what the desk asked is not done later.
        net.cut = {"desk"}
        before = arm.bus.ask(GetStatus())
        with pytest.raises(NoAnswerError, match="out of reach"):
            desk.bus.ask(Guide())
        after = arm.bus.ask(GetStatus())
        assert after.mode == "run" and after.phase > before.phase
        assert until(lambda: user.processes()["control"].state == "unreachable")
        net.cut = set()
        os.kill(bridge, signal.SIGCONT)
        assert until(lambda: answers(desk)).mode == "run"

        subprocess.run([*net.hosts["desk"].enter, *HILCTL, "stop"], env=desk.env, check=True)
        until(lambda: arm.bus.ask(GetStatus()).mode in ("hold", "fault"))

        # From the desk, recover brings back what died in the lab.
        os.kill(cells["lab"].pid("tracker.mocap"), signal.SIGKILL)
        until(lambda: user.processes()["tracker.mocap"].state == "dead")
        assert user.recover() == ["tracker.mocap"]
        assert youngest(arm, net.hosts["arm"], "poses") < 1
        assert net.dropped

        # A stream from the desk keeps its times, though that clock is a day ahead.
        net.loss, goal = 0.0, np.add(user.pose()[:3], [0, 0, 0.02])
        with user.stream() as stream:
            assert not stream.send(pose=goal, at=user.now() + 1).dropped
        assert user.pose()[:3] == pytest.approx(goal, abs=0.001)
