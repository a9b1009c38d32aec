"""Data and batches of every size and kind arrive, and nothing hangs or fails obscurely."""

import multiprocessing
import os
import pickle
import random
import sys

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader
from torch.utils.data.datapipes.iter import IterableWrapper

import picklable_transforms as pt

from ..helpers import needs_fork
from ..loading import in_worker, loader_for

pytestmark = pytest.mark.slow


def test_a_sample_that_cannot_be_pickled_raises_with_its_path():
    loader = loader_for(None, lambda _: {"index": 0, "rows": [(row for row in "ab")]})
    with pytest.raises(pickle.PicklingError, match=r"(?s)batch\['rows'\]\[0\].*plain data"):
        list(loader)


def test_arrays_in_a_batch_are_writable_as_under_fork():
    oracle = pickle.loads(pickle.dumps(np.frombuffer(b"ab", np.uint8)))
    received = in_worker(b"ab", lambda data: np.frombuffer(data, np.uint8))
    assert received.flags.writeable == oracle.flags.writeable


def test_a_workers_write_to_an_array_is_its_own_and_changes_between_epochs_arrive():
    array = np.zeros(1 << 20)
    loader = loader_for(array, lambda array: np.add(array, 1, out=array)[0])
    assert (list(loader), array[0]) == ([1], 0)
    array[0] = 5
    assert list(loader) == [6]


class Counted:
    times = 0

    def __init__(self):
        self.rows = (row for row in "ab")

    def __getstate__(self):
        Counted.times += 1


def test_the_dataset_is_pickled_once_for_an_epochs_workers():
    list(loader_for(Counted(), type, num_workers=4))
    assert Counted.times <= 3  # The first epoch of a program may need further passes.


def test_a_large_dataset_shares_objects_with_globals():
    held = [[str(number) for number in range(100_000)], SENTINEL]
    assert in_worker(held, lambda held: held[1] is SENTINEL)


SENTINEL = object()


def test_sets_keep_their_order():
    rng = np.random.default_rng(0)
    sets = [set(rng.integers(10**6, size=size).tolist()) for size in [*range(200), 100_000]]
    sets += [members.copy() for members in sets] + [{(n, 0.5) for n in it} for it in sets[:50]]
    for members in sets[::3]:
        members -= set(sorted(members)[::2])
    read = lambda sets: [
        (list(members), all(map(members.__contains__, members))) for members in sets
    ]
    assert in_worker(sets, read) == read(sets)
    assert read(pickle.loads(pickle.dumps(sets))) != read(sets)


def test_torchs_modes():
    read = lambda x: ((x @ x).dtype, (x + 1).is_inference())
    with torch.autocast("cpu"), torch.inference_mode():
        assert in_worker(torch.eye(2), read) == (torch.bfloat16, True)


def test_datapipes_with_lambdas():
    pipe = IterableWrapper(range(3)).map(lambda x: x + 1)
    loader = DataLoader(pipe, None, num_workers=1, multiprocessing_context=pt.worker_context())
    assert list(loader) == [1, 2, 3]


def test_a_plain_process_and_pool():
    context, factor = pt.worker_context(), 3
    queue = context.Queue()
    process = context.Process(target=lambda x: queue.put(x * factor), args=(2,), name="mine")
    process.start()
    assert (queue.get(timeout=120), process.name) == (6, "mine")
    process.join()
    with context.Pool(1) as pool:
        assert pool.map(abs, [-1]) == [1]


def test_plain_processes_draw_their_own_numbers_as_under_fork():
    context = pt.worker_context()
    queue = context.Queue()
    for _ in range(2):
        context.Process(target=lambda: queue.put(random.random())).start()
    assert len({queue.get(timeout=120), queue.get(timeout=120), random.random()}) == 3


@needs_fork
def test_in_a_forked_child():
    def load():
        assert in_worker(1, str) == "1"

    load()
    child = multiprocessing.get_context("fork").Process(target=load)
    child.start(), child.join()
    assert child.exitcode == 0


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such limit")
def test_more_tensors_than_the_limit_on_open_files():
    import resource

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    tensors = [torch.full((2,), number) for number in range(2000)]
    views = tensors[-1][0], tensors[-1], torch.empty(0), torch.ones(1, dtype=torch.bfloat16)

    def read(held):
        tensors, (first, whole, empty, other) = held
        return int(sum(tensors)[0]), first.data_ptr() == whole.data_ptr(), len(empty), other.dtype

    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 300, limits[1]))
    try:
        for _ in range(2):
            assert in_worker((tensors, views), read) == (1999000, True, 0, torch.bfloat16)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_many_tensors_that_the_user_has_shared():
    tensors = [torch.zeros(1).share_memory_() for _ in range(260)]
    in_worker(tensors, lambda tensors: [tensor.add_(1).item() for tensor in tensors])
    assert sum(tensors) == 260
