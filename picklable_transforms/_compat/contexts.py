"""Private names of multiprocessing's contexts. This loads before multiprocessing does."""

import importlib
import sys
from collections.abc import Callable
from typing import Any

# The second is the first with another pickler. It has its own classes, and its own state.
PACKAGES = ("multiprocessing", "multiprocess")

# In the module `context`: the context to use if the program chooses none, and the table of all.
DEFAULT_CONTEXT = "_default_context._default_context"
NAMED_CONTEXTS = "_concrete_contexts"


def loaded(module: str) -> list[Any]:
    """The module of this name in each of the packages, if it has been imported."""
    names = (f"{package}.{module}" for package in PACKAGES)
    return [sys.modules[name] for name in names if name in sys.modules]


def module_for(process: object, module: str) -> Any:
    """The module of this name in the package that `process` belongs to."""
    (home,) = (home for home in loaded("process") if isinstance(process, home.BaseProcess))
    return importlib.import_module(f"{home.__package__}.{module}")


def spawning_records() -> list[object]:
    """The thread-local objects that say whether a process is being started."""
    return [module._tls for module in loaded("context")]


def named_contexts(module: Any) -> dict[str, Any]:
    return module._concrete_contexts


def default_context(module: Any) -> Any:
    return module._default_context._default_context


def chosen_context(module: Any) -> Any:
    """That of `set_start_method`, or the default once it has been used. Until then, None."""
    return module._default_context._actual_context


def choose_context(module: Any, context: Any) -> None:
    module._default_context._actual_context = context


class Delegating:
    """A mixin for a context's class of processes, which multiprocessing asks to start any process.

    `new_popen` returns the object that stands for the running process.
    """

    new_popen: Callable[[Any], Any]
    _start_method = None

    @classmethod
    def _Popen(cls, process: Any) -> Any:
        return cls.new_popen(process)

    @staticmethod
    def _after_fork() -> None:
        # The inherited method also clears the finalizers. Those now belong to the locks and
        # managers that the copy has brought to this process, and must run at its end.
        for util in loaded("util"):
            util._run_after_forkers()
