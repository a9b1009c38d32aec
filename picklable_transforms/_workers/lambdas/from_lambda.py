"""`from_lambda`: code that travels by value through any pickler."""

import copyreg
import functools
import io
import logging
import pickle
import sys
import weakref
from collections import deque
from collections.abc import Callable
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import Any, TypeVar, cast

import cloudpickle

from ..parts import Call, Parts
from ..program.by_name import goes_by_name, is_definition
from .by_value import ByValuePickler, new_cell
from .library_objects import address_of, is_generator, library_addresses

Function = TypeVar("Function", bound=Callable[..., Any])

# The types that only cloudpickle can send: those in its table, less the ones that the outer pickler
# should handle.
_CODE_TYPES = {*cloudpickle.Pickler.dispatch_table, functools.cached_property}
_CODE_TYPES -= {*copyreg.dispatch_table, MethodType, io.TextIOWrapper}
_CODE_TYPES -= {logging.Logger, logging.RootLogger}


def from_lambda(fn: Function) -> Function:
    """A picklable callable that behaves as `fn`, or `fn` itself if it can reach a worker as it is.

    The code travels by value, so the pickle loads only under the same version of Python. The
    variables and globals that it uses are read when it is pickled, and are left to the pickler that
    sends it: a captured dataset is the worker's own dataset, and shared tensors stay shared. A
    library's objects, such as its global random generator, are the worker's own.

    Args:
        fn: A lambda, a nested function, or any callable that holds one.
    """
    if not callable(fn):
        raise TypeError(f"from_lambda: expected a callable, got {type(fn).__name__}")
    return cast(Function, PicklableFunction(fn)) if _needs_our_pickler(fn) else fn


# Set here, since `_helpers`, which publishes its neighbours, is slow to import.
from_lambda.__module__ = "picklable_transforms"


def wrap_function(step: Function) -> Function:
    """`from_lambda` for functions alone: other callables keep their type and attributes."""
    is_generator_method = isinstance(step, MethodType | BuiltinMethodType) and is_generator(
        step.__self__
    )
    is_function = is_generator_method or isinstance(step, FunctionType | functools.partial)
    return from_lambda(step) if is_function else step


