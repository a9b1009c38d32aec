"""Lambdas that need no new definition: pytorch-ssd's, and those that just call a function."""

import ast
import functools
import re

from ..analysis.project import Project
from ..syntax.module import module_of, variable_of
from ..syntax.nodes import (
    Def,
    Function,
    call_given,
    end_position,
    host_of,
    is_changed_in_place,
    last_name,
    parameters,
    parent,
    position,
)
from ..syntax.scopes import Variable, scope_of

_SCALE_STD = re.compile(
    r"lambda (img|image), boxes=None, labels=None: "
    r"\(\1 / (?!(\1|boxes|labels),)\w+, boxes, labels\)"
)


class Equivalents:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._may_change = functools.cache(self._find_change)
        self._has_changed_namesake = functools.cache(self._find_changed_namesake)

    def std_of(self, function: ast.Lambda) -> str | None:
        """The name of the std, if `function` is pytorch-ssd's lambda and `ScaleStd` is as good."""
        match function.body:
            case ast.Tuple([ast.BinOp(right=ast.Name() as std), *_]) if not _has_comment(function):
                variable = variable_of(std)
                if _SCALE_STD.fullmatch(ast.unparse(function)) and isinstance(variable.scope, Def):
                    return None if self._may_change(variable) else std.id
        return None

    def forwarded_to(self, function: ast.Lambda) -> str | None:
        """The `f` of `lambda x: f(x)`, if no file may put another function in the place of `f`."""
        name = _called_def(function)
        uses = self._project.references.attributes.get(name or "", ())
        is_patched = any(not isinstance(use.ctx, ast.Load) for use in uses)
        return None if is_patched else name

    def _find_change(self, std: Variable) -> bool:
        """Whether the array in `std` may change in place, under any name that it passes through.

        ScaleStd keeps a copy, so it would miss a change that the lambda sees.
        """
        calls = [
            call for call in self._project.callers.calls(std.scope) if isinstance(call, ast.Call)
        ]
        sources: list[ast.AST | None] = [
            value for call in calls for value in (*call.args, *(k.value for k in call.keywords))
        ]
        sources += [getattr(parent(site), "value", None) for site in std.bindings]
        copies = (node for read in std.reads for node in getattr(parent(read), "targets", ()))
        names = {std.name, *map(last_name, sources), *map(last_name, copies)} - {""}
        return any(map(self._has_changed_namesake, names))

    def _find_changed_namesake(self, name: str) -> bool:
        """Whether any variable or attribute called `name`, in any file, may change in place."""
        project = self._project
        nodes = [node for each in project.modules for node in each.variables.mentions.get(name, ())]
        nodes += project.references.attributes.get(name, ())
        return any(is_changed_in_place(node) or _is_passed_for_effect(node) for node in nodes)


def _called_def(function: ast.Lambda) -> str | None:
    """The `f` of `lambda x: f(x)`, if `f` is a def above it with the same parameters."""
    match function.body:
        case ast.Call(ast.Name() as name, given, []) if not _has_comment(function):
            variable = variable_of(name)
        case _:
            return None
    match variable.bindings:
        case [ast.FunctionDef(decorator_list=[]) as target] if parent(target) is variable.scope:
            is_same = _signature(function) == _signature(target) == list(map(ast.unparse, given))
            is_in_class_body = isinstance(scope_of(function), ast.ClassDef)
            start = host_of(function) if isinstance(variable.scope, ast.Module) else function
            if is_same and end_position(target) < position(start) and not is_in_class_body:
                return name.id
    return None


def _signature(function: Function) -> list[str] | None:
    """The names of the parameters, or None if there is a default, a `/` or a `*`."""
    args = function.args
    is_plain = parameters(function) == args.args and not args.defaults
    return [each.arg for each in args.args] if is_plain else None


def _has_comment(function: ast.Lambda) -> bool:
    return "#" in module_of(function).source.of(function)


def _is_passed_for_effect(node: ast.AST) -> bool:
    """Whether `node` is given as `out=`, or to a call whose result is unused, as in `fit(std)`.

    Unlike the test in `Changes`, this does not spare classes, loggers or the project's functions.
    """
    call = call_given(node)
    if isinstance(parent(node), ast.keyword) and parent(node).arg == "out":
        return True
    is_statement = call is not None and isinstance(parent(call), ast.Expr)
    return is_statement and last_name(call and call.func) not in ("print", "__init__")
