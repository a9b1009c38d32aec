"""Putting each problem on an object that the user knows, and not on a library's inner parts."""

import functools
import inspect
from collections.abc import Iterable
from types import BuiltinMethodType, FunctionType, MethodType
from typing import NamedTuple, cast

from ..._compat import is_instance
from ..._workers.program.by_name import is_definition
from ..._workers.program.modules import is_library
from .. import locations
from ..report import Location
from .graph import Node
from .rules import Problem


class Culprit(NamedTuple):
    node: Node  # What the finding names.
    problem: Problem  # The problem of `parts[0]`.
    parts: list[Node]  # What has a problem: `node` itself, or the library's parts inside it.

    @property
    def is_fault_inside(self) -> bool:
        """Whether the problem is in an inner part of a library's object, not in `node` itself."""
        return self.parts[0] is not self.node

    def location(self) -> Location | None:
        """The problem's own line, or else the line that assigns the last attribute on the path."""
        assignments = (
            locations.of_attribute(node.parent.obj.__class__, name)
            for node in reversed(self.node.lineage())
            if node.parent and (name := node.attribute())
        )
        return self.problem.location or next(filter(None, assignments), None)


def blame(found: Iterable[tuple[Node, Problem]]) -> list[Culprit]:
    """Group problems into culprits.

    A library's object is one culprit for all errors inside it, and one for each kind of warning.
    """
    culprits: dict[tuple[int, str], Culprit] = {}
    for node, problem in found:  # The shallowest come first.
        group = "error" if problem.severity == "error" else problem.kind
        lineage = _below_the_users_objects(node)
        owner = next(
            (link.parent for link in lineage if link.parent and _is_inner_part(link)), node
        )
        # An inner part joins a culprit above it, if there is one: a step joins its pipeline.
        keys = ((id(link), group) for link in lineage if owner is not node)
        key = next((key for key in keys if key in culprits), (id(owner), group))
        culprits.setdefault(key, Culprit(owner, problem, [])).parts.append(node)
    return list(culprits.values())


def is_users(obj: object) -> bool:
    """Whether the user's own code defines `obj`, or its class."""
    if isinstance(obj, FunctionType):  # A decorator may have given it another __module__.
        return not is_library(obj.__globals__.get("__name__"))
    cls = cast(type, obj) if issubclass(type(obj), type) else type(obj)
    return not _is_librarys_class(cls)


def is_made_by_its_holder(node: Node) -> bool:
    """Whether a library's object made this attribute itself, so that the user cannot change it."""
    name = node.attribute()
    if not node.parent or not name or is_users(node.parent.obj):
        return False
    cls: type = type(node.parent.obj)
    return not name.startswith("__") and _sets_for_itself(cls, name)


def _below_the_users_objects(node: Node) -> list[Node]:
    """The end of the node's lineage in which every object is a library's."""
    lineage = node.lineage()
    last_own = max((index for index, link in enumerate(lineage) if is_users(link.obj)), default=-1)
    return lineage[last_own + 1 :]


def _is_inner_part(node: Node) -> bool:
    """Whether `node` is an internal of a library's object, which is then blamed in its place."""
    holder = node.parent and node.parent.obj
    if is_users(holder) or isinstance(holder, MethodType | BuiltinMethodType):
        return False
    if node.is_only_in_pickle or is_definition(holder):
        return True
    # Blaming a library's dataset as a whole would say nothing, so its attributes are named.
    return is_made_by_its_holder(node) and not is_instance(holder, "torch.utils.data", "Dataset")


@functools.lru_cache(maxsize=1024)
def _is_librarys_class(cls: type) -> bool:
    return is_library(cls.__module__)


@functools.lru_cache(maxsize=1024)
def _sets_for_itself(cls: type, name: str) -> bool:
    """Whether the attribute is private, or `cls` assigns it and takes no argument of that name."""
    constructors = (getattr(vars(base).get("__init__"), "__code__", None) for base in cls.__mro__)
    is_given = any(name in inspect.getargs(code).args for code in constructors if code)
    is_set = any(any(locations.assignments_in(base, name)) for base in cls.__mro__)
    return name.startswith("_") or (is_set and not is_given)
