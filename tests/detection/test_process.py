"""Both image catalogues set the process up at their first use, and not when they are imported."""

import os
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


FORKING = """
import os
import cv2
import numpy as np
from picklable_transforms import augment

cv2.setNumThreads(4)
for step in (np.copy, augment.RandomRotation(30, "bilinear")):
    step(np.zeros((600, 600, 3), np.uint8))
    if not (child := os.fork()):
        os._exit(cv2.getNumThreads())
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), cv2.getNumThreads())
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_does_not_wait_for_threads_that_we_started():
    assert run_python("-c", FORKING).stdout.splitlines() == ["4 4", "1 4"]


# The parent shrinks its pool. OpenCV ends the spare threads at its next call, which is the child's.
FIRST_IMAGE_IN_THE_CHILD = """
import os, signal
import cv2
import numpy as np
from picklable_transforms import augment

image, step = np.zeros((2000, 2000, 3), np.uint8), augment.RandomRotation(30, "bilinear")
cv2.setNumThreads(4), cv2.resize(image, (1500, 1500)), cv2.setNumThreads(2)
if not (child := os.fork()):
    signal.alarm(30)
    step(image)
    os._exit(cv2.getNumThreads())
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_does_not_wait_for_threads_that_the_program_started():
    assert run_python("-c", FIRST_IMAGE_IN_THE_CHILD).stdout.split() == ["1"]
