"""The control process: one thread that answers each state, then at most one request."""

from time import monotonic

from hilctl.arms.tables import stand_in
from hilctl.bus import Bus
from hilctl.bus.topics import STATUS_RATE
from hilctl.config import USER, CellConfig
from hilctl.control.controller import Controller
from hilctl.files.commissionings import load_or_warn
from hilctl.messages.arm import DescribeArm
from hilctl.runtime import realtime

FIRST_STATE = 0.5
"""Seconds to wait for it before answering anyone, so that a cell that is ready knows where its arm is."""


def warm_up(_: CellConfig) -> None:
    config, arm = stand_in()
    Controller(config, lambda: arm)
    realtime.lock_memory()


def serve(config: CellConfig, bus: Bus, name: str) -> None:
    controller = Controller(config, lambda: bus.ask(DescribeArm()), load_or_warn(bus.home, config))
    states, setpoints, statuses = bus.latest("state"), bus.publisher("setpoint"), bus.publisher("status")
    trackers = [bus.latest("poses", tracker) for tracker in config.pose_sources]
    user_poses = bus.publisher("poses", USER)
    server = bus.server(name)
    patience = round(2000 / config.rate) / 1000
    next_status, wait = 0.0, FIRST_STATE
    realtime.enter()
    while True:
        # A streamed target is taken as it comes, and so counts in the very next tick.
        state = states.take(wait, server.descriptors if controller.modes.mode == "stream" else ())
        wait = patience
        now = monotonic()
        try:
            if (setpoint := controller.tick(now, state)) is not None:
                setpoints.send(setpoint)
            # The arm has its answer. The rest fits in the time before the next state.
            for tracker in trackers:
                if (poses := tracker.take()) is not None:
                    controller.observe(poses)
        except Exception as error:
            controller.fault(f"control failed with {error!r}")
        served = server.serve(controller)
        if served and controller.modes.mode == "stream":
            server.serve(controller)  # its descriptors wake only once it has been seen empty
        if now >= next_status + served / STATUS_RATE:
            statuses.send(controller.status())
            next_status = now + 1 / STATUS_RATE - 0.5 / config.rate
        if poses := controller.user_poses():
            user_poses.send(poses)
