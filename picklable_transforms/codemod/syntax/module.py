"""A parsed file, and the ways from a node back to it."""

import ast
import warnings
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from .guards import guarded_branches
from .nodes import (
    Function,
    ancestors,
    bound_names,
    call_of,
    last_name,
    link,
    parent,
    place_in_block,
)
from .scopes import Variable, Variables, binding_scope, enclosing
from .source import Source

_Node = TypeVar("_Node", bound=ast.AST)
_NAMESPACE_READERS = ("globals", "locals", "vars", "dir", "eval", "exec")


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Invalid escapes and the like are not our business.
        return ast.parse(text)


def check_compiles(text: str) -> None:
    """Raise SyntaxError even for what the parser accepts, such as `return` outside a function."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        compile(text, "<source>", "exec", dont_inherit=True)


class Module:
    def __init__(self, text: str, path: Path | None = None, is_notebook: bool = False) -> None:
        self.source, self.path, self.is_notebook = Source(text), path, is_notebook
        self.tree = parse(text)
        vars(self.tree)["module"] = self
        self._nodes = link(self.tree)
        self.variables = Variables(self._nodes)

    def nodes(self, *kinds: type[_Node]) -> list[_Node]:
        return [node for kind in kinds for node in self._nodes[kind]]

    def global_variable(self, name: str) -> Variable:
        return self.variables.seen_from(self.tree, name)

    @cached_property
    def star_imports(self) -> list[ast.ImportFrom]:
        return [parent(alias) for alias in self.variables.mentions.get("*", ())]

    @cached_property
    def imports_named(self) -> dict[str, list[ast.alias]]:
        """The file's imports by their original name: `b` for `from a import b as c`."""
        aliases: dict[str, list[ast.alias]] = {}
        for alias in self._nodes[ast.alias]:
            aliases.setdefault(alias.name, []).append(alias)
        return aliases

    @cached_property
    def has_lazy_annotations(self) -> bool:
        statements = map(parent, self.global_variable("annotations").bindings)
        return any(getattr(statement, "module", "") == "__future__" for statement in statements)

    @cached_property
    def guards(self) -> dict[ast.If, list[ast.stmt]]:
        return guarded_branches(self.variables)

    @cached_property
    def namespace_readers(self) -> list[ast.Call]:
        """Calls such as `globals()`, which can see or set a variable without naming it."""
        names = (name for each in _NAMESPACE_READERS for name in self.global_variable(each).reads)
        calls = filter(None, map(call_of, names))
        return [call for call in calls if not call.args or last_name(call.func) in ("eval", "exec")]

    @cached_property
    def indent_step(self) -> str:
        starts = (node.body[0] for node in self.tree.body if hasattr(node, "body"))
        indents = ((self.source.indent(node.lineno), node.col_offset) for node in starts)
        return next((indent for indent, column in indents if len(indent) == column), "    ")


def module_of(node: Any) -> Module:
    while node.parent is not None:
        node = node.parent
    return node.module


def variable_of(node: Any) -> Variable:
    """The variable that a name, parameter, import or definition reads or binds."""
    if "variable" not in vars(node):
        name = node.id if type(node) is ast.Name else bound_names(node)[0]
        scope = binding_scope(node)
        node.variable = module_of(scope).variables.seen_from(scope, name)
    return node.variable


def is_guarded(node: ast.AST) -> bool:
    """Whether `node` is under `if __name__ == "__main__":`."""
    guards = module_of(node).guards
    return bool(guards) and any(
        parent(each) in guards and isinstance(each, ast.stmt)
        and place_in_block(each)[0] is guards[parent(each)]
        for each in (node, *ancestors(node))
    )  # fmt: skip


def is_local(definition: ast.AST) -> bool:
    """Whether `definition` is in a function or under the guard, where no worker can import it."""
    return enclosing(definition, Function) is not None or is_guarded(definition)
