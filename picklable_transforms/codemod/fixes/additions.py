"""The definitions and imports that fixes add to a module."""

import ast
import sys
from collections.abc import Callable, Iterator, Sequence

from ..analysis.values import PACKAGE
from ..syntax.module import Module
from ..syntax.nodes import Def, host_of, parent
from ..syntax.source import Edit
from .importing import existing_spelling, first_on_line, import_edit, takes_names
from .names import Names


class Additions:
    def __init__(self, module: Module, names: Names) -> None:
        self._module, self._names = module, names
        self._definitions: dict[int, list[str]] = {}  # By the line that they go before.
        self._methods: dict[Def, list[str]] = {}  # By the method that they go after.
        self._defined: dict[object, str] = {}  # The name of each added definition, by its code.
        self._imports: set[str] = set()
        self._first_use = sys.maxsize  # The line that the added imports must be above.

    def fresh_name(self, *wishes: str) -> str:
        return self._names.fresh(self._module, wishes)

    def claim_public(self, name: str) -> bool:
        return self._names.claim_public(self._module, name)

    def define(
        self,
        user: ast.AST,
        wishes: Sequence[str],
        render: Callable[[str], str],
        is_shared: bool = True,
    ) -> str:
        """Add the definition `render(name)` above `user`, under a fresh name, and return that.

        If `is_shared`, an earlier definition with the same code and first wish is used instead.
        """
        if (code := render(wishes[0])) not in self._defined or not is_shared:
            name = self._defined[code] = self.fresh_name(*wishes)
            self.insert(user, render(name))
        return self._defined[code]

    def define_method(self, user: Def, wishes: Sequence[str], render: Callable[[str], str]) -> str:
        """Like `define`, for a method that goes below the method `user`."""
        if (key := (parent(user), render(wishes[0]))) not in self._defined:
            name = self._defined[key] = self._names.fresh(self._module, wishes, parent(user))
            self._methods.setdefault(user, []).append(render(name))
        return self._defined[key]

    def insert(self, user: ast.AST, code: str) -> None:
        self._definitions.setdefault(self._line_before(user), []).append(code)

    def repeat_imports(self, user: ast.AST, statements: Sequence[str]) -> None:
        if statements:
            self._first_use = min(self._first_use, self._line_before(user))
            self._imports.update(statements)

    def imported(self, user: ast.AST, package: str, name: str) -> str:
        """How `user` can refer to `package.name`. An import is added if the file has none."""
        if spelling := existing_spelling(user, package, name):
            return spelling
        self._first_use = min(self._first_use, self._line_before(user))

        def is_free(local: str) -> bool:
            is_used = local in self._module.variables.mentions
            return not is_used and self._names.claim_public(self._module, local, package)

        if takes_names(self._module, package, self._first_use) and is_free(name):
            self._imports.add(f"from {package} import {name}")
            return name
        if package not in self._defined:
            alias = "_pt" if package == PACKAGE else f"_{package}"
            local = self._defined[package] = package if is_free(package) else self.fresh_name(alias)
            self._imports.add(f"import {package}" + ("" if local == package else f" as {local}"))
        return f"{self._defined[package]}.{name}"

    def edits(self) -> Iterator[Edit]:
        """The edits for all additions, in the order that they take if they go to the same place."""
        source, has_gap = self._module.source, self._first_use in self._definitions
        for statement in sorted(self._imports, key=lambda text: (PACKAGE in text, text)):
            yield import_edit(self._module, statement, self._first_use, has_gap)
        for method, blocks in self._methods.items():
            end = len(source.text[: source.line_end(method)].rstrip("\r\n"))
            yield Edit(end, end, source.with_newlines("".join(f"\n\n{b.rstrip()}" for b in blocks)))
        gap = self._module.gap
        for line, blocks in self._definitions.items():
            start = source.blank_lines_above(line)
            lead = gap if start > 1 or (self._imports and line == self._first_use) else ""
            text = lead + "".join(f"{block.rstrip()}\n{gap}" for block in blocks)
            yield source.replace_lines(start, line, text)

    def _line_before(self, node: ast.AST) -> int:
        return self._module.source.first_line(first_on_line(host_of(node)))
