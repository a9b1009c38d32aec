"""Where the steps draw from when no `rng` is given: torch's global generator and NumPy's, together.

People seed either one again to give an image and its mask the same draws. So each draw advances
both, and when either is back where it was at an earlier draw, that draw is repeated. A new number
comes from the one that was seeded last. If that is torch, it is the number that torchvision draws.
"""

import sys
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from itertools import accumulate
from threading import get_ident
from typing import Any, TypeAlias

import numpy as np

from .._compat.libraries import entropy_of, unused_seed
from .._compat.pytorch import place_of_generator, worker_init_fn
from .._transforms import randomness
from .._transforms.randomness import GlobalSource, Rng, random_source
from .._transforms.values import Array

_KEPT_ANSWERS = 4096  # Each draw has two.
_FLOAT_STEPS = 2**24  # `torch.rand` gives one of so many values, from one word, as `randint` does.
_LARGEST_CHOSEN_SEED = 2**32  # The seeds that torch and DataLoader choose have 63 or 64 bits.
# Set while torch's generator is seeded for a borrowed step, which may call steps of ours.
_is_lent = ContextVar("is_lent", default=False)
# What was drawn when a generator was at a place, by a hash of both. The oldest comes first.
_answers: dict[int, Any] = {}


class _Seeds:
    """Which generator this process has seeded last."""

    def __init__(self) -> None:
        self._start(None)

    def _start(self, worker_seed: int | None) -> None:
        self._worker_seed = worker_seed
        self._torch_seed: int | None = None
        self._numpy_seed: int | None = None
        self.numpy_leads = False

    def notice(self, torch: Any, torch_seed: int, is_torch_unused: bool, numpy: Rng) -> None:
        numpy_seed = unused_seed(numpy.bit_generator)
        if torch_seed == self._torch_seed and not is_torch_unused and numpy_seed is None:
            return
        worker = torch.utils.data.get_worker_info()
        if (worker and worker.seed) != self._worker_seed:
            self._start(worker and worker.seed)
        is_numpy_new = numpy_seed not in (None, self._numpy_seed)
        is_numpy_replayed = numpy_seed is not None and not is_numpy_new and numpy_seed != torch_seed
        if (is_torch_unused or torch_seed != self._torch_seed) and not is_numpy_replayed:
            is_automatic = self._torch_seed is None and torch_seed >= _LARGEST_CHOSEN_SEED
            self.numpy_leads = is_automatic and _has_seeded(numpy, worker)
            _answers.clear()  # NumPy's earlier draws must not override torch's new seed.
        elif is_numpy_new:
            self.numpy_leads = numpy_seed != torch_seed
        self._torch_seed = torch_seed
        if is_numpy_new:
            self._numpy_seed = numpy_seed


_SEEDS = _Seeds()


class BothGenerators:
    """The source of one call."""

    _is_started = False

    def __init__(self, torch: Any, numpy: Rng) -> None:
        self._torch, self._numpy = torch, numpy

    def _start(self) -> None:
        self._is_started, self._is_lent, thread = True, _is_lent.get(), get_ident()
        self._fill_cell, self._cell = _cell(self._torch, thread)
        if not self._is_lent:
            place, seed, is_unused = place_of_generator(self._torch)
            _SEEDS.notice(self._torch, seed, is_unused, self._numpy)
            self._place = hash((place, thread))

    def random(self) -> float:
        return self.below(_FLOAT_STEPS) / _FLOAT_STEPS

    def below(self, count: int) -> int:
        if not self._is_started:
            self._start()
        self._fill_cell(count)
        return self._agreed(count, self._cell[0], randomness.below)

    def draw(
        self, what: object, in_torch: Callable[[Any], Any], in_numpy: Callable[[Rng], Any]
    ) -> Any:
        """`in_torch(torch)` or `in_numpy(generator)`, or what an earlier draw of `what` gave."""
        if not self._is_started:
            self._start()
        return self._agreed(what, in_torch(self._torch), lambda rng, _: in_numpy(rng))

    def _agreed(self, what: object, value: Any, in_numpy: Callable[[Rng, Any], Any]) -> Any:
        if self._is_lent:
            return value
        self._place = by_torch = hash((self._place, what))
        by_numpy = hash((self._numpy.random(), what))
        if _SEEDS.numpy_leads:
            value = in_numpy(self._numpy, what)
        value = _answers.pop(by_torch, _answers.pop(by_numpy, value))
        _answers[by_torch] = _answers[by_numpy] = value
        if len(_answers) > 2 * _KEPT_ANSWERS:
            for key in [*_answers][:_KEPT_ANSWERS]:
                _answers.pop(key, None)
        return value


