"""Objects by their attributes, and objects that pickle themselves."""

import collections
import contextlib
import copyreg
import operator
import threading
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ..parts import Parts
from ..program.objects import (
    ATOMS,
    compiled_base,
    container_base,
    contents_of,
    dict_of,
    is_hashed_by_value,
    per_class,
    set_attributes,
    set_contents,
    slot_values,
    slots_of,
)
from .stand_ins import Absence, attempt, failed_to_load, is_stand_in, spoil, stand_in

# In a worker: the classes whose objects came by their attributes, and so are the parent's twins.
COPIED_CLASSES: set[type] = set()

_VALUES = (tuple, str, bytes, int, float, complex)
# The compiled classes whose constructor takes all that they hold, and how to read that back.
_INITIALISED: dict[type, Callable[[Any], tuple[object, ...]]] = {
    property: operator.attrgetter("fget", "fset", "fdel", "__doc__"),
    classmethod: lambda method: (method.__func__,),
    staticmethod: lambda method: (method.__func__,),
    collections.defaultdict: lambda mapping: (mapping.default_factory,),
    collections.deque: lambda queue: ((), queue.maxlen),
}
_ERRORS: list[type] = [Exception, *Exception.__subclasses__(), *LookupError.__subclasses__()]
_INITIALISED |= {
    cls: operator.attrgetter("args")
    for cls in _ERRORS
    if cls.__module__ == "builtins" and cls.__basicsize__ == _ERRORS[0].__basicsize__
}
_TRANSPARENT = {object, dict, list, set, frozenset, collections.OrderedDict, threading.local}
_TRANSPARENT |= {*_VALUES, *_INITIALISED}
_HOOKS = (
    *("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__"),
    *("__getnewargs__", "__getnewargs_ex__"),
)


def is_transparent(cls: type) -> bool:
    """Whether we can read all that such an object holds."""
    return compiled_base(cls) in _TRANSPARENT


@per_class
def pickles_itself(cls: type) -> bool:
    """Whether code in Python has given the class a way to be pickled."""
    compiled = compiled_base(cls).__mro__
    owners = (vars(base) for base in cls.__mro__ if base not in compiled)
    has_hook = any(hook in members for members in owners for hook in _HOOKS)
    return has_hook or cls in copyreg.dispatch_table


def has_finalizer(cls: type) -> bool:
    return any(type(vars(base).get("__del__")) is FunctionType for base in cls.__mro__)


def state_of(obj: Any) -> tuple[Any, ...]:
    """All that a transparent object holds and can change, as `fill` takes it."""
    cls = type(obj)
    read_arguments = _INITIALISED.get(compiled_base(cls))
    return (
        dict_of(obj),
        slot_values(obj) if slots_of(cls) else None,
        read_arguments and read_arguments(obj),
        contents_of(obj) if container_base(cls) else None,
    )


def blank_parts(obj: Any) -> Parts:
    """The parts that make the object without its state."""
    cls = type(obj)
    base = compiled_base(cls)
    if base in _VALUES:
        return _blank, (cls, base.__getnewargs__(obj))
    if base in (classmethod, staticmethod):
        return _blank, (cls, (obj.__func__,))
    if base is frozenset:
        return _blank, (cls, ([*base.__iter__(obj)],))
    if not is_hashed_by_value(cls):
        return _blank, (cls,)
    # In a cycle, a set may need its hash before its state has loaded.
    attributes = (dict_of(obj) or {}) | slot_values(obj)
    atoms = {name: value for name, value in attributes.items() if type(value) in ATOMS}
    return _blank, (cls, (), atoms)


def _blank(cls: Any, value: tuple[object, ...] = (), early: dict[str, Any] | None = None) -> object:
    if is_stand_in(cls):
        return stand_in(cls, Absence("load-failed", "its class could not be sent"))
    COPIED_CLASSES.add(cls)
    obj = compiled_base(cls).__new__(cls, *value)
    if early:
        set_attributes(obj, early)
    return obj


def fill(obj: Any, state: tuple[Any, ...]) -> None:
    if is_stand_in(obj):
        return
    attributes, slots, arguments, contents, *_ = state
    if arguments:
        compiled_base(type(obj)).__init__(obj, *arguments)
    if attributes is not None:
        _adopt(obj, attributes)
    if slots:
        set_attributes(obj, slots)
    if contents:
        set_contents(obj, contents)


def _adopt(obj: object, attributes: dict[str, Any]) -> None:
    """Make this very dict the object's own, since others may hold it, as after `vars(args)`."""
    try:
        object.__setattr__(obj, "__dict__", attributes)
    except (AttributeError, TypeError):
        dict_of(obj).update(attributes)  # type: ignore[union-attr]


def guarded(cls: type, parts: Parts, dropped: dict[str, object] | None = None) -> Parts:
    """The same parts, which load as a stand-in if they fail.

    `dropped` has attributes that the parts leave out. The object gets those that it then lacks.
    """
    function, arguments, *rest = parts
    state, items, pairs, set_state = (*rest, None, None, None, None)[:4]
    creation = attempt, (cls, function, *arguments)
    if state is None and items is None and pairs is None and not dropped:
        return creation
    finishing = state, set_state, items and list(items), pairs and list(pairs), dropped
    return *creation, finishing, None, None, _finish


def _finish(obj: Any, rest: tuple[Any, ...]) -> None:
    """What unpickling does once the object is made."""
    if is_stand_in(obj):
        return
    state, set_state, items, pairs, dropped = rest
    try:
        for item in items or ():
            obj.append(item)
        for key, value in pairs or ():
            obj[key] = value
        if state is not None:
            (set_state or getattr(type(obj), "__setstate__", _set_state))(obj, state)
        if dropped and (attributes := dict_of(obj)) is not None:
            attributes.update(dropped | attributes)
    except Exception as error:
        with contextlib.suppress(TypeError):
            return spoil(obj, failed_to_load(error))
        raise


def _set_state(obj: object, state: Any) -> None:
    for attributes in state if isinstance(state, tuple) else [state]:
        set_attributes(obj, attributes or {})
