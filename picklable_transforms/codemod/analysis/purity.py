"""Whether code gives the same result each time that it runs. What is not listed here may not."""

import ast
import builtins
import re

from ..syntax.module import variable_of
from ..syntax.nodes import Def, call_given, is_changed_in_place, last_name, parent
from ..syntax.scopes import enclosing

_PURE_CALL = re.compile(
    r"(math|operator|string|re|json|pathlib|collections|functools|typing|enum|dataclasses|types"
    r"|logging|argparse|os\.path)\..*|threading\.R?Lock|.*Tokenizer\w*\.from_pretrained"
    r"|(numpy|torch)\.\w+(\(\)\.\w+)?|torch\.cuda\.is_available"
    r"|(torchvision\.transforms|picklable_transforms)\.[\w.]+"
)
# Within those libraries, these draw, leave memory unset, keep a state, or look at the disk.
_EXCEPTIONS = re.compile(
    r"rand(?!om[A-Z])|empty|seed|\.(normal|bernoulli|multinomial|poisson|Generator)$|[a-z]_$"
    r"|(glob|iterdir|cache|cwd|load|txt|file|open)$|read_"
)
_PURE_BUILTINS = set(dir(builtins)) - {"id", "hash", "input", "open", "eval", "exec", "globals"}
_PURE_METHODS = {*dir(str), *dir(list), *dir(dict)}
# These change as they are used. An `object()` has only its identity, which a copy loses.
_STATEFUL = {"iter", "map", "filter", "zip", "enumerate", "reversed", "object"}


def is_pure_call(name: str) -> bool:
    """Whether that holds for a call of `name`, which is not the project's own."""
    if _PURE_CALL.fullmatch(name):
        return not _EXCEPTIONS.search(name)
    owner, _, last = name.rpartition(".")
    return last in _PURE_METHODS if owner else last in _PURE_BUILTINS


def is_unsteady(node: ast.AST) -> bool:
    """Whether `node` makes something that changes as it is used, or whose order is by chance."""
    name = last_name(node.func) if isinstance(node, ast.Call) else ""
    if isinstance(node, ast.GeneratorExp) or name in _STATEFUL:
        return isinstance(parent(node), ast.Assign | ast.Return | ast.Tuple)
    if _is_set(node):
        consumer = last_name(call.func) if (call := call_given(node)) else ""
        is_only_kept = isinstance(parent(node), ast.Assign | ast.Compare)
        return not is_only_kept and consumer not in ("sorted", "len")
    if last_name(node) in ("__name__", "environ"):
        return last_name(node) == "environ" or isinstance(parent(node), ast.Compare)
    if isinstance(node, ast.Attribute) and last_name(node.value) == "self":
        is_changed = isinstance(node.ctx, ast.Store) or is_changed_in_place(node)
        return is_changed and "init__" not in getattr(enclosing(node, Def), "name", "")
    return isinstance(node, ast.Yield | ast.YieldFrom)


def _is_set(node: ast.AST | None) -> bool:
    if isinstance(node, ast.Name):
        values = (getattr(parent(site), "value", None) for site in variable_of(node).bindings)
        return any(_is_set(value) for value in values if not isinstance(value, ast.Name))
    name = last_name(node.func) if isinstance(node, ast.Call) else ""
    return isinstance(node, ast.Set | ast.SetComp) or name in ("set", "frozenset")
