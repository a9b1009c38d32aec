"""Restoring what a sampler and torch's iterator change in the main process."""

import contextlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._compat import is_instance
from ..._workers.lambdas.library_objects import is_generator
from ..._workers.program.modules import is_library, loaded_modules


@contextlib.contextmanager
def random_state_kept(dataset: object) -> Iterator[None]:
    """Restore, after the block, the generators that even a copy of a sampler may draw from.

    These are the global ones of Python, NumPy and torch, and those that the user's modules and
    the dataset hold directly.
    """
    namespaces = [namespace for name, namespace in loaded_modules() if not is_library(name)]
    namespaces.append(getattr(dataset, "__dict__", {}))
    own = filter(is_generator, [value for names in namespaces for value in list(names.values())])
    generators = random, np.random, sys.modules["torch"].default_generator, *own
    with contextlib.ExitStack() as stack:
        for generator in generators:
            stack.callback(set_state, generator, state_of(generator))
        yield


def state_of(generator: Any) -> Any:
    """The state of any generator, or of a module such as `random`, as plain data."""
    if isinstance(bits := getattr(generator, "bit_generator", generator), np.random.BitGenerator):
        return bits.state
    if is_instance(generator, "torch", "Generator"):
        return generator.get_state().numpy()
    if hasattr(generator, "get_state"):
        return generator.get_state(legacy=False)
    return None if isinstance(generator, random.SystemRandom) else generator.getstate()


def set_state(generator: Any, state: Any) -> None:
    if isinstance(bits := getattr(generator, "bit_generator", generator), np.random.BitGenerator):
        bits.state = state
    elif is_instance(generator, "torch", "Generator"):
        generator.set_state(sys.modules["torch"].tensor(state))
    elif hasattr(generator, "set_state"):
        generator.set_state(state)
    elif state is not None:
        generator.setstate(state)


@contextlib.contextmanager
def datapipes_kept(dataset: Any) -> Iterator[None]:
    """Restore the DataPipes after the block: a DataLoader reseeds them in the main process too."""
    from torch.utils.data import IterDataPipe, graph, graph_settings

    is_pipe = isinstance(dataset, IterDataPipe)
    pipes = graph_settings.get_all_graph_pipes(graph.traverse_dps(dataset)) if is_pipe else []
    attributes = [dict(vars(pipe)) for pipe in pipes]
    try:
        yield
    finally:
        for pipe, saved in zip(pipes, attributes, strict=True):
            vars(pipe).update(saved)
