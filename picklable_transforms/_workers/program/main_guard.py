"""What `if __name__ == "__main__":` hides from a plain spawned worker, which imports the script.

`from_lambda` and the diagnosis need to know this. A copy of the program does not.
"""

import ast
from collections.abc import Iterable, Iterator

_TESTS = {"__name__ == '__main__'", "'__main__' == __name__", "__name__ in '__main__'"}


def _is_guard(node: ast.AST) -> bool:
    """Whether `node` is `if __name__ == "__main__":`, alone or as one operand of `and`."""
    if not isinstance(node, ast.If):
        return False
    is_conjunction = isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.And)
    return any(
        isinstance(test, ast.Compare) and ast.unparse(test) in _TESTS
        for test in (ast.iter_child_nodes(node.test) if is_conjunction else [node.test])
    )


def names_a_worker_sees(module: ast.Module) -> set[str]:
    """The global names that the script binds outside its guard, and not again under it."""
    bindings = set(_bindings(module.body, guarded=False))
    return {name for name, _ in bindings if (name, True) not in bindings}


def _bindings(nodes: Iterable[ast.AST], guarded: bool) -> Iterator[tuple[str, bool]]:
    """Each name that `nodes` bind, and whether they bind it under a guard."""
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name, guarded
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id, guarded
        elif isinstance(node, ast.If) and _is_guard(node):
            yield from _bindings(node.body, True)
            yield from _bindings(node.orelse, guarded)
        else:
            yield from _bindings(ast.iter_child_nodes(node), guarded)
