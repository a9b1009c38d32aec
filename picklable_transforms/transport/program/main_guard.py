"""What `if __name__ == "__main__":` hides from a worker, which imports the script again.

There are two notions of a guard. A strict guard is that very test, so a worker surely skips its
body: it tells which names a worker lacks. A loose guard is any `if` that may be asking whether this
is the main process: workers that start under one may import the script.
"""

import ast
from collections.abc import Iterable, Iterator

_STRICT_TESTS = {"__name__ == '__main__'", "'__main__' == __name__", "__name__ in '__main__'"}
_LOOSE_SIGNS = ("__name__", "current_process", "parent_process")


def is_strict_guard(node: ast.AST) -> bool:
    """Whether `node` is `if __name__ == "__main__":`, alone or as one operand of `and`."""
    if not isinstance(node, ast.If):
        return False
    is_conjunction = isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.And)
    return any(
        isinstance(test, ast.Compare) and ast.unparse(test) in _STRICT_TESTS
        for test in (ast.iter_child_nodes(node.test) if is_conjunction else [node.test])
    )


def loosely_guarded_lines(module: ast.Module) -> set[int]:
    """The lines under any `if` that may be asking whether this is the main process."""
    nodes = list(ast.walk(module))
    signs = set(_LOOSE_SIGNS)
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(flag)], ast.Compare() as test) if _words(test) & signs:
                signs.add(flag)
    guards = (node for node in nodes if isinstance(node, ast.If) and _words(node.test) & signs)
    return {line for node in guards for line in range(node.lineno, (node.end_lineno or 0) + 1)}


def _words(test: ast.AST) -> set[str]:
    """The variables in `test` and the methods that it calls. `cls.__name__` gives only `cls`."""
    nodes = list(ast.walk(test))
    methods = (getattr(node.func, "attr", "") for node in nodes if isinstance(node, ast.Call))
    return {*methods, *(node.id for node in nodes if isinstance(node, ast.Name))}


def names_a_worker_sees(module: ast.Module) -> set[str]:
    """The global names that the script binds outside its guard, and not again under it."""
    bindings = set(_bindings(module.body, guarded=False))
    return {name for name, _ in bindings if (name, True) not in bindings}


def _bindings(nodes: Iterable[ast.AST], guarded: bool) -> Iterator[tuple[str, bool]]:
    """Each name that `nodes` bind, and whether they bind it under a strict guard."""
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name, guarded
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id, guarded
        elif isinstance(node, ast.If) and is_strict_guard(node):
            yield from _bindings(node.body, True)
            yield from _bindings(node.orelse, guarded)
        else:
            yield from _bindings(ast.iter_child_nodes(node), guarded)
