"""A trial: torch's own workers fetch one batch each, from copies of the user's objects."""

import contextlib
import copy
import functools
import multiprocessing.context
import os
import queue
import threading
import time
import traceback
from typing import Any, NamedTuple, NoReturn

from ..culprits.report import Finding
from ..transport.worker_loop import loop_arguments, users_part
from ..upstream.processes import set_temp_folder
from ..upstream.pytorch import new_iterator
from .leftovers import nothing_left_behind
from .loaders import Subject
from .observer import Observation, Observer
from .restoring import datapipes_kept, random_state_kept
from .stand_ins import CopiedArguments, StorageCopies, stand_in
from .trial_worker import (
    COLLATING,
    FETCHING,
    IMPORTING,
    INITIALISING,
    LOADING,
    SENDING,
    Failure,
    Stage,
    TrialLoop,
    kill_group,
    only_load,
)

STARTING = Stage("dataset", "unpicklable", "starting a worker")
_RECEIVING = Stage("batch", "load-failed", "receiving it")
_READY = (FETCHING, COLLATING, SENDING)
_IN_ORDER = (IMPORTING, LOADING, INITIALISING, *_READY)
_POLL_SECONDS = 0.02


class Outcome(NamedTuple):
    failure: Failure | None
    observations: list[Observation]  # The last of each worker.
    warnings: list[str]  # Those of `worker_context`.
    copies: StorageCopies


def run_trial(subject: Subject, observer: Observer, timeout: float) -> Outcome:
    with nothing_left_behind() as folder:
        trial = _Trial(subject, observer, timeout, folder)
        try:
            trial.run()
        except _Failed as failed:
            return trial.outcome(failed.args[0])
        finally:
            trial.end()
    return trial.outcome(None)


class _Failed(BaseException):
    """Holds a `Failure`. torch's iterator would catch an Exception."""


class _Worker:
    def __init__(self, process: Any, pipe: Any, stage: Stage) -> None:
        self.process, self.pipe, self.stage = process, pipe, stage
        self.observation: Observation | None = None


class _SeenByTorch:
    """In place of a process, as the trial watches and ends its workers itself."""

    def __init__(self, start: Any) -> None:
        self.start = start
        # Given the real one, torch would raise from a signal handler when the worker dies.
        self.pid = os.getpid()

    def is_alive(self) -> bool:
        return True

    def join(self, timeout: float | None = None) -> None:
        pass

    terminate = join


