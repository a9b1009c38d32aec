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
from functools import lru_cache, partial
from itertools import accumulate
from threading import get_ident
from typing import Any, TypeAlias

import numpy as np

from .._compat.libraries import entropy_of, unused_seed
from .._compat.pytorch import place_of_generator, worker_init_fn
from .._transforms import randomness
from .._transforms.randomness import GlobalSource, Rng, random_source

_REMEMBERED_PLACES = 4096  # One for each call, and one for each draw.
_LARGEST_CHOSEN_SEED = 2**32  # The seeds that torch and DataLoader choose have 63 or 64 bits.
# Set while torch's generator is seeded for a borrowed step, which may call steps of ours.
_is_lent = ContextVar("is_lent", default=False)


class _Seeds:
    """Which generator this process has seeded last."""

    def __init__(self) -> None:
        self._start(None)

    def _start(self, worker_seed: int | None) -> None:
        self._worker_seed = worker_seed
        self._torch_seed: int | None = None
        self._numpy_seed: int | None = None
        self.numpy_leads = False

    def notice(self, torch: Any, is_torch_unused: bool, numpy: Rng) -> None:
        worker = torch.utils.data.get_worker_info()
        if (worker and worker.seed) != self._worker_seed:
            self._start(worker and worker.seed)
        torch_seed, numpy_seed = torch.initial_seed(), unused_seed(numpy.bit_generator)
        is_numpy_new = numpy_seed not in (None, self._numpy_seed)
        is_numpy_replayed = numpy_seed is not None and not is_numpy_new and numpy_seed != torch_seed
        if (is_torch_unused or torch_seed != self._torch_seed) and not is_numpy_replayed:
            is_automatic = self._torch_seed is None and torch_seed >= _LARGEST_CHOSEN_SEED
            self.numpy_leads = is_automatic and _has_seeded(numpy, worker)
            _answers.cache_clear()  # NumPy's earlier draws must not override torch's new seed.
        elif is_numpy_new:
            self.numpy_leads = numpy_seed != torch_seed
        self._torch_seed = torch_seed
        if is_numpy_new:
            self._numpy_seed = numpy_seed


_SEEDS = _Seeds()


class BothGenerators:
    """The source of one call."""

    def __init__(self, torch: Any, numpy: Rng) -> None:
        self._torch, self._numpy = torch, numpy
        self._count = 0
        self._earlier: dict[object, Any] | None = None  # The draws from this state of torch's.

    def random(self) -> float:
        return self.draw("random", _uniform_in_torch, Rng.random)

    def draw(
        self, what: object, in_torch: Callable[[Any], Any], in_numpy: Callable[[Any], Any]
    ) -> Any:
        """`in_torch(torch)` or `in_numpy(generator)`, or what an earlier draw of `what` gave."""
        if _is_lent.get():
            return in_torch(self._torch)
        if self._earlier is None:
            place, is_unused = place_of_generator(self._torch)
            _SEEDS.notice(self._torch, is_unused, self._numpy)
            self._earlier = _answers((place, get_ident()))
        self._count += 1
        value, of_numpy = in_torch(self._torch), _answers(self._numpy.random())
        if _SEEDS.numpy_leads:
            value = in_numpy(self._numpy)
        of_numpy[what] = self._earlier.setdefault((self._count, what), of_numpy.get(what, value))
        return of_numpy[what]


@lru_cache(maxsize=_REMEMBERED_PLACES)
def _answers(place: object) -> dict[object, Any]:
    """What was drawn when a generator was at this place."""
    return {}


def _uniform_in_torch(torch: Any) -> float:
    tensor, view = _cell(torch, "float32", get_ident())
    tensor.uniform_()
    return view[0]


def _below_in_torch(count: int, torch: Any) -> int:
    tensor, view = _cell(torch, "int64", get_ident())
    tensor.random_(count)
    return view[0]


@lru_cache
def _cell(torch: Any, dtype: str, thread: int) -> tuple[Any, Any]:
    """A tensor of one number, and a view of it. Drawing into it is three times as fast."""
    array = np.empty(1, dtype)
    with torch.inference_mode(False):
        return torch.from_numpy(array), array.data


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
    if isinstance(source, Rng):
        return randomness.below(source, count)
    return source.draw(count, partial(_below_in_torch, count), partial(below, count=count))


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
