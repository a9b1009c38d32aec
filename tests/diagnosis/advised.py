"""Faults with their cures. As a script it prints each fault's findings, and what its cure achieves.

The diagnosis of a cured loader compares its batches with those of fork.

With names of cases as arguments, it only iterates these, uncured.
"""

import contextlib
import functools
import gzip
import importlib.util
import json
import multiprocessing
import operator
import queue
import random
import re
import sqlite3
import sys
import threading
import time
import zipfile
import zlib
from collections import namedtuple
from pathlib import Path

import cv2
import h5py
import lmdb
import numpy as np
import torch
from torch.utils.data import DataLoader, get_worker_info

import picklable_transforms as pt
from picklable_transforms import PerProcess

METHOD = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
SIZE, ROWS = 1, None


class Data:
    def __init__(self, held=None, use=None):
        self.held, self.use = held, use

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return self.use(self.held) if self.use else index


def loader(held=None, use=None, **options):
    options = {"multiprocessing_context": METHOD, "batch_size": None, **options}
    return DataLoader(Data(held, use), num_workers=1, **options)


def call(held):
    return held(1)


def double(x):
    return x * 2


def local_function():
    def step(x):
        return x

    return step


def local_class():
    class Step:
        pass

    return Step()


def twice(x):
    return x


shadowed_twice = twice


def twice(x):
    return x * 2


Pair = namedtuple("Pair", "a b")
Alias = namedtuple("Unassigned", "a b")


def loaded_by_path():
    spec = importlib.util.spec_from_file_location("by_path", "configs/small.py")
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.Step()


