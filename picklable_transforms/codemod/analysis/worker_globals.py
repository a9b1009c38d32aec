"""Whether a fixed function sees the same globals in a worker as it did under fork.

A global that is not repeatable must travel with the function. That is right only if the function
itself names it, and no other code in the worker does.
"""

import ast
import functools
from collections.abc import Iterator

from ..syntax.module import is_local, variable_of
from ..syntax.nodes import (
    Def,
    Function,
    call_of,
    decorator_names,
    defaults,
    is_changed_in_place,
    is_constant,
    parent,
    statement_of,
)
from ..syntax.scopes import Variable, enclosing
from .project import Project
from .repeatable import Repeatable
from .values import Instance


class WorkerGlobals(Repeatable):
    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self._reach = functools.cache(self._find_reach)

    def risk_beyond(self, closure: ast.AST) -> str | None:
        """The risk in what `closure` reads through modules, classes and importable functions.

        That stays behind, whether the closure is lifted or wrapped.
        """
        for code in (reached := [closure]):
            missing, definitions = self._reach(code, code is closure)
            if missing:
                return risk_of_missing(missing)
            reached += [definition for definition in definitions if definition not in reached]
        return None

    def risk_of_wrapping(self, function: ast.AST) -> str | None:
        """The risk in sending `function` by value, with a copy of each global that it names."""
        callers = self._project.callers
        for code, variable in self._sent_with(function):
            if risk := self.risk_beyond(code):
                return risk
            origin = self._project.references.origin_of(variable)
            if self.holds_for(variable):
                changes = (*origin.bindings, *self.changes_to(origin))
                is_shared = any(map(callers.runs_in_worker, changes))
            else:
                is_shared = not self.can_travel(variable)
            if is_shared:
                return f"it would get its own copy of `{variable.name}`, which other code uses"
        return self.risk_beyond(function)

    def risk_per_task(self, function: ast.AST) -> str | None:
        """The risk if `function` is a pool's task, and so is sent anew with each call."""
        for _, variable in self._sent_with(function):
            if variable.is_data and not (variable.is_constant or self.holds_for(variable)):
                return f"each task would get a fresh copy of `{variable.name}`"
        return None

    def can_travel(self, variable: Variable) -> bool:
        """Whether a worker reaches the object only through what it is sent, and by no global name.

        A statement that runs at import may give it any of the other names in that statement.
        """
        references, callers = self._project.references, self._project.callers
        for linked in (tied := [references.origin_of(variable)]):
            if not all(map(callers.runs_in_parent, linked.bindings)):
                return False
            for use in references.to_variable(linked):
                while (closure := enclosing(use, Function)) and _must_be_sent(closure):
                    use = closure
                if not callers.runs_in_parent(use):
                    return False
                statement = statement_of(use)
                if callers.runs_only_at_import(use) and not hasattr(statement, "body"):
                    tied += [v for v in _globals_in(statement) if v.is_data and v not in tied]
        return True

    def _sent_with(self, function: ast.AST) -> Iterator[tuple[ast.AST, Variable]]:
        """The globals of `function`, and of the local functions that it uses, with their user."""
        for code in (sent := [function]):
            yield from ((code, variable) for variable in _globals_in(code))
            names = (node for node in ast.walk(code) if isinstance(node, ast.Name))
            values = {value for name in names for value in self._project.values.of(name)}
            sent += [v for v in values if isinstance(v, Function) and is_local(v) and v not in sent]

    def _find_reach(self, code: ast.AST, is_sent: bool) -> tuple[str | None, list[ast.AST]]:
        """The first thing that `code` would miss in a worker, and the definitions that it uses."""
        if isinstance(code, Def) and not is_sent and self._has_state(code):
            return code.name, []
        used: list[ast.AST] = []
        for node in ast.walk(code):
            if not isinstance(node, ast.Name | ast.Attribute):
                continue
            if not (is_sent and isinstance(node, ast.Name)) and self.misses(node):
                return ast.unparse(node), []
            if not isinstance(parent(node), ast.Attribute):  # Or else only that member is used.
                used += self._code_in(node)
                # What was given to the object, as in `Compose([scale])`, may be called too.
                origins = filter(None, self._project.callers.origins(node))
                parts = (p for origin in origins if origin is not node for p in ast.walk(origin))
                parts = (part for part in parts if isinstance(part, ast.expr))
                used += [
                    inner for part in parts if not call_of(part) for inner in self._code_in(part)
                ]
        return None, [definition for definition in used if not is_local(definition)]

    def _code_in(self, node: ast.AST) -> Iterator[ast.AST]:
        """The project's code that a call of `node` would run."""
        values = self._project.values
        for value in values.of(node):
            if isinstance(value, Instance):
                lineage = values.lineage(value.cls)
                yield from values.methods(lineage, "__call__") + values.methods(lineage, "forward")
            elif isinstance(value, Def | ast.ClassDef):
                yield value

    def _has_state(self, function: Def) -> bool:
        """Whether `function` keeps, in a default or a cache, what a worker would make otherwise."""
        given = defaults(function)
        mutable = (variable_of(arg) for arg, value in given if not is_constant(value))
        if any(is_changed_in_place(read) for variable in mutable for read in variable.reads):
            return True
        is_cached = any("cache" in name for name in decorator_names(function))
        return not all(map(self.is_pure, [function] if is_cached else dict(given).values()))


def risk_of_missing(name: str) -> str:
    return f"workers may not get the value that `{name}` has in this process"


def _must_be_sent(function: Function) -> bool:
    return isinstance(function, ast.Lambda) or is_local(function)


def _globals_in(code: ast.AST) -> list[Variable]:
    variables = (variable_of(node) for node in ast.walk(code) if isinstance(node, ast.Name))
    return [
        variable for variable in dict.fromkeys(variables) if isinstance(variable.scope, ast.Module)
    ]
