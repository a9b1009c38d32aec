"""The processes of `worker_context`."""

import multiprocessing.context
import multiprocessing.util
import pickle
import sys
import warnings
import weakref
from typing import Any

from ..diagnosis.advice import explain_failure
from ..handles.row import Call
from ..transport.lifetime import keep_alive
from ..transport.payload import ReceivedPayload, WorkerPayload
from ..transport.ranks import Rank
from ..transport.startup import ScriptAwareProcess, blank_process
from ..transport.worker_loop import FailedLoad, as_the_user_knows, loop_arguments, users_part
from ..transport.worker_pickler import Substitute
from .orphans import end_with_parent
from .queue import pending_warnings

# multiprocessing's own attributes of a process, which are pickled as usual.
_BOOKKEEPING = ("_identity", "_config", "_parent_pid", "_parent_name", "_popen", "_closed", "_name")
# Linux passes at most 253 descriptors to the fork server, and some are multiprocessing's own.
_MAX_DESCRIPTORS = 240

# The payload of each epoch that has workers still to start, by the event that ends the epoch.
_epoch_payloads: weakref.WeakKeyDictionary[Any, WorkerPayload] = weakref.WeakKeyDictionary()


class WorkerProcess(ScriptAwareProcess):
    """Sends the user's objects as a `WorkerPayload`, and the rest as multiprocessing does."""

    payload: WorkerPayload
    substitute: Substitute | None = None  # A diagnosis sets this, to send copies.
    _target: Any
    _args: tuple[Any, ...]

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
        if is_last or loop.get("worker_state") is not None:  # A saved state is one worker's own.
            payload.close()
        else:
            _epoch_payloads[loop["done_event"]] = payload

    def run(self) -> None:
        if self._loop_arguments():
            end_with_parent()
        try:
            super().run()
        finally:
            for text in pending_warnings:  # Those that no batch has taken to the parent.
                warnings.warn(text, RuntimeWarning, stacklevel=1)

    def rank(self) -> Rank | None:
        """Any process but a DataLoader's worker may want to join a group of its own."""
        return super().rank() if self._loop_arguments() else None

    def _loop_arguments(self) -> dict[str, Any]:
        """The arguments by name if this is a DataLoader's worker, and else nothing."""
        return loop_arguments(self._target, self._args)

    def _contents(self, loop: dict[str, Any]) -> dict[str, Any]:
        if loop:
            return users_part(loop)
        return {name: value for name, value in vars(self).items() if name not in _BOOKKEEPING}

    def as_call(self) -> Call:
        loop, own = self._loop_arguments(), self.attributes()
        attributes = {name: own[name] for name in _BOOKKEEPING}
        if loop:
            attributes |= {"_target": self._target, "_kwargs": {}}
            loop |= dict.fromkeys(self._contents(loop))
        return Call(_rebuild, type(self), attributes, loop, self.payload)


def _rebuild(
    cls: type, attributes: dict[str, Any], loop: dict[str, Any], payload: ReceivedPayload
) -> Any:
    process = blank_process(cls, attributes)
    if not loop:
        vars(process).update(payload.unpack(pending_warnings))
        return process
    try:
        loop |= payload.unpack(pending_warnings)
        keep_alive(as_the_user_knows(loop))
    except Exception as error:
        loop |= {"dataset_holder": [None]} if "dataset_holder" in loop else {}
        loop["init_fn"] = FailedLoad(error)
    process._args, process.is_stateful = tuple(loop.values()), "worker_state" in loop
    return process


class SpawnProcess(WorkerProcess, multiprocessing.context.SpawnProcess):
    pass


if sys.platform != "win32":
    from . import fork_server

    class ForkServerProcess(WorkerProcess, multiprocessing.context.ForkServerProcess):
        @staticmethod
        def _after_fork() -> None:
            """The usual one drops the clean-up of locks and managers that the import made."""
            multiprocessing.util._run_after_forkers()  # type: ignore[attr-defined]

        @staticmethod
        def _Popen(process: Any) -> Any:
            if len(process.payload.per_receiver) > _MAX_DESCRIPTORS:
                return multiprocessing.context.SpawnProcess._Popen(process)
            fork_server.ensure_running(with_libraries=process.is_installed)
            return multiprocessing.context.ForkServerProcess._Popen(process)
