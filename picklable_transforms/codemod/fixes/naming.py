"""Names for lifted functions, best first. All are private, so that `import *` skips them."""

import ast
import re

from ..syntax.module import module_of, variable_of
from ..syntax.nodes import Def, Function, ancestors, call_given, last_name, parent, receiver_name
from ..syntax.scopes import enclosing
from .actions import action, detail

_VAGUE_NAME = re.compile(
    r"\w{0,2}|func(tion)?|lambda?|callable|args?|kwargs|ret|res|result|out|inner|wrapper|target"
)
# These say where a function goes, and not what it does.
_ROLE = re.compile(
    r"(\w+_)?(transform|transforms|loader|tfms?)|image|mask|bboxes|keypoints|train|val"
)
_MAKER_PREFIX = re.compile(r"^_*((get|make|build|create|initialize|main)(_|$))?")
_FUNCTION_SUFFIX = re.compile(r"_(fn|func|function)$")


def function_names(function: Function) -> list[str]:
    """Names to try in turn: a short one, then with a detail, then with where it was.

    The short name comes last again, since the last one is numbered if all are taken.
    """
    if isinstance(function, ast.Lambda):
        own = _snake(_describe(function))
        details = [detail(function.body), action(function.body)]
    else:
        own, details = _snake(_name_of_def(function)), []
    outer = enclosing(function, ast.ClassDef) or enclosing(function, Def)
    places = [_pipeline(function), _MAKER_PREFIX.sub("", outer.name) if outer else ""]
    longer = [[own, *_new_words(detail, own)] for detail in details]
    longer += [["apply", own]] if own.endswith("transform") else []
    longer += [[*words, own] for place in places if len(words := _new_words(place, own)) < 3]
    return ["_" + "_".join(words) for words in ([own], *longer, [own])]


def is_telling(name: str) -> bool:
    return bool(_meaningful(name))


def _name_of_def(function: Def) -> str:
    """The def's own name, or if that is as vague as `f`, the name of what receives it."""
    receivers = (_receiver(read) for read in variable_of(function).reads)
    if is_telling(function.name):
        return function.name
    return next(filter(None, map(_meaningful, receivers)), function.name)


def _new_words(name: str, known: str) -> list[str]:
    words = _snake(name).split("_") if name else []
    return [word for word in words if word not in ("", "transform", *known.split("_"))]


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).strip("_").lower() or "transform"


def _describe(function: ast.Lambda) -> str:
    """A name for the lambda: the one that the program gives it, or else one for what it does."""
    if [parameter.arg for parameter in function.args.args] == [getattr(function.body, "id", None)]:
        return "identity"
    call, does = call_given(function), action(function.body)
    if call and last_name(call.func) == "defaultdict":
        return f"default_{_meaningful(_receiver(call)) or 'value'}"
    receiver = _meaningful(_receiver(function))
    if "worker_init" in receiver:
        return "seed_worker" if "seed" in module_of(function).source.of(function) else "init_worker"
    if receiver == "collate" and does in ("unzip", "take_first"):
        return f"{does}_batch" if does == "unzip" else "first_sample"
    if receiver and not _ROLE.fullmatch(receiver):
        return receiver
    return does or receiver or f"{_pipeline(function).removesuffix('step') or 'transform'}_step"


def _receiver(value: ast.AST) -> str:
    """The name that `value` is given to or returned from, looking through `Lambda(value)`."""
    if isinstance(parent(value), ast.Return):
        maker = enclosing(value, Def).name.strip("_")
        made = _MAKER_PREFIX.sub("", maker).removesuffix("_factory")
        return "" if made == maker else made
    name, call = receiver_name(value), call_given(value)
    is_wrapper = call and len(call.args + call.keywords) == 1 and "Lambda" in last_name(call.func)
    return _receiver(call) if call and is_wrapper and not _meaningful(name) else name


def _pipeline(value: ast.AST) -> str:
    """The name of the nearest named expression around `value`, in the singular."""
    around = (node for node in ancestors(value) if isinstance(node, ast.expr))
    name = next(filter(None, map(_meaningful, map(_receiver, around))), "")
    return re.sub(r"(?<=[^s])s$|_list$", "", name)


def _meaningful(name: str) -> str:
    """`name` without a suffix such as `_fn`, or "" if it is as vague as `f` or `func`."""
    name = _FUNCTION_SUFFIX.sub("", name.strip("_"))
    return "" if _VAGUE_NAME.fullmatch(name) else name
