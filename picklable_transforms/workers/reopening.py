"""Recipes for opening a file again in a worker, in the form that `__reduce__` returns."""

import io
import mmap
import operator
import os
import sys
from functools import partial
from typing import Any

import numpy as np

_LMDB_FLAGS = ("subdir", "readonly", "readahead", "lock")


def is_instance(obj: object, module: str, name: str) -> bool:
    """`isinstance` for a class of an optional package, without importing it."""
    return issubclass(type(obj), getattr(sys.modules.get(module), name, ()))


def reopening(obj: Any) -> Any:
    """How to open `obj` again, or NotImplemented if it is no file or that would not be safe."""
    kind = type(obj)
    if issubclass(kind, np.ndarray):
        return remapping(obj)
    if kind in (io.BufferedReader, io.TextIOWrapper) and _is_read_only_file(obj):
        options = {"encoding": obj.encoding, "errors": obj.errors} if "b" not in obj.mode else {}
        return _open_at, (os.path.abspath(obj.name), obj.mode, options, obj.tell())
    if kind is np.lib.npyio.NpzFile and obj.zip and _is_read_only_file(obj.fid):
        return partial(np.load, allow_pickle=obj.allow_pickle), (os.path.abspath(obj.fid.name),)
    if is_instance(obj, "h5py", "HLObject") and obj and obj.name and obj.file.mode == "r":
        return _h5py_reopening(obj)
    if is_instance(obj, "h5py", "AttributeManager"):
        return getattr, (_h5py_owner(obj), "attrs")
    if is_instance(obj, "lmdb", "Environment") and (flags := obj.flags())["readonly"]:
        options = {name: flags[name] for name in _LMDB_FLAGS}
        return _open_lmdb, (os.path.abspath(obj.path()), options, obj.max_readers())
    return NotImplemented


def mapped_file(array: Any) -> Any:
    """The memmap that `array` is or looks into, if its file is still there."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    is_mapped = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)
    return array if is_mapped and array.filename and os.path.isfile(array.filename) else None


def remapping(array: Any, mode: str | None = None) -> Any:
    root = mapped_file(array)
    # Changes to a copy-on-write map exist in memory alone.
    if root is None or root.mode == "c" or type(array) not in (np.ndarray, np.memmap):
        return NotImplemented
    if root is array:
        mode = mode or ("r" if root.mode == "r" else "r+")  # Never "w+", which truncates.
        order = "F" if np.isfortran(root) else "C"
        return np.memmap, (root.filename, root.dtype, mode, root.offset, root.shape, order)
    offset = array.ctypes.data - root.ctypes.data
    return np.ndarray, (array.shape, array.dtype, root, offset, array.strides)


def _is_read_only_file(file: Any) -> bool:
    return (
        getattr(file, "mode", None) in ("r", "rt", "rb")
        and not file.closed
        and isinstance(file.name, str | bytes)
        and _is_still_at(file.name, file.fileno())
    )


def _is_still_at(path: Any, descriptor: int | None) -> bool:
    """A relative path may lead elsewhere since the working directory changed."""
    if not os.path.isfile(path):
        return False
    return descriptor is None or os.path.samestat(os.stat(path), os.fstat(descriptor))


def _open_at(path: str, mode: str, options: dict[str, Any], position: int) -> Any:
    file = open(path, mode, **options)  # noqa: SIM115
    file.seek(position)
    return file


def _h5py_reopening(obj: Any) -> Any:
    import h5py

    if not isinstance(obj, h5py.File):
        return operator.getitem, (obj.file, obj.name)
    descriptor = obj.id.get_vfd_handle() if obj.driver in ("sec2", "windows") else None
    if not _is_still_at(obj.filename, descriptor):
        return NotImplemented
    return partial(h5py.File, swmr=obj.swmr_mode), (os.path.abspath(obj.filename), "r")


def _h5py_owner(attributes: Any) -> Any:
    import h5py

    return h5py.File(h5py.h5i.get_file_id(attributes._id))[h5py.h5i.get_name(attributes._id)]


def _open_lmdb(path: str, flags: dict[str, bool], max_readers: int) -> Any:
    import lmdb

    # An environment does not tell its max_dbs, and spare slots are cheap.
    return lmdb.open(path, max_readers=max_readers, max_dbs=128, **flags)
