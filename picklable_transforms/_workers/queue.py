"""The queues of `worker_context`, which bring a worker's warnings and failures to the parent."""

import contextlib
import functools
import multiprocessing
import multiprocessing.context
import pickle
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

from .._compat.processes import SelfPicklingQueue
from .._compat.pytorch import error_wrapper_class
from .batch_pickler import culprit_in, dump_batch
from .copying import stand_ins
from .libraries.entries import as_expression, path_to
from .parts import Parts

_SECONDS_TO_EMPTY = 2
RETURN_PLAIN_DATA = (
    "Make the dataset return plain data, such as tensors, arrays, numbers and strings, as each "
    "batch is pickled for its way back."
)


def _warner() -> Callable[[str], None]:
    """A function that warns of each text only once, as every worker sends it in every epoch."""
    return functools.partial(_warn_once, set())


def _warn_once(said: set[str], text: str) -> None:
    if text not in said:
        said.add(text)
        warnings.warn(text, RuntimeWarning, stacklevel=1)


class WorkerQueue(SelfPicklingQueue):
    # A worker that lives on sets this, as the batches that nobody takes would stay in its memory.
    is_emptied_on_close = False

    def __init__(self, maxsize: int, context: Any) -> None:
        super().__init__(maxsize, ctx=context)
        self._warn = context.warn

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        self._warn = _warner()

    def put(self, obj: object, block: bool = True, timeout: float | None = None) -> None:
        errors = stand_ins.hidden_errors()
        texts = [] if _is_failure(obj) else errors
        super().put(_Message(texts, obj, self.outbox), block, timeout)

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        texts, obj = super().get(block, timeout)
        for text in texts:
            self._warn(text)
        return obj

    def close(self) -> None:
        deadline = time.monotonic() + _SECONDS_TO_EMPTY
        # Every worker does this, and may take another's batch. Loading one frees its memory.
        while self.is_emptied_on_close and self.has_items() and time.monotonic() < deadline:
            with contextlib.suppress(Exception):
                super().get(timeout=0.001)
        super().close()


class QueueContext(multiprocessing.context.BaseContext):
    """A context whose queues are ours, and share one memory of the warnings given."""

    def __init__(self) -> None:
        self.warn = _warner()

    def Queue(self, maxsize: int = 0) -> WorkerQueue:
        return WorkerQueue(maxsize, self)


class _Message:
    """An item of the queue, with the worker's warnings.

    It pickles itself in order to catch errors. The queue's own thread would only print one, and the
    batch would be lost.
    """

    def __init__(self, warnings: list[str], obj: object, outbox: list[memoryview]) -> None:
        self._warnings, self._obj, self._outbox = warnings, obj, outbox

    def __reduce__(self) -> Parts:
        self._outbox.append(self._dump())
        return tuple, ()

    def _dump(self) -> memoryview:
        try:
            return dump_batch((self._warnings, self._obj))
        except Exception as error:
            match self._obj:
                case tuple((int(index), result)):
                    return dump_batch((self._warnings, (index, _as_failure(result, error))))
            raise


def _is_failure(item: object) -> bool:
    """Whether this is a DataLoader's message that a batch has raised."""
    is_indexed = type(item) is tuple and len(item) == 2 and "torch" in sys.modules
    return is_indexed and type(item[1]) is error_wrapper_class()  # type: ignore[index]


def _as_failure(result: Any, error: Exception) -> object:
    """A result that makes DataLoader raise in the parent, for a batch that does not pickle."""
    # torchdata's workers send (batch, worker id, state).
    is_stateful = getattr(multiprocessing.current_process(), "is_stateful", False)
    roots = {"batch": result[0], "state": result[2]} if is_stateful else {"batch": result}
    where = "batch"
    with contextlib.suppress(Exception):  # Whatever happens, the parent must hear of the batch.
        paths = ((name, path_to(culprit_in(root), root)) for name, root in roots.items())
        where = next(as_expression(name, path) for name, path in paths if path is not None)
    text = f"{where}: {type(error).__name__}: {error}\n  fix: {RETURN_PLAIN_DATA}"
    failure = pickle.PicklingError(f"a worker cannot send its batch back:\n\n{text}")
    wrapper = error_wrapper_class()((type(failure), failure, None), "in a DataLoader worker")
    return (wrapper, result[1], None) if is_stateful else wrapper
