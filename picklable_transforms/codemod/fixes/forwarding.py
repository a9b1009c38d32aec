"""A lambda that only hands its arguments on needs no new definition: the callee will do."""

import ast
import re
from typing import NamedTuple

from ..analysis.captures import Captures
from ..analysis.project import Project
from ..analysis.worker_globals import WorkerGlobals
from ..syntax.module import is_bound_above, module_of, variable_of
from ..syntax.nodes import (
    decorator_names,
    defaults,
    is_constant,
    is_private,
    last_name,
    parameters,
    parent,
)
from ..syntax.scopes import scope_of

# Not any name of a library will do: some do not pickle, and `np.random.rand` would take a copy of
# its generator along.
_LIBRARY_FUNCTION = re.compile(
    r"torch\.(tensor|as_tensor|from_numpy|flatten|stack|cat)|numpy\.(as)?array|int|float|list|tuple"
)
_DTYPE = re.compile(r"(torch|numpy)\.(u?int\d*|float\d*|long|double|half|bool)")


class Forwarded(NamedTuple):
    callee: ast.expr
    keywords: dict[str, ast.expr]  # What a partial must bind.
    is_same_function: bool  # The callee is a real function, with the lambda's own parameters.


class Forwarding:
    def __init__(self, project: Project, worker_globals: WorkerGlobals) -> None:
        self._project, self._globals = project, worker_globals

    def of(self, function: ast.Lambda, captures: Captures) -> Forwarded | None:
        call, given = function.body, {arg.arg: value for arg, value in defaults(function)}
        names = [parameter.arg for parameter in parameters(function) if parameter.arg not in given]
        if not isinstance(call, ast.Call) or parameters(function) != function.args.args:
            return None
        if [*map(ast.unparse, call.args[: len(names)])] != names:
            return None
        extras, own = call.args[len(names) :], self._parameters_of(call.func, function, captures)
        if own is None or (extras and len(own) < len(call.args)):
            return None
        keywords = dict(zip(own[len(names) :], extras, strict=False))
        keywords |= {keyword.arg or "": keyword.value for keyword in call.keywords}
        for key, value in keywords.items():
            # In `lambda x, k=k: f(x, k)`, the default stands in for the parameter.
            if isinstance(default := given.pop(ast.unparse(value), None), ast.Name):
                keywords[key] = default
            elif default or not self._is_fixed(value, function, captures):
                return None
        if given or "" in keywords or "#" in module_of(call).source.of(function):
            return None
        is_def = isinstance(call.func, ast.Name) and own == names
        return Forwarded(call.func, keywords, is_def and not keywords)

    def _parameters_of(
        self, callee: ast.expr, function: ast.Lambda, captures: Captures
    ) -> list[str] | None:
        """The names that the callee's positions have, or None if it may not stay the same."""
        values = self._project.values
        holder = callee.value if isinstance(callee, ast.Attribute) else None
        if holder and is_private(last_name(callee)):  # It would be pickled under the wrong name.
            return None
        if not self._is_steady(holder or callee, function, captures):
            return None
        match values.of(callee):
            case [ast.FunctionDef(args=ast.arguments(posonlyargs=[], vararg=None)) as target]:
                pass
            case found:
                is_listed = len(found) == 1 and _LIBRARY_FUNCTION.fullmatch(values.name(callee))
                return [] if is_listed else None
        if decorator_names(target) - {"staticmethod", "classmethod"}:
            return None
        names = [parameter.arg for parameter in target.args.args]
        if not holder:
            return names
        uses = self._project.sources.attributes(target.name, [last_name(holder)])
        is_assigned = any(isinstance(use.ctx, ast.Store) for use in uses)
        if is_assigned or self._globals.is_replaced(variable_of(target)):
            return None
        if not values.classes(holder) and isinstance(parent(target), ast.ClassDef):
            return []  # A subclass may override the method, and name its parameters otherwise.
        return names[1:] if "classmethod" in decorator_names(target) else names

    def _is_fixed(self, value: ast.expr, function: ast.Lambda, captures: Captures) -> bool:
        """Whether `value` is the same where the lambda is made as whenever it is called."""
        if isinstance(value, ast.Attribute) and _DTYPE.fullmatch(self._project.values.name(value)):
            return self._is_steady(value.value, function, captures)
        if not self._is_steady(value, function, captures):
            return is_constant(value)
        origins = self._project.callers.origins(value)
        return ast.unparse(value) in captures.values or all(o and is_constant(o) for o in origins)

    def _is_steady(self, node: ast.expr, function: ast.Lambda, captures: Captures) -> bool:
        """Whether `node` is a name that has its last value already."""
        if not isinstance(node, ast.Name) or isinstance(scope_of(function), ast.ClassDef):
            return False
        variable = variable_of(node)
        if not isinstance(variable.scope, ast.Module):
            return variable.scope is not function and node.id in captures.values
        origin = self._project.references.origin_of(variable)
        is_single = origin is variable or len(origin.bindings) == 1
        is_there = is_single and is_bound_above(variable, function)
        return is_there and not self._globals.is_replaced(variable)
