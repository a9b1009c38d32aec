"""The diagnosis of loaders, scripts and objects from frameworks."""

import json
import re

import pytest

from ..helpers import run_python, write
from . import wrapped

pytestmark = pytest.mark.slow


@pytest.mark.exhaustive
@pytest.mark.parametrize("package", wrapped.WRAPPERS)
def test_the_verdict_on_a_wrapped_loader_is_what_iterating_does(needs, package):
    needs(package)
    expected = {name: [[name], False] for name in wrapped.LABELS} | {"healthy": [[], True]}
    results = json.loads(run_python(wrapped.__file__, package).stdout)
    assert results == [expected] * len(wrapped.WRAPPERS[package])


PRELUDE = """
import torch
from torch.utils.data import DataLoader, Dataset

class Rows(Dataset):
    def __init__(self, step=abs): self.step = step
    def __len__(self): return 2
    def __getitem__(self, index): return torch.ones(1)

class Broken(Rows):
    def __init__(self): self.step = lambda x: x
"""
STATEFUL = """
from torchdata.stateful_dataloader import StatefulDataLoader

if __name__ == "__main__":
    for batch in StatefulDataLoader(Broken()):  # made
        open("trained", "w")
"""
ACCELERATE = """
from accelerate import Accelerator

if __name__ == "__main__":
    loader = DataLoader(Broken())  # made
    for batch in Accelerator(cpu=True).prepare(loader):
        open("trained", "w")
"""
SANITY_CHECK = """
import lightning

class Data(lightning.LightningDataModule):
    def train_dataloader(self): return DataLoader(Broken())  # made
    def val_dataloader(self): return DataLoader(Rows())

class Net(lightning.LightningModule):
    def training_step(self, batch): open("trained", "w")
    def validation_step(self, batch): open("trained", "w")
    def configure_optimizers(self): return None

if __name__ == "__main__":
    lightning.Trainer(accelerator="cpu", logger=False).fit(Net(), datamodule=Data())
"""


@pytest.mark.parametrize(
    ("package", "source", "loaders"),
    [("torchdata", STATEFUL, 1), ("accelerate", ACCELERATE, 1), ("lightning", SANITY_CHECK, 2)],
    ids=["torchdata", "accelerate", "lightning"],
)
def test_check_stops_a_framework_and_finds_the_training_set(
    needs, package, source, loaders, tmp_path
):
    needs(package)
    script = write(tmp_path / "train.py", PRELUDE + source)
    output = run_python(
        "-m", "picklable_transforms", "check", script, cwd=tmp_path, status=1
    ).stdout
    line = script.read_text().partition("# made")[0].count("\n") + 1
    assert f"Broken, in the DataLoader made at {script}:{line}\n" in output
    assert re.findall(r"^error .*?:", output, re.MULTILINE) == ["error [lambda] dataset.step:"]
    assert output.count("in the DataLoader") == loaders and "Not checked" not in output
    assert [path.name for path in tmp_path.iterdir()] == ["train.py"]


UNUSED_HOOKS = """
import lightning

def logged(method):
    def wrapper(self): return method(self)
    return wrapper

class Data(lightning.LightningDataModule):
    @logged
    def train_dataloader(self): return DataLoader(Rows())
    @logged
    def val_dataloader(self): return DataLoader(self.never_set)

class Net(lightning.LightningModule):
    def training_step(self, batch): open("trained", "w")
    def train_dataloader(self): return DataLoader(self.never_set)
    def configure_optimizers(self): return None

if __name__ == "__main__":
    lightning.Trainer(accelerator="cpu", logger=False).fit(Net(), datamodule=Data())
"""


@pytest.mark.exhaustive
def test_a_hook_that_lightning_would_not_call_may_fail(needs, tmp_path):
    needs("lightning")
    script = write(tmp_path / "train.py", PRELUDE + UNUSED_HOOKS)
    output = run_python("-m", "picklable_transforms", "check", script, cwd=tmp_path).stdout
    hooks = re.findall(r"Not checked: (\S+), which raised", output)
    assert sorted(hooks) == ["Data.val_dataloader", "Net.train_dataloader"]


THREADS = """
from monai.data import ThreadDataLoader
import picklable_transforms as pt

if __name__ == "__main__":
    loader = ThreadDataLoader(Broken(), num_workers=1, use_thread_workers=True)
    print(pt.diagnose(loader).findings, len(list(loader)))
"""


@pytest.mark.exhaustive
def test_threads_need_no_pickle(needs, tmp_path):
    needs("monai")
    assert run_python(write(tmp_path / "train.py", PRELUDE + THREADS)).stdout == "() 2\n"


