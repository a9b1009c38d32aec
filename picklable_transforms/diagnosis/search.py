"""Finding every culprit among the objects that would be sent, and a path to each."""

import contextlib
import functools
import gc
import keyword
import pickle
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from types import FunctionType, MemberDescriptorType
from typing import Any, NamedTuple

from ..transport.by_name import is_definition
from ..transport.from_lambda import Discard, PicklableFunction
from ..transport.spawning import as_if_spawning
from . import locations
from .report import Finding, Location, Report
from .rules import Rules

_ATOMS = frozenset([type(None), bool, int, float, str, bytes, bytearray])
_CONTAINERS = frozenset([list, tuple, dict, set, frozenset])


class _Node(NamedTuple):
    obj: Any
    parent: "_Node | None"
    step: str  # The name of a root, or an expression with "{}" for the path of the parent.

    def path(self) -> str:
        steps, node = [], self
        while node.parent:
            steps.append(node.step)
            node = node.parent
        path = node.step
        for step in reversed(steps):
            path = step.replace("{}", path, 1)
        return path


def explain_failure(roots: Mapping[str, Any], is_batch: bool = False) -> str | None:
    """A report of what `worker_context` cannot send, if the search finds any."""
    culprits = find_culprits(roots, by_value=True, is_batch=is_batch)
    report = Report(tuple(found for found, _ in culprits if found.severity == "error"))
    return None if report.ok else str(report)


def find_culprits(
    roots: Mapping[str, Any], by_value: bool, is_batch: bool = False
) -> list[tuple[Finding, Any]]:
    """Each finding, with the object that it is about."""
    rules = Rules(by_value, is_batch)
    with as_if_spawning(), _collector_paused():
        try:
            _Screener(rules).dump(list(roots.values()))
        except Exception as error:
            culprits = list(_walk(roots, rules))
            if not culprits and not isinstance(error, _Suspect):  # Too deep a nesting, say.
                message = f"pickling raised {type(error).__name__}: {error}"
                return [(Finding(next(iter(roots)), "unpicklable", message), None)]
            return culprits
    return []


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """It would scan the whole dataset again and again while the walk allocates."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Suspect(Exception):
    pass


class _Screener(pickle.Pickler):
    """Clears a healthy object at the speed of pickle, so that only the rest need a walk."""

    def __init__(self, rules: Rules) -> None:
        super().__init__(Discard())
        self._examine = rules.examine

    def reducer_override(self, obj: Any) -> Any:
        parts, problem = self._examine(obj)
        if problem:
            raise _Suspect
        return parts or (NotImplemented if is_definition(obj) else (tuple, ()))


def _walk(roots: Mapping[str, Any], rules: Rules) -> Iterator[tuple[Finding, Any]]:
    """Breadth first, for the shortest paths."""
    queue = deque(_Node(obj, None, name) for name, obj in roots.items())
    seen: dict[int, Any] = {}  # Holds the objects, since a freed one's id is used again.
    while queue:
        node = queue.popleft()
        obj = node.obj
        if type(obj) in _ATOMS or id(obj) in seen:
            continue
        seen[id(obj)] = obj
        if type(obj) in _CONTAINERS:
            children = _items(obj)
        else:
            parts, problem = rules.examine(obj)
            if problem:
                location = problem.location or _assignment(node)
                yield Finding(node.path(), *problem._replace(location=location)), obj
            children = _parts(obj, parts) if isinstance(parts, tuple) else ()
        queue.extend(_Node(child, node, step) for step, child in children)


def _is_plain(obj: Any) -> bool:
    """A quick test for what most entries of a dataset are: atoms, or flat containers of them."""
    if type(obj) is dict:
        return _ATOMS.issuperset(map(type, (*obj, *obj.values())))
    return _ATOMS.issuperset(map(type, obj)) if type(obj) in _CONTAINERS else type(obj) in _ATOMS


def _items(container: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(container, dict):
        return _entries(container.items())
    form = "{{}}[{}]" if isinstance(container, list | tuple) else "list({{}})[{}]"
    return ((form.format(i), item) for i, item in enumerate(container) if not _is_plain(item))


def _entries(pairs: Iterable[tuple[Any, Any]]) -> Iterator[tuple[str, Any]]:
    for index, (key, value) in enumerate(pairs):
        if type(key) not in _ATOMS:
            yield f"list({{}})[{index}]", key
            yield f"list({{}}.values())[{index}]", value
        elif not _is_plain(value):
            yield f"{{}}[{key!r}]", value


def _parts(obj: Any, parts: tuple[Any, ...]) -> Iterator[tuple[str, Any]]:
    """What is sent for `obj`, each under the name by which a user would reach it."""
    factory, arguments, state, list_items, dict_items = (*parts, None, None, None)[:5]
    attributes = dict(_attributes(obj))
    steps = {id(value): step for step, value in attributes.items()}
    # Containers that exist only for the pickle are looked through, as no path leads to them.
    pending: deque[Any] = deque([factory, arguments, state])
    opened = {}
    while pending:
        part = pending.popleft()
        if _is_plain(part) or id(part) in opened:
            continue
        opened[id(part)] = part
        if id(part) in steps or type(part) not in _CONTAINERS:
            yield steps.get(id(part), "{}"), part
        elif type(part) is not dict:
            pending.extend(part)
        else:
            for key, value in part.items():
                if (step := f"{{}}.{key}") in attributes and type(value) is type(attributes[step]):
                    yield step, value
                else:
                    pending.extend((key, value))
    yield from _items(list(list_items)) if list_items else ()
    yield from _entries(dict_items) if dict_items else ()


def _attributes(obj: Any) -> Iterator[tuple[str, Any]]:
    cls = type(obj)
    if isinstance(obj, PicklableFunction):
        inner = _attributes(obj.__wrapped__)
        yield from ((step.replace("{}", "{}.__wrapped__", 1), value) for step, value in inner)
    elif cls is FunctionType:
        for index, cell in enumerate(obj.__closure__ or ()):
            with contextlib.suppress(ValueError):  # It may be empty.
                yield f"{{}}.__closure__[{index}].cell_contents", cell.cell_contents
        used = obj.__globals__.keys() & set(obj.__code__.co_names)
        yield from ((f"{{}}.__globals__[{name!r}]", obj.__globals__[name]) for name in used)
    elif not isinstance(obj, type):
        yield from _items(obj) if isinstance(obj, tuple) else ()
        if cls.__name__ == "ndarray":
            yield from ((f"{{}}.flat[{index}]", item) for index, item in enumerate(obj.flat))
        for name in _attribute_names(obj):
            with contextlib.suppress(AttributeError):  # An unset slot.
                is_simple = name.isidentifier() and not keyword.iskeyword(name)
                step = f"{{}}.{name}" if is_simple else f"getattr({{}}, {name!r})"
                yield step, object.__getattribute__(obj, name)


def _attribute_names(obj: Any) -> list[str]:
    cls: type = type(obj)
    stored = vars(obj) if cls.__dictoffset__ else ()
    return [*_slots(cls), *(name for name in stored if isinstance(name, str))]


@functools.lru_cache(maxsize=256)
def _slots(cls: type) -> list[str]:
    """This includes fields of built-in types, such as those of a partial or a defaultdict."""
    members = (member for base in cls.__mro__ for member in vars(base).items())
    return [name for name, value in members if isinstance(value, MemberDescriptorType)]


def _assignment(node: _Node) -> Location | None:
    while node.parent and not node.step.startswith("{}."):
        node = node.parent
    return node.parent and locations.of_attribute(node.parent.obj.__class__, node.step[3:])
