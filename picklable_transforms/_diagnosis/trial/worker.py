"""The worker's side of a trial: the real worker loop, and a report on each of its stages."""

import contextlib
import functools
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from ..._compat.processes import on_pickling_error
from ..._compat.pytorch import error_wrapper_class
from ..._workers.copying.stand_ins import MissingObject
from ..._workers.worker_loop import FailedLoad, as_the_user_knows, loop_arguments, users_part
from .. import locations
from ..report import Finding
from ..search.advice import batch_findings
from .files import Shield, remove_new_files
from .inherited import divert_open_files, stop_sharing
from .observer import Observer


class Stage(NamedTuple):
    """A step on the way to a batch, and how to report a failure in it."""

    path: str  # What the finding names.
    kind: str  # The kind of finding that an exception gives.
    activity: str  # Completes "while ..." in a message.

    def finding(self, error: BaseException) -> Finding:
        if isinstance(error, MissingObject):
            kind, reason, advice = error.absence
            return Finding(error.path, kind, reason, locations.of_error(error), advice=advice)
        message = f"{type(error).__name__} while {self.activity}: {error}"
        return Finding(self.path, self.kind, message, locations.of_error(error))

    def failure(self, error: BaseException) -> "Failure":
        return Failure(self, [self.finding(error)])

    def failure_without_error(self, kind: str, message: str) -> "Failure":
        return Failure(self, [Finding(self.path, kind, message)])


class Failure(NamedTuple):
    stage: Stage
    findings: list[Finding]
    progress: int | None = None  # The last number that `note_progress` was given.


IMPORTING = Stage("dataset", "load-failed", "importing the main module")
LOADING = Stage("dataset", "load-failed", "loading it")
INITIALISING = Stage("worker_init_fn", "worker-failed", "calling it")
FETCHING = Stage("dataset", "worker-failed", "fetching a sample")
COLLATING = Stage("collate_fn", "worker-failed", "collating")
SENDING = Stage("batch", "unpicklable", "sending it back")
CALLING = Stage("function", "worker-failed", "calling it")


class Fetched(NamedTuple):
    seconds: float  # That this worker has spent on all its batches.


_progress: int | None = None


def note_progress(number: int) -> None:
    """A pickle calls this between its objects, to show how far loading has come."""
    global _progress
    _progress = number


class _ImportBarrier:
    """A finder that stops the worker before it imports a module that would begin to train."""

    def __init__(self, unguarded: Sequence[Finding], pipe: Connection) -> None:
        self._findings, self._pipe = {found.path: found for found in unguarded}, pipe

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self._findings:
            self._pipe.send(Failure(IMPORTING, [self._findings[name]]))
            threading.Event().wait()  # To be killed. The importing code might catch an error.


