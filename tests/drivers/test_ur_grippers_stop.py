"""Stopping a UR's grippers, through the driver and its worker, against the emulator."""

from contextlib import closing

import pytest
from arm_rig import Rig
from cells import until
from msgspec.structs import replace
from ur_emulator import running_emulator

from hilctl.cellfile import load_cell
from hilctl.messages.arm import Grip, RecoverArm
from hilctl.runtime.realtime import Pacer

pytestmark = pytest.mark.ur
pytest.importorskip("rtde_control")

OBJECT = 0.045


class GrippingRig(Rig):
    def __init__(self, emulator, **options):
        config = load_cell("ur", emulator.host)
        self.pacer, self.grip = Pacer(config.rate), Grip(0, 0.0)
        self.start(replace(config, watchdog=1.0, arm=replace(config.arm, options=options)))

    def step(self, setpoint):
        self.pacer.wait()
        super().step(setpoint)

    def send(self, grip, condition):
        self.grip, self.extras = grip, {"grip": grip}
        until(lambda: self.sleep(0.01) or condition())

    def move_fingers(self, width, condition=None):
        self.send(Grip(self.grip.id + 1, width, 0.0 if width else 40.0), condition or self.done)

    def stop_fingers(self):
        self.send(replace(self.grip, stop=True), self.done)

    def done(self):
        return self.state.grip_done == self.grip.id

    def close(self):
        self.host.close()


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    with running_emulator(tmp_path_factory.mktemp("hand"), "--object-width", str(OBJECT)) as emulator:
        yield emulator


@pytest.fixture(autouse=True)
def no_priority(monkeypatch):
    monkeypatch.setenv("HILCTL_REALTIME", "0")


def test_a_robotiq_stops_on_its_way_also_when_the_robot_does_and_keeps_what_it_holds(emulator):
    def stops_short(stop):
        """On a loaded machine the fingers may get there first, so this is tried until they do not."""
        emulator.emulate("reset")
        if rig.state.fault:
            rig.ask(RecoverArm())
            rig.rest()
        rig.move_fingers(0.085)
        rig.move_fingers(0.0, lambda: rig.state.gripper < 0.083)
        stop()
        until(lambda: rig.sleep(0.01) or rig.done())
        rig.sleep(0.1)
        return rig.state.gripper > OBJECT + 0.005 and not rig.state.grasping

    with closing(GrippingRig(emulator, gripper="2f-85")) as rig:
        until(lambda: stops_short(rig.stop_fingers))
        rig.move_fingers(0.0)
        assert rig.state.grasping
        rig.move_fingers(0.0, lambda: rig.sleep(0.04) or True)
        rig.stop_fingers()
        assert rig.state.grasping and rig.state.gripper == pytest.approx(OBJECT, abs=0.001)
        until(lambda: stops_short(lambda: emulator.emulate("safeguard stop")))
    emulator.emulate("reset")


def test_a_digital_grippers_output_is_left_as_it_is(emulator):
    with closing(GrippingRig(emulator, gripper="digital", seconds=0.3)) as rig:
        rig.move_fingers(0.0, lambda: emulator.report()["outputs"])
        rig.stop_fingers()
        assert emulator.report()["outputs"] == 1 and rig.state.grasping
