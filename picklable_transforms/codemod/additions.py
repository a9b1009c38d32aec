"""The definitions and imports that fixes add to the top level of a module."""

import ast
import builtins
import itertools
import keyword
import re
import sys
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from .findings import Edit
from .module import Module
from .scopes import reads


class Additions:
    def __init__(self, module: Module) -> None:
        self._module, self._source = module, module.source
        self._claimed: set[str] = set()
        self._definitions: dict[int, list[str]] = {}  # By the line that they go before.
        self._known: dict[str, str] = {}  # The name given to a definition or an import.
        self._imports: dict[str, list[str]] = {}
        self._first_use = sys.maxsize

    @cached_property
    def _words(self) -> set[str]:
        return {*re.findall(r"\w+", self._source.text), *dir(builtins), *keyword.kwlist}

    def fresh_name(self, wish: str) -> str:
        """A name that appears nowhere in the file."""
        separator = "" if wish.lstrip("_")[:1].isupper() else "_"
        names = itertools.chain([wish], (f"{wish}{separator}{n}" for n in itertools.count(2)))
        return next(name for name in names if name not in self._words and self.claim(name))

    def claim(self, name: str) -> bool:
        is_free = name not in self._claimed
        self._claimed.add(name)
        return is_free

    def define(self, user: ast.AST, wish: str, render: Callable[[str], str]) -> str:
        """Add what `render` gives for a fresh name, unless it is there; return the name."""
        if (code := render(wish)) not in self._known:
            self._known[code] = self.fresh_name(wish)
            self.insert(user, render(self._known[code]))
        return self._known[code]

    def insert(self, user: ast.AST, code: str) -> None:
        self._definitions.setdefault(self._line_before(user), []).append(code)

    def imported(self, user: ast.AST, package: str, name: str) -> str:
        """The name by which `user` can refer to `name` of `package`."""
        line = self._line_before(user)
        self._first_use = min(self._first_use, line)
        if (key := f"{package}.{name}") not in self._known:
            self._known[key] = self._import(package, name, line)
        return self._known[key]

    def _import(self, package: str, name: str, line: int) -> str:
        module = self._module
        match module.binders(name, module.tree):
            case [site] if module.parent(site) in module.tree.body and site.lineno < line:
                if module.full_name(ast.Name(name)) == f"{package}.{name}":
                    return name
        is_taken = module.binders(name, module.tree) or reads(module, name, module.tree)
        local = self.fresh_name(f"_{name}") if is_taken or not self.claim(name) else name
        alias = name if local == name else f"{name} as {local}"
        self._imports.setdefault(package, []).append(alias)
        return local

    def edits(self) -> Iterator[Edit]:
        """Imports come first, in case a definition goes to the same place."""
        for package, names in sorted(self._imports.items()):
            yield self._import_edit(package, f"from {package} import {', '.join(sorted(names))}\n")
        for line, blocks in self._definitions.items():
            start = self._source.blank_lines_above(line)
            lead = "\n\n" if start > 1 or self._imports else ""
            text = lead + "".join(f"{block.rstrip()}\n\n\n" for block in blocks)
            yield self._source.replace_lines(start, line, text)

    def _import_edit(self, package: str, statement: str) -> Edit:
        body: list[Any] = self._module.tree.body
        before = [node for node in body if node.end_lineno < self._first_use]
        imports = [node for node in before if isinstance(node, ast.Import | ast.ImportFrom)]
        imports = [node for node in imports if getattr(node, "module", "") != "__future__"]
        absolute = [node for node in imports if not getattr(node, "level", 0)]
        if any(node in self._module.star_imports for node in imports):  # It might rebind our name.
            line = self._line_after(imports[-1])
        elif absolute and package not in sys.stdlib_module_names:
            line = self._line_after(absolute[-1])
        elif imports:
            line = self._line_before(imports[0], with_comments=False)
            first_package = re.split(r"[ .]", ast.unparse(imports[0]))[1]
            statement += "" if first_package in sys.stdlib_module_names else "\n"
        else:
            preamble = list(itertools.takewhile(_is_preamble, before))
            first = body[len(preamble)]
            line = min(self._line_before(first), self._first_use)
            if line in self._definitions:  # They take the place of the blank lines above.
                line = self._source.blank_lines_above(line)
                statement = f"\n{statement}" if line > 1 else statement
            else:
                statement += "\n\n" if hasattr(first, "decorator_list") else "\n"
        return self._source.replace_lines(line, line, statement)

    def _line_before(self, node: ast.AST, with_comments: bool = True) -> int:
        body: list[Any] = self._module.tree.body
        index = body.index(self._module.host(node))
        while index and body[index - 1].end_lineno == body[index].lineno:  # After a semicolon.
            index -= 1
        return self._source.first_line(body[index]) if with_comments else body[index].lineno

    def _line_after(self, statement: Any) -> int:
        line = statement.end_lineno
        for other in self._module.tree.body:
            if other.lineno == line:
                line = other.end_lineno
        return line + 1


def _is_preamble(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or getattr(node, "module", "") == "__future__"
