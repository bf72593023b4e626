"""Whatever the bytes, a parser returns a message of the right type or raises InputError."""

from contextlib import suppress

import msgpack
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilctl.bus import wire
from hilctl.errors import HilctlError, InputError
from hilctl.messages import Packed, Request
from hilctl.messages.arm import Grip, Setpoint
from hilctl.messages.control import Execute, GetSnapshot, Segment
from hilctl.network import packets

values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=6), inner, max_size=4),
    max_leaves=8,
)
counts = st.integers(0, 99)
arrays = st.integers(0, 20).map(lambda n: Packed([n], memoryview(bytes(range(8 * n)))))
legs = st.builds(Segment, stage=st.just("motion"), state=st.binary(), table=arrays, retimed=arrays)
executes = st.builds(
    Execute,
    run=counts,
    name=st.text(),
    segments=st.lists(legs, max_size=3),
    interruptions=counts,
    after=counts,
    q=st.just([0.5]),
)
SERVICES = ("arm", "control", "teach", "supervisor", "console", "tracker.vr")
REQUESTS = sorted({(name, service) for service in SERVICES for name in wire.request_types(service)})


def parse(frames, service="control"):
    return wire.decode_request(wire.decode_header(frames), frames, service)


def damaged(data, frame):
    start = data.draw(st.integers(0, len(frame)))
    return (
        bytes(frame[:start])
        + data.draw(st.binary(max_size=5))
        + bytes(frame[start + data.draw(st.integers(0, 5)) :])
    )


@given(executes)
def test_a_request_survives_the_wire(request):
    assert parse(wire.encode(7, "Execute", request)) == request


@given(executes, st.data())
def test_a_damaged_request_is_read_or_refused(request, data):
    frames = wire.encode(7, "Execute", request)
    hit = data.draw(st.integers(0, 1))
    frames[hit] = damaged(data, frames[hit])
    with suppress(InputError):
        assert isinstance(parse(frames[: data.draw(st.integers(0, len(frames)))]), Request)


@given(st.sampled_from(REQUESTS), st.data())
def test_any_value_in_any_field_is_read_or_refused(addressed, data):
    name, service = addressed
    kind = wire.request_types(service)[name]
    body = data.draw(st.fixed_dictionaries({}, optional=dict.fromkeys(kind.__struct_fields__, values)))
    with suppress(InputError):
        assert type(parse([msgpack.packb([1, 0, name]), msgpack.packb(body)], service)) is kind


@given(st.sampled_from(["reply", "error", "progress", "other"]), values)
def test_any_answer_is_a_reply_or_an_error(kind, body):
    outcome, answer = wire.decode_answer([msgpack.packb([1, 0, kind]), msgpack.packb(body)], GetSnapshot())
    assert isinstance(answer, str) if outcome == "progress" else isinstance(answer.exception(), HilctlError)


@given(st.text() | st.sampled_from(["__doc__", "__class__", "__builtins__"]))
def test_an_error_of_unknown_class_is_a_plain_one(name):
    assert isinstance(wire.ErrorReply(name, "why").exception(), HilctlError)


@given(st.data())
def test_a_damaged_packet_is_read_or_refused(data):
    setpoint = Setpoint(1, 2.0, 3, 4, [0.0] * 7, [0.0] * 7, [0.0] * 7, grip=Grip(1, 0.08))
    with suppress(InputError):
        packet = packets.decode([damaged(data, msgspec.msgpack.encode(packets.Batch(setpoint=[setpoint])))])
        assert all(isinstance(sample, Setpoint) for sample in packet.setpoint)


def test_a_length_that_is_only_claimed_allocates_nothing():
    claim = b"\x81\xa4legs\xdd\xff\xff\xff\xff"
    with pytest.raises(InputError):
        parse([msgpack.packb([1, 0, "Execute"]), claim])


def test_every_request_has_a_reply_type_and_a_name_of_its_own():
    wire.request_types("arm")
    kinds = [Request]
    for parent in kinds:
        kinds += parent.__subclasses__()
    shipped = [kind for kind in kinds[1:] if kind.__module__.startswith("hilctl.")]
    assert len({kind.__name__ for kind in shipped}) == len(shipped) > 20
    for kind in shipped:
        msgspec.msgpack.Decoder(wire.reply_type(kind))
