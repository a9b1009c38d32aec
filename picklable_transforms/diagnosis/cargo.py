"""What a DataLoader sends to a worker, and what it asks for first."""

import contextlib
import copy
import itertools
import random
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..handles.row import is_instance
from .locations import LIBRARIES


class Cargo(NamedTuple):
    roots: dict[str, Any]  # By the name that begins their paths.
    requests: list[Any]  # The first index or list of indices, if there is one to ask for.
    by_value: bool = False
    is_batched: bool = False
    is_iterable: bool = False
    num_workers: int = 1
    is_installed: bool = False


def cargo_of(obj: Any) -> Cargo:
    if is_instance(obj, "torch.utils.data", "DataLoader"):
        return _loader_cargo(obj)
    if is_instance(obj, "torch.utils.data", "IterableDataset"):
        return Cargo({"dataset": obj}, [None], is_iterable=True)
    if is_instance(obj, "torch.utils.data", "Dataset") or _looks_like_dataset(obj):
        return Cargo({"dataset": obj}, [] if _is_empty(obj) else [0])
    return Cargo({"obj": obj}, [])


def _looks_like_dataset(obj: Any) -> bool:
    """Sequences of the user's own. Containers from libraries are not indexed as datasets are."""
    cls = type(obj)
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    is_own = cls.__module__ == "__main__" or (file is not None and not file.startswith(LIBRARIES))
    is_sequence = hasattr(cls, "__getitem__") and hasattr(cls, "__len__")
    return is_own and is_sequence and not hasattr(cls, "keys") and not isinstance(obj, tuple)


def _is_empty(dataset: Any) -> bool:
    try:
        return not len(dataset)
    except Exception:  # A dataset need not know its length.
        return False


def _loader_cargo(loader: Any) -> Cargo:
    is_batched = loader.batch_sampler is not None
    sampler = loader.batch_sampler if is_batched else loader.sampler
    return Cargo(
        {name: getattr(loader, name) for name in ("dataset", "collate_fn", "worker_init_fn")},
        _first_request(sampler, loader.dataset, [0] if is_batched else 0),
        getattr(loader.multiprocessing_context, "sends_by_value", False),
        is_batched,
        is_instance(loader.dataset, "torch.utils.data", "IterableDataset"),
        max(loader.num_workers, 1),
        getattr(loader.multiprocessing_context, "is_installed", False),
    )


def _first_request(sampler: Any, dataset: Any, guess: Any) -> list[Any]:
    try:
        sampler = copy.deepcopy(sampler, {id(dataset): dataset})
    except Exception:  # A generator, say, whose first index would be lost to the user.
        return [guess]
    with _random_state_kept():
        return list(itertools.islice(sampler, 1))


@contextlib.contextmanager
def _random_state_kept() -> Iterator[None]:
    import torch

    states = random.getstate(), np.random.get_state(), torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        torch.set_rng_state(states[2])
