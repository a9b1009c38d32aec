"""What a closure would lose at the top of its module."""

import ast
import builtins
import copy
from dataclasses import dataclass, field
from typing import Any

from ..transport.main_guard import is_main_guard
from .findings import Declined
from .module import Module
from .scopes import bindings, outside_names, owner, scope_of
from .timing import risk_of_reading_early

_FRAME_READERS = {"locals", "eval", "exec"}


@dataclass
class Captures:
    values: list[str] = field(default_factory=list)  # In the order of first use.
    imports: list[str] = field(default_factory=list)  # Statements, since modules do not pickle.
    is_recursive: bool = False
    risk: str | None = None


def captures_of(module: Module, closure: Any) -> Captures:
    if any(getattr(node, "type_params", None) for node in [closure, *module.ancestors(closure)]):
        raise Declined("it is within reach of type parameters")
    nodes = list(module.walk(closure))
    if any(isinstance(node, ast.Nonlocal) for node in nodes) and not _compiles(closure):
        raise Declined("it rebinds a `nonlocal` variable")
    now, later = outside_names(ast.unparse(_without_defaults(closure)))
    if not isinstance(closure, ast.ClassDef):
        _check_frame_is_unused(nodes, later)
    scope = scope_of(module, closure)
    _check_available(module, now, closure, scope)

    # Functions do not see the variables of a class body.
    visible = scope
    while isinstance(visible, ast.ClassDef):
        visible = scope_of(module, visible)
    captures = Captures()
    for name in dict.fromkeys(n.id for n in nodes if isinstance(n, ast.Name) and n.id in later):
        home = owner(module, name, visible)
        sites = bindings(module, name, home)
        if home is module.tree and _worker_has_global(module, sites):
            continue
        if sites == [closure]:
            captures.is_recursive = True
        elif any(isinstance(site, ast.alias) for site in sites):
            captures.imports.append(_import_statement(module, name, sites, closure))
        elif owner(module, name, scope) is not home:
            raise Declined(f"`{name}` means something else in the class body")
        else:
            captures.values.append(name)
            risk = risk_of_reading_early(module, name, home, closure)
            captures.risk = captures.risk or risk
    return captures


def is_private(name: str) -> bool:
    """Whether Python mangles `name` inside a class."""
    return name.startswith("__") and not name.endswith("__")


def _compiles(closure: ast.AST) -> bool:
    try:
        outside_names(ast.unparse(closure))
    except SyntaxError:
        return False
    return True


def _without_defaults(closure: Any) -> Any:
    """A function's defaults are evaluated where it stood, so they need nothing at the top."""
    if isinstance(closure, ast.ClassDef):
        return closure
    closure = copy.copy(closure)
    closure.args = copy.copy(closure.args)
    closure.args.defaults, closure.args.kw_defaults = [], [None] * len(closure.args.kwonlyargs)
    return closure


def _check_frame_is_unused(nodes: list[Any], names: set[str]) -> None:
    bare_calls = {
        getattr(n.func, "id", "") for n in nodes if isinstance(n, ast.Call) and not n.args
    }
    if found := (bare_calls & {"super", "vars", "dir"}) or (names & _FRAME_READERS):
        raise Declined(f"`{min(found)}()` depends on where it is written")
    if any(getattr(node, "id", "") == "__class__" for node in nodes):
        raise Declined("`__class__` depends on where it is written")


def _check_available(module: Module, names: set[str], closure: Any, scope: Any) -> None:
    """Bases, annotations and class bodies run at once, so their names must exist by then."""
    host = module.host(closure)
    stars = module.star_imports

    def has_surely_run(node: Any) -> bool:
        statement = module.statement(node)
        return statement in module.tree.body and statement.lineno < host.lineno

    for name in sorted(names):
        home = owner(module, name, scope)
        sites = bindings(module, name, home) or ([] if hasattr(builtins, name) else stars or [host])
        if home is not module.tree or not all(map(has_surely_run, sites)):
            raise Declined(
                f"its definition needs `{name}`, which may be missing at the top of the module"
            )


def _worker_has_global(module: Module, sites: list[Any]) -> bool:
    at_import = [site for site in sites if scope_of(module, site) is module.tree]
    return not sites or (bool(at_import) and not any(map(module.is_guarded, at_import)))


def _import_statement(module: Module, name: str, sites: list[Any], closure: Any) -> str:
    statements = set()
    for site in sites:
        if not isinstance(site, ast.alias):
            raise Declined(f"`{name}` is sometimes imported and sometimes assigned")
        block = module.parent(module.parent(site))
        if not (block in module.ancestors(closure) or is_main_guard(block)):
            raise Declined(f"`{name}` is imported only sometimes")
        statement = copy.copy(module.parent(site))
        statement.names = [site]
        statements.add(ast.unparse(statement))
    if len(statements) > 1 and not all(line.startswith(f"import {name}") for line in statements):
        raise Declined(f"`{name}` is imported from more than one place")
    return "\n".join(sorted(statements))
