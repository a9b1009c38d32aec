"""The queues of `worker_context`, which bring a worker's warnings and failures to the parent."""

import contextlib
import functools
import multiprocessing
import pickle
import warnings
from collections.abc import Callable
from typing import Any

from ..culprits.advice import RETURN_PLAIN_DATA, explain_failure
from ..handles.row import Parts
from ..transport.memory.tensors import write_warnings
from ..transport.pickling.batch_pickler import dump_batch
from ..upstream.processes import SelfPicklingQueue
from ..upstream.pytorch import error_wrapper_class

# In a worker: the warnings that have not been sent to the parent yet.
pending_warnings: list[str] = []


def warner() -> Callable[[str], None]:
    """A function that warns of each text only once, as every worker sends it in every epoch."""
    return functools.partial(_warn_once, set())


def _warn_once(said: set[str], text: str) -> None:
    if text not in said:
        said.add(text)
        warnings.warn(text, RuntimeWarning, stacklevel=1)


class WorkerQueue(SelfPicklingQueue):
    def __init__(self, maxsize: int, context: Any) -> None:
        super().__init__(maxsize, ctx=context)
        self._warn = context.warn

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        self._warn = warner()

    def put(self, obj: object, block: bool = True, timeout: float | None = None) -> None:
        texts, pending_warnings[:] = pending_warnings + write_warnings(), []
        super().put(_Message(texts, obj, self.outbox), block, timeout)

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        texts, obj = super().get(block, timeout)
        for text in texts:
            self._warn(text)
        return obj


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


def _as_failure(result: Any, error: Exception) -> object:
    """A result that makes DataLoader raise in the parent, for a batch that does not pickle."""
    # torchdata's workers send (batch, worker id, state).
    is_stateful = getattr(multiprocessing.current_process(), "is_stateful", False)
    roots = {"batch": result[0], "state": result[2]} if is_stateful else {"batch": result}
    text = f"{type(error).__name__}: {error}\n{RETURN_PLAIN_DATA}"
    with contextlib.suppress(Exception):  # Whatever happens, the parent must hear of the batch.
        text = explain_failure(roots, is_batch=True) or text
    failure = pickle.PicklingError(f"a worker cannot send its batch back:\n\n{text}")
    wrapper = error_wrapper_class()((type(failure), failure, None), "in a DataLoader worker")
    return (wrapper, result[1], None) if is_stateful else wrapper
