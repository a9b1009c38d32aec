"""Where random draws come from."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Protocol, TypeAlias

import numpy as np

from .._compat.libraries import global_bit_generator

Rng: TypeAlias = np.random.Generator


class GlobalSource(np.random.Generator):
    """NumPy's global state, with the methods of a Generator and those of `np.random`."""

    borrows_state = True  # So it is no stored generator, whose draws would repeat in each worker.

    def __getattr__(self, name: str) -> Any:
        if name not in np.random.__all__:
            raise AttributeError(f"a random source has no attribute {name!r}")
        return getattr(np.random, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return random_source, ()  # A copy of the state would repeat in every worker.

    def spawn(self, n_children: int) -> list[Rng]:
        """`Generator.spawn` needs a seed sequence, and after `np.random.seed` there is none."""
        seeds = np.random.SeedSequence(self.integers(2**32, size=4).tolist())
        return [*map(np.random.default_rng, seeds.spawn(n_children))]


def _as_in_np_random(name: str) -> Callable[..., Any]:
    """A method that calls `np.random`'s function. A Generator's own would give other numbers."""

    def draw(self: GlobalSource, *args: Any, **options: Any) -> Any:
        try:
            return getattr(np.random, name)(*args, **options)
        except (TypeError, ValueError):  # Only a Generator takes `axis` or `dtype`, say.
            return getattr(np.random.Generator, name)(self, *args, **options)

    draw.__name__ = name  # A bound method pickles by its name.
    return draw


# `random` gives the same numbers either way, and is called too often to be wrapped.
for _name in {*dir(np.random.Generator)} & {*np.random.__all__} - {"random"}:
    setattr(GlobalSource, _name, _as_in_np_random(_name))

_source_over = lru_cache(maxsize=1)(GlobalSource)


def random_source(rng: object = None) -> Rng:
    """What a step draws from: `rng`, or for None, a Generator over NumPy's global state.

    DataLoader seeds that state anew for each worker and epoch. The global source also has the
    functions of `np.random`, and gives their numbers. For a step to work with `rng=` too, keep to a
    Generator's methods, such as `integers` and not `randint`.

    Args:
        rng: A `numpy.random.Generator`, or None.
    """
    if rng is None or rng is np.random:
        return _source_over(global_bit_generator(np.random))
    if not isinstance(rng, np.random.Generator):
        raise TypeError(f"expected rng to be a numpy.random.Generator, got {rng!r}")
    return rng


random_source.__module__ = "picklable_transforms"


class Uniform(Protocol):
    def random(self) -> float: ...


def coin(rng: Rng) -> bool:
    return rng.random() < 0.5


def between(rng: Uniform, low: float, high: float) -> float:
    """One draw of U(low, high), several times cheaper than `rng.uniform`."""
    return float(low + (high - low) * rng.random())


def below(rng: Rng, count: int) -> int:
    """One of 0 to `count` - 1."""
    return int(rng.random() * count)
