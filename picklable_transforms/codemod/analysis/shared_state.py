"""Global variables that change while the program runs, and which process changes them."""

import ast
import builtins
import functools

from ..syntax.module import is_guarded, module_of, variable_of
from ..syntax.nodes import (
    Function,
    call_of,
    is_changed_in_place,
    is_within,
    last_name,
    parent,
    receiver_name,
)
from ..syntax.scopes import Variable, enclosing
from .project import Project
from .values import External, Instance

_READING_METHODS = {*dir(str), *dir(frozenset), "get", "keys", "values", "items"}


class SharedState:
    """A lifted function uses the worker's globals, and a wrapped one takes copies along."""

    def __init__(self, project: Project) -> None:
        self._project, self._callers = project, project.callers
        self.is_rebound_by_parent = functools.cache(self._is_rebound_by_parent)
        self._changes_by_parent = functools.cache(self._find_changes_by_parent)
        self._changing_uses = functools.cache(self._find_changing_uses)

    def risk_of_importing(self, variable: Variable, closure: ast.AST) -> str | None:
        if all(is_within(change, closure) for change in self._changes_by_parent(variable)):
            return None
        return f"workers would not see how `{variable.name}` is changed after import"

    def risk_of_copying(self, function: ast.AST) -> str | None:
        """As of a generator that `worker_init_fn` seeds, and `function` draws from."""
        names = (node for node in ast.walk(function) if isinstance(node, ast.Name))
        for variable in dict.fromkeys(map(variable_of, names)):
            uses = self._changing_uses(variable) if isinstance(variable.scope, ast.Module) else ()
            if not all(is_within(use, function) for use in uses):
                return f"it would get its own copy of `{variable.name}`, which other code uses"
        return None

    def _is_rebound_by_parent(self, variable: Variable) -> bool:
        """After import, so that a worker, which only imports the file, lacks the value."""
        if not variable.bindings and not hasattr(builtins, variable.name):
            return any(map(is_guarded, module_of(variable.scope).star_imports))
        return any(map(self._is_after_import, variable.bindings))

    def _find_changes_by_parent(self, variable: Variable) -> list[ast.expr]:
        reads = self._project.references.to_variable(variable)
        return list(filter(self._is_after_import, filter(is_changed_in_place, reads)))

    def _is_after_import(self, node: ast.AST) -> bool:
        is_late = enclosing(node, Function) is not None or is_guarded(node)
        return is_late and not self._callers.runs_in_worker(node)

    def _find_changing_uses(self, variable: Variable) -> list[ast.AST]:
        """The uses that may be in a worker, or none if none of them may change it."""
        values = self._project.values.of_variable(variable)
        if values and not any(map(_is_object, values)):
            return []
        every = [*variable.bindings, *self._project.references.to_variable(variable)]
        uses = [use for use in every if not self._callers.runs_in_parent(use)]
        return uses if any(map(_may_change, uses)) else []


def _is_object(value: object) -> bool:
    """Not a module, a class or a function, which a worker imports."""
    return isinstance(value, Instance) or (isinstance(value, External) and "()" in value.name)


def _may_change(use: ast.AST) -> bool:
    if not isinstance(getattr(use, "ctx", None), ast.Load) or is_changed_in_place(use):
        return True
    outer = parent(use)
    if isinstance(outer, ast.Attribute) and call_of(outer):
        return outer.attr not in _READING_METHODS
    return last_name(getattr(outer, "func", None)) == "next" or receiver_name(use) == "generator"
