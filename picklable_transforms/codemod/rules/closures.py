"""Lambdas, and functions and classes that a worker cannot import."""

import ast
from collections.abc import Iterator
from typing import Any

from ..findings import Declined, Finding, Options
from ..flow import Flow
from ..hoisting import Hoist
from ..module import Closure, Module
from ..scopes import scope_of
from ..sinks import Sinks

_FUNCTION_REMEDY = "Wrap it in from_lambda(), or use worker_context()"
_CLASS_REMEDY = "Move it to the top and pass values to __init__, or use worker_context()"


def find(module: Module, options: Options) -> Iterator[Finding]:
    sinks = Sinks(module, options.sinks)
    if not sinks.are_mentioned():
        return
    lambdas = [node for node in module.near("lambda") if isinstance(node, ast.Lambda)]
    definitions = [node for node in module.declarations if isinstance(node, Closure)]
    for closure in lambdas + definitions:
        if not (problem := _problem(module, closure)):
            continue
        if not (flow := Flow(module, sinks, closure)).is_pickled:
            continue
        code, message = problem
        remedy = _CLASS_REMEDY if isinstance(closure, ast.ClassDef) else _FUNCTION_REMEDY
        try:
            fix = Hoist(module, closure, flow.picky_calls, options).fix()
        except Declined as reason:
            yield module.finding(closure, code, f"{message}; no fix, as {reason}. {remedy}")
        else:
            warning = f"; the fix is unsafe, as {fix.risk}. {remedy}" if fix.risk else ""
            yield module.finding(closure, code, message + warning, fix)


def _problem(module: Module, closure: Any) -> tuple[str, str] | None:
    if isinstance(closure, ast.Lambda):
        return "PKL001", "lambda cannot be pickled for DataLoader workers"
    if any(module.full_name(node).endswith("from_lambda") for node in closure.decorator_list):
        return None
    parent = module.parent(closure)
    if parent is module.tree or isinstance(parent, ast.ClassDef):
        return None
    scope = scope_of(module, closure)
    if scope is module.tree and module.is_guarded(closure):
        return "PKL004", f"`{closure.name}` is under the `__main__` guard, hidden from workers"
    if isinstance(scope, ast.Module | ast.ClassDef):
        return None
    if isinstance(closure, ast.ClassDef):
        return "PKL003", f"local class `{closure.name}` cannot be pickled for DataLoader workers"
    return "PKL002", f"nested function `{closure.name}` cannot be pickled for DataLoader workers"
