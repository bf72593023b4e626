"""A camera's process: pictures in the main thread, and requests in one of their own."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from hilctl.bus import Bus
from hilctl.config import CellConfig

from .host import CameraHost

NICENESS = 5
"""Where control is granted no real-time priority, it still goes before compression."""


def serve(config: CellConfig, bus: Bus, name: str) -> None:
    """Publish the pictures of `camera.NAME` until the process is ended, or the camera is lost."""
    os.nice(NICENESS)
    camera, ending = name.removeprefix("camera."), threading.Event()
    with closing(CameraHost(camera, config.cameras[camera], bus)) as host, ThreadPoolExecutor(1) as thread:

        def answer() -> None:
            server = bus.server(name)
            while not ending.is_set():
                server.serve(host, 0.1)

        publisher, answering = bus.publisher("pictures", camera), None
        try:
            while not (answering and answering.done()):
                if picture := host.capture():
                    publisher.send(picture)
                    answering = answering or thread.submit(answer)  # it counts as started from here on
            answering.result()
        finally:
            ending.set()
