"""A parsed file, and the ways from a node back to it."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

from ..._workers.program.main_guard import Guards, guards_among
from .nodes import (
    Function,
    ancestors,
    bound_names,
    call_of,
    host_of,
    last_name,
    link,
    parent,
    place_in_block,
    position,
    statement_of,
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

    @property
    def name(self) -> str:
        """The last part of the name that imports the file."""
        path = self.path or Path()
        return path.parent.name if path.stem == "__init__" else path.stem

    def nodes(self, *kinds: type[_Node]) -> list[_Node]:
        return [node for kind in kinds for node in self._nodes[kind]]

    def global_variable(self, name: str) -> Variable:
        return self.variables.seen_from(self.tree, name)

    def calls_named(self, pattern: str) -> list[ast.Call]:
        """The calls of a name that matches the regex `pattern`, or of an alias for such a name."""
        names = filter(_matcher(pattern), self._calls)
        return sorted({call for name in names for call in self._calls[name]}, key=position)

    @cached_property
    def _calls(self) -> dict[str, list[ast.Call]]:
        calls = defaultdict(list)
        for call in self._nodes[ast.Call]:
            calls[last_name(call.func)].append(call)
        aliases = [(alias.name, alias.asname) for alias in self._nodes[ast.alias]]
        for statement in self._nodes[ast.Assign]:
            if type(statement.value) in (ast.Name, ast.Attribute):
                aliases.append((last_name(statement.value), last_name(statement.targets[0])))
        for name, alias in aliases:
            if alias and alias != name and alias in calls:
                calls[name] += calls[alias]
        return calls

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
    def words(self) -> set[str]:
        """All words of the file, even those in strings, which `globals()` or `patch` may use."""
        return {*re.findall(r"\w+", self.source.text), *self.variables.mentions}

    @property
    def packages(self) -> set[str]:
        """The top packages that the file imports from."""
        names = (getattr(parent(alias), "module", alias.name) for alias in self._nodes[ast.alias])
        return {name.partition(".")[0] for name in names if name}

    @cached_property
    def has_lazy_annotations(self) -> bool:
        statements = map(parent, self.global_variable("annotations").bindings)
        return any(getattr(statement, "module", "") == "__future__" for statement in statements)

    @cached_property
    def guards(self) -> Guards:
        return guards_among([*self._nodes[ast.Assign], *self._nodes[ast.If]])

    @cached_property
    def namespace_readers(self) -> list[ast.Call]:
        """Calls such as `globals()`, which can see or set a variable without naming it."""
        names = (
            name for reader in _NAMESPACE_READERS for name in self.global_variable(reader).reads
        )
        calls = filter(None, map(call_of, names))
        return [call for call in calls if not call.args or last_name(call.func) in ("eval", "exec")]

    @cached_property
    def indent_step(self) -> str:
        starts = (node.body[0] for node in self.tree.body if hasattr(node, "body"))
        indents = ((self.source.indent(node.lineno), node.col_offset) for node in starts)
        return next((indent for indent, column in indents if len(indent) == column), "    ")

    @cached_property
    def gap(self) -> str:
        """The blank lines between top-level definitions: two, unless the file mostly has one."""
        definitions = (node for node in self.tree.body[1:] if hasattr(node, "decorator_list"))
        lines = map(self.source.first_line, definitions)
        counts = [line - self.source.blank_lines_above(line) for line in lines]
        return "\n" if 2 * counts.count(1) > len(counts) else "\n\n"

    def quoted(self, word: str) -> str:
        """`word` as a string, in the quotes that the file mostly uses."""
        quote = max("\"'", key=self.source.text.replace('"""', "").count)
        return f"{quote}{word}{quote}"


@cache
def _matcher(pattern: str) -> Callable[[str], object]:
    return cache(re.compile(pattern).fullmatch)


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
        parent(holder) in guards and isinstance(holder, ast.stmt)
        and place_in_block(holder)[0] is guards[parent(holder)]
        for holder in (node, *ancestors(node))
    )  # fmt: skip


def is_bound_above(variable: Variable, node: ast.AST) -> bool:
    """Whether only top-level statements bind `variable`, and all above the one that has `node`."""
    tree, line = module_of(node).tree, host_of(node).lineno
    statements = map(statement_of, variable.bindings)
    return all(parent(statement) is tree and statement.lineno < line for statement in statements)


def is_local(definition: ast.AST) -> bool:
    """Whether `definition` is in a function or under the guard, where no worker can import it."""
    return enclosing(definition, Function) is not None or is_guarded(definition)
