"""Which objects of the user's modules a kept interpreter can keep: code, and small plain data.

Both processes can see any change to such an object, and a worker can undo it.
"""

import collections
import functools
import gc
import re
import sys
import types
from collections.abc import Callable, Container
from types import FunctionType
from typing import Any

from ..._compat.cpython import ABC_CACHE, has_same_items
from ..libraries.watch import Watch, attributes_of, in_groups
from ..program.modules import is_library
from ..program.objects import (
    ATOMS,
    compiled_base,
    is_compiled,
    names_of,
    per_class,
    slot_values,
    slots_of,
)
from .instances import has_finalizer, pickles_itself

# For a global, a container and a string. More is data, which an idle interpreter must not hold.
_MOST_OBJECTS, _MOST_PARTS, _MOST_BYTES = 100_000, 10_000, 1 << 16

_CONTAINERS = {dict, list, tuple, frozenset, collections.OrderedDict, collections.defaultdict}
_CONTAINERS |= {collections.deque}
_WRAPPERS = {property, classmethod, staticmethod, functools.partial, types.MethodType}
_WRAPPERS |= {types.CellType, types.MappingProxyType, types.GenericAlias, types.UnionType}
_CONSTANTS = {*ATOMS, complex, range, re.Pattern, types.CodeType, types.EllipsisType}
_CONSTANTS |= {types.GetSetDescriptorType, types.MemberDescriptorType}


class SettledObjects:
    """Those that `roots` lead to. One that leads to anything else, or to a `restless` one, is not.

    The search ends at each object that `is_given` accepts, which a worker has in any case.
    """

    def __init__(
        self, roots: list[object], is_given: Callable[[Any], bool], restless: Container[int]
    ) -> None:
        self._found: dict[int, tuple[object, list[Any] | None]] = {}
        holders: dict[int, list[int]] = collections.defaultdict(list)
        unsettled: set[int] = set()
        for root in roots:
            waiting, last = [root], len(self._found) + _MOST_OBJECTS
            for obj in waiting:  # The list grows.
                if (key := id(obj)) in self._found or key in unsettled:
                    continue
                is_over = len(self._found) > last
                if is_given(obj) or (_is_constant(obj) and not is_over):
                    self._found[key] = obj, None
                elif is_over or key in restless or (parts := _parts_of(obj)) is None:
                    unsettled.add(key)
                else:
                    self._found[key] = obj, parts
                    for part in parts:
                        holders[id(part)].append(key)
                    waiting += parts
        spreading = [*unsettled]
        for key in spreading:  # The list grows.
            spreading += [
                holder for holder in holders.pop(key, ()) if self._found.pop(holder, None)
            ]
        changeable = [obj for obj, parts in self._found.values() if parts is not None]
        self._watches = [(Watch(group), group) for group in in_groups(changeable)]

    def __contains__(self, key: object) -> bool:
        return key in self._found

    def changed(self) -> list[object]:
        groups = (group for watch, group in self._watches if watch.has_changed())
        return [obj for group in groups for obj in group if self._has_changed(obj)]

    def _has_changed(self, obj: object) -> bool:
        parts = _parts_of(obj)
        return parts is None or not has_same_items(parts, self._found[id(obj)][1] or [])


def _is_constant(obj: object) -> bool:
    return type(obj) in _CONSTANTS and sys.getsizeof(obj) <= _MOST_BYTES


def _parts_of(obj: Any) -> list[Any] | None:
    """All that `obj` holds, or None if it is of another kind."""
    cls = type(obj)
    if cls is set:  # Undoing a change would not bring its order back. A dataclass has an empty one.
        return None if obj else []
    if cls is FunctionType:
        if "__main__" in obj.__code__.co_names:  # The script's economy has to see it.
            return None
        getattr(obj, "__annotate__", None) or obj.__annotations__  # They are made on first use.
    elif issubclass(cls, type):
        if is_compiled(obj):
            return None
        members = {name: member for name, member in vars(obj).items() if name != ABC_CACHE}
        return [cls, obj.__bases__, *names_of(obj).values(), *members, *members.values()]
    # A watch would not see a value move into an empty slot.
    elif not _is_plain(cls) or len(slot_values(obj)) < len(slots_of(cls)):
        return None
    table = attributes_of(obj) if cls.__dictoffset__ else None
    parts = [*gc.get_referents(obj), table, *(dict.keys(obj) if issubclass(cls, dict) else ())]
    return parts if len(parts) <= _MOST_PARTS else None


@per_class
def _is_plain(cls: type) -> bool:
    if cls in _CONTAINERS or cls in _WRAPPERS:
        return True
    # Hashing it while it loads might need a global that comes later.
    own = [vars(base) for base in cls.__mro__ if not is_library(base.__module__)]
    has_own_hash = any(members.get("__hash__") for members in own)
    goes_by_attributes = own or cls.__module__ == "typing" or not pickles_itself(cls)
    is_transparent = cls not in ATOMS and compiled_base(cls) in {object, int, str, *_CONTAINERS}
    return is_transparent and bool(goes_by_attributes) and not (has_own_hash or has_finalizer(cls))
