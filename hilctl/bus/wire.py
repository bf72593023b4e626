"""Requests and replies as frames: a header, a msgpack body, then one frame for each array."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Annotated, Any, Literal, TypeAlias, cast, get_args, get_origin

import msgspec
from msgspec import Meta, Struct

from hilctl import errors, messages
from hilctl.errors import HilctlError, InputError, NoAnswerError, PreflightError
from hilctl.messages import Packed, Request, Triple

VERSION = 1
MAX_SAMPLE = 128 << 10
MAX_BODY = 64 << 20
MAX_ARRAY = 1 << 30
MAX_TICKET = 1 << 62

ALWAYS_CARRIED_OUT = ("Stop", "HaltArm")
"""Late as these may be, they can only make the arm safer."""

GARBAGE = (msgspec.DecodeError, ValueError, RecursionError, MemoryError)
"""What decoding can raise."""

Frame: TypeAlias = bytes | memoryview
Kind: TypeAlias = Literal["progress", "reply", "error"]


class MessageHeader(Struct, array_like=True):
    version: int
    ticket: Annotated[int, Meta(ge=0, le=MAX_TICKET)]
    kind: str
    """A request's name, or the `Kind` of an answer."""
    stamp: float | None = None
    """When a request for motion was made. A stop since then cancels it."""


class ErrorReply(Struct):
    error: str
    message: str
    position: Triple | None = None

    @classmethod
    def of(cls, error: HilctlError) -> "ErrorReply":
        known = next(base for base in type(error).__mro__ if base.__module__ == errors.__name__)
        position = getattr(error, "position", None)
        return cls(known.__name__, str(error).encode(errors="replace").decode(), position)

    def exception(self) -> HilctlError:
        known = getattr(errors, self.error, None)
        if known is PreflightError:
            return PreflightError(self.message, self.position)
        if not (isinstance(known, type) and issubclass(known, HilctlError)):
            known = HilctlError
        error: HilctlError = known(self.message)
        return error


class _ArrayReference(Struct):
    shape: list[int]
    frame: Annotated[int, Meta(ge=0)]


def plain(value: Any) -> Any:
    """numpy's scalars and arrays as Python's, without importing numpy."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"a {type(value).__name__} cannot be sent")
    return value.tolist()


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{what} has {size:,} bytes, and the limit is {limit:,}; send less at a time")


def encode(ticket: int, kind: str, body: Any, stamp: float | None = None) -> list[Frame]:
    arrays: list[Frame] = []

    def detach(value: Any) -> Any:
        if not isinstance(value, Packed):
            return plain(value)
        check_size("an array", value.data.nbytes, MAX_ARRAY)
        arrays.append(value.data)
        return _ArrayReference(value.shape, len(arrays) - 1)

    try:
        encoded = msgspec.msgpack.encode(body, enc_hook=detach)
    except (TypeError, OverflowError, UnicodeError) as error:
        raise InputError(f"this {kind} cannot be sent: {error}") from None
    check_size(f"this {kind}", len(encoded), MAX_BODY)
    header = (VERSION, ticket, kind) if stamp is None else (VERSION, ticket, kind, stamp)
    return [msgspec.msgpack.encode(header), encoded, *arrays]


def decode_header(frames: Sequence[Frame]) -> MessageHeader:
    if len(frames) < 2:
        raise InputError(f"a message has a header and a body, and this one has {len(frames)} frames")
    try:
        return msgspec.msgpack.decode(frames[0], type=MessageHeader)
    except GARBAGE as error:
        raise InputError(f"a message's header is damaged: {error}") from None


def decode_body(frames: Sequence[Frame], expected: Any) -> Any:
    def attach(_: type, value: Any) -> Packed:
        reference = msgspec.convert(value, _ArrayReference)
        if reference.frame >= len(frames) - 2:
            raise ValueError(f"array frame {reference.frame} is missing")
        return Packed(reference.shape, memoryview(frames[2 + reference.frame]))

    check_size("a message", len(frames[1]), MAX_BODY)
    try:
        return msgspec.msgpack.decode(frames[1], type=expected, dec_hook=attach)
    except GARBAGE as error:
        raise InputError(
            f"a message is no valid {getattr(expected, '__name__', expected)}: {error}"
        ) from None


def decode_request(header: MessageHeader, frames: Sequence[Frame], service: str) -> Request[Any]:
    if header.version != VERSION:
        raise InputError(
            f"{service} speaks protocol {VERSION}, not {header.version}; use one version of hilctl throughout"
        )
    if not (expected := request_types(service).get(header.kind)):
        raise InputError(f"{service} knows no request {header.kind[:80]!r}")
    request: Request[Any] = decode_body(frames, expected)
    return request


def decode_answer(frames: Sequence[Frame], request: Request[Any]) -> tuple[Kind, Any]:
    expected = {"progress": str, "error": ErrorReply, "reply": reply_type(type(request))}
    try:
        if (kind := decode_header(frames).kind) not in expected:
            raise InputError(f"{kind[:80]!r} is no kind of answer")
        return cast(Kind, kind), decode_body(frames, expected[kind])
    except InputError as error:
        return "error", ErrorReply.of(NoAnswerError(f"{request.service} answered with garbage: {error}"))


def always_carried_out(request: Request[Any]) -> bool:
    return type(request).__name__ in ALWAYS_CARRIED_OUT


def seal_letter(frames: Sequence[Frame]) -> bytes:
    """A request without arrays as one datagram."""
    return msgspec.msgpack.encode(frames)


def open_letter(letter: bytes) -> list[bytes]:
    try:
        return msgspec.msgpack.decode(letter, type=list[bytes])
    except GARBAGE:
        return []


@cache
def reply_type(request: type) -> Any:
    """The `Reply` of a `Request[Reply]`."""
    bases = (base for parent in request.__mro__ for base in vars(parent).get("__orig_bases__", ()))
    generic = next(base for base in bases if issubclass(get_origin(base) or object, Request))
    return get_args(generic)[0]


@cache
def request_types(service: str) -> dict[str, type[Request[Any]]]:
    """By name, every request that can be addressed to this process."""
    from pkgutil import iter_modules

    for module in iter_modules(messages.__path__):
        if module.name != "packing":  # holds no message, and loads numpy
            import_module(f"{messages.__name__}.{module.name}")
    found: list[Any] = [Request]
    for parent in found:
        found.extend(parent.__subclasses__())
    return {
        kind.__name__: kind
        for kind in found[1:]
        if kind.service == service or not isinstance(kind.service, str)
    }
