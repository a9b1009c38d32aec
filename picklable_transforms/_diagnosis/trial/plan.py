"""What is tried: a copy of the user's loader that asks for its first batches, or some calls."""

from __future__ import annotations

import copy
import itertools
import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from multiprocessing.context import BaseContext
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeGuard

from ..._compat import is_instance
from ..._compat.pytorch import iterating_class, wrapped_datapipe
from ..._workers.context import worker_context
from ..report import Finding
from ..search.blame import is_users
from .restoring import random_state_kept

if TYPE_CHECKING:
    from torch.utils.data import DataLoader

    Loader: TypeAlias = DataLoader[object]

# How far inside a wrapper its loaders may be, and how many of its parts are looked at.
_WRAPPER_DEPTH, _WRAPPER_BREADTH = 4, 200
BATCHES_PER_WORKER = 16  # At most. Slow or large batches end a trial sooner.


class TrialPlan(NamedTuple):
    """What a trial sends to its workers, and how it starts them."""

    roots: dict[str, Any]  # What workers are sent, by the names that begin their paths.
    context: BaseContext
    loader: Loader | None = None  # Our copy. Without one, a worker loads `roots` and makes calls.
    requests: Sequence[object] = ()  # The first indices, or lists of them.
    has_all_requests: bool = False  # Whether an epoch has no others.
    # Whether the real loader forks only as the default. The trial spawns, as other platforms would.
    forks_by_default: bool = False
    guesses_key: bool = False  # Whether the trial asks for index 0, not knowing the real keys.
    unguarded: Sequence[Finding] = ()  # One for each module that a worker must not import.
    hash_seed: str | None = None  # For plain workers. By default each has one of its own.

    @property
    def by_value(self) -> bool:
        """Whether the context is a `worker_context`."""
        return getattr(self.context, "sends_by_value", False)

    @property
    def forks(self) -> bool:
        return self.context.get_start_method() == "fork"

    @property
    def is_plain(self) -> bool:
        """Whether a worker imports the user's modules anew."""
        return not self.forks and not self.by_value

    @property
    def has_own_pickler(self) -> bool:
        """Whether a library has added the start method, as joblib does in its processes."""
        return self.context.get_start_method() not in ("fork", "forkserver", "spawn")

    @property
    def is_for_processes(self) -> bool:
        """Whether this is about a Process or a pool of the program's own."""
        return self.loader is None and "obj" not in self.roots

    @property
    def workers(self) -> int:
        return 1 if self.loader is None else self.loader.num_workers

    def as_under_run(self) -> TrialPlan:
        """The same trial with the workers that `run` gives on Windows."""
        return self._replace(context=worker_context("spawn"))

    def for_oracle(self) -> TrialPlan | None:
        """The same trial with workers whose batches count as right. None if this is that trial."""
        if self.forks:
            return None
        if sys.platform == "linux" and hasattr(os, "fork"):
            context = multiprocessing.get_context("fork")
            if not hasattr(context, "stands_for_fork"):
                return self._replace(context=context)
        return None if self.by_value else self.as_under_run()

    @property
    def has_threads(self) -> bool:
        """Whether the workers are threads, as those of MONAI's ThreadDataLoader can be."""
        worker = self.context.Process  # type: ignore[attr-defined]
        return isinstance(worker, type) and issubclass(worker, threading.Thread)

    @property
    def has_one_stream(self) -> bool:
        """Whether one worker serves every epoch, so that no draw can repeat."""
        loader = self.loader
        is_persistent = getattr(loader, "persistent_workers", False)
        return loader is not None and is_persistent and loader.num_workers == 1


def is_loader(obj: object) -> TypeGuard[Loader]:
    return is_instance(obj, "torch.utils.data", "DataLoader")


def is_dataset(obj: object) -> bool:
    return is_instance(obj, "torch.utils.data", "Dataset")


def layers_of(dataset: object) -> list[object]:
    """The dataset and, if it is a library's wrapper such as Subset, the datasets inside it."""
    layers = [dataset]
    while not is_users(layers[-1]) and len(layers) < _WRAPPER_DEPTH:
        if (pipe := wrapped_datapipe(layers[-1])) is not None:
            layers[-1] = pipe
        elif (inner := getattr(layers[-1], "__dict__", {}).get("dataset")) is not None:
            layers.append(inner)
        else:
            break
    return layers


def loaders_in(obj: object) -> list[Loader]:
    """The DataLoaders that `obj` is or wraps, as those of Accelerate, timm and Lightning do."""
    is_stream = is_instance(obj, "torch.utils.data", "IterableDataset")
    if (is_dataset(obj) and not is_stream) or not hasattr(type(obj), "__iter__"):
        return []
    level = [obj]
    for _ in range(_WRAPPER_DEPTH):
        # An IterableDataset counts as a wrapper only if its loader has workers. It cannot go to a
        # worker itself then, since a worker may start no processes.
        loaders = (obj for obj in level if is_loader(obj) and (obj.num_workers or not is_stream))
        if found := {id(loader): loader for loader in loaders}:
            return list(found.values())
        level = [part for holder in level for part in _parts(holder)][:_WRAPPER_BREADTH]
    return []


