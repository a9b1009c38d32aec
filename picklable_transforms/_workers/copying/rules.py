"""How each object is taken apart for a worker."""

from __future__ import annotations

import functools
import logging
import pickle
import warnings
from collections.abc import Callable, Container
from types import BuiltinFunctionType, ModuleType
from typing import Any

import numpy as np

from ..._compat import is_class
from ..._compat.contexts import PACKAGES
from ..._compat.processes import (
    attributes_to_copy,
    compiled_lock_parts,
    is_c_class,
    is_compiled_lock_class,
    is_connection_class,
    is_fork_only_lock,
    is_lock_class,
    is_process_class,
)
from ..._compat.pytorch import wrapped_datapipe
from ..handles.row import CannotReopen, package_of, require
from ..handles.table import row_of, row_of_unpicklable
from ..handles.threads import FORK_ONLY_ADVICE
from ..lambdas.from_lambda import Discard, PicklableFunction
from ..libraries.exempt import is_host, is_left_to_torch
from ..memory.arrays import Memory
from ..memory.spawning import is_pickled_per_worker, reducers
from ..memory.tensors import is_cpu_storage
from ..parts import Parts
from ..program.by_name import is_definition, look_up
from ..program.modules import globals_of, is_library
from ..program.objects import dict_of
from .builtin_types import RULES
from .instances import blank_parts, fill, guarded, is_transparent, pickles_itself, state_of
from .stand_ins import Absence, is_stand_in

# Returns the parts to send for an object, or NotImplemented to leave it to the usual rules.
Substitute = Callable[[object], Parts]
Rule = Callable[[Any], Any]

_MOST_FOREIGN_BYTES = 16 << 20

FORK_ONLY = Absence("start-method", "it was made for the fork start method", FORK_ONLY_ADVICE)


def absence_of(obj: object, error: Exception) -> Absence:
    """What to say of an object whose rule raised `error`."""
    if is_fork_only_lock(obj):
        return FORK_ONLY
    is_ours = isinstance(error, pickle.PicklingError)
    reason = str(error) if is_ours else f"pickling it raised {type(error).__name__}: {error}"
    row = row_of_unpicklable(type(obj))
    return Absence(row.kind, reason, row.advice) if row else Absence("unpicklable", reason)


class Rules:
    """Gives the parts of any object but a class, a function or a module. Raises if it has none.

    `is_sendable` is None during a rehearsal, which must not begin another.
    """

    def __init__(self, is_sendable: Callable[[object], bool] | None, memory: Memory) -> None:
        self._is_sendable = is_sendable
        self._memory = memory
        self._reducers = reducers()
        # Its rules are not bound to it: such a cycle would keep the user's objects alive.
        self._rules: dict[type, Callable[[Rules, Any], Any]] = {}

    def parts_of(self, obj: object) -> Any:
        if is_stand_in(obj):
            require(self._is_sendable, "it is a stand-in")
            return self.by_own_pickling(obj)  # This is a use of it.
        cls = type(obj)
        if cls not in self._rules:
            self._rules[cls] = self._rule_for(cls)
        return self._rules[cls](self, obj)

    def _rule_for(self, cls: type) -> Callable[[Rules, Any], Any]:
        if cls in RULES:
            return _trying(RULES[cls])
        if cls is PicklableFunction:
            return _trying(PicklableFunction.parts)
        # What holds a process cannot work without it, and so fails its rehearsal.
        if is_host(cls.__module__) or (is_process_class(cls) and not self._is_sendable):
            return _trying(_refuse)
        if is_process_class(cls):
            return Rules._as_process
        if is_lock_class(cls) or is_compiled_lock_class(cls):
            return Rules._as_lock
        if is_connection_class(cls):  # It is closed, as an open one travels separately.
            return Rules._by_attributes
        if is_class(cls, "numpy", "ndarray"):
            return _trying(self._memory.array_parts)
        if is_class(cls, "torch", "Tensor"):
            return _trying(self._memory.tensor_parts)
        if is_class(cls, "torch", "UntypedStorage"):
            return _trying(self._memory.storage_parts)
        if is_c_class(cls):
            return _trying(self._memory.c_view_parts)
        if cls is memoryview:
            return _trying(self._memory.memoryview_parts)
        if (row := row_of(cls)) and row.reopen:
            return _trying(functools.partial(_reopening, row.reopen))
        if not is_transparent(cls) or cls in self._reducers:
            return Rules.by_own_pickling
        # A logger pickles as its name, and an annotation as an expression, which loses their state.
        is_known = issubclass(cls, logging.Logger) or str(cls.__module__).startswith("typing")
        if is_known or not pickles_itself(cls):
            return Rules._by_attributes
        # These pickle themselves for this very purpose, and so do their subclasses.
        if any(package_of(base) in PACKAGES for base in cls.__mro__):
            return Rules._as_its_library_would
        # Pillow's pickling would load an image that is still being read from its file.
        if not is_library(cls.__module__) or is_class(cls, "PIL.ImageFile", "ImageFile"):
            return Rules._as_under_fork
        # A class that a library made at run time has no name, so its pickle would give another.
        return Rules._as_its_library_would if look_up(cls) is cls else Rules._as_under_fork

    def _by_attributes(self, obj: object) -> Parts:
        return *blank_parts(obj), state_of(obj), None, None, fill

    def _as_process(self, process: object) -> Parts:
        state = attributes_to_copy(process), *state_of(process)[1:]
        return *blank_parts(process), state, None, None, fill

    def _as_lock(self, lock: object) -> Parts:
        """Its own pickling would part it from those of its methods that are held elsewhere."""
        require(not is_fork_only_lock(lock), FORK_ONLY.reason)
        cls = type(lock)
        if is_lock_class(cls):
            return self._by_attributes(lock)
        return guarded(cls, compiled_lock_parts(lock))

    def _as_under_fork(self, obj: object) -> Any:
        """A fork calls no `__getstate__`. Here it is called only if it has a reason to exist."""
        if not self._is_sendable:
            return tuple, ()
        return (
            self._by_attributes(obj)
            if self._is_sendable(state_of(obj))
            else self.by_own_pickling(obj)
        )

    def _as_its_library_would(self, obj: object) -> Any:
        """Some libraries refuse to pickle an object only so that nobody stores it."""
        try:
            return self.by_own_pickling(obj)
        except Exception:
            if self._is_sendable and not self._is_sendable(state_of(obj)):
                raise
            return self._by_attributes(obj)

    def by_own_pickling(self, obj: Any) -> Any:
        """A library knows best how to rebuild its objects, whose state may be in compiled code."""
        cls = type(obj)
        if (pipe := wrapped_datapipe(obj)) is not None:
            return cls, (pipe,)  # DataLoader's wrapper would send its DataPipe by plain pickle.
        # torch's rule for a tensor would move it to shared memory.
        reducer = None if is_class(cls, "torch", "Tensor") else self._reducers.get(cls)
        parts = reducer(obj) if reducer else cls.__reduce_ex__(obj, pickle.HIGHEST_PROTOCOL)  # type: ignore[call-arg]
        if isinstance(parts, str):
            return parts
        return guarded(cls, parts, self._dropped(obj, parts) if cls.__dictoffset__ else None)

    def _dropped(self, obj: object, parts: Parts) -> dict[str, object]:
        """The attributes that an object's own pickling may leave out, and that can be sent."""
        if not self._is_sendable:
            return {}
        state = parts[2] if len(parts) > 2 and type(parts[2]) is dict else ()
        others = {name: value for name, value in (dict_of(obj) or {}).items() if name not in state}
        return {name: value for name, value in others.items() if self._is_sendable(value)}


