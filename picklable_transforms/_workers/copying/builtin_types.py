"""One rule for each of Python's own types that pickle refuses, or does not bring over whole."""

import contextlib
import contextvars
import csv
import functools
import gc
import io
import marshal
import sys
import types
import typing
import weakref
from collections import OrderedDict
from collections.abc import Callable
from types import (
    CellType,
    CodeType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
)
from typing import Any

from ..._compat.cpython import cached_calls, lazy_import_source
from ..libraries.settings import options_of
from ..parts import Parts
from ..program.by_name import CachedFunction

# The class of each view, with the method that gives it.
DICT_VIEWS = {
    type(getattr(mapping, kind)()): kind
    for mapping in (dict[str, str](), OrderedDict[str, str]())
    for kind in ("keys", "values", "items")
}


def _then(parts: Parts, finish: Callable[[Any, Any], object], state: object) -> Parts:
    """An object is made before what it holds, which may refer back to it."""
    return *parts, state, None, None, finish


def _set_fields(obj: object, fields: dict[str, object]) -> None:
    for name, value in fields.items():
        setattr(obj, name, value)


def _cell_parts(cell: CellType) -> Parts:
    with contextlib.suppress(ValueError):  # The variable is not bound yet.
        return _then((_new_cell, ()), _set_fields, {"cell_contents": cell.cell_contents})
    return _new_cell, ()


def _new_cell() -> CellType:
    return CellType()


def _cache_parts(cached: Any) -> Parts:
    state = cached.__wrapped__, cached_calls(cached), vars(cached)
    return _then((_new_cache, (cached.cache_parameters(),)), _fill_cache, state)


def _new_cache(parameters: dict[str, Any]) -> object:
    """Only a call can fill a cache, so it wraps a `partial`, whose function can be exchanged."""
    return functools.lru_cache(**parameters)(functools.partial(print))


def _fill_cache(cached: Any, state: tuple[Any, ...]) -> None:
    function, calls, attributes = state
    exchange = cached.__wrapped__.__setstate__
    for args, kwargs, result in calls:
        exchange((_first, (result,), {}, None))
        cached(*args, **kwargs)
    exchange((function, (), {}, None))
    vars(cached).clear()
    vars(cached).update(attributes)


def _first(result: object, /, *args: object, **kwargs: object) -> object:
    return result


def _variable_parts(variable: contextvars.ContextVar[object]) -> Parts:
    options, state = {}, None
    with contextlib.suppress(LookupError):
        options["default"] = contextvars.Context().run(variable.get)
    if variable in contextvars.copy_context():
        state = [variable.get()]
    return _then((_new_variable, (variable.name, options)), _set_variable, state)


def _new_variable(name: str, options: dict[str, Any]) -> object:
    return contextvars.ContextVar(name, **options)


def _set_variable(variable: contextvars.ContextVar[object], state: list[object]) -> None:
    variable.set(*state)


def _reference_parts(reference: weakref.ref[object]) -> Parts:
    return _new_reference, (reference(),)


def _new_reference(target: object) -> object:
    return weakref.ref(set[object]() if target is None else target)  # A new set dies at once.


def _weak_collection_parts(collection: Any) -> Parts:
    contents = list(collection.items() if hasattr(collection, "items") else collection)
    return _then((type(collection), ()), type(collection).update, contents)


def _new_method(function: Any, owner: object) -> MethodType:
    return MethodType(function, owner)


def _new_proxy(mapping: Any) -> object:
    return MappingProxyType(mapping)


def _view_parts(kind: str, view: object) -> Parts:
    (mapping,) = gc.get_referents(view)
    base = OrderedDict if isinstance(mapping, OrderedDict) else dict
    return getattr(base, kind), (mapping,)


def _descriptor_parts(descriptor: Any) -> Parts:
    return _member, (descriptor.__objclass__, descriptor.__name__)


def _member(cls: type, name: str) -> object:
    return vars(cls)[name]


def _type_parts(variable: Any) -> Parts:
    names = ("bound", "covariant", "contravariant", "infer_variance", "default")
    given = {name: getattr(variable, f"__{name}__", None) for name in names}
    options = {name: value for name, value in given.items() if value}
    cls: Callable[..., object] = type(variable)
    make = functools.partial(cls, **options)
    return make, (variable.__name__, *getattr(variable, "__constraints__", ()))


def _writer_parts(writer: Any) -> Parts:
    (write,) = (
        part for part in gc.get_referents(writer) if callable(part) and not isinstance(part, type)
    )
    return _new_writer, (write, options_of(writer.dialect))


def _new_writer(write: object, options: dict[str, Any]) -> object:
    return csv.writer(types.SimpleNamespace(write=write), **options)


def _new_lazy_import(source: str) -> object:
    namespace: dict[str, object] = {"__builtins__": __builtins__}
    exec(source, namespace)
    return list(namespace.values())[-1]


RULES: dict[Any, Callable[[Any], Parts]] = {
    CodeType: lambda code: (marshal.loads, (marshal.dumps(code),)),
    CellType: _cell_parts,
    CachedFunction: _cache_parts,
    MethodType: lambda method: (_new_method, (method.__func__, method.__self__)),
    MappingProxyType: lambda proxy: (_new_proxy, tuple(gc.get_referents(proxy))),
    GetSetDescriptorType: _descriptor_parts,
    MemberDescriptorType: _descriptor_parts,
    contextvars.ContextVar: _variable_parts,
    type(csv.writer(io.StringIO())): _writer_parts,
    weakref.ref: _reference_parts,
    weakref.ProxyType: lambda proxy: (weakref.proxy, (proxy.__repr__.__self__,)),
    weakref.WeakMethod: lambda reference: (weakref.WeakMethod, (reference(),)),
    weakref.WeakSet: _weak_collection_parts,
    weakref.WeakKeyDictionary: _weak_collection_parts,
    weakref.WeakValueDictionary: _weak_collection_parts,
}
RULES |= {cls: functools.partial(_view_parts, kind) for cls, kind in DICT_VIEWS.items()}
if sys.version_info >= (3, 12):  # Before, these were ordinary objects.
    RULES |= dict.fromkeys([typing.TypeVar, typing.ParamSpec, typing.TypeVarTuple], _type_parts)
if sys.version_info >= (3, 15):
    RULES[types.LazyImportType] = lambda lazy: (_new_lazy_import, (lazy_import_source(lazy),))
