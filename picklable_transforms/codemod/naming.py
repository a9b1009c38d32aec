"""A name for what had none."""

import ast
import re
from typing import Any

from .module import Module

_OPERATORS = {
    ast.Add: "shift",
    ast.Sub: "shift",
    ast.Mult: "scale",
    ast.Div: "scale",
    ast.Pow: "power",
    ast.Mod: "wrap",
}
_SHAPES = {
    ast.Subscript: "select",
    ast.Compare: "compare",
    ast.Dict: "to_dict",
    ast.UnaryOp: "negate",
}


def function_name(module: Module, function: Any) -> str:
    """Private, so that `import *` does not carry it into other modules."""
    words = _describe(module, function) if isinstance(function, ast.Lambda) else function.name
    return "_" + (re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", words).strip("_").lower() or "transform")


def class_name(module: Module, function: Any) -> str:
    return "_" + function_name(module, function).title().replace("_", "")


def role(module: Module, value: ast.AST) -> str:
    """The keyword, variable, attribute or dict key that `value` is given to, or ""."""
    match module.parent(value):
        case ast.keyword(str(name)) | ast.Assign([ast.Name(name) | ast.Attribute(_, name)]):
            return name
        case ast.Dict(keys, values) if value in values:
            key = getattr(keys[values.index(value)], "value", "")
            return key if isinstance(key, str) and key.isidentifier() and key.isascii() else ""
        case ast.IfExp() | ast.BoolOp() as parent:
            return role(module, parent)
    return ""


def _describe(module: Module, function: ast.Lambda) -> str:
    given_to, parent = role(module, function), module.parent(function)
    if "worker_init" in given_to:
        return "seed_worker" if "seed" in module.source.of(function) else "init_worker"
    if "collate" in given_to:
        return "collate"
    if isinstance(parent, ast.Call) and module.full_name(parent.func).endswith("defaultdict"):
        return "default_value"
    is_telling = len(given_to) > 4 and given_to not in ("transform", "image", "lambd")
    return given_to if is_telling else _action(function.body) or "transform"


def _action(body: ast.expr) -> str:
    match body:
        case ast.Name():
            return "identity"
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
            return name if len(name) > 2 else f"apply_{name}"
        case ast.Attribute(_, name):
            return f"get_{name}"
        case ast.BinOp(ast.Constant(), ast.Sub()):
            return "invert"
        case ast.BinOp(left, operator) if type(operator) in _OPERATORS:
            if re.search(r"\brand|normal\(", ast.unparse(body)):
                return "add_noise"
            return "rescale" if isinstance(left, ast.BinOp) else _OPERATORS[type(operator)]
        case ast.IfExp(_, chosen, otherwise):
            return "maybe_" + (
                _action(otherwise if isinstance(chosen, ast.Name) else chosen) or "transform"
            )
        case ast.Tuple([first, *_]) | ast.ListComp(first):
            return "" if isinstance(first, ast.Name) else _action(first)
    return _SHAPES.get(type(body), "")