class PicklableFunction:
    """What `from_lambda` returns: a callable that forwards to a function, and pickles its code."""

    # The function has a slot of its own, since `functools.wraps` overwrites `__wrapped__` and the
    # entries of `__dict__`.
    __slots__ = ("__dict__", "__weakref__", "_function")
    _function: Callable[..., Any]

    def __init__(self, fn: Callable[..., Any]) -> None:
        object.__setattr__(self, "_function", fn)
        names = (name for name in functools.WRAPPER_ASSIGNMENTS if hasattr(fn, name))
        vars(self).update({name: getattr(fn, name) for name in names}, __wrapped__=fn)

    # Attributes are kept on the function, so that they reach the worker with it.
    def __getattr__(self, name: str) -> Any:
        if name == "_function":  # The wrapper is still being unpickled.
            raise AttributeError(name)
        return getattr(self._function, name)

    def __setattr__(self, name: str, value: object) -> None:
        takes_attributes = not isinstance(self._function, MethodType | BuiltinMethodType)
        if takes_attributes:
            setattr(self._function, name, value)
        if name in vars(self) or not takes_attributes:
            vars(self)[name] = value

    def __delattr__(self, name: str) -> None:
        if name in vars(self):
            del vars(self)[name]
        else:
            delattr(self._function, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        binds = instance is not None and isinstance(self._function, FunctionType)
        return MethodType(self, instance) if binds else self

    def __repr__(self) -> str:
        return f"from_lambda({self._function!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PicklableFunction) and other._function == self._function

    def __hash__(self) -> int:
        # A constant, since a cycle in a pickle may need the hash before `__setstate__` has run.
        return hash(type(self))

    def __copy__(self) -> "PicklableFunction":
        return self  # `copy` returns a real function as it is too.

    def __deepcopy__(self, memo: dict[int, object]) -> "PicklableFunction":
        return self

    def __getstate__(self) -> tuple[bytes, list[object]]:
        code = io.BytesIO()
        pickler = _CodePickler(code)
        pickler.dump(self._function)
        return code.getvalue(), pickler.captured

    def __setstate__(self, state: Any) -> None:
        # A list comes from `parts`, and a tuple from `__getstate__`.
        fn = state[0] if isinstance(state, list) else _CodeUnpickler(*state).load()
        PicklableFunction.__init__(self, fn)

    def parts(self) -> Parts:
        """What to send to a pickler that handles code itself, in the form of `__reduce__`."""
        return object.__new__, (PicklableFunction,), [self._function]


class _EmptyCell:
    """Loads as an empty closure cell, so that wrapped functions that share a variable still do.

    Each real cell has one `_EmptyCell` for as long as a pickler holds on to it. The outer pickler
    therefore meets the same object again, and loads it only once.
    """

    def __init__(self, cell: CellType) -> None:
        self._cell = cell  # Keeps the cell alive, so that no other cell gets its id.

    def __reduce__(self) -> Parts:
        return new_cell, ()


_EMPTY_CELLS: weakref.WeakValueDictionary[int, _EmptyCell] = weakref.WeakValueDictionary()


class _CodePickler(ByValuePickler):
    """Pickles code and whatever holds code, and sets all other objects aside in `captured`."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, {PicklableFunction: PicklableFunction.parts})
        self.captured: list[object] = []
        self._captured_indices: dict[int, int] = {}
        self._inline_parts: dict[int, object] = {}

    def reducer_override(self, obj: Any) -> Any:
        reduced = super().reducer_override(obj)
        if reduced is NotImplemented and not is_definition(obj):
            rule = self.dispatch_table.get(type(obj))
            reduced = rule(obj) if rule else obj.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        if isinstance(reduced, tuple):
            # An object's state, and a definition's arguments, are read while it is rebuilt, so they
            # stay in this pickle. In `captured` they might still be loading, as part of a cycle.
            for part in reduced[1 if is_definition(obj) else 2 : 3]:
                for piece in part if type(part) is tuple else [part]:
                    self._inline_parts[id(piece)] = piece
        return reduced

    def persistent_id(self, obj: object) -> int | None:
        if type(obj) is CellType:
            obj = _EMPTY_CELLS.setdefault(id(obj), _EmptyCell(obj))
        if id(obj) not in self._captured_indices:
            is_plain = obj is None or type(obj) in (bool, int, float, str, bytes, tuple)
            stays_inline = is_definition(obj) or type(obj) is Call or id(obj) in self._inline_parts
            if is_plain or stays_inline or _needs_our_pickler(obj):
                return None
            self._captured_indices[id(obj)] = len(self.captured)
            self.captured.append(obj)
        return self._captured_indices[id(obj)]


class _CodeUnpickler(pickle.Unpickler):
    def __init__(self, code: bytes, captured: list[object]) -> None:
        super().__init__(io.BytesIO(code))
        self._captured = captured

    def persistent_load(self, index: int) -> object:
        return self._captured[index]


class Discard:
    """A file for a pickler whose output is of no interest."""

    def write(self, data: object) -> None:
        pass


class _NeedsOurPickler(Exception):
    """Raised by `_CodeDetector`, to stop at its first find."""


class _CodeDetector(pickle.Pickler):
    """Walks an object as pickle would, looking for what `_needs_our_pickler` describes."""

    def __init__(self, root: object) -> None:
        super().__init__(Discard(), pickle.HIGHEST_PROTOCOL)
        self._tensor = getattr(sys.modules.get("torch"), "Tensor", ())
        # A captured dataset must stay the worker's own dataset, whatever generator it holds.
        is_iterable = hasattr(type(root), "__getitem__") or hasattr(type(root), "__iter__")
        self._detects_generators = not is_iterable or isinstance(root, dict | list | set | deque)

    def reducer_override(self, obj: object) -> Parts | str:
        if is_definition(obj):
            if goes_by_name(obj):
                return NotImplemented
            raise _NeedsOurPickler
        if type(obj) in _CODE_TYPES:
            raise _NeedsOurPickler
        if type(obj) is PicklableFunction or isinstance(obj, self._tensor):
            return tuple, ()
        belongs_to_library = address_of(obj) is not None
        if belongs_to_library and self._detects_generators and is_generator(obj):
            raise _NeedsOurPickler
        try:
            return obj.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        except Exception:
            if belongs_to_library:  # A standard stream, for example.
                raise _NeedsOurPickler from None
            # The outer pickler has a rule for this object, such as a lock, or will report it.
            return tuple, ()


def _needs_our_pickler(obj: object) -> bool:
    """Whether `obj` is or holds code that cannot be imported, or a library's uncopyable object.

    A library's random generator counts as uncopyable, since a copy would never be reseeded.
    """
    if is_definition(obj):
        return not goes_by_name(obj)
    if id(obj) in library_addresses() and address_of(obj):
        return True
    try:
        _CodeDetector(obj).dump(obj)
    except _NeedsOurPickler:
        return True
    except (pickle.PicklingError, RecursionError):
        pass
    return False
