"""Which of the user's globals and class attributes the dataset's code can reach."""

import contextlib
import importlib.util
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import (
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any

from .by_name import goes_by_name, is_definition, is_imported_from_script
from .bytecode import modules_along, uses_of
from .modules import MAIN_NAMES, is_importable, is_library
from .namespaces import Home, Place, home_of
from .pickled import Pickled

ATOMS = {type(None), bool, int, float, complex, str, bytes}
_CONSTRUCTORS = ("__init__", "__post_init__")
# A class with one of these may run its constructor in a worker.
_REBUILDS = {"__reduce__", "__reduce_ex__", "__setstate__", "__class__", "type", "replace"}
# Code with one of these looks a global or a module up by a string.
_OPENS_OWN_MODULE = {"globals", "eval", "exec", "modules"}
_OPENS_NAMED_MODULES = {"import_module", "__import__", "modules"}
# Where a decorator or descriptor keeps the function that it was given.
_INNER_FUNCTIONS = ("__wrapped__", "fget", "fset", "func")


def is_own_wrapper(value: object) -> bool:
    """A function made by the user's own decorator. Its name says nothing of what it holds."""
    is_wrapper = isinstance(value, FunctionType) and "__wrapped__" in vars(value)
    return is_wrapper and not is_library(value.__globals__.get("__name__"))  # type: ignore[attr-defined]


class Reach:
    """Follows code to the places that it reads, and their values to more code."""

    def __init__(self, dataset: Pickled, take: Callable[[Place, Any], Pickled | None]) -> None:
        """`take` is called for each place that is reached, and pickles its value."""
        self.words: set[str] = set()  # Every name and string in the code that was followed.
        self.homes: dict[Home, None] = {}  # The modules that this code belongs to or imports.
        self._take = take
        self._strings: set[str] = set()
        self._pickles = [dataset]
        self._seen: dict[int, Any] = {}
        self._places: set[Place] = set()
        # Modules that are used as a whole, so that any of their globals may be read.
        self._opened: dict[Home, None] = {}
        # Methods that build a dataset, which run in a worker only if its code calls for them.
        self._postponed: list[tuple[str, Callable[[], None]]] = []
        self._instance_types = dataset.pickler.instance_types
        self._pending = list(dataset.pickler.code)
        for cls in (each for each in dataset.pickler.sent_by_value if isinstance(each, type)):
            for name, word in self._setup_methods(cls).items():
                method = vars(cls)[name]
                self._seen[id(method)] = method
                self._postponed.append((word, partial(self._follow_function, method)))
        while self._pending or self._widen():
            while self._pending:
                self._follow(self._pending.pop())

    def _widen(self) -> bool:
        """Reach what has come to be named, and say whether there was any."""
        count = len(self._places) + len(self.words)
        for word, follow in [each for each in self._postponed if each[0] in self.words]:
            self._postponed.remove((word, follow))
            follow()
        for home in list(self._opened):
            for name, value in list(home.globals().items()):
                place = Place(home, (name,))
                is_new = place not in self._places and not name.startswith("__")
                if is_new and (self._is_named(place, value) or _is_plain_data(value)):
                    self._reach(place, value)
        return bool(self._pending) or len(self._places) + len(self.words) > count

    def _is_named(self, place: Place, value: Any) -> bool:
        (name,) = place.path
        # The script holds the model, which an attribute of the same name must not bring along.
        if place.home.name == "__main__" and not is_definition(value):
            return name in self._strings
        return name in self.words or any(each.mentions(name) for each in self._pickles)

    def _follow(self, code: Any) -> None:
        if id(code) in self._seen:
            return
        self._seen[id(code)] = code
        if isinstance(code, ModuleType):
            if not is_library(code.__name__):
                self._opened[home_of(code)] = None
        elif is_definition(code) and goes_by_name(code) and not is_library(code.__module__):
            name = "__main__" if code.__module__ in MAIN_NAMES else code.__module__
            place = Place(Home(name), tuple(code.__qualname__.split(".")))
            self._follow_class(place, code) if isinstance(code, type) else self._reach(place, code)
        if isinstance(code, FunctionType):
            self._follow_function(code)

    def _follow_function(self, fn: FunctionType) -> None:
        if is_library(fn.__globals__.get("__name__")):
            return
        home, uses = home_of(fn), uses_of(fn.__code__)
        self.words |= uses.words
        self._strings |= uses.strings
        for chain in uses.chains:
            self._follow_chain(home, chain)
        names = [_absolute(name, fn.__globals__.get("__package__")) for name in uses.imports]
        names += sorted(uses.strings) if uses.words & _OPENS_NAMED_MODULES else []
        for name in (each for full in names for each in _with_packages(full)):
            if isinstance(module := sys.modules.get(name), ModuleType) and not is_library(name):
                self.homes[home_of(module)] = None
                self._pending.append(module)
        if uses.words & _OPENS_OWN_MODULE:
            self._opened[home] = None

    def _follow_chain(self, home: Home, chain: tuple[str, ...]) -> None:
        """`config.SIZE` reaches `config` and its `SIZE`, and none of its other globals."""
        namespace = home.globals()
        if chain[0] not in namespace:  # A built-in, or not bound yet.
            return
        self._reach(Place(home, chain[:1]), namespace[chain[0]], is_opened=len(chain) == 1)
        for depth, module in enumerate(modules_along(chain, namespace), 1):
            name = module.__name__
            if "." in name and sys.modules.get(name) is module and is_importable(name):
                self.homes[Home(name)] = None  # Importing its package may not import it.
            if depth < len(chain) and not is_library(name):
                if chain[depth] not in vars(module):  # Its __getattr__ may read any of them.
                    self._pending += [module, vars(module).get("__getattr__")]
                    return
                self._follow_chain(home_of(module), chain[depth:])
                return

    def _follow_class(self, place: Place, cls: type) -> None:
        self._pending += [*cls.__bases__, type(cls)]
        setup = self._setup_methods(cls)
        for name, value in list(vars(cls).items()):
            member = place._replace(path=(*place.path, name))
            if name in setup:
                self._postponed.append((setup[name], partial(self._reach, member, value)))
            elif not _is_machinery(name, value):
                self._reach(member, value)

    def _setup_methods(self, cls: type) -> dict[str, str]:
        """A dataset's constructor, which may well use the model, and the helpers that it calls.

        Each comes with the word by which other code would call it.
        """
        families = (each for each in self._instance_types if cls in each.__mro__)
        if not any(hasattr(each, "__getitem__") or hasattr(each, "__iter__") for each in families):
            return {}
        words = {
            name: uses_of(value.__code__).words
            for name, value in vars(cls).items()
            if isinstance(value, FunctionType)
        }
        setup = [name for name in _CONSTRUCTORS if name in words]
        for name in setup:
            helpers = sorted((words.keys() & words[name]) - set(setup))
            setup += [each for each in helpers if not _is_called_from_outside(cls, each)]
        if _REBUILDS & set(words).union(*(words[name] for name in words.keys() - set(setup))):
            return {}
        return {name: cls.__name__ if name in _CONSTRUCTORS else name for name in setup}

    def _reach(self, place: Place, value: Any, is_opened: bool = True) -> None:
        is_module = issubclass(type(value), ModuleType)
        if is_module and is_opened:
            self._pending.append(value)
        if place in self._places:
            return
        self._places.add(place)
        if _is_defined_at(place, value):
            self._reach_inside(place, value)
        elif (pickled := self._take(place, value)) and not is_module:
            self._pickles.append(pickled)
            self._pending += pickled.pickler.code

    def _reach_inside(self, place: Place, definition: Any) -> None:
        """A worker's import makes this definition, but what it holds may have changed since."""
        if isinstance(definition, type | FunctionType):
            self._pending.append(definition)
        if isinstance(definition, type):
            return
        names = [name for name in _INNER_FUNCTIONS if callable(getattr(definition, name, None))]
        if isinstance(definition, FunctionType) and not names:
            names += ["__defaults__", "__kwdefaults__"]
            names += [name for name in vars(definition) if not name.startswith("__")]
        for name in names:
            if (value := getattr(definition, name)) is not None:
                self._reach(place._replace(path=(*place.path, name)), value)
        if isinstance(definition, FunctionType):
            self._pending += filter(is_definition, _hidden_in(definition))


def _hidden_in(fn: FunctionType) -> Iterator[Any]:
    """A dataclass's constructor hides its default factories, and singledispatch its overloads."""
    for cell in fn.__closure__ or ():
        with contextlib.suppress(ValueError):  # The variable is not bound yet.
            yield cell.cell_contents
    if isinstance(registry := vars(fn).get("registry"), MappingProxyType):
        yield from registry.values()


def _is_defined_at(place: Place, value: Any) -> bool:
    """Whether `value` is what the `def` or `class` statement of this name makes, at import."""
    if is_own_wrapper(value) or not place.home.is_importable:
        return False
    if not is_definition(value):  # It may be a property, or a decorator's object.
        stored = getattr(value, "__dict__", {}) if type(value).__dictoffset__ else {}
        if isinstance(value, property | classmethod | staticmethod):
            stored = {name: getattr(value, name, None) for name in _INNER_FUNCTIONS}
        inner = next(filter(None, (stored.get(name) for name in ("__wrapped__", "fget"))), None)
        return is_definition(inner) and _is_defined_at(place, inner)
    path = tuple(name for name in place.path if name not in _INNER_FUNCTIONS)
    module = "__main__" if value.__module__ in MAIN_NAMES else value.__module__
    is_here = (module, value.__qualname__) == (place.home.name, ".".join(path))
    return is_here and (module != "__main__" or is_imported_from_script(place.path[0]))


def _is_machinery(name: str, value: Any) -> bool:
    """What Python, abc, enum and dataclasses keep on a class for their own use."""
    is_reserved = name.startswith("_") and name.endswith(("_", "_abc_impl"))
    is_method = isinstance(value, FunctionType | classmethod | staticmethod)
    is_field = isinstance(value, MemberDescriptorType | GetSetDescriptorType)
    return is_field or (is_reserved and not is_method)


def _is_called_from_outside(cls: type, name: str) -> bool:
    """Python calls a special method, and a library's base class one that it declares."""
    libraries = (base for base in cls.__mro__ if is_library(base.__module__))
    return name.startswith("__") or any(name in vars(base) for base in libraries)


def _is_plain_data(value: Any, depth: int = 8) -> bool:
    if type(value) in (dict, list, tuple, set, frozenset):
        items = value.values() if type(value) is dict else value
        return depth > 0 and all(_is_plain_data(item, depth - 1) for item in items)
    return type(value) in ATOMS


def _absolute(name: str, package: str | None) -> str:
    try:
        return importlib.util.resolve_name(name, package)
    except ImportError:  # The import would fail too, if it ever ran.
        return ""


def _with_packages(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.rpartition(".")[0]
