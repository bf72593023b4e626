from pathlib import Path

import pytest

SCRIPTS = sorted(path.stem for path in (Path(__file__).parents[1] / "benchmarks").glob("*.py"))


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_benchmark_loads(script):
    """They borrow from each other, and most are too slow to run here. Some need the `peers` group."""
    pytest.importorskip(script, exc_type=ModuleNotFoundError)
