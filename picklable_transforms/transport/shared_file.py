"""One nameless file that all the workers of an epoch map, each with its own view of changes."""

import mmap
import os
import pickle
import sys
import tempfile
from typing import Any

import numpy as np

from .spawning import Descriptor

_ALIGNMENT = 64


class SharedFile:
    """Holds buffers. In a worker it loads as a list of them, which are copied only if written to.

    It has no name, so it is gone when the last process lets go of it, even after a kill.
    """

    def __init__(self) -> None:
        # A file in memory needs no room in /dev/shm or in the temporary folder.
        in_memory = getattr(os, "memfd_create", None)
        self._file = open(in_memory("dataset"), "wb") if in_memory else tempfile.TemporaryFile()  # noqa: SIM115
        self._spans: list[slice] = []
        self._written: dict[tuple[int, int], tuple[slice, Any]] = {}

    def add(self, buffer: pickle.PickleBuffer) -> None:
        data = np.frombuffer(buffer.raw(), np.uint8)
        key = data.ctypes.data, data.nbytes
        if key not in self._written:
            try:
                self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
                start = self._file.tell()
                self._file.write(data.data)
                self._file.flush()
            except OSError as error:
                text = f"no room for the copy of the dataset that workers share: {error.strerror}"
                raise OSError(error.errno, text) from None
            self._written[key] = slice(start, start + data.nbytes), data
        self._spans.append(self._written[key][0])

    def close(self) -> None:
        self._written.clear()
        self._file.close()

    def __reduce__(self) -> tuple[Any, ...]:
        number = self._file.fileno()
        if sys.platform == "win32":
            import msvcrt

            number = msvcrt.get_osfhandle(number)
        return _map, (Descriptor(number), self._spans)


def _map(duplicate: Any, spans: list[slice]) -> list[memoryview]:
    if sys.platform == "win32":
        import msvcrt

        number = msvcrt.open_osfhandle(duplicate, os.O_RDONLY)
    else:
        number = duplicate.detach()
    with open(number, "rb") as file:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    return [whole[span] for span in spans]
