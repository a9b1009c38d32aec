"""What the libraries' objects hold after their import, and putting that back."""

import collections
import functools
import gc
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MappingProxyType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple

from ..._compat.cpython import cached_calls, has_same_items
from ..copying.functions import load_code
from ..libraries.exempt import exempt_tables, is_exempt, opaqueness
from ..libraries.hidden_state import hidden_state
from ..libraries.watch import Watch, attributes_of, in_groups
from ..program.by_name import CachedFunction
from ..program.modules import globals_of, is_library
from ..program.objects import (
    ATOMS,
    compiled_base,
    container_base,
    contents_of,
    delete_attribute,
    names_of,
    per_class,
    set_attribute,
    set_contents,
    slot_values,
    slots_of,
)

_OURS = __name__.partition(".")[0]
# The parent keeps its state of these to itself, but they do hold things of the user's.
_RESTORED_TOO = {_OURS, "typing", "linecache"}
_TABLES = threading.local, weakref.WeakSet, weakref.WeakKeyDictionary, weakref.WeakValueDictionary
_FUNCTION_FIELDS = "__code__", "__defaults__", "__kwdefaults__", "__name__", "__qualname__"
_FIELDS = {
    FunctionType: (*_FUNCTION_FIELDS, "__doc__"),
    CellType: ("cell_contents",),
    collections.defaultdict: ("default_factory",),
}
_KNOWN = {object, tuple, frozenset, property, classmethod, staticmethod, functools.partial}
_KNOWN |= {*_FIELDS, BuiltinFunctionType, MappingProxyType, MethodType, ModuleType}


class _State(NamedTuple):
    cls: type
    table: dict[str, Any] | None  # The object's `__dict__` itself.
    attributes: dict[str, Any]
    fields: dict[str, Any]  # What is kept outside `__dict__`.
    contents: list[Any] | None


class Snapshot:
    def __init__(self) -> None:
        objects = list(_objects_of_libraries())
        self._hidden = [
            (obj, state, state.get(obj)) for obj in objects if (state := hidden_state(type(obj)))
        ]
        self._caches = [obj for obj in objects if type(obj) is CachedFunction and _may_clear(obj)]
        watched = (obj if _is_known(type(obj)) else _table_of(obj) for obj in objects)
        changeable = [obj for obj in watched if _can_change(type(obj))]
        # No watch sees what a thread keeps.
        self._locals = [
            (obj, _state_of(obj)) for obj in objects if issubclass(type(obj), threading.local)
        ]
        self._groups = [
            (Watch(group), [(obj, _state_of(obj)) for obj in group])
            for group in in_groups(changeable)
        ]

    def restore(self) -> list[object]:
        """Returns all that it has displaced, so that the caller decides when that is freed."""
        changed = [group for group in self._groups if group[0].has_changed()]
        displaced: list[object] = []
        for saved in (self._locals, *(saved for _, saved in changed)):
            for obj, state in saved:
                if not _is_same(now := _state_of(obj), state):
                    displaced.append(now)
                    _put_back(obj, state, now)
        for watch, _ in changed:
            watch.renew()
        for obj, hidden, data in self._hidden:
            if hidden.get(obj) != data:
                hidden.set(obj, data)
        return displaced

    def clear_caches(self) -> None:
        for cached in self._caches:
            cached.cache_clear()


def _may_clear(cached: Any) -> bool:
    """What a library's import has put into a cache may be an object that must stay unique."""
    package = str(cached.__module__).partition(".")[0]
    return not cached.cache_info().currsize or package in (_OURS, "typing")


def _is_left_alone(module_name: object) -> bool:
    is_restored = str(module_name).partition(".")[0] in _RESTORED_TOO
    return is_exempt(module_name) and is_library(module_name) and not is_restored


def _objects_of_libraries() -> Iterator[Any]:
    """Each object that a library's module leads to, but for atoms and attribute dicts."""
    modules = sys.modules.copy()
    seen = {id(os.environ), id(sys.modules), id(load_code)}
    seen |= exempt_tables(_is_left_alone)
    for module in (module for name, module in modules.items() if _is_left_alone(name)):
        seen |= {id(module), id(globals_of(module))}
    is_opaque = opaqueness(_is_left_alone, but_for=_TABLES)
    yield from (sys, sys.meta_path, sys.path_hooks)
    found: list[Any] = list(modules.values())
    while found:
        level = {id(obj): obj for obj in found if type(obj) not in ATOMS}
        new = [obj for key, obj in level.items() if key not in seen and not is_opaque(obj)]
        tables = [table for obj in new if (table := _table_of(obj)) is not None]
        seen.update(level, map(id, tables))
        yield from new
        found = gc.get_referents(*(obj for obj in new if _is_known(type(obj))), *tables)
        for cached in (obj for obj in new if type(obj) is CachedFunction):
            found += (result for *_, result in cached_calls(cached))


@per_class
def _is_known(cls: type) -> bool:
    """What another compiled object holds may have to agree with what its own code has noted."""
    return bool(container_base(cls)) or issubclass(cls, type) or compiled_base(cls) in _KNOWN


def _table_of(obj: object) -> dict[str, Any] | None:
    cls = type(obj)
    return attributes_of(obj) if _has_table(cls) else None


@per_class
def _has_table(cls: type) -> bool:
    return bool(cls.__dictoffset__) or issubclass(cls, threading.local)


@per_class
def _can_change(cls: type) -> bool:
    return bool(cls.__dictoffset__ or slots_of(cls) or container_base(cls) or cls in _FIELDS)


def _state_of(obj: Any) -> _State:
    cls = type(obj)
    table = _table_of(obj)
    fields = slot_values(obj) if slots_of(cls) else {}
    if cls in _FIELDS and (cls is not CellType or gc.get_referents(obj)):  # A cell may be empty.
        fields = {name: getattr(obj, name) for name in _FIELDS[cls]}
    elif issubclass(cls, type):
        fields = names_of(obj)
    contents = _flat_contents(obj) if container_base(cls) else None
    return _State(cls, table, dict.copy(table) if table else {}, fields, contents)


def _flat_contents(container: Any) -> list[Any]:
    """A mapping gives its keys, and then its values."""
    cls = type(container)
    base = container_base(cls)
    if issubclass(base, dict):
        return [*base.keys(container), *base.values(container)]
    return contents_of(container)


def _is_same(now: _State, then: _State) -> bool:
    return has_same_items(_flat(now), _flat(then))


def _flat(state: _State) -> list[object]:
    cls, table, attributes, fields, contents = state
    named = *attributes, *attributes.values(), *fields, *fields.values()
    return [cls, table, *named, *(contents or ())]


def _put_back(obj: Any, state: _State, now: _State) -> None:
    if now.cls is not state.cls:
        vars(object)["__class__"].__set__(obj, state.cls)
    if now.table is not state.table:
        compiled_base(state.cls).__setattr__(obj, "__dict__", state.table)
        now = _state_of(obj)
    for before, after in ((state.attributes, now.attributes), (state.fields, now.fields)):
        for name in after.keys() - before.keys():
            delete_attribute(obj, name)
        for name, value in before.items():
            if name not in after or after[name] is not value:
                is_name = before is state.fields and issubclass(state.cls, type)
                (_rename if is_name else set_attribute)(obj, name, value)
    if (contents := state.contents) is not None:
        half = len(contents) // 2
        is_mapping = issubclass(state.cls, dict)
        set_contents(
            obj, zip(contents[:half], contents[half:], strict=True) if is_mapping else contents
        )


def _rename(cls: type, field: str, name: object) -> None:
    vars(type)[field].__set__(cls, name)