ALBUMENTATIONS = """
    import json, re
    import albumentations as A, numpy as np
    from torch.utils.data import DataLoader
    import picklable_transforms as pt
    from picklable_transforms import SeedWorker

    class Grey:
        def __init__(self):
            self.augment = A.Compose([A.OneOf([A.HorizontalFlip()]), A.RandomBrightnessContrast(p=1)])
        def __len__(self): return 2
        def __getitem__(self, index):
            return self.augment(image=np.full((4, 4, 3), 0.5, "float32"))["image"].mean().item()

    def outcome(**options):
        loader = DataLoader(Grey(), None, num_workers=2, multiprocessing_context="spawn", **options)
        return pt.diagnose(loader).findings, len({*loader, *loader})

    if __name__ == "__main__":
        (found,), draws = outcome()
        left, cured_draws = eval(f"outcome({re.search('`(.*)`', found.fix)[1]})")
        print(json.dumps([found.kind, found.path, draws, len(left), cured_draws]))
"""  # noqa: E501


@pytest.mark.exhaustive
def test_an_albumentations_pipeline_gets_one_warning_and_its_cure(needs, monkeypatch, tmp_path):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")  # Or its import looks for a new version.
    needs("albumentations")
    output = run_python(write(tmp_path / "train.py", ALBUMENTATIONS)).stdout
    assert json.loads(output) == ["stored-rng", "dataset.augment", 1, 0, 4]


FOLLOWED = """
import json
from torch.utils.data import DataLoader
import picklable_transforms as pt
from picklable_transforms import PerProcess

class Data:
    def __init__(self, held): self.held = held
    def __len__(self): return 2
    def __getitem__(self, index): return fetch(self.held, index)

def loader(held, context="spawn"):
    return DataLoader(Data(held), None, num_workers=1, multiprocessing_context=context)

{}

if __name__ == "__main__":
    held = make()
    error = pt.diagnose(loader(held)).findings[0]
    assert "Store PerProcess(" in error.fix or "store PerProcess(" in error.fix
    cured = loader(PerProcess(make))
    expected = [Data(held)[index] for index in range(2)]
    under_run = list(loader(held, pt.worker_context("spawn")))
    assert list(cured) == under_run == expected and "picklable-transforms run" in error.fix
    print(json.dumps([error.kind, error.path, str(pt.diagnose(cured))]))
"""
RTREE = """
from rtree.index import Index

def make():
    index = Index()
    index.insert(7, (0, 0, 9, 9))
    return index

def fetch(index, at): return list(index.intersection((at, at, at, at)))
"""
ARROW = """
import pyarrow as pa

def make():
    table, sink = pa.table({"n": [3, 4]}), pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return pa.ipc.open_file(sink.getvalue())

def fetch(reader, index): return reader.get_batch(0)["n"][index].as_py()
"""
TOKENIZER = """
from tokenizers import Tokenizer, models
from transformers import PreTrainedTokenizerFast

class Ends:
    def encode(self, text): return [*super().encode(text), self.eos_token_id]

def make():
    core = Tokenizer(models.WordLevel({"0": 0, "1": 1, "end": 2}, unk_token="0"))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, eos_token="end")
    tokenizer.__class__ = type("Ends", (Ends, type(tokenizer)), {})
    return tokenizer

def fetch(tokenizer, index): return tokenizer.encode(str(index))
"""


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("package", "source", "kind", "path"),
    [
        ("rtree", RTREE, "batch-differs", "batch"),
        ("pyarrow", ARROW, "open-file", "dataset.held"),
        ("transformers", TOKENIZER, "runtime-class", "dataset.held"),
    ],
    ids=["rtree", "arrow", "tokenizer"],
)
def test_both_cures_give_the_right_batches(needs, package, source, kind, path, tmp_path):
    needs(package)
    script = write(tmp_path / "train.py", FOLLOWED.format(source))
    assert json.loads(run_python(script).stdout) == [kind, path, "No errors: workers can run this."]


FOLDS = """
import multiprocessing
from joblib import Parallel, delayed

def fold(number):
    class Local(Rows):
        def __getitem__(self, index): return number

    return list(DataLoader(Local(lambda x: x), num_workers=1, {}))

if __name__ == "__main__":
    Parallel(n_jobs=2)(delayed(fold)(number) for number in range(2))
"""


@pytest.mark.exhaustive
def test_a_loader_inside_joblib_is_tried_with_joblibs_pickler(needs, tmp_path):
    needs("joblib")
    script = write(tmp_path / "train.py", PRELUDE + FOLDS.format(""))
    output = run_python("-m", "picklable_transforms", "check", script).stdout
    assert output.startswith(f"Local, in the DataLoader made at {script}:")
    assert re.findall(r"^(?:error|warning) .*?\]", output, re.MULTILINE) == [
        "warning [start-method]"
    ]
    write(script, PRELUDE + FOLDS.format(re.search("`(.*)`", output)[1]))
    run_python(script)
