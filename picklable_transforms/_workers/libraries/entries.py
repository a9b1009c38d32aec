"""Any object as a label and a table of entries, in terms that mean the same in every process.

The key of an entry is a string for an attribute, a number for a position, and a tuple for the rest.
"""

import contextlib
import functools
import gc
import operator
import re
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MethodType,
    ModuleType,
)
from typing import Any

from ..._compat.cpython import ABC_CACHE
from ..program.objects import (
    ATOMS,
    compiled_base,
    container_base,
    contents_of,
    delete_attribute,
    dict_of,
    per_class,
    set_attribute,
    slot_values,
    slots_of,
)

Key = str | int | tuple[Any, ...]
Entries = dict[Any, Any]

# Objects that cannot change, and how to list their parts.
_FROZEN: dict[type, Callable[[Any], Iterable[object]]] = {
    tuple: tuple.__iter__,
    MethodType: operator.attrgetter("__func__", "__self__"),
    BuiltinFunctionType: lambda builtin: [builtin.__self__],
    property: operator.attrgetter("fget", "fset", "fdel"),
    classmethod: lambda method: [method.__func__],
    staticmethod: lambda method: [method.__func__],
    functools.partial: operator.attrgetter("func", "args", "keywords"),
    MappingProxyType: gc.get_referents,
}
# Python's own records, and its caches.
_IGNORED = {"__builtins__", "__spec__", "__loader__", "__doc__", "__dict__", "__weakref__"}
_IGNORED |= {"__all__", "__annotations__", "__annotations_cache__", "__slotnames__"}
_IGNORED |= {"__warningregistry__", ABC_CACHE}
_HEXADECIMAL = re.compile(r"0x[0-9a-fA-F]+")
_CURRENT = "get()"  # The key of a context variable's value.


def is_frozen(obj: object) -> bool:
    return type(obj) in _FROZEN


def is_atom(value: Any) -> bool:
    """Whether `value` is a constant that a survey records as it is."""
    if type(value) in (tuple, frozenset):
        return ATOMS.issuperset(map(type, value))
    return type(value) in ATOMS and value == value  # A NaN is known by its identity alone.


def is_memory_address(value: object) -> bool:
    """Whether `value` looks like an `id` or a pointer. Numbers that people choose are round."""
    is_in_range = type(value) is int and 1 << 32 < value < 1 << 48
    return is_in_range and value % 8 == 0 and all(value % unit for unit in (1000, 1 << 16))  # type: ignore[operator]


def label_of(obj: Any) -> Any:
    """Two objects with the same label may be one object, as two processes have it."""
    cls = type(obj)
    if cls is FunctionType:
        code = obj.__code__
        return str(obj.__globals__.get("__name__")), obj.__name__, code.co_freevars
    if cls is BuiltinFunctionType:
        return obj.__name__
    return _labeller(cls)(obj)


@per_class
def _labeller(cls: type) -> Callable[[Any], object]:
    name, base = f"{type.__repr__(cls)}()", compiled_base(cls)
    if issubclass(cls, type):
        return type.__repr__
    if issubclass(cls, ModuleType):
        return lambda module: (name, str((dict_of(module) or {}).get("__name__")))
    if cls is CodeType:
        return operator.attrgetter("co_name", "co_code")
    if base.__repr__ is object.__repr__ or base in (*_FROZEN, CellType) or container_base(cls):
        return lambda obj: name
    if hasattr(base, "__array__") or hasattr(base, "__dlpack__"):
        return lambda obj: (name, str(getattr(obj, "dtype", "")), str(getattr(obj, "shape", "")))
    if base is frozenset:  # It prints in the order of its hashes.
        return lambda members: frozenset(map(_token_of, members))
    if base.__dictoffset__:  # Its attributes say it all.
        return lambda obj: name
    return functools.partial(_printed, name, base)


def _printed(name: str, base: Any, obj: object) -> object:
    """What a compiled object prints is all that we can know of it."""
    try:
        return name, _HEXADECIMAL.sub("", base.__repr__(obj))
    except Exception:
        return name


def entries_of(obj: object) -> Entries:
    cls = type(obj)
    reader = reader_of(cls)
    return reader(obj) if reader else {}


