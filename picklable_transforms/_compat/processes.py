"""Private names of multiprocessing's processes, queues, locks and shared values."""

import atexit
import contextlib
import ctypes
import multiprocessing.context
import multiprocessing.queues
import multiprocessing.spawn
import multiprocessing.util
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

from . import is_class, is_instance

# The attributes that multiprocessing keeps on a process for itself.
BOOKKEEPING = ("_identity", "_config", "_parent_pid", "_parent_name", "_popen", "_closed", "_name")

_C_DATA = (ctypes.Array, ctypes._SimpleCData, ctypes.Structure)


def call_of(process: Any) -> tuple[Callable[..., object] | None, tuple[Any, ...]]:
    """The `target` and `args` that the process was made with."""
    return process._target, process._args


def set_call(process: Any, target: Callable[..., object], args: Iterable[object]) -> None:
    process._target, process._args, process._kwargs = target, tuple(args), {}


def temp_folder_of(process: Any) -> str | None:
    """Where multiprocessing keeps that process's sockets, if it has needed a folder yet."""
    return process._config.get("tempdir")


def set_temp_folder(process: Any, folder: str) -> None:
    process._config["tempdir"] = folder


_PREPARING = threading.RLock()


@contextlib.contextmanager
def script_hidden() -> Iterator[None]:
    """Keep multiprocessing from telling the processes that this thread starts to run the script."""
    thread = threading.get_ident()

    def without_script(name: str) -> dict[str, object]:
        if threading.get_ident() != thread:
            return original(name)
        multiprocessing.spawn._check_not_importing_main()  # type: ignore[attr-defined]
        data = {"name": name, "authkey": multiprocessing.current_process().authkey}
        data |= {"orig_dir": multiprocessing.process.ORIGINAL_DIR}  # type: ignore[attr-defined]
        return data | {"sys_path": list(sys.path), "sys_argv": sys.argv}

    with _PREPARING:
        original = multiprocessing.spawn.get_preparation_data
        multiprocessing.spawn.get_preparation_data = without_script
        try:
            yield
        finally:
            multiprocessing.spawn.get_preparation_data = original


def is_still_starting() -> bool:
    """Whether this is a spawned process that is importing the script, and so can start no other."""
    return getattr(multiprocessing.current_process(), "_inheriting", False)


def run_finalizers() -> None:
    """The clean-up that multiprocessing does at exit, such as removing named semaphores."""
    multiprocessing.util._run_finalizers()  # type: ignore[attr-defined]


def forget_exit_handlers() -> None:
    """Drop what is registered with `atexit`, but for finalizers, which clean up their own."""
    atexit._clear()
    atexit.register(multiprocessing.util._exit_function)  # type: ignore[attr-defined]
    atexit.register(weakref.finalize._exitfunc)  # type: ignore[attr-defined]


class AbruptSpawnProcess(multiprocessing.context.SpawnProcess):
    """Ends as a forked process does. Unloading torch is slow, and aborts if a thread is in it."""

    def _bootstrap(self, *args: object) -> NoReturn:
        status = super()._bootstrap(*args)  # type: ignore[misc]
        atexit._run_exitfuncs()
        multiprocessing.util._flush_std_streams()  # type: ignore[attr-defined]
        os._exit(status)


def is_connection_class(cls: type) -> bool:
    """Whether its objects are ends of a `Pipe`, on any platform."""
    return is_class(cls, "multiprocessing.connection", "_ConnectionBase")


def is_fork_only_lock(obj: Any) -> bool:
    """Whether `obj` is a lock of the fork context, which has no name that a worker could open."""
    is_lock = is_instance(obj, "multiprocessing.synchronize", "SemLock")
    return is_lock and obj._semlock.name is None and hasattr(os, "fork")


def largest_count_of(semaphore: Any) -> int:
    return semaphore._semlock.maxvalue


def is_shared_value(obj: object) -> bool:
    """Whether `obj` is the ctypes object of a `Value` or `Array`, in shared memory."""
    return issubclass(type(obj), _C_DATA) and hasattr(obj, "_wrapper")


def shared_arenas() -> list[Any]:
    """The blocks of memory that `Value` and `Array` come from. Each has a `buffer`, and pickles."""
    heap = sys.modules.get("multiprocessing.heap")
    return list(heap.BufferWrapper._heap._arenas) if heap else []


def on_pickling_error(queue: Any, handler: Callable[[Exception, object], None]) -> None:
    """Have the queue's thread call `handler`, where it would print the error and go on."""
    queue._on_queue_feeder_error = handler


class SelfPicklingQueue(multiprocessing.queues.Queue):  # type: ignore[type-arg]
    """A queue whose items bring their own pickle, so that they can choose the pickler.

    The queue's thread pickles each item as usual. The item's `__reduce__` must then append its
    real bytes to `outbox`, and those are sent instead.
    """

    def _reset(self, after_fork: bool = False) -> None:
        super()._reset(after_fork)  # type: ignore[misc]
        outbox: list[memoryview] = []
        self.outbox, send = outbox, self._writer.send_bytes  # type: ignore[attr-defined]
        self._send_bytes = lambda _: send(outbox.pop())
