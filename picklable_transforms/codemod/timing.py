"""Whether reading a variable once, where a closure is made, gives what reading it later would."""

import ast
import itertools
from typing import Any

from .findings import Declined
from .module import Comprehension, Def, Module
from .scopes import bindings, scope_of

_LOOPS = ast.For | ast.AsyncFor | ast.While | Comprehension
_HEADED = _LOOPS | ast.With | ast.AsyncWith | ast.Try | ast.Match
_BRANCHES = ast.If | ast.IfExp | ast.BoolOp | ast.Try
_SURE_BINDERS = (
    ast.Assign | ast.AnnAssign | ast.Import | ast.ImportFrom | ast.withitem | ast.pattern
)
_EXITS = ast.Return | ast.Raise | ast.Continue | ast.Break


def risk_of_reading_early(module: Module, name: str, scope: Any, closure: Any) -> str | None:
    """How the meaning could change, or None if it cannot. `scope` owns the variable."""
    every = bindings(module, name, scope)
    assignments = [node for node in every if not isinstance(node, ast.arg)]
    if any(scope_of(module, node) is not scope for node in assignments):
        return f"`{name}` is rebound through `global` or `nonlocal`, and would be read once"
    is_in_function = scope_of(module, closure) is not scope and not module.is_guarded(closure)
    if scope is module.tree and is_in_function:
        return _risk_in_function(module, name, assignments, closure)

    path = [closure, *module.ancestors(closure)]
    path = path[: path.index(scope) + 1]
    loops = [node for node in path if isinstance(node, _LOOPS)]
    if any(loop in module.ancestors(node) for loop in loops for node in assignments):
        return f"`{name}` changes in a loop, and each turn's value would be kept, not the last"
    possible = [node for node in assignments if not _are_alternatives(module, node, path)]
    start = module.source.start(closure)
    later = [node for node in possible if _takes_effect(module, node) > start]
    is_parameter = len(every) > len(assignments)
    if len(later) == len(possible) and not is_parameter:
        raise Declined(f"`{name}` has no value yet at this point")
    if later:
        return f"`{name}` is rebound on line {later[0].lineno}, and would keep its earlier value"
    uses = (getattr(node, "ctx", node) for node in possible)
    is_deleted = any(isinstance(use, ast.Del | ast.ExceptHandler) for use in uses)
    if is_deleted or not (is_parameter or _is_surely_bound(module, set(possible), path)):
        return f"`{name}` may have no value at this point"
    return None


def _risk_in_function(
    module: Module, name: str, assignments: list[Any], closure: Any
) -> str | None:
    """For a name set under the guard: it must be set once, before the function can have run."""
    if any(isinstance(node, _BRANCHES) for node in ast.walk(closure)):
        return f"the global `{name}` would be needed even where this module is only imported"
    statement = module.statement(assignments[0])
    guard = module.host(statement)
    if len(assignments) > 1 or module.parent(statement) is not guard:
        return f"the global `{name}` is set more than once or not always, and would be read once"
    earlier = (n for n in module.tree.body + guard.body if n.end_lineno <= statement.end_lineno)
    reached = [node for node in earlier if not isinstance(node, Def | ast.ClassDef)]
    for code in reached:
        names = {node.id for node in ast.walk(code) if isinstance(node, ast.Name)}
        reached += [d for each in names for d in module.definitions(each) if d not in reached]
    if module.host(closure) in reached:
        return f"the global `{name}` may have no value yet when this runs"
    return None


def _takes_effect(module: Module, binding: Any) -> int:
    statement = module.statement(binding)
    is_header = isinstance(statement, _HEADED) and statement is not binding
    if isinstance(parent := module.parent(binding), ast.NamedExpr):
        return module.source.end(parent)
    return module.source.start(binding) if is_header else module.source.end(statement)


def _are_alternatives(module: Module, binding: Any, path: list[Any]) -> bool:
    """Whether the binding and the closure are in different branches of one `if`."""
    branch = binding
    while (fork := module.parent(branch)) not in path:
        branch = fork
    other = path[path.index(fork) - 1]
    are_blocks = isinstance(fork, ast.If) and fork.test not in (branch, other)
    return are_blocks and (branch in fork.body) != (other in fork.body)


def _is_surely_bound(module: Module, assignments: set[Any], path: list[Any]) -> bool:
    def binds(node: Any) -> bool:
        match node:
            case ast.If(_, body, orelse):
                return any(map(binds, body)) and any(map(binds, orelse))
            case ast.With(items, body):
                may_stop = any("suppress" in ast.unparse(item) for item in items)
                return any(map(binds, items if may_stop else items + body))
            case ast.Try(body, handlers, orelse):
                outcomes = [body + orelse, *(handler.body for handler in handlers)]
                return all(any(map(binds, block)) for block in outcomes)
        if isinstance(node, _SURE_BINDERS) and getattr(node, "value", True) is not None:
            return not assignments.isdisjoint(module.walk(node))
        return node in assignments or isinstance(node, _EXITS)

    for child, parent in itertools.pairwise(path):
        blocks = (block for _, block in ast.iter_fields(parent) if isinstance(block, list))
        earlier = next((block[: block.index(child)] for block in blocks if child in block), [])
        if isinstance(parent, ast.With) and child in parent.body:
            earlier += parent.items
        if isinstance(parent, ast.match_case):
            earlier.append(parent.pattern)
        if any(map(binds, earlier)):
            return True
    return False
