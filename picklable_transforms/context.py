"""`worker_context`: workers that receive what plain pickle cannot send."""

import multiprocessing
import multiprocessing.context
import multiprocessing.queues
import pickle
import sys
from collections.abc import Sequence
from typing import Any

from .core.checks import check_choice
from .diagnosis.report import Report
from .diagnosis.search import find_culprits
from .workers.transport import BatchPickler, Parcel, WorkerPickler

# Each tensor takes a file descriptor, and Linux passes at most 253 to the fork server.
_MAX_DESCRIPTORS = 240


def worker_context(
    method: str | None = None, preload: Sequence[str] = ("torch",)
) -> multiprocessing.context.BaseContext:
    """A `multiprocessing_context` for DataLoader that sends code by value and reopens files.

    `method` is "forkserver", the default on Linux, or "spawn", the default elsewhere. The fork
    server imports the modules in `preload` once, so that workers need not. There is one server and
    one such list for the whole process, and the list counts only until the server has started.
    """
    method = method or ("forkserver" if sys.platform == "linux" else "spawn")
    check_choice("method", method, _CONTEXTS)
    if isinstance(preload, str):
        raise TypeError(f"expected preload to be a list of module names, got {preload!r}")
    if method == "forkserver":
        multiprocessing.set_forkserver_preload([*preload, __name__])
    return _CONTEXTS[method]()


class _TooManyDescriptors(Exception):
    """This worker is spawned instead."""


class _ByValueProcess(multiprocessing.process.BaseProcess):
    def start(self) -> None:
        if sys.platform == "win32":  # There the worker is started before anything is pickled.
            self._explain()
        try:
            super().start()
        except Exception:
            self._explain()
            raise

    def __reduce__(self) -> tuple[Any, ...]:
        parts = Parcel(vars(self), WorkerPickler).__reduce__()
        popen: Any = multiprocessing.context.get_spawning_popen()
        if getattr(popen, "method", "") == "forkserver" and len(popen._fds) > _MAX_DESCRIPTORS:
            raise _TooManyDescriptors
        return _rebuild, (type(self), *parts)

    def _explain(self) -> None:
        culprits = find_culprits(_named(vars(self)), by_value=True)
        report = Report(tuple(found for found, _ in culprits if found.severity == "error"))
        if not report.ok:
            raise pickle.PicklingError(f"cannot send this to a worker:\n\n{report}") from None


def _rebuild(cls: type, open_parcel: Any, arguments: tuple[Any, ...]) -> Any:
    process: Any = object.__new__(cls)
    vars(process).update(open_parcel(*arguments))
    return process


def _named(process: dict[str, Any]) -> dict[str, Any]:
    """The arguments of the process, by the names that DataLoader has for them."""
    code = getattr(process["_target"], "__code__", None)
    given = dict(zip(code.co_varnames if code else (), process["_args"], strict=False))
    if "init_fn" not in given:
        return {"args": process["_args"], "kwargs": process["_kwargs"]}
    dataset = given["dataset_holder"][0] if "dataset_holder" in given else given["dataset"]
    return {
        "dataset": dataset,
        "collate_fn": given["collate_fn"],
        "worker_init_fn": given["init_fn"],
    }


class _ByValueQueue(multiprocessing.queues.Queue):  # type: ignore[type-arg]
    def put(self, obj: Any, block: bool = True, timeout: float | None = None) -> None:
        super().put(Parcel(obj, BatchPickler), block, timeout)


class _ByValueContext(multiprocessing.context.BaseContext):
    sends_by_value = True

    def Queue(self, maxsize: int = 0) -> Any:
        return _ByValueQueue(maxsize, ctx=self)


class _SpawnProcess(_ByValueProcess, multiprocessing.context.SpawnProcess):
    pass


class _SpawnContext(_ByValueContext, multiprocessing.context.SpawnContext):
    Process = _SpawnProcess


_CONTEXTS: dict[str, type[_ByValueContext]] = {"spawn": _SpawnContext}

if sys.platform != "win32":

    class _ForkServerProcess(_ByValueProcess, multiprocessing.context.ForkServerProcess):
        @staticmethod
        def _Popen(process: Any) -> Any:
            try:
                return multiprocessing.context.ForkServerProcess._Popen(process)
            except _TooManyDescriptors:
                return multiprocessing.context.SpawnProcess._Popen(process)

    class _ForkServerContext(_ByValueContext, multiprocessing.context.ForkServerContext):
        Process = _ForkServerProcess

    _CONTEXTS["forkserver"] = _ForkServerContext
