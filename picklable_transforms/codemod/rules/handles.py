"""An open file kept on a dataset."""

import ast
from collections.abc import Iterator
from typing import Any

from ...handles.table import HANDLES
from ..findings import Finding, Options
from ..module import Def, Module
from ..scopes import enclosing, reads
from ..sinks import Sinks

_RECIPES = {
    opener: f"PerProcess({opener}, {arguments})"
    for row in HANDLES
    for opener, arguments in row.openers.items()
}
_HINTS = {opener.partition(".")[0] for opener in _RECIPES}


def find(module: Module, options: Options) -> Iterator[Finding]:
    if not any(hint in module.source.text for hint in _HINTS):
        return
    classes = (node for node in module.declarations if isinstance(node, ast.ClassDef))
    for cls in filter(Sinks(module, options.sinks).is_on_data_path, classes):
        for method in _setup_methods(cls):
            for call in (node for node in module.walk(method) if isinstance(node, ast.Call)):
                recipe = _RECIPES.get(module.full_name(call.func))
                if recipe and (kept := _kept_as(module, call)) and not _is_dropped(method, kept):
                    message = (
                        f"`self.{kept.attr}` keeps an open handle, which cannot be pickled; "
                        f"no fix, as only you know how it is used. Store {recipe}"
                    )
                    yield module.finding(call, "PKL006", message)


def _setup_methods(cls: ast.ClassDef) -> list[Any]:
    """`__init__` and what it calls. Opening later, in the worker, is the usual cure."""
    methods = {node.name: node for node in cls.body if isinstance(node, Def)}
    if methods.keys() & {"__getstate__", "__reduce__", "__reduce_ex__"}:
        return []
    setup = [methods[name] for name in ("__init__", "__post_init__") if name in methods]
    for method in setup:
        called = {
            getattr(node.func, "attr", "")
            for node in ast.walk(method)
            if isinstance(node, ast.Call)
        }
        setup += [
            methods[name] for name in sorted(called & methods.keys()) if methods[name] not in setup
        ]
    return setup


def _kept_as(module: Module, handle: Any) -> ast.Attribute | None:
    match module.parent(handle):
        case ast.Assign([ast.Attribute(ast.Name("self")) as target]) | ast.AnnAssign(
            ast.Attribute(ast.Name("self")) as target
        ):
            return target
        case ast.Assign([ast.Name(name)]) if isinstance(handle, ast.Call):
            uses = reads(module, name, enclosing(module, handle, Def))
            return next(filter(None, (_kept_as(module, use) for use in uses)), None)
        case ast.Subscript(_, ast.Constant(str())) | (
            ast.List() | ast.ListComp() | ast.DictComp() | ast.Dict()
        ) as holder:
            return _kept_as(module, holder)
        case ast.Call(ast.Attribute(ast.Attribute(ast.Name("self")) as target, "append")):
            return target
    return None


def _is_dropped(method: ast.AST, attribute: ast.Attribute) -> bool:
    """Whether a later line of the method lets go of it, as after reading a length."""
    name = ast.unparse(attribute)
    changes = (node for node in ast.walk(method) if isinstance(node, ast.Assign | ast.Delete))
    later = {ast.unparse(node) for node in changes if node.lineno > attribute.lineno}
    return f"{name} = None" in later or f"del {name}" in later
