import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from spatialmath import SO3

from hilctl.geometry import lie

vectors = st.tuples(*[st.floats(-1, 1)] * 3)
axes = vectors.filter(lambda v: np.linalg.norm(v) > 0.1).map(lambda v: np.divide(v, np.linalg.norm(v)))
angles = st.floats(0, np.pi - 1e-9) | st.sampled_from([0, 1e-12, 1e-8, np.pi - 1e-7])
turns = st.builds(lambda axis, angle: tuple(axis * angle), axes, angles)


@given(turns)
def test_log_undoes_exp_for_either_sign_of_the_quaternion(turn):
    q = lie.exp(turn)
    assert q == pytest.approx(Rotation.from_rotvec(turn).as_quat(), abs=1e-12)
    assert lie.log(q) == pytest.approx(turn, abs=1e-12)
    assert lie.log(tuple(-part for part in q)) == pytest.approx(turn, abs=1e-12)


@given(turns, turns, vectors)
def test_composing_and_rotating_agree_with_spatialmath(a, b, vector):
    expected = (SO3.Exp(np.array(a)) * SO3.Exp(np.array(b))).R @ vector
    assert lie.rotate(lie.compose(lie.exp(a), lie.exp(b)), vector) == pytest.approx(expected, abs=1e-9)


@given(turns, turns)
def test_the_turn_between_two_rotations_is_in_the_outer_frame(start, turn):
    end = Rotation.from_rotvec(turn) * Rotation.from_rotvec(start)
    assert lie.turn_between(lie.exp(start), tuple(end.as_quat())) == pytest.approx(turn, abs=1e-9)


@given(turns)
def test_a_matrix_gives_its_quaternion(turn):
    rotation = Rotation.from_rotvec(turn)
    assert (Rotation.from_quat(lie.quaternion_of(rotation.as_matrix())) * rotation.inv()).magnitude() < 1e-12
