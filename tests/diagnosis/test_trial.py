"""The stages in a real worker."""

import linecache
import multiprocessing
import os
import pickle
import time

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import picklable_transforms as pt

from ..helpers import run_python, write


class Healthy:
    def __init__(self):
        context = multiprocessing.get_context("spawn")
        self.counter, self.event = context.Value("i"), context.Event()
        self.tensor, self.shared = torch.zeros(4), torch.zeros(4).share_memory_()
        self.tensor.note = lambda: 0
        self.rng, self.lazy = np.random.default_rng(), None
        self.transform = pt.points.Compose([lambda xyz: xyz])

    def __len__(self):
        return 4

    def __getitem__(self, key):
        with self.counter.get_lock():
            self.counter.value += 1
        self.shared += 1
        self.lazy = self.lazy or (row for row in "ab")
        return {"x": self.tensor, "key": key.upper()}


def reseed(worker):
    get_worker_info().dataset.rng = np.random.default_rng(get_worker_info().seed)


class Keys:
    def __iter__(self):
        return (f"key {torch.rand(1)} {np.random.random()}" for _ in range(4))


def test_a_healthy_loader_raises_no_alarm_and_is_left_as_it_was():
    dataset = Healthy()
    before = pickle.dumps(
        [
            torch.get_rng_state().tolist(),
            np.random.get_state(),
            multiprocessing.get_start_method(True),
        ]
    )
    report = pt.diagnose(DataLoader(dataset, 2, sampler=Keys(), worker_init_fn=reseed))
    assert report.ok and not report.findings, str(report)
    assert (dataset.counter.value, dataset.shared.sum(), dataset.lazy) == (0, 0, None)
    assert not dataset.tensor.is_shared()
    assert before == pickle.dumps(
        [
            torch.get_rng_state().tolist(),
            np.random.get_state(),
            multiprocessing.get_start_method(True),
        ]
    )
    dataset["used once"]
    assert [found.kind for found in pt.diagnose(dataset).findings] == ["generator", "stored-rng"]


class Stream(IterableDataset):
    def __iter__(self):
        yield from range(get_worker_info().num_workers)


def test_an_iterable_dataset():
    assert pt.assert_picklable(DataLoader(Stream(), 4, num_workers=2)) is None


class Faulty:
    def __init__(self, fault):
        self.fault = fault

    def __setstate__(self, state):
        vars(self).update(state)
        if self.fault == "load":
            raise OSError("not in a worker")

    def __len__(self):
        return 1

    def __getitem__(self, index):
        if self.fault == "die":
            os._exit(7)
        if self.fault == "ragged":
            return None
        return {"rows": (row for row in "ab")}


@pytest.mark.parametrize(
    ("obj", "kind", "path", "text"),
    [
        (Faulty("load"), "load-failed", "dataset", "OSError while loading it: not in a worker"),
        (Faulty("die"), "crash", "dataset", "exit code 7 while fetching a sample"),
        (Faulty("batch"), "generator", "batch['rows']", "cannot be pickled"),
        (DataLoader(Faulty("ragged")), "worker-failed", "collate_fn", "NoneType"),
    ],
)
def test_failures_in_the_worker(obj, kind, path, text):
    (found,) = pt.diagnose(obj).findings
    assert (found.kind, found.path) == (kind, path)
    assert text in found.message
    assert kind != "load-failed" or "raise OSError" in linecache.getline(*found.location)
    assert not multiprocessing.active_children()


class Hangs:
    def __reduce__(self):
        return time.sleep, (1000,)


def test_a_worker_that_hangs_is_stopped():
    (found,) = pt.diagnose([Hangs(), bytes(10_000_000)], timeout=2).findings
    assert found.kind == "timeout"
    assert not multiprocessing.active_children()


def test_a_script_without_a_guard_is_not_run_again(tmp_path):
    source = "import picklable_transforms as pt\nprint('ran')\nprint(pt.diagnose([1]))"
    output = run_python(write(tmp_path / "train.py", source)).stdout
    assert output.count("ran\n") == 1
    assert "[no-guard]" in output and "train.py:3" in output


def test_a_global_from_under_the_guard(tmp_path):
    source = """
        import picklable_transforms as pt
        class Data:
            def __len__(self): return 1
            def __getitem__(self, index): return size
        if __name__ == "__main__":
            size = 3
            print(pt.diagnose(Data()))
    """
    output = run_python(write(tmp_path / "train.py", source)).stdout
    assert "NameError while fetching a sample" in output and "train.py:4" in output
