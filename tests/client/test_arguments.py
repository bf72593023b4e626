"""What a call says of an argument of the wrong type."""

import pytest

from hilctl.drivers.sim import simulate
from hilctl.errors import InputError


def test_a_take_needs_no_task():
    with simulate() as cell:
        cell.record("idle", task=None, seconds=0.1, countdown=0)
        assert not cell.list()[0].task


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda cell: cell.record("a", countdown=None), "countdown"),
        (lambda cell: cell.record("a", task=5), "task"),
        (lambda cell: cell.learn("a", None), "demos"),
        (lambda cell: cell.move_by(speed="fast"), "speed"),
        (lambda cell: cell.remove("a", kind="take"), "kind"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(call, name):
    with simulate() as cell, pytest.raises(InputError, match=name):
        call(cell)
