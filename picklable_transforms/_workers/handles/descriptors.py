"""Giving a worker a duplicate of one of this process's descriptors."""

import sys
from multiprocessing import reduction
from multiprocessing.context import get_spawning_popen
from typing import Any

from ..parts import Parts


class Descriptor:
    """A file descriptor, or a handle on Windows, that each worker gets a duplicate of."""

    def __init__(self, number: int) -> None:
        self.number = number

    @classmethod
    def of_file(cls, number: int) -> "Descriptor":
        """`number` is a `fileno()`. Pass what this loads as to `file_descriptor`."""
        if sys.platform == "win32":
            import msvcrt

            number = msvcrt.get_osfhandle(number)
        return cls(number)

    def __reduce__(self) -> Parts:
        if sys.platform == "win32":
            return int, (get_spawning_popen().duplicate_for_child(self.number),)  # type: ignore[union-attr]
        return _unchanged, (reduction.DupFd(self.number),)


def _unchanged(value: object) -> object:
    return value


def file_descriptor(duplicate: Any, flags: int) -> int:
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.open_osfhandle(duplicate, flags)
    return duplicate.detach()


def connection_end(cls: Any, duplicate: Any) -> Any:
    """The end of a `Pipe` that was sent as a `Descriptor`."""
    return cls(duplicate if sys.platform == "win32" else duplicate.detach())
