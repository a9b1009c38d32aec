"""A trial run in one freshly spawned process: load, fetch a batch, and send it back."""

import contextlib
import multiprocessing.context
import os
import pickle
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from multiprocessing.connection import wait
from typing import Any

from ..transport.payload import WorkerPayload
from ..transport.startup import ScriptAwareProcess
from .cargo import Cargo
from .report import Finding
from .stand_ins import PlainCopier, stand_in
from .trial_worker import failure, work


class _OurKindOfProcess(ScriptAwareProcess, multiprocessing.context.SpawnProcess):
    """Treats the script as a worker of `worker_context` does."""


def run_trial(cargo: Cargo, timeout: float) -> tuple[list[Finding], set[str]]:
    """The findings, and the paths of the generators that `worker_init_fn` reseeded."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    with ours, theirs, tempfile.TemporaryDirectory() as folder, _start_method_kept():
        shipment = _Shipment(cargo, os.path.join(folder, "cargo"))
        process_class = _OurKindOfProcess if cargo.by_value else context.Process
        worker: Any = process_class(target=work, args=(shipment, theirs), daemon=True)
        worker.is_installed = cargo.is_installed
        try:
            worker.start()
        except Exception as error:
            return [failure(next(iter(cargo.roots)), "unpicklable", "pickling", error)], set()
        finally:
            shipment.close()
        try:
            theirs.close()
            return _listen(worker, ours, next(iter(cargo.roots)), timeout)
        finally:
            if sys.platform != "win32":
                with contextlib.suppress(OSError):
                    os.killpg(worker.pid, signal.SIGKILL)
            worker.kill()
            worker.join()


@contextlib.contextmanager
def _start_method_kept() -> Iterator[None]:
    """Starting a process settles the default method, which the user may still want to set."""
    method = multiprocessing.get_start_method(allow_none=True)
    try:
        yield
    finally:
        multiprocessing.set_start_method(method, force=True)


class _Shipment:
    """Travels through a file: a pipe would block for ever if the worker did not read it."""

    def __init__(self, cargo: Cargo, path: str) -> None:
        self._cargo, self._path = cargo, path
        self._payload: WorkerPayload | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        cargo = self._cargo
        self._payload = (
            WorkerPayload((cargo.requests, cargo.roots), stand_in) if cargo.by_value else None
        )
        with open(self._path, "wb") as file:
            pickler = PlainCopier(file)
            pickler.dump(cargo._replace(roots=dict.fromkeys(cargo.roots), requests=[]))
            for root in () if cargo.by_value else [cargo.requests, *cargo.roots.values()]:
                pickler.dump(root)
        return tuple, ((self._path, self._payload),)

    def close(self) -> None:
        if self._payload:
            self._payload.close()


def _listen(worker: Any, pipe: Any, path: str, timeout: float) -> tuple[list[Finding], set[str]]:
    deadline, doing = time.monotonic() + timeout, "importing the main module"
    reseeded: set[str] = set()
    while wait([pipe, worker.sentinel], max(deadline - time.monotonic(), 0)):
        try:
            if not pipe.poll():
                raise EOFError
            message = pipe.recv()
        except (EOFError, OSError):
            worker.join(5)
            text = f"the worker died with exit code {worker.exitcode} while {doing}"
            return [Finding(path, "crash", text)], reseeded
        match message:
            case "doing", new_path, new_doing:
                path, doing = new_path, new_doing
            case "reseeded", paths:
                reseeded = paths
            case "done", findings, batch:
                try:
                    pickle.loads(batch)
                except Exception as error:
                    findings = [failure("batch", "load-failed", "receiving it", error)]
                return findings, reseeded
    return [Finding(path, "timeout", f"the worker was still {doing} after {timeout:g} s")], reseeded
