"""A parsed file, searched lazily: a full walk of its tree would cost more than parsing it."""

import ast
import bisect
import itertools
import sys
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from ..transport.main_guard import is_main_guard
from .findings import Finding, Fix
from .source import Source

Def = ast.FunctionDef | ast.AsyncFunctionDef
Function = Def | ast.Lambda
Closure = Function | ast.ClassDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

_DECLARATIONS = Def | ast.ClassDef | ast.Import | ast.ImportFrom
_BLOCKS = ("body", "orelse", "handlers", "finalbody", "cases")
_BINDERS = {
    ast.Name,
    ast.arg,
    ast.alias,
    ast.Global,
    ast.Nonlocal,
    ast.ExceptHandler,
    ast.FunctionDef,
    ast.AsyncFunctionDef,
    ast.ClassDef,
    ast.MatchAs,
    ast.MatchStar,
    ast.MatchMapping,
}
_SIMPLE_STATEMENTS = {ast.Assign, ast.Expr, ast.Return, ast.Raise, ast.AnnAssign, ast.AugAssign}


def _remembered(search: Callable[..., list[Any]]) -> Callable[..., list[Any]]:
    """functools.cache would keep every module alive, and the collector busy with their trees."""

    def recall(module: "Module", *arguments: Any) -> list[Any]:
        if (key := (search, *arguments)) not in module._searches:
            module._searches[key] = search(module, *arguments)
        return module._searches[key]

    return recall


class Module:
    def __init__(self, text: str) -> None:
        self.source = Source(text)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Invalid escapes and the like are not our business.
            self.tree = ast.parse(text)
        self._parents: dict[ast.AST, Any] = {self.tree: None}
        self._searches: dict[tuple[Any, ...], Any] = {}

    def parent(self, node: Any) -> Any:
        if node not in self._parents:
            self._spanning([node.lineno], self.tree)
        return self._parents[node]

    def ancestors(self, node: ast.AST) -> Iterator[Any]:
        while (node := self.parent(node)) is not None:
            yield node

    def host(self, node: ast.AST) -> Any:
        """The top-level statement that is or contains `node`."""
        return [node, *self.ancestors(node)][-2]

    def statement(self, node: ast.AST) -> Any:
        """The innermost statement that is or contains `node`."""
        return next(each for each in [node, *self.ancestors(node)] if isinstance(each, ast.stmt))

    def walk(self, root: ast.AST) -> Iterator[Any]:
        pending = [root]
        while pending:
            yield (node := pending.pop())
            children = list(ast.iter_child_nodes(node))
            self._parents.update(dict.fromkeys(children, node))
            pending += reversed(children)

    @cached_property
    def _as_parsed(self) -> Source:
        """Python normalises names, so that the micro sign, say, is a Greek mu in the tree."""
        text = unicodedata.normalize("NFKC", self.source.text)
        return self.source if text == self.source.text else Source(text)

    @_remembered
    def _lines_with(self, word: str) -> list[int]:
        return self._as_parsed.lines_with(word)

    @_remembered
    def near(self, word: str, root: ast.AST | None = None) -> list[Any]:
        """The nodes under `root` that span a line with `word` in it, in the order of the text."""
        return self._spanning(self._lines_with(word), root or self.tree)

    def _spanning(self, lines: list[int], root: ast.AST) -> list[Any]:
        found = []
        pending: list[Any] = [root] if lines else []
        lines = [*lines, sys.maxsize]
        while pending:
            found.append(node := pending.pop())
            for child in reversed(list(ast.iter_child_nodes(node))):
                if (last := getattr(child, "end_lineno", None)) is not None:
                    first = (getattr(child, "decorator_list", None) or [child])[0].lineno
                    if lines[bisect.bisect_left(lines, first)] > last:
                        continue
                self._parents[child] = node
                pending.append(child)
        return found

    @_remembered
    def binders(self, name: str, root: ast.AST) -> list[Any]:
        """The nodes under `root` that bind, delete or declare `name`, in any scope."""
        return [node for node in self.near(name, root) if name in bound_names(node)]

    @cached_property
    def declarations(self) -> list[Any]:
        """Every def, class and import, at any depth."""
        found = []
        pending: list[Any] = [self.tree]
        while pending:
            node = pending.pop()
            if isinstance(node, _DECLARATIONS):
                found.append(node)
            for block in _BLOCKS:
                for child in getattr(node, block, ()):
                    if type(child) not in _SIMPLE_STATEMENTS:
                        self._parents[child] = node
                        pending.append(child)
        return sorted(found, key=lambda node: node.lineno)

    @cached_property
    def star_imports(self) -> list[ast.ImportFrom]:
        imports = (node for node in self.declarations if isinstance(node, ast.ImportFrom))
        return [node for node in imports if node.names[0].name == "*"]

    @cached_property
    def _imports(self) -> dict[str, str]:
        names = {}
        if self.star_imports and self.star_imports[-1].module == "picklable_transforms":
            ours = ("Compose", "Lambda", "PerProcess", "from_lambda")
            names = {
                name: f"picklable_transforms.{name}" for name in ours if not self.definitions(name)
            }
        for node in self.declarations:
            if isinstance(node, ast.Import):
                names.update({alias.asname: alias.name for alias in node.names if alias.asname})
            elif isinstance(node, ast.ImportFrom):
                package = "." * node.level + (node.module or "")
                names.update({a.asname or a.name: f"{package}.{a.name}" for a in node.names})
        return names

    def full_name(self, node: ast.AST) -> str:
        """`T.Compose` as "torchvision.transforms.Compose", by the file's imports."""
        if isinstance(node, ast.Attribute):
            return f"{self.full_name(node.value)}.{node.attr}"
        if isinstance(node, ast.Subscript):
            return self.full_name(node.value)
        return self._imports.get(node.id, node.id) if isinstance(node, ast.Name) else "?"

    def definitions(self, name: str) -> list[Any]:
        return [node for node in self.declarations if getattr(node, "name", None) == name]

    def is_guarded(self, node: ast.AST) -> bool:
        path: list[Any] = [node, *self.ancestors(node)]
        return any(is_main_guard(p) and child in p.body for child, p in itertools.pairwise(path))

    def finding(self, node: Any, code: str, message: str, fix: Fix | None = None) -> Finding:
        column = self.source.column(node.lineno, node.col_offset) + 1
        return Finding(node.lineno, column, code, message, fix)


def bound_names(node: Any) -> list[str]:
    """The names that this very node binds, deletes or declares."""
    if type(node) not in _BINDERS:
        return []
    match node:
        case ast.Name(name, context):
            return [] if isinstance(context, ast.Load) else [name]
        case ast.arg(name) | ast.MatchMapping(rest=str(name)):
            return [name]
        case ast.alias(name, asname):
            return [asname or name.partition(".")[0]]
        case ast.Global(names) | ast.Nonlocal(names):
            return names
    return [node.name] if getattr(node, "name", None) else []
