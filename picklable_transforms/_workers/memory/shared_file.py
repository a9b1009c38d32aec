"""A nameless file that workers map, copy-on-write."""

import contextlib
import mmap
import os
import sys
import tempfile
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..handles.descriptors import Descriptor, file_descriptor
from ..parts import Parts

_ALIGNMENT = 64
_COMPARED_AT_ONCE = 1 << 18  # Both sides then stay in the processor's cache.


class SharedFile:
    """In a worker it loads as its bytes, which are copied only where they are written to.

    It has no name, so it is gone when the last process lets go of it, even after a kill.
    """

    def __init__(self, parts: list[NDArray[np.uint8]], holds_tensors: bool = False) -> None:
        # A file in memory needs no room in /dev/shm or in the temporary folder.
        in_memory = getattr(os, "memfd_create", None)
        self._file = open(in_memory("dataset"), "w+b") if in_memory else tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, _close, self._file)
        self._holds_tensors = holds_tensors
        self.offsets: list[int] = []
        self.size = 0
        try:
            for part in parts:
                address = part.__array_interface__["data"][0]
                self.size += self._file.write(bytes((address - self.size) % _ALIGNMENT))
                self.offsets.append(self.size)
                self.size += self._file.write(part.data)
            self._file.flush()
        except OSError as error:
            _close(self._file)
            folder = f"{tempfile.gettempdir()} (set TMPDIR to use another folder)"
            text = f"no room in {'memory' if in_memory else folder} for the copy of the dataset"
            raise OSError(error.errno, f"{text} that workers share: {error.strerror}") from None

    def holds(self, part: NDArray[np.uint8], offset: int) -> bool:
        """Whether the file has these very bytes at `offset`."""
        self._file.seek(offset)
        stored = bytearray(min(len(part), _COMPARED_AT_ONCE))
        for start in range(0, len(part), _COMPARED_AT_ONCE):
            del stored[len(part) - start :]
            self._file.readinto(stored)
            if stored != part.data[start : start + _COMPARED_AT_ONCE]:
                return False
        return True

    def __reduce__(self) -> Parts:
        return _map, (Descriptor.of_file(self._file.fileno()), self._holds_tensors)


def _close(file: Any) -> None:
    with contextlib.suppress(OSError):  # After a write that failed, flushing fails again.
        file.close()


def _map(duplicate: Any, holds_tensors: bool) -> memoryview:
    with open(file_descriptor(duplicate, os.O_RDONLY), "rb") as file:
        if sys.platform == "win32" and holds_tensors:
            from .uncharged import map_uncharged

            return map_uncharged(file.fileno())
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
