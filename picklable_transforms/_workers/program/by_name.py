"""Whether a plain spawned worker can find a function or class by its name."""

import functools
import sys
from types import BuiltinFunctionType, FunctionType
from typing import TypeAlias, TypeGuard

from .main_guard import names_a_worker_sees
from .modules import MAIN_NAMES, is_importable, parse, script_file

CachedFunction = type(functools.cache(len))
# To a type checker, a cached function passes for a function.
Definition: TypeAlias = type | FunctionType


def is_definition(obj: object) -> TypeGuard[Definition]:
    """Whether `obj` is a function or class, which pickle sends as a name and not as contents."""
    return issubclass(type(obj), (type, FunctionType, CachedFunction))


def look_up(definition: Definition | BuiltinFunctionType) -> object:
    """What the name of `definition` stands for now, or None."""
    found: object = sys.modules.get(definition.__module__)
    for part in definition.__qualname__.split("."):
        found = getattr(found, part, None)
    return found


def goes_by_name(definition: Definition) -> bool:
    """Whether a worker can look this function or class up by its module and name."""
    is_found = look_up(definition) is definition
    if not is_found:
        # Pickle has its own names for the types of None, ... and NotImplemented.
        return any(definition is type(value) for value in (None, ..., NotImplemented))
    if definition.__module__ not in MAIN_NAMES:
        return is_importable(definition.__module__)
    return is_imported_from_script(definition.__qualname__.split(".")[0])


def is_imported_from_script(name: str) -> bool:
    """Whether a worker's import of the script binds this global, and the guard leaves it alone."""
    script = script_file()
    return script is not None and name in _script_names(script)


@functools.cache
def _script_names(script: str) -> set[str]:
    tree = parse(script)
    return names_a_worker_sees(tree) if tree else set()
