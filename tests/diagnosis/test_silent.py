"""What goes wrong without an error. Real loaders show that each finding is true."""

import json

import pytest

from ..helpers import PICKLING, run_python, write

pytestmark = pytest.mark.slow

SETTINGS = """
    import argparse, enum
    class Mode(enum.Enum):
        TRAIN, TEST = 1, 2
    SIZE, UNREAD, MODE = 1, 1, Mode.TRAIN
    OPTIONS = argparse.Namespace(scale=1, rate=1, names={"a": [1, 2]})
"""
GLOBALS = """
    import json, sys, torch
    from torch.utils.data import DataLoader
    import picklable_transforms as pt
    import settings

    ROOT, LATE, CACHE, TABLE, CALLS = "a", 0, {}, None, 0
    WORDS = {"a", "b", "c", "d"}
    step = lambda x: x
    steps = [lambda x: x]

    def set_late(worker_id):
        global LATE
        LATE = 5

    class Data:
        gain, made = 1, 0

        def __init__(self):
            Data.made += 1
            self.root = ROOT

        def __len__(self): return 4

        def __getitem__(self, index):
            global TABLE, CALLS
            TABLE, CALLS = TABLE or [1, 2], CALLS + 1
            CACHE.setdefault(index, step(steps[0](len(WORDS))))
            options = settings.OPTIONS
            return [settings.SIZE, self.gain, options.scale, options.names["a"][0], LATE,
                    settings.MODE.value, torch.ones(1).element_size()]

    if __name__ == "__main__":
        ROOT, LATE, Data.gain = "b", 5, 3
        settings.SIZE = settings.UNREAD = 7
        settings.MODE = settings.Mode.TEST
        vars(settings.OPTIONS).update(scale=2, rate=2, names={"a": [9, 2]})
        torch.set_default_dtype(torch.float64)
        data = Data()
        context = pt.worker_context() if sys.argv[1:] else "spawn"
        loader = DataLoader(data, None, num_workers=1, worker_init_fn=set_late,
                            multiprocessing_context=context)
        here, report = data[3], pt.diagnose(loader)
        found = {it.path: [it.kind, it.message, str(it.location)] for it in report.findings}
        print(json.dumps([report.ok, found, here, next(iter(loader))]))
"""


def run(folder, source, *arguments):
    write(folder / "settings.py", SETTINGS), write(folder / "train.py", source)
    return json.loads(run_python("./train.py", *arguments, cwd=folder).stdout)


def test_globals_that_the_dataset_reads_and_that_differ(tmp_path):
    is_ok, found, here, in_worker = run(tmp_path, GLOBALS)
    assert not is_ok and (here, in_worker) == ([7, 3, 2, 9, 5, 2, 8], [1, 1, 1, 1, 5, 1, 4])
    errors = {path: entry for path, entry in found.items() if entry[0] == "batch-differs"}
    assert [*errors] == [f"batch[{index}]" for index in (0, 1, 2, 3, 5, 6)]
    assert errors["batch[0]"][1].startswith("in batch 1 it is 1 under spawn, and 7 ")
    expected = {
        "settings.SIZE": (7, 1),
        "Data.gain": (3, 1),
        "settings.OPTIONS.scale": (2, 1),
        "settings.OPTIONS.names['a'][0]": (9, 1),
        "settings.MODE": ("<Mode.TEST: 2>", "<Mode.TRAIN: 1>"),
    }
    assert {path: entry[:2] for path, entry in found.items() if path not in errors} == {
        path: ["global-differs", f"it is {ours} in the main process, and {theirs} in a worker"]
        for path, (ours, theirs) in expected.items()
    }
    assert found["Data.gain"][2].endswith("train.py:33")
    assert found["settings.SIZE"][2].endswith("train.py:34")
    assert found["settings.OPTIONS.scale"][2].endswith("settings.py:5")


def test_no_global_differs_under_worker_context(tmp_path):
    is_ok, found, here, in_worker = run(tmp_path, GLOBALS, "ours")
    assert is_ok and not found and here == in_worker


