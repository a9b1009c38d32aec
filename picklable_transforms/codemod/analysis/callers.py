"""When a piece of code runs, found by going up through whatever calls it."""

import ast
from collections.abc import Callable, Iterator

from ..syntax.module import is_guarded
from ..syntax.nodes import Def, Function, ancestors, call_of, decorator_names, is_property, parent
from ..syntax.scopes import enclosing
from .references import References

PER_SAMPLE_METHODS = {"__getitem__", "__getitems__", "__iter__", "__next__", "__call__", "forward"}


class Callers:
    def __init__(self, references: References) -> None:
        self._references = references
        self._is_per_sample: dict[Function | None, bool] = {}

    def starts(
        self, node: ast.AST, stops_at: Callable[[ast.AST], bool] = lambda site: False
    ) -> Iterator[ast.AST | None]:
        """The places that set `node` running: top-level code, or the first that `stops_at`.

        None stands for a caller that is out of sight.
        """
        entered = set()
        sites: list[ast.AST | None] = [node]
        while sites:
            site = sites.pop()
            if not site or stops_at(site) or not (function := enclosing(site, Function)):
                yield site
            elif function not in entered:
                entered.add(function)
                sites += self.calls(function) or [None]

    def runs_per_sample(self, node: ast.AST) -> bool:
        """Whether it runs only while a sample is made, and so in the worker."""
        if (function := enclosing(node, Function)) not in self._is_per_sample:
            starts = self.starts(node, is_in_per_sample_method)
            found = (start and is_in_per_sample_method(start) for start in starts)
            self._is_per_sample[function] = bool(next(found, False)) and all(found)
        return self._is_per_sample[function]

    def at_import(self, node: ast.AST) -> Iterator[ast.AST]:
        """The top-level code outside any guard that runs `node`."""
        return (start for start in self.starts(node, is_guarded) if start and not is_guarded(start))

    def calls(self, function: Function) -> list[ast.AST | None]:
        """With None for each use of it that is not a call."""
        if not isinstance(function, Def):
            return []
        uses = list(self._references.to_definition(function))
        if is_property(function):
            # What a property keeps for later stays in whichever process reads it first.
            return [*uses, None] if keeps_its_result(function) else [*uses]
        if function.name == "__init__" and isinstance(cls := parent(function), ast.ClassDef):
            classes = self._references.descendants(cls)
            named = (use for each in classes for use in self._references.to_definition(each))
            uses += [use for use in named if not isinstance(parent(use), ast.ClassDef)]
        return [call_of(use) for use in uses]


def keeps_its_result(function: Def) -> bool:
    """Whether it is a property that makes something on its first use, and stores that."""
    if not is_property(function):
        return False
    stored = (node for node in ast.walk(function) if isinstance(getattr(node, "ctx", 0), ast.Store))
    is_cached = "cached_property" in decorator_names(function)
    return is_cached or any(isinstance(node, ast.Attribute) for node in stored)


def is_in_per_sample_method(node: ast.AST) -> bool:
    return any(
        isinstance(each, Def) and each.name in PER_SAMPLE_METHODS for each in ancestors(node)
    )
