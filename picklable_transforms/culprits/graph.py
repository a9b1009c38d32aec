"""The objects that would be sent to a worker, each with a path by which the user can reach it."""

import contextlib
import functools
import keyword
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import FunctionType, MemberDescriptorType
from typing import Any, NamedTuple

from ..transport.pickling.from_lambda import PicklableFunction
from .rules import Problem, Rules

_ATOMS = frozenset([type(None), bool, int, float, str, bytes, bytearray])
CONTAINERS = frozenset([list, tuple, dict, set, frozenset])


class Node(NamedTuple):
    obj: Any
    parent: "Node | None"
    # The name of a root, or an expression with "{}" for the path of the parent. It is "{}" alone
    # for a part that only the parent's pickle has.
    step: str

    def lineage(self) -> list["Node"]:
        """From the root down to this node."""
        nodes = [self]
        while parent := nodes[-1].parent:
            nodes.append(parent)
        return nodes[::-1]

    def path(self) -> str:
        root, *below = self.lineage()
        return functools.reduce(lambda path, it: it.step.replace("{}", path, 1), below, root.step)

    def attribute(self) -> str | None:
        """The name of the parent's attribute that this is, if it is one."""
        return self.step[3:].partition(".")[0] if self.step.startswith("{}.") else None


def walk(
    roots: Mapping[str, Any], rules: Rules, on_repeat: Callable[[Node], None] | None = None
) -> Iterator[tuple[Node, Problem | None]]:
    """Each object once, by its shortest path. `on_repeat` is told of the other paths."""
    queue = deque(Node(obj, None, name) for name, obj in roots.items())
    seen: dict[int, Any] = {}  # Holds the objects, since a freed one's id is used again.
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
        if type(obj) in CONTAINERS:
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
    return _ATOMS.issuperset(map(type, obj)) if type(obj) in CONTAINERS else type(obj) in _ATOMS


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
        if id(part) in steps or type(part) not in CONTAINERS:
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
