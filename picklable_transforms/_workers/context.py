"""`worker_context`: workers that get what a forked worker would have."""

import contextlib
import multiprocessing
import multiprocessing.context
import multiprocessing.pool
import multiprocessing.process
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal, TypeAlias

from .._compat.contexts import Delegating, choose_context
from .._compat.pools import TERMINATE_POOL, closing_first
from .copying.rules import Substitute
from .interpreters.job import Job
from .process import start_copy
from .queue import QueueContext

_Method: TypeAlias = Literal["spawn", "forkserver"]
_SERVER_PRELOAD = "picklable_transforms._workers.interpreters.server_preload"


def worker_context(
    method: _Method | None = None, preload: Sequence[str] = ("torch",)
) -> multiprocessing.context.BaseContext:
    """A multiprocessing context whose processes give the results that fork gives.

    Pass it to a DataLoader or a ProcessPoolExecutor, or use its Process, Pool and Manager.
    Each worker is a copy of the program: it gets the user's modules by value, reopens files, and
    takes on what the parent has changed in its libraries. Spawned interpreters are kept, and get a
    new copy for each epoch.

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
    # In a rehearsal for Windows, "forkserver" stands for spawn.
    if multiprocessing.get_context(method).get_start_method() == "spawn":
        return _SpawnContext()
    multiprocessing.set_forkserver_preload([_SERVER_PRELOAD, *preload, __name__])
    return _CONTEXTS[method]()


def installed_context(method: _Method | None) -> Any:
    """The context that `install` gives to loaders. One without workers drops it, by this mark."""
    context: Any = worker_context(method)
    context.is_installed = True
    return context


@contextlib.contextmanager
def _as_default(method: str) -> Iterator[None]:
    """A process that a copy starts is a copy too."""
    choose_context(multiprocessing.context, _CONTEXTS[method]())
    yield


class _WorkerProcess(Delegating, multiprocessing.process.BaseProcess):
    method: str
    substitute: Substitute | None = None  # A diagnosis sets this.

    @classmethod
    def new_popen(cls, process: Any) -> Job:
        substitute = process.substitute if type(process) is cls else None
        return start_copy(process, cls.method, partial(_as_default, cls.method), substitute)


class SpawnProcess(_WorkerProcess):
    method = "spawn"


class ForkServerProcess(_WorkerProcess):
    method = "forkserver"


class Pool(multiprocessing.pool.Pool):
    """`with` terminates a pool. One that has no work lets its workers leave, and so stay warm."""


_terminate = vars(multiprocessing.pool.Pool)[TERMINATE_POOL]
setattr(Pool, TERMINATE_POOL, closing_first(_terminate))


class _WorkerContext(QueueContext):
    sends_by_value = True
    is_installed = False

    def Pool(self, *args: Any, **kwargs: Any) -> Pool:
        return Pool(*args, **kwargs, context=self)  # type: ignore[misc]


class _SpawnContext(_WorkerContext, multiprocessing.context.SpawnContext):
    Process = SpawnProcess  # type: ignore[assignment]


_CONTEXTS: dict[str, type[_WorkerContext]] = {"spawn": _SpawnContext}

if sys.platform != "win32":

    class _ForkServerContext(_WorkerContext, multiprocessing.context.ForkServerContext):
        Process = ForkServerProcess  # type: ignore[assignment]

    _CONTEXTS["forkserver"] = _ForkServerContext
