"""Private names of multiprocessing's pools, and of the executor's. This imports neither."""

import functools
import inspect
import sys
import time
import traceback
from types import FrameType
from typing import Any, NamedTuple

from .contexts import loaded

# The class method that ends a pool, however that was asked for.
TERMINATE_POOL = "_terminate_pool"


class Filling(NamedTuple):
    """A call that starts the workers that a pool lacks."""

    call: FrameType
    missing: int
    makers: list[object]  # The functions and classes by which it makes each process.


def current_filling() -> Filling | None:
    """The one that this thread is in, if any."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        match frame.f_code.co_name, frame.f_globals.get("__name__", "").partition(".")[2]:
            case "_repopulate_pool_static", "pool":
                given = frame.f_locals
                missing = given["processes"] - len(given["pool"])
                return Filling(frame, missing, [given["Process"], given["ctx"].Process])
            case "_launch_processes", "futures.process":
                executor = frame.f_locals["self"]
                missing = executor._max_workers - len(executor._processes)
                return Filling(frame, missing, [type(executor), executor._mp_context.Process])
    return None


def is_pools_worker(target: object) -> bool:
    executors = sys.modules.get("concurrent.futures.process")
    loops = [pool.worker for pool in loaded("pool")]
    if executors:
        loops.append(executors._process_worker)
    return any(target is loop for loop in loops)


def has_task_limit(target: Any, args: tuple[Any, ...]) -> bool:
    """Whether the pool of this worker was given `maxtasksperchild`, or the executor its like."""
    given = inspect.signature(target).bind(*args).arguments
    return bool(given.get("maxtasks") or given.get("max_tasks"))


def closing_first(terminate: Any) -> Any:
    """A `TERMINATE_POOL` that first closes a pool without work, if its Popens `wait_briefly`."""

    @functools.wraps(terminate.__func__)  # It may be wrapped again, and then needs its signature.
    def close_and_terminate(cls: type, *args: Any) -> None:
        pool = inspect.signature(terminate.__func__).bind(cls, *args).arguments
        popens = (getattr(worker, "_popen", None) for worker in pool["pool"])
        patient: list[Any] = [popen for popen in popens if hasattr(popen, "wait_briefly")]
        if patient and not pool["cache"] and not any(util.is_exiting() for util in loaded("util")):
            pool["worker_handler"]._state = "CLOSE"
            pool["change_notifier"].put(None)
            closed_at = time.monotonic()
            for popen in patient:
                popen.wait_briefly(closed_at)
        terminate.__func__(cls, *args)

    return classmethod(close_and_terminate)


class Setup(NamedTuple):
    """How a pool or an executor starts its workers."""

    context: Any
    initializer: Any
    initargs: tuple[object, ...]


def setup_of(pool: Any) -> Setup:
    context = pool._mp_context if hasattr(pool, "_mp_context") else pool._ctx
    return Setup(context, pool._initializer, tuple(pool._initargs))