LATER = """
    import json, logging, random
    from PIL import ImageFile
    from torch.utils.data import DataLoader
    import picklable_transforms as pt

    LOG, HANDLE, SQUARES, LABELS, VERBOSE = logging.getLogger(__name__), None, {}, {}, False

    def open_handle(worker_id):
        global HANDLE
        HANDLE = worker_id

    class Data:
        def __init__(self, length, chance=None):
            self.length, self.chance, self.rng = length, chance, random.Random(0)

        def __len__(self): return self.length

        def __getitem__(self, index):
            if VERBOSE: LOG.debug(HANDLE)
            if index == 999 or (self.chance and random.random() < self.chance):
                return LABELS.get(index), self.rng.random()
            return SQUARES.setdefault(index, index**2)

    def found(dataset):
        report = pt.diagnose(DataLoader(dataset, None, worker_init_fn=open_handle))
        return [report.ok, sorted(it.path for it in report.findings)]

    if __name__ == "__main__":
        VERBOSE = ImageFile.LOAD_TRUNCATED_IMAGES = True
        for index in range(1000):
            SQUARES[index], LABELS[index] = index**2, index
        print(json.dumps([found(Data(4)), found(Data(1000)), found(Data(4, 1e-9))]))
"""


def test_state_gets_a_warning_only_if_a_later_sample_could_read_it(tmp_path):
    whole, partial, by_chance = run(tmp_path, LATER)
    assert whole == [True, []]
    paths = ["LABELS", "PIL.ImageFile.LOAD_TRUNCATED_IMAGES", "VERBOSE", "dataset.rng"]
    assert partial == by_chance == [True, paths]


GENERATORS = """
    import json, multiprocessing, random, sys
    from random import random as librarys
    import numpy as np, torch
    from torch.utils.data import DataLoader, get_worker_info
    import picklable_transforms as pt

    SEEDED, USED, UNSEEDED = np.random.default_rng(0), random.Random(0), np.random.default_rng()
    TORCHS, RESEEDED, UNREAD = torch.Generator().manual_seed(0), random.Random(0), random.Random(0)

    def reseed(worker_id):
        RESEEDED.seed(torch.initial_seed())
        get_worker_info().dataset.reseeded.seed(torch.initial_seed())

    class Data:
        shared = np.random.RandomState(0)

        def __init__(self):
            self.stored, self.reseeded, self.renewed = (random.Random() for _ in range(3))

        def __len__(self): return 1

        def __getitem__(self, index):
            self.renewed = random.Random(torch.initial_seed())
            return {
                "SEEDED": SEEDED.random(), "USED": USED.random(), "UNSEEDED": UNSEEDED.random(),
                "TORCHS": torch.rand(1, generator=TORCHS).item(), "RESEEDED": RESEEDED.random(),
                "librarys": librarys(), "Data.shared": self.shared.random(),
                "dataset.stored": self.stored.random(), "dataset.reseeded": self.reseeded.random(),
                "dataset.renewed": self.renewed.random(),
            }

    if __name__ == "__main__":
        if sys.argv[1] == "forkserver":
            multiprocessing.set_forkserver_preload(["torch"])
        context = pt.worker_context() if sys.argv[1] == "ours" else sys.argv[1]
        loader = DataLoader(Data(), None, num_workers=1, worker_init_fn=reseed,
                            multiprocessing_context=context)
        found = [[it.kind, it.path] for it in pt.diagnose(loader).findings]
        (first,), (second,) = loader, loader
        print(json.dumps([found, [name for name in first if first[name] == second[name]]]))
"""


@pytest.mark.parametrize("method", [PICKLING, "ours"])
def test_exactly_the_generators_that_repeat_are_named(method, tmp_path):
    found, repeated = run(tmp_path, GENERATORS, method)
    assert sorted(found) == sorted(["stored-rng", name] for name in repeated)
    assert {"SEEDED", "USED", "TORCHS", "Data.shared", "dataset.stored"} <= set(repeated)
    assert ("UNSEEDED" in repeated) == (method == "ours")  # As under fork.


ONE_SEED = """
    import json, random
    from torch.utils.data import DataLoader, get_worker_info
    import picklable_transforms as pt

    SHARED = random.Random()

    def reseed(worker_id):
        SHARED.seed(1), get_worker_info().dataset.rng.seed(1)

    class Data:
        def __init__(self): self.rng = random.Random()
        def __len__(self): return 2
        def __getitem__(self, index): return self.rng.random(), SHARED.random()

    if __name__ == "__main__":
        loader = DataLoader(Data(), None, num_workers=2, worker_init_fn=reseed,
                            multiprocessing_context="spawn")
        found = {it.path: it.location.line for it in pt.diagnose(loader).findings}
        print(json.dumps([found, *loader]))
"""


def test_one_seed_for_all_workers_is_no_cure(tmp_path):
    found, first, second = run(tmp_path, ONE_SEED)
    assert found == {"dataset.rng": 11, "SHARED": 5} and first == second
