"""Find, fix, and look again until nothing more can be fixed."""

import ast
import contextlib
import gc
import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from .._collector import collector_paused
from . import files
from .analysis.project import Project
from .analysis.sources import Neighbours
from .fixes.additions import Additions
from .fixes.fix import Fix
from .fixes.names import Names
from .rules import RULES
from .rules.finding import Finding, Options
from .search import Search
from .settings import Settings
from .syntax.module import Module, check_compiles, module_of
from .syntax.nodes import ancestors, position
from .syntax.notebook import Notebook
from .syntax.script import Script
from .syntax.source import Edit


class RewriteError(Exception):
    """A bug in the codemod, caught before anything was written."""


class File:
    """One file of a run. Fixes change it in memory only."""

    def __init__(self, document: Script | Notebook, path: Path | None = None) -> None:
        self.path, self.original = path, document
        self.findings: list[Finding] = []
        self.fixed = self.idle = 0
        self.error: Exception | None = None  # Once this is set, the run skips the file.
        self._load(document)
        self.original_module = self.module

    def edit(self, edits: Iterable[Edit]) -> None:
        document = self.document.edited(edits)
        if not self.fixed and not self.module.is_notebook:
            # If the original does not compile, report that, and do not blame the fix.
            check_compiles(self.document.text)
        try:
            self._load(document)
            if not self.module.is_notebook:
                check_compiles(document.text)
        except SyntaxError as error:
            raise RewriteError(f"the fix would not compile ({error})") from error

    def _load(self, document: Script | Notebook) -> None:
        path = self.path and Path(os.path.abspath(self.path))
        self.document = document
        self.module = Module(document.text, path, isinstance(document, Notebook))


def neighbours(paths: Sequence[Path]) -> Neighbours:
    def parse(path: Path) -> Module | None:
        with contextlib.suppress(*files.READ_ERRORS):
            return File(files.read(path), path).module
        return None

    return Neighbours(paths, parse)


@contextlib.contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """Pause the collector, which would double the time by scanning trees that all stay alive."""
    with collector_paused():
        yield
        if not gc.get_freeze_count():
            # This pair moves the trees to the oldest generation, which most collections skip.
            gc.freeze()
            gc.unfreeze()


@garbage_collection_paused()
def rewrite_source(
    text: str, *, unsafe_fixes: bool = False, standalone: bool = False, sinks: Iterable[str] = ()
) -> str:
    """`text` as `from-lambda --fix` would leave it. Raises SyntaxError if it does not parse.

    Args:
        text: The source of one Python file.
        unsafe_fixes: Whether to include the fixes that could change behaviour.
        standalone: Whether to write nothing that imports this package.
        sinks: The names of further classes, functions, keywords or attributes whose values get
            pickled.
    """
    if isinstance(sinks, str):
        raise TypeError(f"expected sinks to be a list of names, got {sinks!r}")
    file = File(Script(text.encode(), "utf-8"))
    repair([file], Options(unsafe_fixes, standalone, frozenset(sinks)), neighbours([]))
    if file.error:
        raise file.error
    return file.document.data.decode()


def fixable_lines(path: Path) -> set[int]:
    """The lines on which `--fix` repairs every finding. A definition counts by its first line."""
    file = File(files.read(path), path)
    search = Search(Settings(path.parent), [])
    check([file], Options(), neighbours(search.around([str(path)], [path])))
    fixed, left = set[int](), set[int]()
    for found in file.findings:
        lines = fixed if found.fixability == "safe" else left
        lines.update([file.module.source.decorator_line(found.node), position(found.node)[0]])
    return fixed - left


def check(given: Sequence[File], options: Options, others: Neighbours) -> Project:
    """Give each file its findings, and return the project that they were found in."""
    while not (project := _try_check(given, options, others)):
        pass  # Start again without the file that failed, as it may have left caches half filled.
    return project


def _try_check(given: Sequence[File], options: Options, others: Neighbours) -> Project | None:
    """Like `check`, but if a rule raises, store the error on its file and return None."""
    by_module = {file.module: file for file in given if not file.error}
    project = Project(list(by_module), others, options.sinks)
    rules = [rule(project, options) for rule in RULES]
    for file in given:
        file.findings, file.idle = [], 0
    for module, file in by_module.items():
        try:
            findings = [found for rule in rules for found in rule.find(module)]
        except Exception as error:
            file.error = error
            return None
        for found in sorted(findings, key=lambda found: position(found.node)):
            is_silenced = module.source.is_silenced(position(found.node)[0], found.code)
            if is_silenced or not options.wants(found.code):
                continue
            if found.is_idle:
                file.idle += 1
            else:
                file.findings.append(found)
    return project


def repair(given: Sequence[File], options: Options, others: Neighbours) -> None:
    """Apply the fixes, and leave each file with the findings that remain."""
    first_count = 0
    for passes in itertools.count():
        names = Names(check(given, options, others))
        first_count = first_count or sum(len(file.findings) for file in given)
        fixes = _next_fixes(given, options)
        if not fixes:
            return
        for file in (document for document in given if document.module in fixes):
            try:
                if passes > 2 * first_count + 20:  # At worst, a pass fixes one finding.
                    raise RewriteError("its fixes do not come to an end")
                _apply(file, fixes[file.module], names)
            except Exception as error:
                file.error = error


def _next_fixes(given: Sequence[File], options: Options) -> dict[Module, list[Fix]]:
    offered = [found.fix for file in given for found in file.findings if found.fix]
    allowed = [fix for fix in offered if options.unsafe_fixes or not fix.risk]
    stage = min((fix.stage for fix in allowed), default=None)
    by_module = defaultdict(list)
    for fix in allowed:
        if fix.stage == stage:
            by_module[module_of(fix.nodes[0])].append(fix)
    return by_module


def _apply(file: File, fixes: list[Fix], names: Names) -> None:
    """Edit `file` with each fix that does not overlap an earlier one."""
    additions, count = Additions(file.module, names), 0
    edits: list[Edit] = []
    taken: set[ast.AST] = set()
    around_taken: set[ast.AST] = set()
    for fix in fixes:
        around = {holder for node in fix.nodes for holder in (node, *ancestors(node))}
        if taken.isdisjoint(around) and around_taken.isdisjoint(fix.nodes):
            taken.update(fix.nodes)
            around_taken |= around
            edits += fix.write(additions)
            count += 1
    file.edit([*additions.edits(), *edits])
    file.fixed += len(fixes) if file.module.is_notebook else count  # One `install()` cures all.
