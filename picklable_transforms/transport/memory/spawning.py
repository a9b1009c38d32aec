"""Pickling for workers before any is started, and once for all of them."""

import contextlib
import sys
from collections.abc import Iterator
from multiprocessing import reduction
from multiprocessing.context import get_spawning_popen, set_spawning_popen

from ...handles.row import Parts


class Descriptor:
    """A file descriptor, or a handle on Windows, that each worker gets a duplicate of."""

    def __init__(self, number: int) -> None:
        self.number = number

    def __reduce__(self) -> Parts:
        if sys.platform == "win32":
            return int, (get_spawning_popen().duplicate_for_child(self.number),)  # type: ignore[union-attr]
        return _unchanged, (reduction.DupFd(self.number),)


def _unchanged(value: object) -> object:
    return value


class _AnyWorker:
    """Stands for multiprocessing's Popen, which is asked to pass descriptors to its process."""

    def duplicate_for_child(self, number: int) -> Descriptor:
        return Descriptor(number)

    def DupFd(self, descriptor: Descriptor) -> Descriptor:
        return descriptor


@contextlib.contextmanager
def as_if_spawning() -> Iterator[None]:
    """Make multiprocessing believe that a process is being started.

    Queues and shared values refuse to pickle at any other time.
    """
    previous = get_spawning_popen()
    set_spawning_popen(_AnyWorker())  # type: ignore[arg-type]
    try:
        yield
    finally:
        set_spawning_popen(previous)
