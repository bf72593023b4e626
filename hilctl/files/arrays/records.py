"""JSON, and JSON Lines."""

import json
from pathlib import Path

from ..limits import check_bytes
from ..naming import decoding
from .named import Named, flattened


def load_json(path: Path) -> Named:
    check_bytes(path.stat().st_size)
    with decoding("JSON file"):
        if path.suffix.lower() == ".jsonl":
            return flattened([json.loads(line) for line in path.read_bytes().splitlines() if line.strip()])
        return flattened(json.loads(path.read_bytes()))
