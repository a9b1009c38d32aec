"""The worker's side of a trial: the real worker loop, and a report on each of its stages."""

import contextlib
import functools
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..culprits import locations
from ..culprits.advice import batch_findings
from ..culprits.report import Finding
from ..transport.worker_loop import FailedLoad, as_the_user_knows, loop_arguments, users_part
from ..upstream.processes import on_pickling_error
from ..upstream.pytorch import error_wrapper_class
from .forked import stop_sharing
from .observer import Observer


class Stage(NamedTuple):
    path: str
    kind: str  # That of an error in this stage.
    doing: str

    def failure(self, error: BaseException) -> Finding:
        message = f"{type(error).__name__} while {self.doing}: {error}"
        return Finding(self.path, self.kind, message, locations.of_error(error))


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


_progress: int | None = None


def note_progress(number: int) -> None:
    """A pickle calls this between its objects, to show how far loading has come."""
    global _progress
    _progress = number


def only_load(
    dataset: Any, init_fn: Any, done_event: Any, worker_id: int, num_workers: int
) -> None:
    """In place of a worker loop, for an object that has no batches."""
    init_fn(worker_id)


class _ImportBarrier:
    """A finder that stops the worker before it imports a module that would begin to train."""

    def __init__(self, unguarded: Sequence[Finding], pipe: Any) -> None:
        self._findings, self._pipe = {found.path: found for found in unguarded}, pipe

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name in self._findings:
            self._pipe.send(Failure(IMPORTING, [self._findings[name]]))
            threading.Event().wait()  # The importing code might catch an error.


class TrialLoop:
    """Calls the real loop. It sends each `Stage`, `Observation` and `Failure` through `pipe`."""

    def __init__(
        self, loop: Callable[..., None], pipe: Any, folder: str, observer: Observer, by_value: bool
    ) -> None:
        self.__wrapped__ = loop
        self._pipe, self._folder, self._observer, self._by_value = pipe, folder, observer, by_value
        self._stage = LOADING
        self._flaws_of_batch: list[Finding] = []

    def __call__(
        self, *args: Any, copied: list[memoryview] | None = None, unguarded: Sequence[Finding] = ()
    ) -> None:
        """`copied` is the pickle of the user's objects, if they are not in `args`."""
        self._end_with_parent()
        sys.meta_path.insert(0, _ImportBarrier(unguarded, self._pipe))
        self._begin(LOADING)
        arguments = loop_arguments(self, args)
        try:
            arguments |= pickle.loads(copied[0]) if copied else {}
            if isinstance(arguments["init_fn"], FailedLoad):
                raise arguments["init_fn"].error
            roots = as_the_user_knows(users_part(arguments))
            self.__wrapped__(**self._instrumented(arguments, roots))
        except Exception as error:
            self._fail(error)
        # To return would run the dataset's __del__ and the script's atexit handlers.
        threading.Event().wait()

    def after_fork(self, *args: Any) -> None:
        stop_sharing()
        self(*args)

    def _instrumented(self, arguments: dict[str, Any], roots: dict[str, Any]) -> dict[str, Any]:
        hooks = {"init_fn": functools.partial(self._initialise, arguments["init_fn"], roots)}
        if "collate_fn" in arguments:
            hooks["collate_fn"] = functools.partial(self._collate, arguments["collate_fn"])
            # The loop keeps only the text of an error, and a queue only prints its own.
            wrapper = error_wrapper_class()
            wrapper.__init__ = self._reporting(wrapper.__init__)
            on_pickling_error(arguments["data_queue"], self._reporting(lambda *_: None))
        return arguments | hooks

    def _initialise(self, init_fn: Any, roots: dict[str, Any], worker_id: int) -> None:
        self._observer.before_init(roots)
        self._begin(INITIALISING)
        if init_fn is not None:
            init_fn(worker_id)
        self._pipe.send(self._observer.after_init(has_init_fn=init_fn is not None))
        self._begin(FETCHING)

    def _collate(self, collate_fn: Any, samples: Any) -> Any:
        self._begin(COLLATING)
        batch = collate_fn(samples)
        self._begin(SENDING)
        self._flaws_of_batch = batch_findings({"batch": batch}, self._by_value)
        self._pipe.send(self._observer.after_fetch())
        return batch

    def _begin(self, stage: Stage) -> None:
        self._stage = stage
        self._pipe.send(stage)

    def _reporting(self, handler: Callable[..., None]) -> Callable[..., None]:
        def report_and_handle(*args: Any, **kwargs: Any) -> None:
            if error := sys.exc_info()[1]:
                self._fail(error)
            handler(*args, **kwargs)

        return report_and_handle

    def _fail(self, error: BaseException) -> None:
        findings = self._flaws_of_batch or [self._stage.failure(error)]
        self._pipe.send(Failure(self._stage, findings, _progress))

    def _end_with_parent(self) -> None:
        """In case the parent is killed before it can end the trial."""
        if sys.platform != "win32":
            os.setsid()  # So that whatever the worker starts is killed with it.

        def wait_and_end() -> None:
            if parent := multiprocessing.parent_process():
                parent.join()
            shutil.rmtree(self._folder, ignore_errors=True)
            kill_group(os.getpid())
            os._exit(1)

        threading.Thread(target=wait_and_end, daemon=True).start()


def kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):  # It has ended, or has no group of its own yet.
            os.killpg(leader, signal.SIGKILL)
