"""The processes of `worker_context`."""

import multiprocessing.process
import random
import sys
import warnings
import weakref
from collections.abc import Callable
from typing import Any

from .._compat.processes import BOOKKEEPING, AbruptSpawnProcess, call_of, script_hidden, set_call
from . import hash_seed, startup
from .copying import stand_ins
from .copying.payload import Payload, ReceivedPayload, name_roots
from .copying.rules import Substitute
from .handles.row import Call, Parts
from .launch import Launch
from .orphans import end_with_parent
from .worker_loop import FailedLoad, as_the_user_knows, loop_arguments, users_part

# The launch of each epoch that has workers still to start, by the event that ends the epoch.
_launches: weakref.WeakKeyDictionary[object, Launch] = weakref.WeakKeyDictionary()


class WorkerProcess(multiprocessing.process.BaseProcess):
    """Starts empty, and is then sent a copy of the program."""

    method: str
    # A diagnosis sets this. It then starts its workers one by one.
    substitute: Substitute | None = None
    is_stateful = False  # Whether it is a worker of torchdata's StatefulDataLoader.

    def start(self) -> None:
        target, args = call_of(self)
        loop = loop_arguments(target, args)
        own = {name: value for name, value in vars(self).items() if name in BOOKKEEPING}
        others = {name: value for name, value in vars(self).items() if name not in BOOKKEEPING}

        def message_with(payload: Payload) -> Call:
            if not loop:
                return Call(_as_process, own, payload)
            torchs_part = loop | dict.fromkeys(users_part(loop))
            return Call(_as_loaders_worker, type(self), own, target, torchs_part, payload)

        launch = _launches.pop(loop["done_event"], None) if loop else None
        launch = launch or Launch(self.method, self.substitute)
        contents = users_part(loop) if loop else {"__class__": type(self), **others}
        try:
            launch.add(self, self._start_empty(launch), contents, message_with)
            if loop and not self.substitute and loop["worker_id"] + 1 < loop["num_workers"]:
                _launches[loop["done_event"]] = launch
            else:
                launch.finish()
        except BaseException:
            launch.abandon()
            raise

    def _start_empty(self, launch: Launch) -> Any:
        """Start the interpreter, and return our end of a line to it."""
        ours, self._line = multiprocessing.Pipe()
        with self._line, script_hidden(), hash_seed.passed_on():
            self.prepare(launch)
            super().start()
        del self._line
        return ours

    def prepare(self, launch: Launch) -> None:
        """Called before the interpreter is started."""

    def __reduce__(self) -> Parts:
        return startup.begin, (self._line,)

    def run(self) -> None:
        # A diagnosis has more to clean up than we do, and our exit must not cut that short.
        target, args = call_of(self)
        if loop_arguments(target, args) and not getattr(target, "ends_with_parent", False):
            end_with_parent()
        super().run()
        for text in stand_ins.hidden_errors():  # No batch has taken these to the parent.
            warnings.warn(text, RuntimeWarning, stacklevel=1)


def _blank(cls: type[WorkerProcess], attributes: dict[str, object]) -> WorkerProcess:
    process = object.__new__(cls)
    vars(process).update(attributes)
    return process


def _as_process(bookkeeping: dict[str, object], payload: ReceivedPayload) -> WorkerProcess:
    attributes = payload.unpack()
    cls = attributes.pop("__class__")
    random.seed()  # A fork does this too.
    name_roots(as_the_user_knows(attributes))
    return _blank(cls, bookkeeping | attributes)


def _as_loaders_worker(
    cls: type[WorkerProcess],
    bookkeeping: dict[str, object],
    target: Callable[..., None],
    loop: dict[str, Any],
    payload: ReceivedPayload,
) -> WorkerProcess:
    try:
        loop |= payload.unpack()
        name_roots(as_the_user_knows(users_part(loop)))
    except Exception as error:
        loop |= {"dataset_holder": [None]} if "dataset_holder" in loop else {}
        loop["init_fn"] = FailedLoad(error)
    process = _blank(cls, bookkeeping)
    set_call(process, target, loop.values())
    process.is_stateful = "worker_state" in loop
    return process


class SpawnProcess(WorkerProcess, AbruptSpawnProcess):
    method = "spawn"


if sys.platform != "win32":
    from .._compat import fork_server
    from .fork_server import ensure_running

    class ForkServerProcess(WorkerProcess, fork_server.ForkServerProcess):
        method = "forkserver"

        def prepare(self, launch: Launch) -> None:
            ensure_running(launch.imports)
