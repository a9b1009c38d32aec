"""Private names of CPython, but for those of multiprocessing."""

import dataclasses
import gc
import io
import linecache
import runpy
import sys
from typing import IO, Any

# The attribute in which `abc` keeps its caches on a class.
ABC_CACHE = "_abc_impl"

# Runs a module in the current `__main__`, as `python -m` does. runpy's public functions put the old
# `__main__` back, while threads may still need the new one. A wrapper would show in tracebacks.
run_module_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]


def is_held_by_this_thread(reentrant_lock: Any) -> bool:
    return reentrant_lock._is_owned()


def compressed_source(file: Any) -> IO[bytes]:
    """The file of compressed bytes under a GzipFile, BZ2File or LZMAFile."""
    return file.fileobj if hasattr(file, "fileobj") else file._fp


def newline_of(file: io.TextIOWrapper) -> str | None:
    """The `newline` that the file was opened with."""
    # No attribute tells. The file holds its encoding, and then `newline` unless that is None.
    held = [part for part in gc.get_referents(file) if isinstance(part, str)]
    return held[1] if held[1] in ("", "\n", "\r", "\r\n") else None


def set_source_lines(path: str, lines: list[str]) -> None:
    """Make `inspect` and tracebacks read `lines` as the text of the file at `path`."""
    linecache.cache[path] = (0, None, lines, path)  # With no time, it never counts as stale.


def hide_from_is_dataclass(cls: type) -> None:
    """Make `dataclasses.is_dataclass(cls)` false, while `fields` and `replace` keep working."""
    name = "__dataclass_fields__"
    setattr(cls, name, _HiddenFields(vars(cls)[name]))


class _HiddenFields:
    """All of `dataclasses` reads the same attribute, so this looks at who is asking."""

    def __init__(self, fields: object) -> None:
        self._fields = fields

    def __get__(self, instance: object, owner: type | None = None) -> object:
        if sys._getframe(1).f_code is dataclasses.is_dataclass.__code__:
            raise AttributeError("__dataclass_fields__")
        return self._fields


if sys.platform == "win32":
    import _winapi

    _SHARING_VIOLATION = 32

    def has_sharing_conflict(path: str, allows_readers: bool) -> bool:
        """Whether Windows refuses us sole use of a file, because it is open already."""
        access, mode = _winapi.GENERIC_READ, _winapi.OPEN_EXISTING
        try:
            _winapi.CloseHandle(_winapi.CreateFile(path, access, allows_readers, 0, mode, 0, 0))
        except OSError as error:
            return error.winerror == _SHARING_VIOLATION
        return False
