"""The teach process: requests in the main thread, and recording in one of its own."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from io import BytesIO

from hilctl.bus import Bus
from hilctl.config import CellConfig
from hilctl.control.compliance.leading import fade_length
from hilctl.files.recording import write_recording
from hilctl.planning import planner
from hilctl.runtime import realtime
from hilctl.trajectory import Trajectory

from .library import learning
from .service import Teach

POLL_SECONDS = 0.02


def warm_up(_: CellConfig) -> None:
    write_recording(BytesIO(), Trajectory([0], [(0, 0, 0)]), {})  # loads the ROS types
    learning.warm_up()
    planner.warm_up()
    fade_length(0.0)


def serve(config: CellConfig, bus: Bus, name: str) -> None:
    ending = threading.Event()
    realtime.listen_on_the_loops_core()
    with closing(Teach(config, bus, bus.home)) as teach, ThreadPoolExecutor(1, "recorder") as thread:

        def record() -> None:
            while not ending.wait(POLL_SECONDS):
                teach.poll()

        recording = thread.submit(record)
        try:
            server = bus.server(name)
            while not recording.done():
                server.serve(teach, POLL_SECONDS)
                teach.attend()
            recording.result()  # a teach that cannot record must not look well
        finally:
            ending.set()
