"""Names for lifted functions, best first. All are private, so that `import *` skips them."""

import ast
import builtins
import re

from ..syntax.module import module_of, variable_of
from ..syntax.nodes import Def, Function, ancestors, call_given, last_name, parent, receiver_name
from ..syntax.scopes import enclosing

_VAGUE_NAME = re.compile(r"\w{0,2}|func(tion)?|lambda?|callable|args?|kwargs|ret|res|result|out")
_MAKER_PREFIX = re.compile(r"^_*((get|make|build|create|initialize|main)(_|$))?")
_FUNCTION_SUFFIX = re.compile(r"_(fn|func|function)$")
_ALBUMENTATIONS_TARGETS = ("image", "mask", "bboxes", "keypoints")


def function_names(function: Function) -> list[str]:
    """Names to try in turn: a short one, then with what it does, then with where it was.

    The short name comes last again, since the last one is numbered if all are taken.
    """
    if isinstance(function, ast.Lambda):
        own = _snake(_describe(function))
        action = _new_words(_action(function.body), own)
    else:
        own, action = _snake(_name_of_def(function)), []
    outer = enclosing(function, ast.ClassDef) or enclosing(function, Def)
    context = _new_words(_MAKER_PREFIX.sub("", outer.name) if outer else "", own)
    longer = [
        [own, *action],
        [*context, own] if len(context) < 3 and not own.endswith("_step") else [own],
    ]
    return ["_" + "_".join(words) for words in ([own], *longer, [own])]


def _name_of_def(function: Def) -> str:
    """The def's own name, or if that is as vague as `f`, the name of what receives it."""
    receivers = (_receiver(read) for read in variable_of(function).reads)
    if _meaningful(function.name):
        return function.name
    return next(filter(None, map(_meaningful, receivers)), function.name)


def _new_words(name: str, known: str) -> list[str]:
    words = _snake(name).split("_") if name else []
    return [word for word in words if word not in ("", *known.split("_"))]


def class_names(function: Function) -> list[str]:
    return ["_" + name.title().replace("_", "") for name in function_names(function)]


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).strip("_").lower() or "transform"


def _describe(function: ast.Lambda) -> str:
    """A name for the lambda, after what receives it, or else after what it does."""
    if [each.arg for each in function.args.args] == [getattr(function.body, "id", None)]:
        return "identity"
    call = call_given(function)
    if call and last_name(call.func) == "defaultdict":
        return f"default_{_meaningful(_receiver(call)) or 'value'}"
    receiver = _receiver(function)
    if "worker_init" in receiver:
        return "seed_worker" if "seed" in module_of(function).source.of(function) else "init_worker"
    if receiver in _ALBUMENTATIONS_TARGETS:
        return f"transform_{receiver}"
    if isinstance(parent(function), ast.Dict) and receiver:
        return f"{receiver}_{_pipeline(parent(function)) or 'transform'}"
    return (
        _meaningful(receiver)
        or _action(function.body)
        or f"{_pipeline(function) or 'transform'}_step"
    )


def _receiver(value: ast.AST) -> str:
    """The name that `value` is given to or returned from, looking through `Lambda(value)`."""
    if isinstance(parent(value), ast.Return):
        return _MAKER_PREFIX.sub("", enclosing(value, Def).name)
    name, call = receiver_name(value), call_given(value)
    is_wrapper = call and len(call.args + call.keywords) == 1 and "Lambda" in last_name(call.func)
    return _receiver(call) if call and is_wrapper and not _meaningful(name) else name


def _pipeline(value: ast.AST) -> str:
    """The name of the nearest named expression around `value`, in the singular."""
    around = (node for node in (value, *ancestors(value)) if isinstance(node, ast.expr))
    name = next(filter(None, map(_meaningful, map(_receiver, around))), "")
    return re.sub(r"(?<=[^s])s$|_list$", "", name)


def _meaningful(name: str) -> str:
    """`name` without a suffix such as `_fn`, or "" if it is as vague as `f` or `func`."""
    name = _FUNCTION_SUFFIX.sub("", name.strip("_"))
    return "" if _VAGUE_NAME.fullmatch(name) else name


def _action(body: ast.expr) -> str:
    """A name for what a lambda with this body does, such as "scale", or "" if none fits."""
    match body:
        case ast.Call(ast.Name(name), [ast.Name()]) if name in ("int", "float", "list", "tuple"):
            return f"to_{name}"
        case ast.Call(ast.Attribute(_, "float" | "double" | "long" | "int" | "numpy" as name)):
            return f"to_{name}"
        case ast.Call(ast.Attribute(_, "convert"), [ast.Constant(str(mode))]) if mode.isalpha():
            return f"convert_to_{mode.lower()}"
        case ast.Call(function) if not hasattr(builtins, name := _meaningful(last_name(function))):
            return name
        case ast.Attribute(_, name):
            return f"get_{name}"
        case ast.BinOp(ast.Constant(), ast.Sub()):
            return "invert"
        case ast.BinOp(_, ast.Add()) if re.search(r"\b(rand|noise)|normal\(", ast.unparse(body)):
            return "add_noise"
        case ast.BinOp(ast.BinOp(), ast.Add() | ast.Sub() | ast.Mult() | ast.Div()):
            return "rescale"
        case ast.BinOp(_, ast.Mult() | ast.Div()):
            return "scale"
        case ast.UnaryOp(ast.USub()):
            return "negate"
        case ast.IfExp(_, ast.Name(), changed) | ast.IfExp(_, changed, ast.Name()):
            return f"maybe_{action}" if (action := _action(changed)) else ""
        case ast.Tuple([first, *_]):
            return _action(first)
    return ""
