"""`worker_context`: workers that get what a forked worker would have."""

import multiprocessing
import multiprocessing.context
import sys
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from . import process
from .queue import QueueContext

_Method: TypeAlias = Literal["spawn", "forkserver"]
_SERVER_PRELOAD = "picklable_transforms._workers.server_preload"


def worker_context(
    method: _Method | None = None, preload: Sequence[str] = ("torch",)
) -> multiprocessing.context.BaseContext:
    """A `multiprocessing_context` for DataLoader, whose workers give the batches that fork gives.

    Each worker is a copy of the program: it gets the user's modules by value, reopens files, and
    takes on what the parent has changed in its libraries.

    Args:
        method: "forkserver", the default on Linux, or "spawn", the default elsewhere.
        preload: Modules for the fork server to import once, beside those that the program has
            imported. There is one server and one such list for the whole process, and the list
            counts only until the server has started.
    """
    method = method or ("forkserver" if sys.platform == "linux" else "spawn")
    if method not in _CONTEXTS:
        raise ValueError(f"expected method to be one of {list(_CONTEXTS)}, got {method!r}")
    if isinstance(preload, str):
        raise TypeError(f"expected preload to be a list of module names, got {preload!r}")
    if method == "forkserver":
        multiprocessing.set_forkserver_preload([_SERVER_PRELOAD, *preload, __name__])
    return _CONTEXTS[method]()


def installed_context(method: _Method | None) -> Any:
    """The context that `install` uses. A loader without workers drops it, by this mark."""
    context: Any = worker_context(method)
    context.is_installed = True
    return context


class _WorkerContext(QueueContext):
    sends_by_value = True
    is_installed = False


class _SpawnContext(_WorkerContext, multiprocessing.context.SpawnContext):
    Process = process.SpawnProcess


_CONTEXTS: dict[str, type[_WorkerContext]] = {"spawn": _SpawnContext}

if sys.platform != "win32":

    class _ForkServerContext(_WorkerContext, multiprocessing.context.ForkServerContext):
        Process = process.ForkServerProcess

    _CONTEXTS["forkserver"] = _ForkServerContext