def _trying(rule: Rule) -> Callable[[Rules, Any], Any]:
    """`rule` may give NotImplemented, to leave an object to its own pickling."""

    def parts_of(rules: Rules, obj: object) -> Any:
        parts = rule(obj)
        return rules.by_own_pickling(obj) if parts is NotImplemented else guarded(type(obj), parts)

    return parts_of


def _reopening(reopen: Rule, handle: object) -> Any:
    parts = reopen(handle)
    return parts if parts is NotImplemented else (_quietly, (parts[0], *parts[1]), *parts[2:])


def _quietly(function: Callable[..., object], *args: object) -> object:
    """The parent has shown the warnings that opening a handle gives."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*args)


def _refuse(obj: object) -> None:
    raise CannotReopen("it belongs to the process that made it")


class Rehearsal(pickle.Pickler):
    """Tells whether an object would arrive with no stand-in in it. It does not look into code."""

    def __init__(self, known: Container[int], imported: Container[str]) -> None:
        self._known, self._imported = known, imported
        self._rules = Rules(None, Memory(is_shared=False))
        self._sizes: list[int] = []
        count = functools.partial(_count_buffer, self._sizes)
        super().__init__(Discard(), pickle.HIGHEST_PROTOCOL, buffer_callback=count)

    def is_sendable(self, obj: object) -> bool:
        if id(obj) in self._known:
            return True
        self._sizes[:] = [0]
        try:
            self.dump(obj)
        except Exception:
            self.clear_memo()  # It may list the culprit.
            return False
        return True

    def reducer_override(self, obj: Any) -> Any:
        if obj is tuple:
            return NotImplemented
        if id(obj) in self._known:
            return tuple, ()
        if is_definition(obj) or issubclass(type(obj), ModuleType):
            home = globals_of(obj).get("__name__") or obj.__module__
            require(home in self._imported or not is_left_to_torch(home), "it is not imported")
            return tuple, ()
        require(not is_class(type(obj), "socket", "socket"), "workers would share one connection")
        is_numbers = issubclass(type(obj), np.ndarray) and not obj.dtype.hasobject
        is_memory = is_numbers or is_cpu_storage(obj)
        if is_memory or is_pickled_per_worker(obj) or type(obj) is BuiltinFunctionType:
            return tuple, ()
        parts = self._rules.parts_of(obj)
        return (tuple, ()) if isinstance(parts, str) else parts


def _count_buffer(total: list[int], buffer: pickle.PickleBuffer) -> None:
    """A library's large buffers may be a mapped file, as Arrow's are, which must not be copied."""
    total[0] += buffer.raw().nbytes
    require(total[0] < _MOST_FOREIGN_BYTES, "it is too large to copy for no reason")
