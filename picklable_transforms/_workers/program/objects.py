"""Reading and writing what an object stores, without running any of its own code."""

import contextlib
import functools
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from types import (
    BuiltinFunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    WrapperDescriptorType,
)
from typing import Any, TypeVar

from ..._compat.cpython import class_namespace

ATOMS = frozenset([type(None), bool, int, float, str, bytes])
CONTAINERS: tuple[Any, ...] = (OrderedDict, dict, list, set, deque)

_IMMUTABLE_TYPE = 1 << 8  # A bit of `__flags__`.

Answer = TypeVar("Answer")


def per_class(question: Callable[[Any], Answer]) -> Callable[[Any], Answer]:
    """Remember the answer for each class."""
    return functools.lru_cache(maxsize=8192)(question)


def is_immutable(cls: type) -> bool:
    return bool(cls.__flags__ & _IMMUTABLE_TYPE)


@per_class
def is_hashed_by_value(cls: type) -> bool:
    owner = next(base for base in cls.__mro__ if "__hash__" in vars(base))
    return owner is not object and vars(owner)["__hash__"] is not None


def all_classes() -> list[type]:
    classes: list[Any] = [object]
    for cls in classes:
        subclasses: list[type] = type.__subclasses__(cls)
        classes += (sub for sub in subclasses if sub.__bases__[0] is cls)
    return classes


def is_compiled(cls: type) -> bool:
    """Whether compiled code defines the class, so that its objects may hold more than we see."""
    if is_immutable(cls):
        return True
    members = vars(cls)
    if type(new := members.get("__new__")) is BuiltinFunctionType and new.__self__ is cls:
        return True
    kinds = (MethodDescriptorType, WrapperDescriptorType)
    return any(type(member) in kinds and member.__objclass__ is cls for member in members.values())


@per_class
def compiled_base(cls: Any) -> Any:
    """The compiled class that lays out the objects of `cls`. For most classes it is `object`."""
    while not is_compiled(cls):
        cls = cls.__base__
    return cls


@per_class
def slots_of(cls: type) -> dict[str, Any]:
    """The descriptor of each name in the `__slots__` of a class and its bases."""
    return {
        name: member
        for base in reversed(cls.__mro__)
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if type(member) is MemberDescriptorType and member.__objclass__ is base
    }


@per_class
def member_names(cls: type) -> list[str]:
    """The names of the slots, and of the fields of built-in types such as partial."""
    members = (member for base in cls.__mro__ for member in vars(base).items())
    return [name for name, value in members if type(value) is MemberDescriptorType]


def dict_of(obj: Any) -> dict[str, Any] | None:
    """The object's own `__dict__`, if it has one. A thread-local gives this thread's."""
    cls = type(obj)
    if issubclass(cls, type):
        return class_namespace(obj)
    if issubclass(cls, threading.local):
        return threading.local.__getattribute__(obj, "__dict__")
    return object.__getattribute__(obj, "__dict__") if cls.__dictoffset__ else None


def names_of(cls: type) -> dict[str, str]:
    """A class keeps these outside its namespace."""
    return {field: vars(type)[field].__get__(cls) for field in ("__name__", "__qualname__")}


def slot_values(obj: object) -> dict[str, Any]:
    values = {}
    cls = type(obj)
    for name, slot in slots_of(cls).items():
        with contextlib.suppress(AttributeError):  # The slot is empty.
            values[name] = slot.__get__(obj)
    return values


def set_attribute(obj: Any, name: str, value: object) -> None:
    cls = type(obj)
    if issubclass(cls, type):
        _set_class_attribute(obj, name, value)
    elif name in slots_of(cls):
        slots_of(cls)[name].__set__(obj, value)
    elif _is_field(cls, name) or (attributes := dict_of(obj)) is None:
        object.__setattr__(obj, name, value)
    else:
        attributes[name] = value


def set_attributes(obj: object, values: dict[str, object]) -> None:
    for name, value in values.items():
        set_attribute(obj, name, value)


def delete_attribute(obj: Any, name: str) -> None:
    if issubclass(type(obj), type):
        compiled_base(type(obj)).__delattr__(obj, name)
    elif name in (attributes := dict_of(obj) or {}):
        del attributes[name]
    else:
        object.__delattr__(obj, name)


def _is_field(cls: type, name: str) -> bool:
    """Whether compiled code stores this attribute, as it does a function's `__defaults__`."""
    members = (vars(base).get(name) for base in compiled_base(cls).__mro__)
    return name.startswith("__") and any(hasattr(member, "__set__") for member in members)


def _set_class_attribute(cls: type, name: str, value: object) -> None:
    metaclass: type = type(cls)
    if name in _intercepted_by(metaclass):
        class_namespace(cls)[name] = value
    else:
        compiled_base(metaclass).__setattr__(cls, name, value)


@per_class
def _intercepted_by(metaclass: type) -> set[str]:
    """The names that setting does not store in a class, such as a property called `__name__`."""
    members = (item for base in metaclass.__mro__ for item in vars(base).items())
    names = {name for name, member in members if hasattr(member, "__set__")}
    return names - {"__abstractmethods__"}


@per_class
def container_base(cls: type) -> Any:
    """The built-in container that `cls` is or derives from, or None."""
    return next((base for base in CONTAINERS if issubclass(cls, base)), None)


def contents_of(container: Any) -> list[Any]:
    """The members, or a mapping's pairs of key and value."""
    cls = type(container)
    base = container_base(cls)
    return list(base.items(container) if issubclass(base, dict) else base.__iter__(container))


def set_contents(container: Any, contents: Iterable[Any]) -> None:
    cls = type(container)
    base = container_base(cls)
    base.clear(container)
    if base is OrderedDict:  # Its `update` would call a subclass's `__setitem__`.
        for key, value in contents:
            base.__setitem__(container, key, value)
    else:
        (base.update if base in (dict, set) else base.extend)(container, contents)
