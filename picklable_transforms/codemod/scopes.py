"""Which variable a name means, and where that variable is bound."""

import ast
import itertools
import symtable
from typing import Any

from .module import Closure, Comprehension, Function, Module


def scope_of(module: Module, node: ast.AST) -> Any:
    """The scope that evaluates `node`. Defaults, decorators and bases belong to the outer one."""
    path = [node, *module.ancestors(node)]
    for child, parent in itertools.pairwise(path):
        if isinstance(parent, ast.Lambda):
            if child is parent.body:
                return parent
        elif isinstance(parent, Closure):
            if isinstance(child, ast.stmt):
                return parent
        elif isinstance(parent, Comprehension) and parent.generators[0].iter not in path:
            return parent
    return module.tree


def enclosing(module: Module, node: ast.AST, kind: Any) -> Any:
    """The nearest scope of that kind around `node`, or None."""
    while node is not module.tree:
        if isinstance(node := scope_of(module, node), kind):
            return node
    return None


def owner(module: Module, name: str, scope: Any) -> Any:
    """The scope whose variable `name` is, for code in `scope`."""
    innermost = scope
    while scope is not module.tree:
        if scope is innermost or not isinstance(scope, ast.ClassDef):
            own = [node for node in module.binders(name, scope) if _binds_in(module, node) is scope]
            if any(isinstance(node, ast.Global) for node in own):
                break
            if own and not any(isinstance(node, ast.Nonlocal) for node in own):
                return scope
        scope = scope_of(module, scope)
    return module.tree


def bindings(module: Module, name: str, scope: Any) -> list[Any]:
    """Every node that binds or deletes the variable `name` of `scope`, from any scope."""
    return [
        node
        for node in module.binders(name, scope)
        if not isinstance(node, ast.Global | ast.Nonlocal)
        and owner(module, name, _binds_in(module, node)) is scope
    ]


def reads(module: Module, name: str, scope: Any) -> list[ast.Name]:
    """Every read of the variable `name` of `scope`."""
    return [
        node
        for node in module.near(name, scope)
        if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load)
        if owner(module, name, scope_of(module, node)) is scope
    ]


def outside_names(code: str) -> tuple[set[str], set[str]]:
    """The names that `code` takes from outside: as it runs, and later inside its functions."""
    now: set[str] = set()
    later: set[str] = set()

    def collect(table: symtable.SymbolTable, is_deferred: bool) -> None:
        for symbol in table.get_symbols():
            is_read = symbol.is_global() and symbol.is_referenced()
            if is_read and (table is top or not symbol.is_declared_global()):
                (later if is_deferred else now).add(symbol.get_name())
        for child in table.get_children():
            is_function = child.get_type() == "function" and ".0" not in child.get_identifiers()
            collect(child, is_deferred or is_function)

    collect(top := symtable.symtable(code, "<code>", "exec"), False)
    return now, later


def parameters(function: Function) -> list[ast.arg]:
    args = function.args
    every = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
    return [parameter for parameter in every if parameter]


def defaults(function: Function) -> list[tuple[ast.arg, ast.expr]]:
    args = function.args
    positional = [*args.posonlyargs, *args.args][::-1]
    pairs = [*zip(positional, args.defaults[::-1], strict=False)][::-1]
    return pairs + [
        (arg, value) for arg, value in zip(args.kwonlyargs, args.kw_defaults, strict=True) if value
    ]


def _binds_in(module: Module, node: ast.AST) -> Any:
    parent = module.parent(node)
    if isinstance(node, ast.arg):
        return module.parent(parent)
    scope = scope_of(module, node)
    while isinstance(parent, ast.NamedExpr) and isinstance(scope, Comprehension):
        scope = scope_of(module, scope)
    return scope
