"""Which uses of an object may change it."""

import ast
import re
from collections.abc import Iterator
from enum import Enum, auto

from ..syntax.module import variable_of
from ..syntax.nodes import (
    call_given,
    call_of,
    is_changed_in_place,
    last_name,
    parent,
    receiver_name,
    statement_of,
)
from ..syntax.scopes import Variable
from .arguments import LOGGING
from .flow import Flow
from .project import Project
from .trail import Pickling, Place
from .values import External, Instance

_READING_METHODS = {*dir(str), *dir(frozenset), *LOGGING, "get", "keys", "values", "items"}
_GENERATOR = re.compile(r"(Random|RandomState|default_rng|Generator|count|cycle|iter)\(\)")
_DRAW = re.compile(r"u?rand\w*|permutation|shuffle|choices?|sample|uniform|normal|uuid4|time|now")


class Sign(Enum):
    CHANGE = auto()
    USE_OF_STATE = auto()  # Counts as a change only for an object with state, such as an RNG.


class Changes:
    def __init__(self, project: Project) -> None:
        self._values = project.values
        self._flow = Flow(project, self._observe, enters_libraries=False)

    def changing(self, variable: Variable, reads: list[ast.expr]) -> list[ast.expr]:
        """The `reads` that change the object in `variable`, or hand it to code that does."""
        values = self._values.of_variable(variable)
        names = [value.name for value in values if isinstance(value, External)]
        if "object()" in names:
            return reads  # A sentinel has only its identity, which any copy loses.
        is_instance = any(isinstance(value, Instance) for value in values)
        if values and not is_instance and not any("()" in name for name in names):
            return []  # A module, class or function, or a library's own object.
        has_state = is_instance or any(map(_GENERATOR.search, names))
        signs = {Sign.CHANGE, Sign.USE_OF_STATE} if has_state else {Sign.CHANGE}
        return [read for read in reads if signs & self._flow.facts(Place(read))]

    def _observe(self, step: Place | Pickling) -> Iterator[Sign]:
        match step:
            case Place(ast.expr() as node, ()):
                is_changed = is_changed_in_place(node) or _has_changed_part(node)
                if is_changed or self._is_used_for_effect(node):
                    yield Sign.CHANGE
                if _method_called_on(node) or receiver_name(node) in ("generator", "random_state"):
                    yield Sign.USE_OF_STATE

    def _is_used_for_effect(self, node: ast.expr) -> bool:
        """Whether a call seems made to change `node`, as in `node.fit(x)` or `shuffle(node)`.

        Passing it to the project's own code does not count, since the flow follows it there.
        """
        call = _method_called_on(node)
        if not call and (call := call_given(node)):
            name = last_name(call.func)
            if name == "next" or receiver_name(node) in ("out", "namespace"):
                return True
            is_own = any(isinstance(value, ast.AST) for value in self._values.of(call.func))
            if is_own or name in ("print", "__init__", *LOGGING) or name[:1].isupper():
                return False
        return call is not None and isinstance(parent(call), ast.Expr)


def is_drawn_at_random(use: ast.AST) -> bool:
    """Whether the statement of `use` draws at random or reads the clock, as `shuffle(x)` does."""
    match statement_of(use):
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value) | ast.Expr(value):
            calls = (node for node in ast.walk(value) if isinstance(node, ast.Call))
            return any(_DRAW.fullmatch(last_name(call.func)) for call in calls)
    return False


def _method_called_on(node: ast.expr) -> ast.Call | None:
    outer = parent(node)
    is_method = isinstance(outer, ast.Attribute) and outer.attr not in _READING_METHODS
    return call_of(outer) if is_method else None


def _has_changed_part(node: ast.expr) -> bool:
    """Whether `node` changes through an alias, as in `part = node["a"]; part["b"] = 1`."""
    while isinstance(outer := parent(node), ast.Attribute | ast.Subscript) and outer.value is node:
        node = outer
    match outer:
        case ast.Assign([ast.Name() as alias], value) if value is node:
            return any(map(is_changed_in_place, variable_of(alias).reads))
    return False
