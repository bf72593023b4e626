"""Errors that say which file they are about, and what it offers."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from hilctl.errors import HilctlError, InputError


@contextmanager
def reading(what: object) -> Iterator[None]:
    """Puts `what` in front of the message of any fault in reading it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{what}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {what}: {error.strerror or error}") from None


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """For other libraries' readers, which answer damaged input with exceptions of every type."""
    try:
        yield
    except HilctlError:
        raise
    except Exception as error:
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        raise InputError(f"the {what} is damaged or incomplete: {cause[:200]}") from None


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """For the import of a format's library."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"its format needs a library that does not load ({error}); install hilctl with its extra: "
            f"pip install '.[{extra}]'"
        ) from None


def listed(names: Iterable[object], most: int = 16) -> str:
    """Names from a file, quoted, and cut to a length that suits a message."""
    quoted = [repr(str(name)[:60]) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")
