"""What a dataset's code may read, in any sample. The trial sees only the first few."""

import dis
import gc
import sys
from collections.abc import Container, Iterator, Mapping
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

from ..._compat import is_class
from ..._compat.processes import is_connection_class
from ..._workers.libraries.exempt import is_exempt
from ..._workers.program.by_name import goes_by_name, is_definition
from ..._workers.program.bytecode import uses_of
from ..._workers.program.modules import MAIN_NAMES, globals_of, is_library
from ..._workers.program.objects import per_class
from ..places import Place

# Code that uses one of these names may read any attribute.
_READS_ANY = {"getattr", "vars", "__dict__", "asdict"}
_UNKNOWN = "a compiled library"
_CONSTRUCTORS = ("__init__", "__post_init__")


class Reading(NamedTuple):
    places: tuple[Place, ...] = ()  # The globals and class attributes that the code names.
    words: frozenset[str] = frozenset()  # Every name and string in that code.
    links: tuple[object, ...] = ()  # The queues, events and the like that it can reach.
    packages: frozenset[str] = frozenset()  # The libraries that it names, or holds objects of.
    written: frozenset[str] = frozenset()  # The globals that it assigns, or stores items in.

    @property
    def attributes(self) -> frozenset[str] | None:
        """The attributes that the code may read. None if that may be any."""
        return None if self.words & _READS_ANY else self.words


def reading_of(roots: Mapping[str, object], skipped: Container[str] = _CONSTRUCTORS) -> Reading:
    """The methods in `skipped` are not read. Most constructors have run in the parent alone."""
    links: list[object] = []
    modules: set[object] = set()
    written: set[str] = set()
    imported: set[str] = set()  # The code of these is not read, so each counts as a library.
    places: dict[Place, None] = {}
    words: set[str] = set()
    members: list[tuple[type, str, object]] = []  # Each is followed once some code names it.
    level, seen = list(roots.values()), set[int]()
    while level:
        modules.update(cls.__module__ for cls in set(map(type, level)))
        new: dict[int, Any] = {
            id(obj): obj for obj in filter(gc.is_tracked, level) if id(obj) not in seen
        }
        seen.update(new)
        level = gc.get_referents(*filter(_is_data, new.values()))
        links += (obj for obj in new.values() if is_link_class(type(obj)))
        modules.update(_module_of(obj) for obj in new.values() if _is_code(type(obj)))
        for obj in new.values():
            if is_definition(obj) and isinstance(obj, type) and not is_library(obj.__module__):
                members += ((obj, *item) for item in vars(obj).items() if item[0] not in skipped)
                level += obj.__bases__
            elif type(obj) is FunctionType and not is_library(obj.__globals__.get("__name__")):
                words |= uses_of(obj.__code__).words
                imported.update(uses_of(obj.__code__).imports)
                written.update(_written_by(obj.__code__))
                found = dict(_globals_named_by(obj))
                places |= {place: None for place, value in found.items() if _may_differ(value)}
                level += (value for place, value in found.items() if not is_library(place.module))
                level += obj.__closure__, obj.__defaults__
        due = [member for member in members if _is_used(member[0], member[1], words)]
        members = [member for member in members if not _is_used(member[0], member[1], words)]
        for cls, name, value in due:
            level.append(value)
            is_setting = not name.startswith("_") and not hasattr(type(value), "__get__")
            if is_setting and goes_by_name(cls) and _may_differ(value):
                places[Place(_home(cls.__module__), (*cls.__qualname__.split("."), name))] = None
    imported.update(str(name) for name in modules if name == _UNKNOWN or is_library(name))
    packages = frozenset(name.partition(".")[0] or name for name in imported)
    return Reading(tuple(places), frozenset(words), tuple(links), packages, frozenset(written))


def _is_data(obj: object) -> bool:
    """A compiled method leads to its object."""
    cls = type(obj)
    is_code = issubclass(cls, (type, FunctionType, ModuleType, FrameType))
    return not is_code and not is_link_class(cls)


def _is_code(cls: type) -> bool:
    return issubclass(cls, (type, FunctionType, BuiltinFunctionType, ModuleType))


def _module_of(code: Any) -> object:
    """OpenCV's functions, for one, do not tell."""
    return globals_of(code).get("__name__") or code.__module__ or _owner_of(code)


def _owner_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    return _UNKNOWN if owner is None else type(owner).__module__


def _written_by(code: CodeType) -> Iterator[str]:
    steps = list(dis.get_instructions(code))
    yield from (step.argval for step in steps if step.opname == "STORE_GLOBAL")
    for holder, store in zip(steps, steps[2:], strict=False):
        if (holder.opname, store.opname) == ("LOAD_GLOBAL", "STORE_SUBSCR"):
            yield holder.argval
    yield from (chain[0] for chain in uses_of(code).chains if chain[1:] == ("setdefault",))


@per_class
def is_link_class(cls: type) -> bool:
    """Whether its objects lead to other processes, in a way that a trial cannot copy."""
    names = "Event", "Condition", "Barrier"
    is_signal = any(is_class(cls, "multiprocessing.synchronize", name) for name in names)
    is_proxy = is_class(cls, "multiprocessing.managers", "BaseProxy")
    return is_signal or is_proxy or is_queue_class(cls)


def is_queue_class(cls: type) -> bool:
    """Whether what one reader takes from its objects is gone for the next."""
    is_queue = any(
        is_class(cls, "multiprocessing.queues", name) for name in ("Queue", "SimpleQueue")
    )
    is_proxy = is_class(cls, "multiprocessing.managers", "BaseProxy") and "Queue" in cls.__name__
    return is_queue or is_proxy or is_connection_class(cls)


def _is_used(cls: type, name: str, words: set[str]) -> bool:
    """Python calls the special methods, and a library those that its base class declares."""
    is_declared = any(name in vars(base) for base in cls.__mro__ if is_library(base.__module__))
    return name.startswith("__") or is_declared or name in words or bool(words & _READS_ANY)


def _may_differ(value: object) -> bool:
    is_imported = is_definition(value) and goes_by_name(value)
    return not is_imported and not issubclass(type(value), ModuleType)


def _globals_named_by(fn: FunctionType) -> Iterator[tuple[Place, Any]]:
    """`config.SIZE` names the `SIZE` of the module `config`."""
    for chain in uses_of(fn.__code__).chains:
        namespace = fn.__globals__
        for name in chain:
            module = str(namespace.get("__name__"))
            if name not in namespace or is_exempt(module) or module not in sys.modules:
                break
            if not name.startswith("__"):
                yield Place(_home(module), (name,)), namespace[name]
            namespace = globals_of(namespace[name])


def _home(module: str) -> str:
    return "__main__" if module in MAIN_NAMES else module
