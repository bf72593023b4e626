"""What the `good` and `redo` buttons do to a take that is kept."""

from hilctl.errors import HilctlError
from hilctl.messages.teach import TakeState

from ..library import Library, tidying

GOOD, BINNED = "good", "in the bin"


def judge(library: Library, take: TakeState, good: bool) -> None:
    """Marks it as a success, or moves it into the bin. Either button undoes a slip of the other."""
    assert take.saved
    try:
        if good and take.verdict == BINNED:
            tidying.restore(library, take.saved, "demo")
        elif not good and take.verdict != BINNED:
            tidying.remove(library, take.saved, "demo")
        if good:
            tidying.mark(library, take.saved, True, None)
        take.verdict = GOOD if good else BINNED
    except HilctlError as error:  # someone has tidied the library meanwhile
        take.verdict = f"unchanged: {error}"
