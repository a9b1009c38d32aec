"""Both image catalogues tune the allocator at their first use, and not when they are imported."""

import platform

import pytest

from ..helpers import run_python

# Until it is tuned, glibc maps a large block on its own, above the end of the heap.
PROGRAM = """
import ctypes
import numpy as np
from picklable_transforms import augment, detection

libc = ctypes.CDLL(None)
libc.malloc.restype = libc.sbrk.restype = ctypes.c_void_p

step = {step}
print(libc.malloc(25 << 20) < libc.sbrk(0))
step(np.zeros((8, 8, 3), np.uint8))
print(libc.malloc(25 << 20) < libc.sbrk(0))
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")
@pytest.mark.parametrize("step", ["detection.Resize(4)", "augment.CenterCrop(4)"])
def test_large_blocks_come_from_the_heap_only_after_the_first_call(step):
    assert run_python("-c", PROGRAM.format(step=step)).stdout.split() == ["False", "True"]