class _Trial(multiprocessing.context.BaseContext):
    """The `multiprocessing_context` of the copied loader. It passes the work on to the real one."""

    def __init__(self, subject: Subject, observer: Observer, timeout: float, folder: str) -> None:
        self._subject, self._observer = subject, observer
        self._timeout, self._folder = timeout, folder
        self._workers: list[_Worker] = []
        self._copies = StorageCopies()
        self._warnings: list[str] = []
        self._last_news = time.monotonic()
        self._done_event: Any = None
        self._queues: list[Any] = []  # A worker that is still starting needs them to exist.
        self._real = copy.copy(subject.context)
        if subject.by_value:
            self._real.warn = self._warnings.append

    def run(self) -> None:
        if self._subject.loader is not None:
            self._iterate()
        else:
            self._start(only_load, ([*self._subject.roots.values()], None, self.Event(), 0, 1))
        while not self._are_ready():
            self._listen()
            time.sleep(_POLL_SECONDS)
        self._listen()

    def _iterate(self) -> None:
        loader = object.__new__(type(self._subject.loader))
        vars(loader).update(vars(self._subject.loader), timeout=0, persistent_workers=False)
        loader.multiprocessing_context = self
        try:
            with random_state_kept(loader.dataset), datapipes_kept(loader.dataset):
                for _ in new_iterator(loader):
                    pass
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # They hold the queues, in a circle.
            self._listen()  # A worker's own report of it is better.
            self._fail(_RECEIVING if self._workers else STARTING, error)

    def Queue(self, maxsize: int = 0) -> Any:
        self._queues.append(self._real.Queue(maxsize))
        return self._queues[-1]

    def Event(self) -> Any:
        self._done_event = self._real.Event()
        return self._done_event

    def Process(self, target: Any, args: tuple[Any, ...]) -> _SeenByTorch:
        arguments = loop_arguments(target, args)
        if arguments["worker_id"] >= max(self._subject.requests, 1):
            return _SeenByTorch(lambda: None)  # It would be asked for no batch.
        results = arguments["data_queue"]
        results.get = functools.partial(self._next_result, type(results).get, results)
        return _SeenByTorch(functools.partial(self._start, target, args))

    def _start(self, loop: Any, args: tuple[Any, ...]) -> None:
        subject, (ours, theirs) = self._subject, self._real.Pipe(duplex=False)
        # Two workers are enough to compare.
        observer = self._observer if len(self._workers) < 2 else Observer()
        target: Any = TrialLoop(loop, theirs, self._folder, observer, subject.by_value)
        with contextlib.ExitStack() as stack:
            stack.enter_context(theirs)
            options: dict[str, Any] = {}
            if subject.forks:
                target = target.after_fork
            elif not subject.by_value:
                arguments = loop_arguments(loop, args)
                copied = CopiedArguments(users_part(arguments), self._copies)
                options["unguarded"] = subject.unguarded
                options["copied"] = stack.enter_context(contextlib.closing(copied))
                args = tuple((arguments | dict.fromkeys(users_part(arguments))).values())
            process = self._real.Process(target=target, args=args, kwargs=options, daemon=True)
            process.substitute = stand_in
            set_temp_folder(process, self._folder)  # A killed worker would leave its own behind.
            self._workers.append(_Worker(process, ours, LOADING if subject.by_value else IMPORTING))
            try:
                process.start()
            except Exception as error:
                self._fail(STARTING, error)
        self._last_news = time.monotonic()

    def _next_result(self, get: Any, results: Any, timeout: float | None = None) -> Any:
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
                self._stop(worker.stage, "crash", f"the worker {how} while {worker.stage.doing}")
        limit = self._timeout
        if (own_limit := getattr(self._subject.loader, "timeout", 0)) and self._are_ready():
            limit = min(limit, own_limit)
        if time.monotonic() - self._last_news > limit:
            stage = min((worker.stage for worker in self._workers), key=_IN_ORDER.index)
            self._stop(stage, "timeout", f"the worker was still {stage.doing} after {limit:g} s")

    def _take(self, worker: _Worker, message: Stage | Observation | Failure) -> None:
        self._last_news = time.monotonic()
        if isinstance(message, Failure):
            raise _Failed(message)
        if isinstance(message, Stage):
            worker.stage = message
        else:
            worker.observation = message

    def _are_ready(self) -> bool:
        return all(worker.stage in _READY for worker in self._workers)

    def _fail(self, stage: Stage, error: Exception) -> NoReturn:
        raise _Failed(Failure(stage, [stage.failure(error)]))

    def _stop(self, stage: Stage, kind: str, message: str) -> NoReturn:
        raise _Failed(Failure(stage, [Finding(stage.path, kind, message)]))

    def outcome(self, failure: Failure | None) -> Outcome:
        observations = [worker.observation for worker in self._workers if worker.observation]
        return Outcome(failure, observations, list(dict.fromkeys(self._warnings)), self._copies)

    def end(self) -> None:
        if self._done_event:  # torch sets it later, and a killed worker may hold its lock.
            harmless = threading.Event()
            self._done_event.set, self._done_event.is_set = harmless.set, harmless.is_set
        for worker in self._workers:
            if worker.process.pid:
                kill_group(worker.process.pid)
                worker.process.kill()
                worker.process.join()
            worker.pipe.close()
        self._copies.close()
        # Or their semaphores would last until the garbage collector finds this circle.
        for each in self._queues:
            vars(each).pop("get", None)
        self._queues, self._done_event = [], None
