"""One nameless file that all the workers of an epoch map, copy-on-write."""

import array
import contextlib
import mmap
import os
import pickle
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...handles.row import Parts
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
        self._spans = array.array("q")  # The start and end of each buffer, in turn.
        # The offset of each buffer, by its address and size. The buffer is held too, so that its
        # address is not reused.
        self._written: dict[tuple[int, int], tuple[int, object]] = {}

    def add(self, buffer: pickle.PickleBuffer) -> None:
        data = np.frombuffer(buffer.raw(), np.uint8)
        key = data.ctypes.data, data.nbytes
        if key not in self._written:
            with _explaining_no_room():
                self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
                self._written[key] = self._file.tell(), data
                self._file.write(data.data)
        start = self._written[key][0]
        self._spans.extend((start, start + data.nbytes))

    def flush(self) -> None:
        with _explaining_no_room():
            self._file.flush()
        self._written.clear()

    def close(self) -> None:
        self._written.clear()
        self._file.close()

    def __reduce__(self) -> Parts:
        number = self._file.fileno()
        if sys.platform == "win32":
            import msvcrt

            number = msvcrt.get_osfhandle(number)
        return _map, (Descriptor(number), self._spans)


@contextlib.contextmanager
def _explaining_no_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        folder = f"{tempfile.gettempdir()} (set TMPDIR to use another folder)"
        where = "memory" if hasattr(os, "memfd_create") else folder
        text = f"no room in {where} for the copy of the dataset that workers share"
        raise OSError(error.errno, f"{text}: {error.strerror}") from None


def _map(duplicate: Any, spans: "array.array[int]") -> list[memoryview]:
    if sys.platform == "win32":
        import msvcrt

        number = msvcrt.open_osfhandle(duplicate, os.O_RDONLY)
    else:
        number = duplicate.detach()
    with open(number, "rb") as file:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    return [whole[start:end] for start, end in zip(spans[::2], spans[1::2], strict=True)]
