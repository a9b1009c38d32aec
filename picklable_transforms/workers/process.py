"""The processes of `worker_context`."""

import multiprocessing.context
import pickle
import sys
import warnings
import weakref
from collections.abc import Callable
from typing import Any

from ..culprits.advice import explain_failure
from ..handles.row import Call
from ..transport.memory.lifetime import keep_alive
from ..transport.payload import ReceivedPayload, WorkerPayload
from ..transport.pickling.worker_pickler import Substitute
from ..transport.startup import ScriptAwareProcess, blank_process
from ..transport.state.ranks import Rank
from ..transport.worker_loop import FailedLoad, as_the_user_knows, loop_arguments, users_part
from ..upstream.processes import BOOKKEEPING, call_of, set_call
from .orphans import end_with_parent
from .queue import pending_warnings

# Linux passes at most 253 descriptors to the fork server, and some are multiprocessing's own.
_MAX_DESCRIPTORS = 240

# The payload of each epoch that has workers still to start, by the event that ends the epoch.
_epoch_payloads: weakref.WeakKeyDictionary[object, WorkerPayload] = weakref.WeakKeyDictionary()


class WorkerProcess(ScriptAwareProcess):
    """Sends the user's objects as a `WorkerPayload`, and the rest as multiprocessing does."""

    payload: WorkerPayload
    substitute: Substitute | None = None  # A diagnosis sets this, to send copies.
    is_stateful = False  # Whether it is a worker of torchdata's StatefulDataLoader.

    def start(self) -> None:
        loop = self._loop_arguments()
        contents = self._contents(loop)
        payload = _epoch_payloads.pop(loop["done_event"], None) if loop else None
        try:
            shares_tensors = not self.is_installed and not self.substitute
            payload = payload or WorkerPayload(contents, self.substitute, shares_tensors)
            self.payload = payload
            super().start()
        except Exception:
            if payload:
                payload.close()
            if text := explain_failure(as_the_user_knows(contents)):
                raise pickle.PicklingError(f"cannot send this to a worker:\n\n{text}") from None
            raise
        finally:
            vars(self).pop("payload", None)
        is_last = not loop or loop["worker_id"] + 1 == loop["num_workers"]
        # torchdata's saved state differs for each worker, so a payload with one is not reused.
        if is_last or loop.get("worker_state") is not None:
            payload.close()
        else:
            _epoch_payloads[loop["done_event"]] = payload

    def run(self) -> None:
        # A diagnosis has more to clean up than we do, and our exit must not cut that short.
        ends_itself = getattr(call_of(self)[0], "ends_with_parent", False)
        if self._loop_arguments() and not ends_itself:
            end_with_parent()
        try:
            super().run()
        finally:
            for text in pending_warnings:  # The warnings that no batch has taken to the parent.
                warnings.warn(text, RuntimeWarning, stacklevel=1)

    def rank(self) -> Rank | None:
        """The parent's rank, for a DataLoader's worker only. Others may join their own group."""
        return super().rank() if self._loop_arguments() else None

    def _loop_arguments(self) -> dict[str, Any]:
        """The arguments by name if this is a DataLoader's worker, and else an empty dict."""
        return loop_arguments(*call_of(self))

    def _contents(self, loop: dict[str, Any]) -> dict[str, Any]:
        """The user's objects, which go into the payload."""
        if loop:
            return users_part(loop)
        return {name: value for name, value in vars(self).items() if name not in BOOKKEEPING}

    def as_call(self) -> Call:
        loop, own = self._loop_arguments(), self.attributes()
        attributes = {name: own[name] for name in BOOKKEEPING}
        process = Call(blank_process, type(self), attributes)
        if not loop:
            return Call(_fill_process, process, self.payload)
        target, torchs_part = call_of(self)[0], loop | dict.fromkeys(users_part(loop))
        return Call(_fill_worker, process, target, torchs_part, self.payload)


def _fill_process(process: WorkerProcess, payload: ReceivedPayload) -> WorkerProcess:
    vars(process).update(payload.unpack(pending_warnings))
    return process


def _fill_worker(
    process: WorkerProcess,
    target: Callable[..., None],
    loop: dict[str, Any],
    payload: ReceivedPayload,
) -> WorkerProcess:
    try:
        loop |= payload.unpack(pending_warnings)
        keep_alive(as_the_user_knows(loop))
    except Exception as error:
        loop |= {"dataset_holder": [None]} if "dataset_holder" in loop else {}
        loop["init_fn"] = FailedLoad(error)
    set_call(process, target, loop.values())
    process.is_stateful = "worker_state" in loop
    return process


class SpawnProcess(WorkerProcess, multiprocessing.context.SpawnProcess):
    pass


if sys.platform != "win32":
    from ..upstream import fork_server
    from .fork_server import ensure_running

    class ForkServerProcess(WorkerProcess, fork_server.ForkServerProcess):
        def prepare_server(self) -> bool:
            """Start the fork server, or return False if the payload has too many descriptors."""
            if is_small_enough := len(self.payload.per_worker) <= _MAX_DESCRIPTORS:
                ensure_running(with_libraries=self.is_installed)
            return is_small_enough
