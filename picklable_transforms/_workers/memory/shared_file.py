"""One nameless file that all the workers of an epoch map, copy-on-write."""

import array
import contextlib
import mmap
import os
import pickle
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..handles.descriptors import Descriptor, file_descriptor
from ..handles.row import Parts

_ALIGNMENT = 64


class SharedFile:
    """Holds buffers. In a worker it loads as a list of them, which are copied only if written to.

    It has no name, so it is gone when the last process lets go of it, even after a kill.
    """

    def __init__(self) -> None:
        # A file in memory needs no room in /dev/shm or in the temporary folder.
        in_memory = getattr(os, "memfd_create", None)
        self._file = open(in_memory("dataset"), "wb") if in_memory else tempfile.TemporaryFile()  # noqa: SIM115
        self._buffers: list[NDArray[np.uint8]] = []

    def add(self, buffer: pickle.PickleBuffer) -> None:
        self._buffers.append(np.frombuffer(buffer.raw(), np.uint8))

    def write(self) -> None:
        """Write the buffers. Those that overlap in memory overlap in the file too."""
        addresses = [data.__array_interface__["data"][0] for data in self._buffers]
        self._spans = array.array("q", bytes(16 * len(addresses)))  # Starts and ends, in turn.
        length = shift = end = 0  # `end` is the address up to which memory has been written.
        with self._explaining_no_room():
            for index in sorted(range(len(addresses)), key=addresses.__getitem__):
                address, data = addresses[index], self._buffers[index]
                if address >= end:
                    length += self._file.write(bytes((address - length) % _ALIGNMENT))
                    shift, end = length - address, address
                length += self._file.write(data[end - address :].data)
                end = max(end, address + data.nbytes)
                self._spans[2 * index] = address + shift
                self._spans[2 * index + 1] = address + shift + data.nbytes
            self._file.flush()
        self._buffers.clear()

    def close(self) -> None:
        with contextlib.suppress(OSError):  # After a write that failed, flushing fails again.
            self._file.close()

    @contextlib.contextmanager
    def _explaining_no_room(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.close()
            folder = f"{tempfile.gettempdir()} (set TMPDIR to use another folder)"
            where = "memory" if hasattr(os, "memfd_create") else folder
            text = f"no room in {where} for the copy of the dataset that workers share"
            raise OSError(error.errno, f"{text}: {error.strerror}") from None

    def __reduce__(self) -> Parts:
        return _map, (Descriptor.of_file(self._file.fileno()), self._spans)


def _map(duplicate: Any, spans: "array.array[int]") -> list[memoryview]:
    with open(file_descriptor(duplicate, os.O_RDONLY), "rb") as file:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    return [whole[start:end] for start, end in zip(spans[::2], spans[1::2], strict=True)]
