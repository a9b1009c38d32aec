"""The definitions and imports that fixes add to the top level of a module."""

import ast
import sys
from collections.abc import Callable, Iterator, Sequence

from ..analysis.values import PACKAGE
from ..syntax.module import Module
from ..syntax.nodes import host_of
from ..syntax.source import Edit
from .importing import existing_spelling, first_on_line, import_edit
from .names import Names


class Additions:
    def __init__(self, module: Module, names: Names) -> None:
        self._module, self._names = module, names
        self._definitions: dict[int, list[str]] = {}  # By the line that they go before.
        self._defined: dict[str, str] = {}  # The name of each added definition, by its code.
        self._imports: dict[str, str] = {}  # The local name of each added import, by package.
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

        If `is_shared`, an identical definition that was added before is used instead.
        """
        if (code := render(wishes[0])) not in self._defined or not is_shared:
            name = self._defined[code] = self.fresh_name(*wishes)
            self.insert(user, render(name))
        return self._defined[code]

    def insert(self, user: ast.AST, code: str) -> None:
        self._definitions.setdefault(self._line_before(user), []).append(code)

    def imported(self, user: ast.AST, package: str, name: str) -> str:
        """How `user` can refer to `package.name`. An import is added if the file has none.

        We import the package and not the name. Our own package then loads nothing until the line
        that needs it, so it cannot get ahead of code that sets up the environment for NumPy or
        OpenCV.
        """
        if spelling := existing_spelling(user, package, name):
            return spelling
        self._first_use = min(self._first_use, self._line_before(user))
        if package not in self._imports:
            is_free = package not in self._module.variables.mentions and self.claim_public(package)
            alias = "_pt" if package == PACKAGE else f"_{package}"
            self._imports[package] = package if is_free else self.fresh_name(alias)
        return f"{self._imports[package]}.{name}"

    def edits(self) -> Iterator[Edit]:
        """The edits for all additions: imports first, as a definition may go to the same place."""
        source, has_gap = self._module.source, self._first_use in self._definitions
        for package, local in sorted(self._imports.items()):
            yield import_edit(self._module, package, local, self._first_use, has_gap)
        for line, blocks in self._definitions.items():
            start = source.blank_lines_above(line)
            lead = "\n\n" if start > 1 or (self._imports and line == self._first_use) else ""
            text = lead + "".join(f"{block.rstrip()}\n\n\n" for block in blocks)
            yield source.replace_lines(start, line, text)

    def _line_before(self, node: ast.AST) -> int:
        return self._module.source.first_line(first_on_line(host_of(node)))
