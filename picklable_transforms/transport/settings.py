"""What a forked worker inherits besides objects: its surroundings, and libraries' switches."""

import contextlib
import importlib
import os
import pickle
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle


class Surroundings(NamedTuple):
    environment: dict[str, str]
    directory: str
    import_path: list[str]

    @classmethod
    def current(cls) -> "Surroundings":
        return cls(dict(os.environ), os.getcwd(), list(sys.path))

    def apply(self) -> None:
        for name in os.environ.keys() - self.environment.keys():
            del os.environ[name]
        os.environ.update(self.environment.items() - os.environ.items())
        os.chdir(self.directory)
        sys.path[:] = self.import_path


class _Setting(NamedTuple):
    module: str
    get: Callable[[Any], Any]
    set: Callable[[Any, Any], object]


def _variable(module: str, name: str) -> _Setting:
    return _Setting(module, lambda it: getattr(it, name), lambda it, new: setattr(it, name, new))


def _functions(module: str, getter: str, setter: str) -> _Setting:
    return _Setting(
        module, lambda it: getattr(it, getter)(), lambda it, new: getattr(it, setter)(new)
    )


def _parsed_flags(flags: Any) -> dict[str, bytes] | None:
    if not flags.FLAGS.is_parsed():
        return None
    values = {}
    for name, value in flags.FLAGS.flag_values_dict().items():
        with contextlib.suppress(Exception):
            values[name] = cloudpickle.dumps(value)
    return values


def _set_flags(flags: Any, values: dict[str, bytes] | None) -> None:
    if values is None:
        return
    for name, value in values.items():
        if name not in flags.FLAGS:  # Defined under the guard, or by a module not imported yet.
            flags.DEFINE(flags.ArgumentParser(), name, None, "", allow_override=True)
        flags.FLAGS[name].value = pickle.loads(value)
        flags.FLAGS[name].using_default_value = False
    flags.FLAGS.mark_as_parsed()


_SETTINGS = [
    _variable("PIL.Image", "MAX_IMAGE_PIXELS"),
    _variable("PIL.ImageFile", "LOAD_TRUNCATED_IMAGES"),
    _variable("PIL.PngImagePlugin", "MAX_TEXT_CHUNK"),
    _variable("PIL.PngImagePlugin", "MAX_TEXT_MEMORY"),
    _variable("PIL.GifImagePlugin", "LOADING_STRATEGY"),
    _functions("torch", "get_default_dtype", "set_default_dtype"),
    _functions("torch", "is_grad_enabled", "set_grad_enabled"),
    _functions("torch.multiprocessing", "get_sharing_strategy", "set_sharing_strategy"),
    _functions("csv", "field_size_limit", "field_size_limit"),
    _functions("sys", "getrecursionlimit", "setrecursionlimit"),
    _Setting("numpy", lambda numpy: numpy.geterr(), lambda numpy, new: numpy.seterr(**new)),
    _Setting("absl.flags", _parsed_flags, _set_flags),
]


def current_settings() -> dict[int, Any]:
    """By their rows in the table, for the libraries that this process has imported."""
    values = {}
    for row, setting in enumerate(_SETTINGS):
        with contextlib.suppress(KeyError, AttributeError):  # Not imported, or another version.
            values[row] = setting.get(sys.modules[setting.module])
    return values


def apply_settings(values: dict[int, Any]) -> None:
    for row, value in values.items():
        setting = _SETTINGS[row]
        setting.set(importlib.import_module(setting.module), value)
