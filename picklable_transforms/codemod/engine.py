"""Find, fix, and look again until nothing more can be fixed."""

import ast
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from .additions import Additions
from .files import read
from .findings import Finding, Fix, Options
from .module import Module
from .rules import RULES

_BOM = "\ufeff"


class Outcome(NamedTuple):
    text: str
    fixed: int
    remaining: list[Finding]


class RewriteError(Exception):
    """A fault of ours, caught before anything was written."""


def rewrite_source(
    text: str, *, unsafe_fixes: bool = False, standalone: bool = False, sinks: Iterable[str] = ()
) -> str:
    """`text` as `from-lambda --fix` would leave it. Raises SyntaxError if it does not parse."""
    if isinstance(sinks, str):
        raise TypeError(f"expected sinks to be a list of names, got {sinks!r}")
    body = text.removeprefix(_BOM)
    outcome = repair(body, Options(unsafe_fixes, standalone, frozenset(sinks)))
    return _BOM * text.startswith(_BOM) + outcome.text


def inspect(module: Module, options: Options) -> list[Finding]:
    findings = [finding for rule in RULES for finding in rule(module, options)]
    heard = (found for found in findings if not module.source.is_silenced(found.line, found.code))
    return sorted(heard, key=lambda found: (found.line, found.column))


def fixable_lines(path: Path) -> set[int]:
    """The lines on which `--fix` repairs every finding. A definition counts by its first line."""
    module = Module(read(path)[0])
    findings = inspect(module, Options())
    lines = {found.line for found in findings}
    lines -= {found.line for found in findings if found.fixability != "safe"}
    decorated = (node for node in module.declarations if getattr(node, "decorator_list", None))
    return lines | {node.decorator_list[0].lineno for node in decorated if node.lineno in lines}


def repair(text: str, options: Options) -> Outcome:
    fixed = 0
    while True:
        module = Module(text)
        findings = inspect(module, options)
        fixes = [f.fix for f in findings if f.fix and (options.unsafe_fixes or not f.fix.risk)]
        if not fixes:
            return Outcome(text, fixed, findings)
        if not fixed:
            _compile(text)  # Some errors show only now, and are not ours.
        text, count = _apply(module, [fix for fix in fixes if fix.goes_first] or fixes)
        try:
            _compile(text)
        except SyntaxError as error:
            raise RewriteError(
                f"the fix would not compile ({error}); please report this"
            ) from error
        fixed += count


def _apply(module: Module, fixes: list[Fix]) -> tuple[str, int]:
    additions, edits = Additions(module), []
    taken: set[ast.AST] = set()
    around_taken: set[ast.AST] = set()
    for fix in fixes:
        path = {fix.node, *module.ancestors(fix.node)}
        is_nested = fix.node in around_taken or not taken.isdisjoint(path)
        if not is_nested and (own := list(fix.write(additions))):
            taken.add(fix.node)
            around_taken |= path
            edits += own
    return module.source.edited([*additions.edits(), *edits]), len(taken)


def _compile(text: str) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        compile(text, "<source>", "exec", dont_inherit=True)