class TrialLoop:
    """Calls the real loop. It sends each `Stage`, `Failure` and observation through `pipe`."""

    ends_with_parent = True  # Read by `lives.of_loaders_worker`, which otherwise sees to that.

    def __init__(
        self,
        loop: Callable[..., None],
        pipe: Connection,
        folder: str,
        observer: Observer,
        is_quiet: bool,
    ) -> None:
        self.__wrapped__ = loop
        self._pipe, self._folder, self._is_quiet = pipe, folder, is_quiet
        # This object goes through a pipe, which blocks for ever if it is full and the worker dies.
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            pickle.dump(observer, file)
        self._observer_file = file.name
        self._stage, self._seconds = LOADING, 0.0
        self._batch: dict[str, object] = {}

    def __call__(
        self,
        *args: object,
        copied: memoryview | None = None,
        unguarded: Sequence[Finding] = (),
    ) -> None:
        """Run the loop. `copied` is the pickle of the user's objects, if they are not in `args`."""
        self._end_with_parent()
        self._observer: Observer = pickle.loads(Path(self._observer_file).read_bytes())
        if Shield.current is None:
            divert_open_files(Shield(self._folder, is_importing=False))
        if self._is_quiet:
            for number in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), number)
        sys.meta_path.insert(0, _ImportBarrier(unguarded, self._pipe))
        self._begin(LOADING)
        arguments = loop_arguments(self, args)
        try:
            arguments |= pickle.loads(copied) if copied else {}
            if isinstance(arguments["init_fn"], FailedLoad):
                raise arguments["init_fn"].error
            is_loader = "collate_fn" in arguments
            roots = as_the_user_knows(users_part(arguments)) if is_loader else arguments["dataset"]
            self._observer.before_loop(roots)
            self.__wrapped__(**self._instrumented(arguments, is_loader))
        except Exception as error:
            self._fail(error)
        # Wait to be killed. Returning would run the dataset's __del__ and the atexit handlers.
        threading.Event().wait()

    def after_fork(self, *args: object) -> None:
        stop_sharing(Shield(self._folder, is_importing=False))
        self(*args)

    def _instrumented(self, arguments: dict[str, Any], is_loader: bool) -> dict[str, Any]:
        """The loop's arguments, with hooks that report each stage and each error."""
        self._working = FETCHING if is_loader else CALLING
        requests, results = arguments["index_queue"], arguments["data_queue"]
        requests.get = functools.partial(self._take_request, requests.get)
        results.put = functools.partial(self._send_result, results.put)
        # Catch errors as they happen: the queue only prints an error from pickling a batch, and
        # torch's loop keeps only their text.
        on_pickling_error(results, self._reporting(lambda *_: None))
        hooks: dict[str, object] = {}
        hooks["init_fn"] = functools.partial(self._initialise, arguments["init_fn"])
        if is_loader:
            hooks["collate_fn"] = functools.partial(self._collate, arguments["collate_fn"])
            wrapper = error_wrapper_class()
            wrapper.__init__ = self._reporting(wrapper.__init__)
        return arguments | hooks

    def _initialise(self, init_fn: Callable[[int], None] | None, worker_id: int) -> None:
        assert Shield.current
        Shield.current.is_importing = False
        self._begin(INITIALISING)
        if init_fn is not None:
            init_fn(worker_id)
        self._report(self._observer.after_init())
        self._begin(self._working)

    def _take_request(self, get: Callable[..., object], **options: object) -> object:
        request = get(**options)
        if request is not None:
            self._begin(self._working)
        self._began = time.perf_counter()
        return request

    def _collate(self, collate_fn: Callable[[object], object], samples: object) -> object:
        self._begin(COLLATING)
        self._batch = {"batch": collate_fn(samples)}
        return self._batch["batch"]

    def _send_result(self, put: Callable[[object], None], result: object) -> None:
        self._seconds += time.perf_counter() - self._began
        self._report([*self._observer.after_fetch(), Fetched(self._seconds)])
        self._begin(SENDING)
        put(result)

    def _begin(self, stage: Stage) -> None:
        self._stage = stage
        self._pipe.send(stage)

    def _report(self, messages: Sequence[object]) -> None:
        for message in messages:
            self._pipe.send(message)

    def _reporting(self, handler: Callable[..., None]) -> Callable[..., None]:
        def report_and_handle(*args: object, **kwargs: object) -> None:
            if error := sys.exc_info()[1]:
                self._fail(error)
            handler(*args, **kwargs)

        return report_and_handle

    def _fail(self, error: BaseException) -> None:
        stage, findings = self._stage, []
        if stage == SENDING:
            findings = batch_findings(self._batch, self._observer.by_value) if self._batch else []
        elif stage in (FETCHING, COLLATING, CALLING):
            self._report(self._observer.after_fetch())
        self._pipe.send(Failure(stage, findings or [stage.finding(error)], _progress))

    def _end_with_parent(self) -> None:
        """Clean up and exit if the parent is killed before it can end the trial.

        Unlike `orphans.end_with_parent`, this serves every context, removes the trial's files,
        and kills the processes that the worker has started.
        """
        if sys.platform != "win32":
            os.setsid()  # So that whatever the worker starts is killed with it.

        def wait_and_end() -> None:
            if parent := multiprocessing.parent_process():
                parent.join()
            with contextlib.suppress(OSError):  # Another worker is doing the same.
                remove_new_files(self._folder)
            shutil.rmtree(self._folder, ignore_errors=True)
            kill_group(os.getpid())
            os._exit(1)

        threading.Thread(target=wait_and_end, daemon=True).start()


def kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):  # The leader has ended, or has no group yet.
            os.killpg(leader, signal.SIGKILL)
