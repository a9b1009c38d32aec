"""A loader with workers that is iterated whenever the script is imported."""

import ast
from collections.abc import Iterator
from typing import Any

from ...transport.main_guard import is_main_guard
from ..findings import Finding, Options
from ..module import Def, Module
from ..scopes import parameters

_MESSAGE = (
    "a DataLoader is iterated at import, so each worker would start workers; no fix, as only you "
    'know what workers need. Put the training code under `if __name__ == "__main__":`'
)


def find(module: Module, options: Options) -> Iterator[Finding]:
    if "DataLoader(" not in module.source.text or "num_workers" not in module.source.text:
        return
    loaders: set[str] = set()
    for statement in module.tree.body:
        if _iterates(module, statement, loaders, set()):
            yield module.finding(statement, "PKL007", _MESSAGE)
            return


def _iterates(module: Module, node: Any, loaders: set[str], entered: set[Any]) -> bool:
    """Run through `node` in order, noting the names that come to hold loaders."""
    if isinstance(node, Def | ast.ClassDef | ast.Lambda) or is_main_guard(node):
        return False
    match node:
        case ast.Assign(targets, value) if _holds_loader(module, value, loaders):
            loaders.update(
                name.id
                for target in targets
                for name in ast.walk(target)
                if isinstance(name, ast.Name)
            )
        case (
            ast.For(_, source)
            | ast.comprehension(_, source)
            | ast.Call(ast.Name("iter" | "list"), [source])
        ):
            if _holds_loader(module, source, loaders):
                return True
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        for function in module.definitions(node.func.id):
            if isinstance(function, Def) and function not in entered:
                pairs = [*zip((p.arg for p in parameters(function)), node.args, strict=False)]
                pairs += [(keyword.arg, keyword.value) for keyword in node.keywords if keyword.arg]
                inner = loaders | {
                    name for name, value in pairs if _holds_loader(module, value, loaders)
                }
                entered.add(function)
                if any(_iterates(module, line, inner, entered) for line in function.body):
                    return True
    return any(_iterates(module, child, loaders, entered) for child in ast.iter_child_nodes(node))


def _holds_loader(module: Module, value: ast.expr, loaders: set[str]) -> bool:
    match value:
        case ast.Name(name):
            return name in loaders
        case ast.Subscript(inner) | ast.DictComp(value=inner):
            return _holds_loader(module, inner, loaders)
        case ast.Dict(values=parts) | ast.Call(ast.Name("enumerate" | "zip" | "tqdm"), parts):
            return any(_holds_loader(module, part, loaders) for part in parts)
        case ast.Call(ast.Attribute(_, "tqdm"), [inner, *_]):
            return _holds_loader(module, inner, loaders)
        case ast.Call(ast.Name(name)) if makers := module.definitions(name):
            bodies = (ast.walk(maker) for maker in makers if isinstance(maker, Def))
            calls = (node for body in bodies for node in body if isinstance(node, ast.Call))
            return "loader" in name.lower() and any(_has_workers(module, call) for call in calls)
    return isinstance(value, ast.Call) and _has_workers(module, value)


def _has_workers(module: Module, call: ast.Call) -> bool:
    counts = (keyword.value for keyword in call.keywords if keyword.arg in ("num_workers", None))
    is_loader = module.full_name(call.func).endswith("DataLoader")
    return is_loader and any(ast.unparse(count) != "0" for count in counts)
