"""What a function or class holds, where it was defined, and who calls it."""

import inspect
import sys
from collections.abc import Iterator
from types import FunctionType, MappingProxyType
from typing import Any

from ...upstream.cpython import ABC_CACHE
from ..program.by_name import CachedFunction, is_definition, is_imported_from_script
from ..program.bytecode import captured_by
from ..program.modules import MAIN_NAMES, is_library
from ..program.namespaces import Place

CONSTRUCTORS = ("__init__", "__post_init__")
# Where a decorator or descriptor keeps the function that it was given.
INNER_FUNCTIONS = ("__wrapped__", "fget", "fset", "func")


def is_users_wrapper(value: object) -> bool:
    """Whether the user's own decorator made this function, whose name is then the wrapped one's."""
    is_wrapper = isinstance(value, FunctionType) and "__wrapped__" in vars(value)
    return is_wrapper and not is_library(value.__globals__.get("__name__"))  # type: ignore[attr-defined]


def is_non_model_class(value: Any) -> bool:
    """Whether `value` is a class, other than a subclass of `torch.nn.Module`."""
    module = getattr(sys.modules.get("torch.nn"), "Module", ())
    return issubclass(type(value), type) and not issubclass(value, module)


def is_cached_getter(definition: Any) -> bool:
    """Whether this is a cached function without arguments that has been called.

    The result of such a function, as of `get_settings()`, is a global in all but name.
    """
    is_cached = type(definition) is CachedFunction
    code = getattr(definition.__wrapped__, "__code__", None) if is_cached else None
    if code is None or code.co_freevars:
        return False
    return not any(inspect.getargs(code)) and definition.cache_info().currsize == 1


def values_hidden_in(fn: object) -> Iterator[object]:
    """The values in the closure of `fn`, and its overloads if it is a singledispatch function.

    A dataclass's constructor, for one, keeps the default factories in its closure.
    """
    if isinstance(fn, FunctionType):
        yield from captured_by(fn).values()
        if isinstance(registry := vars(fn).get("registry"), MappingProxyType):
            yield from registry.values()


def is_defined_at(place: Place, value: object) -> bool:
    """Whether `value` is what the `def` or `class` statement of this name makes, at import."""
    if is_users_wrapper(value) or not place.home.is_importable:
        return False
    if not is_definition(value):  # It may be a property, or a decorator's object.
        stored = getattr(value, "__dict__", {}) if type(value).__dictoffset__ else {}
        if isinstance(value, property | classmethod | staticmethod):
            stored = {name: getattr(value, name, None) for name in INNER_FUNCTIONS}
        inner = next(filter(None, (stored.get(name) for name in INNER_FUNCTIONS)), None)
        return is_definition(inner) and is_defined_at(place, inner)
    path = tuple(name for name in place.path if name not in INNER_FUNCTIONS)
    module = "__main__" if value.__module__ in MAIN_NAMES else value.__module__
    is_here = (module, value.__qualname__) == (place.home.name, ".".join(path))
    return is_here and (module != "__main__" or is_imported_from_script(place.path[0]))


def is_reserved(name: str) -> bool:
    """Whether Python, abc, enum or dataclasses may use this name on a class for themselves."""
    return name.startswith("_") and name.endswith(("_", ABC_CACHE))


def is_called_from_outside(cls: type, name: str) -> bool:
    """Whether Python or a library may call this method, though the user's code never names it.

    Special methods count, as do those that a library's base class declares. Constructors do not.
    """
    libraries = (base for base in cls.__mro__ if is_library(base.__module__))
    is_declared = is_reserved(name) or any(name in vars(base) for base in libraries)
    return is_declared and name not in CONSTRUCTORS
