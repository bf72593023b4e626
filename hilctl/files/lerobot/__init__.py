"""Writes LeRobot's dataset format v3.0. See `docs/episodes.md`."""
