"""The two kinds of top-level statement that a worker repeats, as their result cannot be sent."""

import ast
import functools
import re
import sys
import threading
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from .modules import is_library, parse

SETTER = r"(?:[Ss]et|[Uu]se|[Ee]nable|[Dd]isable)(?![a-z])\w*"
_MAY_CALL_SETTER = re.compile(rf"(?m)(?:^|; *)(?:\w+\.)*{SETTER}\(".encode())
_CONSTANT_PARTS = (
    *(ast.Constant, ast.Name, ast.Attribute, ast.Tuple, ast.List, ast.keyword),
    *(ast.UnaryOp, ast.BinOp, ast.unaryop, ast.operator, ast.Load),
)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


class SetterCall(NamedTuple):
    function: str  # The full name, such as "cv2.setNumThreads".
    source: str
    names: tuple[tuple[str, str], ...]  # What each name in the source stands for.


def setter_calls(namespace: dict[str, Any]) -> Iterator[SetterCall]:
    """The calls of a library's setter, with constant arguments, that the module has surely run."""
    file = namespace.get("__file__")
    if not isinstance(file, str):
        return
    for call in _setter_calls_in(file):
        names = {name: _library_name(namespace.get(name)) for name in _names_in([call])}
        if all(names.values()) and call.lineno <= _current_line(namespace):
            first, dot, rest = ast.unparse(call.func).partition(".")
            function = names[first].replace(":", ".") + dot + rest
            yield SetterCall(function, ast.unparse(call), tuple(sorted(names.items())))


@functools.cache
def _setter_calls_in(file: str) -> list[ast.Call]:
    try:  # Few files need to be parsed.
        tree = _MAY_CALL_SETTER.search(Path(file).read_bytes()) and parse(file)
    except (OSError, ValueError):
        return []
    calls = []
    for statement in tree.body if tree else ():
        if isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call):
            parts = [node for node in ast.walk(call) if node is not call]
            is_setter = re.fullmatch(rf"(\w+\.)*{SETTER}", ast.unparse(call.func))
            if is_setter and all(isinstance(part, _CONSTANT_PARTS) for part in parts):
                calls.append(call)
    return calls


def _library_name(value: Any) -> str:
    """The name by which to import a library's module, function or class. Empty for the rest."""
    if issubclass(type(value), ModuleType):
        return value.__name__ if is_library(value.__name__) else ""
    module = getattr(value, "__module__", None) if callable(value) else None
    return f"{module}:{getattr(value, '__name__', '')}" if is_library(module) else ""


def _current_line(namespace: dict[str, Any]) -> int:
    """How far the module's top level has run."""
    top = sys._current_frames().get(threading.main_thread().ident or 0)
    lines = [
        line
        for frame, line in (traceback.walk_stack(top) if top else ())
        if frame.f_globals is namespace and frame.f_code.co_name == "<module>"
    ]
    del top  # It may be this very frame, which would then keep its callers' loaders alive.
    return lines[-1] if lines else sys.maxsize


def recipe_for(namespace: dict[str, Any], name: str) -> CodeType | None:
    """The statement that made a global, if one at the top level alone made it what it is."""
    file = namespace.get("__file__")
    return _recipe_in(file, name) if isinstance(file, str) else None


@functools.cache
def _recipe_in(file: str, name: str) -> CodeType | None:
    tree = parse(file)
    makers = [statement for statement in tree.body if _makes(statement, name)] if tree else []
    if not tree or len(makers) != 1:
        return None
    nodes = list(_run_by_top_level(tree, left_out=makers[0]))
    # The statement must still mean what it did, so nothing that it names may have been rebound.
    stores = Counter(
        node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is not ast.Load
    )
    for statement in (node for node in ast.walk(tree) if isinstance(node, ast.Global)):
        stores.update(statement.names * 2)
    inputs = _names_in(getattr(makers[0], "decorator_list", makers))
    is_rebound = stores[name] or any(stores[other] > 1 for other in inputs)
    if is_rebound or any(_may_change(node, name) for node in nodes):
        return None
    imports = [
        node
        for node in tree.body
        if isinstance(node, ast.ImportFrom) and node.module == "__future__"
    ]
    return compile(ast.Module([*imports, *makers], []), file, "exec", dont_inherit=True)


def _makes(statement: ast.stmt, name: str) -> bool:
    """Whether this assigns the name, as a decorator assigns its result to a function's name."""
    match statement:
        case ast.Assign([ast.Name(target)]) | ast.AnnAssign(ast.Name(target), _, ast.expr()):
            return target == name
        case ast.FunctionDef(name=target, decorator_list=[_, *_]):
            return target == name
    return False


def _may_change(node: ast.AST, name: str) -> bool:
    """Whether `node` uses the object, other than to give it to a class to keep."""
    match node:
        case (
            ast.Attribute(used)
            | ast.Subscript(used)
            | ast.For(_, used)
            | ast.comprehension(_, used)
        ):
            return getattr(used, "id", None) == name
        case ast.Call(callee, args, keywords):
            is_class = ast.unparse(callee).rpartition(".")[2][:1].isupper()
            given = (*args, *(keyword.value for keyword in keywords))
            return not is_class and any(getattr(value, "id", None) == name for value in given)
    return False


def _run_by_top_level(tree: ast.Module, left_out: ast.stmt) -> Iterator[ast.AST]:
    """The top level's nodes, and those of the module's functions and constructors that it calls."""
    bodies = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    for cls in (node for node in tree.body if isinstance(node, ast.ClassDef)):
        for method in cls.body:
            if isinstance(method, ast.FunctionDef) and method.name == "__init__":
                bodies[cls.name] = method
    pending: list[ast.AST] = [statement for statement in tree.body if statement is not left_out]
    while pending:
        node = pending.pop()
        if isinstance(node, _DEFINITIONS):
            continue
        yield node
        pending += ast.iter_child_nodes(node)
        if isinstance(node, ast.Call) and (
            called := bodies.pop(getattr(node.func, "id", ""), None)
        ):
            pending += called.body


def _names_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}
