import daqp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hilctl.control.limits.qp import QP, project
from hilctl.geometry import shapes
from hilctl.runtime.compiled import boxed

seeds = st.integers(0, 2**32 - 1)


@settings(max_examples=300)
@given(seeds, st.integers(6, 8), st.integers(1, 40), st.booleans())
def test_the_solver_agrees_with_daqp(seed, size, rows, repeated):
    random = np.random.default_rng(seed)
    jacobian = random.normal(size=(6, size))
    metric = jacobian.T @ jacobian + 2e-4 * np.eye(size)
    normal, bound, wanted = (
        random.normal(size=(rows, size)),
        random.normal(-0.6, 0.6, rows),
        random.normal(size=size),
    )
    if repeated:  # both ends of a sphere give the same row
        normal[-1], bound[-1] = normal[0], bound[0]
    expected, _, flag, _ = daqp.solve(metric, -metric @ wanted, normal, np.full(rows, 1e30), bound.copy())

    qp = boxed(QP, size=size, rows=rows)[0]
    qp["metric"][:size, :size], qp["normal"][:rows, :size], qp["bound"][:rows] = metric, normal, bound
    assert project(qp, wanted) == (flag > 0)
    if flag > 0:
        assert wanted == pytest.approx(expected, abs=1e-4)


@given(seeds)
def test_nearest_points_are_no_farther_than_any_sampled_ones(seed):
    random = np.random.default_rng(seed)
    a0, a1, b0, b1 = random.normal(size=(4, 3))
    on_a, on_b = np.linspace(a0, a1, 200), np.linspace(b0, b1, 200)
    sampled = np.linalg.norm(on_a[:, None] - on_b, axis=2).min()
    found = np.linalg.norm(np.subtract(*shapes.nearest_between_segments(*map(tuple, (a0, a1, b0, b1)))))
    assert sampled - 0.03 < found <= sampled + 1e-9

    box = np.r_[np.minimum(b0, b1), np.maximum(b0, b1)]
    outside = np.maximum(box[:3] - on_a, on_a - box[3:])
    sampled = (np.linalg.norm(outside.clip(0), axis=1) + outside.max(axis=1).clip(max=0)).min()
    found, _ = shapes.from_box(box, shapes.nearest_to_box(box, tuple(a0), tuple(a1)))
    assert sampled - 0.02 < found <= sampled + 1e-3
