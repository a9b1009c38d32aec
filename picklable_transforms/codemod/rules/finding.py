"""What a rule is given, and what it reports."""

import ast
from collections.abc import Iterator
from typing import NamedTuple, Protocol

from ..analysis.project import Project
from ..fixes.fix import Fix
from ..syntax.module import Module


class Options(NamedTuple):
    unsafe_fixes: bool = False
    standalone: bool = False
    sinks: frozenset[str] = frozenset()
    is_whole: bool = False  # Only folders were given, so every importer of a file is in sight.


class Finding(NamedTuple):
    node: ast.AST
    code: str
    message: str
    fix: Fix | None = None

    @property
    def fixability(self) -> str:
        return "none" if self.fix is None else "unsafe" if self.fix.risk else "safe"


class Rule(Protocol):
    def __init__(self, project: Project, options: Options) -> None: ...

    def find(self, module: Module) -> Iterator[Finding]: ...


def with_fix(node: ast.AST, code: str, problem: str, fix: Fix | str, remedy: str) -> Finding:
    """A finding whose message explains a missing or unsafe fix.

    `fix` is a Fix, or the reason why there is none. `remedy` is what the user can do instead.
    """
    if isinstance(fix, str):
        return Finding(node, code, f"{problem}; no fix, as {fix}. {remedy}")
    warning = f"; the fix is unsafe, as {fix.risk}. {remedy}" if fix.risk else ""
    return Finding(node, code, problem + warning, fix)
