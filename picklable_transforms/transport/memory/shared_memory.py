"""Arrays and tensors that are views of memory which the user has shared between processes.

A common example is a cache made by `np.ctypeslib.as_array(multiprocessing.Array(...).get_obj())`.
If a worker got a copy, no other process would see what it stores there.
"""

from __future__ import annotations

import functools
import gc
import sys
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...handles.arrays import make_view, root_of
from ...handles.row import Call, Parts
from ...upstream import is_instance
from ...upstream.processes import shared_arenas
from .lifetime import keep_alive
from .tensors import bytes_of, storage_of

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import UntypedStorage


class _Region(NamedTuple):
    start: int
    size: int
    owner: object  # A storage, arena or SharedMemory, which loads as the same memory in a worker.


class SharedRegions:
    """Gives the parts that rebuild an array or storage over the same shared memory.

    Each method returns NotImplemented for an object that is in private memory.
    """

    def array_parts(self, array: NDArray[Any]) -> Parts:
        base = root_of(array).base
        if base is None or not array.size or array.dtype.hasobject:
            return NotImplemented
        address = array.ctypes.data
        if is_instance(base, "torch", "Tensor") and base.is_shared():
            region: _Region | None = _region_of(base.untyped_storage())
        else:
            region = self._region_at(address)
        if region is None:
            return NotImplemented
        memory = Call(_kept_memory_of, region.owner)
        layout = array.shape, array.dtype, memory, address - region.start, array.strides
        return make_view, (np.ndarray, layout, array.flags.writeable)

    def storage_parts(self, storage: UntypedStorage) -> Parts:
        is_borrowed = not storage.resizable() and not storage.is_shared()
        if not is_borrowed or not (region := self._region_at(storage.data_ptr())):
            return NotImplemented
        memory, offset = Call(_kept_memory_of, region.owner), storage.data_ptr() - region.start
        return storage_of, (Call(np.frombuffer, memory, np.uint8, storage.nbytes(), offset),)

    def _region_at(self, address: int) -> _Region | None:
        return next((each for each in self._regions if 0 <= address - each.start < each.size), None)

    @functools.cached_property
    def _regions(self) -> list[_Region]:
        owners = shared_arenas()
        if module := sys.modules.get("multiprocessing.shared_memory"):
            classes = module.SharedMemory, *module.SharedMemory.__subclasses__()
            owners += (it for it in gc.get_referrers(*classes) if type(it) in classes and it.buf)
        return [*map(_region_of, owners)]


def _region_of(owner: object) -> _Region:
    memory = _memory_of(owner)
    return _Region(memory.ctypes.data, memory.nbytes, owner)


def _memory_of(owner: Any) -> NDArray[np.uint8]:
    if is_instance(owner, "torch", "UntypedStorage"):
        return bytes_of(owner)
    return np.frombuffer(owner.buf if hasattr(owner, "buf") else owner.buffer, np.uint8)


def _kept_memory_of(owner: object) -> NDArray[np.uint8]:
    keep_alive(owner)  # Dropping the owner would unmap the memory.
    return _memory_of(owner)
