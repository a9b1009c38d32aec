"""Sending copies to trial workers, so that nothing that they do can reach the user's objects."""

from __future__ import annotations

import ctypes
import io
import mmap
import multiprocessing
import operator
from multiprocessing.reduction import ForkingPickler
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from ..._compat import is_instance
from ..._compat.processes import is_shared_value, largest_count_of
from ..._compat.pytorch import shared_copy, shared_descriptor
from ..._transforms.values import is_tensor
from ..._workers.handles.arrays import remap, root_of
from ..._workers.handles.descriptors import Descriptor
from ..._workers.memory.shared_file import SharedFile
from ..._workers.memory.tensors import bytes_of, is_cpu_storage, storage_of

if TYPE_CHECKING:
    from torch import UntypedStorage
    from torch.multiprocessing.reductions import StorageWeakRef


def stand_in(obj: Any) -> Any:
    """The `__reduce__` of a private copy, if a real worker would share `obj` with its parent.

    For any other object this gives NotImplemented, as a pickler's `reducer_override` does.
    """
    if issubclass(type(obj), np.ndarray):
        return remap(obj, mode="c")
    if is_cpu_storage(obj) and obj.is_shared():
        return storage_of, (bytes_of(obj),)
    if is_instance(obj, "multiprocessing.synchronize", "SemLock"):
        name = type(obj).__name__
        return _new_lock, (name, *(_counts_of(obj) if "Semaphore" in name else ()))
    if is_shared_value(obj):
        element, length = (
            (obj._type_, len(obj)) if isinstance(obj, ctypes.Array) else (type(obj), 0)
        )
        return _new_shared, (element, length, bytes(obj))
    return NotImplemented


def _counts_of(semaphore: Any) -> tuple[int, int]:
    """The value to make it with, and how often to acquire it then."""
    largest = largest_count_of(semaphore)
    try:
        value = semaphore.get_value()
    except NotImplementedError:  # macOS cannot read a semaphore's value.
        value = largest
    return (
        (largest, largest - value) if type(semaphore).__name__ == "BoundedSemaphore" else (value, 0)
    )


def _new_lock(name: str, value: int | None = None, taken: int = 0) -> object:
    # Under fork a lock has no name in the system, so killing the worker leaks nothing.
    method = "fork" if "fork" in multiprocessing.get_all_start_methods() else "spawn"
    make = getattr(multiprocessing.get_context(method), name)
    lock = make() if value is None else make(value)
    for _ in range(taken):
        lock.acquire()
    return lock


def _new_shared(element: Any, length: int, data: bytes) -> object:
    return (element * length if length else element).from_buffer_copy(data)


class StorageCopies:
    """One copy of each storage in shared memory, where torch would move the user's original.

    The copies take as many descriptors as the originals would, and last as long, so that the trial
    fails where a real loader does.
    """

    def __init__(self) -> None:
        self.count = 0  # How many storages the last worker was sent.
        self.pickled_bytes = 0  # The size of all else that it was sent.
        self.has_failed = False  # Whether copying or sharing a storage has raised.
        self.has_temporaries = False  # Whether a storage was freed as soon as it was pickled.
        self._copies: dict[StorageWeakRef, UntypedStorage] = {}
        self._views: list[tuple[object, StorageWeakRef]] = []
        self.stale_views: set[int] = set()  # The ids of arrays whose memory torch would free.

    def parts(self, storage: UntypedStorage) -> tuple[object, ...]:
        """The `__reduce__` that sends a copy in place of `storage`."""
        from torch.multiprocessing import get_sharing_strategy, reductions

        self.count += 1
        has_descriptors = get_sharing_strategy() == "file_descriptor"
        if has_descriptors and (descriptor := shared_descriptor(storage)) is not None:
            return _private_view, (Descriptor(descriptor), storage.nbytes())
        original = reductions.StorageWeakRef(storage)
        self.has_failed = True  # It stays set if one of the next calls raises.
        if original not in self._copies:
            self._copies[original] = shared_copy(storage)
        parts = reductions.reduce_storage(self._copies[original])
        self.has_failed = False
        return parts

    def note_array(self, array: Any) -> None:
        if is_tensor(tensor := root_of(array).base) and not tensor.is_shared():
            from torch.multiprocessing.reductions import StorageWeakRef

            self._views.append((array, StorageWeakRef(tensor.untyped_storage())))

    def note_stale_views(self) -> None:
        """To send a storage, torch moves it, and `tensor.numpy()` stays behind."""
        self.stale_views = {id(array) for array, storage in self._views if storage in self._copies}
        self._views.clear()

    def drop_temporaries(self) -> None:
        """Free each copy whose original is gone, so that loading it fails as it really would."""
        for original in [storage for storage in self._copies if storage.expired()]:
            self.has_temporaries = True
            del self._copies[original]

    def close(self) -> None:
        self._copies.clear()


def _private_view(duplicate: Any, size: int) -> UntypedStorage:
    with open(duplicate.detach(), "rb") as file:
        memory = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_COPY)
    return storage_of(np.frombuffer(memory, np.uint8))


class CopiedArguments:
    """Pickles its contents as a plain spawn does, but with stand-ins.

    In the worker it loads as a buffer that holds that pickle. The pickle travels
    through a file, as a pipe would block for ever if the worker did not read it.
    """

    def __init__(self, contents: object, copies: StorageCopies) -> None:
        self._contents, self._copies = contents, copies
        self._file: SharedFile | None = None

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        stream, self._copies.count = io.BytesIO(), 0
        _CopyingPickler(stream, self._copies).dump(self._contents)
        self._copies.note_stale_views()
        self._copies.pickled_bytes = stream.tell()
        self._file = SharedFile([np.frombuffer(stream.getbuffer(), np.uint8)])
        self._copies.drop_temporaries()  # Not earlier, or the file would take a freed descriptor.
        return operator.getitem, (self._file, slice(self._file.offsets[0], None))

    def close(self) -> None:
        self._file = None


class _CopyingPickler(ForkingPickler):
    def __init__(self, file: io.BytesIO, copies: StorageCopies) -> None:
        super().__init__(file)
        self._copies = copies

    def reducer_override(self, obj: Any) -> Any:
        if issubclass(type(obj), np.ndarray):
            self._copies.note_array(obj)
        return self._copies.parts(obj) if is_cpu_storage(obj) else stand_in(obj)
