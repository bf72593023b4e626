"""A few cases of the fault matrix. `benchmarks/faults.py` runs them all."""

import pytest
from supervisor.fault_matrix import Case, bench

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    with bench(tmp_path_factory.mktemp("faults"), watchdog=1.0) as cell:
        yield cell


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (Case("control", "killed", "run"), "killed by SIGKILL"),
        (Case("arm", "nan", "guide"), "NaN"),
        (Case("teach", "garbage", "run"), None),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, Case) else "",
)
def test_the_cell_does_what_it_promises(cell, case, cause):
    cell.reset()
    fault = cell.run(case).fault
    assert cause in fault if cause else fault is None
