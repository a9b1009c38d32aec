"""Both image catalogues tune the allocator at their first use, and not when they are imported."""

import pytest

from ..helpers import run_python

# tracemalloc's peak shows the large block, although it is freed at once.
PROGRAM = """
import tracemalloc

import cv2
import numpy as np


def print_peak():
    print(tracemalloc.get_traced_memory()[1])
    tracemalloc.reset_peak()


tracemalloc.start()
from picklable_transforms import augment, detection

step = {step}
print_peak()
for _ in range(2):
    step(np.zeros((8, 8, 3), np.uint8))
    print_peak()
"""


@pytest.mark.parametrize("step", ["detection.Resize(4)", "augment.CenterCrop(4)"])
def test_only_the_first_call_allocates_the_large_block(step):
    peaks = run_python("-c", PROGRAM.format(step=step)).stdout.split()
    at_import, at_first_call, at_second_call = map(int, peaks)
    assert max(at_import, at_second_call) < 30 << 20 <= at_first_call
