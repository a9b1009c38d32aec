"""The branches of a file that only the main process runs."""

import ast

from .nodes import ancestors, last_name, literal, parent
from .scopes import Variables

_GUARD_NAMES = ("__name__", "current_process", "multiprocessing", "mp")


def guarded_branches(variables: Variables) -> dict[ast.If, list[ast.stmt]]:
    """Each `if __name__ == "__main__":` or equivalent, with the branch for the main process."""
    mentions = (node for name in _GUARD_NAMES for node in variables.mentions.get(name, ()))
    tests = (each for node in mentions for each in ancestors(node) if isinstance(each, ast.Compare))
    # Each expression that tests for the main process, and its truth value in that process.
    pending: list[tuple[ast.expr, bool]] = [
        (test, not isinstance(test.ops[0], ast.NotEq | ast.NotIn))
        for test in dict.fromkeys(tests)
        if any(literal(part) in ("__main__", "MainProcess") for part in ast.walk(test))
        and not any(literal(part) == "__mp_main__" for part in ast.walk(test))
    ]
    branches, flags = {}, set()
    for node, in_main in pending:
        match parent(node):
            case ast.If(_, body, orelse) as fork:
                branches[fork] = body if in_main else orelse
            case ast.UnaryOp(ast.Not()) as negation:
                pending.append((negation, not in_main))
            case ast.BoolOp(operator) as combined if isinstance(operator, ast.And) == in_main:
                pending.append((combined, in_main))
            case ast.Assign([flag]) if last_name(flag) not in flags:
                flags.add(last_name(flag))
                uses = variables.mentions.get(last_name(flag), ())
                pending += [(use, in_main) for use in uses if isinstance(use, ast.Name)]
    return branches