def _parts(obj: Any) -> list[object]:
    if issubclass(type(obj), dict):
        parts: Any = dict.values(obj)
    elif type(obj) in (list, tuple):
        parts = obj
    else:
        parts = vars(obj).values() if type(obj).__dictoffset__ and not callable(obj) else ()
    return list(itertools.islice(parts, _WRAPPER_BREADTH))


def plan_for(obj: object, other_loader: Loader | None = None) -> TrialPlan:
    """The plan for a loader, a dataset or any other object. Raises what the sampler raises.

    A dataset whose own loader is yet to be made takes the context of `other_loader`.
    """
    if is_loader(obj):
        names = ("dataset", "collate_fn", "worker_init_fn")
        return _plan_for_loader(obj, {name: getattr(obj, name) for name in names})
    if is_dataset(obj) or looks_like_dataset(obj):
        loader = _loader_for(obj, getattr(other_loader, "multiprocessing_context", None))
        plan = _plan_for_loader(loader, {"dataset": obj})
        return plan._replace(forks_by_default=False, guesses_key=other_loader is not None)
    return TrialPlan({"obj": obj}, multiprocessing.get_context("spawn"))


def looks_like_dataset(obj: object) -> bool:
    """Whether `obj` is a sequence of the user's own class. A library's may be indexed otherwise."""
    cls = type(obj)
    is_sequence = hasattr(cls, "__getitem__") and hasattr(cls, "__len__")
    return is_sequence and is_users(obj) and not hasattr(cls, "keys") and not isinstance(obj, tuple)


def _loader_for(dataset: Any, context: BaseContext | None) -> Loader:
    from torch.utils.data import DataLoader, IterableDataset

    indices = None if isinstance(dataset, IterableDataset) else range(_length_of(dataset))
    options: Any = {"collate_fn": _unchanged, "multiprocessing_context": context}
    return DataLoader(dataset, None, sampler=indices, num_workers=1, **options)


def _unchanged(sample: object) -> object:
    return sample


def _length_of(dataset: Any) -> int:
    try:
        return len(dataset)
    except Exception:  # A dataset need not know its length.
        return 1


def _plan_for_loader(loader: Loader, roots: dict[str, object]) -> TrialPlan:
    workers, is_batched = max(loader.num_workers, 1), loader.batch_sampler is not None
    most = workers * BATCHES_PER_WORKER
    drawn = _first_requests(loader, most + 1, is_batched)
    requests = [[0] if is_batched else 0] if drawn is None else drawn[:most]
    # A subclass's __del__ might stop the user's own workers, so the copy has the plainest class.
    twin: Any = object.__new__(iterating_class(loader))
    vars(twin).update(
        vars(loader),
        num_workers=workers,
        prefetch_factor=1,
        generator=None,
        pin_memory=False,
        in_order=True,
        next_iter_state=None,  # torchdata would resume beyond the last request.
        check_worker_number_rationality=lambda: None,
    )
    has_all = drawn is not None and len(drawn) <= most
    context, default = twin.multiprocessing_context, default_method()
    forks_by_default = context is None and default == "fork"
    context = context or multiprocessing.get_context("spawn" if forks_by_default else default)
    return TrialPlan(roots, context, twin, requests, has_all, forks_by_default, drawn is None)


def default_method() -> str:
    return multiprocessing.get_start_method(True) or multiprocessing.get_all_start_methods()[0]


def _first_requests(loader: Loader, count: int, is_batched: bool) -> list[object] | None:
    """The first indices, or lists of them, from a copy of the sampler. None if it has no copy."""
    try:
        sampler = _copy_of(loader.batch_sampler if is_batched else loader.sampler, loader.dataset)
    except TypeError:  # A generator, whose first indices would be lost to the user.
        return None
    with random_state_kept(loader.dataset):
        return list(itertools.islice(sampler, count))


def _copy_of(sampler: Any, dataset: object) -> Any:
    """A deep copy that shares the dataset, and any part that cannot be copied, such as a file."""
    try:
        return copy.deepcopy(sampler, {id(dataset): dataset})
    except Exception:
        if hasattr(sampler, "read"):
            return sampler
        if isinstance(sampler, Iterator):
            raise TypeError("an iterator cannot be copied") from None
        if not hasattr(sampler, "__iter__") or not hasattr(sampler, "__dict__"):
            return sampler
    twin = object.__new__(type(sampler))
    vars(twin).update((name, _copy_of(part, dataset)) for name, part in vars(sampler).items())
    return twin
