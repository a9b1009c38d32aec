"""Findings name the user's attribute and the user's line."""

import argparse
import concurrent.futures
import linecache
import queue
import threading

import pytest
import torch
from torch.utils.data import DataLoader, Subset
from torchvision.transforms import v2

import picklable_transforms as pt

from ..helpers import run_cells


class Data:
    def __init__(self, held):
        self.held = held

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return {"rows": (row for row in "ab")}


class Step(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


def with_hook(module):
    module.register_forward_hook(lambda *_: None)
    return module


@pytest.mark.parametrize(
    ("make", "path", "line"),
    [
        (queue.Queue, "dataset.held", "self.held = held"),
        (concurrent.futures.ThreadPoolExecutor, "dataset.held", "self.held = held"),
        (lambda: {"a": [threading.Barrier(2)]}, "dataset.held['a'][0]", "self.held = held"),
        (
            lambda: v2.Compose([v2.ToImage(), v2.SanitizeBoundingBoxes(labels_getter=None)]),
            "dataset.held.transforms[1]",
            "self.held = held",
        ),
        # What the user has put inside a library's object is still named.
        (lambda: argparse.Namespace(log=queue.Queue()), "dataset.held.log", "self.held = held"),
        (lambda: Subset(Data(queue.Queue()), []), "dataset.held.dataset.held", "self.held = held"),
        (lambda: torch.nn.Sequential(Step()), "dataset.held._modules['0'].lock", "self.lock ="),
        (lambda: with_hook(torch.nn.ReLU()), "dataset.held._forward_hooks[", "register_forward"),
    ],
)
def test_one_finding_at_the_users_attribute(make, path, line):
    dataset = Data(make())
    (found,) = pt.diagnose(dataset).findings
    assert found.path == path or (path.endswith("[") and found.path.startswith(path))
    assert found.location.file == __file__ and line in linecache.getline(*found.location)
    assert eval(found.path) is not None


def test_a_librarys_lambda_is_not_for_the_codemod_and_is_located_at_the_call():
    (found,) = pt.diagnose(v2.SanitizeBoundingBoxes(labels_getter=None)).findings
    assert "--fix" not in found.fix and "picklable-transforms run" in found.fix
    assert "pt.diagnose(v2.Sanitize" in linecache.getline(*found.location)


def test_a_sample_is_located_at_the_method_that_makes_it():
    (found,) = pt.diagnose(DataLoader(Subset(Data(None), [0]), None)).findings
    assert found.path == "batch['rows']" and "return plain data" in found.fix
    assert "def __getitem__" in linecache.getline(*found.location)


@pytest.mark.slow
def test_in_a_notebook_the_location_is_the_cell():
    failing = """
class Data:
    def __len__(self): return 1
    def __getitem__(self, index): return 1 / index
"""
    show = """
from torch.utils.data import DataLoader
context = pt.worker_context()
for loader in DataLoader([1], collate_fn=step), DataLoader(Data(), num_workers=1, multiprocessing_context=context):
    (found,) = pt.diagnose(loader).findings
    print(found.location, "--fix" in found.fix, "install()" in found.fix)
"""  # noqa: E501
    output = run_cells("import picklable_transforms as pt\nstep = lambda x: x", failing, show)
    assert output.splitlines() == ["Cell In[1]:2 False True", "Cell In[2]:3 False False"]
