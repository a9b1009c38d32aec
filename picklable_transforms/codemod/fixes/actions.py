"""Words for what an expression does, such as "to_float_tensor" or "stack_crops"."""

import ast
import re

from ..syntax.nodes import argument, last_name, literal

_VERBS = {
    **dict.fromkeys(["tensor", "as_tensor", "from_numpy", "Tensor"], "to_tensor"),
    **dict.fromkeys(["array", "asarray", "numpy"], "to_array"),
    **dict.fromkeys(["mul", "mul_", "div", "div_"], "scale"),
    **dict.fromkeys(["view", "reshape"], "reshape"),
    **{name: f"to_{name}" for name in ("int", "float", "list", "tuple", "str", "long", "double")},
    **{"FloatTensor": "to_float_tensor", "LongTensor": "to_long_tensor", "byte": "to_byte"},
    **{"fromarray": "to_image", "cat": "concatenate", "len": "length", "zip": "unzip"},
}
# After another step, these only adjust its type or its shape.
_FINISHING = re.compile(
    r"to_(?!array|image|\w*tensor)\w+|cast|(un)?squeeze|contiguous|clone|copy|item|reshape|permute"
)
_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "scale", ast.Div: "scale"}


def action(node: ast.expr) -> str:
    """A name for what `node` computes, or "" if none fits."""
    match node:
        case ast.Call():
            return _of_call(node)
        case ast.Attribute(_, name):
            return f"get_{name}"
        case ast.Subscript(holder, key):
            return _of_item(action(holder), key)
        case ast.BinOp(ast.Constant(), ast.Sub()):
            return "invert"
        case ast.BinOp(_, ast.Add()) if re.search(r"\b(rand|noise)|normal\(", ast.unparse(node)):
            return "add_noise"
        case ast.BinOp(ast.BinOp(op=ast.Sub()), ast.Div()):
            return "normalize"
        case ast.BinOp(ast.BinOp(op=ast.Mult() | ast.Div() | ast.Sub())):
            return "rescale"
        case ast.BinOp(_, ast.Div(), ast.Name(divisor)) if len(divisor) > 2:
            return f"divide_by_{divisor}"
        case ast.BinOp(_, ast.Add() | ast.Sub() as operator, operand):
            return f"{_OPERATORS[type(operator)]}_{_word(operand) or 'offset'}"
        case ast.BinOp(_, operator):
            return _OPERATORS.get(type(operator), "")
        case ast.UnaryOp(ast.USub()):
            return "negate"
        case ast.Compare(_, [ast.Gt() | ast.GtE() | ast.Lt() | ast.LtE()]):
            return "threshold"
        case ast.Compare(_, [ast.In()], [group]):
            return f"is_in_{_word(group) or 'group'}"
        case ast.IfExp(_, ast.Name(), changed) | ast.IfExp(_, changed, ast.Name()):
            return f"maybe_{inner}" if (inner := action(changed)) else ""
        case ast.ListComp(item):
            return f"map_{inner}" if (inner := action(item)) else ""
        case ast.Tuple(items) | ast.List(items) | ast.Dict(values=items):
            return next(filter(None, map(action, items)), "")
    return ""


def detail(node: ast.expr) -> str:
    """What tells `node` from another expression of its action: a type, a class or an operand."""
    match node:
        case ast.Call(ast.Attribute(ast.Name(owner))) if len(owner) > 2 and owner[0].isupper():
            return owner
        case ast.Call(function, arguments):
            last = argument(node, "dtype") or (arguments or [getattr(function, "value", node)])[-1]
            return _word(last) or ("" if last is node else detail(last))
        case ast.BinOp(_, _, operand):
            return f"by_{word}" if (word := _word(operand)) else ""
    return ""


def _of_call(call: ast.Call) -> str:
    name, first = last_name(call.func), call.args[0] if call.args else None
    holder = call.func.value if isinstance(call.func, ast.Attribute) else None
    verb = _VERBS.get(name, name.strip("_"))
    match name, first:
        case "convert", ast.Constant(str(mode)) if mode.isalpha():
            return "convert_to_grayscale" if mode == "L" else f"convert_to_{mode.lower()}"
        case "view" | "reshape", ast.UnaryOp() if len(call.args) == 1:
            return "flatten"
        case "repeat" | "expand", ast.Constant(3):
            return "repeat_channels"
        case "stack", ast.ListComp(_, [ast.comprehension(iter=ast.Name(items))]):
            return f"stack_{items}" if len(items) > 2 else "stack"
        case "to" | "astype" | "type", _:
            kind = _word(argument(call, "dtype", 0))
            verb = f"to_{kind}" if kind else "cast"
        case "", _:
            return action(call.func)  # As in `Resize(size)(image)`.
    is_chained = holder and not isinstance(holder, ast.Name | ast.Attribute)
    inner = action(holder) if holder and is_chained else ""
    inner = inner or (
        action(first) if isinstance(first, ast.Call | ast.Compare) and not holder else ""
    )
    if not inner or not _FINISHING.fullmatch(verb):
        return verb if len(verb) > 2 else ""
    is_typed = verb.startswith("to_") and inner in ("to_tensor", "to_array")
    return f"{verb}_{inner.removeprefix('to_')}" if is_typed else inner


def _of_item(inner: str, key: ast.expr) -> str:
    parts = key.elts if isinstance(key, ast.Tuple) else [key]
    if any(re.fullmatch(r"None|\w+\.newaxis", ast.unparse(part)) for part in parts):
        return "add_axis"
    if isinstance(literal(key), str):
        return f"{inner or 'get'}_{_word(key) or 'item'}"
    slices = sum(isinstance(part, ast.Slice) and ast.unparse(part) != ":" for part in parts)
    return inner or (
        "take_first" if literal(key) == 0 else ["select", "slice", "crop"][min(slices, 2)]
    )


def _word(node: ast.expr | None) -> str:
    """A word for a name or a constant, or "" if it says too little."""
    value = literal(node)
    if isinstance(value, int | float) and abs(value) < 10**6:
        return str(int(value)) if value == int(value) else ""
    word = value if isinstance(value, str) else last_name(node)
    return word if re.fullmatch(r"\w{3,20}", word, re.ASCII) else ""
