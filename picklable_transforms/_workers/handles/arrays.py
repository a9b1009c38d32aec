"""Rows for NumPy's files."""

from __future__ import annotations

import mmap
from typing import TYPE_CHECKING, Any

from ..._compat.libraries import MEMMAP_ATTRIBUTES
from ..parts import Parts
from .row import Handle, require
from .same_file import CheckedPath, is_mapped_at

if TYPE_CHECKING:
    from numpy.lib.npyio import NpzFile
    from numpy.typing import NDArray


def root_of(array: NDArray[Any]) -> Any:
    """The array at the end of the chain of views. Its `base` owns the memory, or is None."""
    import numpy as np

    while True:
        # `as_strided` puts an object of its own between the view and the array.
        base = (
            array.base if isinstance(array.base, np.ndarray) else getattr(array.base, "base", None)
        )
        if not isinstance(base, np.ndarray):
            return array
        array = base


def mapped_file(array: Any) -> Any:
    """The memmap that `array` is or is a view of, if its path still leads to its file."""
    import numpy as np

    array = root_of(array)
    is_mapped = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)
    is_there = is_mapped and array.filename and is_mapped_at(str(array.filename), array.ctypes.data)
    return array if is_there else None


def remap(array: Any, mode: str | None = None) -> Parts:
    """The parts that map the array's file again, in `mode` if one is given.

    Returns NotImplemented if that cannot be done. The array is then copied, with the same values.
    """
    if array.base is None:
        return NotImplemented
    import numpy as np

    root = mapped_file(array)
    # Changes to a copy-on-write map exist in memory alone.
    if root is None or root.mode == "c" or type(array) not in (np.ndarray, np.memmap):
        return NotImplemented
    if root is array:
        mode = mode or ("r" if root.mode == "r" else "r+")  # Never "w+", which truncates.
        order = "F" if np.isfortran(root) else "C"
        path = CheckedPath(str(root.filename))
        return np.memmap, (path, root.dtype, mode, root.offset, root.shape, order)
    layout = array.shape, array.dtype, root, array.ctypes.data - root.ctypes.data, array.strides
    return make_view, (type(array), layout, array.flags.writeable)


def make_view(cls: Any, layout: tuple[Any, ...], is_writable: bool) -> NDArray[Any]:
    """An array of class `cls`, from a `layout` of shape, dtype, buffer, offset and strides."""
    import numpy as np

    view = np.ndarray.__new__(cls, *layout)
    view.flags.writeable = is_writable
    if cls is np.memmap:
        vars(view).update({name: getattr(layout[2], name) for name in MEMMAP_ATTRIBUTES})
    return view


def _reopen_npz(npz: NpzFile) -> Parts:
    require(npz.zip, "it is closed")
    # `f` is a weak reference to the object itself.
    return _new_npz, (type(npz), type(npz.f)), {k: v for k, v in vars(npz).items() if k != "f"}


def _new_npz(cls: type[NpzFile], accessor: type) -> NpzFile:
    npz = cls.__new__(cls)
    npz.f = accessor(npz)
    return npz


ROWS = [
    Handle(
        "memmap",
        ("numpy:ndarray",),
        'Store PerProcess(np.load, path, mmap_mode="r") or PerProcess(np.memmap, path, mode="r").',
        remap,
    ),
    Handle(
        "open-file", ("numpy.lib.npyio:NpzFile",), "Store PerProcess(np.load, path).", _reopen_npz
    ),
]
