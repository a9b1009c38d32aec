"""The stage in the parent. Each kind of failure has a real object."""

import collections
import contextlib
import functools
import linecache
import math
import multiprocessing
import pickle
import random
import sqlite3
import threading

import cv2
import h5py
import lmdb
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, Subset
from torchvision.transforms import v2

import picklable_transforms as pt

from ..helpers import START_METHODS
from ..test_worker_context import FIRST, Holder
from ..workers.stores import make_stores


class Forwarder:
    def __init__(self):
        self.inner = []

    def __getattr__(self, name):
        return getattr(self.inner, name)


class Slotted:
    __slots__ = ("held", "unset")

    def __init__(self, held):
        self.held = held


class Dropping:
    def __init__(self, culprit):
        self.dropped = self.kept = culprit
        self.lock = threading.Lock()

    def __getstate__(self):
        return {"kept": self.kept}


class Reduced:
    def __init__(self, culprit):
        self.argument, self.lock = culprit, threading.Lock()

    def __reduce__(self):
        return Reduced, (self.argument,)


class Captions(Holder):
    def __init__(self, path):
        self.file = h5py.File(path)


def test_one_call_lists_every_kind(tmp_path):
    def nested():
        pass

    class Local:
        pass

    folder = make_stores(tmp_path)
    with contextlib.ExitStack() as stack:
        keep = stack.enter_context
        file, env = keep(h5py.File(folder / "data.h5")), keep(lmdb.open(str(folder / "lmdb")))
        culprits = {
            "lambda": [
                lambda: 0,
                collections.defaultdict(lambda: 0),
                v2.SanitizeBoundingBoxes(labels_getter=None),
            ],
            "local-function": [functools.cache(nested)],
            "local-class": [Local()],
            "shadowed": [FIRST()],
            "runtime-class": [collections.namedtuple("Unnamed", "a")(1)],
            "hdf5": [file, file["images"]],
            "lmdb": [env, keep(env.begin())],
            "open-file": [keep((folder / "data.txt").open()), keep(np.load(folder / "data.npz"))],
            "sqlite": [keep(contextlib.closing(sqlite3.connect(folder / "data.db")))],
            "opencv": [cv2.createCLAHE()],
            "dict-view": [{}.keys()],
            "module": [math],
            "generator": [(row for row in "ab")],
            "lock": [threading.Lock()],
            "requires-grad": [torch.ones(2, requires_grad=True) * 2],
            "getattr-recursion": [Forwarder()],
            "memmap": [np.load(folder / "data.npy", mmap_mode="r")],
            "large-array": [np.zeros(300_000_000, np.uint8)],
            "stored-rng": [np.random.default_rng(), random.Random(), np.random.uniform],
        }
        if "fork" in START_METHODS:
            culprits["start-method"] = [multiprocessing.get_context("fork").Value("i")]
        report = pt.diagnose(
            DataLoader(Holder(culprits=culprits), multiprocessing_context="spawn", num_workers=1)
        )
    assert not report.ok
    assert len(report.findings) == sum(map(len, culprits.values()))
    for found in report.findings:
        assert found.path.startswith(f"dataset.culprits[{found.kind!r}]")
        assert (found.severity == "warning") == (
            found.kind in ("memmap", "large-array", "stored-rng")
        )
        assert found.path in str(report) and found.fix in str(report)


@pytest.mark.parametrize(
    ("hide", "path"),
    [
        (
            lambda f: Subset(Holder(v2.Compose([v2.Lambda(f)])), [0]),
            "dataset.dataset.fetch.transforms[0].lambd",
        ),
        (lambda f: {"a{}'": (1, {f})}, 'list(obj["a{}\'"][1])[0]'),
        (lambda f: {f: 1}, "list(obj)[0]"),
        (lambda f: collections.OrderedDict(a=collections.deque([0, f])), "obj['a'][1]"),
        (lambda f: collections.defaultdict(f), "obj.default_factory"),
        (lambda f: functools.partial(print, end=f), "obj.keywords['end']"),
        (lambda f: np.array([None, f]), "obj.flat[1]"),
        (lambda f: Holder(f).__len__, "obj.__self__.fetch"),
        (lambda f: Holder(**{"a b": f}), "getattr(dataset, 'a b')"),
        (Slotted, "obj.held"),
        (Dropping, "obj.kept"),
        (Reduced, "obj.argument"),
    ],
)
def test_paths_can_be_pasted(hide, path):
    culprit = lambda: "here"
    obj = hide(culprit)
    (found,) = pt.diagnose(obj).findings
    assert found.path == path
    assert eval(path, {"obj": obj, "dataset": obj}) is culprit
    assert '"here"' in linecache.getline(*found.location)


def test_a_value_captured_by_a_wrapped_lambda():
    lock = threading.Lock()
    obj = pt.Compose([lambda: lock])
    (found,) = pt.diagnose(obj).findings
    assert eval(found.path, {"obj": obj}) is lock


def test_locations_of_a_handle_and_a_shadowed_class(tmp_path):
    (found,) = pt.diagnose(Captions(make_stores(tmp_path) / "data.h5")).findings
    assert "self.file = h5py.File" in linecache.getline(*found.location)
    file, line = pt.diagnose(FIRST()).findings[0].location
    assert '"first"' in linecache.getline(file, line + 1)


def test_cycles_depth_and_many_culprits():
    cycle = Holder(lambda: 0)
    cycle.again = [cycle]
    assert [found.path for found in pt.diagnose(cycle).findings] == ["dataset.fetch"]
    deep = functools.reduce(lambda inner, _: [inner], range(200_000), [])
    assert "RecursionError" in str(pt.diagnose(deep))
    with pytest.raises(pickle.PicklingError, match="95 more like these"):
        pt.assert_picklable([lambda: 0 for _ in range(100)])


def test_a_sampler_that_raises_is_a_finding():
    (found,) = pt.diagnose(DataLoader([1], sampler=Slotted(0))).findings
    assert (found.path, found.kind) == ("sampler", "sampler-failed")


def test_all_that_a_loader_sends_is_checked_but_not_its_sampler():
    loader = DataLoader(
        [1], sampler=(i for i in [0]), collate_fn=lambda b: b, worker_init_fn=lambda i: i
    )
    assert [found.path for found in pt.diagnose(loader).findings] == [
        "collate_fn",
        "worker_init_fn",
    ]
    assert list(loader.sampler) == [0]
