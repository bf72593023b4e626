"""Cameras. See `docs/cameras.md`."""
