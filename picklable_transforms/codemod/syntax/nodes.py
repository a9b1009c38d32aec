"""Getting around a syntax tree whose nodes know their parents."""

import ast
import bisect
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, cast

Def = ast.FunctionDef | ast.AsyncFunctionDef
Function = Def | ast.Lambda
Closure = Function | ast.ClassDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

# Fields that `link` skips: they hold a string, or a node such as `Load` that every tree shares.
_LEAF_FIELDS = {"ctx", "op", "ops", "id", "attr", "arg", "type_comment"}
_CHANGING_METHOD = re.compile(
    r"append|extend|insert|add|update|setdefault|pop|remove|clear|sort|fill|merge_from\w+|[a-z]\w*_"
)


class _ChildFields(dict[type[ast.AST], list[str]]):
    def __missing__(self, kind: type[ast.AST]) -> list[str]:
        return self.setdefault(kind, [field for field in kind._fields if field not in _LEAF_FIELDS])


_CHILD_FIELDS = _ChildFields({ast.Constant: []})


def link(tree: Any) -> defaultdict[type, list[Any]]:
    """Tell each node its parent, and return the nodes by type. This is the only full walk."""
    by_type: defaultdict[type, list[Any]] = defaultdict(list)
    tree.parent, nodes, fields_of, base = None, [tree], _CHILD_FIELDS, ast.AST
    for node in nodes:
        by_type[kind := type(node)].append(node)
        for field in fields_of[kind]:
            child = getattr(node, field)
            if type(child) is list:
                for item in child:
                    if isinstance(item, base):
                        item.parent = node  # type: ignore[attr-defined]
                        nodes.append(item)
            elif isinstance(child, base):
                child.parent = node  # type: ignore[attr-defined]
                nodes.append(child)
    return by_type


def parent(node: Any) -> Any:
    return node.parent


def ancestors(node: Any) -> Iterator[Any]:
    while (node := node.parent) is not None:
        yield node


def is_within(node: ast.AST, outer: ast.AST) -> bool:
    return node is outer or outer in ancestors(node)


def host_of(node: ast.AST) -> ast.stmt:
    """The top-level statement that is or contains `node`."""
    return cast(ast.stmt, [node, *ancestors(node)][-2])


def statement_of(node: ast.AST) -> ast.stmt:
    """The innermost statement that is or contains `node`."""
    while not isinstance(node, ast.stmt):
        node = parent(node)
    return node


