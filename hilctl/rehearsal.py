"""Turns any cell into the same cell on the simulated arm."""

from msgspec.structs import replace

from hilctl.config import CellConfig, TrackerConfig

WATCHDOG = 0.5
"""Seconds, at least: a laptop stalls, and nothing simulated can get hurt."""
_FIRST_E_SERIES_RATE = 500


def on_simulator(config: CellConfig) -> CellConfig:
    """The cell with its rate, arm, tool and limits, on this machine, and with no device to connect to.

    A real tracker becomes a simulated one of the same name, which has no bodies until a script gives it some.
    A real camera becomes the simulator's.
    """
    arm, watchdog = config.arm, config.watchdog
    if arm.driver != "sim":
        options = {key: value for key, value in arm.options.items() if key == "realism"}
        if "lookahead" in arm.options:
            options["lag"] = arm.options["lookahead"]
        usual = "ur5e" if config.rate >= _FIRST_E_SERIES_RATE else "ur5"
        model = usual if arm.model.lower() == "auto" else arm.model
        arm = replace(arm, driver="sim", model=model, host=None, options=options)
        watchdog = max(watchdog, WATCHDOG)
    trackers = {
        name: replace(tracker, machine=None)
        if tracker.driver == "sim-tracker"
        else TrackerConfig(driver="sim-tracker")
        for name, tracker in config.trackers.items()
    }
    cameras = {
        name: camera
        if camera.driver == "sim-camera"
        else replace(camera, driver="sim-camera", latency=0.0, options={})
        for name, camera in config.cameras.items()
    }
    teach = replace(config.teach, machine=None)
    return replace(
        config, arm=arm, watchdog=watchdog, trackers=trackers, cameras=cameras, teach=teach, machines={}
    )
