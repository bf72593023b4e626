"""Lines for the user. A name or a device's message is only ever text to the terminal."""

import sys
from collections.abc import Iterable

EXIT_CODES = {"finished": 0, "stopped": 3, "replaced": 4, "contact": 6}
"""Only a finished run succeeds, so that `run a --wait && run b` never goes on after a stop."""


def printable(text: str) -> str:
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: str, notes: Iterable[str] = ()) -> None:
    print(printable("\n".join([text, *(f"  note: {note}" for note in notes)])), flush=True)


def complain(text: str) -> None:
    print(printable(f"error: {text}"), file=sys.stderr)
