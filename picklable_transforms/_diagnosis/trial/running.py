"""A trial: torch's own workers fetch the first batches, from copies of the user's objects."""

import contextlib
import copy
import dataclasses
import functools
import multiprocessing.context
import os
import queue
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple, TypeVar

from ..._compat.processes import set_temp_folder
from ..._compat.pytorch import new_iterator
from ..._workers import hash_seed
from ..._workers.worker_loop import loop_arguments, users_part
from ..report import Finding
from .calls import initialise, make_calls
from .fields import Fields, sampled_fields, whole_fields
from .files import written_files
from .leftovers import nothing_left_behind
from .observer import Draws, Observer, State
from .plan import TrialPlan
from .prelude import Prelude
from .reruns import findings_on_files
from .restoring import datapipes_kept, random_state_kept
from .stand_ins import CopiedArguments, StorageCopies, stand_in
from .worker import (
    CALLING,
    COLLATING,
    FETCHING,
    IMPORTING,
    INITIALISING,
    LOADING,
    SENDING,
    Failure,
    Fetched,
    Stage,
    TrialLoop,
    kill_group,
)

STARTING = Stage("dataset", "unpicklable", "starting a worker")
RECEIVING = Stage("batch", "load-failed", "receiving it")
_READY = (FETCHING, CALLING, COLLATING, SENDING)  # The stages of a worker that has started.
_IN_ORDER = (IMPORTING, LOADING, INITIALISING, *_READY)
_POLL_SECONDS = 0.02
# Once a worker has worked this long, or this much has come, no worker is asked for another batch.
_ENOUGH_SECONDS, _ENOUGH_BYTES = 0.5, 64 << 20

_Message = TypeVar("_Message")


class Outcome(NamedTuple):
    failure: Failure | None
    batches: list[Fields]
    asked: int  # How many of the plan's requests were made.
    is_whole: bool  # Whether the epoch came to its end.
    state: State | None  # Of the first worker.
    draws: list[Draws]  # Of the first two.
    warnings: list[str]  # What `worker_context` would have warned of.
    copies: StorageCopies
    on_files: list[Finding] = []  # noqa: RUF012  # What importing the script has done to files.
    halted: str | None = None  # Why a worker could not be let go on.


def run_trial(
    plan: TrialPlan, observer: Observer, timeout: float, count: int = 0, is_quiet: bool = True
) -> Outcome:
    """Make `count` requests, or by default as many as are quick. A quiet worker prints nothing."""
    with nothing_left_behind() as folder:
        trial, failure = _Trial(plan, observer, timeout, folder, is_quiet), None
        try:
            trial.run(count)
        except _Failed as failed:
            failure = failed.args[0]
        finally:
            trial.end()
        findings, halted = findings_on_files(folder)
        files = written_files(folder) if plan.is_for_processes else {}
    outcome = trial.outcome(failure)._replace(on_files=findings, halted=halted)
    if plan.is_for_processes and outcome.batches:  # Many calls have no other result.
        outcome.batches[-1].update(sampled_fields("files", files, None))
    return outcome._replace(failure=None) if halted else outcome


class _Failed(BaseException):
    """Ends a trial with a `Failure`. It is no Exception, which torch's iterator would catch."""


class _Worker:
    def __init__(self, process: BaseProcess, pipe: Connection, stage: Stage) -> None:
        self.process, self.pipe, self.stage = process, pipe, stage
        self.messages: dict[type, Any] = {}  # The latest of each class.

    def latest(self, cls: type[_Message]) -> _Message | None:
        return self.messages.get(cls)


class _DummyProcess:
    """What torch gets in place of a process, since the trial watches and ends workers itself."""

    def __init__(self, start: Callable[[], None]) -> None:
        self.start = start
        # Given the worker's pid, torch would raise from a signal handler when the worker dies.
        self.pid = os.getpid()

    def is_alive(self) -> bool:
        return True

    def join(self, timeout: float | None = None) -> None:
        pass

    terminate = join


