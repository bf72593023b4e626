"""Writes docs/reference.md from the docstrings and the signatures in the source.

uv run python docs/scripts/reference.py
"""

import ast
import inspect
import re
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name

PAGE = Path(__file__).resolve().parents[1] / "reference.md"
COMMAND = "uv run python docs/scripts/reference.py"
SECTIONS = {
    "Getting a cell": "connect drivers.sim.simulate client.open_library",
    "The cell": """client.Cell client.Skills messages.options.LiveOptions messages.options.RunOptions
        models.Sphere MoveTo MoveBy MoveJoints""",
    "Runs, takes and streams": """client.Run client.correction.Correction client.Take client.stream.Stream
        gym.CellEnv""",
    "Results": """messages.moves.Preview messages.streaming.Feedback
        messages.teach.TakeState messages.teach.Learned messages.teach.Imported messages.teach.Exported
        messages.teach.Entry messages.teach.RunSummary messages.correcting.Revision""",
    "The simulator": "hand.Hand client.scene.Scene client.scene.Box",
    "Demonstrations": """Trajectory read_demo read_demos files.options.ReadOptions write_demo models.trim_idle
        files.recording.video.Video""",
    "Models": """models.Model PMDS DMP RhythmicDMP models.Run models.Residuals models.Tie load_model sequence
        models.same_motion""",
    "Errors": """HilctlError errors.InputError errors.ConfigError errors.NotFoundError errors.NoAnswerError
        errors.RefusedError errors.PreflightError errors.ConfirmationError errors.StoppedError FaultError
        SkillError errors.DeviceError""",
}
"""The public names, without their `hilctl.`."""
CONSTRUCTED = {"Trajectory", "CellEnv"}
"""The classes whose `__init__` users call."""
INTERNAL = {
    *("Take.attend", "Entry.source_in", "Trajectory.of", "Trajectory.labels", "TabulatedPath.pivot"),
    *("ReadOptions.widths", "ReadOptions.refuse", "Run.restore", "Run.play", "Run.skip_to", "Run.change"),
}
"""Members that only hilctl's other modules use."""
ITEM = re.compile(r"^ *([a-z_]+(?:, [a-z_]+)*): ", re.MULTILINE)
INTRODUCTION = f"""# API reference

Lengths are in metres, angles in radians, times in seconds and forces in newtons. Poses are in the robot's
base frame. A `PoseLike` is an `SE3`, a 4×4 matrix, a position, or a position followed by a quaternion in the
order x, y, z, w. `RunOptions` include the `LiveOptions`, which can be changed during a run.
[The Python client](api.md) and [the models](models.md) have examples, and the fields of a
[`Status`](api.md#status) are listed there.

This page is generated from the docstrings by `{COMMAND}`."""


def page():
    parts = [INTRODUCTION, " · ".join(f"[{title}](#{anchor(title)})" for title in SECTIONS)]
    for title, names in public().items():
        parts.append(f"## {title}")
        for name, thing in names.items():
            if inspect.isclass(thing):
                parts += describe_class(name, thing)
            else:
                parts += describe(f"### {name}", syntax(thing))
    return "\n\n".join(filter(None, parts)) + "\n"


def public():
    return {
        title: {f"hilctl.{name}": resolve_name(f"hilctl.{name}") for name in names.split()}
        for title, names in SECTIONS.items()
    }


def describe_class(name, cls):
    """What it inherits is shown with it, unless that base has an entry of its own."""
    listed = {thing: name for names in public().values() for name, thing in names.items()}
    bases = cls.__mro__[1:]
    shared = [base for base in bases if base in listed]
    own = [syntax(cls)] + [
        syntax(base)
        for base in bases
        if base.__module__.startswith("hilctl.") and not any(base in each.__mro__ for each in shared)
    ]
    parts = [f"### {name}"]
    if shared:
        parts.append(f"Derives from [`{listed[shared[0]]}`](#{anchor(listed[shared[0]])}).")
    parts.append(prose(ast.get_docstring(own[0])))
    parts += [prose(text) for node in own[1:] if "Attributes:" in (text := ast.get_docstring(node) or "")]
    found = [each for node in reversed(own) for each in attributes(node)]
    if rows := [f"| `{key}` | `{kind}` | {meaning} |" for key, kind, meaning in found if meaning]:
        parts.append("\n".join(["| Attribute | Type | Meaning |", "|---|---|---|", *rows]))
    if plain := [f"`{key}`" for key, _, meaning in found if not meaning]:
        parts.append(f"It {'also has' if rows else 'has'} {', '.join(plain)}.")
    methods = {}
    for node in own:  # the last of overloads counts, and the first of overrides
        methods |= {each.name: each for each in node.body if is_method(each) and each.name not in methods}
    for key, method in methods.items():
        if key == "__init__" and cls.__name__ in CONSTRUCTED:
            parts.insert(1, signature(cls.__name__, method))
        elif not key.startswith("_") and f"{cls.__name__}.{key}" not in INTERNAL:
            parts += describe(f"#### {cls.__name__}.{key}", method)
    return parts


def is_method(node):
    return isinstance(node, ast.FunctionDef) and not is_property(node)


def is_property(node):
    return any(ast.unparse(each).endswith("property") for each in node.decorator_list)


def attributes(node):
    """The name, type and meaning of each field and property, but for those that its docstring lists."""
    told = ", ".join(ITEM.findall(ast.get_docstring(node) or "")).split(", ")
    for member, after in pairwise([*node.body, None]):
        if isinstance(member, ast.AnnAssign) and "ClassVar" not in ast.unparse(member.annotation):
            name, kind = ast.unparse(member.target), member.annotation
            meaning = after.value.value if isinstance(after, ast.Expr) else ""
        elif isinstance(member, ast.FunctionDef) and is_property(member):
            name, kind, meaning = member.name, member.returns, ast.get_docstring(member) or ""
        else:
            continue
        if not name.startswith("_") and name not in told and f"{node.name}.{name}" not in INTERNAL:
            yield name, ast.unparse(kind).replace("|", r"\|"), " ".join(meaning.split())


def describe(heading, function):
    if not (docstring := ast.get_docstring(function)):
        raise ValueError(f"{heading.lstrip('# ')} is public, and needs a docstring")
    return [heading, signature(function.name, function), prose(docstring)]


def signature(name, function):
    """As it is written in the source, without `self`."""
    arguments = re.sub(r"^(self|cls)(, )?", "", ast.unparse(function.args)).replace("=", " = ")
    arguments = re.split(r", (?=\*|\w+: )", arguments)
    result = "" if function.name == "__init__" else f" -> {ast.unparse(function.returns)}"
    if len(call := f"{name}({', '.join(arguments)}){result}") > 100:
        call = "".join([f"{name}(\n", *(f"    {each},\n" for each in arguments), f"){result}"])
    return f"```text\n{call}\n```"


def prose(docstring):
    """Markdown, in which each `name: meaning` line is an item of a list."""
    text = re.sub(r"^(Args|Attributes):\n", "", docstring or "", flags=re.MULTILINE)
    return re.sub(r"(?<=\S)\n {4,}", " ", ITEM.sub(r"- `\1`: ", text))


def syntax(thing):
    return ast.parse(inspect.getsource(thing)).body[0]


def anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
