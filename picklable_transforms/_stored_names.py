"""The names of modules that pickles of earlier releases hold. Importing this makes them load."""

import importlib
import sys
from functools import partial
from types import ModuleType

_PACKAGE = __name__.partition(".")[0]
_LAMBDAS = [f"_workers.lambdas.{name}" for name in ("from_lambda", "by_value", "library_objects")]
# Each old module, and those that now have its names. A lambda may name what its code uses.
_HOMES = {
    "core": [],
    "core.by_value": _LAMBDAS,
    "core.randomness": ["_transforms.randomness"],
    "core.transform": ["_transforms.transform"],
    "previewing": ["_helpers.previewing"],
    "storage": ["_helpers.storage"],
    "transport": [],
    "transport.pickling": [],
    "transport.pickling.by_value": _LAMBDAS,
    "transport.pickling.from_lambda": _LAMBDAS,
    "transport.pickling.library_objects": _LAMBDAS,
    "upstream": [],
    "upstream.cpython": ["_compat.cpython"],
}
_RENAMED = {"_cached": "cached_function"}


def _find(homes: list[str], name: str) -> object:
    if name.startswith("__"):  # Tools probe every module for these, which must import nothing.
        raise AttributeError(name)
    for home in homes:
        module = importlib.import_module(f"{_PACKAGE}.{home}")
        if hasattr(module, _RENAMED.get(name, name)):
            return getattr(module, _RENAMED.get(name, name))
    raise AttributeError(name)


for _name, _homes in _HOMES.items():
    sys.modules[f"{_PACKAGE}.{_name}"] = _module = ModuleType(f"{_PACKAGE}.{_name}")
    vars(_module)["__getattr__"] = partial(_find, _homes)