class _Trial(multiprocessing.context.BaseContext):
    """The `multiprocessing_context` of the copied loader. It passes the work on to the real one."""

    def __init__(
        self, plan: TrialPlan, observer: Observer, timeout: float, folder: str, is_quiet: bool
    ) -> None:
        self._plan, self._observer = plan, observer
        self._timeout, self._folder, self._is_quiet = timeout, folder, is_quiet
        self._batches: list[Fields] = []
        self._asked, self._bytes, self._is_cut_short = 0, 0, False
        self._workers: list[_Worker] = []
        self._copies = StorageCopies()
        self._warnings: list[str] = []
        self._last_news = time.monotonic()
        self._done_event: Any = None
        self._queues: list[Any] = []  # A worker that is still starting needs them to exist.
        context: Any = copy.copy(plan.context)
        if plan.by_value:
            context.warn = self._warnings.append
        self._real_context = context

    def run(self, count: int) -> None:
        requests, loader = self._requests(count), self._plan.loader
        try:
            if loader is None:
                self._call(requests)
            else:
                self._iterate(loader, requests)
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # The frames would keep the queues alive.
            self._listen()  # Raises a worker's own report of the error, which says more.
            stage = RECEIVING if self._workers else STARTING
            raise _Failed(stage.failure(error)) from error
        while not self._are_ready():
            self._listen()
            time.sleep(_POLL_SECONDS)
        self._listen()

    def _requests(self, count: int) -> Iterator[object]:
        """Each is answered before the trial ends, so that no worker is killed holding a lock."""
        for request in self._plan.requests:
            if self._asked >= (count or self._plan.workers) and (count or self._has_enough()):
                self._is_cut_short = True
                return
            self._asked += 1
            yield request
        self._is_cut_short = not self._plan.has_all_requests

    def _has_enough(self) -> bool:
        self._listen()
        reports = filter(None, (worker.latest(Fetched) for worker in self._workers))
        return self._bytes > _ENOUGH_BYTES or any(
            report.seconds > _ENOUGH_SECONDS for report in reports
        )

    def _keep(self, name: str, batch: object) -> None:
        self._batches.append(fields := whole_fields(name, batch))
        self._bytes += sum(getattr(value.data, "nbytes", 1000) for value in fields.values())

    def _iterate(self, planned: Any, requests: Iterator[object]) -> None:
        loader: Any = object.__new__(type(planned))
        vars(loader).update(vars(planned), timeout=0, persistent_workers=False)
        sampler = "sampler" if planned.batch_sampler is None else "batch_sampler"
        vars(loader)[sampler] = requests
        loader.multiprocessing_context = self
        with random_state_kept(loader.dataset), datapipes_kept(loader.dataset):
            for batch in new_iterator(loader):
                self._keep("batch", batch)

    def _call(self, requests: Iterator[object]) -> None:
        roots, indices, results = self._plan.roots, self.Queue(), self.Queue()
        init_fn = None
        if self._plan.requests and (initializer := roots.get("initializer")):
            init_fn = functools.partial(initialise, initializer, roots["initargs"])
        self._start(make_calls, (roots, init_fn, self.Event(), 0, 1, indices, results))
        for index in requests:
            indices.put(index)
            self._keep("result", self._next_result(type(results).get, results))

    def Queue(self, maxsize: int = 0) -> Any:
        self._queues.append(self._real_context.Queue(maxsize))
        return self._queues[-1]

    def Event(self) -> Any:
        self._done_event = self._real_context.Event()
        return self._done_event

    def Process(self, target: Callable[..., None], args: tuple[object, ...]) -> _DummyProcess:
        arguments = loop_arguments(target, args)
        if arguments["worker_id"] >= max(len(self._plan.requests), 1):
            return _DummyProcess(lambda: None)  # This worker would be asked for no batch.
        results = arguments["data_queue"]
        results.get = functools.partial(self._next_result, type(results).get, results)
        return _DummyProcess(functools.partial(self._start, target, args))

    def _start(self, loop: Callable[..., None], args: tuple[object, ...]) -> None:
        """Start a real worker that runs `loop` inside a `TrialLoop`."""
        plan, (ours, theirs) = self._plan, self._real_context.Pipe(duplex=False)
        trial_loop = TrialLoop(loop, theirs, self._folder, self._next_observer(), self._is_quiet)
        with contextlib.ExitStack() as stack:
            stack.enter_context(theirs)
            target = trial_loop.after_fork if plan.forks else trial_loop
            options: dict[str, object] = {}
            if plan.is_plain and not plan.has_own_pickler:
                # Take the user's objects out of `args`, or torch would share their tensors.
                arguments = loop_arguments(loop, args)
                copied = CopiedArguments(users_part(arguments), self._copies)
                options["unguarded"] = plan.unguarded
                options["copied"] = stack.enter_context(contextlib.closing(copied))
                args = tuple((arguments | dict.fromkeys(users_part(arguments))).values())
            process = self._real_context.Process(
                target=target, args=args, kwargs=options, daemon=True
            )
            if plan.is_plain:
                stack.enter_context(self._with_prelude(process))
            process.substitute = stand_in
            set_temp_folder(process, self._folder)  # A killed worker removes no folder itself.
            self._workers.append(_Worker(process, ours, LOADING if plan.by_value else IMPORTING))
            try:
                process.start()
            except Exception as error:
                raise _Failed(STARTING.failure(error)) from error
        self._last_news = time.monotonic()

    def _next_observer(self) -> Observer:
        """One worker is enough to compare globals, and two to see whether their draws repeat."""
        reading = self._observer.reading._replace(links=())  # These are the user's own objects.
        observer = dataclasses.replace(self._observer, reading=reading)
        if self._workers:
            observer.records_state = observer.looks_closely = False
        if len(self._workers) > 1:
            observer.has_stored_generators = False
        return observer

    @contextlib.contextmanager
    def _with_prelude(self, process: BaseProcess) -> Iterator[None]:
        """Each worker has its own hash seed, as it really would, but the same in every trial."""
        process.name = name = Prelude(process.name)
        name.folder = self._folder
        name.has_our_hash_seed = not os.environ.get(hash_seed.VARIABLE, "").isdigit()
        own_seed = os.environ.get(hash_seed.VARIABLE, "")
        if name.has_our_hash_seed:
            own_seed = str(len(self._workers) + 1)
        with hash_seed.passed_on(self._plan.hash_seed or own_seed):
            yield

    def _next_result(
        self, get: Callable[..., object], results: object, timeout: float | None = None
    ) -> object:
        """Replaces `get` of the queue of batches, so that workers are watched while torch waits."""
        while True:
            self._listen()
            with contextlib.suppress(queue.Empty):
                return get(results, timeout=_POLL_SECONDS)

    def _listen(self) -> None:
        """Take in the workers' reports. Raises _Failed if one has failed, died or hung."""
        for worker in self._workers:
            is_alive = worker.process.is_alive()
            with contextlib.suppress(EOFError, OSError):
                while worker.pipe.poll():
                    self._take(worker, worker.pipe.recv())
            if not is_alive:
                how = f"died with exit code {worker.process.exitcode}"
                message = f"the worker {how} while {worker.stage.activity}"
                raise _Failed(worker.stage.failure_without_error("crash", message))
        limit = self._timeout
        if (own_limit := getattr(self._plan.loader, "timeout", 0)) and self._are_ready():
            limit = min(limit, own_limit)
        if time.monotonic() - self._last_news > limit:
            stage = min((worker.stage for worker in self._workers), key=_IN_ORDER.index)
            message = f"the worker was still {stage.activity} after {limit:g} s"
            raise _Failed(stage.failure_without_error("timeout", message))

    def _take(self, worker: _Worker, message: object) -> None:
        self._last_news = time.monotonic()
        if isinstance(message, Failure):
            raise _Failed(message)
        if isinstance(message, Stage):
            worker.stage = message
        else:
            worker.messages[type(message)] = message

    def _are_ready(self) -> bool:
        return all(worker.stage in _READY for worker in self._workers)

    def outcome(self, failure: Failure | None) -> Outcome:
        state = self._workers[0].latest(State) if self._workers else None
        draws = [*filter(None, (worker.latest(Draws) for worker in self._workers[:2]))]
        progress = self._batches, self._asked, not failure and not self._is_cut_short
        warnings = list(dict.fromkeys(self._warnings))
        return Outcome(failure, *progress, state, draws, warnings, self._copies)

    def end(self) -> None:
        """Kill the workers, and free what they used."""
        # torch sets this event later, which would hang if a killed worker held the event's lock.
        if self._done_event:
            harmless = threading.Event()
            self._done_event.set, self._done_event.is_set = harmless.set, harmless.is_set
        for worker in self._workers:
            if worker.process.pid:
                kill_group(worker.process.pid)
                # The processes of joblib have no `kill`.
                (worker.process.terminate if self._plan.has_own_pickler else worker.process.kill)()
                worker.process.join()
            worker.pipe.close()
        self._copies.close()
        # Our `get` makes a reference cycle, which would keep each queue's semaphores alive.
        for used in self._queues:
            vars(used).pop("get", None)
        self._queues, self._done_event = [], None