@per_class
def reader_of(cls: type) -> Callable[[Any], Entries] | None:
    """What lists the entries of such objects. None if they have none, and can get none."""
    if cls in _FROZEN:
        return lambda obj: dict(enumerate(_FROZEN[cls](obj)))
    if cls in (FunctionType, CellType, ContextVar):
        return {FunctionType: _of_function, CellType: _of_cell, ContextVar: _of_variable}[cls]  # type: ignore[return-value]
    has_dict = bool(cls.__dictoffset__) or issubclass(cls, threading.local)
    if has_dict or slots_of(cls) or container_base(cls):
        return functools.partial(_of_object, has_dict, bool(slots_of(cls)), container_base(cls))
    return None


def _of_object(has_dict: bool, has_slots: bool, container: type | None, obj: object) -> Entries:
    try:
        entries: Entries = dict.copy(dict_of(obj)) if has_dict else {}  # type: ignore[arg-type]
    except Exception:  # A proxy may have a `__dict__` that fails.
        entries = {}
    for name in entries.keys() & _IGNORED:
        del entries[name]
    if has_slots:
        entries |= slot_values(obj)
    if container:
        entries |= _item_entries(container, contents_of(obj))
    return entries


def _of_function(fn: FunctionType) -> Entries:
    entries: Entries = {**fn.__dict__, "__defaults__": fn.__defaults__}
    if fn.__kwdefaults__:
        entries["__kwdefaults__"] = fn.__kwdefaults__
    if fn.__closure__:
        entries.update(enumerate(fn.__closure__))
    if fn.__code__.co_filename != fn.__globals__.get("__file__"):  # It may have been swapped.
        entries["__code__"] = fn.__code__
    return entries


def _of_cell(cell: CellType) -> Entries:
    try:
        return {"cell_contents": cell.cell_contents}
    except ValueError:  # It is empty.
        return {}


def _of_variable(variable: ContextVar[object]) -> Entries:
    try:
        return {_CURRENT: variable.get()}
    except LookupError:
        return {}


def _item_entries(base: type, contents: list[Any]) -> Entries:
    if base in (list, deque):
        return dict(enumerate(contents))
    pairs = contents if issubclass(base, dict) else [(member, None) for member in contents]
    entries: Entries = {}
    namesakes: dict[object, int] = {}
    for key, value in pairs:
        if type(key) is not str and is_memory_address(key):
            return {}  # A table by `id` means nothing in another process.
        if type(key) is str or is_atom(key):
            entries[(key,)] = value
            continue
        token = _token_of(key)
        namesakes[token] = namesakes.get(token, 0) + 1
        entries[token, namesakes[token]] = value
        if base is not set:  # The order of a set cannot tell its namesakes apart.
            entries[token, namesakes[token], "key"] = key
    return entries


def _token_of(key: Any) -> object:
    if type(key) is tuple:
        return tuple(map(_token_of, key))
    return key if is_atom(key) else label_of(key)


def set_entry(holder: Any, name: str, value: object) -> None:
    if name == _CURRENT:
        holder.set(value)
    else:
        set_attribute(holder, name, value)


def delete_entry(holder: Any, name: str) -> None:
    with contextlib.suppress(AttributeError, TypeError):  # Such as `__code__`, which must stay.
        delete_attribute(holder, name)


def path_to(target: object, root: object) -> list[Key] | None:
    """The keys of the shortest way from `root` to `target`. It does not lead through modules."""
    waiting: deque[tuple[object, list[Key]]] = deque([(root, [])])
    seen = {id(root): root}
    while waiting:
        holder, path = waiting.popleft()
        if holder is target:
            return path
        for key, value in entries_of(holder).items():
            is_leaf = type(value) in ATOMS or issubclass(type(value), ModuleType)
            if not is_leaf and id(value) not in seen:
                seen[id(value)] = value
                waiting.append((value, [*path, key]))
    return None


def as_expression(root: str, path: Iterable[Key]) -> str:
    def step(key: Key) -> str:
        if isinstance(key, str):
            return f".{key}"
        if isinstance(key, int):
            return f"[{key}]"
        return f"[{key[0]!r}]" if len(key) == 1 else "[...]"

    return root + "".join(map(step, path))
