"""The names of modules that pickles of earlier releases hold. Importing this makes them load."""

import importlib
import sys
from types import ModuleType

_PACKAGE = __name__.partition(".")[0]
_FOLDERS = ["transport", "transport.pickling"]
_MODULES = ("from_lambda", "by_value", "library_objects")
_OLD_NAMES = ["core.by_value", *(f"transport.pickling.{name}" for name in _MODULES)]
_RENAMED = {"_cached": "cached_function"}


def _find(name: str) -> object:
    """The object of that name in `_workers/lambdas`, which has all that those modules had."""
    for home in _MODULES if not name.startswith("__") else ():
        module = importlib.import_module(f"{_PACKAGE}._workers.lambdas.{home}")
        if hasattr(module, _RENAMED.get(name, name)):
            return getattr(module, _RENAMED.get(name, name))
    raise AttributeError(name)


for _name in (*_FOLDERS, *_OLD_NAMES):
    sys.modules[f"{_PACKAGE}.{_name}"] = _module = ModuleType(f"{_PACKAGE}.{_name}")
    vars(_module)["__getattr__"] = _find
