"""The folder that holds the library and identifies the running cell."""

import os
from pathlib import Path


def home() -> Path:
    """`HILCTL_HOME`, or the user's data directory. It may not exist yet."""
    if chosen := os.environ.get("HILCTL_HOME"):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_data_path

    return user_data_path("hilctl").resolve()
