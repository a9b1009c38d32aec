"""Whether code gives the same result each time that it runs. What is not listed here may not."""

import ast
import builtins
import re

from ..syntax.nodes import Def, call_given, is_changed_in_place, last_name, parent
from ..syntax.scopes import enclosing

_PURE_CALL = re.compile(
    r"(math|operator|string|re|json|yaml|pathlib|collections|functools|typing|enum|dataclasses"
    r"|logging|argparse|types|os\.path|os\.environ)\..*|os\.getenv|.*Tokenizer\w*\.from_pretrained"
    r"|(numpy|torch)\.\w+(\(\)\.\w+)?|torch\.cuda\.is_available"
    r"|(torchvision\.transforms|picklable_transforms)\.[\w.]+"
)
# Within those libraries, these draw, leave memory unset, keep a state, or list a folder.
_EXCEPTIONS = re.compile(
    r"rand(?!om[A-Z])|empty|seed|\.(normal|bernoulli|multinomial|poisson|Generator)$|[a-z]_$"
    r"|glob$|iterdir$|cache$"
)
_PURE_BUILTINS = set(dir(builtins)) - {"id", "hash", "input", "object", "eval", "exec", "globals"}
_PURE_METHODS = {*dir(str), *dir(list), *dir(dict), "read", "readlines", "readline"}
_ITERATORS = {"open", "iter", "map", "filter", "zip", "enumerate", "reversed"}


def is_pure_call(name: str) -> bool:
    """Whether that holds for a call of `name`, which is not the project's own."""
    if _PURE_CALL.fullmatch(name):
        return not _EXCEPTIONS.search(name)
    owner, _, last = name.rpartition(".")
    return last in _PURE_METHODS if owner else last in _PURE_BUILTINS


def is_unsteady(node: ast.AST) -> bool:
    """Whether `node` makes something that changes as it is used, or whose order is by chance."""
    name = last_name(node.func) if isinstance(node, ast.Call) else ""
    if isinstance(node, ast.GeneratorExp) or name in _ITERATORS:
        return isinstance(parent(node), ast.Assign | ast.Return)
    if isinstance(node, ast.Set | ast.SetComp) or name in ("set", "frozenset"):
        consumer = last_name(call.func) if (call := call_given(node)) else ""
        return consumer != "sorted" and not isinstance(parent(node), ast.Assign | ast.Compare)
    if isinstance(node, ast.Attribute) and last_name(node.value) == "self":
        is_changed = isinstance(node.ctx, ast.Store) or is_changed_in_place(node)
        return is_changed and "init__" not in getattr(enclosing(node, Def), "name", "")
    return isinstance(node, ast.Yield | ast.YieldFrom)
