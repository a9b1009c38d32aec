"""Which tensors workers share with the parent, and copies of the others."""

from __future__ import annotations

import contextlib
import ctypes
import os
import shutil
import sys
import weakref
from collections.abc import Container, Iterable
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from ...upstream import is_instance
from ...upstream.pytorch import write_count

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor, UntypedStorage

# Each shared storage takes a file descriptor, and Linux passes at most 253 to the fork server.
_MOST_SHARED = 200
# A storage above this size takes too long to copy in every epoch.
_COPIED_BYTES = 256 << 20

# The storages that we moved to shared memory, which a fork would have copied.
_moved: weakref.WeakValueDictionary[int, UntypedStorage] = weakref.WeakValueDictionary()
# In a worker: a tensor of each such storage, and how often it had been written to on arrival.
_watched: list[tuple[Tensor, int]] = []

_WRITE_WARNING = (
    "A DataLoader worker changed a tensor of the dataset in place. The main process and the other "
    "workers see that change, and under fork they would not. Change a clone(), or call "
    "share_memory_() on the tensor if you mean to share it."
)


def is_cpu_storage(obj: Any) -> TypeGuard[UntypedStorage]:
    return is_instance(obj, "torch", "UntypedStorage") and obj.device.type == "cpu"


def is_private_storage(obj: object) -> TypeGuard[UntypedStorage]:
    return is_cpu_storage(obj) and not obj.is_shared()


def share_largest(storages: Iterable[UntypedStorage], viewed: Container[int]) -> None:
    """Move storages to shared memory, as a plain spawn does, but within the limit on open files.

    `viewed` holds the addresses of the storages that an array is a view of, which must stay put.
    """
    by_size = sorted(storages, key=lambda storage: (not storage.is_shared(), -storage.nbytes()))
    for storage in by_size[: min(_MOST_SHARED, _free_descriptors() // 4)] if by_size else ():
        # A storage that cannot be resized may share its memory with a NumPy array, which a move
        # would leave behind. It is moved only if it is too large to copy.
        is_movable = storage.resizable() or storage.nbytes() > _COPIED_BYTES
        is_movable = is_movable and storage.data_ptr() not in viewed and not storage.is_shared()
        if is_movable and 0 < storage.nbytes() <= _spare_shared_memory():
            with contextlib.suppress(RuntimeError):  # The storage is then copied instead.
                _moved[id(storage)] = storage.share_memory_()


def was_moved(storage: object) -> bool:
    return id(storage) in _moved


def watch(tensors: Iterable[Tensor], moved: Iterable[UntypedStorage]) -> None:
    """In a worker, look out for writes to those `tensors` whose storage is among `moved`."""
    unwatched = {storage.data_ptr() for storage in moved}
    for tensor in tensors if unwatched else ():
        # A sparse tensor has no single storage, and torch's error for that can crash Wine.
        if tensor.is_sparse:
            continue
        # Some rarer layouts have no storage either.
        with contextlib.suppress(KeyError, RuntimeError):
            unwatched.remove(tensor.untyped_storage().data_ptr())
            _watched.append((tensor, write_count(tensor)))


def write_warnings() -> list[str]:
    """A warning if a watched tensor has been written to. It is given only once."""
    if all(write_count(tensor) == count for tensor, count in _watched):
        return []
    _watched.clear()
    return [_WRITE_WARNING]


def _spare_shared_memory() -> int:
    """How many bytes of /dev/shm the dataset may still take.

    Half is left for batches, which travel through it too. Docker limits it to 64 MB.
    """
    if sys.platform != "linux" or not os.path.isdir("/dev/shm"):
        return sys.maxsize
    usage = shutil.disk_usage("/dev/shm")
    return usage.free - usage.total // 2


def _free_descriptors() -> int:
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return sys.maxsize if limit < 0 else limit - len(os.listdir("/dev/fd"))


def bytes_of(storage: UntypedStorage) -> NDArray[np.uint8]:
    """A NumPy view of the storage, which pickle can send without a copy.

    The view is valid only while the storage is alive.
    """
    # `Tensor.numpy()` would do too, but the user's tensor could then never be resized.
    memory: Any = (ctypes.c_uint8 * storage.nbytes()).from_address(storage.data_ptr())
    return np.frombuffer(memory, np.uint8)


def storage_of(data: NDArray[np.uint8]) -> UntypedStorage:
    import torch

    return torch.from_numpy(data).untyped_storage()
