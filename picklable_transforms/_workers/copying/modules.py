"""Which modules go by value, and how a worker gets the others and what they define."""

import builtins
import functools
import importlib.machinery
import importlib.util
import operator
import pickle
import re
import sys
from collections.abc import Container, Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from ..handles.row import require
from ..libraries.exempt import is_exempt, is_host
from ..parts import Parts
from ..program.by_name import look_up
from ..program.modules import MAIN_NAMES, globals_of, is_compiled_module, is_library
from ..program.objects import ATOMS, all_classes, is_compiled
from .stand_ins import attempt

# Compiled code keeps its shared types in these, and makes them as it is imported.
_RUNTIME_MODULE = re.compile(r"_cython_\d|cython_runtime|swig_runtime|pybind11_builtins")
_INERT = ATOMS | {importlib.machinery.ModuleSpec, importlib.machinery.SourceFileLoader}


def users_modules(imported: Container[str]) -> dict[str, object]:
    """The entries of `sys.modules` that go by value, in the order in which their imports ended.

    `imported` names the modules that a worker has already, among them any of the user's that a
    library imports.
    """
    modules = {
        name: module
        for name, module in sys.modules.copy().items()
        if name not in imported and name not in MAIN_NAMES and _is_users(name, module)
    }
    return modules | dict.fromkeys(MAIN_NAMES, sys.modules["__main__"])


def _is_users(name: str, module: object) -> bool:
    if is_library(name):  # The program may have put a module of its own among a library's.
        own_name = globals_of(module).get("__name__")
        return own_name != name and own_name in sys.modules and not is_library(own_name)
    return not is_runtime_module(name)


def is_runtime_module(name: str) -> bool:
    return bool(_RUNTIME_MODULE.match(name))


def is_imported(module: object) -> bool:
    """Whether this is a library's module, which a worker gets by its name."""
    name = globals_of(module).get("__name__")
    return is_library(name) and sys.modules.get(str(name)) is module


def made_from_source(listed: dict[str, object], paired: Container[int]) -> dict[str, object]:
    """The entries that are modules made from the user's source."""
    return {
        name: module
        for name, module in listed.items()
        if issubclass(type(module), ModuleType)
        and not (id(module) in paired or is_imported(module) or is_compiled_module(module))
    }


def comes_by_import(definition: Any, imported: Container[str]) -> bool:
    """Whether it has no address, and yet importing its module gives it."""
    home = definition.__module__
    if any(definition is type(value) for value in (None, ..., NotImplemented)):
        return True
    is_compared = home in imported and not is_exempt(home)
    is_imported = is_library(home) or is_compiled_module(sys.modules.get(home))
    is_class = issubclass(type(definition), type)
    if (is_compared or not is_imported) and not (is_class and is_compiled(definition)):
        return False
    return look_up(definition) is definition


def named_parts(obj: object, name: str) -> Parts:
    """The parts of an object whose pickle is a name. Its `__module__` is often wrong."""
    first, *rest = name.split(".")
    for module in _importable_modules(first_choice=getattr(obj, "__module__", None)):
        found = globals_of(module).get(first)
        if functools.reduce(lambda holder, step: getattr(holder, step, None), rest, found) is obj:
            return attempt, (type(obj), operator.attrgetter(name), module)
    raise pickle.PicklingError(f"no module that a worker can import has it as {name}")


def compiled_class_parts(cls: type) -> Parts:
    parts = _way_to(cls)
    require(parts, "no module that a worker can import has it")
    return parts


@functools.cache
def _way_to(cls: type) -> Parts:
    """A module may have the class under any name, or only have a class of which it is the type."""
    for module in _importable_modules(first_choice=cls.__module__):
        for name, value in globals_of(module).copy().items():
            if value is cls:
                return attempt, (type, getattr, module, name)
    example = next((other for other in all_classes() if type(other) is cls), None)
    return (type, (example,)) if example and is_library(example.__module__) else ()


def _importable_modules(first_choice: object) -> Iterator[object]:
    for name in (first_choice, *sys.modules):
        module = sys.modules.get(name) if isinstance(name, str) else None
        if (is_library(name) and not is_host(name)) or is_compiled_module(module):
            yield module


def compiled_module_parts(module: ModuleType) -> Parts:
    """The user's compiled module is loaded from its file, and takes on the parent's constants."""
    constants = {name: value for name, value in vars(module).items() if type(value) in ATOMS}
    return attempt, (ModuleType, _load_compiled, module.__name__, module.__file__, constants)


def _load_compiled(name: str, file: str, constants: dict[str, object]) -> ModuleType:
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, file)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    vars(sys.modules[name]).update(constants)
    return sys.modules[name]


def itself(obj: object) -> object:
    return obj


def new_module() -> ModuleType:
    module = ModuleType("")
    vars(module).clear()
    return module


def list_modules(modules: dict[str, ModuleType]) -> None:
    sys.modules.update(modules)


def tables_of(copied: dict[str, object]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """The namespace of each module once, with the globals to send."""
    namespaces = {id(module): globals_of(module) for module in copied.values()}.values()
    return [(namespace, globals_to_send(namespace)) for namespace in namespaces]


def globals_to_send(namespace: dict[str, Any]) -> dict[str, Any]:
    """A copy of the globals, without a loader that would bring all of pytest along."""
    values = namespace.copy()
    loader = values.get("__loader__")
    if loader and "importlib" not in loader.__module__ and isinstance(values.get("__file__"), str):
        spec: Any = importlib.util.spec_from_file_location(values["__name__"], values["__file__"])
        values |= {"__spec__": spec, "__loader__": spec and spec.loader}
    return values


def is_inert(value: Any) -> bool:
    """Whether loading this global needs no other, so that it can go along with its like."""
    if type(value) is FunctionType:
        holds_objects = value.__closure__ or value.__dict__ or value.__kwdefaults__
        return not holds_objects and ATOMS.issuperset(map(type, value.__defaults__ or ()))
    is_library_module = type(value) is ModuleType and is_imported(value)
    return type(value) in _INERT or value is vars(builtins) or is_library_module


def is_basic(name: str, value: Any) -> bool:
    """Whether a global is set ahead of the others, which may need it as they load."""
    is_code = type(value) in (FunctionType, ModuleType) and not is_compiled_module(value)
    is_import = issubclass(type(value), type) and is_library(value.__module__)
    return type(value) in ATOMS or is_code or is_import or name in ("__path__", "__spec__")


def put_in_order(
    namespace: dict[str, object], names: list[str], deleted: Iterable[str] = ()
) -> None:
    for name in deleted:
        del namespace[name]
    for name in filter(namespace.__contains__, names):
        namespace[name] = namespace.pop(name)
