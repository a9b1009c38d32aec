"""Whether the user's source may change a global after its import.

A worker can compare most values with the parent's. This is for the rest: those that cannot be
pickled, and those too large to send in case they differ.
"""

import ast
import functools
from collections.abc import Collection, Iterator
from pathlib import Path

from ..program.main_guard import is_strict_guard
from ..program.modules import is_library, loaded_modules, main_script
from ..program.namespaces import Place
from ..program.unguarded import parse


def may_have_changed(place: Place, worker_code: Collection[str], by_any_call: bool = False) -> bool:
    """Whether any of the user's modules has a statement that may change the value at `place`.

    `worker_code` names the functions that the dataset calls: what they do to the value in place
    does not count. A call of one of the value's methods counts if its result is thrown away, and
    always with `by_any_call`.
    """
    if not place.home.is_importable or (place.home.name == "__main__" and not main_script()):
        return True
    name, own_file = place.path[-1], place.home.globals().get("__file__")
    for module, attributes in loaded_modules():
        file = attributes.get("__file__")
        if isinstance(file, str) and not is_library(module):
            is_global_here = len(place.path) == 1 and (file == own_file or name in attributes)
            for function, is_bare in _changes(file, name, by_any_call):
                if function not in worker_code and (is_global_here or not is_bare):
                    return True
    return False


@functools.lru_cache(maxsize=1024)
def _changes(file: str, name: str, by_any_call: bool) -> set[tuple[str | None, bool]]:
    """A pair for each statement in `file` that changes `name`.

    The first item names the function that holds the statement. It is None for a rebinding or a
    change under the guard, which always count. The second is True for a bare `name`, and False for
    `owner.name`.
    """
    try:
        may_mention = name.encode() in Path(file).read_bytes() or not name.isascii()
    except (OSError, ValueError):
        return set()
    if not may_mention or not (tree := parse(file)):
        return set()
    found: set[tuple[str | None, bool]] = set()
    for function, node in _run_after_import(tree):
        is_guard_store = function == "" and isinstance(getattr(node, "ctx", None), ast.Store)
        if name in (node.names if isinstance(node, ast.Global) else ()):
            found.add((None, True))
        for target in [node] if is_guard_store else _changed_by(node, by_any_call):
            if (is_bare := _refers_to(target, name)) is not None:
                found.add((None if target is node or not function else function, is_bare))
    return found


def _run_after_import(node: ast.AST, function: str | None = None) -> Iterator[tuple[str, ast.AST]]:
    """The nodes in functions and under the guard, each with its function: "" for the guard."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        function = getattr(node, "name", "<lambda>")
    elif function is None and is_strict_guard(node):
        function = ""
    if function is not None:
        yield function, node
    for child in ast.iter_child_nodes(node):
        yield from _run_after_import(child, function)


def _changed_by(node: ast.AST, by_any_call: bool) -> list[ast.AST]:
    """The expressions that `node` may change: `x` in `x[0] = 1`, `x.sort()` or `shuffle(x)`."""
    match node:
        case ast.Attribute(owner, _, ast.Store()):
            return [node, owner]
        case ast.Subscript(owner, _, ast.Store() | ast.Del()):
            return [owner]
        case ast.Expr(ast.Call(ast.Name("print"))):
            return []
        case ast.Expr(ast.Call(callee, args)):
            return [getattr(callee, "value", callee), *args]
        case ast.Call(ast.Attribute(owner)) if by_any_call:
            return [owner]
    return []


def _refers_to(node: ast.AST, name: str) -> bool | None:
    """True for `name`, False for `owner.name`, and None for anything else."""
    match node:
        case ast.Name(found) if found == name:
            return True
        case ast.Attribute(owner, found) if found == name:
            return None if getattr(owner, "id", "") == "self" else False
        case ast.Subscript(owner):
            return _refers_to(owner, name)
    return None
