"""Loads a device's library, which only those who have the device install."""

from importlib import import_module
from types import ModuleType

from hilctl.errors import ConfigError


def require(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise ConfigError(
            f"this driver needs {module}, which does not load ({error}); "
            f"install hilctl with its extra: pip install '.[{extra}]'"
        ) from None
