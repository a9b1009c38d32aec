"""Arrays and tensors that are views of memory which the user has shared between processes.

A common example is a cache made by `np.ctypeslib.as_array(multiprocessing.Array(...).get_obj())`.
If a worker got a copy, no other process would see what it stores there.
"""

from __future__ import annotations

import functools
import gc
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._compat import is_instance
from ..._compat.contexts import loaded
from ..._compat.processes import arena_classes
from ..handles.arrays import mapped_file
from ..parts import Call
from .lifetime import keep_alive
from .tensors import bytes_at, bytes_of

if TYPE_CHECKING:
    from numpy.typing import NDArray


class _Region(NamedTuple):
    start: int
    size: int
    owner: object  # It loads as the same memory in a worker.


class SharedRegions:
    def call_for(self, start: int, size: int, lender: Any) -> Call | None:
        """A call that gives these same bytes in a worker, or None if they are in private memory."""
        if is_instance(lender, "torch", "Tensor") and lender.is_shared():
            regions = [_region_of(lender.untyped_storage())]
        else:
            regions = [] if type(lender) in (bytes, bytearray) else self._regions
        for region in regions:
            if region.start <= start and start + size <= region.start + region.size:
                return Call(_kept_memory_of, region.owner, start - region.start, size)
        return None

    @functools.cached_property
    def _regions(self) -> list[_Region]:
        """Nothing leads from a tensor to the memory that it borrows, so every lender is listed."""
        classes: list[type] = [np.memmap, *arena_classes()]
        for module in loaded("shared_memory"):
            classes += module.SharedMemory, *module.SharedMemory.__subclasses__()
        found = (obj for obj in gc.get_referrers(*classes) if type(obj) in classes)
        return [*map(_region_of, filter(_is_open, found))]


def _is_open(lender: Any) -> bool:
    if type(lender) is np.memmap:
        return mapped_file(lender) is lender and lender.mode != "c"
    return getattr(lender, "buf", True) is not None


def _region_of(owner: object) -> _Region:
    memory = _memory_of(owner)
    return _Region(memory.ctypes.data, memory.nbytes, owner)


def _memory_of(owner: Any) -> NDArray[np.uint8]:
    if is_instance(owner, "torch", "UntypedStorage"):
        return bytes_of(owner)
    if type(owner) is np.memmap:
        return bytes_at(owner.ctypes.data, owner.nbytes, owner)
    return np.frombuffer(owner.buf if hasattr(owner, "buf") else owner.buffer, np.uint8)


def _kept_memory_of(owner: object, offset: int, size: int) -> NDArray[np.uint8]:
    keep_alive(owner)  # Dropping the owner would unmap the memory.
    return _memory_of(owner)[offset : offset + size]
