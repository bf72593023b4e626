"""Which machine answers for what."""

from hilctl.config import CellConfig


def places(config: CellConfig) -> dict[str, str]:
    """The machine of each process that the whole cell can reach. A console serves its own machine."""
    return (
        {"arm": "arm", "control": "arm", "teach": config.teach.machine or "arm"}
        | {f"tracker.{name}": tracker.machine or "arm" for name, tracker in config.trackers.items()}
        | {f"camera.{name}": config.teach.machine or "arm" for name in config.cameras}
        | {f"supervisor.{machine}": machine for machine in config.machines}
    )
