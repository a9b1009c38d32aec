"""`worker_context`: workers that get what a forked worker would have."""

import functools
import multiprocessing
import multiprocessing.context
import sys
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from ..core.checks import check_choice
from . import process
from .queue import WorkerQueue, warner

_Method: TypeAlias = Literal["spawn", "forkserver"]
_SERVER_PRELOAD = "picklable_transforms.transport.server_preload"


def worker_context(
    method: _Method | None = None, preload: Sequence[str] = ("torch",)
) -> multiprocessing.context.BaseContext:
    """A `multiprocessing_context` for DataLoader, whose workers give the batches that fork gives.

    It sends code by value, reopens files, and carries the globals and settings that are in use.

    Args:
        method: "forkserver", the default on Linux, or "spawn", the default elsewhere.
        preload: The modules that the fork server imports once, so that workers need not. There is
            one server and one such list for the whole process, and the list counts only until the
            server has started.
    """
    method = method or ("forkserver" if sys.platform == "linux" else "spawn")
    check_choice("method", method, _CONTEXTS)
    if isinstance(preload, str):
        raise TypeError(f"expected preload to be a list of module names, got {preload!r}")
    if method == "forkserver":
        multiprocessing.set_forkserver_preload([_SERVER_PRELOAD, *preload, __name__])
    return _CONTEXTS[method]()


def installed_context(method: _Method | None) -> Any:
    """The context that `install` uses, which keeps closer to fork than `worker_context` does.

    A worker's write to an ordinary tensor is its own, a notebook's workers have its imports, and
    the fork server preloads the libraries that the user's code has imported.
    """
    context: Any = worker_context(method)
    context.is_installed = True
    context.Process = functools.partial(_installed_process, context.Process)
    return context


def _installed_process(
    cls: type[process.WorkerProcess], /, *args: Any, **kwargs: Any
) -> process.WorkerProcess:
    worker = cls(*args, **kwargs)
    worker.is_installed = True
    return worker


class _WorkerContext(multiprocessing.context.BaseContext):
    sends_by_value = True
    is_installed = False

    def __init__(self) -> None:
        self.warn = warner()

    def Queue(self, maxsize: int = 0) -> WorkerQueue:
        return WorkerQueue(maxsize, self)


class _SpawnContext(_WorkerContext, multiprocessing.context.SpawnContext):
    Process = process.SpawnProcess


_CONTEXTS: dict[str, type[_WorkerContext]] = {"spawn": _SpawnContext}

if sys.platform != "win32":

    class _ForkServerContext(_WorkerContext, multiprocessing.context.ForkServerContext):
        Process = process.ForkServerProcess

    _CONTEXTS["forkserver"] = _ForkServerContext
