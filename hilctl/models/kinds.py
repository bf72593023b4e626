"""The kinds of model by name: our own, and those that other packages register as plug-ins."""

import inspect
from importlib.metadata import entry_points
from os import PathLike
from typing import Any

from hilctl.errors import HilctlError, InputError
from hilctl.models import checks, storage
from hilctl.models.dmp import DMP
from hilctl.models.fitting.alignment import Demos
from hilctl.models.model import Model
from hilctl.models.pmds import PMDS
from hilctl.models.rhythmic import RhythmicDMP
from hilctl.trajectory import Trajectory

_BUILT_IN: dict[str, type[Model]] = {model.kind: model for model in (PMDS, DMP, RhythmicDMP)}


def fit(kind: str, demos: Demos, **options: Any) -> Model:
    """Learn the model of that kind, which may be a plug-in's. An option that is None takes its default."""
    if kind in _BUILT_IN:
        return _fit(_BUILT_IN[kind], kind, demos, options)
    plug_ins = entry_points(group="hilctl.models")
    checks.choice("the model", kind, [*_BUILT_IN, *sorted(plug_ins.names)])
    plug_in = plug_ins[kind]
    try:
        model = _fit(plug_in.load(), kind, [demos] if isinstance(demos, Trajectory) else demos, options)
        if not isinstance(model, Model):
            raise TypeError(f"fit returned a {type(model).__name__}, not a Model; see Model.from_path")
        model.kind = kind
        model_from_bytes(model.to_bytes(), "its result")  # the library must get nothing that it cannot read
    except (Exception, SystemExit) as error:  # foreign code may raise anything, and runs inside teach
        cause = error if isinstance(error, HilctlError) else f"{type(error).__name__}: {error}"
        raise InputError(f"the model plug-in {kind!r} ({plug_in.value}) failed: {cause}") from error
    return model


def model_from_bytes(data: bytes, name: str = "the model") -> Model:
    """The model that `to_bytes` gave. A plug-in's is a plain `Model`: loading runs no foreign code."""
    return storage.decode(data, name, lambda kind: _BUILT_IN.get(kind, Model))


def load_model(path: str | PathLike[str]) -> Model:
    """The model that `save` wrote."""
    return model_from_bytes(storage.read(path), str(path))


def _fit(model_class: Any, kind: str, demos: Demos, options: dict[str, Any]) -> Model:
    options = {name: value for name, value in options.items() if value is not None}
    parameters = inspect.signature(model_class.fit).parameters
    known = list(parameters)[1:]
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    if not takes_any and (unknown := [name for name in options if name not in known]):
        raise InputError(f"a {kind} model has no option {unknown[0]}; it has {', '.join(known) or 'none'}")
    model: Model = model_class.fit(demos, **options)
    return model
