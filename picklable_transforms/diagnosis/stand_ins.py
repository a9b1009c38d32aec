"""Sending copies to a trial worker, so that nothing it does can reach the user's objects."""

import ctypes
import multiprocessing
from multiprocessing.reduction import ForkingPickler
from pickle import DEFAULT_PROTOCOL
from typing import Any

import numpy as np

from ..core.values import is_storage, is_tensor
from ..handles.arrays import remap
from ..handles.row import is_instance

_C_DATA = (ctypes.Array, ctypes._SimpleCData, ctypes.Structure)


class PlainCopier(ForkingPickler):
    def reducer_override(self, obj: Any) -> Any:
        return stand_in(obj)


def stand_in(obj: Any) -> Any:
    if is_tensor(obj) and type(obj).__name__ == "Tensor":  # Workers do not get its attributes.
        obj = obj.detach().requires_grad_(obj.requires_grad)
    if is_tensor(obj) or is_storage(obj):
        return obj.__reduce_ex__(DEFAULT_PROTOCOL)
    if issubclass(type(obj), np.ndarray):
        return remap(obj, mode="c")
    if is_instance(obj, "multiprocessing.synchronize", "SemLock"):
        name = type(obj).__name__
        return _new_lock, (name, (obj._semlock.maxvalue,) if "Semaphore" in name else ())
    if issubclass(type(obj), _C_DATA) and hasattr(obj, "_wrapper"):  # In shared memory.
        element, length = (
            (obj._type_, len(obj)) if isinstance(obj, ctypes.Array) else (type(obj), 0)
        )
        return _new_shared, (element, length, bytes(obj))
    return NotImplemented


def _new_lock(name: str, arguments: tuple[int, ...]) -> Any:
    # Under fork a lock has no name in the system, so killing the worker leaks nothing.
    method = "fork" if "fork" in multiprocessing.get_all_start_methods() else "spawn"
    return getattr(multiprocessing.get_context(method), name)(*arguments)


def _new_shared(element: Any, length: int, data: bytes) -> Any:
    return (element * length if length else element).from_buffer_copy(data)
