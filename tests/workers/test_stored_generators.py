import collections
import functools
import logging
import pickle
import random
import types

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import picklable_transforms as pt

from ..helpers import PICKLING, QUICK_METHODS

pytestmark = pytest.mark.slow


class Slotted:
    __slots__ = ("__private", "unset")

    def __init__(self, generator):
        self.__private = generator

    def __call__(self):
        return self.__private.random()


class Unreadable:
    def __getattr__(self, name):
        raise AttributeError(name) if name.startswith("__") else RuntimeError("it was read")

    def __iter__(self):
        raise RuntimeError("it was read")


def closing_over(generator):
    return pt.from_lambda(lambda: generator.random())


class HoldsGenerators:
    """All start from one seed, so any that is missed repeats another."""

    of_the_class = np.random.RandomState(0)

    def __init__(self):
        new = functools.partial(np.random.default_rng, 0)
        self.generators = [new(), np.random.RandomState(0), random.Random(0)]
        self.generators += [np.random.Generator(np.random.Philox(0))]
        self.generators += [np.random.RandomState(np.random.PCG64(0))]
        self.calls = [new().random, random.Random(0).random, random.Random(0).gauss]
        self.calls[-1] = functools.partial(self.calls[-1], 0, 1)
        self.calls += [Slotted(new()), closing_over(new())]
        self.deep = collections.OrderedDict(a=({"b": collections.deque([new()])},))
        self.module = torch.nn.Sequential(torch.nn.Identity())
        self.module[0].held = types.SimpleNamespace(cells=np.array([new()], object))
        self.others = [self, Unreadable(), logging.getLogger("data"), pt.random_source()]

    def __len__(self):
        return 2

    def __getitem__(self, index):
        generators = [*self.generators, self.of_the_class, self.deep["a"][0]["b"][0]]
        generators.append(self.module[0].held.cells[0])
        return [*(each.random() for each in generators), *(call() for call in self.calls)]


def two_epochs(dataset, method, seed=0, stored_generators=True):
    loader = DataLoader(
        dataset,
        None,
        num_workers=2,
        worker_init_fn=pt.SeedWorker(stored_generators=stored_generators),
        multiprocessing_context=method,
        generator=torch.Generator().manual_seed(seed),
        timeout=120,
    )
    return np.array([*loader, *loader])


def test_stored_streams_differ_by_worker_and_epoch_and_repeat_by_seed():
    first = two_epochs(HoldsGenerators(), PICKLING)
    assert len(np.unique(first)) == first.size == 52
    quickest = QUICK_METHODS[0]
    assert (two_epochs(HoldsGenerators(), quickest) == first).all()
    assert (two_epochs(HoldsGenerators(), quickest, seed=1) != first).all()
    untouched = two_epochs(HoldsGenerators(), quickest, stored_generators=False)
    assert (untouched == untouched[0]).all()


class DrawsWithTorch:
    def __init__(self):
        self.generator = torch.Generator()

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return torch.rand((), generator=self.generator).item()


def test_a_generator_of_torch_is_reseeded():
    assert len(set(two_epochs(DrawsWithTorch(), pt.worker_context()))) == 4


def test_outside_a_worker_there_is_no_dataset():
    assert pt.SeedWorker(stored_generators=True)(0) is None
    with pytest.raises(ValueError, match="stored_generators"):
        pt.SeedWorker(stored_generators="yes")


class HoldsGlobalSource:
    def __init__(self):
        self.rng, self.draw = pt.random_source(), pt.random_source().uniform

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return self.rng.integers(100) + self.draw()


def test_the_global_source_may_be_stored():
    dataset = HoldsGlobalSource()
    assert pickle.loads(pickle.dumps(dataset)).rng is pt.random_source()
    assert pt.diagnose(dataset).findings == ()
    assert len(set(two_epochs(dataset, pt.worker_context(), stored_generators=False))) == 4
