"""Fetches what `hilctl plot` is to draw. It runs in the client, so that drawing never holds teach up."""

import os

from hilctl.errors import InputError
from hilctl.link import Ask
from hilctl.messages.teach import GetDemo, GetModel, GetRun, ListLibrary

from . import pictures


def plot(ask: Ask, ref: str | None, path: str | os.PathLike[str], what: str | None) -> str:
    """Draws a "demo", a "model" or a "run", and returns the picture's title."""
    if what not in (None, "demo", "model", "run"):
        raise InputError(f"{what!r} cannot be drawn; ask for a demo, a model or a run")
    if ref is None and what not in (None, "run"):
        raise InputError(f"name the {what} to draw; `hilctl list` shows them")
    if ref is None or what == "run":
        run = ask(GetRun(ref))
        name, _, number = run.ref.partition("@")
        title = f"run {number} of {name}"
        pictures.plot_run(run.measured.trajectory(), path, title)
    elif what == "model" or (what is None and _has_model(ask, ref)):
        from hilctl.models import model_from_bytes

        stored = ask(GetModel(ref))
        source = stored.entry.source_in(ask(ListLibrary()))
        title = f"the model {stored.entry.ref}" + (f" over the demonstration {source}" if source else "")
        demo = ask(GetDemo(source)).samples.trajectory() if source else None
        pictures.plot_model(model_from_bytes(stored.data), demo, path, title)
    else:
        shown = ask(GetDemo(ref))
        title = f"the demonstration {shown.entry.ref}"
        pictures.plot_demo(shown.samples.trajectory(), path, title)
    return title


def _has_model(ask: Ask, ref: str) -> bool:
    return any(entry.kind == "model" and ref in (entry.name, entry.ref) for entry in ask(ListLibrary()))
