"""Storing the recipe for a handle, as a `PerProcess`, instead of the handle."""

import ast
import re
from typing import Any

from ..._workers.handles.row import Handle
from ..analysis.captures import Declined
from ..analysis.values import PACKAGE
from ..syntax.module import module_of
from ..syntax.nodes import argument, is_in_f_string, literal
from ..syntax.source import Edit
from .additions import Additions
from .fix import Fix

_READ_MODE = re.compile(r"r[bt]?([:|][\w*]*)?")
_RISK = "each worker would open it anew, without what was done to it here"


def check_is_read_only(opener: ast.Call, row: Handle) -> None:
    if row.read_only_keyword:
        is_read_only = literal(argument(opener, row.read_only_keyword)) is True
    elif mode := argument(opener, "mode", 1 if row.kind in ("open-file", "hdf5") else None):
        is_read_only = bool(_READ_MODE.fullmatch(str(literal(mode))))
    else:
        is_unpacked = any(isinstance(argument, ast.Starred) for argument in opener.args)
        is_read_only = not is_unpacked and all(keyword.arg for keyword in opener.keywords)
    if not is_read_only:
        raise Declined("it may be open for writing")


def per_process(node: Any, is_part: bool) -> Fix:
    """The fix that turns `node` into a PerProcess.

    `node` is a call that opens a handle or, if `is_part`, takes a part from a PerProcess.
    """
    if is_in_f_string(node):
        raise Declined("it is in an f-string")
    source = module_of(node).source

    def recipe(additions: Additions) -> list[str]:
        match node:
            case ast.Subscript(holder, key):
                getter = additions.imported(node, "operator", "getitem")
                return [getter, source.of(holder), source.of(key)]
            case ast.Call(ast.Attribute(holder, method), args, keywords) if is_part:
                caller = additions.imported(node, "operator", "methodcaller")
                given = ", ".join(
                    [module_of(node).quoted(method), *map(source.of, [*args, *keywords])]
                )
                return [f"{caller}({given})", source.of(holder)]
        return [source.of(node.func)]

    def write(additions: Additions) -> list[Edit]:
        text = f"{additions.imported(node, PACKAGE, 'PerProcess')}({', '.join(recipe(additions))}"
        if is_part:
            return [source.replace(node, f"{text})")]
        # The arguments stay as they are written.
        after_bracket = source.find("(", source.end(node.func)) + 1
        if node.args or node.keywords:
            text += "," if source.text[after_bracket].isspace() else ", "
        return [Edit(source.start(node), after_bracket, text)]

    return Fix([node], write, _RISK)
