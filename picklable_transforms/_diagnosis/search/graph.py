"""The objects that would be sent to a worker, each with a path by which the user can reach it."""

import contextlib
import keyword
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import FunctionType
from typing import Any, NamedTuple

from ..._workers.lambdas.from_lambda import PicklableFunction
from ..._workers.program.objects import ATOMS, member_names
from .rules import Problem, Rules

_ATOMS = ATOMS | {bytearray}
_CONTAINERS = frozenset([list, tuple, dict, set, frozenset])

# In `Node.step`, this stands for the path of the parent.
_PARENT = "{}"
# How the step to an attribute begins.
_ATTRIBUTE = f"{_PARENT}."


class Node(NamedTuple):
    obj: Any
    parent: "Node | None"
    # The name of a root, or how to get here from the parent, such as "{}.size" or "list({})[2]".
    step: str

    @property
    def is_only_in_pickle(self) -> bool:
        """Whether no expression leads to this part of the parent. It shares the parent's path."""
        return self.step == _PARENT

    def lineage(self) -> list["Node"]:
        """The nodes from the root down to this one."""
        nodes = [self]
        while parent := nodes[-1].parent:
            nodes.append(parent)
        return nodes[::-1]

    def path(self) -> str:
        root, *below = self.lineage()
        path = root.step
        for node in below:
            path = node.step.replace(_PARENT, path, 1)
        return path

    def attribute(self) -> str | None:
        """The name of the parent's attribute that this is, if it is one."""
        if not self.step.startswith(_ATTRIBUTE):
            return None
        return self.step.removeprefix(_ATTRIBUTE).partition(".")[0]


def walk(
    roots: Mapping[str, object], rules: Rules, on_repeat: Callable[[Node], None] | None = None
) -> Iterator[tuple[Node, Problem | None]]:
    """Yield each object once, by its shortest path, with its problem if it has one.

    Atoms and built-in containers are not yielded. `on_repeat` gets each further path to an object.
    """
    queue = deque(Node(obj, None, name) for name, obj in roots.items())
    seen: dict[int, object] = {}  # Holds the objects, since a freed one's id is used again.
    while queue:
        node = queue.popleft()
        obj = node.obj
        if type(obj) in _ATOMS:
            continue
        if id(obj) in seen:
            if on_repeat:
                on_repeat(node)
            continue
        seen[id(obj)] = obj
        if type(obj) in _CONTAINERS:
            children = _items(obj)
        else:
            parts, problem = rules.examine(obj)
            yield node, problem
            children = _parts(obj, parts) if isinstance(parts, tuple) else ()
        queue.extend(Node(child, node, step) for step, child in children)


def _is_plain(obj: Any) -> bool:
    """A quick test for what most entries of a dataset are: atoms, or flat containers of them."""
    if type(obj) is dict:
        return _ATOMS.issuperset(map(type, (*obj, *obj.values())))
    return _ATOMS.issuperset(map(type, obj)) if type(obj) in _CONTAINERS else type(obj) in _ATOMS


def _items(container: Iterable[object]) -> Iterable[tuple[str, object]]:
    """The step to each item that is worth a look, with the item."""
    if isinstance(container, dict):
        return _entries(container.items())
    sequence = _PARENT if isinstance(container, list | tuple) else f"list({_PARENT})"
    return ((f"{sequence}[{i}]", item) for i, item in enumerate(container) if not _is_plain(item))


def _entries(pairs: Iterable[tuple[object, object]]) -> Iterator[tuple[str, object]]:
    for index, (key, value) in enumerate(pairs):
        if type(key) not in _ATOMS:
            yield f"list({_PARENT})[{index}]", key
            yield f"list({_PARENT}.values())[{index}]", value
        elif not _is_plain(value):
            yield f"{_PARENT}[{key!r}]", value


def _parts(obj: object, parts: tuple[Any, ...]) -> Iterator[tuple[str, object]]:
    """The objects in `parts`, the `__reduce__` of `obj`, each with the step that leads to it."""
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
            yield steps.get(id(part), _PARENT), part
        elif type(part) is not dict:
            pending.extend(part)
        else:
            for key, value in part.items():
                step = f"{_ATTRIBUTE}{key}"
                if step in attributes and type(value) is type(attributes[step]):
                    yield step, value
                else:
                    pending.extend((key, value))
    yield from _items(list(list_items)) if list_items else ()
    yield from _entries(dict_items) if dict_items else ()


def _attributes(obj: Any) -> Iterator[tuple[str, object]]:
    """The step to each value that `obj` holds, with the value."""
    cls = type(obj)
    if isinstance(obj, PicklableFunction):
        for step, value in _attributes(obj.__wrapped__):
            yield step.replace(_PARENT, f"{_ATTRIBUTE}__wrapped__", 1), value
    elif cls is FunctionType:
        for index, cell in enumerate(obj.__closure__ or ()):
            with contextlib.suppress(ValueError):  # The cell may be empty.
                yield f"{_ATTRIBUTE}__closure__[{index}].cell_contents", cell.cell_contents
        for name in obj.__globals__.keys() & set(obj.__code__.co_names):
            yield f"{_ATTRIBUTE}__globals__[{name!r}]", obj.__globals__[name]
    elif not isinstance(obj, type):
        yield from _items(obj) if isinstance(obj, tuple) else ()
        if cls.__name__ == "ndarray":
            yield from ((f"{_ATTRIBUTE}flat[{i}]", item) for i, item in enumerate(obj.flat))
        for name in _attribute_names(obj):
            with contextlib.suppress(AttributeError):  # An unset slot.
                is_simple = name.isidentifier() and not keyword.iskeyword(name)
                step = f"{_ATTRIBUTE}{name}" if is_simple else f"getattr({_PARENT}, {name!r})"
                yield step, object.__getattribute__(obj, name)


def _attribute_names(obj: object) -> list[str]:
    cls: type = type(obj)
    stored = vars(obj) if cls.__dictoffset__ else ()
    return [*member_names(cls), *(name for name in stored if isinstance(name, str))]
