"""The switches and registries of libraries, which a forked worker would inherit."""

import contextlib
import importlib
import io
import pickle
import re
import sys
import warnings
from collections.abc import Callable, Iterable
from operator import attrgetter
from types import ModuleType
from typing import Any, NamedTuple

from ...upstream.libraries import accelerate_state, omegaconf_resolvers
from ..pickling.by_value import ByValuePickler
from ..program.modules import globals_of


class _Setting(NamedTuple):
    """How to read one setting, and how to apply it. Both functions take the imported module."""

    module: str
    get: Callable[[ModuleType], object]
    set: Callable[[ModuleType, Any], object]
    name: str | None = None  # Only the settings that the diagnosis compares have a name.


def _variable(module: str, name: str) -> _Setting:
    return _Setting(
        module, attrgetter(name), lambda it, new: setattr(it, name, new), f"{module}.{name}"
    )


def _functions(module: str, getter: str, setter: str) -> _Setting:
    return _Setting(
        module, lambda it: getattr(it, getter)(), lambda it, new: getattr(it, setter)(new)
    )


def _pickle_each(items: Iterable[tuple[str, object]]) -> dict[str, bytes]:
    """A pickle of each value, by name, leaving out those that fail. Code goes by value."""
    pickles = {}
    for name, value in items:
        with contextlib.suppress(Exception):
            ByValuePickler(file := io.BytesIO()).dump(value)
            pickles[name] = file.getvalue()
    return pickles


def _load_each(pickles: dict[str, bytes]) -> dict[str, Any]:
    return {name: pickle.loads(data) for name, data in pickles.items()}


def _parsed_flags(flags: ModuleType) -> dict[str, bytes]:
    return _pickle_each(flags.FLAGS.flag_values_dict().items()) if flags.FLAGS.is_parsed() else {}


def _set_flags(flags: ModuleType, pickles: dict[str, bytes]) -> None:
    for name, value in _load_each(pickles).items():
        if name not in flags.FLAGS:  # Defined under the guard, or by a module not imported yet.
            flags.DEFINE(flags.ArgumentParser(), name, None, "", allow_override=True)
        flags.FLAGS[name].value = value
        flags.FLAGS[name].using_default_value = False
    flags.FLAGS.mark_as_parsed()


def _added_formats(image: ModuleType) -> dict[str, bytes]:
    """The image formats that a call such as `register_heif_opener()` has added to Pillow."""
    return _pickle_each(
        (name, (*opener, [suffix for suffix, it in image.EXTENSION.items() if it == name]))
        for name, opener in image.OPEN.items()
        if not getattr(opener[0], "__module__", "").startswith("PIL.")
    )


def _add_formats(image: ModuleType, pickles: dict[str, bytes]) -> None:
    for name, (factory, accept, suffixes) in _load_each(pickles).items():
        image.register_open(name, factory, accept)
        image.register_extensions(name, suffixes)


def _added_resolvers(containers: ModuleType) -> dict[str, bytes]:
    """The resolvers added to OmegaConf, which it calls to read a value like "${hydra:job.name}"."""
    resolvers = omegaconf_resolvers(containers)
    return _pickle_each(item for item in resolvers.items() if not item[0].startswith("oc."))


def _add_resolvers(containers: ModuleType, pickles: dict[str, bytes]) -> None:
    omegaconf_resolvers(containers).update(_load_each(pickles))


def _hydra_config(hydra: ModuleType) -> dict[str, bytes]:
    config = hydra.HydraConfig
    return _pickle_each(vars(config.instance()).items()) if config.initialized() else {}


def _set_hydra_config(hydra: ModuleType, pickles: dict[str, bytes]) -> None:
    vars(hydra.HydraConfig.instance()).update(_load_each(pickles))


def _pickled_accelerate_state(state: ModuleType) -> dict[str, bytes]:
    return _pickle_each(accelerate_state(state).items())


def _set_accelerate_state(state: ModuleType, pickles: dict[str, bytes]) -> None:
    accelerate_state(state).update(_load_each(pickles))


_SETTINGS = [
    _variable("PIL.Image", "MAX_IMAGE_PIXELS"),
    _variable("PIL.ImageFile", "LOAD_TRUNCATED_IMAGES"),
    _variable("PIL.PngImagePlugin", "MAX_TEXT_CHUNK"),
    _variable("PIL.PngImagePlugin", "MAX_TEXT_MEMORY"),
    _variable("PIL.GifImagePlugin", "LOADING_STRATEGY"),
    _functions("torch", "get_default_dtype", "set_default_dtype")._replace(
        name="torch.get_default_dtype()"
    ),
    _functions("torch", "is_grad_enabled", "set_grad_enabled"),
    _functions("torch.multiprocessing", "get_sharing_strategy", "set_sharing_strategy"),
    _functions("csv", "field_size_limit", "field_size_limit"),
    _functions("sys", "getrecursionlimit", "setrecursionlimit"),
    _Setting("numpy", lambda numpy: numpy.geterr(), lambda numpy, new: numpy.seterr(**new)),
    _Setting("absl.flags", _parsed_flags, _set_flags),
    _Setting("PIL.Image", _added_formats, _add_formats),
    _Setting("omegaconf.basecontainer", _added_resolvers, _add_resolvers),
    _Setting("hydra.core.hydra_config", _hydra_config, _set_hydra_config),
    _Setting("accelerate.state", _pickled_accelerate_state, _set_accelerate_state),
]


def current_settings() -> dict[int, object]:
    """The settings of the libraries that this process has imported, by index in `_SETTINGS`."""
    values = {}
    for row, setting in enumerate(_SETTINGS):
        with contextlib.suppress(KeyError, AttributeError):  # Not imported, or another version.
            values[row] = setting.get(sys.modules[setting.module])
    return {row: value for row, value in values.items() if value != {}}


def named_settings() -> dict[str, object]:
    """The settings that the diagnosis compares, each under the expression that reads it."""
    return {
        name: value for row, value in current_settings().items() if (name := _SETTINGS[row].name)
    }


def apply_settings(values: dict[int, object]) -> list[str]:
    """Apply the result of `current_settings`, and return a warning for each setting that failed."""
    problems = []
    for row, value in values.items():
        setting = _SETTINGS[row]
        try:
            setting.set(importlib.import_module(setting.module), value)
        except Exception as error:
            problems.append(f"DataLoader workers lack settings of {setting.module}: {error!r}")
    return problems


def warning_filters() -> list[Any]:
    """This process's warning filters. A category goes as a name, so that no worker imports it."""
    return [
        (action, text, (category.__module__, category.__name__), module, line)
        for action, text, category, module, line in warnings.filters
        if isinstance(category, type)
        and all(isinstance(each, str | re.Pattern | None) for each in (text, module))
    ]


def apply_warning_filters(filters: list[Any]) -> None:
    warnings.resetwarnings()
    for action, text, (home, name), module, line in filters:
        if category := globals_of(sys.modules.get(home)).get(name):
            warnings.filters.append((action, text, category, module, line))  # type: ignore[attr-defined]
