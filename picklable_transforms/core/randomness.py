"""Where random draws come from."""

from typing import TypeAlias, cast

import numpy as np

Rng: TypeAlias = np.random.Generator


def random_source(rng: object) -> Rng:
    """`rng`, or else NumPy's global state, which DataLoader seeds per worker and epoch.

    Call only the methods that both have: random, uniform, normal, choice and permutation.
    """
    if rng is None or rng is np.random:
        return cast(Rng, np.random)
    if not isinstance(rng, np.random.Generator):
        raise TypeError(f"expected rng to be a numpy.random.Generator, got {rng!r}")
    return rng


def coin(rng: Rng) -> bool:
    return rng.random() < 0.5


def between(rng: Rng, low: float, high: float) -> float:
    """One draw of U(low, high), several times cheaper than `rng.uniform`."""
    return float(low + (high - low) * rng.random())


def below(rng: Rng, count: int) -> int:
    """One of 0 to `count` - 1."""
    return int(rng.random() * count)
