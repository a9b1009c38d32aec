"""Reading an object in a real worker."""

import pickle

import pytest
import torch
from torch.utils.data import DataLoader

import picklable_transforms as pt

needs_torchscript = pytest.mark.skipif(
    not hasattr(torch.jit, "script"), reason="torch has dropped it"
)


class Reads:
    def __init__(self, held, read):
        self.held, self.read = held, read

    def __len__(self):
        return 1

    def __getitem__(self, index):
        return self.read(self.held)


def unchanged(sample):
    return sample


def loader_for(held, read, context=None, **options):
    options = {"num_workers": 1, "collate_fn": unchanged, "timeout": 120, **options}
    context = context or pt.worker_context()
    return DataLoader(Reads(held, read), None, multiprocessing_context=context, **options)


def in_worker(held, read, context=None):
    (result,) = loader_for(held, read, context)
    return result


def assert_reads_as_parent(held, read, expected):
    """The parent reads last, so this also shows that sending `held` has not disturbed it."""
    assert in_worker(held, read) == expected
    assert read(held) == expected


def assert_refused(held, reason):
    with pytest.raises(pickle.PickleError, match=reason):
        in_worker(held, str)
