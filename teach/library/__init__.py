"""The user's demonstrations, models and run logs on disk, and the requests that need nothing else."""

from .catalog import Library

__all__ = ["Library"]
