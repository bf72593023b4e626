"""`entry.json`: what the library knows of a version without opening its file."""

import os
from typing import Annotated, Any

import msgspec

from hilctl.errors import InputError
from hilctl.files.atomic import write_atomically
from hilctl.messages.teach import Part

VERSION = 1
MAX_NOTE = 2000
"""Characters."""
_FILE = "entry.json"


class Card(msgspec.Struct, omit_defaults=True):
    """The fields mean what those of `Entry` do. 0.1 wrote none after `relative_to`."""

    format: int
    created: Annotated[float, msgspec.Meta(ge=0, le=1e11)]
    duration: float = 0.0
    model_kind: str | None = None
    demo: str | None = None
    relative_to: str | None = None
    size: int | None = None
    """Of a finished recording. While the file has this size, `duration` and `relative_to` are its own."""
    note: Annotated[str, msgspec.Meta(max_length=MAX_NOTE)] = ""
    parts: tuple[Part, ...] = ()
    options: dict[str, Any] = {}
    task: Annotated[str, msgspec.Meta(max_length=MAX_NOTE)] = ""
    success: bool | None = None
    run: int | None = None
    model: str | None = None
    outcome: str | None = None

    @property
    def demos(self) -> list[str]:
        """What a model was learned from."""
        return [part.demo for part in self.parts] or ([self.demo] if self.demo else [])

    def relinked(self, refs: dict[str, str | None]) -> "Card":
        """A copy in which those demonstrations have new references, or are forgotten."""
        parts = (
            Part(ref, part.start, part.end) for part in self.parts if (ref := refs.get(part.demo, part.demo))
        )
        return msgspec.structs.replace(
            self, demo=self.demo and refs.get(self.demo, self.demo), parts=tuple(parts)
        )


def checked_text(text: str, what: str) -> str:
    """A note or a task, as a card can hold it."""
    if len(text) > MAX_NOTE:
        raise InputError(f"the {what} has {len(text):,} characters, and the limit is {MAX_NOTE:,}")
    return text.encode(errors="replace").decode()


_decode = msgspec.json.Decoder(Card).decode


def write_card(folder: str | os.PathLike[str], card: Card) -> None:
    write_atomically(f"{folder}/{_FILE}", msgspec.json.encode(card))


def read_card(folder: str | os.PathLike[str]) -> Card:
    """Raises InputError if it is missing, damaged or of a newer format."""
    path = f"{folder}/{_FILE}"
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path would slow `list` down)
            card = _decode(file.read())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path}: the file is damaged: {error}") from None
    if card.format > VERSION:
        raise InputError(
            f"{path}: it has format {card.format}, and this hilctl reads up to {VERSION}; upgrade it"
        )
    return card