def position(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset


def end_position(node: Any) -> tuple[int, int]:
    return node.end_lineno, node.end_col_offset


def place_in_block(statement: ast.stmt) -> tuple[list[ast.stmt], int]:
    """The list of statements that has `statement`, and its index there."""
    blocks = (getattr(parent(statement), name, []) for name in ("finalbody", "orelse", "body"))
    block = next(block for block in blocks if block and position(block[0]) <= position(statement))
    return block, bisect.bisect_left(block, position(statement), key=position)


def last_name(node: ast.AST | None) -> str:
    """`c` for both `c` and `a.b.c`, and "" for anything else."""
    return getattr(node, "id", None) or getattr(node, "attr", "")


def call_of(node: ast.AST) -> ast.Call | None:
    """The call that calls `node`."""
    call = parent(node)
    return call if isinstance(call, ast.Call) and call.func is node else None


def call_given(node: ast.AST) -> ast.Call | None:
    """The call that has `node` as an argument."""
    call = parent(node)
    call = parent(call) if isinstance(call, ast.keyword) else call
    return call if isinstance(call, ast.Call) and call.func is not node else None


def argument(call: ast.Call, keyword: str, index: int | None = None) -> ast.expr | None:
    by_position = call.args[index] if index is not None and index < len(call.args) else None
    return next((given.value for given in call.keywords if given.arg == keyword), by_position)


def literal(node: ast.AST | None) -> object:
    """The value of a constant, or None."""
    return node.value if isinstance(node, ast.Constant) else None


def is_constant(value: ast.AST) -> bool:
    """Whether `value` is an immutable literal, and so the same wherever it is evaluated."""
    kinds = (ast.Constant, ast.Tuple, ast.UnaryOp, ast.unaryop, ast.Load)
    return all(isinstance(node, kinds) for node in ast.walk(value))


def is_changed_in_place(node: ast.AST) -> bool:
    """Whether `node` is the `x` of `x[0] = 1`, `x.a.b += 1` or `x.update()`."""
    outer = parent(node)
    if isinstance(outer, ast.Attribute | ast.Subscript) and outer.value is node:
        if call_of(outer):
            return bool(_CHANGING_METHOD.fullmatch(last_name(outer)))
        return not isinstance(outer.ctx, ast.Load) or is_changed_in_place(outer)
    if isinstance(outer, ast.Call) and last_name(outer.func) == "vars":
        return outer.func is not node and is_changed_in_place(outer)
    return isinstance(outer, ast.AugAssign) and outer.target is node


def parameters(function: Function) -> list[ast.arg]:
    args = function.args
    every = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
    return [parameter for parameter in every if parameter]


def defaults(function: Function) -> list[tuple[ast.arg, ast.expr]]:
    args = function.args
    positional = [*args.posonlyargs, *args.args][::-1]
    pairs = [*zip(positional, args.defaults[::-1], strict=False)][::-1]
    return pairs + [
        (arg, value) for arg, value in zip(args.kwonlyargs, args.kw_defaults, strict=True) if value
    ]


def decorator_names(definition: ast.AST) -> set[str]:
    decorators = getattr(definition, "decorator_list", ())
    return {last_name(getattr(node, "func", node)) for node in decorators}


def is_property(function: ast.AST) -> bool:
    return any(name.endswith("property") for name in decorator_names(function))


def is_private(name: str) -> bool:
    """Whether Python mangles `name` inside a class."""
    return name.startswith("__") and not name.endswith("__")


def underscored(name: str) -> str:
    """`name` with one leading underscore: `import *` skips it, and no class mangles it."""
    return f"_{name.lstrip('_')}"


def is_in_f_string(node: ast.AST) -> bool:
    """Whether `node` is in an f-string or t-string, where it is not safe to edit.

    Positions there are unreliable before Python 3.12, and `{name=}` prints the name.
    """
    return any(
        type(ancestor).__name__ in ("JoinedStr", "TemplateStr") for ancestor in ancestors(node)
    )


def bound_names(node: ast.AST) -> list[str]:
    """The names that this very node binds, deletes or declares."""
    match node:
        case ast.Name(name, context):
            return [] if isinstance(context, ast.Load) else [name]
        case ast.arg(name) | ast.MatchMapping(rest=str(name)):
            return [name]
        case ast.alias(name, asname):
            return [asname or name.partition(".")[0]]
        case ast.Global(names) | ast.Nonlocal(names):
            return names
    own_name = getattr(node, "name", None)
    return [own_name] if isinstance(own_name, str) else []


def receiver_name(value: ast.AST) -> str:
    """The keyword, variable, attribute, parameter or key that `value` is given to, or ""."""
    match parent(value):
        case ast.keyword(str(name)):
            return name
        case ast.Assign([ast.Subscript(slice=key), *_]):
            return _as_name(key)
        case ast.Assign([target, *_]) | ast.AnnAssign(target):
            return last_name(target)
        case ast.Dict(keys, values) if value in values:
            return _as_name(keys[values.index(value)])
        case ast.arguments() as arguments:
            return next(arg.arg for arg, default in defaults(parent(arguments)) if default is value)
        case ast.IfExp() | ast.BoolOp() as choice:
            return receiver_name(choice)
    return ""


def _as_name(key: ast.AST | None) -> str:
    text = literal(key)
    return text if isinstance(text, str) and text.isidentifier() and text.isascii() else ""
