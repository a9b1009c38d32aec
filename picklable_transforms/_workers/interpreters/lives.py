"""Within an interpreter: becoming the process that the parent has sent, and ceasing to be it."""

import contextlib
import multiprocessing.process
import random
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from ..._collector import collector_paused
from ..._compat.contexts import Delegating, loaded
from ..._compat.processes import set_call
from ..copying import stand_ins
from ..copying.payload import ReceivedPayload, name_roots
from ..worker_loop import FailedLoad, as_the_user_knows, users_part
from .orphans import outliving_parent

# Makes the processes that are started within its block copies too.
Setting: TypeAlias = Callable[[], contextlib.AbstractContextManager[object]]

_BEFORE_SOCKETS_GO = 1


class LoadersWorker(Delegating, multiprocessing.process.BaseProcess):
    is_stateful = False  # Whether it is a worker of torchdata's StatefulDataLoader.


@contextlib.contextmanager
def of_process(
    setting: Setting, bookkeeping: dict[str, object], payload: ReceivedPayload
) -> Iterator[object]:
    with setting(), _ending_tidily(), outliving_parent():
        with collector_paused():
            process = payload.unpack()["process"]
        vars(process).update(bookkeeping)
        random.seed()  # A fork does this too.
        name_roots(as_the_user_knows(vars(process)))
        yield process


@contextlib.contextmanager
def of_loaders_worker(
    setting: Setting,
    bookkeeping: dict[str, object],
    target: Callable[..., None],
    loop: dict[str, Any],
    payload: ReceivedPayload,
) -> Iterator[object]:
    # A diagnosis has more to clean up than we do, and our exit must not cut that short.
    binding = outliving_parent if hasattr(target, "ends_with_parent") else contextlib.nullcontext
    with setting(), _ending_tidily():
        try:
            with collector_paused():
                loop |= payload.unpack()
            name_roots(as_the_user_knows(users_part(loop)))
        except Exception as error:
            loop |= {"dataset_holder": [None]} if "dataset_holder" in loop else {}
            loop["init_fn"] = FailedLoad(error)
        process = object.__new__(LoadersWorker)
        vars(process).update(bookkeeping, is_stateful="worker_state" in loop)
        set_call(process, target, loop.values())
        loop["data_queue"].is_emptied_on_close = multiprocessing.get_start_method() != "forkserver"
        with binding():
            yield process


@contextlib.contextmanager
def _ending_tidily() -> Iterator[None]:
    for util in loaded("util"):
        util.Finalize(None, _stop_sharing, exitpriority=_BEFORE_SOCKETS_GO)
    yield
    for text in stand_ins.hidden_errors():  # No batch has taken these to the parent.
        warnings.warn(text, RuntimeWarning, stacklevel=1)


def _stop_sharing() -> None:
    for sharer in loaded("resource_sharer"):
        sharer.stop(1)  # Its thread hands tensors over.
