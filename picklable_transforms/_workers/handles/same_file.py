"""Making sure that a path still leads to the file that a handle reads.

It may not: the file may have been replaced, or the working directory changed.
"""

import contextlib
import functools
import multiprocessing.process
import os
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..parts import Parts
from .row import CannotReopen, require

_DELETED = " (deleted)"  # What Linux adds to the path of an open file that is gone.


class CheckedPath:
    """Loads as an absolute path, after a check that the file there is still the same one."""

    def __init__(self, path: str) -> None:
        self.path, self._identity = path, _identity(os.stat(path))

    def __reduce__(self) -> Parts:
        return _check, (self.path, self._identity)


def _check(path: str, identity: tuple[int, int]) -> str:
    require(_identity(os.stat(path)) == identity, f"{path} was replaced while workers started")
    return path


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def checked_path(name: Any, descriptor: int | None = None) -> CheckedPath:
    """The path of a file that was opened as `name`. Raises CannotReopen if it may lead elsewhere.

    The check is exact with the file's `descriptor`, but few libraries reveal theirs.
    """
    require(isinstance(name, str | bytes | os.PathLike), "it was not opened from a path")
    name = os.fsdecode(name)
    require(os.path.isfile(name), f"there is no file {name!r} to open again")
    if descriptor is not None:
        is_same = os.path.samestat(os.stat(name), os.fstat(descriptor))
    else:
        is_same = is_open(name) and not _has_open_namesake(name)
    if not is_same:
        raise CannotReopen(
            f"{name!r} may not be the file that was opened: it was replaced, or the working "
            "directory changed"
        )
    return CheckedPath(os.path.realpath(name))


def is_mapped_at(path: str, address: int) -> bool:
    """Whether the memory at `address` is a map of the file that is now at `path`."""
    if sys.platform != "linux":
        return os.path.isfile(path) and is_open(path)
    real = os.path.realpath(path)
    return any(address in span and mapped == real for span, mapped in _memory_maps())


def forget_open_files() -> None:
    """Clear the lists of open files and maps, which are cached for all the handles of a dataset."""
    _open_files.cache_clear()
    _memory_maps.cache_clear()


class _OpenFile(NamedTuple):
    identity: tuple[int, int]
    path: str  # Known on Linux alone.
    is_writable: bool


@functools.cache
def _open_files() -> list[_OpenFile]:
    return list(_list_open_files())


if sys.platform == "win32":
    import ctypes

    _GENERIC_READ, _OPEN_EXISTING, _SHARING_VIOLATION = 0x80000000, 3, 32
    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateFileW.restype = ctypes.c_ssize_t

    def _has_sharing_conflict(path: str, allows_readers: bool) -> bool:
        """Whether Windows refuses us sole use of a file, because it is open already."""
        access = ctypes.c_uint32(_GENERIC_READ)
        handle = _kernel.CreateFileW(path, access, allows_readers, None, _OPEN_EXISTING, 0, None)
        if handle == -1:
            return ctypes.get_last_error() == _SHARING_VIOLATION
        _kernel.CloseHandle(ctypes.c_void_p(handle))
        return False

    def _list_open_files() -> Iterator[_OpenFile]:
        return iter(())  # Windows does not list open files, but lets nobody replace one either.

    def is_open(path: str) -> bool:
        return _has_sharing_conflict(path, allows_readers=False)

    def is_open_for_writing(path: str) -> bool:
        return _has_sharing_conflict(path, allows_readers=True)

else:
    import fcntl

    def _list_open_files() -> Iterator[_OpenFile]:
        for descriptor in map(int, os.listdir("/dev/fd")):
            with contextlib.suppress(OSError):  # The listing's own descriptor is closed by now.
                path = os.readlink(f"/dev/fd/{descriptor}") if sys.platform == "linux" else ""
                is_writable = fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR)
                yield _OpenFile(_identity(os.fstat(descriptor)), path, bool(is_writable))

    def is_open(path: str) -> bool:
        identity = _identity(os.stat(path))
        return any(file.identity == identity for file in _open_files())

    def is_open_for_writing(path: str) -> bool:
        identity = _identity(os.stat(path))
        return any(file.identity == identity and file.is_writable for file in _open_files())


def _has_open_namesake(name: str) -> bool:
    """Whether another open file could be the one that was opened under this name."""
    real = os.path.realpath(name)
    has_moved = not os.path.isabs(name) and os.getcwd() != multiprocessing.process.ORIGINAL_DIR  # type: ignore[attr-defined]
    ending = "/" + os.path.normpath(name).rpartition("../")[2]
    return any(
        file.path == real + _DELETED or (has_moved and file.path.endswith(ending))
        for file in _open_files()
        if file.path != real
    )


@functools.cache
def _memory_maps() -> list[tuple[range, str]]:
    with open("/proc/self/maps", "rb") as listing:
        rows = [os.fsdecode(line).rstrip("\n").split(maxsplit=5) for line in listing]
    return [(range(*(int(end, 16) for end in row[0].split("-"))), row[-1]) for row in rows]