@lru_cache
def _cell(torch: Any, thread: int) -> tuple[Callable[[int], object], Any]:
    """A function that draws an integer into a cell, and that cell. A new tensor is far slower."""
    array = np.empty(1, np.int64)
    with torch.inference_mode(False):
        return torch.from_numpy(array).random_, array.data


def _has_seeded(numpy: Rng, worker: object) -> bool:
    """Whether the user has seeded NumPy, other than in `worker_init_fn`, which may repeat."""
    if worker is None:
        return entropy_of(numpy.bit_generator) is None
    return unused_seed(numpy.bit_generator) is not None and worker_init_fn() is None


Source: TypeAlias = Rng | BothGenerators


def source_for(rng: object) -> Source:
    source = random_source(rng)
    if type(source) is GlobalSource and "torch" in sys.modules:
        return BothGenerators(sys.modules["torch"], source)
    return source


def below(source: Source, count: int) -> int:
    """One of 0 to `count` - 1."""
    if isinstance(source, BothGenerators):
        return source.below(count)
    return randomness.below(source, count)


def permutation(source: Source, count: int) -> list[int]:
    order = [*range(count)]
    for index in range(count - 1):  # The shuffle of Fisher and Yates, as in `torch.randperm`.
        other = index + below(source, count - index)
        order[index], order[other] = order[other], order[index]
    return order


def weighted_index(source: Source, weights: Sequence[float]) -> int:
    if isinstance(source, Rng):
        ends = list(accumulate(weights))
        return bisect(ends, source.random() * ends[-1])
    return source.draw(
        ("index", *weights),
        lambda torch: torch.multinomial(torch.tensor(weights), 1).item(),
        lambda rng: weighted_index(rng, weights),
    )


def normal(source: Source, shape: tuple[int, ...]) -> Array:
    """Standard normal numbers, as float32."""
    if isinstance(source, Rng):
        return Rng.standard_normal(source, shape, np.float32)
    with torch_following(source):
        noise = np.empty(shape, np.float32)
        sys.modules["torch"].from_numpy(noise).normal_()
    return noise


def new_seed(source: Source) -> int:
    return below(source, 2**53)


class _OneCallsGenerator(Rng):
    """A Generator that also has the functions of `np.random`, as the global source has."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np.random.RandomState(self.bit_generator), name)


def as_generator(source: Source) -> Rng:
    """For code that may use any of a Generator's methods."""
    if isinstance(source, Rng):
        return source
    return _OneCallsGenerator(np.random.PCG64(new_seed(source)))


@contextmanager
def torch_following(source: Source) -> Iterator[None]:
    """Within the block, torch's global generator follows `source`."""
    import torch

    def seeded(rng: Rng) -> torch.Tensor:
        return torch.Generator().manual_seed(new_seed(rng)).get_state()

    if isinstance(source, Rng):
        state = seeded(source)
    else:
        state = source.draw("state", lambda torch: torch.get_rng_state(), seeded)
    own = torch.get_rng_state()
    if torch.equal(state, own):
        yield
        return
    torch.set_rng_state(state)
    token = _is_lent.set(True)
    try:
        yield
    finally:
        _is_lent.reset(token)
        torch.set_rng_state(own)
        if not isinstance(source, Rng):
            torch.rand(1)  # Or the next step would find it in the same place, and repeat this one.
