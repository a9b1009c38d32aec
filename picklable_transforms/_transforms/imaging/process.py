"""What the engine sets up in a process, when it gets its first image."""

import ctypes
import os
import sys
from functools import cache

import cv2

# glibc adapts its limits only to blocks of up to 32 MiB.
_BLOCK_BYTES = 30 << 20
_IMPORTED_BY = os.getpid()


@cache
def prepare_process() -> None:
    _keep_freed_memory_for_reuse()
    if os.getpid() != _IMPORTED_BY:  # A fork, of a parent whose own code may have used the pool.
        _stop_using_opencvs_pool()
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=_stop_using_opencvs_pool)


def _stop_using_opencvs_pool() -> None:
    """A fork leaves the pool without its threads, and now and then a call waits for them for ever.

    0 means one thread. Unlike 1, it does not wait for the others to end.
    """
    cv2.setNumThreads(0)


def _keep_freed_memory_for_reuse() -> None:
    """Make `malloc` keep the memory of freed arrays for the next sample.

    glibc returns free memory to the system as soon as there is twice as much as the largest block
    that it has seen freed. In a new worker, that can happen after every sample, and the next one
    then pays a page fault for each 4 KiB that it writes. Allocating and freeing one 30 MiB block
    raises the limit to 60 MiB, so batches reuse the same pages.

    The block is never written, so it costs no resident memory. The new limit holds for the whole
    process: any code's freed memory may now stay with the process, up to that limit, instead of
    going back to the system. With another allocator, this has no effect.
    """
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)  # Not through NumPy, or the block would show in memory profiles.
        libc.malloc.restype = ctypes.c_void_p
        libc.free(ctypes.c_void_p(libc.malloc(ctypes.c_size_t(_BLOCK_BYTES))))
