"""Private names of multiprocessing's processes, queues, locks and shared values."""

import atexit
import contextlib
import ctypes
import multiprocessing.context
import multiprocessing.process
import multiprocessing.queues
import multiprocessing.spawn
import multiprocessing.util
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, NoReturn

from . import is_class
from .contexts import PACKAGES, loaded, module_for

# The attributes that multiprocessing keeps on a process for itself.
BOOKKEEPING = ("_identity", "_config", "_parent_pid", "_parent_name", "_popen", "_closed", "_name")

_IMPORTED_BY = os.getpid()
_C_DATA = (ctypes.Array, ctypes._SimpleCData, ctypes.Structure, ctypes.Union)


def call_of(process: Any) -> tuple[Callable[..., object] | None, tuple[Any, ...]]:
    """The `target` and `args` that the process was made with."""
    return getattr(process, "_target", None), getattr(process, "_args", ())


def keywords_of(process: Any) -> dict[str, object]:
    return getattr(process, "_kwargs", {})


def own_attributes(process: Any) -> dict[str, object]:
    """Those that a subclass of Process has added."""
    known = (*BOOKKEEPING, "_target", "_args", "_kwargs")
    return {name: value for name, value in vars(process).items() if name not in known}


def named_method_of(process: Any) -> str | None:
    """The start method of the process's context. None for that of the default context."""
    return getattr(process, "_start_method", None)


def run_weak_finalizers() -> None:
    """What `weakref.finalize` does at exit, such as removing a TemporaryDirectory."""
    weakref.finalize._exitfunc()  # type: ignore[attr-defined]


class _PopenElsewhere(NamedTuple):
    """A process that is not this one's child. Nothing can wait for it."""

    pid: int
    returncode: int | None

    def poll(self) -> int | None:
        return self.returncode


def attributes_to_copy(process: Any) -> dict[str, object]:
    """The attributes of a process, without the means to control it."""
    attributes = {name: value for name, value in vars(process).items() if name != "_sentinel"}
    if popen := attributes.get("_popen"):
        pid = getattr(popen, "popen", popen).pid  # Asking one of ours would have an effect.
        attributes["_popen"] = _PopenElsewhere(pid, popen.returncode)
    return attributes


def set_call(process: Any, target: Callable[..., object], args: Iterable[object]) -> None:
    process._target, process._args, process._kwargs = target, tuple(args), {}


def temp_folder_of(process: Any) -> str | None:
    """Where multiprocessing keeps that process's sockets, if it has needed a folder yet."""
    return process._config.get("tempdir")


def set_temp_folder(process: Any, folder: str) -> None:
    process._config["tempdir"] = folder


_PREPARING = threading.RLock()
_starts_nothing = False


@contextlib.contextmanager
def script_hidden() -> Iterator[None]:
    """Keep multiprocessing from telling the processes that this thread starts to run the script."""
    thread = threading.get_ident()

    def without_script(name: str) -> dict[str, object]:
        if threading.get_ident() != thread:
            return original(name)
        if _starts_nothing:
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


@contextlib.contextmanager
def as_still_starting() -> Iterator[None]:
    """Within the block, starting a process raises, and so cannot go on without end."""
    global _starts_nothing
    process: Any = multiprocessing.current_process()
    process._inheriting = _starts_nothing = True
    yield
    process._inheriting = _starts_nothing = False


def run_finalizers() -> None:
    """The clean-up that multiprocessing does at exit, such as removing named semaphores."""
    multiprocessing.util._run_finalizers()  # type: ignore[attr-defined]


def forget_exit_handlers() -> None:
    """Drop what is registered with `atexit`. Those of `weakref.finalize` wait for `end`."""
    atexit._clear()
    weakref.finalize._registered_with_atexit = True  # type: ignore[attr-defined]


class Bootstrap:
    """A new interpreter calls `main` if it unpickles this in place of a process."""

    _name = "Bootstrap"

    def main(self, parent_sentinel: int) -> NoReturn:
        raise NotImplementedError

    def _bootstrap(self, parent_sentinel: int) -> NoReturn:
        self.main(parent_sentinel)

    def start(self, method: str) -> Any:
        """Start such an interpreter. It is none of the `active_children`. Returns its Popen."""
        return multiprocessing.get_context(method).Process._Popen(self)  # type: ignore[attr-defined]


def close_input() -> None:
    multiprocessing.util._close_stdin()  # type: ignore[attr-defined]


