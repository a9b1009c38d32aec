"""The worker's side of a trial: what DataLoader's workers do, reporting each stage."""

import contextlib
import os
import pickle
import sys
from multiprocessing.reduction import ForkingPickler
from types import SimpleNamespace
from typing import Any

from ..transport.batches import dump_batch
from ..transport.payload import ReceivedPayload
from . import locations
from .cargo import Cargo
from .report import Finding
from .search import find_culprits


def failure(path: str, kind: str, doing: str, error: BaseException) -> Finding:
    message = f"{type(error).__name__} while {doing}: {error}"
    return Finding(path, kind, message, locations.of_error(error))


def work(shipment: tuple[str, ReceivedPayload | None], pipe: Any) -> None:
    if sys.platform != "win32":
        os.setsid()  # So that whatever it starts is killed with it.
    worker = _TrialWorker(pipe)
    try:
        findings, batch = worker.run(shipment)
    except Exception as error:
        findings, batch = [failure(*worker.stage, error)], pickle.dumps(None)
    findings += [
        Finding("dataset", "global-not-sent", text, None, "warning") for text in worker.warnings
    ]
    pipe.send(("done", findings, batch))
    with contextlib.suppress(EOFError, OSError):
        pipe.recv()  # Tensors in the batch can be received only while their sender lives.


class _TrialWorker:
    def __init__(self, pipe: Any) -> None:
        self._pipe = pipe
        self.warnings: list[str] = []
        self.stage = ("sampler", "load-failed", "loading its indices")

    def run(self, shipment: tuple[str, ReceivedPayload | None]) -> tuple[list[Finding], bytes]:
        cargo = self._load(*shipment)
        batch = None
        if "dataset" in cargo.roots:
            self._initialise(cargo)
            batch = self._fetch(cargo) if cargo.requests else None
        self._begin("batch", "unpicklable", "sending it back")
        culprits = find_culprits({"batch": batch}, cargo.by_value, is_batch=True)
        if errors := [finding for finding, _ in culprits if finding.severity == "error"]:
            return errors, pickle.dumps(None)
        return [], bytes(dump_batch(batch) if cargo.by_value else ForkingPickler.dumps(batch))

    def _begin(self, path: str, kind: str, doing: str) -> None:
        self.stage = path, kind, doing
        self._pipe.send(("doing", path, doing))

    def _load(self, path: str, payload: ReceivedPayload | None) -> Cargo:
        with open(path, "rb") as file:
            unpickler = pickle.Unpickler(file)
            cargo: Cargo = unpickler.load()
            if payload:
                self._begin(next(iter(cargo.roots)), "load-failed", "loading it")
                requests, roots = payload.unpack(self.warnings)
                return cargo._replace(roots=roots, requests=requests)
            cargo = cargo._replace(requests=unpickler.load())
            for name in cargo.roots:
                self._begin(name, "load-failed", "loading it")
                cargo.roots[name] = unpickler.load()
        return cargo

    def _initialise(self, cargo: Cargo) -> None:
        if torch := sys.modules.get("torch"):
            # get_worker_info() has no public setter.
            info = {"id": 0, "num_workers": cargo.num_workers, "seed": torch.initial_seed()}
            worker_info = SimpleNamespace(**info, dataset=cargo.roots["dataset"])
            torch.utils.data._utils.worker._worker_info = worker_info
        if worker_init_fn := cargo.roots.get("worker_init_fn"):
            self._begin("worker_init_fn", "worker-failed", "calling it")
            before = _generator_states(cargo)
            worker_init_fn(0)
            self._pipe.send(("reseeded", {path for path, _ in before - _generator_states(cargo)}))

    def _fetch(self, cargo: Cargo) -> Any:
        dataset, (request,) = cargo.roots["dataset"], cargo.requests
        indices = request if cargo.is_batched else [request]
        self._begin("dataset", "worker-failed", "fetching a sample")
        if cargo.is_iterable:
            samples = [sample for _, sample in zip(indices, dataset, strict=False)]
        elif cargo.is_batched and getattr(dataset, "__getitems__", None):
            samples = dataset.__getitems__(indices)
        else:
            samples = [dataset[index] for index in indices]
        if cargo.is_iterable and not samples:
            return None
        self._begin("collate_fn", "worker-failed", "collating")
        collate = cargo.roots.get("collate_fn", lambda sample: sample)
        return collate(samples if cargo.is_batched else samples[0])


def _generator_states(cargo: Cargo) -> set[tuple[str, bytes]]:
    culprits = find_culprits(cargo.roots, cargo.by_value)
    return {
        (found.path, pickle.dumps(obj)) for found, obj in culprits if found.kind == "stored-rng"
    }
