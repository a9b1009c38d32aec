"""A parsed file, searched lazily: a full walk of its tree would cost more than parsing it."""

import ast
import bisect
import itertools
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ..core.main_guard import is_main_guard
from .findings import Finding, Fix
from .source import Source

Def = ast.FunctionDef | ast.AsyncFunctionDef
Function = Def | ast.Lambda
Closure = Function | ast.ClassDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

_BLOCKS = ("body", "orelse", "handlers", "finalbody", "cases")
_SIMPLE_STATEMENTS = {ast.Assign, ast.Expr, ast.Return, ast.Raise, ast.AnnAssign, ast.AugAssign}


class Module:
    def __init__(self, text: str) -> None:
        self.source = Source(text)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Invalid escapes and the like are not our business.
            self.tree = ast.parse(text)
        self._parents: dict[ast.AST, Any] = {}

    def parent(self, node: ast.AST) -> Any:
        """Known for every node that a method of this class has given out."""
        return self._parents.get(node)

    def ancestors(self, node: ast.AST) -> Iterator[Any]:
        while (node := self.parent(node)) is not None:
            yield node

    def host(self, node: ast.AST) -> Any:
        """The top-level statement that is or contains `node`."""
        return [node, *self.ancestors(node)][-2]

    def children(self, node: ast.AST) -> list[Any]:
        children = list(ast.iter_child_nodes(node))
        self._parents.update(dict.fromkeys(children, node))
        return children

    def walk(self, root: ast.AST) -> Iterator[Any]:
        pending = [root]
        while pending:
            yield (node := pending.pop())
            pending += reversed(self.children(node))

    def near(self, word: str, root: ast.AST | None = None) -> Iterator[Any]:
        """The nodes under `root` that span a line with `word` in it, in the order of the text."""
        if word not in self.source.text:
            return
        lines = [*self.source.lines_with(word), float("inf")]
        pending: list[Any] = [root or self.tree]
        while pending:
            yield (node := pending.pop())
            for child in reversed(list(ast.iter_child_nodes(node))):
                if (last := getattr(child, "end_lineno", None)) is not None:
                    first = (getattr(child, "decorator_list", None) or [child])[0].lineno
                    if lines[bisect.bisect_left(lines, first)] > last:
                        continue
                self._parents[child] = node
                pending.append(child)

    @cached_property
    def declarations(self) -> list[Any]:
        """Every def, class, import and `global`, at any depth."""
        kinds = (
            ast.FunctionDef,
            ast.AsyncFunctionDef,
            ast.ClassDef,
            ast.Import,
            ast.ImportFrom,
            ast.Global,
        )
        found = []
        pending: list[Any] = [self.tree]
        while pending:
            node = pending.pop()
            if isinstance(node, kinds):
                found.append(node)
            for block in _BLOCKS:
                for child in getattr(node, block, ()):
                    if type(child) not in _SIMPLE_STATEMENTS:
                        self._parents[child] = node
                        pending.append(child)
        return sorted(found, key=lambda node: node.lineno)

    @cached_property
    def _imports(self) -> dict[str, str]:
        names = {}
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
