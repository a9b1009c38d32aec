"""Finding the random generators that a dataset holds, and reseeding them where they are."""

import contextlib
import logging
import random
from collections import deque
from collections.abc import Iterable, Iterator
from types import BuiltinMethodType, CellType, FunctionType, ModuleType
from typing import Any, TypeAlias

import numpy as np
import torch

from .._transforms.randomness import GlobalSource
from .._workers.program.objects import ATOMS, member_names

# The way from the dataset to an object: the path of its holder, and its name or position there.
_Path: TypeAlias = "tuple[_Path, object] | None"

_GENERATORS = (np.random.BitGenerator, np.random.RandomState, random.Random, torch.Generator)
_ATOMS = ATOMS | {torch.Tensor}
# The search stops at these, which lead to the whole process and not to the dataset's own objects.
_PROCESS_WIDE = (ModuleType, logging.Logger, GlobalSource)
_BUILT_IN_SLOTS: dict[type, list[str]] = {
    FunctionType: ["__closure__", "__defaults__", "__kwdefaults__"],
    CellType: ["cell_contents"],
    BuiltinMethodType: ["__self__"],
}


def reseed_stored_generators(dataset: object, entropy: list[int]) -> None:
    """Reseed every generator that `dataset` holds.

    Each seed follows from the path to its generator, which is the same under fork and spawn.
    """
    for path, generator in _generators_in(dataset):
        _reseed(generator, np.random.SeedSequence(entropy, spawn_key=[*ascii(path).encode()]))


def _reseed(generator: Any, seeds: np.random.SeedSequence) -> None:
    """Reseed `generator` in place, since several steps may share it."""
    if isinstance(generator, np.random.BitGenerator):
        # Setting `state` would leave the old seeds for `Generator.spawn` to use.
        type(generator).__init__(generator, seeds)
    elif isinstance(generator, np.random.RandomState):
        algorithm = getattr(np.random, generator.get_state(legacy=False)["bit_generator"])
        generator.set_state(algorithm(seeds).state)
    elif isinstance(generator, random.Random):
        generator.seed(seeds.generate_state(4).tobytes())
    else:
        generator.manual_seed(int(seeds.generate_state(1, np.uint64)[0]))


def _generators_in(dataset: object) -> Iterator[tuple[_Path, object]]:
    """Each generator that `dataset` holds, once, with its shortest path."""
    waiting: deque[tuple[_Path, object]] = deque([(None, dataset)])
    seen = {id(dataset): dataset}  # Holds the objects, so that no id is used twice.
    while waiting:
        path, holder = waiting.popleft()
        if issubclass(type(holder), _GENERATORS):
            yield path, holder
            continue
        for step, part in _parts_of(holder):
            if type(part) not in _ATOMS and not _is_flat(part) and id(part) not in seen:
                seen[id(part)] = part
                waiting.append(((path, step), part))


def _is_flat(value: Any) -> bool:
    """Whether `value` is a row of atoms, as most of a large dataset is, which needs no search."""
    return type(value) in (list, tuple) and _ATOMS.issuperset(map(type, value))


def _parts_of(holder: Any) -> Iterable[tuple[object, object]]:
    """The objects that `holder` holds, each with its name or position.

    None of the holder's code runs, since a property or an iterator could open files or use up data.
    """
    cls = type(holder)
    if cls in (dict, list, tuple):
        return enumerate(holder.values() if cls is dict else holder)
    if issubclass(cls, _PROCESS_WIDE):
        return ()
    if issubclass(cls, np.random.Generator):
        return [("bit_generator", holder.bit_generator)]
    if issubclass(cls, np.ndarray):
        return enumerate(holder.flat) if holder.dtype == object else ()
    if issubclass(cls, type):
        return [*vars(holder).items(), *enumerate(holder.__mro__)]
    return [*_items_of(holder), *_attributes_of(holder), ("__class__", cls)]


def _items_of(holder: Any) -> Iterable[tuple[object, object]]:
    if issubclass(type(holder), dict):
        return enumerate(dict.values(holder))
    for container in (list, tuple, deque, set, frozenset):
        if issubclass(type(holder), container):
            return enumerate(container.__iter__(holder))
    return ()


def _attributes_of(holder: Any) -> Iterator[tuple[object, object]]:
    cls: type = type(holder)
    for name in _BUILT_IN_SLOTS.get(cls) or member_names(cls):
        with contextlib.suppress(AttributeError, ValueError):  # The slot or cell is empty.
            yield name, object.__getattribute__(holder, name)
    with contextlib.suppress(AttributeError):
        yield from sorted(object.__getattribute__(holder, "__dict__").items(), key=_name_of)


def _name_of(attribute: tuple[object, object]) -> str:
    return str(attribute[0])
