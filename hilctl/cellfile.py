"""Reading a cell file, with errors that name the key. `hilctl.config` holds the schema."""

import re
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from hilctl.config import VERSION, CellConfig, Name
from hilctl.errors import ConfigError

MAX_BYTES = 64 << 10
MAX_LINE = 2000

_SHIPPED = Path(str(files("hilctl.configs")))


def shipped_cells() -> list[str]:
    return sorted(file.stem for file in _SHIPPED.glob("*.toml"))


def load_cell(name_or_path: str | Path, host: str | None = None) -> CellConfig:
    """A shipped cell, or a file. `host` replaces the robot's address."""
    shipped = isinstance(name_or_path, str) and name_or_path.lower() in shipped_cells()
    path = _SHIPPED / f"{str(name_or_path).lower()}.toml" if shipped else Path(name_or_path).expanduser()
    content = _read(path)
    try:
        config = parse_cell(content)
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None
    if host is not None:
        config.arm.host = host
    if (model := Path(config.arm.model)).suffix or len(model.parts) > 1:
        config.arm.model = str(path.absolute().parent / model.expanduser())
    return config


def parse_cell(content: bytes) -> CellConfig:
    if len(content) > MAX_BYTES:
        raise ConfigError(f"a cell file may have {MAX_BYTES:,} bytes, and this one has more")
    table = _parse_toml(content)
    if isinstance(version := table.get("version"), int) and version > VERSION:
        raise ConfigError(
            f"version is {_shown(version)}, and this hilctl reads version {VERSION}; update hilctl"
        )
    _check_table(table, CellConfig, "")
    config = msgspec.convert(table, CellConfig)
    _check_whole(config)
    return config


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise ConfigError(
            f"cannot read the cell file {path}: {getattr(error, 'strerror', error)}; "
            f"give a TOML file, or one of {', '.join(shipped_cells())}"
        ) from None


def _parse_toml(content: bytes) -> dict[str, Any]:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"line {line} is not UTF-8 text; save the file as UTF-8") from None
    for number, long_line in enumerate(text.split("\n"), 1):
        if len(long_line) > MAX_LINE:  # tomllib's time and memory grow with the square of a dotted key
            raise ConfigError(f"line {number} is over the {MAX_LINE:,} characters that a cell file allows")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ConfigError("this is not a cell file: its brackets nest too deeply") from None
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        line_text = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        hint = "; write decimals with a point" if re.search(r"=\s*-?\d+,\d", line_text) else ""
        raise ConfigError(f"this is not valid TOML: {error} in {_shown(line_text.strip())}{hint}") from None


def _check_table(table: Any, section: type[msgspec.Struct], where: str) -> None:
    """msgspec checks the same, but its messages hide the value, the near miss and a tracker's name."""
    fields = {field.name: field for field in msgspec.structs.fields(section)}
    if not isinstance(table, dict):
        raise ConfigError(f"{where[:-1]} is {_shown(table)}, but must be a table of {', '.join(fields)}")
    for key, value in table.items():
        if key not in fields:
            raise ConfigError(f"unknown key {_shown(where + key)}; {_advice(key, where, list(fields))}")
        _check_value(value, fields[key].type, where + key)
    for key, field in fields.items():
        if field.required and key not in table:
            raise ConfigError(f"{where}{key} is missing")


def _check_value(value: Any, annotation: Any, key: str) -> None:
    kind = _unwrap(inspect.type_info(annotation))
    if isinstance(kind, inspect.StructType):
        _check_table(value, kind.cls, f"{key}.")
    elif isinstance(kind, inspect.ListType) and isinstance(kind.item_type, inspect.StructType):
        for number, item in enumerate(value if isinstance(value, list) else [], 1):
            _check_table(item, kind.item_type.cls, f"{key}[{number}].")
    elif isinstance(kind, inspect.DictType) and isinstance(kind.value_type, inspect.StructType):
        for name, item in value.items() if isinstance(value, dict) else ():
            _check_value(name, Name, f"a name in {key}")
            _check_value(item, kind.value_type.cls, f"{key}.{name}")
    try:
        msgspec.convert(value, annotation)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{key} is {_shown(value)}: {_reworded(str(error), kind, value)}") from None


def _unwrap(kind: inspect.Type) -> inspect.Type:
    """TOML has no null, so an optional key is simply left out."""
    return kind.types[0] if isinstance(kind, inspect.UnionType) else kind


def _reworded(message: str, kind: inspect.Type, value: Any) -> str:
    is_text = isinstance(value, str)
    if isinstance(kind, inspect.FloatType | inspect.IntType):
        number = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
        low = f"from {kind.ge:g} to" if kind.ge is not None else f"above {kind.gt:g} and at most"
        return f"it must be {number} {low} {kind.le:g}" + (", without quotes" if is_text else "")
    if isinstance(kind, inspect.LiteralType):
        return f"it must be {' or '.join(map(repr, kind.values))}"
    if is_text and isinstance(kind, inspect.StrType) and kind.pattern:
        return "a name has up to 40 letters, digits, - and _, and starts with a letter or digit"
    message = re.sub(r" - at `\$\[(\d+)\].*", lambda at: f" in item {int(at[1]) + 1}", message)
    return message[0].lower() + message[1:].replace(" | null", "").replace("`object`", "a table")


def _advice(key: str, where: str, valid: list[str]) -> str:
    wanted = key.lower().strip()
    if wanted not in valid and (homes := [place for place, name in _keys(CellConfig) if name == wanted]):
        places = [f"under [{place}]" if place else "above the first table" for place in homes]
        return f"it belongs {' or '.join(places)}"
    if near := get_close_matches(wanted, valid, 1):
        return f"did you mean {where}{near[0]}?"
    return f"the keys here are {', '.join(valid)}"


def _keys(section: type[msgspec.Struct], where: str = "") -> Iterator[tuple[str, str]]:
    for field in msgspec.structs.fields(section):
        yield where, field.name
        if isinstance(kind := _unwrap(inspect.type_info(field.type)), inspect.StructType):
            yield from _keys(kind.cls, f"{where}.{field.name}".lstrip("."))


def _check_whole(config: CellConfig) -> None:
    if config.watchdog < 2 / config.rate:
        raise ConfigError(
            f"watchdog is {config.watchdog:g} s, but must be at least two ticks, {2 / config.rate:g} s"
        )
    if "arm" in config.trackers:
        raise ConfigError("a tracker cannot be named 'arm': `hilctl record --source arm` means the arm")
    placed = {f"trackers.{name}": tracker.machine for name, tracker in config.trackers.items()}
    for key, machine in (placed | {"teach": config.teach.machine}).items():
        if machine not in (None, "arm", *config.machines):
            raise ConfigError(f"{key}.machine is {machine!r}, but there is no [machines.{machine}]")
    if config.machines and not ((hub := config.machines.get("arm")) and hub.address):
        raise ConfigError("machines.arm.address is missing; the other machines connect to it")
    owners: dict[str, str] = {}
    for name, member in config.machines.items():
        if not re.fullmatch(r"[0-9a-f]{64}", member.key):
            raise ConfigError(
                f"machines.{name}.key is {_shown(member.key)}, but must be the 64 characters "
                "that `hilctl keys` prints on that machine"
            )
        if owners.setdefault(member.key, name) != name:
            raise ConfigError(
                f"machines.{name} and machines.{owners[member.key]} have the same key; "
                "run `hilctl keys` on each"
            )


def _shown(value: Any) -> str:
    try:
        text = repr(value)
    except RecursionError:  # a key with a thousand dots
        text = "enormous"
    return text if len(text) <= 100 else f"{text[:100]}…"
