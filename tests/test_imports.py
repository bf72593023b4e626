import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CYCLES = """
import graphlib, grimp
graph = grimp.build_graph("hilctl", cache_dir=None)
graphlib.TopologicalSorter({m: graph.find_modules_directly_imported_by(m) for m in graph.modules}).prepare()
"""
LAYERS = f"""
from importlinter.cli import lint_imports
raise SystemExit(lint_imports({str(ROOT / "pyproject.toml")!r}, no_cache=True))
"""


@pytest.mark.parametrize("check", [CYCLES, LAYERS], ids=["no cycle", "layers"])
def test_imports_go_one_way(check, tmp_path):
    for folder, installed in {"hilctl": "", "drivers": "drivers", "teach": "teach"}.items():
        shutil.copytree(
            ROOT / folder, tmp_path / "hilctl" / installed, ignore=shutil.ignore_patterns("*.pyc")
        )
    done = subprocess.run([sys.executable, "-c", check], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
