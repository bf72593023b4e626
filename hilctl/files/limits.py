"""How much hilctl will read."""

from hilctl.errors import InputError

MAX_SAMPLES = 20_000_000
"""Over five hours at 1 kHz."""
MAX_COLUMNS = 4096
MAX_ARRAYS = 500_000
MAX_EPISODES = 10_000
MAX_LINE = 1_000_000
MAX_TABLE_BYTES = 2 * 1024**3
"""For tables and arrays, which are read whole. Bags are read a message at a time."""


def check_samples(count: int) -> None:
    if count > MAX_SAMPLES:
        raise InputError(f"it holds more than {MAX_SAMPLES:,} samples, the limit; cut out the part you need")


def check_bytes(size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise InputError(
            f"it holds {size / 1024**3:.1f} GiB, and the limit is {MAX_TABLE_BYTES / 1024**3:g} GiB; "
            "cut out the part you need"
        )


def check_arrays(count: int) -> None:
    if count > MAX_ARRAYS:
        raise InputError(f"it holds more than {MAX_ARRAYS:,} arrays, the limit; save the ones you need")


def check_episodes(count: int) -> None:
    if count > MAX_EPISODES:
        raise InputError(
            f"it holds {count:,} episodes, and the limit is {MAX_EPISODES:,}; save those you need"
        )
