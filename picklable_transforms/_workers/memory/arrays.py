"""Arrays and tensors go as views of memory, so that those that overlap still do in a worker."""

from __future__ import annotations

import ctypes
import mmap
import pickle
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._compat.libraries import MEMMAP_ATTRIBUTES
from ..._compat.processes import is_shared_value
from ..._compat.pytorch import as_plain_tensors, negated_view
from ..handles.arrays import remap, root_of
from ..handles.row import require
from ..parts import Call, Parts
from ..program.objects import compiled_base, dict_of, set_attributes, slot_values
from .shared_memory import SharedRegions
from .tensors import bytes_at, storage_of

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor, UntypedStorage


class Memory:
    """Each method gives NotImplemented for an object that is not just a view of memory."""

    def __init__(self, is_shared: bool, guards_maps: bool = False) -> None:
        """If it `guards_maps`, a write to an `mmap` that the parent would miss is an error."""
        self._regions = SharedRegions() if is_shared else None
        self._guards_maps = guards_maps

    def array_parts(self, array: NDArray[Any]) -> Parts:
        cls = type(array)
        if (parts := remap(array)) is not NotImplemented:
            return parts
        if compiled_base(cls) is not np.ndarray:
            return NotImplemented
        plain = np.asarray(array)
        if plain.dtype.hasobject:
            return _object_view_parts(array)
        address = plain.__array_interface__["data"][0]
        start, size = _span_of(plain, address)
        root = root_of(plain)
        memory = self._memory(start, size, root, borrowed_from=root.base)
        layout = plain.shape, plain.dtype, memory, address - start, plain.strides
        state = None if cls is np.ndarray else _attributes_of(array)
        is_guarded = self._guards_maps and type(memory) is not Call and _is_shared_map(root.base)
        is_writable = plain.flags.writeable and not is_guarded
        return _new_array, (cls, layout, is_writable), state, None, None, set_attributes

    def c_view_parts(self, value: Any) -> Parts:
        """For an object of ctypes that is a part of some shared memory, such as an array's item."""
        if is_shared_value(value):
            return NotImplemented
        memory = self._shared(ctypes.addressof(value), ctypes.sizeof(value))
        return (_new_c_view, (type(value), memory)) if memory else NotImplemented

    def memoryview_parts(self, view: memoryview) -> Parts:
        memory = view.c_contiguous and self._shared(
            np.frombuffer(view, np.uint8).ctypes.data, view.nbytes
        )
        if not memory:
            return NotImplemented
        return _new_memoryview, (memory, view.format.lstrip("<"), view.shape, view.readonly)

    def _shared(self, start: int, size: int, lender: object = None) -> Call | None:
        return self._regions.call_for(start, size, lender) if self._regions and size else None

    def tensor_parts(self, tensor: Tensor) -> Parts:
        import torch

        cls = type(tensor)
        is_wrapper = cls.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
        with as_plain_tensors():
            is_dense = tensor.layout is torch.strided and not tensor.is_nested
            if is_wrapper or not is_dense or tensor.is_quantized or not tensor.is_cpu:
                return NotImplemented
            layout = (
                tensor.untyped_storage(),
                tensor.storage_offset(),
                tensor.shape,
                tensor.stride(),
            )
            bits = tensor.is_conj(), tensor.is_neg(), tensor.requires_grad
            has_gradient = tensor.is_leaf or tensor.retains_grad
            state = _attributes_of(tensor), tensor.grad if has_gradient else None
            arguments = cls, tensor.dtype, layout, *bits
        return _new_tensor, arguments, state, None, None, _finish_tensor

    def storage_parts(self, storage: UntypedStorage) -> Parts:
        require(storage.device.type == "cpu", f"it is on the device {storage.device}")
        owner = None if storage.resizable() else storage
        return storage_of, (self._memory(storage.data_ptr(), storage.nbytes(), storage, owner),)

    def _memory(self, start: int, size: int, owner: object, borrowed_from: object) -> object:
        """What loads as these bytes: the same memory if it is shared, and else a private map."""
        if borrowed_from is not None and (shared := self._shared(start, size, borrowed_from)):
            return shared
        return pickle.PickleBuffer(bytes_at(start, size, owner))  # type: ignore[arg-type]


def _span_of(array: NDArray[Any], address: int) -> tuple[int, int]:
    """The lowest address that the array reads, and the number of bytes up to the highest."""
    if not array.size:
        return address, 0
    axes = zip(array.shape, array.strides, strict=True)
    reaches = [(length - 1) * stride for length, stride in axes]
    start = address + sum(reach for reach in reaches if reach < 0)
    return start, sum(map(abs, reaches)) + array.itemsize


def _is_shared_map(lender: object) -> bool:
    lender = lender.obj if isinstance(lender, memoryview) else lender
    return isinstance(lender, mmap.mmap) and "ACCESS_COPY" not in repr(lender)


def _new_c_view(cls: Any, memory: object) -> object:
    return cls.from_buffer(memory)


def _new_memoryview(memory: Any, item: Any, shape: tuple[int, ...], is_read_only: bool) -> object:
    view = memoryview(memory).cast(item, shape)
    return view.toreadonly() if is_read_only else view


def _attributes_of(obj: object) -> dict[str, object]:
    attributes = (dict_of(obj) or {}) | slot_values(obj)
    if isinstance(obj, np.memmap):  # This one is not sent as a map of its file.
        attributes |= {MEMMAP_ATTRIBUTES[0]: None}
    return attributes


def _new_array(cls: Any, layout: tuple[Any, ...], is_writable: bool) -> NDArray[Any]:
    array = np.ndarray(*layout)
    array.flags.writeable = is_writable
    return array if cls is np.ndarray else array.view(cls)


def _object_view_parts(array: NDArray[Any]) -> Parts:
    """A view of an array of objects stays a view of it."""
    root = root_of(array)
    is_view = root is not array and root.dtype == array.dtype == object and root.flags.forc
    if not is_view or type(array) is not np.ndarray or not array.size:
        return NotImplemented
    offset = array.ctypes.data - root.ctypes.data
    layout = array.shape, array.dtype, root, offset, array.strides
    return _new_array, (np.ndarray, layout, array.flags.writeable)


def _new_tensor(
    cls: Any, dtype: Any, layout: tuple[Any, ...], is_conj: bool, is_neg: bool, requires_grad: bool
) -> Tensor:
    import torch

    tensor = torch.empty(0, dtype=dtype, device="cpu").set_(*layout)
    tensor = tensor.conj() if is_conj else tensor
    tensor = negated_view(tensor) if is_neg else tensor
    with as_plain_tensors():
        tensor = tensor if cls is torch.Tensor else tensor.as_subclass(cls)
        return tensor.requires_grad_(requires_grad)


def _finish_tensor(tensor: Tensor, state: tuple[Any, ...]) -> None:
    attributes, gradient = state
    set_attributes(tensor, attributes)
    if gradient is not None:
        tensor.grad = gradient
