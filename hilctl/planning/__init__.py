"""Preflight: checks a whole move against the arm before anything moves, with control's own kernels."""
