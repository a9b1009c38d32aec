"""How a program could tell that a closure has been lifted, other than by its captured values."""

import ast
from typing import Any

from .findings import Declined
from .module import Comprehension, Def, Module
from .naming import role
from .scopes import defaults, parameters, reads, scope_of

_COMPUTED = ast.Call | ast.Attribute | ast.Subscript | ast.List | ast.Dict | ast.Set | Comprehension
_UNARY_ROLES = ("target_transform", "collate", "worker_init")


def of_function(
    module: Module, function: Any, bound_defaults: list[tuple[ast.arg, ast.expr]]
) -> str | None:
    uses = _uses(module, function)
    if any(isinstance(module.parent(use), ast.Attribute) for use in uses):
        return "the attributes of the function are used"
    calls = [call for call in map(module.parent, uses) if getattr(call, "func", None) in uses]
    filled = parameters(function)[: max([1, *(len(call.args) for call in calls)])]
    for arg, value in bound_defaults:
        if arg in function.args.posonlyargs:
            raise Declined("a positional-only parameter has a computed default")
        # `k=k` is the idiom for binding a value, and no caller is meant to pass it.
        is_binding = ast.unparse(value).rpartition(".")[2] == arg.arg
        may_be_passed = function.args.vararg or not (is_binding or _is_unary(module, function))
        if arg in function.args.args and (arg in filled or may_be_passed):
            return f"`{arg.arg}` has a computed default, and could no longer be passed by position"
    return None


def of_class(module: Module, cls: ast.ClassDef) -> str | None:
    """A local class is made anew on each call, and a moved one is made once."""
    decorators = {module.full_name(getattr(node, "func", node)) for node in cls.decorator_list}
    if cls.keywords or decorators - {"dataclasses.dataclass"}:
        return "its decorator or metaclass would run once, at import"
    parts: list[Any] = [base for base in cls.bases if isinstance(base, ast.Call)]
    for member in cls.body:
        if isinstance(member, Def):
            parts += [value for _, value in defaults(member)]
        elif value := getattr(member, "value", member):  # A bare annotation has none.
            parts.append(value)
    if any(isinstance(node, _COMPUTED) for part in parts for node in ast.walk(part)):
        return "values in its body would be computed once, at import, and shared"
    for node in module.walk(scope_of(module, cls)):
        match node:
            case ast.Attribute(holder, _, ast.Store()) | ast.Call(
                ast.Name("setattr"), [holder, *_]
            ):
                if ast.unparse(holder) in (cls.name, "cls", "type(self)", "self.__class__"):
                    return "its class attributes are assigned, and would be shared"
    return None


def is_method(module: Module, function: Any) -> bool:
    """Whether it becomes an attribute of a class, and so binds `self`."""
    is_in_class = isinstance(scope_of(module, function), ast.ClassDef)
    for value in [function, *_uses(module, function)]:
        while isinstance(parent := module.parent(value), ast.IfExp | ast.BoolOp):
            value = parent
        match parent:
            case ast.Assign([ast.Attribute(ast.Name(holder))]) if holder[0].isupper():
                return True
            case ast.Assign() | ast.AnnAssign() if is_in_class:
                return True
    return False


def _uses(module: Module, function: Any) -> list[ast.Name]:
    """The reads of its name, or of the variable that a lambda is assigned to."""
    match function, module.parent(function):
        case ast.Lambda(), ast.Assign([ast.Name(name)]):
            return reads(module, name, scope_of(module, function))
        case ast.Lambda(), _:
            return []
    return reads(module, function.name, scope_of(module, function))


def _is_unary(module: Module, function: Any) -> bool:
    """Whether it is given to something that calls it with one argument."""
    call = next((node for node in module.ancestors(function) if isinstance(node, ast.Call)), None)
    if call and module.full_name(call.func).startswith("torchvision."):
        return True
    given_to = role(module, function) or getattr(function, "name", "")
    return any(word in given_to for word in _UNARY_ROLES)
