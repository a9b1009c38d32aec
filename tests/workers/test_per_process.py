import copy
import functools
import gzip
import multiprocessing
import operator
import os
import shelve
import sqlite3
import threading
import time
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import h5py
import lmdb
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from picklable_transforms import PerProcess, from_lambda

from ..helpers import PICKLING, QUICK_METHODS, needs_fork, noise, run_python
from .stores import make_stores


class Everything:
    def __init__(self, folder):
        self.file = PerProcess(h5py.File, folder / "data.h5", "r")
        self.images = PerProcess(operator.getitem, self.file, "images")
        self.train, self.val = (
            PerProcess(lmdb.open, str(folder / "lmdb"), readonly=True) for _ in "12"
        )
        self.db = PerProcess(sqlite3.connect, folder / "data.db")
        self.npz = PerProcess(np.load, folder / "data.npz")
        self.map = PerProcess(np.load, folder / "data.npy", mmap_mode="r")
        self.clahe = PerProcess(cv2.createCLAHE, clipLimit=2.0)
        self.pid = PerProcess(lambda: [os.getpid()])

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        assert self.pid[0] == os.getpid()
        with self.train.begin() as train, self.val.begin() as val:
            stored = [int(transaction.get(b"%d" % index)) for transaction in (train, val)]
        (row,) = self.db.execute("select value from numbers where value = ?", (index,)).fetchone()
        arrays = [self.images, self.file["images"], self.npz["images"], self.map]
        equalised = int(self.clahe.apply(noise(channels=0)).sum())
        return [*stored, row, *(int(array[index][0]) for array in arrays), equalised]


@pytest.mark.parametrize("parent_reads", [False, True])
@pytest.mark.parametrize("method", QUICK_METHODS)
def test_every_kind_of_handle_works_in_workers(method, parent_reads, tmp_path):
    dataset = Everything(make_stores(tmp_path))
    equalised = cv2.createCLAHE(clipLimit=2.0).apply(noise(channels=0)).sum()
    expected = [[index] * 7 + [equalised] for index in range(6)]
    assert not parent_reads or dataset[1] == expected[1]
    # OpenCV's own thread pool does not survive a fork.
    options = {"worker_init_fn": from_lambda(lambda _: cv2.setNumThreads(0)), "timeout": 120}
    loader = DataLoader(
        dataset, None, sampler=range(6), num_workers=2, multiprocessing_context=method, **options
    )
    assert list(loader) == expected
    assert dataset[2] == expected[2]


def test_stands_in_and_closes(tmp_path):
    with PerProcess(h5py.File, make_stores(tmp_path) / "data.h5", "r") as file:
        images = PerProcess(operator.getitem, file, "images")
        assert ("images" in file, list(file), images.shape) == (True, ["images"], (6, 2))
        assert np.asarray(images).sum() == 30
        opened = file.unwrap()
    assert not opened
    assert images[5][0] == 5
    assert copy.deepcopy(file).unwrap() is not file.unwrap()
    with pytest.raises(AttributeError, match="workers would not see 'mode'"):
        file.mode = "w"


def test_comparisons_reach_the_object():
    labels = PerProcess(np.arange, 3)
    assert (labels[labels == 1].tolist(), labels[labels != 1].tolist()) == ([1], [0, 2])


def test_nothing_opens_before_it_is_used():
    missing = PerProcess(open, "missing.txt")
    assert repr(copy.deepcopy(missing)) == "PerProcess(open, 'missing.txt')"
    missing.close()
    with pytest.raises(FileNotFoundError):
        missing.read()


def test_write_modes_are_refused(tmp_path):
    (path := tmp_path / "precious").write_text("data")
    for factory, args, kwargs in [
        (open, [path, "w"], {}),
        (open, [path], {"mode": "ab"}),
        (Path.open, [path, "r+"], {}),
        (gzip.open, [path, "wt"], {}),
        (zipfile.ZipFile, [path, "x"], {}),
        (h5py.File, [path, "w-"], {}),
        (np.memmap, [path, "u1", "w+"], {}),
        (functools.partial(open, mode="+w"), [path], {}),
        (functools.partial(h5py.File, path, "w"), [], {}),
    ]:
        with pytest.raises(ValueError, match="read-only mode"):
            PerProcess(factory, *args, **kwargs)
    assert path.read_text() == "data"
    assert PerProcess(dict, mode="raw")["mode"] == "raw"


class Counter:
    def __init__(self):
        self.offset, self.seen = 0, torch.zeros(2).share_memory_()
        self.mark = from_lambda(lambda index, seen=self.seen: seen[index].add_(1))

    def __len__(self):
        return 2

    def __getitem__(self, index):
        self.mark(index)
        return self.offset


def test_from_lambda_reaches_the_workers_own_dataset_and_shared_tensors():
    dataset = Counter()
    init = from_lambda(lambda worker: setattr(dataset, "offset", 7))
    loader = DataLoader(
        dataset, None, num_workers=1, worker_init_fn=init, multiprocessing_context=PICKLING
    )
    assert list(loader) == [7, 7]
    assert dataset.seen.tolist() == [1, 1]


def test_a_factory_that_writes_by_default_works_with_a_warning(tmp_path):
    make_stores(tmp_path)
    with pytest.warns(UserWarning, match='pass mode="r"') as caught:
        assert len(PerProcess(np.memmap, tmp_path / "data.txt")) > 0
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="pass readonly=True"):
        PerProcess(lmdb.open, str(tmp_path / "lmdb"))
    with pytest.warns(UserWarning, match='pass flag="r"'):
        PerProcess(shelve.open, "shelf")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        PerProcess(np.memmap, "data", mode="c"), PerProcess(shelve.open, "shelf", "r")
        PerProcess(lmdb.open, "lmdb", readonly=True), PerProcess(open, "data.txt")


def test_it_can_be_called():
    assert PerProcess(functools.partial, pow, 2)(exp=3) == 8


def test_threads_open_it_once():
    opened, gate = [], threading.Barrier(8)
    slow = PerProcess(lambda: opened.append(time.sleep(0.05)) or [len(opened)])

    def read(_):
        gate.wait()
        return slow[0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, range(8))) == [1] * 8


@needs_fork
def test_a_forked_child_leaves_the_parents_snapshot_alone(tmp_path):
    path = str(make_stores(tmp_path) / "lmdb")
    overwrite = """if True:
        import lmdb, sys
        with lmdb.open(sys.argv[1]) as env:
            for count in range(20):
                with env.begin(write=True) as transaction:
                    transaction.put(b"1", b"new %d" % count)
    """

    def read_and_close():
        for _ in range(2):
            with env, env.begin() as transaction:
                assert transaction.get(b"1") == b"1"

    with PerProcess(lmdb.open, path, readonly=True) as env, env.begin() as snapshot:
        child = multiprocessing.get_context("fork").Process(target=read_and_close)
        child.start(), child.join()
        run_python("-c", overwrite, path)
        assert (child.exitcode, snapshot.get(b"1")) == (0, b"1")
