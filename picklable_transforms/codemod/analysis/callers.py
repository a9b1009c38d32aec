"""When a piece of code runs, found by going up through whatever calls it."""

import ast
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeGuard

from ..syntax.module import Module, is_guarded, is_local, module_of, variable_of
from ..syntax.nodes import (
    Def,
    Function,
    ancestors,
    argument,
    call_of,
    decorator_names,
    defaults,
    is_property,
    parent,
    receiver_name,
)
from ..syntax.scopes import enclosing
from .references import References
from .values import class_of_self

PER_SAMPLE_METHODS = {"__getitem__", "__getitems__", "__iter__", "__next__", "__call__", "forward"}
_WORKER_FUNCTION_NAME = re.compile("worker|collat|transform|augment")
_MAX_ORIGINS = 50
_GIVING = ast.Assign | ast.AnnAssign | ast.arguments


class Callers:
    def __init__(self, references: References) -> None:
        self._references = references
        self._processes = functools.cache(self._find_processes)
        self.calls = functools.cache(self._find_calls)

    def starts(
        self, node: ast.AST, stops_at: Callable[[ast.AST], bool] = lambda site: False
    ) -> Iterator[ast.AST | None]:
        """The places that lead to `node`: top-level code, or the first site that `stops_at`.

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

    def runs_in_worker(self, node: ast.AST) -> bool:
        """Whether `node` runs only while a sample is made, or a worker starts."""
        return self._processes(enclosing(node, Function)) == {"worker"}

    def runs_in_parent(self, node: ast.AST) -> bool:
        """Whether only top-level code, or an entry point of the project, leads to `node`."""
        return self._processes(enclosing(node, Function)) == {"parent"}

    def _find_processes(self, function: Function | None) -> set[str]:
        if function is None:
            return {"parent"}
        body = function.body if isinstance(function, ast.Lambda) else function.body[0]
        found = set()
        starts = self.starts(body, lambda at: _is_for_worker(at) or self._is_in_entry_point(at))
        for start in starts:
            if not start:
                found.add("unknown")
            else:
                found.add("worker" if _is_for_worker(start) else "parent")
            if len(found) > 1:
                break
        return found

    def _is_in_entry_point(self, site: ast.AST) -> bool:
        """Whether `site` is in a top-level function that is unused, and not named for workers."""
        function = enclosing(site, Function)
        is_global = isinstance(function, Def) and isinstance(parent(function), ast.Module)
        return (
            is_global
            and not _WORKER_FUNCTION_NAME.search(function.name)
            and not self.calls(function)
        )

    def runs_only_at_import(self, node: ast.AST, home: Module | None = None) -> bool:
        """Whether `node` is in unguarded top-level code, or in a function that only such code runs.

        A decorator such as `@register` is such a function. With `home`, the code must be in that
        file or in a script, since a worker may not import any other.
        """
        functions = [ancestor for ancestor in ancestors(node) if isinstance(ancestor, Function)]
        sites: Sequence[ast.AST] = [node]
        if functions and isinstance(functions[-1], Def):
            sites = self._references.to_definition(functions[-1])
            if not all(call_of(s) or s in getattr(parent(s), "decorator_list", ()) for s in sites):
                return False
        if home and not all(file is home or file.guards for file in map(module_of, sites)):
            return False
        return bool(sites) and not any(map(is_local, sites))

    def at_import(self, node: ast.AST) -> Iterator[ast.AST]:
        """The top-level code outside any guard that runs `node`."""
        return (start for start in self.starts(node, is_guarded) if start and not is_guarded(start))

    def origins(self, node: ast.AST) -> Iterator[ast.AST | None]:
        """The expressions whose value `node` may have, through variables and arguments.

        None stands for a value that is out of sight.
        """
        pending: list[ast.AST | None] = [node]
        for expression in pending:
            variable = isinstance(expression, ast.Name) and self._references.origin_of(
                variable_of(expression)
            )
            sites = variable.bindings if variable else []
            is_followed = all(isinstance(parent(site), _GIVING) for site in sites)
            if sites and is_followed and len(pending) < _MAX_ORIGINS:
                given = [value for site in sites for value in self.given_to(site)]
                pending += [value for value in given if value not in pending]
            else:
                yield expression

    def given_to(self, site: ast.AST) -> list[ast.AST | None]:
        """The expressions that `site` gets its value from, or an item of that value."""
        while isinstance(parent(site), ast.Tuple):
            site = parent(site)
        if isinstance(statement := parent(site), ast.Assign | ast.AnnAssign):
            return [statement.value]
        if not isinstance(site, ast.arg):
            return [getattr(statement, "iter", None)]
        if site in (statement.vararg, statement.kwarg) or class_of_self(site):
            return [None]
        function = parent(statement)
        positional = [*statement.posonlyargs, *statement.args]
        positional = [parameter for parameter in positional if not class_of_self(parameter)]
        index = positional.index(site) if site in positional else None
        default = dict(defaults(function)).get(site)
        return [
            argument(call, site.arg, index) or default if _has_plain_arguments(call) else None
            for call in self.calls(function) or [None]
        ]

    def _find_calls(self, function: Function) -> list[ast.AST | None]:
        """The sites that run `function`, and None for each use that may run it from elsewhere."""
        if not isinstance(function, Def):
            return [function] if _is_worker_init(function) else []
        uses = list(self._references.to_definition(function))
        if is_property(function):
            # What a property keeps for later stays in whichever process reads it first.
            return [*uses, None] if keeps_its_result(function) else [*uses]
        if function.name == "__init__" and isinstance(cls := parent(function), ast.ClassDef):
            classes = self._references.descendants(cls)
            named = (use for cls in classes for use in self._references.to_definition(cls))
            uses += [use for use in named if not isinstance(parent(use), ast.ClassDef)]
        return [use if _is_worker_init(use) else call_of(use) for use in uses]


def keeps_its_result(function: Def) -> bool:
    """Whether `function` is a property that makes something on first use, and stores it."""
    if not is_property(function):
        return False
    stored = (node for node in ast.walk(function) if isinstance(getattr(node, "ctx", 0), ast.Store))
    is_cached = "cached_property" in decorator_names(function)
    return is_cached or any(isinstance(node, ast.Attribute) for node in stored)


def _has_plain_arguments(call: ast.AST | None) -> TypeGuard[ast.Call]:
    """Whether `call` is one, and unpacks nothing with `*` or `**`."""
    if not isinstance(call, ast.Call) or any(
        isinstance(argument, ast.Starred) for argument in call.args
    ):
        return False
    return all(keyword.arg for keyword in call.keywords)


def _is_for_worker(site: ast.AST) -> bool:
    return is_in_per_sample_method(site) or _is_worker_init(site)


def _is_worker_init(node: ast.AST) -> bool:
    is_function = isinstance(node, ast.Name | ast.Attribute | ast.Lambda)
    return is_function and receiver_name(node) == "worker_init_fn"


def is_in_per_sample_method(node: ast.AST) -> bool:
    return any(
        isinstance(ancestor, Def) and ancestor.name in PER_SAMPLE_METHODS
        for ancestor in ancestors(node)
    )
