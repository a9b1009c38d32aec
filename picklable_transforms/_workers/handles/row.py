"""`Handle`, one row of the table of handles, and the helpers for writing a row."""

import dis
import inspect
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from ..parts import Parts


class CannotReopen(pickle.PicklingError):
    """A worker might not read what the parent reads. The message says why."""


@dataclass(frozen=True)
class Handle:
    """One kind of handle: how to recognise it, reopen it and advise on it."""

    # The name of the diagnosis's finding.
    kind: str
    # Classes, or names like "module:Class", which match once the module is imported. "package:*"
    # matches any other class of that package that fails to pickle.
    classes: tuple[str | type, ...]
    advice: str
    # Returns the parts that reopen an object, or NotImplemented to leave it to its own pickling. It
    # may raise CannotReopen.
    reopen: Callable[[Any], Parts] | None = None
    # For the codemod: each call that opens such a handle, with the arguments to suggest for it.
    openers: Mapping[str, str] = field(default_factory=dict)
    # For the codemod: the handle's methods whose result is a handle too.
    part_getters: tuple[str, ...] = ()
    # For PerProcess: whether a forked child should close the handle that it inherited.
    closes_after_fork: Callable[[Any], bool] | None = None
    # For PerProcess: whether a process may have a path open only once.
    opens_once: bool = False
    # For PerProcess: the keyword without which the class opens for writing.
    read_only_keyword: str | None = None
    # For the diagnosis: what the object's own pickle loses without an error, if anything.
    loss: Callable[[Any], str | None] | None = None


def package_of(cls: type) -> str:
    return str(cls.__module__).partition(".")[0]


def require(condition: object, reason: str) -> None:
    if not condition:
        raise CannotReopen(reason)


def by_constructor(
    obj: object,
    base: type,
    args: tuple[object, ...],
    options: Mapping[str, object] | None = None,
    then: Callable[[Any], object] | None = None,
) -> Parts:
    """Reopen as `base(*args, **options)` would, and call `then` on the result.

    A subclass stays that subclass, with its own attributes. Its constructor does not run again.
    """
    cls = type(obj)
    added = _attributes_added(obj, base) if cls is not base else None
    return _construct, (cls, base, args, options or {}, then), added or None


def _construct(
    cls: type,
    base: Any,
    args: tuple[object, ...],
    options: Mapping[str, object],
    then: Callable[[Any], object] | None,
) -> object:
    obj = base.__new__(cls)
    base.__init__(obj, *args, **options)
    if then:
        then(obj)
    return obj


def _attributes_added(obj: object, base: type) -> dict[str, object]:
    """The attributes of `obj` that the code of `base` never sets, and so would not make again."""
    members = (member for cls in base.__mro__ for member in vars(cls).values())
    functions = (inspect.unwrap(getattr(member, "fget", member)) for member in members)
    made = {
        step.argval
        for function in functions
        if isinstance(function, FunctionType)
        for step in dis.get_instructions(function)
        if step.opname == "STORE_ATTR"
    }
    return {name: value for name, value in vars(obj).items() if name not in made}
