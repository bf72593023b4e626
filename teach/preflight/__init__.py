"""Checks a whole move against the arm before anything moves, and hands it to control."""

from .performer import Performer
from .planner import warm_up

__all__ = ["Performer", "warm_up"]
