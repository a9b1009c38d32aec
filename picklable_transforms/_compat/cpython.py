"""Private names of CPython, but for those of multiprocessing."""

import _abc
import ctypes
import dataclasses
import gc
import io
import itertools
import runpy
import sys
from typing import IO, Any

# The attribute in which `abc` keeps its caches on a class.
ABC_CACHE = "_abc_impl"

_WORD_BYTES = ctypes.sizeof(ctypes.c_ssize_t)
_VACATED = ctypes.c_size_t(-1).value  # The hash in a set's slot whose member was removed.

# Runs a module in the current `__main__`, as `python -m` does. runpy's public functions put the old
# `__main__` back, while threads may still need the new one. A wrapper would show in tracebacks.
run_module_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]


def class_namespace(cls: type) -> dict[str, Any]:
    """The dict behind `vars(cls)`."""
    return gc.get_referents(type.__dict__["__dict__"].__get__(cls))[0]


def set_up_abc(cls: type) -> None:
    """What `ABCMeta.__new__` does to a class once it is made."""
    _abc._abc_init(cls)


def registered_with(abstract: type) -> list[type]:
    """The classes that `abstract.register` was given."""
    return [cls for reference in _abc._get_dump(abstract)[0] if (cls := reference())]


def forget_registrations(abstract: type) -> None:
    _abc._reset_registry(abstract)


def forget_answers(abstract: type) -> None:
    """Those that it has given to `isinstance` and `issubclass`."""
    _abc._reset_caches(abstract)


def cached_calls(cached: Any) -> list[tuple[tuple[Any, ...], dict[str, Any], Any]]:
    """The arguments, keywords and result of each call that an `lru_cache` holds, oldest first."""
    size, options = cached.cache_info().currsize, cached.cache_parameters()
    held = gc.get_referents(cached)[1:]
    if options["maxsize"] is None:
        pairs = list(held[0].items())
    else:  # Each link of its list holds a key, a result and its own class.
        pairs = list(zip(held[: 3 * size : 3], held[1 : 3 * size : 3], strict=True))
        held = held[3 * size :]
    keyword_mark = next(part for part in held if type(part) is object)
    calls = []
    for key, result in pairs:
        parts = key if type(key) is tuple else (key,)
        mark = next((index for index, part in enumerate(parts) if part is keyword_mark), None)
        if options["typed"]:  # The key ends with the type of each value.
            parts = parts[: len(parts) // 2 if mark is None else (2 * len(parts) + 1 - mark) // 3]
        keywords = () if mark is None else parts[mark + 1 :]
        calls.append((parts[:mark], dict(zip(keywords[::2], keywords[1::2], strict=True)), result))
    return calls


def has_same_items(one: list[Any], other: list[Any]) -> bool:
    """`len(one) == len(other) and all(map(operator.is_, one, other))`, ten times as fast."""
    return len(one) == len(other) and _addresses_in(one) == _addresses_in(other)


def _addresses_in(items: list[Any]) -> bytes:
    start = ctypes.c_size_t.from_address(id(items) + list.__basicsize__ - 2 * _WORD_BYTES).value
    return ctypes.string_at(start, len(items) * _WORD_BYTES)


def set_layout(members: set[Any]) -> tuple[int, list[int], list[int]]:
    """The size of a set's table, the slot of each member in turn, and the slots of removed ones."""
    *_, mask, address = (ctypes.c_ssize_t * 4).from_address(id(members) + object.__basicsize__)
    table: Any = memoryview(ctypes.string_at(address, (mask + 1) * 2 * _WORD_BYTES)).cast("P")
    slots = list(itertools.compress(itertools.count(), table[::2]))  # Each has a key and a hash.
    vacated = (
        [slot for slot in slots if table[2 * slot + 1] == _VACATED] if slots[len(members) :] else []
    )
    return mask + 1, sorted({*slots} - {*vacated}) if vacated else slots, vacated


def lazy_import_source(lazy: object) -> str:
    """A statement that binds one name to the like of this unresolved `lazy import`."""
    held, attributes = gc.get_referents(lazy), []
    while type(held[0]) is type(lazy):  # It is an attribute of another lazy import.
        attributes.append(held[1])
        held = gc.get_referents(held[0])
    if type(held[2]) is tuple:
        return f"lazy from {held[1]} import {attributes[0]}"
    return f"lazy import {held[1]} as module" if attributes else f"lazy import {held[1]}"


def compressed_source(file: Any) -> IO[bytes]:
    """The file of compressed bytes under a GzipFile, BZ2File or LZMAFile."""
    return file.fileobj if hasattr(file, "fileobj") else file._fp


def newline_of(file: io.TextIOWrapper) -> str | None:
    """The `newline` that the file was opened with."""
    # No attribute tells. The file holds its encoding, and then `newline` unless that is None.
    held = [part for part in gc.get_referents(file) if isinstance(part, str)]
    return held[1] if held[1] in ("", "\n", "\r", "\r\n") else None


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