def run(process: Any, parent_sentinel: int) -> int:
    """Be `process` from its start to its end, and return its exit status.

    Unless it has left a thread to wait for, the interpreter can then be another.
    """
    util, homes = module_for(process, "util"), loaded("process")
    current, close = [home.current_process() for home in homes], util._close_stdin
    shut_down = threading._shutdown  # type: ignore[attr-defined]

    def wait_for_threads() -> None:
        if sum(not thread.daemon for thread in threading.enumerate()) > 1:
            shut_down()

    util._close_stdin, threading._shutdown = tuple, wait_for_threads  # type: ignore[attr-defined]
    status = process._bootstrap(parent_sentinel)
    util._close_stdin, threading._shutdown = close, shut_down  # type: ignore[attr-defined]
    if sys.version_info >= (3, 13):  # As a forked process does.
        atexit._run_exitfuncs()
    atexit._clear()
    for util in reversed(loaded("util")):
        util._exit_function()
        util._exiting = False
    flush_streams()
    for home, process in zip(homes, current, strict=True):
        home._current_process = process
    return status


def flush_streams() -> None:
    multiprocessing.util._flush_std_streams()  # type: ignore[attr-defined]


def end(status: int) -> NoReturn:
    """End as a forked process does. Unloading torch is slow, and aborts if a thread is in it."""
    if os.getpid() == _IMPORTED_BY:  # Or else the libraries' finalizers are the fork server's.
        run_weak_finalizers()
    flush_streams()
    os._exit(status)


def _is_class_in_either(cls: type, module: str, name: str) -> bool:
    return any(is_class(cls, f"{package}.{module}", name) for package in PACKAGES)


def is_connection_class(cls: type) -> bool:
    """Whether its objects are ends of a `Pipe`, on any platform."""
    return _is_class_in_either(cls, "connection", "_ConnectionBase")


def is_process_class(cls: type) -> bool:
    return _is_class_in_either(cls, "process", "BaseProcess")


def registered_reducers() -> dict[type, Any]:
    """The rules of both packages' picklers, for pipes, shared values and tensors among others."""
    tables = (module.ForkingPickler._extra_reducers for module in reversed(loaded("reduction")))
    return {cls: reducer for table in tables for cls, reducer in table.items()}


def is_lock_class(cls: type) -> bool:
    """Whether its objects are locks or semaphores. Each holds a compiled one, and its methods."""
    return _is_class_in_either(cls, "synchronize", "SemLock")


def is_compiled_lock_class(cls: type) -> bool:
    return any(is_class(cls, f"_{package}", "SemLock") for package in PACKAGES)


def compiled_lock_parts(lock: Any) -> tuple[Any, ...]:
    """Call this while a process is being started."""
    popen: Any = multiprocessing.context.get_spawning_popen()
    handle = popen.duplicate_for_child(lock.handle) if sys.platform == "win32" else lock.handle
    return type(lock)._rebuild, (handle, lock.kind, lock.maxvalue, lock.name)


def is_fork_only_lock(obj: Any) -> bool:
    """Whether `obj` is a lock of the fork context, which has no name that a worker could open."""
    lock = obj._semlock if is_lock_class(type(obj)) else obj
    return is_compiled_lock_class(type(lock)) and lock.name is None and sys.platform != "win32"


def largest_count_of(semaphore: Any) -> int:
    return semaphore._semlock.maxvalue


def is_c_class(cls: type) -> bool:
    """Whether its objects are numbers, arrays or structures of ctypes."""
    return issubclass(cls, _C_DATA)


def is_shared_value(obj: object) -> bool:
    """Whether `obj` is the ctypes object of a `Value` or `Array`, in shared memory."""
    return is_c_class(type(obj)) and hasattr(obj, "_wrapper")


def arena_classes() -> list[type]:
    """Those of the blocks that `Value` and `Array` come from. Each has a `buffer`, and pickles."""
    return [heap.Arena for heap in loaded("heap")]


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
        unsent: list[None] = []
        self._unsent = unsent
        self._send_bytes = lambda _: (send(outbox.pop()), unsent.pop())

    def put(self, obj: object, block: bool = True, timeout: float | None = None) -> None:
        self._unsent.append(None)
        super().put(obj, block, timeout)

    def has_items(self) -> bool:
        """Unlike `empty`, this counts the items that this process has yet to send."""
        return bool(self._unsent) or not self.empty()
