import collections
import math
import multiprocessing
import pickle

import h5py
import lmdb
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

import picklable_transforms as pt

from .helpers import START_METHODS, run_cells, run_python, write
from .workers.stores import make_stores


class Shadowed:
    value = "first"


FIRST = Shadowed


class Shadowed:
    value = "second"


class Holder:
    def __init__(self, fetch=None, **attributes):
        vars(self).update(attributes, fetch=fetch)

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return self.fetch(self, index)


def load(dataset, method=None, **options):
    context = pt.worker_context(method)
    return list(
        DataLoader(
            dataset, None, num_workers=2, multiprocessing_context=context, timeout=120, **options
        )
    )


@pytest.mark.parametrize("method", [method for method in START_METHODS if method != "fork"])
def test_everything_arrives_and_samples_come_back_as_their_class(method, tmp_path):
    class Sample:
        def __init__(self, *values):
            self.values = values

    def fetch(self, index):
        self.tensor[index] += 1
        with self.counter.get_lock():
            self.counter.value += 1
        with self.env.begin() as transaction:
            stored = transaction.get(b"1")
        arrays = [self.file["images"], self.images, self.map, self.view, self.npz["images"]]
        is_mapped = (
            isinstance(self.map, np.memmap)
            and self.view.base is not None
            and not self.view.flags.writeable
        )
        rows = [int(array[1][0]) for array in arrays]
        assert self.same[0] is self.same[1] and self.tag == "set" and is_mapped
        return Sample(
            rows,
            stored,
            list(self.keys),
            self.module.pi,
            self.first,
            Pair(1, torch.ones(2)),
            self.text.readline(),
        )

    Pair = collections.namedtuple("Renamed", "left right")
    constructor, folder = Sample.__init__, make_stores(tmp_path)
    file, mapped = h5py.File(folder / "data.h5"), np.load(folder / "data.npy", mmap_mode="r")
    with (
        open(folder / "data.txt") as text,
        lmdb.open(str(folder / "lmdb"), readonly=True) as env,
        file,
    ):
        text.readline()
        dataset = Holder(
            fetch,
            file=file,
            images=file["images"],
            map=mapped,
            view=mapped[::-2],
            env=env,
            text=text,
            npz=np.load(folder / "data.npz"),
            keys={"a": 1}.keys(),
            module=math,
            first=FIRST(),
            same=[[]] * 2,
            tensor=torch.zeros(2),
            counter=multiprocessing.get_context(method).Value("i"),
        )
        samples = load(dataset, method, worker_init_fn=lambda _: setattr(dataset, "tag", "set"))
    for sample in samples:
        *plain, first, pair, line = sample.values
        assert plain == [[1, 1, 1, 3, 1], b"1", ["a"], math.pi]
        assert (type(sample), type(first), type(pair), line) == (Sample, FIRST, Pair, "second\n")
        assert pair.right.is_shared()
    assert (dataset.tensor.tolist(), dataset.counter.value) == ([0, 0], 2)
    assert Sample.__init__ is constructor


def test_a_wrapped_lambda_keeps_its_local_owner_among_many_tensors(tmp_path):
    class Local(Holder):
        def __getitem__(self, index):
            return self.transform(index), int(self.tensors[-1]), self.attrs["unit"]

    with h5py.File(tmp_path / "data.h5", "w") as file:
        file.attrs["unit"] = "m"
    with h5py.File(tmp_path / "data.h5") as file:
        dataset = Local(tensors=[torch.tensor(index) for index in range(300)], attrs=file.attrs)
        dataset.transform = pt.points.Compose([lambda x: x + dataset.k])
        samples = load(dataset, worker_init_fn=lambda _: setattr(dataset, "k", 7))
    assert samples == [[7, 299, "m"], [8, 299, "m"]]


def test_a_namesake_of_an_open_file_is_not_opened_instead(tmp_path, monkeypatch):
    for name in ("train", "val"):
        (tmp_path / name).mkdir()
        make_stores(tmp_path / name)
    monkeypatch.chdir(tmp_path / "train")
    with h5py.File("data.h5") as file:
        monkeypatch.chdir(tmp_path / "val")
        with pytest.raises(pickle.PicklingError, match=r"dataset\.file"):
            load(Holder(lambda self, _: len(self.file), file=file))


def test_fork_is_refused():
    with pytest.raises(ValueError, match="got 'fork'"):
        pt.worker_context("fork")


PROGRAM = """
import picklable_transforms as pt
from torch.utils.data import DataLoader
class Sample:
    pass
class Data:
    def __len__(self): return 2
    def __getitem__(self, index): return Sample(), index * factor
factor = 3
kinds = {found.kind for found in pt.diagnose(DataLoader(Data(), None)).findings}
loader = DataLoader(Data(), None, num_workers=2, multiprocessing_context=pt.worker_context())
print(*kinds, pt.diagnose(loader).ok, [(type(sample) is Sample, value) for sample, value in loader])
"""


@pytest.mark.slow
def test_classes_under_the_guard(tmp_path):
    source = 'if __name__ == "__main__":' + PROGRAM.replace("\n", "\n    ")
    assert (
        run_python(write(tmp_path / "train.py", source)).stdout.strip()
        == "under-guard True [(True, 0), (True, 3)]"
    )


@pytest.mark.slow
def test_classes_in_a_jupyter_kernel():
    assert "notebook True [(True, 0), (True, 3)]" in run_cells(PROGRAM)
