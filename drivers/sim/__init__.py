"""The simulated arm. See `docs/simulation.md`."""

from typing import Any


def __getattr__(name: str) -> Any:
    """`simulate` brings in the whole cell, which the arm's own process does without."""
    if name == "simulate":
        from .in_process import simulate

        return simulate
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
