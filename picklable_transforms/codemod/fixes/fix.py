"""What a fix is made of."""

import ast
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from ..syntax.source import Edit
from .additions import Additions


class Stage(IntEnum):
    """One pass applies only the fixes of the earliest stage that has any."""

    RENAME = 0  # First, as a rename edits all over the file.
    MOVE = 1  # A closure that used the moved definition then captures one thing less.
    WRAP = 2  # What a wrapped function captures then needs no fix of its own.
    REWRITE = 3


class Fix(NamedTuple):
    nodes: Sequence[ast.AST]  # The nodes to edit. Fixes in or around these wait for the next pass.
    # Called only if the fix is applied, so that an unused fix claims no name and adds no import.
    write: Callable[[Additions], Iterable[Edit]]
    risk: str | None = None  # How behaviour could change, which makes the fix unsafe.
    stage: Stage = Stage.REWRITE