def recipe_by_path():
    spec = importlib.util.spec_from_file_location("recipe", "configs/recipe.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.scaler(2)


def imported_by_name():
    sys.path.append(str(Path("configs").resolve()))
    return importlib.import_module("small").Step()


def use_module(held):
    return (held or importlib.import_module("operator")).neg(1)


class Delegate:
    def __init__(self):
        self.inner = [1]

    def __getattr__(self, name):
        return getattr(self.inner, name)


class CarefulDelegate(Delegate):
    def __getattr__(self, name):
        if name == "inner":
            raise AttributeError(name)
        return super().__getattr__(name)


class Halved:
    def __getstate__(self):
        return {"weights": torch.ones(4).half()}


class HalvedArray:
    def __getstate__(self):
        return {"weights": torch.ones(4).half().numpy()}


class Cached:
    def __init__(self):
        self.cache = threading.local()

    def fill(self):
        self.cache.rows = [1]
        return 1


class Renewed(Cached):
    def __getstate__(self):
        return {**vars(self), "cache": None}

    def __setstate__(self, state):
        vars(self).update(state, cache=threading.local())


class Careless(Cached):
    def __getstate__(self):
        state = self.__dict__
        state["cache"] = None
        return state


class Keeping:
    size = 1

    def __init__(self):
        self.size = 2


class Dropping(Keeping):
    def __getstate__(self):
        return {"other": None}


class Doubling:
    size = property(
        lambda self: 2 * vars(self)["size"], lambda self, it: vars(self).update(size=it)
    )


class Mixed(Doubling, Keeping):
    pass


def swapped():
    held = Keeping()
    held.__class__ = type("Doubling", (Doubling, Keeping), {})
    return held


def small_arrays():
    return [np.zeros(1 << 18, np.uint8) for _ in range(1100)]


class Refuses:
    size = 1

    def __reduce__(self):
        raise TypeError("no")


class FailsToLoad:
    size = 1

    def __reduce__(self):
        return int, ("no",)


class Client(Refuses):
    pass


pt.register_handle(Client, advice="Store PerProcess(Client).")
size_of = operator.attrgetter("size")


def read_size(held):
    return SIZE


def read_late(held):
    return LATE


def set_size(worker_id):
    global SIZE
    SIZE = 2


def set_rows(worker_id):
    global ROWS
    ROWS = iter("ab")


def read_row(held):
    return next(ROWS) if held else 0


def draw(held):
    return (held or random).random()


def reseed(worker_id):
    get_worker_info().dataset.held.seed(torch.initial_seed())


def lazy_rows(held):
    return (row for row in "ab")


def with_global(rows, **options):
    global ROWS
    ROWS = rows
    return loader(bool(options), read_row, multiprocessing_context=pt.worker_context(), **options)


def listed(held):
    return list(held)


def read_lmdb(held):
    with held.begin() as transaction:
        return transaction.get(b"key")


def read_sqlite(held):
    return held.execute("select 1").fetchall()


def equalise(held):
    return held.apply(np.zeros((8, 8), np.uint8))


def run_network(held):
    return held(torch.ones(1))


def with_lock(held):
    with held:
        return 1


def dividing_sampler(divisor):
    return [index // divisor for index in [0]] if divisor else map(operator.floordiv, [0], [0])


def by_hand(kind, broken, advice, cured):
    """`cured` does what the words in `advice` say."""
    return kind, broken, lambda fix: cured() if advice in fix else None


def by_recipe(kind, make, use, **names):
    """The cure is the first `PerProcess(...)` in the printed advice, run as it stands."""

    def follow(fix):
        recipe = re.search(r"PerProcess\([^()]*\)", fix)[0]
        return loader(eval(recipe, globals(), names), use)

    return kind, lambda: loader(make(), use), follow


def holding(make, use=None, **options):
    return lambda: loader(make(), use, **options)


read = operator.methodcaller("read")
spawn = multiprocessing.get_context("spawn")
compile_eagerly = functools.partial(torch.compile, backend="eager")

CASES = {
    "lambda": by_hand(
        "lambda",
        holding(lambda: lambda x: x, call),
        "Wrap it in from_lambda()",
        holding(lambda: pt.from_lambda(lambda x: x), call),
    ),
    "local function": by_hand(
        "local-function",
        holding(local_function, call),
        "Wrap it in from_lambda()",
        holding(lambda: pt.from_lambda(local_function()), call),
    ),
    "local class": by_hand("local-class", holding(local_class), "to the top", holding(Data)),
    "cached function": by_recipe(
        "wrapper", lambda: functools.cache(double), call, decorator=functools.cache, function=double
    ),
    "torch.compile": by_recipe("wrapper", lambda: compile_eagerly(double), call, function=double),
    "shadowed": by_hand(
        "shadowed", holding(lambda: shadowed_twice), "its own name", holding(lambda: twice, call)
    ),
    "named tuple": by_hand(
        "runtime-class", holding(lambda: Alias(1, 2)), "its own name", holding(lambda: Pair(1, 2))
    ),
    "module by path": by_hand(
        "not-importable", holding(loaded_by_path), "in sys.path", holding(imported_by_name)
    ),
    "keys": by_hand(
        "dict-view", holding({1: 2}.keys, listed), "list(...)", holding(lambda: [1], listed)
    ),
    "module": by_hand(
        "module",
        holding(lambda: operator, use_module),
        "Import the module where it is used",
        holding(lambda: None, use_module),
    ),
    "tensor in a graph": by_hand(
        "requires-grad",
        holding(lambda: torch.ones(1, requires_grad=True) * 2),
        "detach()",
        holding(lambda: (torch.ones(1, requires_grad=True) * 2).detach()),
    ),
    "__getattr__": by_hand(
        "getattr-recursion", holding(Delegate), "raise AttributeError", holding(CarefulDelegate)
    ),
    "refusal": by_hand(
        "unpicklable",
        holding(Refuses, size_of),
        "PerProcess(factory",
        holding(lambda: PerProcess(Refuses), size_of),
    ),
    "failure to load": by_hand(
        "load-failed",
        holding(FailsToLoad, size_of),
        "PerProcess(factory",
        holding(lambda: PerProcess(FailsToLoad), size_of),
    ),
    "a library's object": by_hand(
        "lock",
        holding(queue.Queue, queue.Queue.empty),
        "PerProcess(function_that_makes_it",
        holding(lambda: PerProcess(queue.Queue), operator.methodcaller("empty")),
    ),
    "lock": by_hand(
        "lock",
        holding(threading.Lock, with_lock),
        'get_context("spawn").Lock()',
        holding(spawn.Lock, with_lock),
    ),
    "thread-local data": by_hand(
        "lock",
        holding(Cached, Cached.fill),
        "renew it in __setstate__",
        holding(Renewed, Cached.fill),
    ),
    "__getstate__": by_hand("getstate-changes", holding(Careless), "a copy", holding(Renewed)),
    "sample that does not collate": by_hand(
        "worker-failed",
        lambda: loader("a", Path, batch_size=1),
        "return plain data",
        lambda: loader("a", str, batch_size=1),
    ),
    "error in any worker": by_hand(
        "worker-failed", lambda: loader("a", int), "Fix the error", lambda: loader("1", int)
    ),
    "generator": by_hand(
        "generator", holding(lambda: lazy_rows(0)), "Store a list", holding(lambda: ["a"], listed)
    ),
    "sample": by_hand(
        "generator", lambda: loader(0, lazy_rows), "return plain data", lambda: loader("ab", listed)
    ),
    "missing global": by_hand(
        "worker-failed global-differs",
        lambda: loader(None, read_late),
        "Store the value on the dataset",
        lambda: loader(LATE, abs),
    ),
    "dropped attribute": by_hand(
        "batch-differs lost-in-pickle",
        holding(Dropping, size_of),
        "Keep it in the __getstate__",
        holding(Keeping, size_of),
    ),
    "hash": by_hand(
        "batch-differs hash-seed",
        lambda: loader(b"word", hash, multiprocessing_context="spawn"),
        "zlib.crc32 in place of hash",
        lambda: loader(b"word", zlib.crc32),
    ),
    "view of a tensor": by_hand(
        "stale-view",
        holding(lambda: [ones := torch.ones(4), ones.numpy()], len),
        "numpy().copy()",
        holding(lambda: [ones := torch.ones(4), ones.numpy().copy()], len),
    ),
    "many arrays": by_hand(
        "large-array",
        holding(small_arrays, len),
        "torch.from_numpy(np.stack(arrays))",
        holding(lambda: torch.from_numpy(np.stack(small_arrays())), len),
    ),
    "swapped class": by_hand(
        "runtime-class",
        holding(swapped, size_of),
        "`class Mixed(First, Second): pass`",
        holding(Mixed, size_of),
    ),
    "function by path": by_hand(
        "local-function",
        holding(recipe_by_path, call),
        "Wrap it in from_lambda(). Or start",
        holding(lambda: pt.from_lambda(recipe_by_path()), call),
    ),
    "changed global": by_hand(
        "batch-differs global-differs",
        lambda: loader(None, read_size),
        "set it in worker_init_fn",
        lambda: loader(None, read_size, worker_init_fn=set_size),
    ),
    "global generator": by_hand(
        "global-not-sent",
        lambda: with_global(lazy_rows(0)),
        "in worker_init_fn",
        lambda: with_global(None, worker_init_fn=set_rows),
    ),
    "sampler": by_hand(
        "sampler-failed",
        lambda: loader(sampler=dividing_sampler(0)),
        "Fix the error",
        lambda: loader(sampler=dividing_sampler(1)),
    ),
    "slow sample": by_hand(
        "timeout",
        lambda: loader(2, time.sleep, timeout=0.5),
        "raise the timeout",
        lambda: loader(2, time.sleep, timeout=100),
    ),
    "exit": by_hand("crash", lambda: loader(0, sys.exit), "sys.exit", loader),
    "large array": by_hand(
        "large-array",
        holding(lambda: np.zeros(256 << 20, np.uint8)),
        "torch.from_numpy(array)",
        holding(lambda: torch.from_numpy(np.zeros(256 << 20, np.uint8)), len),
    ),
    "random generator": by_hand(
        "stored-rng",
        holding(random.Random, draw),
        "reseed it in worker_init_fn",
        holding(random.Random, draw, worker_init_fn=reseed),
    ),
    "generator for SeedWorker": by_hand(
        "stored-rng",
        holding(random.Random, draw),
        "SeedWorker(stored_generators=True)",
        holding(random.Random, draw, worker_init_fn=pt.SeedWorker(stored_generators=True)),
    ),
    "registered class": by_recipe("handle", Client, size_of),
    "file": by_recipe("open-file", Path("text").open, read, path="text"),
    "gzip": by_recipe("open-file", functools.partial(gzip.open, "gz"), read, path="gz"),
    "zip": by_recipe(
        "open-file", lambda: zipfile.ZipFile("zip"), operator.methodcaller("namelist"), path="zip"
    ),
    "memory map": by_recipe("memmap", lambda: np.load("a.npy", mmap_mode="r"), len, path="a.npy"),
    "hdf5": by_recipe("hdf5", lambda: h5py.File("h5", "r"), listed, path="h5"),
    "lmdb": by_recipe("lmdb", lambda: lmdb.open("lmdb", readonly=True), read_lmdb, path="lmdb"),
    "sqlite": by_recipe("sqlite", lambda: sqlite3.connect("db"), read_sqlite, path="db"),
    "clahe": by_recipe("opencv", cv2.createCLAHE, equalise),
}
if hasattr(torch.jit, "script"):
    CASES["torchscript"] = by_recipe("model", lambda: torch.jit.load("pt"), run_network, path="pt")
if sys.platform != "win32":  # There, a shared tensor needs no descriptor and a lock has a name.
    CASES["many tensors"] = by_hand(
        "too-many-tensors",
        holding(lambda: [torch.ones(2) for _ in range(300)]),
        "as rows of one large tensor",
        holding(lambda: list(torch.ones(300, 2))),
    )
    CASES["temporary tensor"] = by_hand(
        "temporary-tensor", holding(Halved), "give a NumPy array", holding(HalvedArray)
    )
    CASES["shared value"] = by_hand(
        "start-method",
        holding(lambda: multiprocessing.get_context("fork").Value("i")),
        'get_context("spawn").Value(',
        holding(lambda: spawn.Value("i")),
    )


def write_files():
    Path("configs").mkdir()
    Path("configs/small.py").write_text("class Step: pass")
    recipe = "def scaler(by):\n    def scale(x):\n        return x * by\n    return scale\n"
    Path("configs/recipe.py").write_text(recipe)
    Path("text").write_text("a"), Path("gz").write_bytes(gzip.compress(b"a"))
    zipfile.ZipFile("zip", "w").close(), h5py.File("h5", "w").close(), lmdb.open("lmdb").close()
    np.save("a.npy", np.ones(2))
    if "torchscript" in CASES:
        torch.jit.script(torch.nn.ReLU()).save("pt")


def outcome(broken, follow):
    findings = pt.diagnose(broken()).findings
    result = {"findings": [[found.kind, found.fix] for found in findings]}
    with contextlib.suppress(IndexError):
        if (cured := follow(findings[0].fix)) is not None:
            result["left"] = [str(found) for found in pt.diagnose(cured).findings]
            result["batches"] = batches_of(lambda: cured)
    return result


def batches_of(make):
    try:
        return len(list(make()))
    except Exception as error:
        return repr(error)


def compiler_last(names):
    """Every later copy of the program would import torch's compiler too."""
    return sorted(names, key=lambda name: name == "torch.compile")


def main(*names):
    write_files()
    if names:
        return {name: batches_of(CASES[name][1]) for name in compiler_last(names)}
    if METHOD == "forkserver":
        multiprocessing.set_forkserver_preload(
            ["torch", "cv2", "h5py", "lmdb", "picklable_transforms._diagnosis.verdict"]
        )
    list(loader())  # Starts any server.
    return {name: outcome(*CASES[name][1:]) for name in compiler_last(CASES)}


if __name__ == "__main__":
    SIZE = LATE = 2
    print(json.dumps(main(*sys.argv[1:])))
