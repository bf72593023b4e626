"""The OpenXR driver against a real runtime. Only `monado.sh` runs this."""

import os
import socket
import struct
import subprocess
import time
from contextlib import contextmanager

from tracker_rig import LiveRig, assert_the_tool_copies, hand_poses

from hilctl.drivers.trackers.display import HeadsetView

REMOTE_PORT = 4242
FORWARD_LEFT_UP = [(0, 0, -1), (-1, 0, 0), (0, 1, 0)]
SETTINGS = {"P_OVERRIDE_ACTIVE_CONFIG": "remote", "XRT_COMPOSITOR_NULL": "1", "XRT_NO_STDIN": "1"}


class Remote:
    """Scripts the right controller of Monado's remote driver."""

    def __init__(self):
        for _ in range(200):
            try:
                self.socket = socket.create_connection(("127.0.0.1", REMOTE_PORT))
                break
            except ConnectionRefusedError:
                time.sleep(0.1)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.head = self.socket.recv(376, socket.MSG_WAITALL)[:136]

    def set(self, pose=(0, 1, 0, 0, 0, 0, 1), active=True, trigger=0, grip=0, record=False, align=False):
        floats = [*pose[3:], *pose[:3], *[0] * 11, trigger, grip, *[0] * 6]
        right = struct.pack(
            "<26f16?", *floats, False, active, False, False, record, False, align, *[False] * 9
        )
        self.socket.sendall(self.head + struct.pack("<4f104x", 0, 0, 0, 1) + right)


@contextmanager
def monado():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Monado listens everywhere: use monado.sh"
    with subprocess.Popen(["monado-service"], env=os.environ | SETTINGS) as service:
        try:
            yield Remote()
        finally:
            service.terminate()


def right(test):
    return lambda poses: "right" in poses.bodies and test(poses.bodies["right"])


def test_openxr_against_monado(home, monkeypatch):
    with LiveRig(home, "openxr") as rig:
        rig.until(lambda poses: "start SteamVR or Monado" in (poses.problem or ""))
        with monado() as remote:
            remote.set(trigger=0.25, grip=0.75, record=True)
            first = rig.until(right(lambda body: body.valid and body.buttons["record"]))
            assert first.bodies["right"].buttons == {"grip": 0.75, "trigger": 0.25, "record": 1, "align": 0}
            assert not first.bodies["left"].valid
            assert not first.aligned

            start = hand_poses(*FORWARD_LEFT_UP)[0]
            remote.set((*start[:2], start[2] + 0.2, *start[3:]), align=True)
            rig.until(right(lambda body: body.buttons["align"]))
            remote.set(start)
            rig.until(lambda poses: poses.aligned)
            assert_the_tool_copies(rig, "right", remote.set, hand_poses(*FORWARD_LEFT_UP))

            pulses, driver = [], rig.host.driver
            pulse = driver._xr.apply_haptic_feedback
            monkeypatch.setattr(driver._xr, "apply_haptic_feedback", lambda *a: pulses.append(pulse(*a)))
            monkeypatch.setattr(driver._display, "view", lambda _: HeadsetView("", "", limit=True))
            remote.set(grip=1)
            rig.until(lambda _: len(pulses) > 1)

            remote.set(active=False)
            rig.until(right(lambda body: not body.valid))
        rig.until(lambda poses: poses.problem)
        with monado() as remote:
            remote.set()
            again = rig.until(right(lambda body: body.valid))
        assert again.origin != first.origin
        assert again.aligned
