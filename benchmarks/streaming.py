"""How closely a stream is followed, beside the laws of UMI, CRISP and franky on the same simulated arm.

uv run python benchmarks/streaming.py
"""
