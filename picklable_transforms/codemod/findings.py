"""What a rule reports, and what a fix is made of."""

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .additions import Additions


class Options(NamedTuple):
    unsafe_fixes: bool = False
    standalone: bool = False
    sinks: frozenset[str] = frozenset()


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Declined(Exception):
    """There is no fix. The message gives the reason."""


@dataclass(frozen=True)
class Fix:
    """`write` is called only if the fix is applied, so that no other claims a name or an import."""

    node: ast.AST  # Fixes inside this node wait for the next pass.
    write: Callable[["Additions"], Iterable[Edit]]
    risk: str | None = None  # How behaviour could change, which makes the fix unsafe.
    goes_first: bool = False  # What refers to this node is simpler to fix afterwards.


@dataclass(frozen=True)
class Finding:
    line: int
    column: int
    code: str
    message: str
    fix: Fix | None = None

    @property
    def fixability(self) -> str:
        return "none" if self.fix is None else "unsafe" if self.fix.risk else "safe"
