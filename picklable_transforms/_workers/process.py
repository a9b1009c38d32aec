"""Starting any process of multiprocessing's as a copy of the program."""

import weakref
from types import FrameType
from typing import Any

from .._compat.contexts import module_for
from .._compat.pools import Filling, current_filling, has_task_limit, is_pools_worker
from .._compat.processes import BOOKKEEPING, call_of
from .copying.payload import Payload
from .copying.rules import Substitute
from .interpreters import lives
from .interpreters.job import Job
from .interpreters.launch import Launch
from .interpreters.tenure import Tenure
from .parts import Call
from .program.modules import is_library
from .worker_loop import as_the_user_knows, loop_arguments, users_part

_BEFORE_POOLS_END = 20  # And before managers and locks do. They have lower priorities.


def start_copy(
    process: Any, method: str, setting: lives.Setting, substitute: Substitute | None = None
) -> Job:
    """The Popen of `process`, which will run within `setting()`."""
    bookkeeping = {name: value for name, value in vars(process).items() if name in BOOKKEEPING}
    target, args = call_of(process)
    if not (loop := loop_arguments(target, args)):
        return _start_whole(process, bookkeeping, method, setting)
    epoch = _epochs.pop(loop["done_event"], None) or _Epoch(Launch(method, substitute))
    torchs_part = loop | dict.fromkeys(users_part(loop))
    job = epoch.add(users_part(loop), (setting, bookkeeping, target, torchs_part))
    # A diagnosis starts its workers one by one.
    if substitute or loop["worker_id"] + 1 == loop["num_workers"]:
        epoch.start()
    else:
        _epochs[loop["done_event"]] = epoch
    return job


def _start_whole(
    process: Any, bookkeeping: dict[str, object], method: str, setting: lives.Setting
) -> Job:
    """A process that may be sent any function to call, and so needs all the globals."""
    target, args = call_of(process)
    if not is_pools_worker(target):
        tenure = Tenure.WHILE_UNNAMED
    else:
        tenure = Tenure.LAST if has_task_limit(target, args) else Tenure.PASSING
    filling = _plain_filling(process)
    call, count = filling[:2] if filling else (None, 1)
    payload, (job, *others) = _prepared.pop(call, None) or _prepare(process, method, count)
    if others:
        _prepared[call] = payload, others
    life = Call(lives.of_process, setting, bookkeeping, payload)
    try:
        job.start_in_background(process, life, payload, tenure)
    except BaseException:
        job.kill()
        raise
    if not process.daemon:
        finalize = module_for(process, "util").Finalize
        finalize(process, job.wait_until_loaded, exitpriority=_BEFORE_POOLS_END)
    return job


def _plain_filling(process: object) -> Filling | None:
    """The call that starts a pool's workers, unless it runs code of the user's for each."""
    filling = current_filling()
    makers = [type(process), *filling.makers] if filling else []
    return (
        filling if all(is_library(getattr(maker, "__module__", None)) for maker in makers) else None
    )


def _prepare(process: object, method: str, count: int) -> tuple[Payload, list[Job]]:
    launch = Launch(method)
    with launch.abandoned_on_error():
        jobs = [launch.new_job() for _ in range(count)]
        return launch.new_payload({"process": process}, is_whole=True), jobs


class _Epoch:
    """The workers of a DataLoader. They import side by side, and then share one copy."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._workers: list[tuple[Job, dict[str, Any], tuple[object, ...]]] = []

    def add(self, contents: dict[str, Any], arguments: tuple[object, ...]) -> Job:
        with self._launch.abandoned_on_error():
            job = self._launch.new_job()
        self._workers.append((job, contents, arguments))
        return job

    def start(self) -> None:
        payloads: dict[tuple[int, ...], Payload] = {}
        with self._launch.abandoned_on_error():
            for job, contents, arguments in self._workers:
                # torchdata gives each worker its own saved state.
                key = tuple(map(id, as_the_user_knows(contents).values()))
                if key not in payloads:
                    payloads[key] = self._launch.new_payload(contents, is_whole=False)
                job.start(Call(lives.of_loaders_worker, *arguments, payloads[key]), payloads[key])


# Each epoch that has workers still to start, by the event that ends it.
_epochs: weakref.WeakKeyDictionary[object, _Epoch] = weakref.WeakKeyDictionary()
# The copy and the interpreters for the rest of a pool's workers, by the call that starts them.
_prepared: dict[FrameType | None, tuple[Payload, list[Job]]] = {}
