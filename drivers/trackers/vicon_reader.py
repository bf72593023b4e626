"""Sends `motioncapture`'s frames to the Vicon or VRPN driver.

The library's calls have no timeout, and its `connect` holds the GIL, so only a kill ends them.
"""

import os
import signal
import socket
import sys
import time

import motioncapture
import msgspec

from hilctl.runtime.lifetime import end_with_parent


def main(backend: str, address: str, output: str, parent: str) -> None:
    end_with_parent(signal.SIGKILL)
    driver = socket.socket(fileno=int(output))
    if os.getppid() != int(parent):
        return
    # The misspelt key is the library's.
    system = motioncapture.connect(backend, {"hostname": address, "enable_pointclout": "false"})
    while True:
        system.waitForNextFrame()
        stamp, poses = time.monotonic(), {}
        for name, body in system.rigidBodies.items():
            turn = body.rotation
            poses[name] = [*body.position.tolist(), turn.x, turn.y, turn.z, turn.w]
        driver.send(msgspec.msgpack.encode((stamp, poses)))


if __name__ == "__main__":
    main(*sys.argv[1:])
