"""What `if __name__ == "__main__":` hides from a plain spawned worker, which imports the script.

`from_lambda`, the diagnosis and the codemod need to know this. A copy of the program does not.
"""

import ast
from collections.abc import Iterable, Iterator

Guards = dict[ast.If, list[ast.stmt]]
# A test that names one of these asks for the main process, unless it names the worker's too.
_NAMES_IN_MAIN, _NAME_IN_WORKER = {"__main__", "MainProcess"}, "__mp_main__"


def guards_among(nodes: Iterable[ast.AST]) -> Guards:
    """Each `if` with a branch that no worker takes, with that branch.

    A flag such as `is_main` counts if its assignment comes earlier in `nodes`.
    """
    guards: Guards = {}
    flags: dict[str, bool] = {}
    for node in nodes:
        match node:
            case ast.If(test, body, orelse):
                if (holds := _in_a_worker(test, flags)) is not None:
                    guards[node] = orelse if holds else body
            case ast.Assign([ast.Name(flag)], test):
                if (holds := _in_a_worker(test, flags)) is not None:
                    flags[flag] = holds
    return guards


def _in_a_worker(test: ast.expr, flags: dict[str, bool]) -> bool | None:
    """The value of `test` while a worker imports the file, or None if that is not known."""
    match test:
        case ast.Name(flag):
            return flags.get(flag)
        case ast.UnaryOp(ast.Not(), operand):
            holds = _in_a_worker(operand, flags)
            return None if holds is None else not holds
        case ast.BoolOp(operator, operands):
            decisive = isinstance(operator, ast.Or)
            values = {_in_a_worker(operand, flags) for operand in operands}
            if decisive in values:
                return decisive
            return None if None in values else not decisive
        case ast.Compare(left, [operator], [right]) if _is_own_name(left) or _is_own_name(right):
            return _compared([left, right], isinstance(operator, ast.NotEq | ast.NotIn | ast.IsNot))
        case ast.Call(ast.Attribute(ast.Name("__name__"), "startswith" | "endswith"), sides):
            return _compared(sides, is_negated=False)
    return None


def _is_own_name(node: ast.expr) -> bool:
    """That of this module, or of a process."""
    return getattr(node, "id", None) == "__name__" or getattr(node, "attr", None) == "name"


def _compared(sides: list[ast.expr], is_negated: bool) -> bool | None:
    items = (item for side in sides for item in getattr(side, "elts", [side]))
    names = {item.value for item in items if isinstance(item, ast.Constant)}
    if _NAME_IN_WORKER in names:
        return not is_negated
    return is_negated if names & _NAMES_IN_MAIN else None


def guarded_statements(module: ast.Module) -> set[ast.stmt]:
    return {statement for branch in guards_among(ast.walk(module)).values() for statement in branch}


def names_a_worker_sees(module: ast.Module) -> set[str]:
    """The global names that the script binds outside its guard, and not again under it."""
    guarded = guarded_statements(module)
    bindings = set(_bindings(module, guarded, is_guarded=False))
    return {name for name, _ in bindings if (name, True) not in bindings}


def _bindings(
    node: ast.AST, guarded: set[ast.stmt], is_guarded: bool
) -> Iterator[tuple[str, bool]]:
    """Each name that `node` binds, and whether it does so under a guard."""
    is_guarded = is_guarded or node in guarded
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name, is_guarded
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id, is_guarded
    else:
        for part in ast.iter_child_nodes(node):
            yield from _bindings(part, guarded, is_guarded)
