"""What a rule is given, and what it reports."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from ..analysis.project import Project
from ..fixes.fix import Fix
from ..syntax.module import Module


class Options(NamedTuple):
    unsafe_fixes: bool = False
    standalone: bool = False
    sinks: frozenset[str] = frozenset()
    select: Sequence[str] = ("PKL",)  # Codes, or their beginnings.
    ignore: Sequence[str] = ()

    def wants(self, code: str) -> bool:
        """Whether `code` is selected. As in ruff, the longer of two matches decides."""
        selected, ignored = (
            max((len(prefix) for prefix in prefixes if code.startswith(prefix)), default=-1)
            for prefixes in (self.select, self.ignore)
        )
        return selected > ignored


class Finding(NamedTuple):
    node: ast.AST
    code: str
    message: str
    fix: Fix | None = None
    is_idle: bool = False  # It is only counted, since its loader has no workers.

    @property
    def fixability(self) -> str:
        if self.fix is None:
            return "none"
        return "unsafe" if self.fix.risk else "safe"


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
