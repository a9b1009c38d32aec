"""Finding, in a worker, the globals that a module or function has in the parent."""

import functools
import gc
import importlib
import sys
from collections import defaultdict
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from .modules import MAIN_NAMES, is_importable

Namespace = dict[str, Any]

# The last step of a path to what a cached function without arguments remembers.
CACHED_RESULT = "()"

# Namespaces that are not in sys.modules, as after exec or loading a file by its path.
_unlisted: defaultdict[tuple[str, str | None], list[Namespace]] = defaultdict(list)
_unlisted_modules: dict[int, ModuleType] = {}


class Home(NamedTuple):
    """Identifies a module's globals, in a way that means the same in every process."""

    name: str
    file: str | None = None
    is_importable: bool = True
    number: int | None = None  # Tells apart namespaces of one name that are not in sys.modules.

    def module(self) -> ModuleType:
        """This process's module. One that cannot be imported starts empty, to be filled later."""
        if self.is_importable:
            return importlib.import_module(self.name)
        if self.number is None:
            existing = sys.modules.get(self.name)
            if existing is None or getattr(existing, "__file__", None) != self.file:
                sys.modules[self.name] = self._new_module()
            return sys.modules[self.name]
        namesakes = _unlisted[self.name, self.file]
        namesakes += [{} for _ in range(self.number + 1 - len(namesakes))]
        if id(namesakes[self.number]) not in _unlisted_modules:
            module = self._new_module()
            namesakes[self.number], _unlisted_modules[id(vars(module))] = vars(module), module
        return _unlisted_modules[id(namesakes[self.number])]

    def globals(self) -> Namespace:
        namesakes = _unlisted.get((self.name, self.file), [])
        if self.number is not None and self.number < len(namesakes) and namesakes[self.number]:
            return namesakes[self.number]
        module = self.module()
        return _script_globals(module) if self.name == "__main__" else vars(module)

    def _new_module(self) -> ModuleType:
        module = ModuleType(self.name)
        module.__package__ = self.name.rpartition(".")[0]
        if self.file:
            module.__file__ = self.file
        return module


def home_of(owner: ModuleType | FunctionType) -> Home:
    """The `Home` of a module, or of a function's globals."""
    namespace = owner.__globals__ if isinstance(owner, FunctionType) else vars(owner)
    name, file = str(namespace.get("__name__")), namespace.get("__file__")
    listed = sys.modules.get(name)
    if name in MAIN_NAMES and (owner is listed or namespace is Home("__main__").globals()):
        return Home("__main__")
    if getattr(listed, "__dict__", None) is namespace:
        return Home(name) if is_importable(name) else Home(name, file, is_importable=False)
    namesakes = _unlisted[name, file]
    if not any(each is namespace for each in namesakes):
        namesakes.append(namespace)
    if isinstance(owner, ModuleType):
        _unlisted_modules[id(namespace)] = owner
    return Home(name, file, False, [*map(id, namesakes)].index(id(namespace)))


@functools.cache
def _script_globals(main: ModuleType) -> Namespace:
    """The dict that the script's functions use as their globals.

    In a spawned process that is not `vars(main)`: multiprocessing runs the script in a namespace
    that it then copies and forgets.
    """
    if main.__name__ != "__mp_main__":
        return vars(main)
    functions = (each for each in _objects_nearest_first(main) if type(each) is FunctionType)
    own = (fn.__globals__ for fn in functions if fn.__code__.co_filename == main.__file__)
    return next((each for each in own if each.get("__name__") == "__mp_main__"), vars(main))


def _objects_nearest_first(main: ModuleType) -> Iterator[object]:
    """The script's globals and the members of its classes, and only then all of memory."""
    for value in list(vars(main).values()):
        yield from vars(value).values() if issubclass(type(value), type) else [value]
    yield from gc.get_objects()


class Place(NamedTuple):
    """A global, or an attribute below one, as ("Config", "size") or ("load", "__defaults__")."""

    home: Home
    path: tuple[str, ...]

    def __str__(self) -> str:
        return ".".join((self.home.name, *self.path)).removeprefix("__main__.").replace(".()", "()")

    def get(self) -> Any:
        """This process's value. Raises KeyError or AttributeError if there is none."""
        return functools.reduce(_stored_attribute, self.path[1:], self.home.globals()[self.path[0]])

    def set(self, value: object) -> None:
        *owner, name = self.path
        if name == CACHED_RESULT:
            _fill_cache(Place(self.home, tuple(owner)).get(), value)
        elif owner:
            setattr(Place(self.home, tuple(owner)).get(), name, value)
        else:
            self.home.globals()[name] = value
            # The script's module may have a copy: see `_script_globals`.
            if self.home.name == "__main__":
                setattr(self.home.module(), name, value)


def _stored_attribute(owner: Any, name: str) -> Any:
    """Take one step along a path. A class gives what it stores itself, with no method bound."""
    if name == CACHED_RESULT and not owner.cache_info().currsize:
        raise KeyError(name)
    if name == CACHED_RESULT:
        return owner()
    return vars(owner)[name] if isinstance(owner, type) else getattr(owner, name)


def _fill_cache(cached: Any, result: object) -> None:
    """Make a cached function without arguments remember `result`.

    Only a call can fill the cache, so for one call the function's code just returns `result`.
    """
    fn = cached.__wrapped__
    original = fn.__code__, fn.__defaults__
    fn.__code__, fn.__defaults__ = (lambda result: result).__code__, (result,)
    cached.cache_clear()
    cached()
    fn.__code__, fn.__defaults__ = original
