"""Healthy and broken loaders. As a script it prints the diagnosis of each, and what it really does.

Usage: loaders.py CONTEXT [ROW ...]
"""

import contextlib
import gc
import json
import multiprocessing
import os
import sys
import time

import torch
from torch.utils.data import DataLoader, IterableDataset, TensorDataset, get_worker_info
from torch.utils.data.datapipes.iter import IterableWrapper
from torch.utils.data.datapipes.map import SequenceWrapper

import picklable_transforms as pt


class Data:
    def __init__(self, fetch=None, held=None):
        self.fetch, self.held = fetch, held

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.fetch(self, index) if self.fetch else index


class Batched(Data):
    def __getitem__(self, index):
        raise NotImplementedError

    def __getitems__(self, indices):
        return indices


class Shards(IterableDataset):
    def __init__(self, *shards):
        self.shards = shards

    def __iter__(self):
        return iter(self.shards[get_worker_info().id])


class Tagged(torch.Tensor):
    pass


class Halved:
    def __init__(self):
        self.weights = torch.ones(4)

    def __getstate__(self):
        return {"weights": self.weights.half()}


class LoadsOnlyIn:
    def __init__(self, place):
        self.place = place

    def __setstate__(self, state):
        if (multiprocessing.current_process().name == "MainProcess") != (state["place"] == "main"):
            raise OSError("not here")
        vars(self).update(state)


def from_worker_info(data, index):
    info = get_worker_info()
    generator = getattr(torch, "thread_safe_generator", lambda: None)()
    assert info.dataset is data and info.seed == torch.initial_seed()
    return torch.rand(1, generator=generator)


def draw(data, index):
    return torch.rand(1, generator=data.held)


def fail_in_second_worker(worker_id):
    assert worker_id != 1


def double(x):
    return x * 2


def upper(data, key):
    return key.upper()


def first(data, index):
    return data.held[0]


def exit_quietly(data, index):
    sys.exit(0)


def die(data, index):
    os._exit(3)


def dawdle(data, index):
    time.sleep(30)


def lazy_rows(data, index):
    return (row for row in "ab")


def workers_own(data, index):
    return LoadsOnlyIn("worker")


def ragged(data, index):
    return [0] * (index + 1)  # Under Wine, torch may crash on ragged tensors.


def with_attribute(tensor):
    tensor.note = lambda: 0
    return tensor


def separate_tensors(count):
    return [torch.ones(2) for _ in range(count)]


def rows_of_one_tensor(count):
    return list(zip(torch.rand(count, 8), torch.arange(count), strict=True))


def non_leaf():
    return torch.ones(2, requires_grad=True) * 2


def shuffled_pipe(step):
    return IterableWrapper(range(8)).shuffle().sharding_filter().map(step)


def options(dataset, **more):
    return {"dataset": dataset, **more}


HEALTHY = {
    "rows of one tensor": lambda: options(rows_of_one_tensor(3000), batch_size=1000),
    "a TensorDataset, shuffled": lambda: options(TensorDataset(torch.ones(4)), shuffle=True),
    "worker info": lambda: options(Data(from_worker_info), num_workers=2),
    "a stream with an empty shard": lambda: options(Shards([], [1, 2]), num_workers=2),
    "an IterDataPipe": lambda: options(shuffled_pipe(double), num_workers=2),
    "a MapDataPipe": lambda: options(SequenceWrapper([1, 2]).map(double)),
    "__getitems__": lambda: options(Batched(), batch_size=2),
    "keys for indices": lambda: options(Data(upper), sampler=["a", "b"]),
    "keys from a generator": lambda: options(Data(upper), sampler=(key for key in "ab")),
    "no samples": lambda: options([]),
    "persistent workers": lambda: options(Data(), persistent_workers=True),
    "an idle worker that fails": lambda: options(
        [1], num_workers=2, worker_init_fn=fail_in_second_worker
    ),
    "odd tensors": lambda: options(Data(None, [torch.eye(2).to_sparse(), torch.ones(0)])),
    "a tensor's attribute": lambda: options(Data(first, [with_attribute(torch.ones(2))])),
    "a subclass in a graph": lambda: options(Data(None, non_leaf().as_subclass(Tagged))),
    "shared tensors": lambda: options([each.share_memory_() for each in separate_tensors(150)]),
}
BROKEN = {
    "a lambda": lambda: options(Data(lambda data, index: index)),
    "a subclass's attribute": lambda: options(Data(None, with_attribute(Tagged(2)))),
    "a tensor in a graph": lambda: options(Data(None, non_leaf())),
    "a failure to load": lambda: options(Data(None, LoadsOnlyIn("main"))),
    "the second worker's init": lambda: options(
        Data(), num_workers=2, worker_init_fn=fail_in_second_worker
    ),
    "fewer shards than workers": lambda: options(Shards([1, 2]), num_workers=2),
    "sys.exit": lambda: options(Data(exit_quietly)),
    "a crash": lambda: options(Data(die)),
    "the loader's timeout": lambda: options(Data(dawdle), timeout=1),
    "ragged samples": lambda: options(Data(ragged), batch_size=2),
    "a sample that cannot go": lambda: options(Data(lazy_rows), batch_size=None, timeout=PATIENCE),
    "a sample that cannot come": lambda: options(Data(workers_own), batch_size=None),
}
# What these do depends on the platform, the start method and the installed packages.
EITHER = {
    "torch.Generator": lambda: options(Data(draw, torch.Generator())),
    "a tensor made by __getstate__": lambda: options(Data(None, Halved())),
    "more tensors than the fork server takes": lambda: options(Data(first, separate_tensors(300))),
    "more tensors than descriptors": lambda: options(Data(first, separate_tensors(1500))),
    "most descriptors in use": lambda: options(
        Data(first, [each.share_memory_() for each in separate_tensors(700)])
    ),
    "a lambda in a DataPipe": lambda: options(shuffled_pipe(lambda x: x)),
}
ROWS = HEALTHY | BROKEN | EITHER
PATIENCE = 3  # For a loader that would otherwise wait for ever.


def verdicts(row, context):
    loader = DataLoader(**{"num_workers": 1, "multiprocessing_context": context, **ROWS[row]()})
    report = pt.diagnose(loader)
    errors = [[it.kind, it.path] for it in report.findings if it.severity == "error"]
    try:
        list(loader)
    except Exception:
        return {"ok": report.ok, "errors": errors, "works": False}
    return {"ok": report.ok, "errors": errors, "works": True}


def main(method, *rows):
    torch.utils.data._utils.MP_STATUS_CHECK_INTERVAL = 0.5  # How long it waits for a dead worker.
    torch.utils.data.dataloader._MultiProcessingDataLoaderIter._try_get_data.__defaults__ = (0.5,)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
        multiprocessing.set_forkserver_preload(["torch", "picklable_transforms._diagnosis.verdict"])
    context = pt.worker_context() if method == "ours" else multiprocessing.get_context(method)
    list(DataLoader([1], num_workers=1, multiprocessing_context=context))  # Starts any server.
    results = {}
    for row in rows or ROWS:
        results[row] = verdicts(row, context)
        with contextlib.suppress(RuntimeError):  # torch may tell of a dead worker again.
            gc.collect()
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
