"""Sending functions and classes by value, where a worker cannot find them by name."""

import copyreg
import functools
import io
import logging
import pickle
import pkgutil
import sys
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, TypeVar, cast

import cloudpickle

from .by_name import CachedFunction, goes_by_name, is_definition
from .values import describe, is_tensor

Function = TypeVar("Function", bound=Callable[..., Any])

# What only cloudpickle can send. It has rules for some others too, which can go without it.
_CODE_TYPES = {*cloudpickle.Pickler.dispatch_table, functools.cached_property}
_CODE_TYPES -= {*copyreg.dispatch_table, MethodType, io.TextIOWrapper}
_CODE_TYPES -= {logging.Logger, logging.RootLogger}

# In __flags__, for all classes but those that an extension declares statically.
_HEAP_TYPE = 1 << 9


def from_lambda(fn: Function) -> Function:
    """A picklable callable that behaves as `fn`, or `fn` itself if it can reach a worker as it is.

    The code travels by value. What it captures is left to the pickler that sends it, so it is the
    worker's own dataset that a captured dataset refers to, and shared tensors stay shared. The
    pickle is for transport: it does not load under another version of Python.
    """
    if not callable(fn):
        raise TypeError(f"from_lambda: expected a callable, got {describe(fn)}")
    return cast(Function, PicklableFunction(fn)) if _holds_code(fn) else fn


def wrap_function(step: Function) -> Function:
    """`from_lambda` for functions alone: other callables keep their type and attributes."""
    return from_lambda(step) if isinstance(step, FunctionType | functools.partial) else step


class ByValuePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle, except that what a script defines at its top level still goes by name."""

    def reducer_override(self, obj: Any) -> Any:
        if is_definition(obj) and goes_by_name(obj):
            return NotImplemented
        if type(obj) is PicklableFunction:  # Here it needs no pickler of its own.
            return object.__new__, (PicklableFunction,), [obj.__wrapped__]
        if type(obj) is CachedFunction:
            return _cached, (obj.__wrapped__, obj.cache_parameters())
        if type(obj) is functools.cached_property:  # It holds a lock before Python 3.12.
            return functools.cached_property, (obj.func,), {"attrname": obj.attrname}
        is_static_type = issubclass(type(obj), type) and not obj.__flags__ & _HEAP_TYPE
        if is_static_type and (name := _importable_name(obj)):
            return pkgutil.resolve_name, (name,)
        return super().reducer_override(obj)


def _importable_name(cls: type) -> str | None:
    """For a type that cannot go by value, and misnames its module, as lmdb.open does."""
    for name, module in list(sys.modules.items()):
        if name != "__main__" and getattr(module, "__dict__", {}).get(cls.__name__) is cls:
            return f"{name}:{cls.__name__}"
    return None


def _cached(fn: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(fn)


class PicklableFunction:
    __wrapped__: Callable[..., Any]

    def __init__(self, fn: Callable[..., Any]) -> None:
        functools.update_wrapper(self, fn, updated=())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        binds = instance is not None and isinstance(self.__wrapped__, FunctionType)
        return MethodType(self, instance) if binds else self

    def __repr__(self) -> str:
        return f"from_lambda({self.__wrapped__!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PicklableFunction) and other.__wrapped__ == self.__wrapped__

    def __hash__(self) -> int:
        return hash(type(self))  # May be asked for before __setstate__, inside a cycle.

    def __deepcopy__(self, memo: dict[int, Any]) -> "PicklableFunction":
        return self  # As for any function.

    def __getstate__(self) -> tuple[bytes, list[Any]]:
        code = io.BytesIO()
        pickler = _CodePickler(code)
        pickler.dump(self.__wrapped__)
        return code.getvalue(), pickler.captured

    def __setstate__(self, state: Any) -> None:
        fn = state[0] if isinstance(state, list) else _CodeUnpickler(*state).load()
        PicklableFunction.__init__(self, fn)


class _CodePickler(ByValuePickler):
    """Pickles code and whatever holds code, and sets all other objects aside in `captured`."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.captured: list[Any] = []
        self._places: dict[int, int] = {}
        self._scaffolding: dict[int, object] = {}

    def reducer_override(self, obj: Any) -> Any:
        reduced = super().reducer_override(obj)
        if reduced is NotImplemented and not is_definition(obj):
            rule = self.dispatch_table.get(type(obj))
            reduced = rule(obj) if rule else obj.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        if isinstance(reduced, tuple):
            # The dicts that an object is taken apart into are read while it is rebuilt, so they
            # must be whole by then. Set aside, they might still be loading, as part of a cycle.
            for part in reduced[1 if is_definition(obj) else 2 : 3]:
                for piece in part if type(part) is tuple else [part]:
                    self._scaffolding[id(piece)] = piece
        return reduced

    def persistent_id(self, obj: Any) -> int | None:
        if id(obj) not in self._places:
            plain = obj is None or type(obj) in (bool, int, float, str, bytes, tuple)
            if plain or is_definition(obj) or id(obj) in self._scaffolding or _holds_code(obj):
                return None
            self._places[id(obj)] = len(self.captured)
            self.captured.append(obj)
        return self._places[id(obj)]


class _CodeUnpickler(pickle.Unpickler):
    def __init__(self, code: bytes, captured: list[Any]) -> None:
        super().__init__(io.BytesIO(code))
        self._captured = captured

    def persistent_load(self, place: int) -> Any:
        return self._captured[place]


class Discard:
    """A file for a pickler whose output is of no interest."""

    def write(self, data: Any) -> None:
        pass


class _CodeFound(Exception):
    pass


class _CodeFinder(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if not goes_by_name(obj) if is_definition(obj) else type(obj) in _CODE_TYPES:
            raise _CodeFound
        if type(obj) is PicklableFunction or is_tensor(obj):
            return tuple, ()
        if is_definition(obj):
            return NotImplemented
        try:
            return obj.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        except Exception:  # A lock, say: the outer pickler has a rule for it, or will say so.
            return tuple, ()


def _holds_code(obj: object) -> bool:
    """Whether `obj` is or contains something that only cloudpickle can send."""
    try:
        _CodeFinder(Discard(), pickle.HIGHEST_PROTOCOL).dump(obj)
    except _CodeFound:
        return True
    except (pickle.PicklingError, RecursionError):
        pass
    return False
